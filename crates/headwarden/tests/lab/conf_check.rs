//! `conf check`, against what a real controller does.

use serde_json::Value;

use crate::lab::{CONF, FIRST, Lab, RECONFIGURE};

const STATE: &str = "/var/spool/slurmctld";

/// One edit a line, as a script for sed. Text that starts with a key is added to the file.
const EDITS: &str = include_str!("conf_edits.txt");

#[test]
#[ignore = "needs the lab"]
fn conf_check_says_what_is_invalid_and_which_jobs_would_end_with_no_daemon() {
    let lab = Lab::boot();
    lab.add_partition();
    let job = lab.submit("-p ops");
    for (edit, code, words) in [
        ("", 0, "can be loaded".to_owned()),
        ("/^MailProg/d", 0, "lost: MailProg".to_owned()),
        ("1a Prolog=/bin/true", 2, "Prolog: nothing shows that the nodes can run it".to_owned()),
        ("/^PartitionName=ops/d", 1, format!("job {job} needs partition ops")),
        ("s/CPUs=1/CPUs=2/", 1, format!("job {job} needs node {FIRST} to keep")),
        ("1a Bogus=1", 1, "Bogus".to_owned()),
        ("s/Nodes=ALL/Nodes=nosuch/", 1, "Invalid node names in partition dev".to_owned()),
        ("1a TopologyPlugin=topology/tree", 1, "needs topology.conf".to_owned()),
    ] {
        let output = lab.attempt(&format!(
            "sed '{edit}' {CONF} >/root/new.conf; headwarden conf check /root/new.conf"
        ));
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.code() == Some(code) && said.contains(&words), "{edit}: {said}");
    }
    assert_eq!(lab.attempt("setpriv --reuid nobody headwarden conf check").status.code(), Some(2));
    lab.assert_undisturbed(&job);
}

impl Lab {
    /// Four nodes of 4 CPUs, two running jobs and two that wait, and scripts that tell when they are run.
    fn busy() -> Self {
        let lab = Lab::boot_with(None, "2", "2");
        lab.sh(&format!(
            r#"sacctmgr -i add qos high
            printf '#!/bin/sh\ntouch /fsx/ran\n' >/fsx/hook; chmod 755 /fsx/hook
            sed -i -e 's/CPUs=1/CPUs=4/' -e 's/^SlurmdTimeout=.*/SlurmdTimeout=3000/' \
              -e '1a SlurmdParameters=config_overrides' -e '/^PartitionName=dev/a PartitionName=ops Nodes=ALL' \
              -e '/^PartitionName=dev/a PartitionName=spare Nodes=ALL' \
              -e '/^PartitionName=dev/a PartitionName=unused Nodes=ALL' {CONF}
            systemctl stop 'compute@*' slurmctld; systemctl start slurmctld compute@ip-127-1-1-11 compute@ip-127-1-1-12"#
        ));
        lab.submit(&format!("-w {FIRST}"));
        lab.submit("-p ops -w ip-127-1-1-12");
        lab.sh("cd /fsx; for how in '-w ip-127-1-1-13' '-p dev,spare'; do sbatch $how --begin=now+1day --wrap true; done");
        lab
    }

