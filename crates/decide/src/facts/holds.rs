//! Who has which nodes out of service.

use std::collections::BTreeSet;

use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{Holder, Node};
use headwarden_model::run::Runbook;
use headwarden_model::world::World;
use headwarden_model::{Asker, NodeName, RunId};

/// Whether the hold on a node is one that this asker must leave alone.
pub fn is_anothers(node: &Node, asker: Asker) -> bool {
    node.is_reserved()
        || node.holder() == Holder::Person
        || (asker, node.holder()) == (Asker::Machine, Holder::Us(Asker::Person))
}

/// The nodes that are out of service through us, or are about to be.
pub fn held_by_us(world: &World) -> BTreeSet<&NodeName> {
    let handed_over: BTreeSet<_> = world
        .runs
        .iter()
        .filter(|run| run.handover().is_some())
        .flat_map(|run| run.plan.nodes())
        .collect();
    let nodes = world.nodes.last().into_iter().flatten().filter(|(_, node)| node.reason.is_some());
    let marked = nodes.filter(|(name, node)| match node.holder() {
        Holder::Us(_) => true,
        Holder::Hyperpod => handed_over.contains(name),
        _ => false,
    });
    let claimed = world
        .running_runs()
        .filter(|run| run.plan.holds_nodes())
        .flat_map(|run| run.targets().map(|target| &target.node));
    marked.map(|(name, _)| name).chain(claimed).collect()
}

pub fn most_held(world: &World) -> usize {
    world.policy.budgets.most_held(world.nodes.last().map_or(0, |nodes| nodes.len()))
}

/// The nodes that HyperPod is replacing, or that a run other than `except` is going to have replaced.
pub fn being_replaced(world: &World, except: Option<RunId>) -> BTreeSet<&NodeName> {
    let nodes = world.nodes.last().into_iter().flatten();
    let marked =
        nodes.filter(|(_, node)| node.remedy() == Some(Remedy::Replace)).map(|(name, _)| name);
    let runs = world
        .running_runs()
        .filter(|run| run.plan.request.is(Runbook::ReplaceNode) && Some(run.id) != except);
    marked.chain(runs.flat_map(|run| run.targets().map(|target| &target.node))).collect()
}
