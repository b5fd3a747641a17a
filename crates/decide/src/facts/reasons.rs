//! What the reason of a node that is out of service stands for.

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{AWAITING, Holder, Node, State, UNEXPECTED_REBOOT};
use headwarden_model::world::World;
use headwarden_model::{Cause, NodeName, VariantArray};

/// A way in which a node comes to be out of service.
pub struct Kind {
    pub rule: &'static str,
    pub cause: Cause,
    /// What Slurm's own reason for it contains.
    pub reasons: &'static [&'static str],
    /// It follows "3 nodes".
    pub condition: &'static str,
    pub advice: &'static str,
}

pub const NOT_RESPONDING: Kind = Kind {
    rule: "not-responding",
    cause: Cause::SlurmNodeDown,
    reasons: &["Not responding", "ResumeTimeout reached", "reboot timed out"],
    condition: "not responding",
    advice: "Check slurmd, memory and disk on them. They return by themselves once slurmd registers.",
};

pub const PROLOG_FAILED: Kind = Kind {
    rule: "prolog-failed",
    cause: Cause::SlurmProlog,
    reasons: &["Prolog error", "Epilog error", "Prolog/Epilog failure"],
    condition: "drained by a failing prolog or epilog",
    advice: "slurmd.log on them has the script's exit status. Mend the script before resuming.",
};

const SLURMS: [Kind; 6] = [
    NOT_RESPONDING,
    Kind {
        rule: "unexpected-reboot",
        cause: Cause::SlurmNodeDown,
        reasons: &[UNEXPECTED_REBOOT],
        condition: "held after an unexpected reboot",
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
        condition: "drained after failing to launch or complete a job",
        advice: "Read slurmd.log on them before resuming.",
    },
    Kind {
        rule: "kill-task-failed",
        cause: Cause::SlurmKillTaskFailed,
        reasons: &["Kill task failed"],
        condition: "drained because a job's processes would not die",
        advice: "Clear the stuck processes or reboot them before resuming.",
    },
    PROLOG_FAILED,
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
        condition: "registered with less than slurm.conf gives them",
        advice: "Compare \"slurmd -C\" and nvidia-smi on them with slurm.conf. Resuming alone will not hold.",
    },
];

const HEALTH_CHECK: Kind = Kind {
    rule: "health-check-failed",
    cause: Cause::SlurmHealthCheck,
    reasons: &[],
    condition: "drained by a health check",
    advice: "The reason says which check failed. Mend that, and resume them unless the script does so itself.",
};

const REFUSED: Kind = Kind {
    rule: "registration-refused",
    cause: Cause::SlurmNodeRegistration,
    reasons: &[],
    condition: "refused by the controller as they registered",
    advice: "The reason says what the controller objects to. Correct that in slurm.conf, in gres.conf or on the nodes, and restart their slurmd.",
};

const BY_SLURM: Kind = Kind {
    rule: "drained-by-slurm",
    cause: Cause::SlurmNodeDown,
    reasons: &[],
    condition: "taken out of service by Slurm, for a reason that no rule knows",
    advice: "Read Slurm's reason in the evidence, and slurmd.log on them, before resuming.",
};

/// The fault behind a reason.
#[derive(Clone, Copy)]
pub enum Meaning<'a> {
    Known(&'static Kind),
    /// A built-in or site rule knows the words.
    Rule(&'a Finding),
    /// A machine gave it, and no rule knows the words.
    Unknown(&'static Kind),
}

impl Meaning<'_> {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Known(kind) | Self::Unknown(kind) => kind.cause,
            Self::Rule(finding) => finding.cause,
        }
    }
}

/// `None` if it is in service, is held by us or by HyperPod, or has a reason that may be a person's.
pub fn meaning(node: &Node) -> Option<Meaning<'_>> {
    let (reason, holder) = (node.first_reason().unwrap_or_default(), node.holder());
    if !matches!(holder, Holder::Slurm | Holder::Person) || !node.is_out_of_service() {
        return None;
    }
    let is_slurms = holder == Holder::Slurm;
    let kind = SLURMS.iter().find(|kind| kind.reasons.iter().any(|text| reason.contains(text)));
    let finding = node.reason.as_ref().and_then(|reason| reason.finding.as_deref());
    // Slurm's reboot has put the node down on purpose.
    let is_rebooting = node.has(State::REBOOT_ISSUED);
    // It adds this to the reason of whoever asked for the reboot.
    let is_lost =
        node.reason.as_ref().is_some_and(|it| it.text.reveal().contains(" : reboot timed out"));
    match (kind.filter(|_| is_slurms), finding) {
        _ if is_rebooting => None,
        (None, None) if is_lost => Some(Meaning::Known(&NOT_RESPONDING)),
        (Some(kind), _) => Some(Meaning::Known(kind)),
        (None, Some(finding)) => Some(Meaning::Rule(finding)),
        _ if node.has(State::INVALID_REG) && (is_slurms || reason.is_empty()) => {
            Some(Meaning::Unknown(&REFUSED))
        }
        _ if is_slurms => Some(Meaning::Unknown(&BY_SLURM)),
        _ => is_from_a_health_check(reason).then_some(Meaning::Unknown(&HEALTH_CHECK)),
    }
}

/// The nodes that are out of service and in no incident, since a person may have wanted it so.
pub fn held_by_people(world: &World) -> impl Iterator<Item = (&NodeName, &Node)> {
    let nodes = world.nodes.last().into_iter().flatten().map(|(name, node)| (name, &**node));
    nodes.filter(|(_, node)| {
        node.is_out_of_service() && node.holder() == Holder::Person && meaning(node).is_none()
    })
}

fn is_from_a_health_check(reason: &str) -> bool {
    let letters = reason.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
    reason.starts_with("NHC") || (letters.contains("healthcheck") && letters.contains("fail"))
}

/// The same for reasons that differ only in their figures, names and ids.
pub fn wording(reason: &str) -> String {
    let words = reason.split(|c: char| c.is_whitespace() || ":,=()".contains(c));
    let plain = words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
    Vec::from_iter(plain.take(12)).join(" ")
}

/// The cause to book a node's time out of service under. With none, it was someone's decision.
pub fn cause_of(node: &Node) -> Option<Cause> {
    let reason = node.first_reason().unwrap_or_default();
    let is_recovery = Remedy::VARIANTS.iter().any(|it| reason.starts_with(it.reason()))
        || reason.contains(AWAITING);
    let finding = node.reason.as_ref().and_then(|reason| reason.finding.as_deref());
    // A drain that an incident has proposed ends with the incident's cause.
    let named = reason.rsplit(": ").next().and_then(|word| word.parse().ok());
    let cause =
        meaning(node).map(|meaning| meaning.cause()).or(named).or(finding.map(|it| it.cause));
    cause.or(is_recovery.then_some(Cause::HyperpodRecovery))
}
