//! The run that a problem with nodes proposes, for as many of them as the guards would let through.

use std::collections::BTreeSet;

use headwarden_model::hyperpod::Remedy;
use headwarden_model::incident::Severity;
use headwarden_model::node::{Holder, Node, ProbeFinding, State};
use headwarden_model::run::{MAX_NODES, Runbook};
use headwarden_model::world::World;
use headwarden_model::{Advice, Asker, NodeName};
use headwarden_slurm_conf::hostlist;
use jiff::SignedDuration;

use super::{Report, probes, prolog};
use crate::facts::holds::{being_replaced, held_by_us, is_anothers, most_held};
use crate::words::{count, shell_word};

/// A new or rebooting node is silent for some minutes, and comes back by itself.
const GRACE: SignedDuration = SignedDuration::from_mins(10);

/// For nodes that Slurm took out of service. What a probe has found on them comes before their reason.
pub fn add(world: &World, report: Report) -> Report {
    let failed = probes::faults_among(world, &report.0.nodes);
    if failed.is_empty() {
        return by_reason(world, report);
    }
    let mut report = for_findings(world, report, &failed);
    report.0.nodes.retain(|name| failed.iter().all(|(faulty, _)| *faulty != name));
    if report.0.fix.is_some() || report.0.nodes.is_empty() {
        report
    } else {
        by_reason(world, report)
    }
}

/// For nodes that a probe or a test has found a fault on.
pub fn for_findings(
    world: &World,
    mut report: Report,
    failed: &[(&NodeName, &ProbeFinding)],
) -> Report {
    let remedy = failed.iter().filter_map(|(_, fault)| fault.remedy).max();
    let these =
        failed.iter().filter(|(_, fault)| fault.remedy == remedy).map(|(name, _)| (*name).clone());
    let all = std::mem::replace(&mut report.0.nodes, these.collect());
    let tested = free(world, &report, Node::is_held_for_tests);
    let is_anothers = |name| world.node(name).is_some_and(|it| is_anothers(it, Asker::Machine));
    let theirs = Vec::from_iter(report.0.nodes.iter().filter(|it| is_anothers(it)).cloned());
    let mut report = match remedy {
        _ if !tested.is_empty() => {
            drain(report, "They are still held for the tests. Drain them for this fault.", &tested)
        }
        Some(remedy) => for_fault(world, report, remedy),
        None => {
            let mut in_service = free(world, &report, |node| node.holder() == Holder::Nobody);
            // What many have at once, such as a file server that hangs, is no fault of theirs.
            in_service.retain(|_| failed.len() <= room(world).max(1));
            drain(report, "Keep new jobs off them until it is mended.", &in_service)
        }
    };
    if let Some(remedy) = remedy
        .filter(|_| report.0.fix.is_none() && !theirs.is_empty() && world.hyperpod().is_some())
    {
        let runbook =
            if remedy == Remedy::Replace { Runbook::ReplaceNode } else { Runbook::RebootNode };
        report =
            report.suggest(format!("The probe's advice is to {remedy} them."), runbook.on(&theirs));
    }
    report.0.nodes = all;
    report
}

fn by_reason(world: &World, report: Report) -> Report {
    match report.0.rule.as_str() {
        "launch-failed" => {
            let mut sound = free(world, &report, |node| !node.has(State::NOT_RESPONDING));
            sound.retain(|name| probes::has_passed(world, name));
            propose(
                report,
                "A probe finds nothing wrong with them, so resume them.",
                Runbook::ResumeNode,
                &sound,
            )
        }
        "unexpected-reboot" => {
            let healthy =
                free(world, &report, |node| !node.has(State::NOT_RESPONDING | State::INVALID_REG));
            propose(report, "If they are well, resume them.", Runbook::ResumeNode, &healthy)
        }
        "not-responding" => {
            let has_lasted = |node: &Node| {
                node.reason
                    .as_ref()
                    .and_then(|it| it.at)
                    .is_some_and(|at| world.now.duration_since(at) >= GRACE)
            };
            escalate(world, look_inside(world, report), has_lasted)
        }
        "kill-task-failed" => escalate(world, report, |_| true),
        "prolog-failed" => {
            let mut mended = free(world, &report, |node| !node.has(State::NOT_RESPONDING));
            mended.retain(|name| {
                world.node(name).is_some_and(|it| prolog::may_be_mended(world, name, it))
            });
            let text =
                "The script or slurm.conf has changed since. If that has mended it, resume them.";
            propose(report, text, Runbook::ResumeNode, &mended)
        }
        _ => report,
    }
}

/// For a fault that HyperPod found and does not act on. Jobs are kept off the nodes first.
pub fn for_fault(world: &World, report: Report, remedy: Remedy) -> Report {
    let mut in_service = free(world, &report, |node| node.holder() == Holder::Nobody);
    let held = free(world, &report, Node::is_out_of_service);
    if in_service.is_empty() || (room(world) == 0 && !held.is_empty()) {
        return recover(world, report, remedy, held);
    }
    // With no room it still names one, so that the guard can say why nothing happens.
    in_service.truncate(room(world).max(1));
    drain(report, "Keep new jobs off them first.", &in_service)
}

/// For a node that only a job's output blames. What follows the drain is left to a person.
pub fn for_suspect(world: &World, report: Report) -> Report {
    let in_service = free(world, &report, |node| node.holder() == Holder::Nobody);
    let held = free(world, &report, |node| matches!(node.holder(), Holder::Us(_)));
    if held.is_empty() || world.hyperpod().is_none() {
        return drain(report, "Keep new jobs off it meanwhile.", &in_service);
    }
    report.suggest("It is drained. If the fault is real, reboot it.", Runbook::RebootNode.on(&held))
}

