//! What every plan that changes something must get past, whatever it does.

use headwarden_model::Asker;
use headwarden_model::host::{Service, UnitState};
use headwarden_model::run::{Action, Guard, Plan, Run, RunState, Runbook};
use headwarden_model::world::World;
use jiff::SignedDuration;

use super::GuardSpec;
use super::breaker::only_gives_back;
use crate::words::{count, span};

/// A repair that is needed this often is being undone, and a person should look.
pub const STARTS: usize = 5;
const STARTS_WINDOW: SignedDuration = SignedDuration::from_mins(10);

/// How long SageMaker's last word stands once it cannot be read.
const WORD_OF_PATCHING: SignedDuration = SignedDuration::from_hours(1);

pub const ONE_AT_A_TIME: GuardSpec = GuardSpec::strict("one-at-a-time");

/// Fails for a machine, and tells a person what it would have failed for.
fn unless_person(guard: GuardSpec, asker: Asker, why: String) -> Guard {
    match asker {
        Asker::Machine => guard.fail(why),
        Asker::Person => guard.pass(format!("{why}, which holds back only automatic runs")),
    }
}

pub fn maintenance(world: &World, plan: &Plan, asker: Asker) -> Guard {
    let guard = GuardSpec::strict("maintenance");
    let mut subjects = plan.nodes().map(Some).chain([None]);
    match subjects.find_map(|node| world.controls.maintenance_of(node, world.now)) {
        Some(it) => unless_person(
            guard,
            asker,
            format!("{} has maintenance on until {:.0}", it.by, it.until),
        ),
        None => guard.pass("no maintenance is on"),
    }
}

pub fn patching(world: &World, asker: Asker) -> Guard {
    let (guard, status) = (GuardSpec::strict("patching"), &world.sagemaker.status);
    let is_recent = status.is_fresh()
        || status.read_at.is_some_and(|at| world.now.duration_since(at) < WORD_OF_PATCHING);
    match world.sagemaker.last().filter(|_| is_recent) {
        Some(watch) if watch.cluster.is_being_patched() => {
            unless_person(guard, asker, "HyperPod is patching the cluster".to_owned())
        }
        Some(_) => guard.pass("HyperPod is not patching the cluster"),
        // Patching restarts the head, and us with it.
        None if status.has_worked && status.is_awaited() && asker == Asker::Machine => {
            guard.unknown_blocking("SageMaker has not been read yet")
        }
        None if world.inventory.status.is_off() => guard.pass("this is not a HyperPod cluster"),
        None => guard
            .unknown_advisory("SageMaker is not read, so only maintenance can tell of patching"),
    }
}

pub fn breaker_closed(world: &World, plan: &Plan, asker: Asker) -> Guard {
    let guard = GuardSpec::forceable("breaker");
    let failures = count(world.controls.breaker.runs.len(), "failed run");
    let tripped = format!("the breaker has tripped after {failures}");
    match world.controls.breaker.tripped_at {
        None => guard.pass("the breaker has not tripped"),
        Some(_) if only_gives_back(&plan.request) => {
            guard.pass(format!("{tripped}, but this only gives back"))
        }
        Some(_) if plan.holds_nodes() => {
            guard.fail(format!("{tripped}; see \"headwarden breaker show\""))
        }
        Some(_) => unless_person(guard, asker, tripped),
    }
}

pub fn budget(world: &World, plan: &Plan, allowed: usize) -> Guard {
    let guard = GuardSpec::strict("budget");
    let counts = |run: &Run| {
        run.plan.request.runbook == plan.request.runbook
            && run.operator().is_none()
            && world.now.duration_since(run.created_at) < STARTS_WINDOW
    };
    let spent = world.runs.iter().filter(|run| counts(run)).count();
    let detail = format!(
        "it has started by itself {} in {}, of {allowed} allowed",
        count(spent, "time"),
        span(STARTS_WINDOW)
    );
    if spent < allowed { guard.pass(detail) } else { guard.ask(detail) }
}

/// What a person has undone, or what may have half worked, is not done again unasked.
pub fn repeat(world: &World, plan: &Plan) -> Guard {
    let guard = GuardSpec::strict("repeat");
    let is_same_work = |run: &&Run| match plan.targets.is_empty() {
        true => run.plan.request == plan.request,
        false => {
            run.plan.request.runbook == plan.request.runbook
                && run.plan.nodes().any(|node| plan.has(node))
        }
    };
    let earlier = world
        .runs
        .iter()
        .rev()
        .map(|run| &**run)
        .filter(|run| run.state != RunState::Refused)
        .find(is_same_work);
    let Some(run) = earlier else { return guard.pass("this has not been done in the last day") };

    // A unit that failed was not stopped by anyone.
    let was_stopped =
        |service| world.unit(service).is_some_and(|unit| unit.state == UnitState::Stopped);
    let starts_a_stopped_unit = plan.steps.iter().any(|step| match step.action {
        Action::StartController { .. } => was_stopped(Service::Slurmctld),
        Action::StartService { service, .. } => was_stopped(service),
        _ => false,
    });
    let asks = match (plan.request.runbook.built_in(), run.state) {
        (Some(Runbook::RestoreSlurmConf), _) => false,
        (_, RunState::NeedsOperator) => true,
        (None, state) => state != RunState::Succeeded,
        (Some(Runbook::RestartController | Runbook::StartService), state) => {
            state == RunState::Succeeded && starts_a_stopped_unit
        }
        (Some(_), state) => state == RunState::Succeeded || !plan.targets.is_empty(),
    };
    match run.state {
        _ if !asks => guard.pass(format!("nothing shows that a person undid {}", run.id)),
        RunState::Succeeded => {
            guard.ask(format!("{} did this, and it was undone or did not last", run.id))
        }
        state => guard.ask(format!("{} tried this, and its state is {state}", run.id)),
    }
}

/// Runs on the head take turns with each other, the rest only with those on the same nodes or of the same runbook.
pub fn no_other_run(world: &World, plan: &Plan) -> Guard {
    let is_in_the_way = |run: &&Run| match plan.targets.is_empty() {
        true => run.plan.request.runbook == plan.request.runbook,
        false => run.targets().any(|target| plan.has(&target.node)),
    };
    match world.running_runs().find(is_in_the_way) {
        Some(run) => {
            ONE_AT_A_TIME.fail(format!("{} is still running {}", run.id, run.plan.request.runbook))
        }
        None => ONE_AT_A_TIME.pass("no other run is in the way"),
    }
}
