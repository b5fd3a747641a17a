//! The runs that an incident calls for: each runbook once on each node, and no node behind another.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::incident::Incident;
use headwarden_model::node::Node;
use headwarden_model::run::{MAX_NODES, Plan, Request, Runbook};
use headwarden_model::world::World;
use headwarden_model::{Asker, NodeName};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;

use crate::facts::holds::is_anothers;
use crate::facts::jobs::jobs_on;
use crate::runbooks::{nodes_param, site_fixes};

/// Of one runbook for one incident. The rest follow as these start.
const MAX_GROUPS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub request: Request,
    /// When the incident opened, or the last of these nodes got its fault.
    pub due_since: Timestamp,
    nodes: BTreeSet<NodeName>,
}

impl Fix {
    /// Whether a plan that was made for the same incident is this fix, as it was or as it is.
    pub fn is(&self, plan: &Plan) -> bool {
        plan.request.runbook == self.request.runbook
            && (self.nodes.is_empty() || plan.nodes().any(|node| self.nodes.contains(node)))
    }
}

/// The incident's own fix, and then those of the site.
pub fn fixes(world: &World, incident: &Incident) -> Vec<Fix> {
    let requests = incident.problem.fix.iter().cloned().chain(site_fixes(world, &incident.problem));
    requests.flat_map(|request| split(world, incident, request)).collect()
}

/// Whether a run that somebody asks for does what the incident calls for.
pub fn answers(world: &World, incident: &Incident, plan: &Plan) -> bool {
    let is_it = |fix: &Fix| fix.request == plan.request || (!fix.nodes.is_empty() && fix.is(plan));
    incident.problem.fix.as_ref() == Some(&plan.request) || fixes(world, incident).iter().any(is_it)
}

/// What would hold up a run on a node. Nodes share a run only if they share all of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Obstacles {
    is_claimed: bool,
    /// The runs of the same runbook that it had in the last day.
    runs: usize,
    jobs: Vec<u64>,
}

fn split(world: &World, incident: &Incident, request: Request) -> Vec<Fix> {
    let site = world.runbooks.last().and_then(|all| all.get(&request.runbook)?.as_ref().ok());
    let key = site.map_or(Some("node"), |it| nodes_param(it).map(String::as_str));
    // A search needs all its nodes together.
    let key = key.filter(|_| !request.is(Runbook::TestNodes));
    let Some((key, list)) = key.and_then(|key| request.params.get_key_value(key)) else {
        return vec![Fix { request, due_since: incident.opened_at(), nodes: BTreeSet::new() }];
    };
    let mut nodes: BTreeSet<NodeName> =
        hostlist::expand(list).unwrap_or_default().into_iter().map(Into::into).collect();
    nodes.retain(|node| is_due(world, incident, &request, node));

    let waits_for_jobs = request.is(Runbook::RebootNode) || request.is(Runbook::ReplaceNode);
    let is_stopped_by_jobs = site.is_some_and(|it| !it.safe_with_jobs);
    let mut jobs = BTreeMap::<&NodeName, Vec<u64>>::new();
    for job in jobs_on(world, |node| nodes.contains(node)).unwrap_or_default() {
        job.nodes.iter().for_each(|node| jobs.entry(node).or_default().push(job.id));
    }
    let mut groups = BTreeMap::<Obstacles, BTreeSet<NodeName>>::new();
    for name in &nodes {
        let runs = || world.runs.iter().filter(|run| run.plan.has(name));
        let is_held = |node| is_anothers(node, Asker::Machine) || Node::belongs_to_hyperpod(node);
        let is_claimed = world.node(name).is_some_and(is_held)
            || world.controls.maintenance_of(Some(name), world.now).is_some()
            || runs().any(|run| !run.state.is_final())
            || (is_stopped_by_jobs && jobs.contains_key(name));
        let obstacles = Obstacles {
            is_claimed,
            runs: runs().filter(|run| run.plan.request.runbook == request.runbook).count(),
            jobs: jobs.get(name).filter(|_| waits_for_jobs).cloned().unwrap_or_default(),
        };
        groups.entry(obstacles).or_default().insert(name.clone());
    }

    let fix = |nodes: BTreeSet<NodeName>| {
        let nodes = BTreeSet::from_iter(nodes.into_iter().take(MAX_NODES));
        let mut request = request.clone();
        request.params.insert(key.clone(), hostlist::compress(&nodes));
        let since = nodes.iter().filter_map(|name| Some(incident.nodes.get(name)?.since));
        Fix { request, due_since: since.max().unwrap_or(incident.opened_at()), nodes }
    };
    groups.into_values().take(MAX_GROUPS).map(fix).collect()
}

/// Whether the runbook has yet to act on this node, and nobody has said that it need not.
fn is_due(world: &World, incident: &Incident, request: &Request, name: &NodeName) -> bool {
    let Some(node) = incident.nodes.get(name) else { return true };
    let mut runs = world
        .runs
        .iter()
        .filter(|run| run.plan.request.runbook == request.runbook && run.plan.has(name));
    // The incident hears of a run's end only at the next review.
    let is_taken = runs.any(|run| {
        !run.left_out.contains_key(name) && (!run.state.is_final() || node.is_served_by(run))
    });
    !(is_taken || node.is_dismissed || node.served.contains_key(&request.runbook))
}
