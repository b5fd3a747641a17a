//! Whether a config describes the cluster as it is.

use std::collections::BTreeSet;

use headwarden_model::hyperpod::{Inventory, NodeRole};
use headwarden_model::world::World;
use headwarden_slurm_conf::Config;

/// Every compute node has a line, and no line is for a machine that the cluster lacks.
///
/// Addresses are compared, since a replacement keeps its address and changes its instance id.
pub fn fits_inventory(config: &Config, inventory: &Inventory) -> bool {
    let nodes = config.nodes();
    let configured: Option<BTreeSet<_>> =
        nodes.iter().map(|node| node.address.as_deref()).collect();
    let (known, required) = addresses(inventory);
    !config.is_empty()
        && configured.is_some_and(|nodes| required.is_subset(&nodes) && nodes.is_subset(&known))
}

/// The addresses that slurm.conf may have, and those that it must.
pub(crate) fn addresses(inventory: &Inventory) -> (BTreeSet<&str>, BTreeSet<&str>) {
    let members = || inventory.members.iter();
    (
        members().map(|member| member.address.as_str()).collect(),
        members()
            .filter(|member| member.role == NodeRole::Compute)
            .map(|member| member.address.as_str())
            .collect(),
    )
}

/// Whether jobs run on the head itself, which then needs its slurmd.
pub(crate) fn head_computes(world: &World, config: &Config) -> bool {
    let is_us = |name: &String| world.is_us(name);
    config.nodes().iter().any(|node| is_us(&node.name) || node.hostname.as_ref().is_some_and(is_us))
}
