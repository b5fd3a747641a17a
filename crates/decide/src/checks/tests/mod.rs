mod availability;
mod head;
mod probes;
mod reasons;
mod upcoming;

use std::sync::Arc;
use std::time::Duration;

use headwarden_model::conf::*;
use headwarden_model::diagnosis::*;
use headwarden_model::host::*;
use headwarden_model::hyperpod::*;
use headwarden_model::incident::*;
use headwarden_model::node::*;
use headwarden_model::run::*;
use headwarden_model::slurm::*;
use headwarden_model::world::*;
use headwarden_model::*;
use jiff::{SignedDuration, Timestamp};

use crate::scene::*;

/// The checks that give no verdict, or none on some subject.
fn blind(world: &World) -> Vec<&'static str> {
    let verdicts = crate::checks::run(world);
    let sees = |name| verdicts.iter().any(|(it, verdict)| *it == name && verdict.unsure.is_empty());
    crate::checks::ALL.iter().map(|check| check.name).filter(|name| !sees(*name)).collect()
}

/// Runs every check, so that a test also proves what is *not* reported.
///
/// To be blind is not to find nothing, so a last line `blind: ...` must name each check that is.
#[track_caller]
pub fn check(world: World, expected: &[&str]) -> Vec<Problem> {
    let verdicts = crate::checks::run(&world).into_iter().map(|(_, verdict)| verdict);
    let problems: Vec<_> = verdicts.flat_map(|verdict| verdict.problems).collect();
    let mut found: Vec<_> =
        problems.iter().map(|p| format!("{} {} {}", p.severity, p.cause, p.rule)).collect();
    let blind = blind(&world);
    if !blind.is_empty() {
        found.push(format!("blind: {}", blind.join(" ")));
    }
    assert_eq!(found, expected);
    problems
}

#[test]
fn every_check_sees_a_healthy_cluster_and_finds_nothing() {
    check(healthy(), &[]);
}

#[test]
fn no_check_of_a_source_vouches_for_a_cluster_that_is_unread() {
    let (unread, all) = (blind(&World::default()), crate::checks::ALL.iter().map(|it| it.name));
    let seeing = Vec::from_iter(all.filter(|name| !unread.contains(name)));
    assert_eq!(
        seeing,
        ["job-hardware", "shared-cause", "aws-access", "database", "breaker", "settings"],
        "these go by what is stored"
    );
}

#[test]
fn a_deleted_file_is_one_problem() {
    let world = healthy().deleted().unit(Service::Slurmd, UnitState::Running);
    check(
        world,
        &[
            "page slurm.config-missing slurm-conf-deleted",
            "blind: conf-invalid conf-settings conf-topology accounting-include",
        ],
    );
}

#[test]
fn a_silent_controller_is_folded_under_munge() {
    let world = healthy().stopped(Service::Munge).silent(NoAnswerReason::Munge, 60);
    let world = world
        .with(|world| world.slurmdbd = Observation::of(Err(silence(NoAnswerReason::Munge, 60))));
    check(
        world,
        &[
            "page slurm.auth munge-down",
            "blind: controller standby accounting-include accounting-service accounting-queue completing",
        ],
    );
}

#[test]
fn munge_is_reported_beside_a_dead_controller_unless_slurm_does_without_it() {
    let world = || healthy().controller_dead().stopped(Service::Munge);
    check(
        world(),
        &[
            "page slurm.auth munge-down",
            "page slurm.controller-unreachable slurmctld-down",
            "blind: standby accounting-include accounting-queue completing",
        ],
    );
    let without = world().saved(&format!("AuthType=auth/slurm\n{CONF}"), FILLED);
    check(
        without,
        &[
            "page slurm.controller-unreachable slurmctld-down",
            "blind: munge standby accounting-include accounting-queue completing",
        ],
    );
}

