//! Why a job waits, and whether waiting will help.

mod limits;
mod reasons;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use headwarden_model::job::{
    JobDetails, JobRequest, NodeCounts, NodeGroup, Partition, Queue, Wait,
};
use headwarden_slurm_conf::hostlist;
use jiff::{SignedDuration, Timestamp};

use crate::words::{count, span};

/// Slurm takes a job without a time limit to run for a year, and estimates accordingly.
const NO_ESTIMATE: SignedDuration = SignedDuration::from_hours(300 * 24);

pub fn explain(job: &JobDetails, queue: &Queue, now: Timestamp) -> Wait {
    let reason = job.reason.as_ref().map_or("None", |reason| reason.reveal());
    let (mut explanation, hopeless) = reasons::in_words(reason, job);
    let limit = limits::hit(reason, job, queue);
    if let Some(limit) = &limit {
        explanation = limit.explanation.clone();
    }

    let partitions: Vec<_> = queue
        .partitions
        .iter()
        .filter(|partition| job.request.partitions.contains(&partition.name))
        .collect();
    let counts = partitions.iter().map(|partition| node_counts(&job.request, partition));
    let nodes = counts.max_by_key(|counts| (counts.usable, counts.fitting));
    // It needs only one of its partitions to take it.
    let obstacles: Option<Vec<_>> =
        partitions.iter().map(|partition| obstacle(job, partition)).collect();
    let obstacle = obstacles.and_then(|obstacles| obstacles.into_iter().next());
    if let Some(NodeCounts { needed, usable, fitting, .. }) =
        nodes.filter(|n| (n.usable + 1..=n.fitting).contains(&n.needed))
    {
        let out = count((fitting - usable) as usize, "node");
        explanation += &format!(
            " It needs {needed}, and cannot start while {out} that would fit stay out of service; \"sinfo -R\" says why they are."
        );
    }
    let awaited = named_and_out_of_service(&job.request, &partitions);
    if !awaited.is_empty() {
        explanation += &format!(" Its --nodelist names what is out of service: {awaited}.");
    }

    let of_partition = obstacle.clone().filter(|_| reason.starts_with("Partition"));
    let over_limit = limit.as_ref().and_then(|limit| limit.never.clone());
    let never = obstacle.or(over_limit).or(hopeless.map(str::to_owned));
    let is_closed = !partitions.is_empty() && partitions.iter().all(|it| it.is_closed);
    let lacks_nodes = nodes.is_some_and(|nodes| nodes.usable < nodes.needed) || !awaited.is_empty();
    let is_blocked = job.is_held || reasons::is_open_ended(reason) || is_closed || lacks_nodes;
    Wait {
        explanation,
        lacks_nodes,
        limit: limit.and_then(|limit| limit.value).or(of_partition),
        nodes,
        estimated_start: job
            .status
            .start
            .filter(|at| never.is_none() && !is_blocked && at.duration_since(now) < NO_ESTIMATE),
        never,
    }
}

/// As a host list.
fn named_and_out_of_service(request: &JobRequest, partitions: &[&Partition]) -> String {
    let groups = partitions.iter().flat_map(|partition| &partition.nodes);
    let out: BTreeSet<_> = groups.filter(|it| !it.in_service).flat_map(|it| &it.names).collect();
    hostlist::compress(request.required_nodes.iter().filter(|name| out.contains(name)))
}

/// A node that cannot be seen is taken to fit and to work.
fn node_counts(request: &JobRequest, partition: &Partition) -> NodeCounts {
    let fitting = || partition.nodes.iter().filter(|group| fits(request, group));
    let sum = |wanted: fn(&NodeGroup) -> bool| {
        fitting().filter(|group| wanted(group)).map(|group| group.names.len() as u64).sum::<u64>()
    };
    NodeCounts {
        needed: request.total.get("node").copied().unwrap_or(1),
        fitting: sum(|_| true) + partition.hidden_nodes,
        usable: sum(|group| group.in_service) + partition.hidden_nodes,
        idle: sum(|group| group.idle),
    }
}

/// Errs towards yes: a constraint with counts or brackets is taken to be met.
fn fits(request: &JobRequest, group: &NodeGroup) -> bool {
    let (wanted, size) = (request.each_node, group.size);
    let features = request.features.as_ref().map(|features| features.reveal());
    let has_features = features.filter(|text| !text.contains(['[', '(', '*'])).is_none_or(|text| {
        let has = |name: &str| group.features.iter().any(|feature| feature == name);
        let is_mixed = text.contains('|') && text.contains(['&', ',']);
        is_mixed || text.split('|').any(|all| all.split(['&', ',']).all(has))
    });
    has_features
        && wanted.cpus <= size.cpus
        && wanted.memory_mib <= size.memory_mib
        && wanted.gpus <= size.gpus
}

/// What keeps a partition from ever running the job. A QOS may override its limits, so those
/// count only where Slurm itself blames the partition.
fn obstacle(job: &JobDetails, partition: &Partition) -> Option<String> {
    let NodeCounts { needed, fitting, .. } = node_counts(&job.request, partition);
    let is_blamed =
        job.reason.as_ref().is_some_and(|reason| reason.reveal().starts_with("Partition"));
    let name = &partition.name;
    let too_long = job.time_limit.zip(partition.max_time).filter(|(wanted, most)| wanted > most);
    match (too_long, partition.max_nodes) {
        (Some((wanted, most)), _) if is_blamed => Some(format!(
            "partition {name} allows {}, and the job asks for {}",
            span(most),
            span(wanted)
        )),
        (_, Some(most)) if is_blamed && needed > most => Some(format!(
            "partition {name} allows a job {}, and it asks for {needed}",
            count(most as usize, "node")
        )),
        _ if is_blamed && needed < partition.min_nodes => Some(format!(
            "partition {name} takes no job of fewer than {} nodes",
            partition.min_nodes
        )),
        _ if needed > fitting => Some(format!(
            "partition {name} has {} that it would fit on, and it needs {needed}",
            count(fitting as usize, "node")
        )),
        _ => None,
    }
}
