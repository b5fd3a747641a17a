use headwarden_model::Fault;
use headwarden_model::run::RunState;

use crate::runs::cancellation::Cancellation;

/// Why a step did not succeed.
pub enum Halt {
    /// It found a reason not to act, and changed nothing.
    Refused(Fault),
    Failed(Fault),
    /// It may or may not have taken effect, and must not be repeated blindly.
    Unsure(Fault),
    /// A person has cancelled the run.
    Cancelled(Cancellation),
    /// Its nodes were taken from it, as when somebody resumes them.
    CalledOff(Fault),
    /// Its turn never came.
    Expired(Fault),
    /// The daemon is stopping, and the next one goes on waiting.
    Paused,
}

impl Halt {
    /// How the run ends, if it does. `untouched` says that no earlier step changed anything.
    pub fn ending(self, untouched: bool) -> Option<(RunState, Fault)> {
        Some(match self {
            Self::Refused(fault) if untouched => (RunState::Refused, fault),
            Self::Refused(fault) | Self::Failed(fault) => (RunState::Failed, fault),
            Self::Unsure(fault) => (RunState::NeedsOperator, fault),
            Self::Cancelled(Cancellation { by, .. }) => {
                (RunState::Cancelled, Fault::failed(format!("cancelled by {by}")))
            }
            Self::CalledOff(fault) => (RunState::Cancelled, fault),
            Self::Expired(fault) => (RunState::Expired, fault),
            Self::Paused => return None,
        })
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

pub(super) fn refuse<T>(why: &str) -> Result<T, Halt> {
    Err(Halt::Refused(Fault::failed(why)))
}
