use crate::lab::{CONF, Lab, RECONFIGURE, words};

/// Breaks something, blinds the daemon, lets it see again, and repairs.
#[track_caller]
fn one_incident(lab: &Lab, damage: &str, cause: &str, rule: &str, repair: &str) {
    // A fault that returns gets its old incident back.
    let others = lab.list("incidents --all").into_iter().filter(|it| it["rule"] != rule);
    let history: Vec<_> = others.map(|it| words(&it, ["cause", "state"])).collect();
    let expect = |state| {
        let last = format!("{cause} {state}");
        lab.until_incidents(&history.iter().chain([&last]).map(String::as_str).collect::<Vec<_>>());
    };
    lab.sh(damage);
    expect("open");
    assert_eq!(lab.list("incidents")[0]["rule"], rule);

    let programs = "/opt/slurm/bin/scontrol /opt/slurm/bin/sacctmgr /usr/bin/systemctl";
    lab.sh(&format!("for program in {programs}; do mv $program $program.away; done"));
    for source in ["units", "controller", "slurmdbd"] {
        lab.until_works(&format!("(headwarden status || true) | grep '{source}.*(unreachable)'"));
    }
    expect("open");
    lab.sh(&format!("for program in {programs}; do mv $program.away $program; done"));

    lab.sh(repair);
    expect("resolved");
    lab.until_healthy();
    expect("resolved");
}

fn brisk() -> Lab {
    let lab = Lab::boot();
    lab.configure("slurm.poll = '2s'");
    lab.start_daemon();
    lab
}

