//! Nodes that no probe has found a fault on, and that keep being there when jobs die.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::incident::{Resolution, Severity};
use headwarden_model::job::PrivateData;
use headwarden_model::run::{MAX_NODES, MEMORY, Runbook};
use headwarden_model::world::{Blind, World};
use headwarden_model::{Asker, Cause, MONTH, NodeName};
use headwarden_slurm_conf::hostlist::{compress, expand};
use jiff::Timestamp;

use super::{Check, Evidence, Report, Verdict};
use crate::facts::holds::is_anothers;
use crate::facts::probes::failing;
use crate::words::count;

/// One timeout is most often the program's, and two may be one retry.
const TIMEOUTS: usize = 3;
/// The latest few say enough, and each may have thousands of nodes.
const MAX_TIMEOUTS: usize = 5;
/// A suspect is judged against its peers.
const WITH_PARTNERS: usize = 4;

/// It rests on what jobs printed, so it never pages and its run always asks.
pub const WORTH_TESTING: Check = Check::new("suspicions", Evidence::JobOutput, worth_testing)
    .reveals(PrivateData::NODES)
    .ending(|_, _| Resolution::Superseded);

fn worth_testing(world: &World) -> Result<Verdict, Blind> {
    world.nodes.fresh()?;
    Ok(timeouts(world).into_iter().chain(offenders(world)).collect())
}

fn timeouts(world: &World) -> Option<Report> {
    let latest =
        world.casualties.iter().rev().filter(|it| world.now.duration_since(it.at) < MEMORY);
    let jobs =
        Vec::from_iter(latest.filter(|it| it.cause == Cause::NetCollective).take(MAX_TIMEOUTS));
    jobs.get(TIMEOUTS - 1)?;
    let mut deaths = BTreeMap::<NodeName, Vec<Timestamp>>::new();
    for job in jobs {
        let nodes = expand(&job.nodes).ok().filter(|nodes| nodes.len() > 1).unwrap_or_default();
        nodes.into_iter().for_each(|node| deaths.entry(node.into()).or_default().push(job.at));
    }
    let failing = failing(world);
    // A node that is known to be bad explains them.
    if deaths.keys().any(|node| failing.contains_key(node)) {
        return None;
    }
    let suspects = deaths.into_iter().filter(|(node, times)| {
        times.get(TIMEOUTS - 1).is_some_and(|since| !was_tested(world, node, *since))
    });
    let suspects = Vec::from_iter(suspects.map(|(node, _)| node));
    let summary = format!(
        "{TIMEOUTS} jobs in a day have died of collective timeouts on the same {}",
        count(suspects.len(), "node")
    );
    propose(
        world,
        Report::new(
            Cause::NetCollective,
            "timeouts-keep-returning",
            world.whole_cluster(),
            summary,
        ),
        suspects,
    )
}

fn offenders(world: &World) -> Option<Report> {
    let untested =
        world.offenders.iter().filter(|node| !was_tested(world, node, world.now - MONTH));
    let suspects = Vec::from_iter(
        untested
            .filter(|node| world.health_of(node).is_none_or(|it| it.faults.is_empty()))
            .cloned(),
    );
    let summary =
        format!("the report's repeat offenders have not been tested: {}", compress(&suspects));
    propose(
        world,
        Report::new(Cause::GpuHardware, "repeat-offenders", world.whole_cluster(), summary),
        suspects,
    )
}

fn was_tested(world: &World, node: &NodeName, since: Timestamp) -> bool {
    let mut searches = world.runs.iter().filter(|run| run.plan.search().is_some());
    searches.any(|run| run.plan.has(node) && run.finished_at.is_none_or(|at| at >= since))
        || world
            .node_health
            .get(node)
            .and_then(|it| it.tested.as_ref())
            .is_some_and(|it| it.at >= since)
}

/// For the suspects of the first one's type, with the next nodes by name as partners.
fn propose(world: &World, report: Report, mut suspects: Vec<NodeName>) -> Option<Report> {
    let is_free = |name: &NodeName| {
        world
            .node(name)
            .is_some_and(|it| !it.belongs_to_hyperpod() && !is_anothers(it, Asker::Machine))
    };
    suspects.retain(is_free);
    let first = suspects.first()?.clone();
    let members = world.members_by_node();
    let type_of = |name: &NodeName| members.get(name).and_then(|it| it.instance_type.as_ref());
    let is_alike = |name: &&NodeName| type_of(name) == type_of(&first);
    let mut nodes = BTreeSet::from_iter(suspects.iter().filter(is_alike).take(MAX_NODES));

    let all = world.nodes.last()?;
    let neighbours = all.range(first.clone()..).chain(all.range(..first.clone()).rev());
    let working =
        neighbours.filter(|(name, node)| node.can_work() && is_free(name)).map(|(name, _)| name);
    let partners = working.filter(is_alike).filter(|name| !suspects.contains(name));
    nodes.extend(partners.take(WITH_PARTNERS.saturating_sub(nodes.len())));
    let request = Runbook::TestNodes.on(nodes);
    Some(
        report
            .severity(Severity::Info)
            .offer("Find out whether one of them is bad.", request)
            .about_nodes(suspects),
    )
}
