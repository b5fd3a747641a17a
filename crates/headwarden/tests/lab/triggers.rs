use crate::lab::{FIRST, Lab, SECOND, words};

const DRAIN: &str = "127.0.0.1:7311/v1/runbooks/drain-node/runs";
const CURL: &str = "curl -s -o /tmp/reply.$UID -w '%{http_code}'";

fn automatic() -> Lab {
    let lab = Lab::boot();
    lab.configure(
        "runbooks.drain-node.mode = 'auto'\n[[alerts]]\nmatch = { alertname = 'GpuLost' }\nrunbook = 'drain-node'\n\
         params = { node = '{{instance}}', reason = 'GPU {{gpu}} is lost' }",
    );
    lab.start_daemon();
    lab.sh("headwarden token create pager --scope trigger >/root/token");
    lab
}

#[test]
#[ignore = "needs the lab"]
fn alertmanager_fires_and_a_node_is_drained_once_with_its_job_running() {
    let lab = automatic();
    let job = lab.submit(&format!("-w {FIRST}"));
    lab.sh("cat >/root/am.yml <<'END'
route: { receiver: headwarden, group_wait: 0s, group_interval: 1s, repeat_interval: 1s }
receivers:
  - name: headwarden
    webhook_configs:
      - url: http://127.0.0.1:7311/v1/hooks/alertmanager
        http_config: { authorization: { credentials_file: /root/token } }
END
systemd-run --quiet prometheus-alertmanager --config.file=/root/am.yml --storage.path=/root/am --cluster.listen-address= --web.listen-address=127.0.0.1:9093");
    let add = "amtool --alertmanager.url=http://127.0.0.1:9093 alert add alertname=GpuLost instance=127.1.1.11:9400 gpu=3";
    lab.until_works(add);
    lab.until_runs(&["drain-node succeeded"]);
    assert!(lab.node(FIRST).ends_with("GPU 3 is lost"));
    assert_eq!(lab.list("runs")[0]["requested_by"], "alert GpuLost from token pager");
    lab.assert_undisturbed(&job);

    let count = |name| {
        lab.sh(&format!("curl -s 127.0.0.1:9093/metrics | awk '/^alertmanager_{name}_total.*webhook/ {{ n += $2 }} END {{ print n }}'")).parse::<u32>().unwrap()
    };
    lab.sh(&format!("scontrol update node={FIRST} state=resume"));
    let before = count("notification_requests");
    lab.until("two repeats", || (count("notification_requests") > before + 2).then_some(()));
    let before = count("notification_requests");
    lab.sh(&format!("{add} --end=$(date -u +%FT%TZ)"));
    lab.until("the resolution", || (count("notification_requests") > before).then_some(()));
    assert_eq!((lab.runs().len(), count("notification_requests_failed")), (1, 0));
    assert!(lab.node(FIRST).ends_with("|none"));
}

#[test]
#[ignore = "needs the lab"]
fn a_hundred_identical_requests_make_one_run() {
    let lab = automatic();
    let ids = lab.sh(&format!(
        r#"curl -s --parallel --parallel-immediate --parallel-max 100 -H "Authorization: Bearer $(cat /root/token)" \
             -d '{{"params": {{"node": "{SECOND}"}}}}' $(yes {DRAIN} | head -100 || true) | grep -o '"id":"run-[0-9]*"' | uniq -c"#
    ));
    assert!(ids.starts_with("100 ") && ids.lines().count() == 1, "{ids}");
    lab.until_runs(&["drain-node succeeded"]);
}

#[test]
#[ignore = "needs the lab"]
fn an_unprivileged_user_starts_nothing_and_a_bad_parameter_is_named() {
    let lab = automatic();
    let body = format!(r#"'{{"params": {{"node": "{FIRST}"}}}}'"#);
    let as_nobody = |script: &str| {
        lab.attempt(&format!(
            "setpriv --reuid nobody --regid nogroup --clear-groups bash <<'END'\n{script}\nEND"
        ))
    };
    for way in ["", "--unix-socket /run/headwarden/api.sock"] {
        for url in [
            DRAIN,
            "127.0.0.1:7311/v1/hooks/alertmanager",
            "127.0.0.1:7311/v1/runs/run-1/approve",
            "127.0.0.1:7311/v1/tokens",
        ] {
            assert_eq!(
                as_nobody(&format!("{CURL} {way} -H 'x-headwarden-user: root' -d {body} {url}"))
                    .stdout,
                b"401",
                "{way} {url}"
            );
        }
    }
    assert_eq!(
        as_nobody(&format!("SUDO_USER=root headwarden runbook run drain-node node={FIRST} --yes"))
            .status
            .code(),
        Some(2)
    );

    for (params, named) in
        [(r#""node": "a;reboot""#, "node: "), (r#""node": "a", "cmd": "x""#, "cmd")]
    {
        let reply = lab.sh(&format!(r#"{CURL} -H "Authorization: Bearer $(cat /root/token)" -d '{{"params": {{{params}}}}}' {DRAIN}; cat /tmp/reply.0"#));
        assert!(reply.starts_with("400") && reply.contains(named), "{reply}");
    }
    assert_eq!((lab.runs().len(), lab.node(FIRST)), (0, "idle|none".into()));
}

#[test]
#[ignore = "needs the lab"]
fn a_sites_steps_get_their_words_as_written_and_end_on_time() {
    let lab = Lab::watched();
    lab.sh(r#"mkdir -p /etc/headwarden/runbooks.d; cd /etc/headwarden/runbooks.d; cat >mark.toml <<'END'
about = "Leave a mark."
params.tag = { type = "word" }
steps = [{ run = ["/usr/bin/touch", "/root/{{tag}} $HOME;%n"] }, { run = ["/bin/echo", "made {{tag}}"] }]
verify.run = ["/usr/bin/test", "-e", "/root/{{tag}} $HOME;%n"]
END
printf 'about = ""\nsteps = [{ run = ["/bin/sleep", "777"], timeout = "1s" }]\nverify.run = ["/bin/true"]' >slow.toml
cp mark.toml theirs.toml; chown nobody theirs.toml"#);
    let (code, run) = lab.cli("runbook run mark tag=a --yes");
    assert_eq!((code, words(&run["steps"][1], ["output"])), (0, "made a".into()));
    lab.sh("test -e '/root/a $HOME;%n'");
    assert_eq!(lab.run("slow"), (1, "step 1: the command was ended after 1 s".into()));
    assert!(!lab.works("pgrep -xf '/bin/sleep 777'"));
    lab.sh("sed -i s/1s/1h/ /etc/headwarden/runbooks.d/slow.toml");
    let id = words(&lab.cli("runbook run slow --yes --no-wait").1, ["id"]);
    lab.until_works("pgrep -xf '/bin/sleep 777'");
    assert_eq!(lab.cli(&format!("cancel {id}")).1["state"], "cancelled");
    assert!(!lab.works("pgrep -xf '/bin/sleep 777'"));
    assert!(
        String::from_utf8_lossy(&lab.attempt("headwarden runbook run theirs tag=a --yes").stderr)
            .contains("belongs to uid 65534")
    );
}

#[test]
#[ignore = "needs the lab"]
fn at_a_terminal_only_a_yes_sends_the_request() {
    let lab = Lab::watched();
    lab.sh(&format!("scontrol update node={SECOND} state=drain reason=mine"));
    let answer = |word, node| {
        let command = format!("headwarden runbook run drain-node node={node} reason=fan");
        lab.attempt(&format!("echo {word} | script -qec '{command}' /dev/null")).status.code()
    };
    assert_eq!([answer("y", SECOND), answer("n", FIRST)], [Some(3), Some(2)]);
    assert_eq!(lab.list("runs").len(), 0);
    assert_eq!(answer("y", FIRST), Some(0));
    lab.until_runs(&["drain-node succeeded"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_check_that_bisects_names_the_bad_node_and_none_if_it_cannot_start() {
    let lab = Lab::watched();
    lab.sh(r#"mkdir -p /etc/headwarden/runbooks.d; cd /etc/headwarden/runbooks.d
cat >halve.toml <<'END'
about = ""
params.node.type = "nodes"
steps = [{ run = ["/bin/true"] }]
verify = { run = ["/root/check", "{{node}}"], timeout = "3s", bisect = true }
END"#);
    let run = || lab.run("halve 'node=ip-127-1-1-[11-12]'").1;
    assert!(!lab.works("headwarden serve --check"));
    assert_eq!(run(), "step 2: the program cannot be started");

    lab.sh("printf '#!/bin/sh\n[ $1 = ip-127-1-1-11 ]\n' >/root/check; chmod 755 /root/check; headwarden serve --check");
    assert_eq!(
        run(),
        "every step is done, but ip-127-1-1-12 is not cleared, since it fails by itself"
    );
}
