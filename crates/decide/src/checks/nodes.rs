//! Nodes that are out of service for a fault, one problem for each reason.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::Remedy;
use headwarden_model::incident::{Incident, Owner, Problem, Resolution, Severity};
use headwarden_model::node::{Holder, Node, State};
use headwarden_model::run::Runbook;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Advice, Asker, Captured, Cause, NodeName};

use super::{Check, Evidence, Report, Verdict, hardware, probes, prolog, proposals, recoveries};
use crate::facts::controller_log::why_silent;
use crate::facts::faults::NODES_CHECK;
use crate::facts::probes::{failing, is_under_test};
use crate::facts::reasons::{self, Kind, Meaning, NOT_RESPONDING, PROLOG_FAILED};
use crate::facts::recoveries::Launching;
use crate::words::count;

/// Past this, the reasons that no rule knows share their incidents.
const MAX_WORDINGS: usize = 12;
const MAX_EVIDENCE: usize = 5;

const RECOVERING: Kind = Kind {
    rule: "hyperpod-recovery",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    condition: "being rebooted or replaced by HyperPod",
    advice: recoveries::LEAVE_ALONE,
};

const OVERDUE: Kind = Kind {
    rule: "recovery-overdue",
    cause: Cause::HyperpodRecovery,
    reasons: &[],
    condition: "overdue from a reboot or replacement",
    advice: recoveries::WHEN_OVERDUE,
};

const IN_A_RUN: Kind = Kind {
    rule: "held-for-a-run",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    condition: "drained by a run, for a reboot or replacement",
    advice: "The run returns them to service. Resuming them by hand calls it off.",
};

const LEFT_HELD: Kind = Kind {
    rule: "held-by-headwarden",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    condition: "drained by a run, and left for a person to decide on",
    advice: "The reason names the run. Follow it with resume-node, reboot-node or replace-node.",
};

/// How far the repair of a node has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Repair {
    WithHyperpod,
    InARun,
    LeftHeld,
}

impl Repair {
    fn of(world: &World, name: &NodeName, node: &Node) -> Option<Self> {
        // A reboot can give the node one of Slurm's reasons for a while.
        let is_in_a_run = world.running_runs().any(|run| {
            let is_its =
                (node.awaits_recovery() && node.is_held_by(run.id)) || run.handover().is_some();
            is_its && run.plan.has(name) && !run.left_out.contains_key(name)
        });
        match node.holder() {
            Holder::Hyperpod => Some(Self::WithHyperpod),
            Holder::Us(_) | Holder::Slurm if is_in_a_run => Some(Self::InARun),
            Holder::Us(asker) if asker == Asker::Machine || node.awaits_recovery() => {
                Some(Self::LeftHeld)
            }
            _ => None,
        }
    }

    fn kind(self) -> &'static Kind {
        match self {
            Self::WithHyperpod => &RECOVERING,
            Self::InARun => &IN_A_RUN,
            Self::LeftHeld => &LEFT_HELD,
        }
    }
}

/// Whether a reboot or replacement is bringing it back.
pub fn is_being_recovered(world: &World, name: &NodeName, node: &Node) -> bool {
    node.has(State::REBOOTING)
        || matches!(Repair::of(world, name, node), Some(Repair::WithHyperpod | Repair::InARun))
}

/// What a node is reported as.
#[derive(Clone, Copy)]
enum Why<'a> {
    Reason(Meaning<'a>),
    /// It does not respond, and slurmctld.log says why.
    Logged(&'a Finding),
    /// A repair or a resume has overwritten the reason that this problem was about.
    Earlier(&'a Problem),
    /// A repair is all that is known of it.
    Repair(&'static Kind),
}

struct Member<'a> {
    name: &'a NodeName,
    node: &'a Node,
    why: Why<'a>,
    repair: Option<Repair>,
}

type Identity<'a> = (Cause, &'a str, String);

impl<'a> Member<'a> {
    fn identity(&self) -> Identity<'a> {
        match self.why {
            Why::Reason(Meaning::Known(kind)) | Why::Repair(kind) => {
                (kind.cause, kind.rule, String::new())
            }
            Why::Reason(Meaning::Unknown(kind)) => (
                kind.cause,
                kind.rule,
                reasons::wording(self.node.first_reason().unwrap_or_default()),
            ),
            Why::Reason(Meaning::Rule(finding)) | Why::Logged(finding) => {
                (finding.cause, &finding.rule, String::new())
            }
            Why::Earlier(problem) => (problem.cause, &problem.rule, problem.variant.clone()),
        }
    }
}

/// A node whose reason may be a person's is left to [`super::availability`].
pub const OUT_OF_SERVICE: Check =
    Check::new(NODES_CHECK, Evidence::Trusted, out_of_service).ending(ending);

