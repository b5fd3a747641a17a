//! Probes compute nodes, when asked and when there is a reason, and keeps what it finds.

mod gather;
mod keep;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use headwarden_decide::probes::Watch;
use headwarden_decide::runbooks::{BadParams, find_nodes};
use headwarden_model::host::Host;
use headwarden_model::node::{FailedGpu, Occasion, Probe};
use headwarden_model::world::World;
use headwarden_model::{Fault, NodeName};
use headwarden_probe::{SiteCheck, SiteChecks};
use headwarden_slurm_conf::hostlist::MAX_HOSTS;
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::error::{self, Error};
use crate::shared::{Edges, Live, Recorder, Shared, SharedWorld, Tasks};
use crate::sources::Sources;

pub struct Settings {
    /// For one node's answer.
    pub timeout: Duration,
    pub checks_dir: PathBuf,
    pub poll: Duration,
}

pub struct Probes {
    settings: Live<Settings>,
    world: SharedWorld,
    recorder: Arc<Recorder>,
    edges: Edges,
    tasks: Tasks,
    sources: Arc<Sources>,
    /// A node has one probe at a time.
    in_flight: watch::Sender<BTreeSet<NodeName>>,
    /// Held from reading the nodes' records to storing new ones.
    failed_gpus: Mutex<Vec<FailedGpu>>,
}

pub async fn read_checks(host: &dyn Host, dir: &Path) -> Result<SiteChecks, Fault> {
    let files = host.trusted_files(dir).await?;
    Ok(files
        .into_iter()
        .map(|(name, text)| (name.clone(), SiteCheck::parse(&name, text)))
        .collect())
}

impl Probes {
    pub(crate) async fn load(
        shared: &Shared,
        settings: Live<Settings>,
        sources: Arc<Sources>,
    ) -> error::Result<Self> {
        let Shared { world, store, recorder, edges, tasks } = shared.clone();
        let failed_gpus = Mutex::new(store.cursor(keep::FAILED_GPUS).await?.unwrap_or_default());
        Ok(Self {
            settings,
            world,
            recorder,
            edges,
            tasks,
            sources,
            in_flight: watch::Sender::default(),
            failed_gpus,
        })
    }

    /// Probes the nodes of a host list, or `all`, for a person. Returns their names.
    pub async fn request(self: &Arc<Self>, list: &str) -> error::Result<BTreeSet<NodeName>> {
        let world = self.world.get();
        let Some(all) = world.nodes.last() else {
            return Err(Error::Unavailable(
                "Slurm's nodes cannot be read; see \"headwarden status\"".into(),
            ));
        };
        let nodes = match list.trim() {
            "all" => all.keys().cloned().collect(),
            list => find_nodes(&world, "nodes", list, MAX_HOSTS)
                .map_err(|BadParams(why)| Error::Invalid(why))?,
        };
        self.probe(nodes.iter().cloned().collect(), Occasion::Request).await;
        Ok(nodes)
    }

    pub(crate) async fn probe(
        self: &Arc<Self>,
        nodes: Vec<NodeName>,
        occasion: Occasion,
    ) -> BTreeMap<NodeName, Probe> {
        // A caller who gives up must not leave a job of ours behind.
        let work = self.clone().probe_each_once(nodes.clone(), occasion);
        let _ = tokio::spawn(self.tasks.supervised(work)).await;
        let health = self.world.borrow().node_health.clone();
        nodes
            .into_iter()
            .filter_map(|node| Some((node.clone(), health.get(&node)?.latest.clone()?)))
            .collect()
    }

    async fn probe_each_once(self: Arc<Self>, mut nodes: Vec<NodeName>, occasion: Occasion) {
        while !nodes.is_empty() {
            let mut claimed = Vec::new();
            self.in_flight.send_modify(|all| {
                claimed.extend(nodes.extract_if(.., |node| all.insert(node.clone())))
            });
            if !claimed.is_empty() {
                self.keep(self.gather(&claimed, occasion).await).await;
                self.in_flight.send_modify(|all| *all = &*all - &BTreeSet::from_iter(claimed));
            }
            let _ = self
                .in_flight
                .subscribe()
                .wait_for(|all| nodes.iter().all(|node| !all.contains(node)))
                .await;
            // The probe that was in the way began too early to count, unless it has just met a hang.
            let world = self.world.get();
            nodes.retain(|node| !has_just_hung(&world, node));
        }
    }

    pub(crate) async fn keep_watching(self: Arc<Self>) {
        let (mut watch, mut changes) = (Watch::default(), self.world.subscribe());
        let news = |world: &World| (world.nodes.status.read_at, world.casualties.last().cloned());
        loop {
            let world = self.world.get();
            let (seen, due) = (news(&world), watch.due(&world));
            drop(world);
            join_all(due.into_iter().map(|(occasion, nodes)| self.probe(nodes, occasion))).await;
            let _ =
                timeout(self.settings.get().poll, changes.wait_for(|world| news(world) != seen))
                    .await;
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.settings.get().timeout
    }
}

fn has_just_hung(world: &World, node: &NodeName) -> bool {
    let latest = world.node_health.get(node).and_then(|health| health.latest.as_ref());
    latest.is_some_and(|probe| probe.findings.iter().any(|finding| finding.is_hang))
}
