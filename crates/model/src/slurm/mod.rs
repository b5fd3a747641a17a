//! The controller and slurmdbd, and how to ask them.

mod controller_log;
mod launch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use headwarden_slurm_conf::{Registered, Snapshot};
use jiff::Timestamp;

pub use self::controller_log::{Burst, ControllerLog, Fatal, LoggedError};
pub use self::launch::{Access, Launch, Launched};
use crate::conf::Version;
use crate::hyperpod::Remedy;
use crate::job::{JobRef, PrivateData, Scheduler};
use crate::node::{Nodes, State};
use crate::{Captured, Fault, NodeName, words};

/// Slurm's commands.
///
/// `client_config` is the version that says how to reach the daemons, so that these work while the real
/// slurm.conf is missing or broken. The outer `Err` always means that we could not ask.
#[async_trait]
pub trait Slurm: Scheduler {
    async fn controller(&self, client_config: &Version) -> Result<Result<Loaded, NoAnswer>, Fault>;

    async fn slurmdbd(&self, client_config: &Version) -> Result<Result<(), NoAnswer>, Fault>;

    async fn nodes(&self, client_config: &Version) -> Result<Nodes, Fault>;

    /// The nodes in a reservation that is active, which their state shows only after a while, and the flags that it gives them.
    async fn reserved(&self, client_config: &Version) -> Result<Vec<(NodeName, State)>, Fault>;

    /// When each of these nodes, or its slurmd, last started, if Slurm knows.
    async fn start_times(
        &self,
        client_config: &Version,
        of: Start,
        nodes: &[NodeName],
    ) -> Result<BTreeMap<NodeName, Timestamp>, Fault>;

    async fn update_nodes(
        &self,
        client_config: &Version,
        nodes: &[NodeName],
        update: NodeUpdate<'_>,
    ) -> Result<(), Fault>;

    async fn update_job(
        &self,
        client_config: &Version,
        job: &JobRef,
        update: JobUpdate<'_>,
    ) -> Result<(), Fault>;

    /// A node that fails or hangs costs none of the others its answer.
    async fn launch(&self, client_config: &Version, launch: Launch<'_>) -> Result<Launched, Fault>;

    /// How many records the controller has yet to send to slurmdbd.
    async fn backlog(&self, client_config: &Version) -> Result<u64, Fault>;

    /// The jobs that have not ended, according to the controller.
    async fn jobs(&self, client_config: &Version) -> Result<Vec<Job>, Fault>;

    /// The same according to accounting, which knows while the controller is dead.
    async fn accounted_jobs(&self, client_config: &Version) -> Result<Vec<Job>, Fault>;

    /// Whether the controller runs exactly this slurm.conf and its includes.
    async fn runs(&self, snapshot: &Snapshot) -> Result<bool, Fault>;

    /// The files that the controller has in memory. It only works while slurm.conf is missing.
    async fn fetch_conf(&self, client_config: Option<&Version>) -> Result<Snapshot, Fault>;

    /// Has a client read the files, which finds bad syntax and unknown keys.
    async fn parse(&self, snapshot: &Snapshot) -> Result<Result<(), Captured>, Fault>;

    /// Also starts a throwaway controller on them, which finds the rest.
    async fn validate(&self, snapshot: &Snapshot) -> Result<Result<(), Captured>, Fault>;

    /// The QOS that slurmdbd has, if these files name a QOS or a TRES and it answers.
    async fn registered(&self, snapshot: &Snapshot) -> Option<Registered>;

    async fn reconfigure(&self) -> Result<(), Fault>;

    /// Tries what a user would, with the real slurm.conf.
    async fn confirm(&self, outcome: Outcome) -> Result<(), Fault>;
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Boot,
    /// A reconfigure starts it anew too.
    Slurmd,
}

/// All that we ever do to a node. None of it ends a job, as `state=down` would.
#[derive(Clone, Copy, Debug)]
pub enum NodeUpdate<'a> {
    Drain { reason: &'a str },
    HandOver(Remedy),
    Resume,
}

/// All that we ever do to a job.
#[derive(Clone, Copy, Debug)]
pub enum JobUpdate<'a> {
    /// It ends the present attempt.
    RequeueAndHold,
    Exclude(&'a [NodeName]),
    Release,
}

impl Remedy {
    /// HyperPod acts on exactly these words, and ignores any other spelling in silence.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Reboot => "Action:Reboot",
            Self::Replace => "Action:Replace",
        }
    }
}

/// What a controller says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded {
    /// The host that is acting as the controller.
    pub host: String,
    /// Changes whenever it loads its config.
    pub stamp: String,
    /// Such as 24.11.
    pub release: Option<(u8, u8)>,
    pub uses_slurmdbd: bool,
    /// Its MaxDBDMsgs, past which it drops accounting records.
    pub max_backlog: Option<u64>,
    pub private_data: PrivateData,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoAnswer {
    pub reason: NoAnswerReason,
    pub detail: Captured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoAnswerReason {
    /// The client could not get a credential, so it never asked.
    Munge,
    /// slurmdbd is there, and cannot reach its database.
    Database,
    Other,
}

/// A daemon that does not answer.
#[derive(Clone, Debug)]
pub struct Silence {
    pub answer: NoAnswer,
    /// How long it has failed for this reason.
    pub lasted: Duration,
    /// It has fallen silent again and again of late, if never for long.
    pub recurs: bool,
}

#[derive(Clone, Debug)]
pub struct Controller {
    pub answer: Result<Loaded, Silence>,
    pub ran: Ran,
    /// slurm.conf was already missing when it was asked, so its own text was looked for.
    pub asked_for_conf: bool,
}

/// What the controller ran when it last answered this process.
#[derive(Clone, Debug, Default)]
pub enum Ran {
    #[default]
    NeverAnswered,
    /// None of the stored versions.
    Unrecognised,
    Version(Arc<Version>),
}

impl Ran {
    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Version(version) => Some(version),
            Self::NeverAnswered | Self::Unrecognised => None,
        }
    }

    pub fn is_unrecognised(&self) -> bool {
        matches!(self, Self::Unrecognised)
    }
}

pub type Slurmdbd = Result<(), Silence>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub id: u64,
    /// A pending job may wait in several.
    pub partitions: Vec<String>,
    pub nodes: Vec<NodeName>,
    /// Those that it asked for by name.
    pub required: Vec<NodeName>,
    pub user: String,
    pub is_completing: bool,
    /// Slurm requeued and held it, because its prolog or its launch failed.
    pub is_held_after_failed_launch: bool,
    /// When its time is up, or for one that is completing when it ended.
    pub end: Option<Timestamp>,
}

words! {
    pub enum Outcome {
        /// Slurm's clients load slurm.conf from where users' commands look for it.
        ConfLoads,
        /// They do, and they reach the controller.
        ControllerAnswers,
        /// The controller runs exactly the files that are on disk.
        ConfIsLoaded,
        /// The controller and `sacct` both use slurmdbd.
        AccountingWorks,
    }
}
