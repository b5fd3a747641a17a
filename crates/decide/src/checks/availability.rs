//! Whether users can run work, whatever is in the way and whoever put it there.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::incident::{Incident, Note, Resolution, Severity};
use headwarden_model::job::PrivateData;
use headwarden_model::node::{Node, State};
use headwarden_model::world::{Blind, World};
use headwarden_model::{Captured, Cause, NodeName, Subject, SubjectKind};
use jiff::SignedDuration;

use super::{CLEAR, Check, Evidence, Report, Verdict, Verdicts, nodes, verdict_of};
use crate::facts::faults::NODES_CHECK;
use crate::facts::probes::is_under_test;
use crate::words::{count, shell_word};

/// More nodes than this are no longer a few that somebody is working on.
const FEW: usize = 8;

/// Every node is silent for a moment after the controller has started.
const TIME_TO_ANSWER: SignedDuration = SignedDuration::from_secs(45);

/// HyperPod keeps nodes there while it tests them.
pub const HYPERPODS_PARTITION: &str = "hyperpod-system-maintenance";

/// The nodes that work could be expected of. Without a ResumeProgram, nothing wakes one that is powered down.
fn fleet(world: &World) -> impl Iterator<Item = (&NodeName, &Node)> {
    let can_wake = world.usable_conf().is_some_and(|it| it.config.get("ResumeProgram").is_some());
    let all = world.nodes.last().into_iter().flatten().map(|(name, node)| (name, &**node));
    all.filter(move |(_, node)| !node.is_asleep() || (can_wake && !node.has(State::FUTURE)))
}

pub fn fleet_size(world: &World) -> usize {
    fleet(world).count()
}

fn is_out(world: &World, node: &Node) -> bool {
    let has_had_its_time = |since| world.now.duration_since(since) >= TIME_TO_ANSWER;
    node.is_out_of_service() || (node.is_silent() && node.silent_since.is_none_or(has_had_its_time))
}

/// Whether a large share is out or has just fallen silent.
pub fn is_in_doubt(world: &World) -> bool {
    let unable = |(name, node): &(&NodeName, &Node)| {
        !node.can_work() && !node.is_asleep() && !is_in_maintenance(world, name, node)
    };
    let unable = fleet(world).filter(unable).count();
    unable > 0 && is_large_share(unable, fleet_size(world))
}

/// By `maintenance start`, by a maintenance reservation in Slurm, or for `test-nodes`.
fn is_in_maintenance(world: &World, name: &NodeName, node: &Node) -> bool {
    node.has(State::MAINTENANCE)
        || is_under_test(world, node)
        || world.controls.maintenance_of(Some(name), world.now).is_some()
}

/// The nodes that cannot work, outside any maintenance.
fn out(world: &World) -> Vec<(&NodeName, &Node)> {
    fleet(world)
        .filter(|(name, node)| is_out(world, node) && !is_in_maintenance(world, name, node))
        .collect()
}

/// One node is never a share: of two, it may well be a person's.
fn is_half(part: usize, whole: usize) -> bool {
    part >= 2 && part * 2 >= whole
}

fn is_large_share(part: usize, whole: usize) -> bool {
    is_half(part, whole) || (part >= 3 && part * 4 >= whole)
}

/// The nodes of the problems that on-call is sent.
fn reported(verdict: &Verdict) -> impl Iterator<Item = &NodeName> {
    verdict.problems.iter().filter(|it| it.severity > Severity::Info).flat_map(|it| &it.nodes)
}

/// The nodes of incidents that on-call has dismissed, which must not come back as another.
fn dismissed(world: &World) -> BTreeSet<&NodeName> {
    let incidents =
        world.incidents.iter().filter(|it| it.is_dismissed() && it.check == NODES_CHECK);
    incidents.flat_map(|it| it.affected(world.now)).map(|(name, _)| name).collect()
}

/// Nodes that have only just fallen silent neither open an incident nor end one.
fn unless_nodes_are_awaited(world: &World) -> Result<(), Blind> {
    let mut nodes = world.nodes.fresh()?.values();
    let is_awaited = nodes.any(|node| node.is_silent() && !is_out(world, node));
    let is_undecided =
        is_awaited && is_in_doubt(world) && !is_large_share(out(world).len(), fleet_size(world));
    if is_undecided { Err(Blind) } else { Ok(()) }
}

/// Too many nodes are out, and no one reason's incident says how bad that is.
pub const NODES_OUT: Check =
    Check::after("nodes-out", Evidence::Trusted, nodes_out).ending(end_of_shortage);

