//! What probes and tests have shown of nodes.

use std::collections::BTreeMap;

use headwarden_model::NodeName;
use headwarden_model::node::{Node, NodeHealth, Probe, ProbeFinding};
use headwarden_model::world::World;

/// Whether a `test-nodes` that is still running holds it.
pub fn is_under_test(world: &World, node: &Node) -> bool {
    node.is_held_for_tests() && world.running_runs().any(|run| node.is_held_by(run.id))
}

/// The faults that stand against a node, those with the costliest remedy first.
pub fn faults<'a>(node: &Node, health: &'a NodeHealth) -> Vec<&'a ProbeFinding> {
    // No probe can show that what a test found is mended, so a person's resume has to.
    let of_a_test = health
        .tested
        .as_ref()
        .and_then(|it| it.fault.as_ref())
        .filter(|_| node.is_out_of_service());
    let mut faults = Vec::from_iter(health.faults.iter().chain(of_a_test));
    faults.sort_by_key(|fault| std::cmp::Reverse(fault.remedy));
    faults
}

/// The records that are `wanted`, of the nodes that still have the instance that they are about.
pub fn records(
    world: &World,
    wanted: impl Fn(&NodeHealth) -> bool,
) -> impl Iterator<Item = (&NodeName, &Node, &NodeHealth)> {
    let records = Vec::from_iter(world.node_health.iter().filter(|(_, health)| wanted(health)));
    // Joining nodes to instances is dear on a large cluster, and most often nothing is wanted.
    let members = match records.is_empty() {
        true => BTreeMap::new(),
        false => world.members_of(records.iter().map(|(name, _)| *name)),
    };
    records.into_iter().filter_map(move |(name, health)| {
        let instances = health.instance.as_ref().zip(members.get(name));
        let is_present = instances.is_none_or(|(then, now)| *then == now.instance);
        Some((name, world.node(name).filter(|_| is_present)?, &**health))
    })
}

/// Each node that has a fault, with its gravest.
pub fn failing(world: &World) -> BTreeMap<&NodeName, &ProbeFinding> {
    let may_fail = |it: &NodeHealth| {
        !it.faults.is_empty() || it.tested.as_ref().is_some_and(|it| it.fault.is_some())
    };
    let gravest = |(name, node, health)| Some((name, *faults(node, health).first()?));
    records(world, may_fail).filter_map(gravest).collect()
}

/// Its latest probe, if that was taken since it got its reason.
pub fn probe_since_reason<'a>(world: &'a World, name: &NodeName) -> Option<&'a Probe> {
    let since = world.node(name)?.reason.as_ref().and_then(|reason| reason.at);
    world.node_health.get(name)?.latest.as_ref().filter(|probe| Some(probe.at) >= since)
}
