//! `rollback-slurm-conf` and `protect-head`.

use crate::check::ALONE;
use crate::lab::{CONF, Lab, RECONFIGURE};

#[test]
#[ignore = "needs the lab"]
fn a_broken_file_that_is_included_by_its_full_path_is_rolled_back() {
    let (lab, file) = (Lab::boot(), "/opt/slurm/etc/site.conf");
    lab.sh(&format!("echo KillWait=9 >{file}; sed -i '1a Include {file}' {CONF}; {RECONFIGURE}"));
    lab.start_daemon();
    lab.sh(&format!("echo Bogus=1 >>{file}"));
    lab.approve(&lab.waiting_run("then write them"));
    assert_eq!(lab.sh(&format!("cat {file}")), "KillWait=9");
}

#[test]
#[ignore = "needs the lab"]
fn a_bad_edit_is_rolled_back_without_disturbing_the_controller() {
    let lab = Lab::watched();
    let pid = lab.controller_pid();
    lab.sh(&format!("cp {CONF} /root/expected; sed -i '1a Bogus=1' {CONF}"));
    lab.approve(&lab.waiting_run("then write them"));
    lab.sh(&format!("cmp {CONF} /root/expected; headwarden conf show 2 | grep Bogus; ! grep 'Reconfiguration Request' /var/log/slurm/slurmctld.log"));
    assert_eq!(
        (lab.controller_pid(), lab.incidents()),
        (pid, vec!["slurm.config-invalid resolved".to_owned()])
    );
}

#[test]
#[ignore = "needs the lab"]
fn settings_that_the_agent_lost_come_back_and_its_new_node_stays() {
    let lab = Lab::boot();
    lab.add_partition();
    lab.start_daemon();
    lab.sh(&format!("systemctl stop headwarden; rm {CONF}"));
    lab.grow();
    let job = lab.submit("-w ip-127-1-1-13");
    lab.sh("systemctl start headwarden");
    lab.waiting_run("then write them");
    assert_eq!(lab.run("rollback-slurm-conf"), (0, "every step is done".into()));
    lab.sh("sinfo -h -p ops | grep ops");
    assert!(lab.has_accounting());
    lab.assert_undisturbed(&job);
    lab.until_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_died_of_its_config_is_not_restarted_on_it_but_rolled_back() {
    let lab = Lab::watched();
    let job = lab.submit("");
    lab.attempt(&format!("sed -i 's/Nodes=ALL/Nodes=nosuch/' {CONF}; systemctl restart slurmctld"));
    let run = lab.waiting_run("then write them");
    let (code, why) = lab.run("restart-controller");
    assert!(
        code == 3
            && why.starts_with("guard last-fatal")
            && why.ends_with("see rollback-slurm-conf"),
        "{why}"
    );
    lab.approve(&run);
    lab.until_healthy();
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn every_unit_that_deletes_the_file_is_disarmed_and_can_be_armed_again() {
    let lab = Lab::boot();
    lab.sh("cd /etc/systemd/system; cp slurmd.service old-copy.service; cp slurmd.service node@.service; systemctl daemon-reload");
    assert!(lab.sh(&format!("{ALONE} check || true")).contains(
        "starting node@.service, old-copy.service, slurmd.service on this node would delete"
    ));
    lab.start_daemon();
    let (code, run) = lab.cli("runbook run protect-head --yes");
    assert_eq!(code, 0);
    for unit in ["slurmd", "old-copy", "node@1"] {
        assert!(!lab.works(&format!("systemctl start {unit}")), "{unit}");
    }
    assert_eq!((lab.cli("status").1["incidents"].to_string(), lab.runs().len()), ("[]".into(), 0));

    lab.sh(run["notes"][2].as_str().unwrap().trim_start_matches("To undo: "));
    lab.sh("systemctl start slurmd");
    lab.until_runs(&["restore-slurm-conf succeeded"]);
}
