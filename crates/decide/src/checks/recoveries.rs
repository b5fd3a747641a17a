//! Reboots and replacements as SageMaker shows them. Slurm's view of them is in `nodes`.

use std::collections::BTreeSet;

use headwarden_model::{
    Blind, Cause, ClusterStatus, Group, GroupName, GroupState, Happening, Instance, InstanceId,
    InstanceStatus, Owner, Remedy, Severity, Topic, World,
};
use jiff::{SignedDuration, Timestamp};

use super::scaling::is_on_time;
use super::{CLEAR, Report, Verdict};
use crate::words::count;

/// A reboot takes up to 3 minutes. A replacement takes 30, and HyperPod may be retrying for 90.
pub fn allowance(remedy: Remedy) -> SignedDuration {
    SignedDuration::from_mins(match remedy {
        Remedy::Reboot => 20,
        Remedy::Replace => 90,
    })
}

const OLD: SignedDuration = SignedDuration::from_hours(24);

pub const LEAVE_ALONE: &str = "Leave them alone: changing their state can stall the recovery. A replacement takes 20 to 30 minutes.";

pub const WHEN_OVERDUE: &str = "A failing lifecycle script or a lack of capacity is the usual reason, and is its own incident where AWS can be read. Otherwise open a support case; asking again can race HyperPod's own retry.";

pub struct Recovery<'a> {
    pub instance: Option<&'a InstanceId>,
    pub group: Option<&'a GroupName>,
    is_overdue: bool,
}

/// The groups in which a new instance is on its way up.
pub struct Launching<'a>(BTreeSet<&'a GroupName>);

impl<'a> Launching<'a> {
    pub fn of(world: &'a World) -> Self {
        let instances = world.fleet.last().into_iter().flat_map(|fleet| fleet.instances.values());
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
    let Some((watch, fleet)) = world.cluster.last().zip(world.fleet.last()) else {
        return Vec::new();
    };
    if watch.cluster.setup.is_continuous {
        let begun = world.activity.last().into_iter().flat_map(|activity| &activity.under_way);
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
        .cluster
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
    let listed = instance.and_then(|id| world.fleet.last()?.instances.get(id));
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
                .and_then(|name| world.cluster.last()?.cluster.group(name))
                .is_some_and(Group::is_short);
            let launched = group.and_then(|name| world.activity.last()?.last_launch.get(name));
            remedy == Remedy::Replace && is_short && launched.is_none_or(|at| *at < what.at)
        }
    };
    holds.then_some(Recovery { instance, group, is_overdue })
}

/// Slurm's nodes tell of the same recoveries, under the names that people know.
fn unknown_to_slurm<'a>(world: &World, mut all: Vec<Recovery<'a>>) -> Vec<Recovery<'a>> {
    let Some(nodes) = world.nodes.last().filter(|_| !all.is_empty()) else { return all };
    let marked = nodes.iter().filter(|(_, node)| node.belongs_to_hyperpod()).map(|(name, _)| name);
    let (mut unmatched, names) = (BTreeSet::from_iter(marked), world.node_names());
    let name = |it: &Recovery| it.instance.and_then(|id| names.get(id));
    all.retain(|it| name(it).is_none_or(|name| !unmatched.remove(name)));
    // A node's new instance is not in the inventory until it is up.
    all.retain(|it| name(it).is_some() || unmatched.pop_first().is_none());
    all
}

/// HyperPod is rebooting or replacing instances, or should have finished doing so.
pub fn under_way(world: &World) -> Result<Verdict, Blind> {
    if world.cluster.if_granted()?.is_none() || world.fleet.if_granted()?.is_none() {
        return CLEAR;
    }
    world.activity.if_granted()?;
    let all = unknown_to_slurm(world, in_flight(world));
    let (overdue, on_time): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.is_overdue);
    let report = |members: Vec<Recovery>, rule, what| {
        let summary = format!("{} {what}", count(members.len(), "instance"));
        let mut report = Report::new(Cause::HyperpodRecovery, rule, world.whole_cluster(), summary);
        report.0.instances = members.iter().filter_map(|it| it.instance.cloned()).collect();
        (!members.is_empty()).then_some(report)
    };
    let overdue = report(overdue, "instance-overdue", "overdue from a reboot or replacement");
    let on_time = report(on_time, "instance-recovering", "being rebooted or replaced by HyperPod");
    let on_time =
        on_time.map(|it| it.say(LEAVE_ALONE).severity(Severity::Info).owner(Owner::Hyperpod));
    Ok(overdue.map(|it| it.say(WHEN_OVERDUE)).into_iter().chain(on_time).collect())
}
