//! Accidents that other self-healing systems have had, each by the name of its report.
//!
//! Those that need a running daemon are in `daemon/tests/runs/accidents.rs`.

use headwarden_model::host::*;
use headwarden_model::hyperpod::*;
use headwarden_model::node::*;
use headwarden_model::run::Runbook::*;
use headwarden_model::run::*;
use headwarden_model::slurm::*;
use headwarden_model::world::*;
use headwarden_model::*;
use jiff::SignedDuration;

use crate::incidents::ledger::{Change, Ledger};
use crate::remedies::policy::{Decision, attend, decide, is_superseded};
use crate::runbooks::plan;
use crate::runbooks::progress::{Standing, to_hand_over, to_release, to_return};
use crate::scene::*;

const OURS: &str = "headwarden: run-1: to reboot";

fn blocker(world: &World, request: Request) -> Option<String> {
    plan(world, &request, Asker::Machine).unwrap().blocker(&[]).map(|guard| guard.name.clone())
}

fn ledger() -> Ledger {
    Ledger::new(Vec::new(), IncidentId(0), SignedDuration::ZERO)
}

/// A reboot of n2 through the API, and then what happens to the world.
fn rebooting(
    then: impl FnOnce(World) -> World,
    judge: impl FnOnce(&World, &Run, &Target) -> Standing,
) -> Standing {
    let world = then(healthy().faulty().after(RebootNode.with("node", "n2"), RunState::Running));
    judge(&world, &world.runs[0], &world.runs[0].plan.targets[0])
}

#[test]
fn nvsentinel_1424_a_hold_that_someone_else_made_meanwhile_is_not_released() {
    assert_eq!(
        rebooting(|world| world.node("n2", "idle+drain", OURS), to_release),
        Standing::Ready
    );
    for reason in ["a fan", "", "headwarden: run-2 by ann: a fan", "Action:Replace", "Prolog error"]
    {
        assert!(
            matches!(
                rebooting(|world| world.node("n2", "idle+drain", reason), to_release),
                Standing::Lost(_)
            ),
            "{reason}"
        );
    }
}

#[test]
fn nvsentinel_1543_a_repair_that_raises_its_own_trigger_asks_and_then_stops() {
    let reboot = || RebootNode.with("node", "n2");
    let once = healthy().after(reboot(), RunState::Succeeded);
    assert_eq!(
        decide(&plan(&once, &reboot(), Asker::Machine).unwrap(), Mode::Auto, None, once.now),
        Decision::Propose
    );
    assert_eq!(
        blocker(&once.after(reboot(), RunState::Cancelled), reboot()).unwrap(),
        "node-budget"
    );
}

#[test]
fn nvsentinel_pr_1852_a_tripped_breaker_still_lets_healthy_nodes_return() {
    let world = healthy().tripped().node("n2", "down", UNEXPECTED_REBOOT);
    assert_eq!(blocker(&world, ResumeNode.with("node", "n2")), None);
    assert_eq!(blocker(&world, DrainNode.with("node", "n3")).unwrap(), "breaker");
}

#[test]
fn parallelcluster_7465_a_reserved_node_is_hands_off() {
    for state in ["idle+maintenance", "idle+reserved"] {
        assert_eq!(
            blocker(&healthy().node("n2", state, ""), ReplaceNode.with("node", "n2")).unwrap(),
            "held"
        );
    }
    assert!(matches!(
        rebooting(|world| world.node("n2", "idle+drain+reserved", OURS), to_hand_over),
        Standing::Lost(_)
    ));
}

#[test]
fn clustermgtd_a_node_that_slurm_is_rebooting_is_not_replaced() {
    let world = healthy().node("n2", "down+reboot_issued+not_responding", "Not responding");
    assert_eq!(blocker(&world, ReplaceNode.with("node", "n2")).unwrap(), "held");
}

#[test]
fn nhc_81_a_node_is_not_released_until_it_has_booted_anew_and_responds() {
    let standing = |state, minutes| {
        rebooting(
            |world| world.node("n2", state, OURS),
            |world, run, target| {
                to_return(
                    world,
                    run,
                    target,
                    Remedy::Reboot,
                    Some(world.now + SignedDuration::from_mins(minutes)),
                )
            },
        )
    };
    assert!(matches!(standing("idle+drain", -1), Standing::Waiting(_)));
    assert!(matches!(standing("idle+drain+not_responding", 1), Standing::Waiting(_)));
    assert_eq!(standing("idle+drain", 1), Standing::Done);
}

#[test]
fn npd_304_a_restart_starts_as_unknown_and_acts_on_nothing() {
    let mut ledger = ledger();
    ledger.review(&healthy().node("n2", "down", UNEXPECTED_REBOOT));
    assert_eq!(ledger.review(&World::default()), []);
    assert_eq!(blocker(&World::default(), ResumeNode.with("node", "n2")).unwrap(), "nodes");
}

#[test]
fn gpud_1212_a_fault_clears_on_repair_and_never_on_age() {
    let (mut ledger, mut world) = (ledger(), healthy().faulty());
    ledger.review(&world);
    world.now += SignedDuration::from_hours(24 * 30);
    assert_eq!(ledger.review(&world), []);
    world.sagemaker_nodes = Observation::of(Fleet::default());
    assert_eq!(ledger.review(&world)[0].0, Change::Resolved);
}

