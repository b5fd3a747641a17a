//! Reads each source on its own clock, and keeps the world up to date with them.

mod aws;
mod conf_history;
mod head;
mod jobs;
mod poll;
mod slurm;
mod suspects;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use headwarden_diagnose::Rules;
use headwarden_model::conf::Version;
use headwarden_model::hyperpod::{Cloud, ClusterRef};
use headwarden_model::world::{Source, World};
use headwarden_model::{Fault, VariantArray};
use headwarden_slurm_conf::Snapshot;
use headwarden_store::Store;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use self::conf_history::ConfHistory;
pub use self::head::runbooks::read_runbooks;
pub use self::head::slurm_conf::settled;
pub use self::jobs::records::CASUALTIES;
use self::poll::Clock;
pub use self::poll::Poller;
pub use self::slurm::slurmdbd::PRIVATE_DATA;
pub use self::suspects::SUSPECTS;
use self::suspects::Suspects;
use crate::config;
use crate::shared::{Edges, Live, Recorder, Shared, SharedWorld, Tasks};

/// Every node of a large cluster going down, twice.
const MAX_NODE_EVENTS: u32 = 10_000;

pub struct Settings {
    pub slurm_poll: Duration,
    pub aws_poll: Duration,
    pub aws_region: Option<String>,
    pub jobs: config::Jobs,
    pub rules_dir: PathBuf,
    pub runbooks_dir: PathBuf,
}

pub struct Sources {
    settings: Live<Settings>,
    world: SharedWorld,
    store: Store,
    recorder: Arc<Recorder>,
    edges: Edges,
    tasks: Tasks,
    clocks: BTreeMap<Source, Clock>,
    rules: watch::Sender<Arc<Rules>>,
    pub(crate) conf_history: ConfHistory,
    pub(crate) suspects: Suspects,
}

impl Sources {
    pub(crate) fn new(shared: &Shared, settings: Live<Settings>) -> Self {
        let Shared { world, store, recorder, edges, tasks } = shared.clone();
        Self {
            clocks: Source::VARIANTS.iter().map(|source| (*source, Clock::default())).collect(),
            rules: watch::Sender::new(Arc::new(Rules::built_in())),
            conf_history: ConfHistory::new(shared),
            suspects: Suspects::new(shared),
            settings,
            world,
            store,
            recorder,
            edges,
            tasks,
        }
    }

    /// The list of pollers. Each goes on from its source's cursor, if it has one.
    pub(crate) async fn start(self: &Arc<Self>) -> crate::error::Result<()> {
        self.spawn(head::inventory::Inventories).await?;
        self.spawn(head::rules::SiteRules::default()).await?;
        self.spawn(head::runbooks::Files).await?;
        self.spawn(head::units::UnitStates::default()).await?;
        self.spawn(head::unit_files::UnitFiles).await?;
        self.spawn(head::slurm_conf::Conf::default()).await?;
        self.spawn(head::disks::Disks).await?;
        self.spawn(head::shared_disks::Mounts).await?;
        self.spawn(head::state_dir::SavedState).await?;

        let tenants = slurm::tenures::Tenants::new(self.store.tenures().await?);
        self.spawn(slurm::controller::Controllers::new(self.cursor(Source::Controller).await?))
            .await?;
        self.spawn(slurm::controller_log::Log::new(self.cursor(Source::ControllerLog).await?))
            .await?;
        self.spawn(slurm::slurmdbd::Accounting::default()).await?;
        self.spawn(slurm::accounting_queue::Backlog).await?;
        self.spawn(slurm::nodes::NodeStates::new(self.cursor(Source::Nodes).await?, tenants))
            .await?;
        self.spawn(slurm::node_details::Details).await?;

        let running = self.store.running_jobs().await?;
        self.spawn(jobs::queue::Jobs).await?;
        self.spawn(jobs::history::History::new(self.cursor(Source::JobHistory).await?, running))
            .await?;
        self.spawn(jobs::output::Follower::new(self.cursor(Source::JobOutput).await?)).await?;

        self.spawn(aws::sagemaker::Clusters::new(self.cursor(Source::Sagemaker).await?)).await?;
        self.spawn(aws::sagemaker_nodes::Instances::new(
            self.cursor(Source::SagemakerNodes).await?,
        ))
        .await?;
        self.spawn(aws::cluster_events::Events(self.cursor(Source::ClusterEvents).await?)).await?;
        self.spawn(aws::lifecycle_logs::Logs::new(self.cursor(Source::LifecycleLogs).await?))
            .await?;
        self.spawn(aws::lifecycle_streams::Samples::default()).await?;
        self.spawn(aws::health_logs::Reports(self.cursor(Source::HealthLogs).await?)).await?;
        self.spawn(aws::controller_streams::Reader::new(
            self.cursor(Source::ControllerStreams).await?,
        ))
        .await?;
        self.spawn(aws::offerings::Surveys::default()).await
    }

    async fn cursor<T>(&self, source: Source) -> crate::error::Result<T>
    where
        T: DeserializeOwned + Default + Send + Unpin + 'static,
    {
        Ok(self.store.cursor(&source.to_string()).await?.unwrap_or_default())
    }

    fn world(&self) -> World {
        self.world.get()
    }

    /// The built-in rules and the site's.
    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.rules.borrow().clone()
    }

    pub(crate) async fn conf_on_disk(&self) -> Result<Snapshot, Fault> {
        self.edges.host.read_conf(&Snapshot::default()).await
    }

    /// AWS, and the cluster to ask it about.
    pub(crate) fn aws(&self) -> Result<(&dyn Cloud, ClusterRef), Fault> {
        let cloud = self.edges.cloud.as_deref().ok_or(Fault::off("aws.enabled is false"))?;
        let world = self.world.borrow();
        let cluster =
            world.hyperpod().cloned().ok_or_else(|| match world.inventory.status.is_off() {
                true => Fault::off("not a HyperPod cluster"),
                false => Fault::unreachable(
                    "the cluster's name is unknown until resource_config.json can be read",
                ),
            })?;
        let region = self.settings.get().aws_region.clone().unwrap_or(cluster.region);
        Ok((cloud, ClusterRef { region, ..cluster }))
    }
}

/// The version that says where Slurm's daemons and files are.
pub(crate) fn client_config(world: &World) -> Result<&Version, Fault> {
    let none = || {
        Fault::unreachable(format!(
            "no usable {} has been seen yet",
            world.site.slurm_conf.display()
        ))
    };
    world.usable_conf().map(|version| &**version).ok_or_else(none)
}

fn no_controller() -> Fault {
    Fault::unreachable("the controller does not answer")
}
