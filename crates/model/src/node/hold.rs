//! Who keeps a node out of service. Its reason is the only record of that which survives everything.

use super::{Node, State};
use crate::{Asker, RunId};

const OURS: &str = "headwarden:";

/// The start of each of Slurm's reasons that may be recorded under root: slurmd's always are, and the
/// controller's where root is SlurmUser. Figures may follow.
const SLURMS: [&str; 21] = [
    "Job step not running",
    "switch_g_job_postfini failed",
    "Failed to set node feature(s)",
    "Cannot collect energy data.",
    "Not responding",
    "ResumeTimeout reached",
    UNEXPECTED_REBOOT,
    "Duplicate jobid",
    "batch job complete failure",
    "Kill task failed",
    "Prolog error",
    "Epilog error",
    "Low RealMemory",
    "Low socket*core*thread count",
    "Low CPUs",
    "Low TmpDisk",
    "Low socket*core count",
    "Prolog/Epilog failure",
    "reboot timed out",
    "Job env setup error",
    "SlurmdSpoolDir is full",
];

/// Starts the note of a hold that a reboot or replacement is to end.
pub const AWAITING: &str = "held for HyperPod to";

/// The note of a hold by `test-nodes`.
pub const TESTING: &str = "held for tests";

pub const UNEXPECTED_REBOOT: &str = "Node unexpectedly rebooted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Nobody,
    /// One of our runs, and who asked for it.
    Us(Asker),
    Slurm,
    Hyperpod,
    /// Or another tool. A hold that we do not understand is theirs too.
    Person,
}

impl Holder {
    pub fn is_a_persons(self) -> bool {
        matches!(self, Self::Person | Self::Us(Asker::Person))
    }
}

/// The reason that a run gives its nodes, such as `headwarden: run-7 by alice: bad fan`.
pub fn hold_reason(run: RunId, person: Option<&str>, note: &str) -> String {
    match person {
        Some(person) => format!("{OURS} {run} by {person}: {note}"),
        None => format!("{OURS} {run}: {note}"),
    }
}

impl Node {
    pub fn holder(&self) -> Holder {
        let reason = self.first_reason().unwrap_or_default();
        match reason.strip_prefix(OURS) {
            _ if self.belongs_to_hyperpod() => Holder::Hyperpod,
            _ if self.has(State::REBOOTING) => Holder::Person,
            _ if !self.is_out_of_service() => Holder::Nobody,
            Some(rest) if rest.split(':').next().is_some_and(|run| run.contains(" by ")) => {
                Holder::Us(Asker::Person)
            }
            Some(_) => Holder::Us(Asker::Machine),
            None if self.is_held_by_slurm(reason) => Holder::Slurm,
            None => Holder::Person,
        }
    }

    fn is_held_by_slurm(&self, reason: &str) -> bool {
        let Some(given) = &self.reason else { return false };
        let is_slurms = |start: &&str| {
            let rest = reason.strip_prefix(start);
            rest.is_some_and(|rest| {
                rest.is_empty() || [" (", ", Low ", ": '"].iter().any(|it| rest.starts_with(it))
            })
        };
        let lacks_gres = reason.starts_with("gres/")
            && [" count reported lower than", " count too low"]
                .iter()
                .any(|it| reason.contains(it));
        // Slurm takes a reason over when it appends to it, so then only the words can tell.
        let may_be_slurms = given.user.as_ref().is_none_or(|user| user.reveal() == "root")
            || given.text.reveal() != reason;
        given.is_slurms || (may_be_slurms && (lacks_gres || SLURMS.iter().any(is_slurms)))
    }

    pub fn is_held_by(&self, run: RunId) -> bool {
        let words = self.first_reason().and_then(|reason| reason.strip_prefix(OURS));
        let id = words.and_then(|words| words.split([' ', ':']).nth(1));
        self.is_out_of_service() && id == Some(&run.to_string())
    }

    /// A run of ours drained it to have it rebooted or replaced.
    pub fn awaits_recovery(&self) -> bool {
        self.our_note().is_some_and(|note| note.starts_with(AWAITING))
    }

    pub fn is_held_for_tests(&self) -> bool {
        self.our_note() == Some(TESTING) && self.holder() == Holder::Us(Asker::Machine)
    }

    fn our_note(&self) -> Option<&str> {
        Some(self.first_reason()?.strip_prefix(OURS)?.split_once(": ")?.1)
    }

    pub fn is_reserved(&self) -> bool {
        self.has(State::RESERVED | State::MAINTENANCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Captured;
    use crate::node::Reason;

    #[test]
    fn a_hold_is_ours_or_slurms_only_by_its_exact_words() {
        for (state, reason, holder) in [
            ("idle", "", Holder::Nobody),
            ("drain", "", Holder::Person),
            ("drain", "ask headwarden: first", Holder::Person),
            ("down", "Not responding to mail", Holder::Person),
            ("fail", "Action:Replace ", Holder::Hyperpod),
            ("fail", "action:replace", Holder::Person),
            ("reboot_issued", "headwarden: run-1: x", Holder::Person),
            ("down", "Not responding", Holder::Slurm),
            ("drain", "Low RealMemory (reported:1 < 100.00% of configured:2)", Holder::Slurm),
            ("drain", "gres/efa count too low (0 < 4)", Holder::Slurm),
            ("drain", "headwarden: run-1: by the way", Holder::Us(Asker::Machine)),
            ("drain", "headwarden: run-1 by ann: fan : Not responding", Holder::Us(Asker::Person)),
        ] {
            let given = (!reason.is_empty()).then(|| Reason::new(reason));
            let node = Node { state: state.into(), reason: given, ..Node::default() };
            assert_eq!(node.holder(), holder, "{state} {reason}");
        }
    }

    #[test]
    fn who_set_a_reason_outranks_its_words() {
        let holder = |text, user, is_slurms| {
            let reason = Reason { user: Some(Captured::new(user)), is_slurms, ..Reason::new(text) };
            Node { state: "down".into(), reason: Some(reason), ..Node::default() }.holder()
        };
        assert_eq!(holder("some new wording", "slurm", true), Holder::Slurm);
        assert_eq!(holder("Not responding", "ann", false), Holder::Person);
        assert_eq!(holder("Kill task failed : Not responding", "slurm", false), Holder::Slurm);
        assert_eq!(holder("a fan : Not responding", "slurm", false), Holder::Person);
    }
}