/// What becomes of the one incident's fix, with every runbook automatic.
fn unattended(world: World) -> Decision {
    let world =
        Runbook::VARIANTS.iter().fold(world, |world, runbook| world.mode(*runbook, Mode::Auto));
    let (_, incident) = ledger().review(&world).remove(0);
    attend(
        &world,
        &incident,
        &plan(&world, incident.problem.fix.as_ref().unwrap(), Asker::Machine).unwrap(),
        None,
    )
}

#[test]
fn neither_a_line_in_a_log_nor_a_reboot_that_did_not_help_starts_a_change_by_itself() {
    let killed = || healthy().node("n2", "idle+drain", "Kill task failed");
    assert_eq!(unattended(killed()), Decision::Start);
    assert_eq!(unattended(healthy().faulty()), Decision::Propose);
    assert_eq!(
        unattended(killed().after(RebootNode.with("node", "n2"), RunState::Succeeded)),
        Decision::Propose
    );
}

#[test]
fn a_node_under_maintenance_gets_no_controller_restarted() {
    assert_eq!(unattended(healthy().completing_for(60)), Decision::Start);
    assert!(matches!(
        unattended(healthy().completing_for(60).maintenance(&["n1"])),
        Decision::HoldBack(_)
    ));
}

#[test]
fn what_the_controller_has_loaded_is_never_rolled_back_unasked() {
    let edited = || {
        healthy()
            .saved(&CONF.replace("Prolog=/p\n", ""), FILLED)
            .with(|world| world.now += SignedDuration::from_hours(1))
    };
    assert_eq!(
        [unattended(edited()), unattended(edited().reconfigured())],
        [Decision::Start, Decision::Propose]
    );
}

#[test]
fn a_restart_loop_does_not_expire_the_run_that_waits() {
    let planned = |world: World| plan(&world, &RestartController.into(), Asker::Machine).unwrap();
    let waiting = Run::new(planned(healthy().controller_dead()), POLICY, None, Default::default());
    let starting = planned(healthy().silent(NoAnswerReason::Other, 5));
    assert!(matches!(
        decide(&starting, Mode::Ask, Some(&waiting), waiting.created_at),
        Decision::HoldBack(_)
    ));
}

#[test]
fn a_reboot_that_waits_for_approval_is_void_once_another_has_been_made() {
    let reboot = || RebootNode.with("node", "n2");
    let waiting = Run::new(
        plan(&healthy(), &reboot(), Asker::Machine).unwrap(),
        "token a",
        None,
        Default::default(),
    );
    let later = || healthy().with(|world| world.now += SignedDuration::from_mins(1));
    assert!(is_superseded(&later().after(reboot(), RunState::Succeeded), &waiting));
    assert!(!is_superseded(
        &later().after(RebootNode.with("node", "n3"), RunState::Succeeded),
        &waiting
    ));
}

#[test]
fn a_node_that_someone_has_had_rebooted_through_the_api_meanwhile_is_not_handed_over() {
    let pending = |world: World| {
        world.node("n2", "idle+drain", OURS).with(|world| {
            world.sagemaker_nodes =
                Observation::of(Fleet::of([instance(2, InstanceStatus::Pending, None)]))
        })
    };
    assert_eq!(rebooting(pending, to_hand_over), Standing::Lost("HyperPod has taken it over"));
}

#[test]
fn old_word_of_patching_does_not_hold_back_the_restore_for_ever() {
    let lost_for = |minutes| {
        healthy().deleted().sagemaker(ClusterStatus::SystemUpdating).with(|world| {
            world.sagemaker.status.read_at = Some(world.now - SignedDuration::from_mins(minutes));
            world.sagemaker.fail(Fault::denied("denied"), Default::default());
        })
    };
    assert_eq!(
        [10, 61].map(|minutes| blocker(&lost_for(minutes), RestoreSlurmConf.into())),
        [Some("patching".into()), None]
    );
}

#[test]
fn a_suspended_job_is_waited_for_although_its_node_looks_idle() {
    let suspended = |world: World| {
        world
            .node("n2", "idle+drain", OURS)
            .with(|world| change(&mut world.jobs, |jobs| jobs[0].nodes = vec!["n2".into()]))
    };
    assert_eq!(rebooting(suspended, to_hand_over), Standing::Waiting("n2 still has 1 job".into()));
}

#[test]
fn a_reboot_that_waited_for_jobs_goes_on_waiting_for_what_began_meanwhile() {
    let waiting = || healthy().after(ReplaceNode.with("node", "n2"), RunState::Running);
    let obstacle = |world: World| {
        crate::runbooks::progress::obstacle(&world, &world.runs[0]).map(|guard| guard.name)
    };
    assert_eq!(obstacle(waiting().tripped()), None, "running repairs finish");
    for (world, guard) in [
        (waiting().maintenance(&["n2"]), "maintenance"),
        (waiting().sagemaker(ClusterStatus::SystemUpdating), "patching"),
        (waiting().stopped(Service::Agent), "route"),
        (waiting().with(|world| world.repairing = true), "one-at-a-time"),
        (waiting().with(|world| world.site = Site::default().into()), "primary"),
        (
            waiting().budgets(|it| it.replacements = 1).node("n3", "fail", "Action:Replace"),
            "replacements",
        ),
    ] {
        assert_eq!(obstacle(world).as_deref(), Some(guard));
    }
}