#[test]
fn one_missed_ping_is_not_a_hung_controller() {
    check(
        healthy().silent(NoAnswerReason::Other, 10),
        &["blind: controller standby accounting-include accounting-queue completing"],
    );
    let again = |world: &mut World| {
        change(&mut world.controller, |it| it.answer.as_mut().unwrap_err().recurs = true)
    };
    check(
        healthy().silent(NoAnswerReason::Other, 10).with(again),
        &[
            "page slurm.controller-unreachable slurmctld-down",
            "blind: standby accounting-include accounting-queue completing",
        ],
    );
    check(
        healthy().silent(NoAnswerReason::Other, 25),
        &[
            "page slurm.controller-unreachable slurmctld-down",
            "blind: standby accounting-include accounting-queue completing",
        ],
    );
}

#[test]
fn a_fatal_line_gives_a_dead_controller_its_cause_and_no_restart_is_proposed() {
    let problems = check(
        healthy().controller_dead().fatal(Cause::SlurmState),
        &[
            "page slurm.state fatal",
            "blind: standby accounting-include accounting-queue completing",
        ],
    );
    assert_eq!(problems[0].fix, None);
}

#[test]
fn a_stopped_database_is_named_rather_than_slurmdbd() {
    let failing =
        |reason| healthy().with(|world| world.slurmdbd = Observation::of(Err(silence(reason, 1))));
    check(
        failing(NoAnswerReason::Database).stopped(Service::Database),
        &["ticket slurm.accounting database-down"],
    );
    check(
        failing(NoAnswerReason::Other).stopped(Service::Slurmdbd),
        &["ticket slurm.accounting slurmdbd-down"],
    );
    check(failing(NoAnswerReason::Other), &["blind: accounting-service"]);
}

#[test]
fn a_lost_include_is_reported_with_or_without_history() {
    let lost = || healthy().saved(&CONF.replace(INCLUDE, ""), FILLED);
    check(lost(), &["ticket slurm.accounting accounting-include-lost"]);
    check(lost().no_history(), &["ticket slurm.accounting accounting-include-lost"]);
    check(
        lost().reconfigured().saved(CONF, FILLED),
        &["ticket slurm.accounting accounting-include-lost"],
    );
}

#[test]
fn a_lost_include_of_another_accounting_conf_is_an_ordinary_loss() {
    let world = healthy().with(|world| {
        let files = [
            ("slurm.conf", &*CONF.replace("Include ", "Include /fsx/")),
            ("/fsx/accounting.conf", FILLED),
        ];
        let version =
            Version::new(VersionId(9), Origin::Disk, world.now, files.into_iter().collect());
        world.history.baseline = Some(version.into());
    });
    check(
        world.saved(&CONF.replace(INCLUDE, ""), ""),
        &["ticket slurm.config-mismatch settings-lost"],
    );
}

#[test]
fn a_commented_include_is_only_noted() {
    check(
        healthy().saved(&CONF.replace("Include", "#Include"), FILLED),
        &["info slurm.config-mismatch settings-lost"],
    );
}

#[test]
fn an_empty_accounting_conf_is_reported_as_that() {
    check(
        healthy().saved(CONF, "# ACCOUNTING\n").no_history(),
        &["info slurm.accounting accounting-conf-empty"],
    );
    check(
        healthy().saved(&CONF.replace(INCLUDE, ""), ""),
        &["ticket slurm.accounting accounting-conf-empty"],
    );
}

#[test]
fn a_lost_partition_is_a_ticket() {
    let world = healthy().saved(&CONF.replace("PartitionName=ops Nodes=n1\n", ""), FILLED);
    let problems = check(world, &["ticket slurm.config-mismatch settings-lost"]);
    assert_eq!(problems[0].evidence, [Captured::new("lost: PartitionName=ops")]);
}

#[test]
fn nodes_are_grouped_by_cause_and_a_persons_drain_is_left_out() {
    check(healthy().node("n1", "drain", "testing a fan"), &[]);
    check(healthy().node("n1", "down", "testing a fan : Not responding"), &[]);
    check(
        healthy().node("n1", "fail", "Action:Replace"),
        &["info slurm.node-down hyperpod-recovery"],
    );
    let one = || healthy().node("n1", "down", "Not responding");
    check(one(), &["ticket slurm.node-down not-responding"]);
    let problems =
        check(one().node("n2", "down", "Not responding"), &["page slurm.node-down not-responding"]);
    assert_eq!(problems[0].nodes, ["n1".into(), "n2".into()]);
}

