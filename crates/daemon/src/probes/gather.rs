//! Sends the probe to the nodes, and judges what comes back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, stream};
use headwarden_decide::facts::probes::is_under_test;
use headwarden_decide::probes::{Peers, Routes, Taken};
use headwarden_diagnose::mask;
use headwarden_model::node::{Occasion, Probe, ProbeFinding};
use headwarden_model::slurm::{Access, Launch, Launched};
use headwarden_model::world::{Source, World};
use headwarden_model::{Captured, Cause, Fault, NodeName};
use headwarden_probe::{Context, Norm, Reading, SiteChecks, judge, probe_script};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, timeout};

use super::{Probes, read_checks};
use crate::sources::client_config;

/// srun has a thread and a socket for each.
const NODES_PER_SRUN: usize = 128;
const SRUNS_AT_ONCE: usize = 64;

/// Only jobs of our own, one to a node, can queue this long.
const TIME_TO_START: Duration = Duration::from_secs(90);

/// Stands for a job where there may be one.
const SOME_JOB: &[u64] = &[0];

/// One probe of many nodes.
struct Sweep<'a> {
    probes: &'a Probes,
    world: &'a World,
    routes: &'a Routes<'a>,
    peers: &'a Peers,
    site: &'a SiteChecks,
    started: Instant,
}

fn unseen(finding: ProbeFinding) -> Reading {
    Reading { findings: vec![finding], ..Reading::default() }
}

impl Probes {
    pub(super) async fn gather(
        &self,
        nodes: &[NodeName],
        occasion: Occasion,
    ) -> Vec<(NodeName, Taken)> {
        let (at, dir) = (Timestamp::now(), self.settings.get().checks_dir.clone());
        let site = read_checks(&*self.edges.host, &dir).await;
        let site = site.unwrap_or_else(|fault| [("directory".to_owned(), Err(fault))].into());
        let world = self.fresh_world(nodes).await;
        let (routes, peers) = (Routes::of(&world), Peers::of(&world));

        let (mut readings, mut by_access) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for node in nodes {
            match routes.to(node) {
                Ok(access) => by_access.entry(access).or_default().push(node.clone()),
                Err(why) => readings.push((node.clone(), false, unseen(why))),
            }
        }
        let sweep = Sweep {
            probes: self,
            world: &world,
            routes: &routes,
            peers: &peers,
            site: &site,
            started: Instant::now(),
        };
        let mut launches = Vec::new();
        for (access, nodes) in &by_access {
            // A job starts on all its nodes or on none.
            let size = if matches!(access, Access::OwnJob { .. }) { 1 } else { NODES_PER_SRUN };
            launches.extend(nodes.chunks(size).map(|group| sweep.launch(access, group)));
        }
        readings.extend(stream::iter(launches).buffer_unordered(SRUNS_AT_ONCE).concat().await);
        compare_with_peers(&world, &peers, &mut readings);

        let taken = |(node, as_job_user, reading): (NodeName, bool, Reading)| {
            let Reading { mut findings, hardware, slurmd_errors, .. } = reading;
            let masked = |text: Option<Captured>| text.map(|it| Captured::new(mask(it.reveal())));
            findings.iter_mut().for_each(|it| it.evidence = masked(it.evidence.take()));
            let taken = Taken {
                instance: peers.instance(&node).cloned(),
                probe: Probe {
                    at,
                    occasion,
                    as_job_user,
                    findings,
                    slurmd_errors: masked(slurmd_errors),
                },
                hardware: Some(hardware).filter(|it| !as_job_user && !it.boot.is_empty()),
                is_in_service: world.node(&node).is_some_and(|it| !it.is_out_of_service()),
            };
            (node, taken)
        };
        readings.into_iter().map(taken).collect()
    }

    /// The routes go by which nodes are drained, and by whose jobs are on them.
    async fn fresh_world(&self, nodes: &[NodeName]) -> World {
        self.sources.refresh_nodes().await;
        let world = self.world.get();
        let routes = Routes::of(&world);
        if nodes.iter().any(|node| {
            routes.to(node).is_err() && routes.jobs(node).is_some_and(|it| !it.is_empty())
        }) {
            let _ = timeout(self.timeout() / 5, self.sources.refresh(Source::JobHistory)).await;
        }
        self.world.get()
    }
}

