use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{NodeTest, Test};
use crate::host::Service;
use crate::hyperpod::{InstanceType, Remedy};
use crate::job::{Attempt, Condition};
use crate::slurm::Outcome;
use crate::{Captured, InstanceId, NodeName, VersionId, words};

/// One thing that the executor does. [`Action::spec`] says how it must be treated.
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
    /// The same for one that is running.
    RestartController {
        unit: String,
        conf: String,
    },
    /// Starts a unit, and waits until it stays up and its service answers.
    StartService {
        service: Service,
        unit: String,
    },
    /// Validates the rolled-back files, and installs them over those of `from` and no others.
    RollBack {
        from: VersionId,
        to: VersionId,
        /// The node lines of `from` stay.
        keep_nodes: bool,
    },
    /// Gives each unit a drop-in that keeps it from starting.
    Disarm {
        units: Vec<String>,
    },
    /// Reconfigures, if the config directory still has this digest and slurmdbd answers where it is used.
    Reconfigure {
        conf: String,
    },
    Verify {
        that: Outcome,
    },
    LookUpZones {
        instance_type: InstanceType,
    },
    /// Waits until the controller has let go of the jobs that were stuck completing.
    AwaitCompletion,
    /// Drains the plan's nodes under a reason of ours.
    Hold {
        note: String,
    },
    /// Waits until the plan's nodes have no jobs, and the guards of `remedy` still pass.
    AwaitTurn {
        remedy: Remedy,
        patience: Duration,
    },
    /// Asks HyperPod to reboot or replace the plan's nodes, at most once.
    Recover {
        remedy: Remedy,
        route: Route,
    },
    /// Waits until the plan's nodes have booted anew, and are healthy.
    AwaitReturn {
        remedy: Remedy,
    },
    /// Probes the plan's nodes, and returns those to service that pass.
    Release,
    /// A command of a site's runbook. One that only verifies is tried until it succeeds.
    Command {
        argv: Vec<String>,
        timeout: Duration,
        kind: CommandKind,
    },
    /// Tries some of the plan's nodes. That they fail is its result, and does not end the run.
    Test {
        test: Test,
        nodes: Vec<NodeName>,
    },
    /// Holds those of these nodes that have no job. One that is drained already keeps its reason.
    Borrow {
        nodes: Vec<NodeName>,
    },
    /// Tests each group of borrowed nodes, all side by side.
    Round {
        test: NodeTest,
        groups: Vec<Vec<NodeName>>,
    },
    /// Probes borrowed nodes, and leaves those that do not fail as they were found.
    GiveBack {
        nodes: Vec<NodeName>,
    },
    /// Gives the output of an attempt a second name, under which it outlives the next.
    KeepOutput {
        attempt: Attempt,
    },
    /// Looks at an attempt again, and ends it if it still hangs. The job is then held.
    Requeue {
        attempt: Attempt,
        /// What was wrong, and on which nodes.
        fault: Option<(Condition, Vec<NodeName>)>,
    },
    /// Lets the job that was held start again, with new files and on none of these nodes.
    Relaunch {
        attempt: Attempt,
        avoid: Vec<NodeName>,
    },
    /// Waits until the attempt after this one makes steps.
    AwaitSteps {
        attempt: Attempt,
    },
}

words! {
    pub enum CommandKind {
        /// It is never run again after a crash.
        Once,
        Repeatable,
        Verify,
    }
}

words! {
    /// How HyperPod is asked.
    pub enum Route {
        /// By a node's `Action:` reason, which needs no IAM permission.
        Slurm,
        Api,
    }
}

/// A node as a plan found it. A step that finds it otherwise leaves it alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub node: NodeName,
    pub instance: Option<InstanceId>,
    /// A person's hold on it, which the plan takes over.
    pub hold: Option<Captured>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    /// Adds the accounting include to the directory with this digest, where version `like` has it.
    IncludeAccounting { conf: String, like: Option<VersionId> },
    /// Completes the agent's file: with a version's settings, or else with the accounting include.
    Complete { settings: Option<VersionId> },
}
