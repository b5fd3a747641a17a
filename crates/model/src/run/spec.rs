//! What each kind of step declares about itself. The executor and the guards go by nothing else.

use std::time::Duration;

use super::{Action, CommandKind, NodeTest, Test};
use crate::hyperpod::Remedy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepSpec {
    pub effect: Effect,
    pub lane: Lane,
    pub repeat: Repeat,
    pub time_limit: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// It only waits, perhaps for days. It can be called off, and a stopping daemon leaves it to the next.
    Waits,
    /// It keeps held nodes busy, and leaves them as they were. It can be called off, and a stopping daemon leaves it to the next.
    Loads,
    /// The plan must pass the budgets and brakes, and an approval binds to this very step.
    Changes,
}

/// What a step works on, and so which runs it takes turns with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// One run at a time changes the head node, and the checks hold their verdicts meanwhile.
    Head,
    /// Runs go on side by side, unless they share a node.
    Nodes,
    /// A command of the site's, which can be called off. Only so many run at once.
    Site,
    Aws,
    /// Runs go on side by side, unless they are of the same job.
    Job,
}

/// What becomes of a step that a crash has cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// It looks before it acts, so it is simply taken again.
    Safe,
    /// It is not taken again. Unless the daemon can find out what came of it, the run needs an operator.
    Never,
}

impl Action {
    pub fn spec(&self) -> StepSpec {
        use Effect::{Changes, Loads, Reads, Waits};
        use Lane::{Aws, Head, Job, Nodes, Site};
        use Repeat::{Never, Safe};

        let (effect, lane, repeat, seconds) = match self {
            Self::CreateConf { .. } => (Changes, Head, Safe, 60),
            // The real agent is reported to take up to two minutes.
            Self::Regenerate { .. } => (Changes, Head, Safe, 300),
            Self::Edit { .. } | Self::RollBack { .. } | Self::Disarm { .. } => {
                (Changes, Head, Safe, 90)
            }
            Self::Validate { .. } | Self::Verify { .. } => (Reads, Head, Safe, 90),
            // systemd waits 90 s for a unit to stop, and a large controller takes a minute to start.
            Self::StopUnit { .. } | Self::StartController { .. } | Self::StartService { .. } => {
                (Changes, Head, Safe, 120)
            }
            Self::RestartController { .. } => (Changes, Head, Never, 300),
            Self::Reconfigure { .. } => (Changes, Head, Never, 120),
            Self::AwaitCompletion => (Reads, Head, Safe, 120),
            Self::LookUpZones { .. } => (Reads, Aws, Safe, 60),

            Self::Hold { .. } => (Changes, Nodes, Safe, 90),
            Self::AwaitTurn { patience, .. } => (Waits, Nodes, Safe, patience.as_secs()),
            Self::Recover { .. } => (Changes, Nodes, Never, 300),
            // A reboot takes up to 3 minutes. A replacement takes 30, and HyperPod may retry for 90.
            Self::AwaitReturn { remedy: Remedy::Reboot } => (Waits, Nodes, Safe, 30 * 60),
            Self::AwaitReturn { remedy: Remedy::Replace } => (Waits, Nodes, Safe, 120 * 60),
            // A node that has just booted is probed several times.
            Self::Release => (Changes, Nodes, Safe, 600),
            Self::Borrow { .. } => (Changes, Nodes, Safe, 90),
            Self::Round { test, groups } => {
                let waves = groups.len().div_ceil(NodeTest::AT_ONCE) as u64;
                (Loads, Nodes, Safe, waves * (test.time_limit().as_secs() + 60) + 60)
            }
            Self::GiveBack { .. } => (Changes, Nodes, Safe, 300),

            Self::KeepOutput { .. } => (Changes, Job, Safe, 120),
            Self::Requeue { .. } => (Changes, Job, Never, 300),
            // Slurm gives a job's processes and its Epilog some minutes to end.
            Self::Relaunch { .. } => (Changes, Job, Safe, 900),
            Self::AwaitSteps { .. } => (Waits, Job, Safe, 2 * 3600),

            Self::Command { timeout, kind: CommandKind::Verify, .. } => {
                (Reads, Site, Safe, timeout.as_secs().max(1))
            }
            // The command's own timeout comes first, and says more.
            Self::Command { timeout, kind: CommandKind::Repeatable, .. } => {
                (Changes, Site, Safe, timeout.as_secs() + 30)
            }
            Self::Command { timeout, kind: CommandKind::Once, .. } => {
                (Changes, Site, Never, timeout.as_secs() + 30)
            }
            Self::Test { test: Test::Command { timeout, .. }, .. } => {
                (Reads, Site, Safe, timeout.as_secs() + 30)
            }
        };
        StepSpec { effect, lane, repeat, time_limit: Duration::from_secs(seconds) }
    }

    pub fn changes_something(&self) -> bool {
        self.spec().effect == Effect::Changes
    }

    pub fn is_long_wait(&self) -> bool {
        self.spec().effect == Effect::Waits
    }

    /// Whether a person can break it off in the middle.
    pub fn can_be_called_off(&self) -> bool {
        let StepSpec { effect, lane, .. } = self.spec();
        matches!(effect, Effect::Waits | Effect::Loads) || lane == Lane::Site
    }

    pub fn is_of_a_search(&self) -> bool {
        matches!(self, Self::Borrow { .. } | Self::Round { .. } | Self::GiveBack { .. })
    }
}
