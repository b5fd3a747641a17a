//! How far each node of a run has come. People and HyperPod change nodes while a run waits, so every step asks anew.

use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{Holder, Node, Probe, ProbeVerdict, State, UNEXPECTED_REBOOT};
use headwarden_model::run::{Action, Guard, GuardVerdict, Route, Run, Target};
use headwarden_model::world::World;
use headwarden_model::{Asker, NodeName};
use jiff::{SignedDuration, Timestamp};

use crate::facts::jobs::jobs_on;
use crate::guards;
use crate::words::count;

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// The step has nothing left to do for it.
    Done,
    /// The step may act on it.
    Ready,
    Waiting(String),
    /// It is no longer the run's to touch, and why.
    Lost(&'static str),
}

use Standing::*;

const GONE: Standing = Lost("Slurm no longer has it");
const HYPERPODS: Standing = Lost("HyperPod has taken it over");
const THEIRS: Standing = Lost("someone else has drained or reserved it");

/// Slurm keeps boot times to the second.
const ROUNDING: SignedDuration = SignedDuration::from_secs(2);

fn has_its_instance(world: &World, target: &Target) -> bool {
    let inventory = world.inventory.last();
    inventory.is_none_or(|it| {
        it.members.iter().any(|member| Some(&member.instance) == target.instance.as_ref())
    })
}

fn is_newly_reserved(run: &Run, node: &Node) -> bool {
    node.is_reserved() && !run.forced.iter().any(|guard| guard == "held")
}

/// Whether a person holds it in a way that the plan did not show.
fn is_newly_held(run: &Run, target: &Target, node: &Node) -> bool {
    let was_shown = target
        .hold
        .as_ref()
        .is_some_and(|hold| hold.reveal() == node.first_reason().unwrap_or_default().trim_end());
    is_newly_reserved(run, node)
        || (node.holder().is_a_persons() && !was_shown && !node.is_held_by(run.id))
}

pub fn to_hold(world: &World, run: &Run, target: &Target) -> Standing {
    match world.node(&target.node) {
        None => GONE,
        Some(node) if node.is_held_by(run.id) => Done,
        Some(node) if node.belongs_to_hyperpod() => HYPERPODS,
        Some(node) if is_newly_held(run, target, node) => THEIRS,
        Some(_) => Ready,
    }
}

/// `Ready` once the run still holds the very instance that was planned for, and no job is on it.
pub fn to_hand_over(world: &World, run: &Run, target: &Target) -> Standing {
    let Some(node) = world.node(&target.node) else { return GONE };

    match jobs_on(world, |name| *name == target.node).as_deref() {
        _ if guards::is_with_hyperpod(world)(target) => HYPERPODS,
        _ if !node.is_out_of_service() => Lost("someone has resumed it"),
        _ if !node.is_held_by(run.id) || is_newly_reserved(run, node) => THEIRS,
        _ if !has_its_instance(world, target) => Lost("its instance has left the cluster"),
        None => Waiting("the jobs cannot be listed".to_owned()),
        Some([]) => Ready,
        Some(jobs) => Waiting(format!("{} still has {}", target.node, count(jobs.len(), "job"))),
    }
}

/// The same after a crash in the middle of setting the reasons.
pub fn to_hand_over_again(world: &World, run: &Run, target: &Target) -> Standing {
    match world.node(&target.node) {
        // HyperPod may even have finished, which its boot time will show.
        Some(node) if node.belongs_to_hyperpod() || !node.is_out_of_service() => Done,
        _ => to_hand_over(world, run, target),
    }
}

/// The guard that has come to block a reboot or replacement while it waited for jobs.
pub fn obstacle(world: &World, run: &Run) -> Option<Guard> {
    let (remedy, route) = run.plan.steps.iter().find_map(|step| match step.action {
        Action::Recover { remedy, route } => Some((remedy, route)),
        _ => None,
    })?;
    let asker = if run.operator().is_some() { Asker::Person } else { Asker::Machine };
    let mut all = vec![
        guards::primary(world),
        guards::maintenance(world, &run.plan, asker),
        guards::patching(world, asker),
        guards::route(world, &run.plan, remedy, route),
    ];
    all.extend(
        world.repairing.then(|| guards::ONE_AT_A_TIME.fail("another run is changing the head")),
    );
    if remedy == Remedy::Replace {
        all.extend([
            guards::replacements(world, run.targets().map(|target| &target.node), Some(run.id)),
            guards::provisioning(world),
        ]);
    }
    all.into_iter().find(|guard| guard.stops(&run.forced))
}

