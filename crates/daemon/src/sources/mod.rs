//! One poller for each [`Source`](headwarden_model::Source).

mod backup;
mod cluster_events;
mod conf;
mod controller;
mod controller_log;
mod controller_streams;
mod fleet;
mod health_logs;
mod host;
mod job_history;
mod job_output;
mod lifecycle;
mod node_details;
mod nodes;
mod offerings;
mod pages;
mod reasons;
mod rules;
mod runbooks;
mod sagemaker;
mod silence;
mod slurm;
mod storage;
mod streams;
mod tenures;

use std::sync::Arc;

use headwarden_model::{Cloud, ClusterRef, Fault, Source, Version, World};
use serde::de::DeserializeOwned;

pub(crate) use conf::settled;

use crate::{Daemon, Result};

pub(crate) async fn start(daemon: &Arc<Daemon>) -> Result<()> {
    daemon.start_polling(host::Inventories).await?;
    daemon.start_polling(rules::SiteRules::default()).await?;
    daemon.start_polling(host::UnitStates::default()).await?;
    daemon.start_polling(host::Disks).await?;
    daemon.start_polling(storage::Shared).await?;
    daemon.start_polling(storage::SavedState).await?;
    daemon.start_polling(node_details::Details).await?;
    daemon.start_polling(host::Hazards).await?;
    daemon.start_polling(runbooks::Files).await?;
    daemon.start_polling(slurm::Backlog).await?;
    daemon.start_polling(backup::Backups::default()).await?;
    daemon.start_polling(conf::Conf::default()).await?;
    daemon
        .start_polling(controller::Controllers::new(cursor(daemon, Source::Controller).await?))
        .await?;
    daemon
        .start_polling(controller_log::Log::new(cursor(daemon, Source::ControllerLog).await?))
        .await?;
    daemon.start_polling(slurm::Accounting::default()).await?;
    daemon.start_polling(slurm::Jobs).await?;
    let history = job_history::History::new(
        cursor(daemon, Source::JobHistory).await?,
        daemon.store.running_jobs().await?,
    );
    daemon.start_polling(history).await?;
    daemon
        .start_polling(job_output::Follower::new(cursor(daemon, Source::JobOutput).await?))
        .await?;
    let tenants = tenures::Tenants::new(daemon.store.tenures().await?);
    daemon
        .start_polling(nodes::NodeStates::new(cursor(daemon, Source::Nodes).await?, tenants))
        .await?;
    daemon
        .start_polling(sagemaker::Clusters::new(cursor(daemon, Source::Sagemaker).await?))
        .await?;
    daemon
        .start_polling(fleet::Instances::new(cursor(daemon, Source::SagemakerNodes).await?))
        .await?;
    daemon
        .start_polling(lifecycle::Logs::new(cursor(daemon, Source::LifecycleLogs).await?))
        .await?;
    daemon
        .start_polling(cluster_events::Events(cursor(daemon, Source::ClusterEvents).await?))
        .await?;
    daemon.start_polling(health_logs::Reports(cursor(daemon, Source::HealthLogs).await?)).await?;
    let read_to = cursor(daemon, Source::ControllerStreams).await?;
    daemon.start_polling(controller_streams::Reader { read_to }).await?;
    daemon.start_polling(streams::Samples::default()).await?;
    daemon.start_polling(offerings::Surveys::default()).await
}

async fn cursor<T: DeserializeOwned + Default + Send + Unpin + 'static>(
    daemon: &Daemon,
    source: Source,
) -> Result<T> {
    Ok(daemon.store.cursor(&source.to_string()).await?.unwrap_or_default())
}

/// The version that says where Slurm's daemons and files are.
pub(crate) fn via(world: &World) -> std::result::Result<&Version, Fault> {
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

impl Daemon {
    /// AWS, and the cluster to ask it about.
    pub(crate) fn aws(&self) -> std::result::Result<(&dyn Cloud, ClusterRef), Fault> {
        let cloud = self.edges.cloud.as_deref().ok_or(Fault::off("aws.enabled is false"))?;
        let world = self.world.borrow();
        let cluster =
            world.hyperpod().cloned().ok_or_else(|| match world.inventory.sight.is_off() {
                true => Fault::off("not a HyperPod cluster"),
                false => Fault::unreachable(
                    "the cluster's name is unknown until resource_config.json can be read",
                ),
            })?;
        let region = self.config.aws.region.clone().unwrap_or(cluster.region);
        Ok((cloud, ClusterRef { region, ..cluster }))
    }
}