#[test]
#[ignore = "needs the lab"]
fn a_stopped_or_hung_controller_is_one_incident_until_it_answers() {
    let (lab, cause) = (brisk(), "slurm.controller-unreachable");
    one_incident(
        &lab,
        "systemctl stop slurmctld",
        cause,
        "slurmctld-down",
        "systemctl start slurmctld",
    );
    one_incident(
        &lab,
        "pkill -STOP -x slurmctld",
        cause,
        "slurmctld-down",
        "pkill -CONT -x slurmctld",
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_proposed_start_is_withdrawn_when_a_person_gets_there_first() {
    let lab = Lab::watched();
    lab.sh("systemctl stop slurmctld");
    lab.until_runs(&["restart-controller waiting-approval"]);
    lab.sh("systemctl start slurmctld");
    lab.until_runs(&["restart-controller cancelled"]);
}

#[test]
#[ignore = "needs the lab"]
fn munge_slurmdbd_the_database_and_the_agent_are_each_one_incident() {
    let lab = brisk();
    for (unit, cause, rule) in [
        ("munge", "slurm.auth", "munge-down"),
        ("slurmdbd", "slurm.accounting", "slurmdbd-down"),
        ("mariadb", "slurm.accounting", "database-down"),
        ("sagemaker-cluster-agent", "hyperpod.agent", "agent-down"),
    ] {
        one_incident(
            &lab,
            &format!("systemctl stop {unit}"),
            cause,
            rule,
            &format!("systemctl start {unit}"),
        );
    }
    assert!(lab.runs().iter().all(|run| run == "start-service cancelled"), "{:?}", lab.runs());
}

#[test]
#[ignore = "needs the lab"]
fn systemd_and_inotify_are_heard_without_waiting_for_a_poll() {
    let lab = Lab::boot();
    lab.configure("slurm.poll = '24h'");
    lab.start_daemon();
    lab.sh(&format!("rm {CONF}"));
    lab.until_incidents(&["slurm.config-missing resolved"]);
    lab.sh("systemctl stop slurmctld");
    lab.until_incidents(&["slurm.config-missing resolved", "slurm.controller-unreachable open"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_reconfigure_and_a_persons_drain_open_nothing() {
    let lab = Lab::boot();
    lab.configure("slurm.poll = '1s'\nincidents.hold_down = '0s'");
    lab.start_daemon();
    (0..3).for_each(|_| lab.reconfigure());
    let reason = "fan \"2\" State=IDLE\nip-127-1-1-11|down|root|1|Not ours";
    lab.sh(&format!("scontrol update node=ip-127-1-1-12 state=drain reason='{reason}'"));
    lab.until_read_again("nodes");

    assert_eq!(lab.incidents(), [""; 0]);
    lab.until_healthy();
    let (_, node) = lab.cli("nodes 127.1.1.12");
    assert_eq!(words(&node, ["instance_id", "reason"]), format!("i-00000000000000002 {reason}"));
    assert_eq!(lab.cli("nodes ip-127-1-1-11").1["in_service"], true);
    assert_eq!(lab.list("events --subject ip-127-1-1-12").len(), 1);
}

#[test]
#[ignore = "needs the lab"]
fn nodes_that_stop_responding_are_one_incident_that_pages() {
    let lab = Lab::boot();
    lab.configure("slurm.poll = '1s'\nincidents.hold_down = '0s'");
    lab.sh(&format!("sed -i s/SlurmdTimeout=30/SlurmdTimeout=6/ {CONF}; {RECONFIGURE}"));
    lab.start_daemon();
    lab.sh("systemctl stop 'compute@*'");
    let incident = lab.until("both nodes", || {
        lab.list("incidents").pop().filter(|incident| incident["nodes"][1].is_string())
    });
    assert_eq!(
        words(&incident, ["severity", "cause", "rule"]),
        "page slurm.node-down not-responding"
    );
    assert_eq!(lab.cli("status").1["health"], "failing");

    lab.sh("systemctl start compute@ip-127-1-1-11 compute@ip-127-1-1-12");
    lab.until_incidents(&["slurm.node-down resolved"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_fatal_line_is_found_across_copytruncate() {
    let lab = brisk();
    let log = "/var/log/slurm/slurmctld.log";
    lab.sh(&format!("echo '[2026-01-01T00:00:00.000] error: read already' >>{log}"));
    lab.until_works("headwarden events --source controller-log | grep 'read already'");
    lab.sh("systemctl stop headwarden slurmctld");
    lab.sh(&format!("echo '[2026-01-01T00:00:00.000] error: just before rotating' >>{log}; cp {log} {log}.1; : >{log}"));
    lab.sh("printf 'ml-cluster|7' >/var/spool/slurmctld/clustername; systemctl start slurmctld || true; systemctl start headwarden");

    lab.until_incidents(&["slurm.state open"]);
    let events = lab.list("events --source controller-log --limit 1000");
    for text in ["just before rotating", "CLUSTER ID MISMATCH", "read already"] {
        assert_eq!(
            events.iter().filter(|event| words(event, ["detail"]).contains(text)).count(),
            1,
            "{text}"
        );
    }
    let (code, run) = lab.cli("runbook run restart-controller --yes");
    assert_eq!((code, words(&run, ["result"]).starts_with("guard last-fatal")), (3, true));
}

#[test]
#[ignore = "needs the lab"]
fn a_full_state_disk_is_found() {
    let lab = Lab::boot();
    let state = "/var/spool/slurmctld";
    lab.sh(&format!("systemctl stop slurmctld; cp -a {state} /root/state; mount -t tmpfs -o size=20m none {state}"));
    lab.sh(&format!("cp -a /root/state/. {state}; systemctl start slurmctld"));
    lab.configure("slurm.poll = '1s'");
    lab.start_daemon();
    lab.sh(&format!("cat /dev/zero >{state}/filler || true"));
    lab.until_incidents(&["storage.full open"]);
    lab.sh(&format!("rm {state}/filler"));
    lab.until_incidents(&["storage.full resolved"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_unit_is_confined_watched_and_stops_cleanly() {
    let lab = Lab::boot();
    lab.sh("printf '[Service]\\nWatchdogSec=4\\nRestartSec=0\\n' >/etc/systemd/system/headwarden.service.d/quick.conf; systemctl daemon-reload");
    lab.start_daemon();
    let property = |name| lab.sh(&format!("systemctl show --value --property={name} headwarden"));
    let pid = property("MainPID");
    lab.sh(&format!("nsenter -t {pid} -m touch /opt/slurm/etc/probe"));
    assert!(!lab.works(&format!("nsenter -t {pid} -m touch /var/spool/slurmctld/probe")));
    assert_eq!(lab.sh("stat -c %a /var/lib/headwarden/{token,headwarden.db}"), "600\n600");
    lab.sh("journalctl -u headwarden -p info _TRANSPORT=journal | grep 'serving on http://127.0.0.1:7311'");

    let second = lab.attempt("AWS_EC2_METADATA_DISABLED=true headwarden serve");
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains("already running"));

    // Another user may look, on the socket too, and is told nothing that was captured.
    lab.sh("scontrol update node=ip-127-1-1-12 state=drain reason=secret-reason");
    lab.until_works("headwarden nodes | grep secret-reason");
    let as_user = |args| lab.attempt(&format!("runuser -u ubuntu -- headwarden {args}"));
    let nodes = String::from_utf8_lossy(&as_user("nodes").stdout).into_owned();
    assert!(nodes.contains("drain") && !nodes.contains("secret-reason"), "{nodes}");
    assert_eq!(as_user("conf accept").status.code(), Some(2));
    lab.sh("SUDO_USER=ubuntu headwarden conf accept; headwarden events | grep 'ubuntu accepted'");

    lab.until_read_again("controller");
    assert_eq!(property("NRestarts"), "0");
    lab.sh(&format!("kill -STOP {pid}"));
    lab.until("the watchdog", || (property("NRestarts") == "1").then_some(()));
    lab.until_healthy();

    lab.sh("systemctl stop headwarden");
    assert_eq!((property("Result"), property("ExecMainStatus")), ("success".into(), "0".into()));
    assert!(!lab.works("test -s /var/lib/headwarden/headwarden.db-wal"));
}

#[test]
#[ignore = "needs the lab"]
fn a_plain_slurm_controller_runs_with_aws_off() {
    let lab = Lab::boot();
    lab.sh("rm -r /opt/ml");
    lab.start_daemon();
    let (_, status) = lab.cli("status");
    let off: Vec<_> = status["sources"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|source| source["state"] == "off")
        .map(|source| words(source, ["name"]))
        .collect();
    assert_eq!(
        off,
        [
            "inventory",
            "sagemaker",
            "sagemaker-nodes",
            "cluster-events",
            "lifecycle-logs",
            "lifecycle-streams",
            "health-logs",
            "controller-streams",
            "offerings",
            "backup"
        ]
    );
    assert_eq!(status["cluster"], "ml-cluster");
    lab.sh(&format!("rm {CONF}"));
    lab.until_runs(&["restore-slurm-conf succeeded"]);
}

#[test]
#[ignore = "needs the lab"]
fn stopped_services_are_started_in_order_and_slurmd_never() {
    let lab = Lab::watched();
    lab.sh("systemctl stop slurmdbd mariadb munge sagemaker-cluster-agent");
    let (code, run) = lab.cli("runbook run start-service unit=slurmdbd --yes");
    assert_eq!((code, words(&run, ["summary"])), (0, "Start munge, mariadb, slurmdbd.".into()));
    lab.approve(&lab.waiting_run("Start sagemaker-cluster-agent"));
    lab.until_healthy();
    assert_eq!(lab.run("start-service unit=slurmd --force unit").0, 3);
}

#[test]
#[ignore = "needs the lab"]
fn a_hung_controller_is_restarted_with_its_job() {
    let lab = Lab::watched();
    let (job, pid) = (lab.submit(""), lab.controller_pid());
    lab.sh(&format!("kill -STOP {pid}"));
    lab.until_incidents(&["slurm.controller-unreachable open"]);
    assert_eq!(lab.run("restart-controller"), (0, "every step is done".into()));
    assert_ne!(lab.controller_pid(), pid);
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_whose_completion_the_controller_missed_is_cleared_by_a_restart() {
    let lab = Lab::boot();
    // The epilog outlives its slurmd, so nobody tells the controller that it has ended.
    lab.sh(&format!(
        "printf '#!/bin/sh\\n[ ! -e /fsx/stick ] || {{ rm /fsx/stick; exec sleep 888; }}\\n' >/fsx/epilog; chmod +x /fsx/epilog
         sed -i '1a Epilog=/fsx/epilog' {CONF}; {RECONFIGURE}"
    ));
    lab.configure("jobs.stuck_after = '2s'\nslurm.poll = '1s'");
    lab.start_daemon();
    let (stuck, other) = (lab.submit("-w ip-127-1-1-11"), lab.submit("-w ip-127-1-1-12"));
    lab.sh(&format!("touch /fsx/stick; scancel {stuck}"));
    lab.until_works("pgrep -xf 'sleep 888'");
    let run = lab.waiting_run("stuck jobs");
    lab.sh("systemctl kill --signal=KILL compute@ip-127-1-1-11; pkill -KILL -xf 'sleep 888' || true; systemctl restart compute@ip-127-1-1-11");
    lab.approve(&run);
    assert_eq!(lab.incidents(), ["slurm.completing resolved"]);
    lab.assert_undisturbed(&other);
}

#[test]
#[ignore = "needs the lab"]
fn a_filling_queue_for_slurmdbd_is_reported_until_it_drains() {
    let lab = Lab::boot();
    lab.sh(&format!("sed -i '1a MaxDBDMsgs=10000' {CONF}; {RECONFIGURE}"));
    lab.configure("slurm.poll = '1s'");
    lab.start_daemon();
    // Each change of a node is a record.
    lab.sh("systemctl stop slurmdbd
        for n in $(seq 700); do echo 'update node=ALL state=drain reason=x'; echo 'update node=ALL state=resume'; done | scontrol >/dev/null");
    lab.until_works("headwarden incidents | grep 'queue for slurmdbd'");
    lab.approve(&lab.waiting_run("Start slurmdbd"));
    lab.until_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn slurms_user_cannot_have_another_file_read_as_its_log() {
    let (lab, log) = (brisk(), "/var/log/slurm/slurmctld.log");
    lab.sh("echo '[2026-01-01T00:00:00.000] error: PRIVATE' >/etc/private; chmod 600 /etc/private");
    lab.sh(&format!("runuser -u slurm -- ln -sf /etc/private {log}"));
    let is_refused = |it: &String| it.starts_with("controller-log: ");
    lab.until("the refusal", || lab.failing_sources().iter().any(is_refused).then_some(()));
    assert!(lab.cli("status").1["sources"].to_string().contains("link to someone else's file"));
    assert!(!lab.sh("headwarden --json events --limit 1000").contains("PRIVATE"));
}