fn nodes_out(world: &World, earlier: &Verdicts) -> Result<Verdict, Blind> {
    unless_nodes_are_awaited(world)?;
    let (out, total) = (out(world), fleet_size(world));
    if out.len() <= FEW && !is_large_share(out.len(), total) {
        return CLEAR;
    }
    let (reasons, dismissed) = (verdict_of(&nodes::OUT_OF_SERVICE, earlier)?, dismissed(world));
    let has_paged = reasons.problems.iter().any(|it| it.severity == Severity::Page);
    if has_paged || out.iter().all(|(name, _)| dismissed.contains(name)) {
        return CLEAR;
    }
    let told = BTreeSet::from_iter(reported(reasons));
    let stuck = out.iter().filter(|(name, node)| !nodes::is_being_recovered(world, name, node));
    let stuck: Vec<_> = stuck.map(|(name, _)| *name).collect();
    let untold = stuck.iter().filter(|name| !told.contains(*name) && !dismissed.contains(*name));
    let pages = is_half(stuck.len(), total);
    let is_news = untold.count() > FEW || (is_large_share(out.len(), total) && told.is_empty());
    if !pages && !is_news {
        return CLEAR;
    }

    let mut alike = BTreeMap::<String, usize>::new();
    for (_, node) in &out {
        let reason = node.first_reason().map_or_else(|| node.state.to_string(), str::to_owned);
        *alike.entry(reason).or_default() += 1;
    }
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_key(|(_, nodes)| std::cmp::Reverse(*nodes));
    let line = |(reason, n): &(String, usize)| format!("{}: {reason}", count(*n, "node"));
    let summary = format!("{} of {} can take no job", out.len(), count(total, "node"));
    let mut report =
        Report::new(Cause::SlurmNodesOut, "many-nodes-out", world.whole_cluster(), summary)
            .severity(if pages { Severity::Page } else { Severity::Ticket })
            .evidence([&Captured::new(Vec::from_iter(alike.iter().take(5).map(line)).join("; "))])
            .try_this("See who took them out, and why.", "sinfo -R")
            .try_this(
                "If it is planned, say so.",
                "headwarden maintenance start --for 2h --reason WHY",
            );
    report.0.nodes = out.into_iter().map(|(name, _)| name.clone()).collect();
    report.alone()
}

/// A partition in which no job can run.
struct Blocked<'a> {
    name: &'a str,
    state: &'a str,
    nodes: Vec<&'a NodeName>,
}

impl Blocked<'_> {
    fn summary(&self) -> String {
        let effect = match self.state {
            "up" => return format!("partition {} has no node that can take a job", self.name),
            "down" => "starts no job",
            "drain" => "accepts no job",
            "inact" | "inactive" => "neither accepts nor starts jobs",
            _ => "may run no job",
        };
        let state = if self.state == "inact" { "inactive" } else { self.state };
        format!("partition {} is {}, so it {effect}", self.name, state.to_uppercase())
    }

    fn is_dismissed(&self, world: &World) -> bool {
        let subject = SubjectKind::Partition.called(self.name);
        world.incidents.iter().any(|it| it.is_dismissed() && it.problem.subject == subject)
    }
}

/// Apart from those that are empty, powered down, under maintenance or HyperPod's own.
fn blocked(world: &World) -> Vec<Blocked<'_>> {
    let mut partitions = BTreeMap::<(&str, &str), Vec<(&NodeName, &Node)>>::new();
    for alike in Vec::from_iter(fleet(world)).chunk_by(|(_, a), (_, b)| std::ptr::eq(*a, *b)) {
        let (_, node) = alike[0];
        for (partition, state) in node.partitions.iter().filter(|it| it.0 != HYPERPODS_PARTITION) {
            partitions.entry((partition, state)).or_default().extend(alike);
        }
    }
    let is_blocked = |((_, state), nodes): &((&str, &str), Vec<(&NodeName, &Node)>)| {
        let is_expected = |(name, node): &(&NodeName, &Node)| {
            node.is_asleep() || is_in_maintenance(world, name, node)
        };
        (*state != "up" || nodes.iter().all(|(_, node)| is_out(world, node)))
            && !nodes.iter().all(is_expected)
    };
    let blocked = partitions.into_iter().filter(is_blocked).map(|((name, state), nodes)| Blocked {
        name,
        state,
        nodes: nodes.into_iter().map(|(name, _)| name).collect(),
    });
    blocked.collect()
}

const NO_PARTITION: &str = "no node is in a partition, so no job can start";

fn has_no_partition(world: &World) -> bool {
    let awake = fleet(world)
        .filter(|(name, node)| !node.is_asleep() && !is_in_maintenance(world, name, node));
    let mut awake = awake.peekable();
    awake.peek().is_some() && fleet(world).all(|(_, node)| node.partitions.is_empty())
}

/// A partition is closed, or none of its nodes can work and no other incident tells of them.
pub const PARTITIONS: Check = Check::after("partitions", Evidence::Trusted, partitions)
    .ending(end_of_partition)
    .reveals(PrivateData::NODES.union(PrivateData::PARTITIONS));

