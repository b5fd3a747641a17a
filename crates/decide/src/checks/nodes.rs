use std::collections::BTreeSet;

use headwarden_model::{
    AWAITING, Asker, Blind, Captured, Cause, Holder, Node, NodeName, Owner, Remedy, Severity,
    UNEXPECTED_REBOOT, VariantArray, World,
};

use super::recoveries::Launching;
use super::{Report, Verdict, hardware, recoveries, remedies};
use crate::words::count;

/// A way in which Slurm, not a person, takes a node out of service.
struct Kind {
    rule: &'static str,
    cause: Cause,
    /// What Slurm's own reason for it contains.
    reasons: &'static [&'static str],
    summary: &'static str,
    advice: &'static str,
}

const RECOVERING: Kind = Kind {
    rule: "hyperpod-recovery",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    summary: "being rebooted or replaced by HyperPod",
    advice: recoveries::LEAVE_ALONE,
};

const OVERDUE: Kind = Kind {
    rule: "recovery-overdue",
    cause: Cause::HyperpodRecovery,
    reasons: &[],
    summary: "overdue from a reboot or replacement",
    advice: recoveries::WHEN_OVERDUE,
};

const IN_A_RUN: Kind = Kind {
    rule: "held-for-a-run",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    summary: "drained by a run, for a reboot or replacement",
    advice: "The run returns them to service. Resuming them by hand calls it off.",
};

const LEFT_HELD: Kind = Kind {
    rule: "held-by-headwarden",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    summary: "drained by a run, and left for a person to decide on",
    advice: "The reason names the run. Follow it with resume-node, reboot-node or replace-node.",
};

const KINDS: [Kind; 6] = [
    Kind {
        rule: "not-responding",
        cause: Cause::SlurmNodeDown,
        reasons: &["Not responding", "ResumeTimeout reached", "reboot timed out"],
        summary: "not responding",
        advice: "Check slurmd, memory and disk on them. They return by themselves once slurmd registers.",
    },
    Kind {
        rule: "unexpected-reboot",
        cause: Cause::SlurmNodeDown,
        reasons: &[UNEXPECTED_REBOOT],
        summary: "held after an unexpected reboot",
        advice: "Find out why they rebooted, and resume them once they are healthy.",
    },
    Kind {
        rule: "launch-failed",
        cause: Cause::SlurmNodeDown,
        reasons: &[
            "Duplicate jobid",
            "batch job complete failure",
            "Job env setup error",
            "SlurmdSpoolDir is full",
        ],
        summary: "drained after failing to launch or complete a job",
        advice: "Read slurmd.log on them before resuming.",
    },
    Kind {
        rule: "kill-task-failed",
        cause: Cause::SlurmKillTaskFailed,
        reasons: &["Kill task failed"],
        summary: "drained because a job's processes would not die",
        advice: "Clear the stuck processes or reboot them before resuming.",
    },
    Kind {
        rule: "prolog-failed",
        cause: Cause::SlurmProlog,
        reasons: &["Prolog error", "Epilog error", "Prolog/Epilog failure"],
        summary: "drained by a failing prolog or epilog",
        advice: "slurmd.log on them has the script's exit status. Mend the script before resuming.",
    },
    Kind {
        rule: "smaller-than-configured",
        cause: Cause::SlurmNodeRegistration,
        reasons: &[
            "Low RealMemory",
            "Low socket",
            "Low CPUs",
            "Low TmpDisk",
            "count reported lower",
            "count too low",
        ],
        summary: "registered with less than slurm.conf gives them",
        advice: "Compare \"slurmd -C\" and nvidia-smi on them with slurm.conf. Resuming alone will not hold.",
    },
];

/// Nodes that Slurm or HyperPod took out of service, one problem for each reason.
///
/// A node that a person drained is that person's business.
pub fn out_of_service(world: &World) -> Result<Verdict, Blind> {
    let nodes = world.nodes.fresh()?;
    let faulty: BTreeSet<_> = hardware::faulty(world)
        .unwrap_or_default()
        .problems
        .into_iter()
        .flat_map(|it| it.nodes)
        .collect();
    let launching = Launching::of(world);
    let held = nodes.iter().filter(|(_, node)| node.reason.is_some() && node.is_out_of_service());
    let mut held: Vec<_> =
        held.filter_map(|(name, node)| classify(world, &faulty, &launching, name, node)).collect();
    held.sort_by_key(|node| node.kind.rule);

    let report = |members: &[Held]| {
        let kind = members[0].kind;
        let summary = format!("{} {}", count(members.len(), "node"), kind.summary);
        let mut report = Report::new(kind.cause, kind.rule, world.whole_cluster(), summary)
            .evidence(members.iter().take(5).map(|node| node.reason))
            .try_this(kind.advice, "sinfo -R");
        report.0.nodes = members.iter().map(|node| node.name.clone()).collect();
        match kind.rule {
            rule if rule == RECOVERING.rule => {
                report.severity(Severity::Info).owner(Owner::Hyperpod)
            }
            rule if rule == IN_A_RUN.rule => report.severity(Severity::Info),
            rule if rule == LEFT_HELD.rule => report,
            // Half the cluster failing one way has a shared cause, and will not mend itself.
            _ if members.len() * 2 >= nodes.len() => {
                remedies::add(world, report.severity(Severity::Page))
            }
            _ => remedies::add(world, report),
        }
    };
    Ok(held.chunk_by(|a, b| a.kind.rule == b.kind.rule).map(report).collect())
}

fn kind_of(reason: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.reasons.iter().any(|text| reason.contains(text)))
}

/// The cause that a reason of Slurm's or of HyperPod's stands for.
pub fn cause_of_reason(reason: &str) -> Option<Cause> {
    let is_recovery = Remedy::VARIANTS.iter().any(|it| reason.starts_with(it.reason()))
        || reason.contains(AWAITING);
    kind_of(reason).map(|kind| kind.cause).or(is_recovery.then_some(Cause::HyperpodRecovery))
}

struct Held<'a> {
    name: &'a NodeName,
    reason: &'a Captured,
    kind: &'static Kind,
}

fn classify<'a>(
    world: &World,
    faulty: &BTreeSet<NodeName>,
    launching: &Launching,
    name: &'a NodeName,
    node: &'a Node,
) -> Option<Held<'a>> {
    let (reason, first) = (&node.reason.as_ref()?.text, node.first_reason()?);

    let kind = match node.holder() {
        Holder::Hyperpod if is_overdue(world, launching, node) => &OVERDUE,
        Holder::Hyperpod => &RECOVERING,
        Holder::Us(_)
            if node.awaits_recovery() && world.running_runs().any(|run| node.is_held_by(run)) =>
        {
            &IN_A_RUN
        }
        // A faulty one has an incident that says more.
        Holder::Us(asker)
            if (asker == Asker::Machine || node.awaits_recovery()) && !faulty.contains(name) =>
        {
            &LEFT_HELD
        }
        Holder::Slurm => kind_of(first)?,
        Holder::Us(_) | Holder::Person | Holder::Nobody => return None,
    };
    Some(Held { name, reason, kind })
}

/// HyperPod waits for a node's jobs, so the time runs from when the last of them was seen.
fn is_overdue(world: &World, launching: &Launching, node: &Node) -> bool {
    let remedy = node.remedy().unwrap_or(Remedy::Replace);
    let since = node.reason.as_ref().and_then(|reason| reason.at.max(reason.busy_at));
    !node.is_busy() && since.is_some_and(|since| launching.is_overdue(world, remedy, since, None))
}
