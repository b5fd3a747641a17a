//! The reboots and replacements that SageMaker shows.

use std::collections::BTreeSet;

use headwarden_model::hyperpod::{
    ClusterStatus, Group, GroupState, Happening, Instance, InstanceStatus, Remedy, Topic,
};
use headwarden_model::world::World;
use headwarden_model::{GroupName, InstanceId};
use jiff::{SignedDuration, Timestamp};

use super::launches::is_on_time;

/// A reboot takes up to 3 minutes. A replacement takes 30, and HyperPod may be retrying for 90.
pub fn allowance(remedy: Remedy) -> SignedDuration {
    SignedDuration::from_mins(match remedy {
        Remedy::Reboot => 20,
        Remedy::Replace => 90,
    })
}

const OLD: SignedDuration = SignedDuration::from_hours(24);

pub struct Recovery<'a> {
    pub instance: Option<&'a InstanceId>,
    pub group: Option<&'a GroupName>,
    pub is_overdue: bool,
}

/// The groups in which a new instance is on its way up.
pub struct Launching<'a>(BTreeSet<&'a GroupName>);

impl<'a> Launching<'a> {
    pub fn of(world: &'a World) -> Self {
        let instances =
            world.sagemaker_nodes.last().into_iter().flat_map(|fleet| fleet.instances.values());
        Self(instances.filter(|it| is_on_time(world, it)).map(|it| &it.group).collect())
    }

    /// Whether a recovery that began at `since` should have ended. A launch is a replacement's progress.
    pub fn is_overdue(
        &self,
        world: &World,
        remedy: Remedy,
        since: Timestamp,
        group: Option<&GroupName>,
    ) -> bool {
        let has_successor = group.map_or(!self.0.is_empty(), |group| self.0.contains(group));
        world.now.duration_since(since) >= allowance(remedy)
            && (remedy == Remedy::Reboot || !has_successor)
    }
}

pub fn in_flight(world: &World) -> Vec<Recovery<'_>> {
    let Some((watch, fleet)) = world.sagemaker.last().zip(world.sagemaker_nodes.last()) else {
        return Vec::new();
    };
    if watch.cluster.setup.is_continuous {
        let begun =
            world.cluster_events.last().into_iter().flat_map(|activity| &activity.under_way);
        let launching = Launching::of(world);
        return begun.filter_map(|what| of_event(world, &launching, what)).collect();
    }
    let is_steady = watch.cluster.status == ClusterStatus::InService;
    fleet
        .instances
        .values()
        .filter(|it| is_steady && !fleet.failures.contains_key(&it.id))
        .filter_map(|it| of_instance(world, it))
        .collect()
}

/// Without continuous provisioning, nothing else brings an instance up while all is `InService`.
fn of_instance<'a>(world: &World, instance: &'a Instance) -> Option<Recovery<'a>> {
    let is_overdue = match instance.status {
        InstanceStatus::Pending => !is_on_time(world, instance),
        // One that someone asked for runs on an old instance.
        InstanceStatus::DeepHealthCheckInProgress if is_on_time(world, instance) => false,
        _ => return None,
    };
    let group = world
        .sagemaker
        .last()?
        .cluster
        .group(&instance.group)
        .filter(|it| it.state != GroupState::Changing)?;
    // An old instance that its group still counts is being rebooted, and nothing says since when.
    let is_dated =
        instance.launched.is_some_and(|at| group.is_short() || world.now.duration_since(at) < OLD);
    Some(Recovery {
        instance: Some(&instance.id),
        group: Some(&instance.group),
        is_overdue: is_overdue && is_dated,
    })
}

/// An ending can be missed or be told under the new instance's id, so the cluster must agree.
fn of_event<'a>(
    world: &'a World,
    launching: &Launching,
    what: &'a Happening,
) -> Option<Recovery<'a>> {
    let (instance, group) = (what.instance.as_ref(), what.group.as_ref());
    let listed = instance.and_then(|id| world.sagemaker_nodes.last()?.instances.get(id));
    let remedy = if what.topic == Topic::Reboot { Remedy::Reboot } else { Remedy::Replace };
    let is_overdue = launching.is_overdue(world, remedy, what.at, group);
    let holds = match listed {
        // The API shows an instance as Running all through a reboot.
        Some(it) if it.status == InstanceStatus::Running => {
            remedy == Remedy::Replace || !is_overdue
        }
        Some(_) => true,
        None => {
            let is_short = group
                .and_then(|name| world.sagemaker.last()?.cluster.group(name))
                .is_some_and(Group::is_short);
            let launched =
                group.and_then(|name| world.cluster_events.last()?.last_launch.get(name));
            remedy == Remedy::Replace && is_short && launched.is_none_or(|at| *at < what.at)
        }
    };
    holds.then_some(Recovery { instance, group, is_overdue })
}
