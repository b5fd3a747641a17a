//! What follows from a prolog or epilog that failed.

use headwarden_model::node::Node;
use headwarden_model::world::World;
use headwarden_model::{Advice, Captured, NodeName};

use super::Report;
use crate::words::{count, list};

const MAX_NAMED: usize = 100;

/// Names the jobs that Slurm has held, which stay held after their nodes are back.
pub fn add(world: &World, mut report: Report) -> Report {
    let jobs = world.jobs.last().into_iter().flatten();
    let held: Vec<_> =
        jobs.filter(|job| job.is_held_after_failed_launch).map(|job| job.id).collect();
    if held.is_empty() {
        return report;
    }
    let ids = list(held.iter().take(MAX_NAMED));
    let text = "Slurm holds the jobs that could not start. Release them once the script is mended";
    let specific = Captured::new(format!("{text}: scontrol release {}", ids.replace(' ', "")));
    report.0.summary += &format!(", and {} held", count(held.len(), "job"));
    report
        .0
        .advice
        .insert(0, Advice { specific: Some(specific), ..Advice::say(format!("{text}.")) });
    report.0.evidence.retain(|line| !line.reveal().starts_with("Held jobs: "));
    report.evidence([&Captured::new(format!("Held jobs: {ids}"))])
}

/// Whether the script has been changed, or slurmd given a new configuration, since the node was drained.
pub fn may_be_mended(world: &World, name: &NodeName, node: &Node) -> bool {
    let drained = node.reason.as_ref().and_then(|reason| reason.at);
    let changed = world
        .node_details
        .last()
        .and_then(|details| details.scripts_changed.max(details.slurmd_started.get(name).copied()));
    drained.zip(changed).is_some_and(|(drained, changed)| changed > drained)
}
