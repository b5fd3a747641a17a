//! Jobs that Slurm holds by itself, and what others may learn of a user's jobs.

use serde_json::{Value, json};

use crate::jobs::lab;
use crate::lab::{CONF, FIRST, Lab, SECOND, words};

fn held(lab: &Lab, job: &str) -> Value {
    lab.until_works(&format!("squeue -h -j {job} -o %r | grep -i held"));
    lab.until("its first run", || {
        Some(lab.cli(&format!("job {job}")).1).filter(|it| it["earlier_runs"][0].is_object())
    })
}

#[test]
#[ignore = "needs the lab"]
fn a_job_whose_user_the_controller_cannot_look_up_is_held_by_slurm_and_blames_no_node() {
    let lab = lab("useradd -m -d /fsx/bob bob");
    let job = lab.sh("cd /fsx; runuser -u bob -- sbatch --parsable --hold --wrap hostname");
    lab.sh("userdel -f bob");
    lab.reconfigure();
    lab.start_daemon();
    lab.sh(&format!("scontrol release {job}"));

    let shown = held(&lab, &job);
    assert!(words(&shown["pending"], ["explanation"]).starts_with("Slurm held it"), "{shown}");
    assert!(words(&shown, ["system_comment"]).starts_with("slurm_cred_create failure"));
    assert_eq!(words(&shown["pending"], ["estimated_start"]), "null");
    assert_eq!(shown["cause"], "slurm.auth");
    for run in [&shown["earlier_runs"][0], &lab.record(&job)] {
        assert_eq!(words(run, ["state", "cause"]), "requeued slurm.auth", "{run}");
    }
    for node in [FIRST, SECOND] {
        let story = lab.cli(&format!("node {node}")).1["timeline"].to_string();
        assert!(!story.contains("job-history"), "{story}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_a_failed_prolog_left_held_has_no_estimated_start() {
    let lab = lab(&format!("sed -i '1a Prolog=/bin/false' {CONF}"));
    let shown = held(&lab, &lab.sbatch("", "true"));
    assert_eq!(
        words(&shown["pending"], ["reason", "estimated_start"]),
        "launch failed requeued held null"
    );
    assert_eq!(lab.sh("squeue -h -o %8r"), "launch f");
}

#[test]
#[ignore = "needs the lab"]
fn a_gpu_error_is_traced_to_the_node_of_its_task() {
    let lab = lab("");
    lab.start_daemon();
    let task = "[ $SLURM_PROCID = 1 ] || exec sleep 60; echo uncorrectable ECC error; exit 1";
    for script in [
        format!("srun --kill-on-bad-exit bash -c '{task}'"),
        "srun --label bash -c '[ $SLURM_PROCID = 0 ] || echo uncorrectable ECC error'; exit 1"
            .into(),
        "echo 127.1.1.12:5:6 [0] NCCL WARN uncorrectable ECC error; exit 1".into(),
    ] {
        let job = lab.sbatch("-N 2", &script);
        for seen in [lab.record(&job), lab.as_user("ubuntu", &format!("job {job}")).1] {
            assert_eq!(seen["faulty_nodes"], json!([SECOND]), "{script}: {seen}");
        }
    }
}

#[test]
#[ignore = "needs the lab"]
fn jobs_that_slurm_or_slurmdbd_hides_are_shown_only_to_their_owner() {
    let lab = lab(&format!("sed -i '1a PrivateData=jobs' {CONF}"));
    lab.start_daemon();
    let array = lab.sbatch("--array=1-3", "exit 1");
    let running = lab.sbatch(&format!("-w {FIRST} -t 12"), "sleep 600");
    lab.until("the tasks", || {
        (lab.record(&array)["tasks"] == json!({ "failed": 3 })).then_some(())
    });
    lab.until_incidents(&["job.time-limit open"]);

    let node = format!("node {FIRST}");
    let commands = ["jobs", &format!("jobs {array}"), "events", "incidents", "status", &node];
    let sees = |user| commands.map(|args| lab.as_user(user, args).1.to_string().contains("ubuntu"));
    assert_eq!([sees("ubuntu"), sees("nobody")], [[true; 6], [false; 6]]);
    let on_the_node = ["ubuntu", "nobody"].map(|user| lab.as_user(user, &node).1["jobs"].clone());
    assert_eq!(on_the_node, [json!([running]), json!([])]);
    assert_eq!((lab.list("jobs").len(), lab.job_events().len()), (2, 1));

    lab.sh(&format!("sed -i /^PrivateData/d {CONF}"));
    lab.reconfigure();
    lab.until("jobs to be public", || (sees("nobody") == [true; 6]).then_some(()));
    lab.sh("echo PrivateData=jobs >>/opt/slurm/etc/slurmdbd.conf; systemctl restart slurmdbd");
    lab.until("jobs to be private", || (sees("nobody") == [false; 6]).then_some(()));

    lab.sh(&format!("scontrol update node={SECOND} state=drain reason=mine; sed -i '1a PrivateData=nodes' {CONF}"));
    let names_it = |user, args| lab.as_user(user, args).1.to_string().contains(SECOND);
    lab.until("the drain", || names_it("root", "status").then_some(()));
    lab.until("nodes to be private", || (!names_it("nobody", "nodes")).then_some(()));
    assert!(!names_it("nobody", "status") && !names_it("nobody", "events"));
}
