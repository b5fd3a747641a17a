//! The hardware faults that are known of nodes.

use std::collections::BTreeSet;

use headwarden_model::hyperpod::Detection;
use headwarden_model::incident::Incident;
use headwarden_model::node::Node;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Cause, InstanceId, NodeName};

use super::reasons::meaning;
use crate::hyperpod::health_reports::is_over;

/// The check whose incidents are of nodes that were taken out of service for a fault.
pub const NODES_CHECK: &str = "nodes";

/// Whether a cause lies in a node's GPUs or network cards.
pub fn is_hardware(cause: Cause) -> bool {
    matches!(cause, Cause::GpuHardware | Cause::NetFabric)
}

/// By its reason, or by its incident once a run has overwritten that. A job's word does not count.
pub fn has_hardware_fault(world: &World, name: &NodeName, node: &Node) -> bool {
    let is_about_it = |it: &&Incident| it.check == NODES_CHECK && it.problem.nodes.contains(name);
    let earlier =
        world.incidents.iter().map(|it| &**it).filter(|it| it.is_open()).filter(is_about_it);
    let by_reason = meaning(node).map(|meaning| meaning.cause());
    by_reason.into_iter().chain(earlier.map(|it| it.problem.cause)).any(is_hardware)
}

/// What HyperPod's health checks have found, and no reboot or replacement has dealt with yet.
pub fn standing_detections(world: &World) -> Result<Vec<&Detection>, Blind> {
    let Some(all) = world.health_logs.if_granted()?.filter(|all| !all.is_empty()) else {
        return Ok(Vec::new());
    };
    world.sagemaker_nodes.if_granted()?;
    Ok(all.iter().filter(|detection| !is_over(world, detection, None)).collect())
}

pub fn faulty_instances(world: &World) -> Result<BTreeSet<&InstanceId>, Blind> {
    let detections = standing_detections(world)?;
    Ok(detections.into_iter().filter_map(|detection| detection.instance.as_ref()).collect())
}