fn out_of_service(world: &World) -> Result<Verdict, Blind> {
    let members = members(world)?;
    let mut groups: BTreeMap<Identity, Vec<&Member>> = BTreeMap::new();
    for member in &members {
        groups.entry(member.identity()).or_default().push(member);
    }
    if BTreeSet::from_iter(groups.keys().map(|(_, _, variant)| variant)).len() > MAX_WORDINGS {
        groups.clear();
        for member in &members {
            let (cause, rule, _) = member.identity();
            groups.entry((cause, rule, String::new())).or_default().push(member);
        }
    }

    let half = super::availability::fleet_size(world).div_ceil(2);
    let mut reports = Vec::new();
    for ((cause, rule, variant), group) in groups {
        let same = ours(world).filter(|it| {
            (it.problem.cause, &*it.problem.rule, &it.problem.variant) == (cause, rule, &variant)
        });
        let parts = same.flat_map(|incident| incident.affected(world.now));
        let dismissed =
            BTreeSet::from_iter(parts.filter(|(_, it)| it.is_dismissed).map(|(name, _)| name));
        let is_dismissed = |member: &&Member| dismissed.contains(member.name);
        // Half the cluster failing one way has a shared cause, and will not mend itself.
        let is_unexpected = |member: &&&Member| {
            let maintenance = world.controls.maintenance_of(Some(member.name), world.now);
            member.repair.is_none() && maintenance.is_none_or(|it| it.nodes.is_empty())
        };
        let pages = group.iter().filter(is_unexpected).count() >= half.max(1);
        let (dismissed, others): (Vec<_>, Vec<_>) = group.into_iter().partition(is_dismissed);
        if !others.is_empty() {
            let mut report = describe(world, &others, &variant);
            if pages && others.len() < half {
                report.0.summary += "; with those that were dismissed, that is half of all nodes";
            }
            reports.push(probes::add_results(world, advised(world, report, &others, pages)));
        }
        if !dismissed.is_empty() {
            reports.push(describe(world, &dismissed, &variant).severity(Severity::Info));
        }
    }
    Ok(reports.into_iter().collect())
}

fn ours(world: &World) -> impl Iterator<Item = &Incident> {
    world.incidents.iter().map(|it| &**it).filter(|incident| incident.check == NODES_CHECK)
}

fn members(world: &World) -> Result<Vec<Member<'_>>, Blind> {
    let nodes = world.nodes.fresh()?;
    // Just after a start, what they add to a reason is still to come.
    if world.controller_log.status.is_awaited() || world.node_details.status.is_awaited() {
        return Err(Blind);
    }
    // These have an incident that says more than that we hold them.
    let faulty = hardware::faulty(world).unwrap_or_default().problems.into_iter();
    let suspects = world.suspects.iter().filter(|it| it.dismissed_at.is_none());
    let named = suspects.map(|it| &it.node).chain(failing(world).into_keys());
    let explained = BTreeSet::from_iter(faulty.flat_map(|it| it.nodes).chain(named.cloned()));
    let (launching, why_silent) = (LazyCell::new(|| Launching::of(world)), why_silent(world));

    let mut members = Vec::new();
    for (name, node) in
        nodes.iter().filter(|(_, node)| !node.can_work() && !is_under_test(world, node))
    {
        let mut add = |why, repair| members.push(Member { name, node, why, repair });
        let earlier = || {
            ours(world).map(|incident| &incident.problem).find(|problem| {
                problem.condition.is_some() && problem.nodes.binary_search(name).is_ok()
            })
        };
        if !node.is_out_of_service() {
            // Resuming a node does not repair it. It has to answer.
            if node.is_silent()
                && let Some(problem) = earlier()
            {
                add(Why::Earlier(problem), None);
            }
            continue;
        }
        let repair = Repair::of(world, name, node);
        let Some(stage) = repair else {
            match reasons::meaning(node) {
                Some(meaning @ Meaning::Known(kind)) if kind.rule == NOT_RESPONDING.rule => {
                    add(why_silent(name, node).map_or(Why::Reason(meaning), Why::Logged), None)
                }
                Some(meaning) => add(Why::Reason(meaning), None),
                None => {}
            }
            continue;
        };
        let is_overdue = stage == Repair::WithHyperpod && is_overdue(world, &launching, node);
        if is_overdue {
            add(Why::Repair(&OVERDUE), None);
        }
        match earlier() {
            Some(problem) => add(Why::Earlier(problem), repair),
            None if is_overdue || (stage == Repair::LeftHeld && explained.contains(name)) => {}
            None => add(Why::Repair(stage.kind()), repair),
        }
    }
    Ok(members)
}

