//! Each runbook, killed at every point. The batch APIs and suggest-zones need the SDK, and are in the binary's tests.

use headwarden_model::run::Runbook::*;
use headwarden_model::run::{Request, Run, RunState};
use headwarden_sim::Ailment;

use crate::hangs;
use crate::killing::kill_at_every_point;
use crate::rig::{Rig, on};

const ASKING: &str = "runbooks.restore-slurm-conf.mode = 'ask'\njobs.stuck_after = '100ms'";

/// Whatever became of the run, no service is left stopped and slurm.conf is whole.
fn scenario(
    steps: usize,
    break_it: impl Fn(&mut Rig) -> Request + Sync,
    judge: impl Fn(&Rig, &Run) + Sync,
) {
    let arrange = || {
        let mut rig = Rig::configured(3, &format!("runbooks.protect-head.mode = 'ask'\n{ASKING}"));
        let request = break_it(&mut rig);
        (rig, request)
    };
    kill_at_every_point(steps, arrange, |rig, run| {
        if run.state == RunState::Refused {
            return;
        }
        let conf = rig.conf().expect("slurm.conf");
        for line in [
            "ClusterName=",
            "Include accounting.conf",
            "PartitionName=debug",
            "NodeName=ip-10-1-1-13 ",
        ] {
            assert_eq!(conf.matches(line).count(), 1, "{line} in {conf}");
        }
        for unit in ["slurmctld", "slurmdbd", "munge", "mariadb", "sagemaker-cluster-agent"] {
            assert!(rig.head.is_active(unit), "{unit}");
        }
        assert!(!rig.head.is_active("slurmd"));
        judge(rig, run);
    });
}

fn at_most_once(words: &str) -> impl Fn(&Rig, &Run) + Sync {
    move |rig, run| assert_eq!(rig.head.count(words), usize::from(run.state == RunState::Succeeded))
}

#[test]
fn restoring_the_running_version() {
    let delete = |rig: &mut Rig| {
        rig.head.start("slurmd").unwrap();
        RestoreSlurmConf.into()
    };
    scenario(3, delete, |rig, _| assert_eq!(rig.head.count("systemctl restart"), 0));
}

#[test]
fn rebuilding_the_file_for_a_dead_controller() {
    let outdate = |rig: &mut Rig| {
        rig.crash();
        rig.head.resize(4).unwrap();
        rig.head.stop("slurmctld");
        rig.head.start("slurmd").unwrap();
        rig.start();
        rig.waiting("Merge");
        RestoreSlurmConf.into()
    };
    scenario(4, outdate, |rig, _| assert_eq!(rig.conf().unwrap().matches("NodeName=").count(), 4));
}

#[test]
fn restoring_accounting() {
    let lose = |rig: &mut Rig| {
        rig.head.lose_accounting().unwrap();
        RestoreAccounting.into()
    };
    scenario(3, lose, at_most_once("scontrol reconfigure"));
}

#[test]
fn starting_a_dead_controller() {
    let stop = |rig: &mut Rig| {
        rig.head.stop("slurmctld");
        RestartController.into()
    };
    scenario(4, stop, |rig, _| assert_eq!(rig.head.count("systemctl restart"), 0));
}

#[test]
fn restarting_a_controller_with_stuck_jobs() {
    let stick = |rig: &mut Rig| {
        rig.head.end_job(2, "COMPLETING", 0, "").unwrap();
        rig.incident("jobs-stuck-completing");
        RestartController.into()
    };
    scenario(5, stick, at_most_once("systemctl restart"));
}

#[test]
fn rolling_back_a_loaded_edit() {
    let edit = |rig: &mut Rig| {
        rig.head.edit_conf(|text| text.replace("SlurmUser=slurm\n", "")).unwrap();
        rig.head.reconfigure();
        RollbackSlurmConf.into()
    };
    scenario(3, edit, |rig, run| {
        assert!(rig.conf().unwrap().contains("SlurmUser=slurm"));
        at_most_once("scontrol reconfigure")(rig, run);
    });
}

#[test]
fn starting_three_services() {
    let stop = |rig: &mut Rig| {
        ["munge", "mariadb", "slurmdbd"].iter().for_each(|unit| rig.head.stop(unit));
        StartService.with("unit", "slurmdbd")
    };
    scenario(3, stop, |rig, _| assert_eq!(rig.head.count("systemctl restart"), 0));
}

#[test]
fn protecting_the_head() {
    scenario(1, |_| ProtectHead.into(), |rig, _| assert!(rig.head.start("slurmd").is_err()));
}

#[test]
fn draining_a_node() {
    scenario(
        1,
        |_| on(DrainNode, &[2]),
        |rig, run| {
            assert_eq!(
                rig.head.reason(2),
                Some(format!("headwarden: {} by victim: drained", run.id))
            );
            at_most_once("scontrol update")(rig, run);
        },
    );
}

#[test]
fn resuming_a_node() {
    let reboot = |rig: &mut Rig| {
        rig.head.hold_node(3, "down", "Node unexpectedly rebooted");
        on(ResumeNode, &[3])
    };
    scenario(1, reboot, |rig, _| assert_eq!(rig.head.reason(3), None));
}

#[test]
fn rebooting_and_replacing_a_node() {
    for runbook in [RebootNode, ReplaceNode] {
        scenario(
            5,
            |_| on(runbook, &[3]),
            |rig, _| assert_eq!((rig.head.handovers(3), rig.head.reason(3)), (1, None)),
        );
    }
}

#[test]
fn a_sites_own() {
    let add = |rig: &mut Rig| {
        let steps =
            "steps = [{ run = ['/bin/once'] }, { run = ['/bin/again'], repeatable = true }]";
        rig.add_runbook("own", &format!("about = ''\n{steps}\nverify.run = ['/bin/check']"));
        Request { runbook: "own".into(), params: Default::default() }
    };
    scenario(3, add, |rig, _| assert!(rig.head.count("/bin/once") <= 1));
}

#[test]
fn testing_nodes() {
    let arrange = || {
        let rig = Rig::configured(6, "budgets.held_percent = 100");
        rig.head.afflict(4, Some(Ailment::SlowNetwork));
        (rig, on(TestNodes, &[3, 4, 5, 6]))
    };
    kill_at_every_point(6, arrange, |rig, run| {
        let held = Vec::from_iter((1..=6).filter(|node| rig.head.reason(*node).is_some()));
        assert_eq!(held, if run.state == RunState::Refused { vec![] } else { vec![4] });
    });
}

#[test]
fn restarting_a_hung_job() {
    let arrange = || {
        let rig = Rig::training("", "");
        rig.head.stall_job(hangs::JOB, Some(1));
        rig.waiting("requeue it");
        (rig, hangs::restart())
    };
    kill_at_every_point(4, arrange, |rig, run| {
        assert_eq!(rig.head.restarts_of(hangs::JOB), usize::from(run.state == RunState::Succeeded));
    });
}
