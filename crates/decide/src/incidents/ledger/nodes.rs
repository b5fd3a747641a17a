//! Keeps each node's part in an incident.

use std::collections::BTreeSet;
use std::iter;

use headwarden_model::NodeName;
use headwarden_model::incident::{AffectedNode, Incident, Owner, Problem};
use headwarden_model::world::World;
use jiff::Timestamp;

/// A user's job runs on nodes, and nothing is wrong with them.
fn is_about_nodes(problem: &Problem) -> bool {
    problem.owner != Owner::User && !problem.nodes.is_empty()
}

/// For an incident that was stored without its nodes' parts. What was said of it covers them all.
pub fn fill_in(incident: &mut Incident) {
    if incident.nodes.is_empty() && is_about_nodes(&incident.problem) {
        let part = AffectedNode {
            is_acknowledged: incident.care.ack.is_some(),
            is_dismissed: incident.is_dismissed(),
            silenced_until: incident.care.silenced_until,
            ..AffectedNode::new(incident.since)
        };
        incident.nodes =
            incident.problem.nodes.iter().map(|it| (it.clone(), part.clone())).collect();
    }
}

/// Whether a problem has a node that the incident has or had, or neither is about nodes.
pub fn overlap(incident: &Incident, problem: &Problem) -> bool {
    match is_about_nodes(problem) {
        true => problem.nodes.iter().any(|name| incident.nodes.contains_key(name)),
        false => incident.nodes.is_empty(),
    }
}

/// Whether these incidents have between them all that the problem is about.
pub fn cover(incidents: &[&Incident], problem: &Problem, now: Timestamp) -> bool {
    let is_covered = |name| incidents.iter().any(|it| it.affected_node(name, now).is_some());
    match is_about_nodes(problem) {
        true => problem.nodes.iter().all(is_covered),
        false => incidents.iter().any(|incident| incident.nodes.is_empty()),
    }
}

/// These nodes have the incident's fault now, and the others do not.
pub fn follow(incident: &mut Incident, present: &BTreeSet<&NodeName>, world: &World) {
    if incident.problem.owner == Owner::User {
        return;
    }
    let now = world.now;
    incident.nodes.retain(|_, node| !node.recurrence.is_forgotten(now));
    // Both are in order of name, so one walk matches them.
    let (mut present, mut new) = (present.iter().copied().peekable(), Vec::new());
    for (name, node) in &mut incident.nodes {
        new.extend(iter::from_fn(|| present.next_if(|it| *it < name)));
        match present.next_if_eq(&name) {
            Some(_) => come_back(node, name, world),
            None => node.recurrence.miss(now),
        }
    }

    let dismissed =
        world.incidents.iter().filter(|it| it.is_dismissed() && it.problem.is(&incident.problem));
    let dismissed: Vec<_> = dismissed.collect();
    for name in new.into_iter().chain(present) {
        let is_dismissed = dismissed.iter().any(|it| it.affected_node(name, now).is_some());
        incident
            .nodes
            .insert(name.clone(), AffectedNode { is_dismissed, ..AffectedNode::new(now) });
    }
    for run in world.runs.iter() {
        for target in run.targets() {
            if let Some(node) =
                incident.nodes.get_mut(&target.node).filter(|it| it.is_served_by(run))
            {
                node.served.insert(run.plan.request.runbook.clone(), run.id);
            }
        }
    }
}

/// A fault that had counted as over is news again: only a silence outlasts the gap.
fn come_back(node: &mut AffectedNode, name: &NodeName, world: &World) {
    if node.recurrence.is_over(world.now) {
        // Somebody who works on a node may well take it up and down.
        let is_expected = world.controls.maintenance_of(Some(name), world.now).is_some();
        let recurrence = if is_expected { Default::default() } else { node.recurrence };
        let silenced_until = node.silenced_until;
        *node = AffectedNode { recurrence, silenced_until, ..AffectedNode::new(world.now) };
    }
    node.recurrence.see(world.now);
}
