//! What the errors in slurmctld.log say of the cluster and of its nodes.

use headwarden_model::diagnosis::Finding;
use headwarden_model::node::{Node, State};
use headwarden_model::slurm::{Burst, LoggedError};
use headwarden_model::world::World;
use headwarden_model::{Cause, NodeName};
use jiff::{SignedDuration, Timestamp};

pub const CONFIG_DIFFERS: &str = "config-differs";
pub const STATE_NOT_SAVED: &str = "state-not-saved";

/// The rules whose lines say why a node cannot talk to the controller.
const SILENCING: [&str; 4] =
    ["munge-key-differs", "clock-skew", "auth-refused", "version-mismatch"];

/// The rules whose lines are a ticket once they have gone on for so many minutes.
///
/// A new node may register before the controller has heard of it, and one late message is no wrong clock.
const LASTING: [(&str, i64); 6] = [
    ("job-table-full", 0),
    ("two-controllers", 0),
    ("controller-out-of-files", 0),
    ("node-not-configured", 5),
    ("munge-key-differs", 5),
    ("clock-skew", 5),
];

/// Twice the five minutes after which Slurm saves its state, or gives a silent node up.
pub const PAUSE: SignedDuration = SignedDuration::from_mins(10);

/// A controller that has started asks every node to register, and logs again what still holds.
const TIME_TO_REGISTER: SignedDuration = SignedDuration::from_mins(1);

/// Whether such lines are worth remembering. The rest are routine, or are told by a node's reason.
pub fn is_followed(finding: &Finding) -> bool {
    let rule = finding.rule.as_str();
    [CONFIG_DIFFERS, STATE_NOT_SAVED].contains(&rule)
        || SILENCING.contains(&rule)
        || LASTING.iter().any(|(lasting, _)| *lasting == rule)
}

fn errors(world: &World) -> impl Iterator<Item = &LoggedError> {
    world.controller_log.last().into_iter().flat_map(|log| log.errors.values())
}

/// Whether a line that named `node` at that time can still be true of it.
pub fn still_holds(world: &World, rule: &str, name: &NodeName, at: Timestamp) -> bool {
    let Some(nodes) = world.nodes.last() else { return true };
    let Some(node) = nodes.get(name) else { return false };
    let slurmd = world.node_details.last().and_then(|it| it.slurmd_started.get(name)).copied();
    if slurmd.is_some_and(|started| started > at) {
        return false;
    }
    if rule != CONFIG_DIFFERS {
        return node.has(State::NOT_RESPONDING) || world.now.duration_since(at) < PAUSE;
    }
    let Some(controller) = world.controller_log.last().and_then(|log| log.started_at) else {
        return true;
    };
    // A reconfigure hands a node the new file in the very second in which it registers with the old one.
    let is_served = world.usable_conf().is_some_and(|version| {
        version.config.get("SlurmctldParameters").is_some_and(|it| it.contains("enable_configless"))
    });
    let was_handed_it =
        is_served && slurmd.is_some_and(|it| it.as_second() == controller.as_second());
    let is_outdated = at < controller && world.now.duration_since(controller) >= TIME_TO_REGISTER;
    !was_handed_it && !is_outdated
}

/// Tells why a node that does not respond cannot be heard, if the log says.
pub fn why_silent<'a>(world: &'a World) -> impl Fn(&NodeName, &Node) -> Option<&'a Finding> {
    let silencing = errors(world).filter(|it| SILENCING.contains(&it.finding.rule.as_str()));
    let silencing = Vec::from_iter(silencing.map(|error| {
        let burst = error.nameless.filter(|_| error.came_through_head);
        (error, burst.and_then(|burst| first_silenced(world, burst)))
    }));
    move |name, node| {
        let given_up = node.reason.as_ref()?.at?;
        let (error, _) =
            silencing.iter().find(|(error, silenced)| match error.nodes.get(name) {
                Some(at) => given_up.duration_since(*at) < PAUSE,
                None => *silenced == Some(given_up),
            })?;
        Some(&error.finding)
    }
}

/// When Slurm first gave up a node during a burst of errors.
fn first_silenced(world: &World, burst: Burst) -> Option<Timestamp> {
    let silent = world.nodes.last()?.values().filter(|node| node.has(State::NOT_RESPONDING));
    let given_up = silent.filter_map(|node| node.reason.as_ref()?.at);
    given_up.filter(|at| (burst.first..burst.last + PAUSE).contains(at)).min()
}

/// The errors that name no node and go on, each with since when.
pub fn lasting(world: &World) -> impl Iterator<Item = (&Finding, Timestamp)> {
    errors(world).filter_map(|error| {
        let (burst, finding) = (error.nameless?, &error.finding);
        let (_, minutes) = LASTING.iter().find(|(rule, _)| *rule == finding.rule)?;
        let goes_on = world.now.duration_since(burst.last) < PAUSE
            && burst.last.duration_since(burst.first) >= SignedDuration::from_mins(*minutes);
        let is_a_nodes = finding.cause == Cause::SlurmAuth
            && error.came_through_head
            && first_silenced(world, burst).is_some();
        (goes_on && !is_a_nodes).then_some((finding, burst.first))
    })
}
