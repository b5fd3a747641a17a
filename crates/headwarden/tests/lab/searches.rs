//! `test-nodes` on real Slurm. DCGM and `all_reduce_perf` are stand-ins.

use crate::lab::{Lab, words};
use crate::probes::node;

const ROOMY: &str = "budgets.held_percent = 100";
const HUNG_TEST: &str = "pgrep -xf 'sleep 601'";

fn held(lab: &Lab) -> String {
    lab.sh("sinfo -h -t drain -o %N")
}

#[test]
#[ignore = "needs the lab"]
fn a_slow_card_and_a_bad_gpu_are_found_and_the_job_beside_them_runs_on() {
    let lab = Lab::with_gpus(7, ROOMY);
    let job = lab.submit(&format!("-w {}", node(1)));
    lab.start_daemon();
    lab.afflict(3, "slow");
    lab.afflict(4, "dcgm-3");
    lab.afflict(6, "dcgm");
    assert_eq!(
        lab.run("test-nodes 'node=ip-127-1-1-[11-17]'").1.split("; ").take(4).collect::<Vec<_>>(),
        [
            "bad (it fails DCGM's memory test): ip-127-1-1-16",
            "bad (with sound partners it reaches 89% of its peers' bandwidth): ip-127-1-1-13",
            "not tested (it has a job): ip-127-1-1-11",
            "sound: ip-127-1-1-[12,14-15,17]",
        ]
    );
    assert_eq!(held(&lab), "ip-127-1-1-[13,16]");
    assert!(!lab.works(&format!("grep {} /run/faults/calls", node(1))));
    lab.waiting_run("Drain ip-127-1-1-13");
    lab.assert_undisturbed(&job);
}

#[test]
#[ignore = "needs the lab"]
fn no_test_outlives_a_crash_or_a_cancellation_and_no_program_runs_that_a_user_could_write() {
    let lab = Lab::with_gpus(2, ROOMY);
    lab.start_daemon();
    lab.afflict(2, "dcgm-hangs");
    let run = lab.cli("runbook run --yes --no-wait test-nodes 'node=ip-127-1-1-[11-12]'").1;
    lab.until_works(HUNG_TEST);
    lab.sh("systemctl kill --signal=KILL headwarden; systemctl stop headwarden");
    lab.until_works(&format!("! {HUNG_TEST}"));
    lab.sh("systemctl start headwarden");
    lab.until_works(HUNG_TEST);
    lab.sh(&format!("headwarden cancel {}", words(&run, ["id"])));
    lab.until_runs(&["test-nodes cancelled"]);
    lab.until_works(&format!("! {HUNG_TEST}"));
    assert_eq!((held(&lab), lab.incidents()), (String::new(), vec![]));

    lab.sh(": >/run/faults/calls; chown ubuntu /usr/bin/dcgmi /usr/local/cuda-12.8");
    let (code, result) = lab.run("test-nodes 'node=ip-127-1-1-[11-12]'");
    assert!(code != 0 && result.contains("root cannot trust"), "{result}");
    assert!(!lab.works("grep -e dcgmi -e all_reduce /run/faults/calls"));
    assert_eq!(held(&lab), "");
}
