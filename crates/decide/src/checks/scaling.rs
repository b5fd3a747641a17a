//! Groups that have fewer instances than they should, when no failure says why.

use headwarden_model::{
    Blind, Cause, ClusterStatus, ClusterWatch, Group, GroupState, Instance, InstanceStatus, Owner,
    Severity, World,
};
use jiff::{SignedDuration, Timestamp};

use super::{Report, recoveries};
use crate::words::list;

/// Launching and provisioning an instance takes 15 to 30 minutes.
pub const STALLED: SignedDuration = SignedDuration::from_mins(45);

/// The deep health checks of a new instance take about two hours.
const LONGEST_CHECK: SignedDuration = SignedDuration::from_hours(4);

pub fn short(
    world: &World,
    is_explained: impl Fn(&Group) -> bool,
) -> Result<Option<Report>, Blind> {
    if world.cluster.if_granted()?.is_none() {
        return Ok(None);
    }
    let watch = world.cluster.fresh()?;
    let (cluster, recovering) = (&watch.cluster, recoveries::in_flight(world));
    let unexplained = || cluster.groups.iter().filter(|group| !is_explained(group));
    let being_replaced =
        |group: &Group| recovering.iter().filter(|it| it.group == Some(&group.name)).count() as u32;
    let short: Vec<_> =
        unexplained().filter(|it| it.current + being_replaced(it) < it.target).collect();
    let sizes = |groups: &[&Group]| {
        list(groups.iter().map(|g| format!("{} has {} of {}", g.name, g.current, g.target)))
    };
    let report =
        |rule, summary| Report::new(Cause::HyperpodScaling, rule, world.whole_cluster(), summary);
    let look_closer = |report: Report| match world.hyperpod().filter(|_| world.site.is_one_pass) {
        Some(it) => report.try_this(
            "See what state each instance is in.",
            format!(
                "aws sagemaker list-cluster-nodes --cluster-name {} --region {}",
                it.name, it.region
            ),
        ),
        None => report.try_this(
            "See what the instances last did.",
            "headwarden events --source sagemaker-nodes",
        ),
    };

    let stalled: Vec<_> =
        short.iter().copied().filter(|group| !is_progressing(world, watch, group)).collect();
    let under_way = |what| {
        report("below-target", format!("{what}: {}", sizes(&short)))
            .severity(Severity::Info)
            .owner(Owner::Hyperpod)
    };
    let unwell: Vec<_> = unexplained()
        .filter(|it| it.state == GroupState::Unwell && being_replaced(it) == 0)
        .collect();
    Ok(match cluster.status {
        ClusterStatus::Deleting => None,
        ClusterStatus::Failed
            if cluster.groups.iter().any(&is_explained) || watch.failure.is_some() =>
        {
            None
        }
        ClusterStatus::Failed => {
            let summary = "the cluster's status is Failed, and SageMaker gives no reason";
            let report = Report::new(
                Cause::HyperpodProvisioning,
                "cluster-failed",
                world.whole_cluster(),
                summary,
            );
            Some(report.severity(Severity::Page))
        }
        // Patching takes a group out in batches, for as long as it takes.
        _ if cluster.is_being_patched() && !short.is_empty() => Some(under_way("patching")),
        _ if !stalled.is_empty() => Some(look_closer(report(
            "below-target",
            format!("scaling has stalled: {}", sizes(&stalled)),
        ))),
        _ if !short.is_empty() => Some(under_way("scaling up")),
        _ if !unwell.is_empty() => {
            let names = list(unwell.iter().map(|group| &group.name));
            Some(look_closer(report(
                "group-degraded",
                format!("SageMaker calls {names} degraded, and gives no reason"),
            )))
        }
        _ => None,
    })
}

/// Whether an instance of the group is on its way up, and has not failed or taken too long.
pub fn is_launching(world: &World, group: &Group) -> bool {
    let Some(fleet) = world.fleet.last() else { return false };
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

fn is_progressing(world: &World, watch: &ClusterWatch, group: &Group) -> bool {
    is_launching(world, group)
        || last_progress(world, watch, group)
            .is_some_and(|at| world.now.duration_since(at) < STALLED)
}

/// SageMaker dates no operation, so launches and events must, where we did not see it begin.
fn last_progress(world: &World, watch: &ClusterWatch, group: &Group) -> Option<Timestamp> {
    let Some(fleet) = world.fleet.last() else { return Some(watch.resized_at) };
    let members = || fleet.members(&group.name);
    let event = world.activity.last().and_then(|it| it.last_progress.get(&group.name)).copied();
    let is_busy = watch.cluster.status != ClusterStatus::InService
        || group.state == GroupState::Changing
        || members().any(|it| it.status != InstanceStatus::Running);
    let is_dated = event.is_some()
        || members().any(|it| it.status == InstanceStatus::Pending && it.launched.is_some());
    let seen = (watch.was_seen_resizing || (is_busy && !is_dated)).then_some(watch.resized_at);
    members().filter_map(|it| it.launched).chain(event).chain(seen).max()
}
