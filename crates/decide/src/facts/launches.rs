//! Groups that have fewer instances than they should, and whether they are getting them.

use headwarden_model::hyperpod::{
    ClusterStatus, ClusterWatch, Group, GroupState, Instance, InstanceStatus,
};
use headwarden_model::world::World;
use jiff::{SignedDuration, Timestamp};

/// Launching and provisioning an instance takes 15 to 30 minutes.
pub const STALLED: SignedDuration = SignedDuration::from_mins(45);

/// The deep health checks of a new instance take about two hours.
const LONGEST_CHECK: SignedDuration = SignedDuration::from_hours(4);

/// Whether an instance of the group is on its way up, and has not failed or taken too long.
pub fn is_launching(world: &World, group: &Group) -> bool {
    let Some(fleet) = world.sagemaker_nodes.last() else { return false };
    fleet
        .members(&group.name)
        .any(|it| !fleet.failures.contains_key(&it.id) && is_on_time(world, it))
}

pub fn is_on_time(world: &World, instance: &Instance) -> bool {
    let allowed = match instance.status {
        InstanceStatus::Pending => STALLED,
        InstanceStatus::DeepHealthCheckInProgress => LONGEST_CHECK,
        _ => return false,
    };
    instance.launched.is_some_and(|at| world.now.duration_since(at) < allowed)
}

pub fn is_progressing(world: &World, watch: &ClusterWatch, group: &Group) -> bool {
    is_launching(world, group)
        || last_progress(world, watch, group)
            .is_some_and(|at| world.now.duration_since(at) < STALLED)
}

/// SageMaker dates no operation, so launches and events must, where we did not see it begin.
fn last_progress(world: &World, watch: &ClusterWatch, group: &Group) -> Option<Timestamp> {
    let Some(fleet) = world.sagemaker_nodes.last() else { return Some(watch.resized_at) };
    let members = || fleet.members(&group.name);
    let event =
        world.cluster_events.last().and_then(|it| it.last_progress.get(&group.name)).copied();
    let is_busy = watch.cluster.status != ClusterStatus::InService
        || group.state == GroupState::Changing
        || members().any(|it| it.status != InstanceStatus::Running);
    let is_dated = event.is_some()
        || members().any(|it| it.status == InstanceStatus::Pending && it.launched.is_some());
    let seen = (watch.was_seen_resizing || (is_busy && !is_dated)).then_some(watch.resized_at);
    members().filter_map(|it| it.launched).chain(event).chain(seen).max()
}
