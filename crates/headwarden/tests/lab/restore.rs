use crate::lab::{CONF, Lab, RECONFIGURE, words};

const RESTORED: [&str; 1] = ["slurm.config-missing resolved"];

fn summary_of_first_run(lab: &Lab) -> String {
    words(&lab.list("runs")[0], ["requested_by", "summary"])
}

#[test]
#[ignore = "needs the lab"]
fn a_deleted_file_returns_with_no_human_and_no_job_is_touched() {
    let lab = Lab::watched();
    lab.add_partition();
    let jobs = [lab.submit("-p ops"), lab.submit("-p dev")];
    lab.sh(&format!("chown slurm {CONF}; chmod 664 {CONF}"));
    lab.until_read_again("controller");
    let fingerprint = format!("sha256sum {CONF}; stat -c '%U %G %a' {CONF}");
    let before = (lab.sh(&fingerprint), lab.controller_pid());

    lab.sh("systemctl restart slurmd");
    lab.until_runs(&["restore-slurm-conf succeeded"]);

    lab.sh("squeue");
    assert_eq!((lab.sh(&fingerprint), lab.controller_pid()), before);
    jobs.iter().for_each(|job| lab.assert_undisturbed(job));
    assert_eq!(lab.incidents(), RESTORED);
    assert!(summary_of_first_run(&lab).starts_with("policy Level 1"));
    assert!(!lab.works("systemctl is-active slurmd"));
    lab.until_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn a_stale_version_gives_way_to_the_controllers_own_text() {
    let lab = Lab::watched();
    lab.sh("systemctl stop headwarden");
    lab.grow();
    let job = lab.submit("-w ip-127-1-1-13");
    lab.sh(&format!("cp {CONF} /root/expected; rm {CONF}; systemctl start headwarden"));

    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.sh(&format!("cmp {CONF} /root/expected"));
    assert!(summary_of_first_run(&lab).starts_with("policy Level 2"));
    lab.sh("systemctl restart slurmctld");
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn a_daemon_with_no_history_gets_the_file_from_the_controller() {
    let lab = Lab::boot();
    lab.sh(&format!("mv {CONF} /root/expected; systemctl start headwarden"));
    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.sh(&format!("cmp {CONF} /root/expected"));
}

#[test]
#[ignore = "needs the lab"]
fn an_unapplied_edit_stays_in_the_history_and_out_of_the_file() {
    let lab = Lab::watched();
    lab.sh(&format!(
        "cp {CONF} /root/expected; sed -i 's/^SlurmdTimeout=30/SlurmdTimeout=99/' {CONF}"
    ));
    lab.until_works("headwarden conf diff | grep +SlurmdTimeout=99");
    lab.sh(&format!("rm {CONF}"));

    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.sh(&format!("cmp {CONF} /root/expected; headwarden conf show 2 | grep SlurmdTimeout=99"));
    assert!(lab.list("runs")[0]["notes"].to_string().contains("conf diff 1 2"));
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_frozen_by_a_reconfigure_without_its_file_is_freed() {
    let lab = Lab::watched();
    let job = lab.submit("");
    lab.sh(&format!("rm {CONF}; SLURM_CONF_SERVER=127.1.0.4 {RECONFIGURE}"));
    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.until_healthy();
    lab.assert_undisturbed(&job);
    assert_eq!(lab.incidents()[0], RESTORED[0]);
}

#[test]
#[ignore = "needs the lab"]
fn an_edit_that_is_loaded_and_deleted_at_once_is_what_returns() {
    let lab = Lab::watched();
    lab.sh(&format!("sed -i s/SlurmdTimeout=30/SlurmdTimeout=77/ {CONF}; {RECONFIGURE}; mv {CONF} /root/expected"));
    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.sh(&format!("cmp {CONF} /root/expected"));
}

#[test]
#[ignore = "needs the lab"]
fn a_dead_controller_gets_its_file_unasked_and_its_start_waits() {
    let lab = Lab::watched();
    let job = lab.submit("");
    lab.sh(&format!("systemctl stop headwarden slurmctld; rm {CONF}; systemctl start headwarden"));

    lab.until_runs(&["restore-slurm-conf succeeded", "restart-controller waiting-approval"]);
    assert!(!lab.works("systemctl is-active slurmctld"));
    lab.approve(&lab.waiting_run("Start slurmctld"));
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn level_3_waits_and_then_keeps_the_operators_settings_and_every_job() {
    let lab = Lab::boot();
    lab.sh("echo KillWait=41 >/opt/slurm/etc/timers");
    lab.sh(&format!("sed -i '/^Include/a Include timers' {CONF}"));
    lab.add_partition();
    lab.start_daemon();
    lab.sh("systemctl stop headwarden");
    lab.grow();
    let jobs = [lab.submit("-p ops"), lab.submit("-w ip-127-1-1-13")];
    lab.sh(&format!("systemctl stop slurmctld; rm {CONF}; systemctl start headwarden"));

    let run = lab.waiting_run("Merge");
    assert!(words(&run, ["summary"]).starts_with("Level 3"));
    assert!(words(&run, ["diff"]).contains("+NodeName=ip-127-1-1-13"));
    lab.until_read_again("slurm-conf");
    assert!(!lab.works(&format!("test -e {CONF}")));

    assert_eq!(lab.cli(&format!("approve {}", run["id"])).0, 0);
    assert!(lab.has_accounting());
    jobs.iter().for_each(|job| lab.assert_undisturbed(job));
    lab.sh("scontrol show config | grep 'KillWait *= 41'");
    assert_eq!(lab.runs(), ["restore-slurm-conf succeeded", "restart-controller succeeded"]);
    hand_the_nodes_the_new_file(&lab);
}

/// A file that was rebuilt is not the one that the nodes have, and on-call is told so.
fn hand_the_nodes_the_new_file(lab: &Lab) {
    lab.until("the nodes' ticket", || {
        lab.list("incidents").pop().filter(|it| it["rule"] == "config-differs")
    });
    lab.reconfigure();
    lab.until_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_waits_for_its_file_is_not_given_a_stale_one() {
    let lab = Lab::watched();
    lab.sh("systemctl stop headwarden");
    lab.grow();
    let job = lab.submit("-w ip-127-1-1-13");
    lab.until_works(&format!("sacct -n -X -j {job} -o state | grep RUNNING"));
    let drop_in = "/etc/systemd/system/slurmctld.service.d";
    lab.sh(&format!(r"mkdir {drop_in}; printf '[Unit]\nConditionPathExists=\n[Service]\nRestart=always\n' >{drop_in}/loop.conf"));
    lab.sh(&format!("systemctl daemon-reload; systemctl stop slurmctld; rm {CONF}"));
    lab.sh("systemctl start --no-block slurmctld; systemctl start headwarden");

    let (code, run) = lab.cli("runbook run restore-slurm-conf --yes");
    assert!(code == 3 && words(&run, ["result"]).contains("would end 1 job"), "{run}");
    lab.sh("systemctl kill --signal=KILL slurmctld; systemctl stop slurmctld");
    lab.until("a plan that is safe", || {
        (lab.cli("runbook plan restore-slurm-conf").0 == 0).then_some(())
    });
    assert_eq!(lab.cli("runbook run restore-slurm-conf --yes").0, 0);
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn level_4_waits_and_then_ends_with_a_controller_that_has_accounting() {
    let lab = Lab::boot();
    let job = lab.submit("");
    let identity = lab.sh("cat /var/spool/slurmctld/clustername");
    lab.sh("systemctl stop slurmctld; systemctl restart slurmd; systemctl start headwarden");

    let run = lab.waiting_run("accounting include");
    assert!(words(&run, ["summary"]).starts_with("Level 4"));
    lab.until_read_again("slurm-conf");
    assert!(!lab.works(&format!("test -e {CONF}")));

    assert_eq!(lab.cli(&format!("approve {}", run["id"])).0, 0);
    assert!(lab.has_accounting());
    lab.assert_undisturbed(&job);
    assert_eq!(lab.sh("cat /var/spool/slurmctld/clustername"), identity);
    hand_the_nodes_the_new_file(&lab);
}

#[test]
#[ignore = "needs the lab"]
fn level_4_does_not_start_a_controller_that_would_end_a_job() {
    let lab = Lab::boot();
    lab.add_partition();
    let job = lab.submit("-p ops");
    lab.until_works(&format!("sacct -n -X -j {job} -o state | grep RUNNING"));
    lab.sh(&format!("systemctl stop slurmctld; rm {CONF}; systemctl start headwarden"));

    assert_eq!(lab.cli(&format!("approve {}", lab.waiting_run("accounting include")["id"])).0, 3);
    assert!(
        lab.list("runs")[1]["guards"]
            .to_string()
            .contains(&format!("job {job} needs partition ops"))
    );

    lab.sh(&format!("echo 'PartitionName=ops Nodes=ip-127-1-1-11' >>{CONF}"));
    assert_eq!(lab.cli("runbook run restart-controller --yes").0, 0);
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn an_editors_save_and_the_agents_rewrite_trigger_nothing() {
    let lab = Lab::watched();
    // One process, as an editor is, so that a busy machine cannot stretch the gap.
    let save = format!(
        r#"perl -e 'open OLD, $f = "{CONF}"; rename $f, "$f~"; select undef, undef, undef, 0.1; open NEW, ">$f"; print NEW "\#edited\n", <OLD>'"#
    );
    for _ in 0..3 {
        lab.sh(&save);
    }
    lab.sh("/opt/lab/inventory 3; /opt/lab/cluster-agent");
    lab.until_works("headwarden conf diff | grep +NodeName=ip-127-1-1-13");
    lab.until_read_again("slurm-conf");
    assert_eq!((lab.incidents(), lab.runs()), (vec![], vec![]));
}

#[test]
#[ignore = "needs the lab"]
fn a_file_is_read_as_slurm_reads_it_however_it_was_saved() {
    let lab = Lab::watched();
    lab.sh(&format!(r"sed -i 's/$/\r/; s/^Include/INCLUDE/; s/^[A-Za-z]*=/\L&/' {CONF}; {RECONFIGURE}; cp {CONF} /root/expected"));
    lab.until("it to be the baseline", || {
        (lab.list("conf history").get(1)?["baseline"] == true).then_some(())
    });
    lab.sh(&format!("rm {CONF}"));
    lab.until_runs(&["restore-slurm-conf succeeded"]);
    lab.sh(&format!("cmp {CONF} /root/expected"));
    assert_eq!(lab.incidents(), RESTORED);

    // Slurm refuses both of these, and the daemon says why and goes on seeing.
    for (damage, evidence) in
        [(r"1s/^/\xef\xbb\xbf/", "byte order mark"), ("1i Typo=1", "unrecognized key: Typo")]
    {
        lab.sh(&format!("sed '{damage}' /root/expected >{CONF}"));
        assert!(!lab.works("scontrol ping"));
        lab.until(evidence, || {
            lab.list("incidents").first()?["evidence"].to_string().contains(evidence).then_some(())
        });
        lab.until_read_again("controller");
        assert_eq!(lab.incidents(), [RESTORED[0], "slurm.config-invalid open"]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_lost_partition_is_reported_until_it_is_accepted() {
    let lab = Lab::boot();
    lab.add_partition();
    lab.start_daemon();
    lab.at_a_stroke(&format!("sed -i /PartitionName=ops/d {CONF}; {RECONFIGURE}"));
    lab.until("it to be loaded", || {
        (lab.list("conf history").get(1)?["running"] == true).then_some(())
    });
    assert_eq!(lab.list("conf history")[0]["baseline"], true);
    assert_eq!(lab.incidents(), ["slurm.config-mismatch open"]);
    assert!(!lab.works("headwarden conf show 1 slurmdbd.conf"));
    assert!(!lab.works("grep -r lab-only-password /var/lib/headwarden"));

    lab.sh("headwarden conf accept");
    assert_eq!(lab.incidents(), ["slurm.config-mismatch resolved"]);
}