#[test]
fn a_recovery_is_overdue_only_so_long_after_the_nodes_last_job() {
    let after = |minutes, state, reason| {
        healthy()
            .node("n1", state, reason)
            .with(|world| world.now += SignedDuration::from_mins(minutes))
    };
    let (on_time, overdue) =
        (["info slurm.node-down hyperpod-recovery"], ["ticket hyperpod.recovery recovery-overdue"]);
    check(after(30, "fail", "Action:Replace"), &on_time);
    check(after(30, "fail", "Action:Reboot"), &overdue);
    check(after(100, "fail", "Action:Replace"), &overdue);

    let edited = |edit: fn(&mut Node, Timestamp)| {
        after(100, "fail", "Action:Replace").with(|world| {
            let now = world.now;
            change(&mut world.nodes, |nodes| {
                edit(Arc::make_mut(nodes.get_mut(&"n1".into()).unwrap()), now)
            });
        })
    };
    check(edited(|node, _| node.state.add(State::ALLOCATED)), &on_time);
    check(edited(|node, now| node.reason.as_mut().unwrap().busy_at = Some(now)), &on_time);
}

#[test]
fn directories_on_one_file_system_are_one_problem() {
    check(healthy().with(|world| world.disks = disk(4000)), &["ticket storage.full disk-filling"]);
    check(healthy().with(|world| world.disks = disk(100)), &["page storage.full disk-filling"]);
}

#[test]
fn only_access_that_once_worked_can_be_lost() {
    check(
        healthy().with(|world| world.sagemaker_nodes.status.has_worked = true),
        &["ticket aws.permissions access-lost", "blind: provisioning"],
    );
    let unreachable = |seconds| {
        healthy().with(|world| {
            world.sagemaker_nodes = Observation::of(Fleet::default());
            world
                .sagemaker_nodes
                .fail(Fault::unreachable("timed out"), Duration::from_secs(seconds));
        })
    };
    check(unreachable(60), &["blind: provisioning aws-access"]);
    check(unreachable(3600), &["ticket aws.network aws-unreachable", "blind: provisioning"]);
}

#[test]
fn each_runbook_is_proposed_by_the_problem_that_it_fixes() {
    let node = |state, reason| healthy().node("n2", state, reason);
    let no_slurmdbd = Observation::of(Err(silence(NoAnswerReason::Other, 1)));
    let rejected = |world: &mut World| {
        world.slurm_conf = Observation::of(ConfDir::Present {
            version: world.history.latest.clone().unwrap(),
            rejected: Some(Captured::new("no")),
        })
    };
    let (reboot, killed) =
        (Runbook::RebootNode.with("node", "n2"), || node("idle+drain", "Kill task failed"));
    let mut drain = Runbook::DrainNode.with("node", "n2");
    drain.params.insert("reason".into(), "gpu.hardware".into());
    for (world, rule, fix) in [
        (healthy().hazard(), "unit-deletes-slurm-conf", Runbook::ProtectHead.into()),
        (healthy().with(rejected), "slurm-conf-rejected", Runbook::RollbackSlurmConf.into()),
        (
            healthy().saved(&CONF.replace("Prolog=/p\n", ""), FILLED),
            "settings-lost",
            Runbook::RollbackSlurmConf.into(),
        ),
        (
            healthy().saved(&format!("TopologyPlugin=topology/tree\n{CONF}"), FILLED),
            "topology-broken",
            Runbook::RollbackSlurmConf.into(),
        ),
        (healthy().controller_dead().died_on_conf(), "fatal", Runbook::RollbackSlurmConf.into()),
        (
            healthy().silent(NoAnswerReason::Other, 60),
            "slurmctld-down",
            Runbook::RestartController.into(),
        ),
        (healthy().completing_for(10), "jobs-stuck-completing", Runbook::RestartController.into()),
        (
            healthy().stopped(Service::Munge).silent(NoAnswerReason::Munge, 1),
            "munge-down",
            Runbook::StartService.with("unit", "munge"),
        ),
        (
            healthy().stopped(Service::Agent),
            "agent-down",
            Runbook::StartService.with("unit", "agent"),
        ),
        (
            healthy().stopped(Service::Slurmdbd).with(|world| world.slurmdbd = no_slurmdbd),
            "slurmdbd-down",
            Runbook::StartService.with("unit", "slurmdbd"),
        ),
        (
            node("down", UNEXPECTED_REBOOT),
            "unexpected-reboot",
            Runbook::ResumeNode.with("node", "n2"),
        ),
        (
            node("down+not_responding", "Not responding")
                .with(|world| world.now += SignedDuration::from_mins(10)),
            "not-responding",
            reboot.clone(),
        ),
        (killed(), "kill-task-failed", reboot.clone()),
        (
            killed().after(reboot, RunState::Succeeded),
            "kill-task-failed",
            Runbook::ReplaceNode.with("node", "n2"),
        ),
        (healthy().faulty(), "xid", drain),
        (
            node("idle+drain", "headwarden: run-1: drained").faulty(),
            "xid",
            Runbook::ReplaceNode.with("node", "n2"),
        ),
    ] {
        let verdicts = crate::checks::run(&world).into_iter().map(|(_, verdict)| verdict);
        let found: Vec<_> =
            verdicts.flat_map(|verdict| verdict.problems).map(|it| (it.rule, it.fix)).collect();
        assert_eq!(found, [(rule.to_owned(), Some(fix))]);
    }
}

