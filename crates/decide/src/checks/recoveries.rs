//! Reboots and replacements as SageMaker shows them. Slurm's view of them is in `nodes`.

use headwarden_model::{
    Blind, Cause, ClusterStatus, Group, GroupName, Happening, InstanceId, InstanceStatus, Owner,
    Remedy, Severity, Topic, World,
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

pub const LEAVE_ALONE: &str = "Leave them alone: changing their state can stall the recovery. A replacement takes 20 to 30 minutes.";

pub const WHEN_OVERDUE: &str = "A failing lifecycle script or a lack of capacity is the usual reason, and is its own incident where AWS can be read. Otherwise open a support case; asking again can race HyperPod's own retry.";

pub struct Recovery<'a> {
    pub instance: Option<&'a InstanceId>,
    pub group: Option<&'a GroupName>,
    is_overdue: bool,
}

/// Whether a recovery that began at `since` should have ended. A new instance on its way up is progress.
pub fn is_overdue(
    world: &World,
    remedy: Remedy,
    since: Timestamp,
    group: Option<&GroupName>,
) -> bool {
    let instances = world.fleet.last().into_iter().flat_map(|fleet| fleet.instances.values());
    let mut successors = instances.filter(|it| group.is_none_or(|group| it.group == *group));
    world.now.duration_since(since) >= allowance(remedy)
        && (remedy == Remedy::Reboot || !successors.any(|it| is_on_time(world, it)))
}

pub fn in_flight(world: &World) -> Vec<Recovery<'_>> {
    let Some((watch, fleet)) = world.cluster.last().zip(world.fleet.last()) else {
        return Vec::new();
    };
    if watch.cluster.setup.is_continuous {
        let begun = world.activity.last().into_iter().flat_map(|activity| &activity.under_way);
        return begun.filter_map(|what| of_event(world, what)).collect();
    }
    // Without continuous provisioning, nothing else launches an instance while the cluster is InService.
    let is_coming = |status: &InstanceStatus| {
        matches!(status, InstanceStatus::Pending | InstanceStatus::DeepHealthCheckInProgress)
    };
    let new = fleet.instances.values().filter(|it| {
        watch.cluster.status == ClusterStatus::InService
            && is_coming(&it.status)
            && !fleet.failures.contains_key(&it.id)
    });
    new.filter_map(|it| {
        // A deep health check that someone asked for runs on an old instance.
        let is_overdue = it.launched.is_some() && !is_on_time(world, it);
        (it.status == InstanceStatus::Pending || !is_overdue).then_some(Recovery {
            instance: Some(&it.id),
            group: Some(&it.group),
            is_overdue,
        })
    })
    .collect()
}

/// An ending can be missed or be told under the new instance's id, so the cluster must agree.
fn of_event<'a>(world: &'a World, what: &'a Happening) -> Option<Recovery<'a>> {
    let (instance, group) = (what.instance.as_ref(), what.group.as_ref());
    let listed = instance.and_then(|id| world.fleet.last()?.instances.get(id));
    let remedy = if what.topic == Topic::Reboot { Remedy::Reboot } else { Remedy::Replace };
    let is_overdue = is_overdue(world, remedy, what.at, group);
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

/// HyperPod is rebooting or replacing instances, or should have finished doing so.
pub fn under_way(world: &World) -> Result<Verdict, Blind> {
    if world.cluster.if_granted()?.is_none() || world.fleet.if_granted()?.is_none() {
        return CLEAR;
    }
    world.activity.if_granted()?;
    let all = in_flight(world);
    // Slurm's nodes tell of the same recoveries, under the names that people know.
    let in_slurm = world
        .nodes
        .fresh()
        .map_or(0, |it| it.values().filter(|node| node.belongs_to_hyperpod()).count());
    if in_slurm >= all.len() {
        return CLEAR;
    }

    let (overdue, on_time): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.is_overdue);
    let report = |members: Vec<Recovery>, rule, what| {
        let summary = format!("{} {what}", count(members.len(), "instance"));
        let mut report = Report::new(Cause::HyperpodRecovery, rule, world.whole_cluster(), summary);
        report.0.instances = members.iter().filter_map(|it| it.instance.cloned()).collect();
        (!members.is_empty()).then_some(report)
    };
    let overdue = report(overdue, "recovery-overdue", "overdue from a reboot or replacement");
    let on_time = report(on_time, "hyperpod-recovery", "being rebooted or replaced by HyperPod");
    let on_time =
        on_time.map(|it| it.say(LEAVE_ALONE).severity(Severity::Info).owner(Owner::Hyperpod));
    Ok(overdue.map(|it| it.say(WHEN_OVERDUE)).into_iter().chain(on_time).collect())
}