    /// Whether a controller that starts on `file` and the saved state runs, and has every job as it was.
    fn is_sound(&self, file: &str, jobs: &str) -> bool {
        self.attempt(&format!(
            "systemctl kill --signal=KILL slurmctld || true; systemctl stop slurmctld; systemctl reset-failed
            rm -rf {STATE} /fsx/state/*; cp -a /root/state {STATE}; cp {file} {CONF}; systemctl start slurmctld"
        ));
        let answer = self.until(file, || {
            match self.attempt("scontrol ping >/dev/null && squeue -h -S i -o '%A %T'") {
                shown if shown.status.success() => Some(Some(shown.stdout)),
                _ => (!self.works("systemctl is-active slurmctld")).then_some(None),
            }
        });
        answer.is_some_and(|shown| shown.trim_ascii() == jobs.as_bytes())
    }
}

#[test]
#[ignore = "needs the lab"]
fn conf_check_passes_no_edit_that_does_harm_and_refuses_none_that_is_sound() {
    let lab = Lab::busy();
    let edits = Vec::from_iter(EDITS.lines().filter(|it| !it.is_empty() && !it.starts_with('#')));
    let mut verdicts = Vec::new();
    for (number, edit) in edits.iter().enumerate() {
        let adds = edit.starts_with(char::is_uppercase);
        let script = if adds { format!("$a {edit}") } else { edit.to_string() };
        let file = format!("/root/{number}.conf");
        lab.sh(&format!("(cat {CONF}; echo) >/root/plain; sed -E '{script}' /root/plain >{file}; ! cmp -s /root/plain {file}"));
        verdicts.push(lab.cli(&format!("conf check {file}")));
    }
    assert!(!lab.works("test -e /fsx/ran"), "a trial has run a script");

    // With no slurmd, nothing really ends a job, and each start finds them as they were saved.
    let jobs = lab.sh("squeue -h -S i -o '%A %T'");
    lab.sh(&format!(
        "systemctl stop 'compute@*' slurmctld; cp -a {STATE} /root/state; install -d -o slurm /fsx/state"
    ));
    assert!(lab.is_sound("/root/plain", &jobs));
    let (mut wrong, mut sound, mut passed) = (Vec::new(), 0, 0);
    for (number, (edit, (code, check))) in edits.iter().zip(verdicts).enumerate() {
        let is_sound = lab.is_sound(&format!("/root/{number}.conf"), &jobs);
        println!("{code} {} {edit}", if is_sound { "sound  " } else { "harmful" });
        if code == i32::from(is_sound) {
            wrong.push(format!("{edit}: {check}"));
        }
        sound += usize::from(is_sound);
        passed += usize::from(is_sound && code == 0);
    }
    println!("{} edits, of which {sound} are sound and {passed} pass", edits.len());
    assert_eq!(wrong, [""; 0]);
    assert!(edits.len() - sound >= 20 && passed * 5 >= sound * 4, "{passed} of {sound} pass");
}

fn objections(check: &Value) -> Vec<&str> {
    let guards = check["guards"].as_array().into_iter().flatten();
    guards.filter(|it| it["verdict"] != "pass").filter_map(|it| it["name"].as_str()).collect()
}

#[test]
#[ignore = "needs the lab"]
fn conf_check_takes_what_was_loaded_from_the_daemon_and_runs_no_lua() {
    let lab = Lab::watched();
    lab.sh(&format!("cp {CONF} /root/whole; sed -i /^Include/d {CONF}"));
    let (code, check) = lab.cli("conf check");
    assert_eq!((code, objections(&check)), (2, vec!["tested", "settings"]), "{check}");
    let said = check.to_string();
    assert!(
        said.contains("lost: Include accounting.conf") && said.contains("AccountingStorageType"),
        "{said}"
    );

    // The trial could write nowhere else, so this script would show by making it fail.
    lab.sh(&format!(
        "cp /root/whole {CONF}; sed '1a JobSubmitPlugins=lua' {CONF} >/root/lua
        echo 'error(\"it was run\")' >/opt/slurm/etc/job_submit.lua"
    ));
    let (code, check) = lab.cli("conf check /root/lua");
    assert_eq!((code, objections(&check)), (2, vec!["tested"]), "{check}");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_on_a_dynamic_node_does_not_fail_conf_check() {
    let lab = Lab::boot();
    lab.sh(&format!(
        "sed -i '1a MaxNodeCount=9' {CONF}; {RECONFIGURE}
        systemd-run /usr/sbin/slurmd -D -Z -N dynamic --conf 'CPUs=1 RealMemory=500 NodeAddr=127.1.1.99'"
    ));
    lab.until_works("sinfo -hn dynamic -o %t | grep -x idle");
    let job = lab.submit("-w dynamic");
    lab.sh("headwarden conf check");
    lab.reconfigure();
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_with_auth_slurm_and_a_scheduler_log_can_be_restarted() {
    let lab = Lab::boot();
    lab.sh(&format!(
        "systemctl stop 'compute@*' slurmctld slurmdbd munge; cd /opt/slurm/etc
        head -c 1024 /dev/urandom >slurm.key; chown slurm: slurm.key; chmod 600 slurm.key
        echo AuthType=auth/slurm >>slurmdbd.conf
        sed -i -e '1a AuthType=auth/slurm' -e '1a CredType=cred/slurm' -e 's/^SlurmdTimeout=.*/SlurmdTimeout=3000/' \\
          -e '1a SlurmSchedLogLevel=1' -e '1a SlurmSchedLogFile=/var/log/slurm/sched.log' {CONF}
        systemctl start slurmdbd slurmctld headwarden"
    ));
    lab.until_works("headwarden conf history | grep running");
    lab.sh("headwarden conf check; scontrol ping; systemctl stop slurmctld");
    lab.approve(&lab.waiting_run("Start slurmctld"));
    lab.sh("scontrol ping");
}

#[test]
#[ignore = "needs the lab"]
fn conf_check_trusts_neither_an_old_tres_nor_accountings_list_of_jobs() {
    let lab = Lab::busy();
    lab.sh(&format!("sed -i '1a AccountingStorageTRES=gres/gpu' {CONF}; {RECONFIGURE}"));
    // Half of this lab's nodes never answer, so it is not healthy.
    lab.sh("systemctl start headwarden");
    lab.until_works("headwarden conf history | grep running");
    let code_for = |edit: &str| {
        lab.sh(&format!("sed '{edit}' {CONF} >/root/new.conf"));
        lab.cli("conf check /root/new.conf").0
    };
    assert_eq!(code_for("s,^AccountingStorageTRES.*,PriorityWeightTRES=gres/gpu=1,"), 1);
    lab.sh("systemctl stop slurmctld");
    assert_eq!(code_for("/^NodeName=ip-127-1-1-13/d"), 2);
}