/// `booted` is when Slurm says that the node last booted.
pub fn to_return(
    world: &World,
    run: &Run,
    target: &Target,
    remedy: Remedy,
    booted: Option<Timestamp>,
) -> Standing {
    let Some((route, asked_at)) = run.handover() else { return Lost("HyperPod was never asked") };
    let waiting = |what: &str| Waiting(format!("{} {what}", target.node));
    let Some(node) = world.node(&target.node) else {
        // The agent may drop a node from slurm.conf until its new instance is up.
        return if remedy == Remedy::Replace { waiting("is not back in Slurm") } else { GONE };
    };

    let has_booted = booted.is_some_and(|at| at >= asked_at - ROUNDING);
    match node.holder() {
        Holder::Hyperpod => waiting("is still with HyperPod"),
        _ if node.has(State::NOT_RESPONDING) => waiting("does not respond"),
        Holder::Nobody if !has_booted && route == Route::Slurm => {
            Lost("it was returned to service without having booted")
        }
        _ if !has_booted => waiting("has not booted anew"),
        _ if remedy == Remedy::Replace && has_its_instance(world, target) => {
            waiting("is still the old instance")
        }
        _ => match to_release(world, run, target) {
            Ready => Done,
            other => other,
        },
    }
}

pub fn to_release(world: &World, run: &Run, target: &Target) -> Standing {
    let Some(node) = world.node(&target.node) else { return GONE };
    let is_from_the_reboot =
        [Some(UNEXPECTED_REBOOT), Some("Not responding")].contains(&node.first_reason());
    let has_recovered = run.handover().is_some();
    match node.holder() {
        Holder::Hyperpod => HYPERPODS,
        Holder::Nobody if node.has(State::NOT_RESPONDING) => {
            Waiting(format!("{} does not respond", target.node))
        }
        Holder::Nobody => Done,
        _ if has_recovered && node.has(State::INVALID_REG) => {
            Lost("it came back with less than slurm.conf gives it")
        }
        _ if node.is_held_by(run.id) => Ready,
        Holder::Slurm if has_recovered && !is_from_the_reboot => {
            Lost("it came back, and Slurm drained it again")
        }
        Holder::Slurm => Ready,
        _ if has_recovered || is_newly_held(run, target, node) => THEIRS,
        _ => Ready,
    }
}

/// Why a node that has had this probe is not to be resumed, if it is not.
pub fn why_unproven(run: &Run, probe: &Probe) -> Option<String> {
    let shown = run.plan.guards.iter().find(|guard| guard.name == guards::PROBE);
    let has_been_asked =
        run.operator().is_some() && shown.is_some_and(|it| it.verdict != GuardVerdict::Pass);
    match probe.trusted_verdict() {
        _ if run.forced.iter().any(|guard| guard == guards::PROBE) => None,
        ProbeVerdict::Pass => None,
        ProbeVerdict::Unknown if has_been_asked => None,
        ProbeVerdict::Unknown => Some(format!("it is not proven sound: {}", probe.headline())),
        ProbeVerdict::Fail => Some(format!("it fails its probe: {}", probe.headline())),
    }
}

/// `Ready` if it is to be drained, and `Done` once it is out of service and has no job.
pub fn to_borrow(world: &World, run: &Run, target: &Target) -> Standing {
    let Some(node) = world.node(&target.node) else { return GONE };
    match jobs_on(world, |name| *name == target.node).as_deref() {
        _ if node.belongs_to_hyperpod() => HYPERPODS,
        _ if is_newly_held(run, target, node) => THEIRS,
        _ if node.has(State::NOT_RESPONDING | State::POWERED_DOWN) => {
            Lost("its slurmd does not answer")
        }
        None => Waiting("the jobs cannot be listed".to_owned()),
        Some([_, ..]) => Lost("it has a job"),
        // What an earlier search left held becomes this one's to give back.
        Some([]) if node.is_held_for_tests() && !node.is_held_by(run.id) => Ready,
        Some([]) if node.is_out_of_service() => Done,
        Some([]) => Ready,
    }
}

/// Why a test must not load a node that was borrowed, if it must not.
pub fn why_lost(world: &World, name: &NodeName) -> Option<&'static str> {
    match world.node(name) {
        None => Some("Slurm no longer has it"),
        Some(node) if node.belongs_to_hyperpod() => Some("HyperPod has taken it over"),
        Some(node) if !node.is_out_of_service() => Some("someone has resumed it"),
        Some(_) => jobs_on(world, |it| it == name)
            .is_some_and(|it| !it.is_empty())
            .then_some("it has a job"),
    }
}
