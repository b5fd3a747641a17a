//! All that is known at one moment.

mod observation;
mod source;

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::observation::{Blind, Observation, ReadState, SourceStatus};
use self::source::world;
use crate::conf::{ConfDir, History, Version};
use crate::host::{Disk, Hazard, Service, SharedDisks, StateDir, Unit, Units};
use crate::hyperpod::{
    Activity, ClusterRef, ClusterWatch, Detection, Fleet, Inventory, Lifecycle, Member,
    StreamReadings, Survey,
};
use crate::incident::Incident;
use crate::job::{Attempt, Followed, HangReport, JobDetails, Look, PrivateData};
use crate::node::{Casualty, Node, NodeDetails, NodeHealth, Nodes, Suspect};
use crate::run::{Controls, Policy, Run, SiteRunbooks};
use crate::slurm::{Controller, ControllerLog, Job, Loaded, Silence, Slurmdbd};
use crate::{Fault, InstanceId, NodeName, Subject, SubjectKind};

/// What does not change while the daemon runs.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// Without its domain, as Slurm compares it.
    pub hostname: String,
    pub slurm_conf: PathBuf,
    pub root_dir: PathBuf,
    pub state_dir: PathBuf,
    /// It is the demo's cluster, and everything that reports must say so.
    pub simulated: bool,
    /// Everything is read once and nothing is kept, so there is no history to refer to.
    pub is_one_pass: bool,
    /// The cluster to look at, if this machine is not its head node.
    pub remote: Option<ClusterRef>,
}

/// A backup from before the database was begun, which the daemon has not taken by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EarlierHistory {
    pub file: PathBuf,
    pub why_not_loaded: String,
}

/// How the configuration's file stood when the daemon was last told to reload it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LastReload {
    /// Why it was refused, so that the old settings still hold.
    pub fault: Option<Fault>,
    /// The keys that have changed, and that only a start applies.
    pub awaiting_restart: Vec<&'static str>,
}

/// The API's TCP port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub address: SocketAddr,
    /// Why the daemon does not listen on it.
    pub fault: Option<Fault>,
}

world! {
    sources {
        inventory: Inventory = Inventory from Head,
        /// The rules themselves are the daemon's. This says whether they could be read.
        rules: () = Rules from Head,
        runbooks: SiteRunbooks = Runbooks from Head,
        units: Units = Units from Head,
        unit_files: Vec<Hazard> = UnitFiles from Head,
        slurm_conf: ConfDir = SlurmConf from Head,
        controller: Controller = Controller from Head,
        slurmdbd: Slurmdbd = Slurmdbd from Head,
        accounting_queue: u64 = AccountingQueue from Head,
        nodes: Nodes = Nodes from Head,
        node_details: NodeDetails = NodeDetails from Head,
        jobs: Vec<Job> = Jobs from Head,
        /// Of the history, the jobs that are still running.
        job_history: Vec<Arc<JobDetails>> = JobHistory from Head,
        job_output: Followed = JobOutput from Head,
        controller_log: ControllerLog = ControllerLog from Head,
        disks: Vec<Disk> = Disks from Head,
        shared_disks: SharedDisks = SharedDisks from Head,
        state_dir: StateDir = StateDir from Head,
        sagemaker: ClusterWatch = Sagemaker from Aws,
        sagemaker_nodes: Fleet = SagemakerNodes from Aws,
        cluster_events: Activity = ClusterEvents from Aws,
        lifecycle_logs: Lifecycle = LifecycleLogs from Aws,
        lifecycle_streams: StreamReadings = LifecycleStreams from AwsOnDemand,
        health_logs: Vec<Detection> = HealthLogs from Aws,
        /// HyperPod's last word on each job that it has lately found hung.
        controller_streams: BTreeMap<u64, HangReport> = ControllerStreams from Aws,
        offerings: Survey = Offerings from AwsOnDemand,
        backup: Option<EarlierHistory> = Backup from Head,
    }
    others {
        pub now: Timestamp,
        pub site: Arc<Site>,
        /// `None` until the API has tried it.
        pub port: Option<Port>,
        /// The files with a secret that other users can read. `None` until they have been looked at.
        pub exposed_secrets: Option<Arc<[PathBuf]>>,
        /// The databases that were set aside, and that nobody has taken away yet.
        pub corrupt_databases: Arc<[PathBuf]>,
        pub history: History,
        pub last_reload: Arc<LastReload>,
        /// What slurmdbd was last known to hide from users.
        pub private_in_accounting: Option<PrivateData>,
        pub policy: Arc<Policy>,
        pub controls: Arc<Controls>,
        /// Those that are running, and those that changed something within [`MEMORY`](crate::run::MEMORY), oldest first.
        pub runs: Arc<[Arc<Run>]>,
        /// The open ones, and those that were dismissed and still hold, as of the last review.
        pub incidents: Arc<[Arc<Incident>]>,
        /// The oldest first.
        pub suspects: Arc<[Suspect]>,
        /// It may be of a node that has left, or of an instance that has been replaced.
        pub node_health: Arc<BTreeMap<NodeName, Arc<NodeHealth>>>,
        /// The latest few, oldest first.
        pub casualties: Arc<[Casualty]>,
        /// The latest at each job that runs or has just ended.
        pub looks: Arc<BTreeMap<Attempt, Arc<Look>>>,
        /// The report's repeat offenders, as of its last ranking.
        pub offenders: Arc<[NodeName]>,
        /// A run is changing the head node, which may be half way between two good states.
        pub repairing: bool,
    }
}

