//! Whether users can run work, and the reasons that Slurm gives where they cannot.

use serde_json::Value;

use crate::lab::{CONF, FIRST, Lab, RECONFIGURE, SECOND, words};

const QUICK: &str = "slurm.poll = '1s'\nincidents.hold_down = '0s'";

fn watched(nodes: &str) -> Lab {
    let lab = Lab::boot_with(None, nodes, "0");
    lab.configure(QUICK);
    lab.start_daemon();
    lab
}

impl Lab {
    /// The one open incident, once it is as `severity cause rule` and has so many nodes.
    #[track_caller]
    fn only_incident(&self, expected: &str, nodes: usize) -> Value {
        self.until(expected, || {
            let [incident] = <[Value; 1]>::try_from(self.list("incidents")).ok()?;
            let has_them = incident["nodes"].as_array()?.len() == nodes;
            (has_them && words(&incident, ["severity", "cause", "rule"]) == expected)
                .then_some(incident)
        })
    }

    fn health(&self) -> String {
        words(&self.cli("status").1, ["health"])
    }
}

#[track_caller]
fn assert_says(incident: &Value, field: &str, words: &str) {
    assert!(incident[field].to_string().contains(words), "no {words:?} in {incident:#}");
}

#[test]
#[ignore = "needs the lab"]
fn what_keeps_users_from_working_is_never_ok() {
    let lab = watched("2");
    lab.sh("scontrol create PartitionName=empty; scontrol update PartitionName=dev State=INACTIVE");
    assert_says(
        &lab.only_incident("page slurm.partition partition-closed", 0),
        "summary",
        "dev is INACTIVE",
    );
    lab.sh("scontrol update PartitionName=dev State=UP");
    lab.until_healthy();

    lab.sh("chown -R root: /var/spool/slurmctld");
    let id = words(&lab.only_incident("page slurm.state state-not-saved", 0), ["id"]);
    assert!(!lab.works("cd /fsx; sbatch --wrap true"));
    lab.sh(&format!(
        "headwarden dismiss {id} --reason 'not now'; headwarden incidents {id} | grep 'not now'"
    ));
    assert_eq!(lab.health(), "degraded");
    lab.sh("chown -R slurm: /var/spool/slurmctld; cd /fsx; sbatch --wrap true");
    lab.until_healthy();

    lab.sh("mount -t tmpfs -o size=8m none /fsx; fallocate -l 8m /fsx/big");
    assert_says(
        &lab.only_incident("page storage.full shared-disk-filling", 0),
        "summary",
        "/fsx has",
    );
    lab.sh("rm /fsx/big");
    lab.until_healthy();

    lab.sh("printf '#!/bin/sh\\nscontrol update node=$SLURMD_NODENAME state=drain reason=\"NHC: check_site: no\"' >/fsx/nhc");
    lab.sh(&format!(
        "chmod +x /fsx/nhc; sed -i '1a HealthCheckProgram=/fsx/nhc\\nHealthCheckInterval=2' {CONF}
         sed -i 's|^scontrol|SLURM_CONF_SERVER=127.1.0.4 /usr/bin/scontrol|' /fsx/nhc; {RECONFIGURE}"
    ));
    assert_says(
        &lab.only_incident("page slurm.health-check health-check-failed", 2),
        "evidence",
        "NHC: check_site",
    );
    assert_eq!(lab.cli("report").1["outages"][0]["cause"], "slurm.health-check");
}

#[test]
#[ignore = "needs the lab"]
fn a_reason_is_judged_by_who_set_it_and_by_the_rules() {
    let lab = watched("4");
    let drain = |user: &str, reason: &str| {
        lab.sh(&format!(
            "runuser -u {user} -- scontrol update node={FIRST} state=drain reason='{reason}'"
        ))
    };
    drain("slurm", "words of a later Slurm");
    lab.only_incident("ticket slurm.node-down drained-by-slurm", 1);

    drain("root", "NHC: check_nvsmi_healthmon: GPU 3 has fallen off the bus (Xid 79)");
    lab.until("the cause", || {
        lab.list("incidents").pop().filter(|it| it["cause"] == "gpu.hardware")
    });
    assert!(
        lab.run(&format!("resume-node node={FIRST} --force held")).1.starts_with("guard healthy")
    );

    drain("root", "a new fan");
    lab.until_healthy();
    let endings = lab.list("incidents --all").into_iter().map(|it| words(&it, ["resolution"]));
    assert_eq!(Vec::from_iter(endings), ["superseded", "taken-over"]);
    lab.sh(&format!("headwarden status | grep 'DRAINED {FIRST} by root.*a new fan'"));

    lab.sh(&format!(
        "scontrol update PartitionName=dev Nodes=ip-127-1-1-[11,13-14]
         scontrol update node={SECOND} state=fail reason=Action:Replace"
    ));
    let (_, plan) = lab.cli(&format!("runbook plan drain-node node={SECOND}"));
    assert_says(&plan, "result", "guard hyperpod");
    assert_eq!(lab.cli("status").1["nodes"]["total"], 4);
}

