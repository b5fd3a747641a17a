//! Faults that only slurmctld.log tells of.

use headwarden_model::Cause;
use headwarden_model::diagnosis::Finding;
use headwarden_model::world::{Blind, World};
use jiff::Timestamp;

use super::{CLEAR, Check, Evidence, Report, Verdict};
use crate::facts::controller_log::{self, CONFIG_DIFFERS};
use crate::words::count;

/// Nodes whose slurmd has another slurm.conf than the controller.
pub const STALE_NODES: Check = Check::new("node-config", Evidence::Logs, stale_nodes);

fn stale_nodes(world: &World) -> Result<Verdict, Blind> {
    if world.controller_log.status.is_off() {
        return CLEAR;
    }
    let Some(error) = world.controller_log.fresh()?.errors.get(CONFIG_DIFFERS) else {
        return CLEAR;
    };
    // Only when each slurmd started tells an old line from one that still holds.
    let asked = &world.node_details.fresh()?.slurmd_started;
    let stale = error
        .nodes
        .iter()
        .filter(|(name, at)| controller_log::still_holds(world, CONFIG_DIFFERS, name, **at));
    let (nodes, unasked): (Vec<_>, Vec<_>) =
        stale.map(|(name, _)| name.clone()).partition(|name| asked.contains_key(name));
    if nodes.is_empty() {
        return if unasked.is_empty() { CLEAR } else { Err(Blind) };
    }
    let summary =
        format!("{} on another slurm.conf than the controller's", count(nodes.len(), "node"));
    let mut report = Report::new(Cause::SlurmConfigMismatch, CONFIG_DIFFERS, world.whole_cluster(), summary)
        .evidence([&error.finding.evidence])
        .try_this(
            "Jobs can fail where an old node meets a new one. Check the file, and have every slurmd load it. A node that has its own copy needs that replaced first.",
            "headwarden conf check && scontrol reconfigure",
        );
    report.0.nodes = nodes;
    report.alone()
}

/// Errors that name no node, and that the controller goes on logging.
pub const LASTING: Check = Check::new("controller-errors", Evidence::Logs, lasting);

fn lasting(world: &World) -> Result<Verdict, Blind> {
    if world.controller_log.status.is_off() {
        return CLEAR;
    }
    world.controller_log.fresh()?;
    let report = |(finding, since): (&Finding, Timestamp)| {
        let summary = format!("slurmctld has logged since {since:.0} that {}", finding.summary);
        Report::of(finding, world.whole_cluster(), summary)
    };
    Ok(controller_log::lasting(world).map(report).collect())
}