#[test]
fn a_node_that_does_not_respond_comes_with_the_command_to_look_inside_it() {
    let problems = check(
        healthy().node("n2", "down+not_responding", "Not responding"),
        &["ticket slurm.node-down not-responding"],
    );
    assert_eq!(problems[0].fix, None, "it may only be booting");
    let command = problems[0].advice[0].command.as_deref().unwrap();
    assert!(
        command.starts_with(
            "aws ssm start-session --region us-west-2 --target sagemaker-cluster:abcd_gpu-i-2 "
        ),
        "{command}"
    );
    let silent = check(
        healthy().node("n2", "down+not_responding", UNEXPECTED_REBOOT),
        &["ticket slurm.node-down unexpected-reboot"],
    );
    assert_eq!(silent[0].fix, None);
}

#[test]
fn a_node_that_a_machine_drained_is_not_forgotten() {
    check(
        healthy().node("n2", "idle+drain", "headwarden: run-1: drained"),
        &["ticket slurm.node-down held-by-headwarden"],
    );
    check(healthy().node("n2", "idle+drain", "headwarden: run-1 by ann: Kill task failed"), &[]);
}

#[test]
fn the_queue_for_slurmdbd_pages_before_it_overflows() {
    let queued =
        |records| healthy().with(|world| world.accounting_queue = Observation::of(records));
    check(queued(2499), &["blind: accounting-queue"]);
    check(queued(2500), &["ticket slurm.accounting dbd-queue-filling"]);
    check(queued(7500), &["page slurm.accounting dbd-queue-filling"]);
}

#[test]
fn a_backup_that_keeps_failing_is_a_ticket_and_never_makes_health_unknown() {
    let failing = |minutes: u64| {
        healthy().with(|world| {
            world.backup.fail(Fault::unreachable("hung"), Duration::from_secs(60 * minutes))
        })
    };
    assert_eq!(crate::incidents::health::health(&failing(1), &[], &[]), Health::Ok);
    check(failing(14), &["blind: backup earlier-history"]);
    check(failing(15), &["ticket headwarden.backup backup-failing", "blind: earlier-history"]);
}

#[test]
fn a_replacement_is_not_proposed_for_a_node_that_needs_only_a_reboot() {
    let held = "headwarden: run-1: xid";
    let mut world =
        healthy().faulty().node("n2", "idle+drain", held).node("n3", "idle+drain", held);
    let running = |number| instance(number, InstanceStatus::Running, None);
    world.sagemaker_nodes = Observation::of(Fleet::of([2, 3].map(running)));
    change(&mut world.health_logs, |all| {
        let instance = Some("i-3".into());
        all.insert(0, Detection { instance, remedy: Remedy::Reboot, ..all[0].clone() });
    });
    let problem = crate::checks::hardware::faulty(&world).unwrap().problems.remove(0);
    assert_eq!(problem.nodes.len(), 2);
    assert_eq!(problem.fix, Some(Runbook::ReplaceNode.with("node", "n2")));
}