#[test]
#[ignore = "needs the lab"]
fn nodes_on_an_old_slurm_conf_and_one_with_another_munge_key_are_named() {
    let lab = watched("3");
    lab.sh(&format!(
        "sed -i s/SlurmdTimeout=30/SlurmdTimeout=6/ {CONF}; systemctl restart slurmctld"
    ));
    lab.only_incident("ticket slurm.config-mismatch config-differs", 3);
    lab.reconfigure();
    lab.until_healthy();

    lab.sh(&format!(
        "install -d -o munge -g munge /run/other; runuser -u munge -- mungekey -c -k /run/other/key
         systemd-run -q --uid munge munged -F -f -S /run/other/munge.socket.2 --key-file /run/other/key \
           --pid-file /run/other/pid --seed-file /run/other/seed
         until [ -S /run/other/munge.socket.2 ]; do sleep 0.1; done
         mkdir /etc/systemd/system/compute@{SECOND}.service.d
         printf '[Service]\\nBindPaths=/run/other:/run/munge' >/etc/systemd/system/compute@{SECOND}.service.d/key.conf
         systemctl daemon-reload; systemctl restart compute@{SECOND}"
    ));
    assert_eq!(lab.only_incident("ticket slurm.auth munge-key-differs", 1)["nodes"][0], SECOND);
}

#[test]
#[ignore = "needs the lab"]
fn a_daemon_that_gives_up_is_quoted_and_no_start_is_offered() {
    each_daemon_gives_up("true");
}

#[test]
#[ignore = "needs the lab"]
fn so_is_one_that_is_gone_before_a_busy_journal_reads_its_last_words() {
    each_daemon_gives_up("pkill -STOP systemd-journal");
}

fn each_daemon_gives_up(just_before: &str) {
    let lab = watched("1");
    for (unit, fault, cure, expected, quoted) in [
        (
            "slurmdbd",
            "chmod 644 /etc/slurm/slurmdbd.conf",
            "chmod 600 /etc/slurm/slurmdbd.conf",
            "ticket slurm.accounting slurmdbd-down",
            "should be 600",
        ),
        (
            "mariadb",
            "printf '[mysqld]\\nfoo=1' >/etc/mysql/conf.d/x.cnf",
            "rm /etc/mysql/conf.d/x.cnf",
            "ticket slurm.accounting database-down",
            "unknown variable",
        ),
        (
            "munge",
            "chmod 666 /etc/munge/munge.key",
            "chmod 600 /etc/munge/munge.key",
            "page slurm.auth munge-down",
            "Keyfile is insecure",
        ),
    ] {
        lab.sh(&format!(
            "systemctl stop {unit}; {fault}; {just_before}
             systemctl start {unit} || true
             until systemctl -q is-failed {unit}; do sleep 0.1; done; pkill -CONT systemd-journal"
        ));
        let incident = lab.until(quoted, || {
            Some(lab.only_incident(expected, 0))
                .filter(|it| it["evidence"].to_string().contains(quoted))
        });
        assert_eq!(incident["runbook"], Value::Null);
        assert_says(&incident, "summary", "died because");
        lab.sh(&format!("{cure}; systemctl start {unit}"));
        lab.until_healthy();
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_failed_prolog_names_its_held_job_and_a_lack_of_gres_names_gres_conf() {
    let lab = watched("3");
    lab.sh(&format!(
        "printf '#!/bin/sh\\nexit 1' >/fsx/prolog; chmod +x /fsx/prolog; sed -i '1a Prolog=/fsx/prolog' {CONF}; {RECONFIGURE}
         cd /fsx; sbatch -w {FIRST} --wrap true"
    ));
    let incident = lab.until("the held job", || {
        let incident = lab.only_incident("ticket slurm.prolog prolog-failed", 1);
        incident["evidence"].to_string().contains("Held jobs: 1").then_some(incident)
    });
    assert_eq!(incident["runbook"], Value::Null);
    // Slurm keeps times to the second.
    lab.sh("sleep 1; sed -i s/1/0/ /fsx/prolog");
    lab.approve(&lab.waiting_run("Resume"));
    lab.until_healthy();

    lab.sh(&format!(
        "sed -i -e '/^NodeName={SECOND} /s/CPUs=1/Gres=gpu:2 &/' -e '1a GresTypes=gpu' {CONF}
         echo '# no line for it' >/etc/slurm/gres.conf; systemctl restart slurmctld; {RECONFIGURE}"
    ));
    assert_says(
        &lab.only_incident("ticket slurm.node-registration smaller-than-configured", 1),
        "advice",
        "gres.conf",
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_keeps_stopping_is_one_incident_that_flaps() {
    let lab = watched("1");
    for _ in 0..3 {
        lab.sh("systemctl stop slurmctld");
        lab.only_incident("page slurm.controller-unreachable slurmctld-down", 0);
        lab.sh("systemctl start slurmctld");
        lab.until_works("scontrol ping");
        lab.until_read_again("controller");
    }
    assert_eq!(lab.incidents(), ["slurm.controller-unreachable open"]);
    assert_says(&lab.list("incidents")[0], "summary", "it flaps, and has happened 3 times");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_in_a_deep_health_check_is_shown_and_left_alone_whatever_is_forced() {
    let lab = Lab::watched();
    lab.sh(&format!(
        "scontrol create reservation ReservationName=hyperpod-deep-health-check Nodes={FIRST} Users=root StartTime=now Duration=90"
    ));
    lab.until_works(&format!("headwarden status | grep 'deep health check has {FIRST}'"));
    let (code, result) = lab.run(&format!("drain-node node={FIRST} --force held --force hyperpod"));
    assert_eq!(code, 3, "{result}");
}