impl Sweep<'_> {
    /// With each reading goes whether it was taken as a job's user.
    async fn launch(&self, access: &Access, nodes: &[NodeName]) -> Vec<(NodeName, bool, Reading)> {
        let (began, as_job_user) = (Timestamp::now(), matches!(access, Access::InJob { .. }));
        let launched = self.srun(access, nodes, as_job_user).await;
        let ended = Timestamp::now();
        let reading = |node: &NodeName| match &launched {
            Err(fault) => {
                let finding = ProbeFinding::unknown(
                    Cause::SlurmNodeDown,
                    "not-seen",
                    "the probe could not be sent",
                );
                unseen(finding.quoting(fault.in_full()))
            }
            Ok(Launched { printed, complaints }) => match printed.get(node) {
                Some(printed) => judge(printed, &self.context(node, as_job_user, began, ended)),
                None => unseen(no_answer(access, complaints)),
            },
        };
        nodes.iter().map(|node| (node.clone(), as_job_user, reading(node))).collect()
    }

    async fn srun(
        &self,
        access: &Access,
        nodes: &[NodeName],
        as_job_user: bool,
    ) -> Result<Launched, Fault> {
        if self.started.elapsed() > TIME_TO_START {
            return Err(Fault::failed("too many nodes were ahead of it; probe fewer at once"));
        }
        let (conf, timeout) = (client_config(self.world)?, self.probes.timeout());
        let log = conf.config.get("SlurmdLogFile").unwrap_or_default();
        // The site's commands may hold secrets.
        let site = if as_job_user { &SiteChecks::new() } else { self.site };
        let script = probe_script(timeout * 2 / 3, log, site);
        let launch =
            Launch { access, nodes, script: &script, parcel: &[], timeout, is_parallel: false };
        self.probes.edges.slurm.launch(conf, launch).await
    }

    fn context(
        &self,
        node: &NodeName,
        as_job_user: bool,
        began: Timestamp,
        ended: Timestamp,
    ) -> Context<'_> {
        let is_loaded_by_us = self.world.node(node).is_some_and(|it| is_under_test(self.world, it));
        let jobs = self.routes.jobs(node).filter(|_| !is_loaded_by_us);
        // The list was being made for a moment before it was published.
        let listed = self.world.jobs.status.read_at.filter(|_| jobs.is_some());
        let listed_ago = listed.map(|at| ended.duration_since(at) + SignedDuration::from_secs(1));
        Context {
            expected: self.peers.devices(node),
            earlier: self.world.node_health.get(node).and_then(|it| it.hardware.as_ref()),
            as_job_user,
            jobs: jobs.unwrap_or(SOME_JOB),
            listed_ago: listed_ago.unwrap_or(SignedDuration::MAX),
            during: began..=ended,
            site: self.site,
        }
    }
}

fn no_answer(access: &Access, complaints: &str) -> ProbeFinding {
    let finding = match access {
        _ if complaints.to_lowercase().contains("prolog") => {
            ProbeFinding::unknown(Cause::SlurmProlog, "not-seen", "the site's Prolog fails there")
        }
        Access::OwnJob { .. } if complaints.contains("Unable to allocate") => {
            ProbeFinding::unknown(
                Cause::SlurmNodeDown,
                "not-seen",
                "Slurm would not give it to a job of ours just now",
            )
        }
        _ => ProbeFinding::unknown(
            Cause::SlurmNodeDown,
            "no-answer",
            "its slurmd did not start the probe",
        )
        .hang(),
    };
    finding.quoting(complaints)
}

/// The peers are those of this probe, and the others that root has seen in the last day.
fn compare_with_peers(world: &World, peers: &Peers, readings: &mut [(NodeName, bool, Reading)]) {
    let is_trusted =
        |as_job_user: bool, reading: &Reading| !as_job_user && !reading.hardware.boot.is_empty();
    let is_recent =
        |probe: &Probe| world.now.duration_since(probe.at) < SignedDuration::from_hours(24);
    let recent =
        world.node_health.iter().filter(|(_, it)| it.latest.as_ref().is_some_and(is_recent));
    let mut known =
        BTreeMap::from_iter(recent.filter_map(|(node, it)| Some((node, it.hardware.as_ref()?))));
    let fresh =
        readings.iter().filter(|(_, as_job_user, reading)| is_trusted(*as_job_user, reading));
    known.extend(fresh.map(|(node, _, reading)| (node, &reading.hardware)));

    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    known
        .into_iter()
        .for_each(|(node, hardware)| by_kind.entry(peers.kind(node)).or_default().push(hardware));
    let mounts = world.shared_disks.last().into_iter().flat_map(|disks| disks.keys());
    let mounts = BTreeSet::from_iter(mounts.map(|point| point.to_string_lossy().into_owned()));
    let norms =
        BTreeMap::from_iter(by_kind.into_iter().map(|(kind, all)| (kind, Norm::of(&all, &mounts))));
    for (node, as_job_user, reading) in readings {
        let kind = peers.kind(node).filter(|_| is_trusted(*as_job_user, reading));
        if let Some(norm) = kind.and_then(|kind| norms.get(&Some(kind))) {
            norm.compare(reading);
        }
    }
}