fn partitions(world: &World, earlier: &Verdicts) -> Result<Verdict, Blind> {
    unless_nodes_are_awaited(world)?;
    if has_no_partition(world) {
        return Report::new(
            Cause::SlurmPartition,
            "no-partition",
            world.whole_cluster(),
            NO_PARTITION,
        )
        .severity(Severity::Page)
        .try_this("Compare them with the partitions in slurm.conf.", "scontrol show partition")
        .alone();
    }
    let mut blocked = blocked(world);
    if blocked.iter().any(|it| it.state == "up") {
        let (reasons, share) =
            (verdict_of(&nodes::OUT_OF_SERVICE, earlier)?, verdict_of(&NODES_OUT, earlier)?);
        let told =
            BTreeSet::from_iter(reported(reasons).chain(reported(share)).chain(dismissed(world)));
        blocked.retain(|it| {
            it.state != "up" || !BTreeSet::from_iter(it.nodes.iter().copied()).is_subset(&told)
        });
    }

    // Closing them all is one fault, so only the largest pages.
    let (dismissed, open): (Vec<_>, Vec<_>) = blocked.iter().partition(|it| it.is_dismissed(world));
    let closed = open.iter().filter(|it| it.state != "up");
    let largest =
        closed.max_by_key(|it| it.nodes.len()).filter(|_| is_half_closed(world, &dismissed));
    let report = |partition: &Blocked| {
        let (subject, name) =
            (SubjectKind::Partition.called(partition.name), shell_word(partition.name));
        let report = |rule| Report::new(Cause::SlurmPartition, rule, subject, partition.summary());
        let report = match partition.state {
            "up" => report("partition-without-nodes")
                .try_this("See who took its nodes out, and why.", format!("sinfo -R -p {name}")),
            _ => report("partition-closed").try_this(
                "Open it, and check that slurm.conf has it UP too.",
                format!("scontrol update PartitionName={name} State=UP"),
            ),
        };
        let pages = largest.is_some_and(|it| it.name == partition.name);
        report
            .severity(if pages { Severity::Page } else { Severity::Ticket })
            .say("If it is closed on purpose, dismiss this incident.")
    };
    Ok(blocked.iter().map(report).collect())
}

/// Whether half of the nodes that are meant to be used can be reached through no open partition.
fn is_half_closed(world: &World, on_purpose: &[&Blocked]) -> bool {
    let is_meant =
        |name: &str| name != HYPERPODS_PARTITION && on_purpose.iter().all(|it| it.name != name);
    let (mut meant, mut stranded) = (0, 0);
    for (_, node) in fleet(world) {
        let states = || node.partitions.iter().filter(|it| is_meant(it.0)).map(|(_, state)| state);
        if states().next().is_some() {
            meant += 1;
            stranded += usize::from(states().all(|state| state != "up"));
        }
    }
    stranded * 2 >= meant
}

/// What keeps users from running work, even if every incident about it has been dismissed.
pub fn impediments(world: &World) -> Vec<Note> {
    let (out, total) = (out(world).len(), fleet_size(world));
    let share = is_large_share(out, total).then(|| {
        Note::revealing(
            PrivateData::NODES,
            format!("{out} of {} can take no job", count(total, "node")),
        )
    });
    let tested = fleet(world).filter(|(_, node)| is_under_test(world, node)).count();
    let tested = is_large_share(tested, total).then(|| {
        Note::revealing(
            PrivateData::NODES,
            format!("test-nodes holds {tested} of {}", count(total, "node")),
        )
    });
    let no_partition = has_no_partition(world).then(|| NO_PARTITION.to_owned());
    let blocked = blocked(world).into_iter().filter(|it| !it.is_dismissed(world));
    let of_partitions = no_partition.into_iter().chain(blocked.map(|it| it.summary()));
    share
        .into_iter()
        .chain(tested)
        .chain(of_partitions.map(|text| Note::revealing(PARTITIONS.reveals, text)))
        .collect()
}

/// A large share may still be out, with another incident or a maintenance to account for it.
fn end_of_shortage(incident: &Incident, world: &World) -> Resolution {
    let nodes = incident.problem.nodes.iter().filter_map(|name| world.node(name));
    let still_out = nodes.filter(|node| is_out(world, node)).count();
    if is_large_share(still_out, fleet_size(world)) {
        Resolution::Superseded
    } else {
        Resolution::Repaired
    }
}

fn end_of_partition(incident: &Incident, world: &World) -> Resolution {
    let Subject { kind: SubjectKind::Partition, id: partition } = &incident.problem.subject else {
        return Resolution::Repaired;
    };
    let members =
        fleet(world).filter_map(|(_, node)| Some((node, node.partitions.get(partition)?)));
    match members.map(|(node, state)| state == "up" && !is_out(world, node)).max() {
        None => Resolution::SubjectGone,
        Some(true) => Resolution::Repaired,
        Some(false) => Resolution::Superseded,
    }
}
