use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Captured, InstanceType, VersionId, words};

words! {
    pub enum Runbook {
        RestoreSlurmConf,
        RestoreAccounting,
        RestartController,
        SuggestZones,
    }
}

words! {
    pub enum Mode {
        /// Refuses everyone.
        Off,
        /// The daemon prepares the run and waits for approval.
        Ask,
        Auto,
    }
}

pub type Params = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub runbook: Runbook,
    pub params: Params,
}

impl From<Runbook> for Request {
    fn from(runbook: Runbook) -> Self {
        Self { runbook, params: Params::new() }
    }
}

words! {
    pub enum GuardVerdict {
        Pass,
        Fail,
        Unknown,
    }
}

/// One condition of a plan, and how it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub name: String,
    pub verdict: GuardVerdict,
    pub detail: String,
    pub evidence: Option<Captured>,
    /// A failed guard always does; each runbook says which unknown ones do.
    pub blocks: bool,
    pub forceable: bool,
}

/// One thing that the executor does. Each looks before it acts, so it can be resumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "kebab-case")]
pub enum Action {
    /// Puts back a stored slurm.conf and the includes that went with it, never over a file.
    CreateConf {
        version: VersionId,
    },
    /// Restarts the cluster agent and waits until its slurm.conf has the inventory's nodes.
    Regenerate {
        agent: String,
    },
    /// Validates the edited file, and only then installs it.
    Edit {
        edit: Edit,
    },
    /// Starts a throwaway controller on the config directory, which must have this digest.
    Validate {
        conf: String,
    },
    StopUnit {
        unit: String,
    },
    /// Starts slurmctld, if the config directory still has this digest.
    StartController {
        unit: String,
        conf: String,
    },
    /// Reconfigures, if slurmdbd answers and the config directory still has this digest.
    Reconfigure {
        conf: String,
    },
    Verify {
        that: Outcome,
    },
    LookUpZones {
        instance_type: InstanceType,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    /// Adds the accounting include to the directory with this digest, where version `like` has it.
    IncludeAccounting { conf: String, like: Option<VersionId> },
    /// Completes the agent's file: with a version's settings, or else with the accounting include.
    Complete { settings: Option<VersionId> },
}

words! {
    pub enum Outcome {
        /// Slurm's clients load slurm.conf from where users' commands look for it.
        ConfLoads,
        /// They do, and they reach the controller.
        ControllerAnswers,
        /// The controller and `sacct` both use slurmdbd.
        AccountingWorks,
    }
}

impl Action {
    pub fn changes_something(&self) -> bool {
        !matches!(self, Self::Validate { .. } | Self::Verify { .. } | Self::LookUpZones { .. })
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(match self {
            // The real agent is reported to take up to two minutes.
            Self::Regenerate { .. } => 300,
            // systemd waits 90 s for a unit to stop, and a large controller takes a minute to start.
            Self::StopUnit { .. } | Self::StartController { .. } | Self::Reconfigure { .. } => 120,
            Self::Verify { .. } | Self::Edit { .. } | Self::Validate { .. } => 90,
            Self::CreateConf { .. } | Self::LookUpZones { .. } => 60,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub title: String,
    pub action: Action,
}

/// What a runbook would do in the present world. With no steps, there is nothing to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The layout of this value when stored.
    pub format: u32,
    pub request: Request,
    pub summary: String,
    pub guards: Vec<Guard>,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub diff: Option<Captured>,
    /// It is too uncertain to run unattended, whatever the runbook's mode.
    pub needs_approval: bool,
    /// Follows as a run of its own, with its own guards, for the person who asked for this one.
    pub then: Option<Runbook>,
}

impl Plan {
    pub const FORMAT: u32 = 1;

    /// Identifies what would be changed, so that an approval binds to what was shown.
    ///
    /// Steps that only look are left out: they vary with who answers at the moment.
    pub fn digest(&self) -> String {
        let changes: Vec<_> = self
            .steps
            .iter()
            .map(|step| &step.action)
            .filter(|action| action.changes_something())
            .collect();
        let what =
            serde_json::json!([self.request, changes, self.diff, self.needs_approval, self.then]);
        hex::encode(&Sha256::digest(what.to_string())[..8])
    }

    /// The first guard that stops it, given the ones that an operator forces.
    pub fn blocker(&self, forced: &[String]) -> Option<&Guard> {
        self.guards
            .iter()
            .find(|guard| guard.blocks && !(guard.forceable && forced.contains(&guard.name)))
    }

    /// It has the controller load a config, which can end jobs.
    pub fn loads_config(&self) -> bool {
        self.steps.iter().any(|step| {
            matches!(step.action, Action::Reconfigure { .. } | Action::StartController { .. })
        })
    }

    pub fn changes_something(&self) -> bool {
        self.steps.iter().any(|step| step.action.changes_something())
    }
}