impl World {
    pub fn hyperpod(&self) -> Option<&ClusterRef> {
        self.site.remote.as_ref().or(self.inventory.last().map(|inventory| &inventory.cluster))
    }

    pub fn cluster_name(&self) -> Option<&str> {
        let from_hyperpod = self.hyperpod().map(|cluster| cluster.name.as_str());
        from_hyperpod.or_else(|| self.usable_conf()?.config.get("ClusterName"))
    }

    /// As it was last read.
    pub fn node(&self, name: &NodeName) -> Option<&Node> {
        Some(self.nodes.last()?.get(name)?)
    }

    /// What probes and tests have shown of the instance that a node has now.
    pub fn health_of(&self, name: &NodeName) -> Option<&NodeHealth> {
        let health = self.node_health.get(name)?;
        let is_present = |instance: &InstanceId| {
            self.member(name).is_none_or(|member| member.instance == *instance)
        };
        health.instance.as_ref().is_none_or(is_present).then_some(health)
    }

    /// The instances that Slurm knows, by name.
    pub fn members_by_node(&self) -> BTreeMap<NodeName, &Member> {
        self.members_of(self.usable_conf().into_iter().flat_map(|it| it.addresses().keys()))
    }

    /// The instances of these nodes. They are joined on the address, since a name need not show it.
    pub fn members_of<'a>(
        &self,
        nodes: impl IntoIterator<Item = &'a NodeName>,
    ) -> BTreeMap<NodeName, &Member> {
        let Some((conf, inventory)) = self.usable_conf().zip(self.inventory.last()) else {
            return BTreeMap::new();
        };
        let members: HashMap<_, _> = inventory.members.iter().map(|it| (&it.address, it)).collect();
        let member = |node| members.get(conf.addresses().get(node)?).copied();
        nodes.into_iter().filter_map(|node| Some((node.clone(), member(node)?))).collect()
    }

    pub fn member(&self, node: &NodeName) -> Option<&Member> {
        let address = self.usable_conf()?.addresses().get(node)?;
        self.inventory.last()?.members.iter().rfind(|member| member.address == *address)
    }

    /// Each instance's name in Slurm.
    pub fn node_names(&self) -> BTreeMap<InstanceId, NodeName> {
        self.members_by_node().into_iter().map(|(node, it)| (it.instance.clone(), node)).collect()
    }

    pub fn instances_by_node(&self) -> BTreeMap<NodeName, InstanceId> {
        self.members_by_node().into_iter().map(|(node, it)| (node, it.instance.clone())).collect()
    }

    pub fn running_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().map(|run| &**run).filter(|run| !run.state.is_final())
    }

    /// This machine and the other controllers, without their domains.
    pub fn heads(&self) -> Vec<&str> {
        let controllers = self.usable_conf().map(|version| version.config.controllers());
        let heads = controllers.into_iter().flatten().chain([&*self.site.hostname, "localhost"]);
        heads.filter_map(|head| head.split('.').next()).collect()
    }

    /// Whether slurm.conf means this machine by `host`.
    pub fn is_us(&self, host: &str) -> bool {
        host == "localhost" || host.split('.').next() == Some(&self.site.hostname)
    }

    pub fn head(&self) -> Subject {
        SubjectKind::Head.called(&self.site.hostname)
    }

    pub fn whole_cluster(&self) -> Subject {
        SubjectKind::Cluster.called(self.cluster_name().unwrap_or(&self.site.hostname))
    }

    /// A service's unit, if it is installed and systemd can be read.
    pub fn unit(&self, service: Service) -> Option<&Unit> {
        self.units.fresh().ok()?.get(&service)
    }

    /// munge's unit, unless Slurm is set up to do without it.
    pub fn munge(&self) -> Option<&Unit> {
        let auth = self.usable_conf().and_then(|version| version.config.get("AuthType"));
        self.unit(Service::Munge)
            .filter(|_| auth.is_none_or(|auth| auth.to_lowercase().ends_with("munge")))
    }

    /// The version on disk, if there is one that Slurm can load.
    pub fn current_conf(&self) -> Result<&Arc<Version>, Blind> {
        match self.slurm_conf.fresh()? {
            ConfDir::Present { version, rejected: None } => Ok(version),
            _ => Err(Blind),
        }
    }

    /// The best version there is for finding Slurm's daemons and files.
    pub fn usable_conf(&self) -> Option<&Arc<Version>> {
        let versions =
            [self.current_conf().ok(), self.history.loaded.as_ref(), self.history.latest.as_ref()];
        versions.into_iter().flatten().find(|version| !version.config.controllers().is_empty())
    }

    /// The stored version that the controller runs now, if it answers and runs one.
    pub fn running_conf(&self) -> Option<&Version> {
        self.controller.fresh().ok().filter(|controller| controller.answer.is_ok())?.ran.version()
    }

    /// The controller was last seen to run a config that is not stored.
    pub fn runs_unrecognised_conf(&self) -> bool {
        self.controller.last().is_some_and(|controller| controller.ran.is_unrecognised())
    }

    /// Why the controller does not answer, if it is known not to.
    pub fn silence(&self) -> Option<&Silence> {
        self.controller.fresh().ok()?.answer.as_ref().err()
    }

    /// What the controller says of itself, if it answers.
    pub fn answering(&self) -> Result<&Loaded, Blind> {
        self.controller.fresh()?.answer.as_ref().map_err(|_| Blind)
    }
}