/// A reboot, or a replacement where one has already failed to help today.
fn escalate(world: &World, report: Report, wanted: impl Fn(&Node) -> bool) -> Report {
    let reboots = world.runs.iter().filter(|run| {
        run.plan.request.is(Runbook::RebootNode) && run.journal.len() == run.plan.steps.len()
    });
    let rebooted: BTreeSet<_> =
        reboots.flat_map(|run| run.targets()).map(|target| &target.node).collect();
    match free(world, &report, wanted)
        .into_iter()
        .partition::<Vec<_>, _>(|name| rebooted.contains(name))
    {
        (again, first) if first.is_empty() => recover(world, report, Remedy::Replace, again),
        (_, first) => recover(world, report, Remedy::Reboot, first),
    }
}

fn recover(world: &World, mut report: Report, remedy: Remedy, nodes: Vec<NodeName>) -> Report {
    // Only HyperPod reboots for us, and a page has a shared cause that no one node's reboot mends.
    if world.hyperpod().is_none() || report.0.severity == Severity::Page {
        return report;
    }
    let held = held_by_us(world);
    let (mut nodes, others): (Vec<_>, Vec<_>) =
        nodes.into_iter().partition(|name| held.contains(name));
    // With no room it still names one, so that the guard can say why nothing happens.
    let room = room(world).max(usize::from(nodes.is_empty()));
    if let waiting @ 1.. = others.len().saturating_sub(room) {
        let nodes = count(waiting, "more node");
        report = report.say(format!("The budget of held nodes leaves {nodes} for a later run."));
    }
    nodes.extend(others.into_iter().take(room));
    match remedy {
        Remedy::Reboot => {
            propose(report, "If they stay so, reboot them.", Runbook::RebootNode, &nodes)
        }
        Remedy::Replace => {
            nodes.truncate(
                world
                    .policy
                    .budgets
                    .replacements
                    .saturating_sub(being_replaced(world, None).len())
                    .max(1),
            );
            propose(
                report,
                "A reboot will not do, so replace them. That erases their volumes.",
                Runbook::ReplaceNode,
                &nodes,
            )
        }
    }
}

fn room(world: &World) -> usize {
    most_held(world).saturating_sub(held_by_us(world).len())
}

/// Those of the report's nodes that are `wanted`, and that no person, run or maintenance has a claim on.
fn free(world: &World, report: &Report, wanted: impl Fn(&Node) -> bool) -> Vec<NodeName> {
    let in_runs: BTreeSet<_> =
        world.running_runs().flat_map(|run| run.targets()).map(|it| &it.node).collect();
    let is_free = |name: &&NodeName| {
        world.node(name).is_some_and(|node| {
            wanted(node) && !node.belongs_to_hyperpod() && !is_anothers(node, Asker::Machine)
        }) && world
            .controls
            .maintenance_of(Some(name), world.now)
            .is_none_or(|it| it.nodes.is_empty())
            && !in_runs.contains(name)
    };
    // Where there is room for only some, those come first that nobody has dealt with or turned down.
    let same = Vec::from_iter(world.incidents.iter().filter(|it| it.problem.is(&report.0)));
    let is_settled = |name: &NodeName| {
        let mut parts = same.iter().filter_map(|it| it.affected_node(name, world.now));
        parts.any(|part| part.is_dismissed || !part.served.is_empty())
    };
    let mut free = Vec::from_iter(report.0.nodes.iter().filter(is_free).cloned());
    // And then those that are proposed already, so that a new node withdraws no waiting run.
    let proposed = same.iter().filter_map(|it| it.problem.fix.as_ref()?.params.get("node"));
    let proposed =
        BTreeSet::from_iter(proposed.flat_map(|list| hostlist::expand(list).unwrap_or_default()));
    free.sort_by_cached_key(|name| (is_settled(name), !proposed.contains(name.as_ref())));
    free
}

fn propose(report: Report, text: &str, runbook: Runbook, nodes: &[NodeName]) -> Report {
    if nodes.is_empty() {
        report
    } else {
        report.offer(text, runbook.on(nodes.iter().take(MAX_NODES)))
    }
}

/// The cause goes in the nodes' reason, where sinfo and the report find it.
fn drain(report: Report, text: &str, nodes: &[NodeName]) -> Report {
    let mut request = Runbook::DrainNode.on(nodes.iter().take(MAX_NODES));
    request.params.insert("reason".to_owned(), report.0.cause.to_string());
    if nodes.is_empty() { report } else { report.offer(text, request) }
}

/// SSH may be as dead as slurmd, and Session Manager does not need it.
fn look_inside(world: &World, mut report: Report) -> Report {
    let command = || {
        let (node, cluster) = (report.0.nodes.first()?, world.hyperpod()?);
        let member = world.member(node)?;
        let target = shell_word(&cluster.ssm_target(&member.group, &member.instance));
        let command = format!(
            "aws ssm start-session --region {} --target {target} --document-name AWS-StartNonInteractiveCommand \
             --parameters '{{\"command\":[\"systemctl status slurmd --no-pager --lines 50\"]}}'",
            cluster.region
        );
        Some(Advice::run(
            format!("From your own machine, see what slurmd says on {node}."),
            command,
        ))
    };
    if let Some(advice) = command() {
        report.0.advice.insert(0, advice);
    }
    report
}
