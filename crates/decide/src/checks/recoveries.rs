//! Reboots and replacements as SageMaker shows them. Slurm's view of them is in `nodes`.

use std::collections::BTreeSet;

use headwarden_model::Cause;
use headwarden_model::incident::{Owner, Severity};
use headwarden_model::world::{Blind, World};

use super::{CLEAR, Check, Evidence, Report, Verdict};
use crate::facts::recoveries::{Recovery, in_flight};
use crate::words::count;

pub const LEAVE_ALONE: &str = "Leave them alone: changing their state can stall the recovery. A replacement takes 20 to 30 minutes.";

pub const WHEN_OVERDUE: &str = "A failing lifecycle script or a lack of capacity is the usual reason, and is its own incident where AWS can be read. Otherwise open a support case; asking again can race HyperPod's own retry.";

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
pub const UNDER_WAY: Check = Check::new("recoveries", Evidence::Trusted, under_way);

fn under_way(world: &World) -> Result<Verdict, Blind> {
    if world.sagemaker.if_granted()?.is_none() || world.sagemaker_nodes.if_granted()?.is_none() {
        return CLEAR;
    }
    world.cluster_events.if_granted()?;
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
