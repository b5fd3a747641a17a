use crate::lab::{FIRST, Lab, SECOND, words};

fn quick() -> Lab {
    let lab = Lab::boot();
    lab.configure("slurm.poll = '1s'");
    lab.start_daemon();
    lab
}

/// `slurmd -b` tells the controller that its machine has just booted.
fn boot(lab: &Lab, node: &str) {
    let drop_in = format!("/run/systemd/system/compute@{node}.service.d");
    lab.sh(&format!(
        "mkdir -p {drop_in}; printf '[Service]\\nExecStart=\\nExecStart=/usr/sbin/slurmd -b -D -N %%i --conf-server 127.1.0.4\\n' >{drop_in}/boot.conf
         systemctl daemon-reload; systemctl restart compute@{node}"
    ));
}

#[test]
#[ignore = "needs the lab"]
fn a_persons_hold_is_left_unless_forced_and_hyperpods_always() {
    let lab = quick();
    lab.sh(&format!("scontrol update node={FIRST} state=drain reason='a fan'; scontrol update node={SECOND} state=fail reason=Action:Replace"));
    for runbook in ["drain-node", "resume-node", "reboot-node", "replace-node"] {
        assert_eq!(
            lab.run(&format!("{runbook} node={FIRST}")),
            (3, format!("guard held: someone has drained or reserved {FIRST}"))
        );
        let (code, why) =
            lab.run(&format!("{runbook} node={SECOND} --force held --force hyperpod"));
        assert!(code == 3 && why.starts_with("guard hyperpod"), "{why}");
    }
    assert_eq!(
        [lab.node(FIRST), lab.node(SECOND)],
        ["idle+drain|a fan", "idle+fail|Action:Replace"]
    );
    assert_eq!(lab.run(&format!("resume-node node={FIRST} --force held")).0, 0);
    assert_eq!(lab.node(FIRST), "idle|none");

    lab.sh(&format!(
        "scontrol create reservation starttime=now duration=60 users=root nodes={FIRST}"
    ));
    assert!(lab.run(&format!("drain-node node={FIRST}")).1.starts_with("guard held"));
}

#[test]
#[ignore = "needs the lab"]
fn a_reboot_waits_for_the_job_through_a_kill_and_follows_the_node_back() {
    let lab = quick();
    let job = lab.submit(&format!("-w {FIRST} -t 90"));
    let plan = lab.sh(&format!("headwarden runbook plan reboot-node node={FIRST}"));
    assert!(
        plan.contains(&format!("job {job} of root on {FIRST} ends by 20"))
            && plan.contains("reason=Action:Reboot"),
        "{plan}"
    );
    lab.sh(&format!("headwarden runbook run reboot-node node={FIRST} --yes --no-wait"));
    lab.until_works("headwarden status | grep 'still has 1 job'");
    lab.sh("systemctl kill --signal=KILL headwarden; systemctl restart headwarden");
    lab.until_read_again("nodes");
    lab.assert_undisturbed(&job);
    assert!(lab.node(FIRST).contains("+drain|headwarden: run-"));

    // From here the test is HyperPod.
    lab.sh(&format!("scancel {job}"));
    lab.until("the reason", || lab.node(FIRST).ends_with("+fail|Action:Reboot").then_some(()));
    boot(&lab, FIRST);
    lab.until_read_again("nodes");
    assert_eq!(lab.runs(), ["reboot-node running"]);
    lab.sh(&format!("scontrol update node={FIRST} state=resume"));
    lab.until_runs(&["reboot-node succeeded"]);
    assert_eq!(lab.sh("grep -c 'reason set to: Action:Reboot' /var/log/slurm/slurmctld.log"), "1");
}

#[test]
#[ignore = "needs the lab"]
fn a_node_that_rebooted_unexpectedly_is_offered_for_resuming() {
    let lab = quick();
    // Slurm calls a boot unexpected only if it comes after the node's last answer.
    lab.until_read_again("nodes");
    boot(&lab, SECOND);
    let run = lab.waiting_run("Resume");
    assert_eq!(words(&run["params"], ["node"]), SECOND);
    lab.approve(&run);
    assert_eq!(
        (lab.node(SECOND), lab.incidents()),
        ("idle|none".into(), vec!["slurm.node-down resolved".to_owned()])
    );
}
