//! A compute node as Slurm shows it, and who holds it.

mod hold;
mod probe;
mod state;
mod suspect;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::hold::{AWAITING, Holder, TESTING, UNEXPECTED_REBOOT, hold_reason};
pub use self::probe::{
    Casualty, FailedGpu, Hardware, NodeHealth, Occasion, Probe, ProbeFinding, ProbeVerdict, Tested,
    Weight,
};
pub use self::state::{NodeState, State};
pub use self::suspect::Suspect;
use crate::diagnosis::Finding;
use crate::hyperpod::Remedy;
use crate::{Captured, NodeName};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub state: NodeState,
    pub reason: Option<Reason>,
    /// The state of each partition that it is in, such as `up` or `drain`, by name.
    pub partitions: BTreeMap<String, String>,
    /// Since when it has been seen unable to work, though Slurm has not taken it out of service.
    pub silent_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub text: Captured,
    pub user: Option<Captured>,
    pub at: Option<Timestamp>,
    /// When a job was last seen on the node under this reason. HyperPod waits for jobs to end.
    pub busy_at: Option<Timestamp>,
    /// Slurm recorded it under its own user.
    pub is_slurms: bool,
    /// What the rules make of it.
    pub finding: Option<Arc<Finding>>,
}

impl Reason {
    pub fn new(text: &str) -> Self {
        let (user, at, busy_at, is_slurms, finding) = Default::default();
        Self { text: Captured::new(text), user, at, busy_at, is_slurms, finding }
    }
}

/// What is looked up only for the nodes that it matters of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeDetails {
    pub slurmd_started: BTreeMap<NodeName, Timestamp>,
    /// When the prolog or the epilog last changed, as the head sees them.
    pub scripts_changed: Option<Timestamp>,
}

/// Like nodes share one value.
pub type Nodes = BTreeMap<NodeName, Arc<Node>>;

impl Node {
    /// Whether it has any of these states or flags.
    pub fn has(&self, any: State) -> bool {
        self.state.has(any)
    }

    /// Slurm will start no job on it until something changes.
    pub fn is_out_of_service(&self) -> bool {
        self.has(State::OUT_OF_SERVICE)
    }

    /// Slurm has switched it off or has yet to add it, with nothing against it.
    pub fn is_asleep(&self) -> bool {
        let off = State::POWERED_DOWN | State::POWERING_DOWN | State::POWERING_UP | State::FUTURE;
        !self.is_out_of_service() && self.has(off)
    }

    /// Whether a job could run on it. A state that we do not know is no good news.
    pub fn can_work(&self) -> bool {
        self.has(State::IDLE | State::BUSY)
            && !self.has(State::OUT_OF_SERVICE | State::NOT_RESPONDING)
    }

    /// It has yet to register or has stopped answering, and Slurm is still waiting for it.
    pub fn is_silent(&self) -> bool {
        !self.can_work() && !self.is_out_of_service() && !self.is_asleep()
    }

    pub fn is_busy(&self) -> bool {
        self.has(State::BUSY)
    }

    /// Why it was first taken out of service. Slurm may append what happens later, after " : ".
    pub fn first_reason(&self) -> Option<&str> {
        let text = self.reason.as_ref()?.text.reveal();
        // `contains` is many times as fast as a split, and few reasons have been added to.
        if text.contains(" : ") { text.split(" : ").next() } else { Some(text) }
    }

    /// What its `Action:` reason asks of HyperPod.
    pub fn remedy(&self) -> Option<Remedy> {
        let reason = self.first_reason()?;
        [Remedy::Reboot, Remedy::Replace].into_iter().find(|it| it.reason() == reason)
    }

    pub fn belongs_to_hyperpod(&self) -> bool {
        self.remedy().is_some()
    }
}
