//! The read paths on Slurm 22.05, whose lab has no slurmd.

use crate::lab::{CONF, FIRST, Lab, words};

#[test]
#[ignore = "needs the lab, with a second image"]
fn slurm_22_05_is_read_like_any_other() {
    let lab = Lab::boot_with(Some("bookworm"), "0", "4");
    assert!(lab.sh("sinfo --version").contains("22.05"));
    // Without this it hides cloud nodes that are powered down.
    lab.sh(&format!("sed -i '1a PrivateData=cloud' {CONF}; systemctl restart slurmctld"));
    lab.configure("slurm.poll = '1s'\naws.enabled = false");
    lab.start_daemon();
    assert_eq!(lab.cli("status").1["nodes"]["total"], 4);

    let waiting = lab.sh("cd /fsx; sbatch --parsable --hold --wrap true");
    let (_, job) = lab.cli(&format!("job {waiting}"));
    assert!(job["state"] == "pending" && job.to_string().contains("Its owner holds it"), "{job}");
    lab.sh(&format!("scancel {waiting}"));
    lab.until_works(&format!("sacct -nXj {waiting} | grep CANCELLED"));
    assert_eq!(lab.cli(&format!("job {waiting}")).1["state"], "cancelled");

    lab.sh(&format!("scontrol update node={FIRST} state=drain reason='Kill task failed'"));
    lab.until_incidents(&["slurm.kill-task-failed open"]);
    let (_, node) = lab.cli(&format!("node {FIRST}"));
    assert_eq!(words(&node, ["holder", "reason"]), "slurm Kill task failed");

    lab.sh(&format!("headwarden conf check; mv {CONF} /root"));
    lab.until_works(&format!("cmp {CONF} /root/slurm.conf"));
    lab.until_read_again("accounting-queue");
    assert_eq!(lab.failing_sources(), [""; 0]);

    lab.sh("systemctl stop slurmdbd slurmctld");
    lab.until("the incidents", || {
        let open = lab.incidents();
        ["slurm.accounting open", "slurm.controller-unreachable open"]
            .iter()
            .all(|it| open.contains(&it.to_string()))
            .then_some(())
    });
}