/// The problem without its advice.
fn describe(world: &World, group: &[&Member], variant: &str) -> Report {
    let first =
        group.iter().min_by_key(|it| matches!(it.why, Why::Earlier(_))).unwrap_or(&group[0]);
    let (cause, rule, _) = first.identity();
    let condition = match first.why {
        Why::Reason(Meaning::Known(kind) | Meaning::Unknown(kind)) | Why::Repair(kind) => {
            kind.condition.to_owned()
        }
        Why::Reason(Meaning::Rule(finding)) => format!("out of service: {}", finding.summary),
        Why::Logged(finding) => format!("cut off from the controller: {}", finding.summary),
        Why::Earlier(problem) => problem.condition.clone().unwrap_or_default(),
    };
    let summary = format!("{} {condition}", count(group.len(), "node"));
    let mut report = Report::new(cause, rule, world.whole_cluster(), summary);
    for member in group {
        let reason = member.node.reason.as_ref().map(|reason| &reason.text);
        let evidence: Vec<&Captured> = match member.why {
            Why::Earlier(problem) => problem.evidence.iter().collect(),
            Why::Logged(finding) => [&finding.evidence].into_iter().chain(reason).collect(),
            Why::Reason(_) | Why::Repair(_) => reason.into_iter().collect(),
        };
        let room = MAX_EVIDENCE.saturating_sub(report.0.evidence.len());
        report = report.evidence(evidence.into_iter().take(room));
    }
    report.0.variant = variant.to_owned();
    report.0.condition = (!matches!(first.why, Why::Repair(_))).then_some(condition);
    report.0.nodes = group.iter().map(|member| member.name.clone()).collect();
    report
}

fn advised(world: &World, mut report: Report, group: &[&Member], pages: bool) -> Report {
    let untouched: Vec<_> = group.iter().filter(|member| member.repair.is_none()).collect();
    let is_in = |repair| group.iter().any(|member| member.repair == Some(repair));
    if let Some(first) = untouched.iter().min_by_key(|it| matches!(it.why, Why::Earlier(_))) {
        report = match first.why {
            Why::Reason(Meaning::Known(kind) | Meaning::Unknown(kind)) | Why::Repair(kind) => {
                report.advise(about_gres(group)).try_this(kind.advice, "sinfo -R")
            }
            Why::Reason(Meaning::Rule(finding)) | Why::Logged(finding) => {
                report.say(&finding.advice)
            }
            Why::Earlier(_) => {
                report.try_this("They were resumed, and do not answer yet.", "sinfo --dead")
            }
        };
        report = report.severity(if pages { Severity::Page } else { Severity::Ticket });
        if report.0.rule == PROLOG_FAILED.rule {
            report = prolog::add(world, report);
        }
        // The remedies are for the nodes that no repair has taken yet.
        let still_held = untouched.iter().filter(|member| member.node.is_out_of_service());
        let untouched = still_held.map(|member| member.name.clone()).collect();
        let all = std::mem::replace(&mut report.0.nodes, untouched);
        report = match first.why {
            Why::Reason(Meaning::Rule(finding))
                if finding.cause == Cause::GpuHardware
                    && probes::faults_among(world, &report.0.nodes).is_empty() =>
            {
                let request = Runbook::RebootNode.on(&report.0.nodes);
                report.suggest("See what a reboot would do. It needs --force held.", request)
            }
            _ => proposals::add(world, report),
        };
        report.0.nodes = all;
    } else if !is_in(Repair::LeftHeld) {
        let owner = if is_in(Repair::InARun) { Owner::Operator } else { Owner::Hyperpod };
        report = report.severity(Severity::Info).owner(owner);
    }
    for repair in [Repair::LeftHeld, Repair::InARun, Repair::WithHyperpod] {
        let kind = repair.kind();
        report = match group.iter().filter(|member| member.repair == Some(repair)).count() {
            0 => report,
            _ if report.0.rule == kind.rule => report.try_this(kind.advice, "sinfo -R"),
            n => report.say(format!(
                "It has {} {}. {}",
                count(n, "node"),
                kind.condition,
                kind.advice
            )),
        };
    }
    report
}

/// slurmd counts only the devices that gres.conf gives it.
fn about_gres(group: &[&Member]) -> Option<Advice> {
    let lacks_gres =
        |member: &&Member| member.node.first_reason().is_some_and(|it| it.contains("gres/"));
    group.iter().any(lacks_gres).then(|| {
        Advice::say(
            "Check that gres.conf has a line for each of them, or AutoDetect. Without one, slurmd reports no devices at all.",
        )
    })
}

/// HyperPod waits for a node's jobs, so the time runs from when the last of them was seen.
fn is_overdue(world: &World, launching: &Launching, node: &Node) -> bool {
    let remedy = node.remedy().unwrap_or(Remedy::Replace);
    let since = node.reason.as_ref().and_then(|reason| reason.at.max(reason.busy_at));
    !node.is_busy() && since.is_some_and(|since| launching.is_overdue(world, remedy, since, None))
}

pub(super) fn ending(incident: &Incident, world: &World) -> Resolution {
    let nodes = incident.problem.nodes.iter().filter_map(|name| world.node(name));
    let still_out: Vec<_> = nodes.filter(|node| node.is_out_of_service()).collect();
    let is_a_persons =
        |node: &&Node| node.holder().is_a_persons() && reasons::meaning(node).is_none();
    match still_out[..] {
        [] => Resolution::Repaired,
        _ if still_out.iter().any(is_a_persons) => Resolution::TakenOver,
        _ => Resolution::Superseded,
    }
}
