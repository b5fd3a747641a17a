//! The streams of the health monitoring agent and of deep health checks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use headwarden_decide::hyperpod::health_reports::{self, MEMORY, REPORTS};
use headwarden_model::hyperpod::{Detection, LogSearch, Remedy};
use headwarden_model::slurm::Start;
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Event, EventKind, Fault, InstanceId, SubjectKind};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::pages;
use crate::error::store_fault;
use crate::sources::{MAX_NODE_EVENTS, Poller, Sources, client_config};

/// An event may arrive some minutes after its timestamp.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// Of each kind of stream, in one poll.
const MOST_READ: usize = 20_000;

/// A GPU that repeats its complaint all day must not fill the store.
const MOST_STORED: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    read_to: Option<Timestamp>,
    detections: Vec<Detection>,
}

pub struct Reports(pub Cursor);

impl Poller for Reports {
    type Value = Vec<Detection>;
    const SOURCE: Source = Source::HealthLogs;
    // It shares a quota with the lifecycle logs, which others wait for.
    const NEEDS: &[Source] =
        &[Source::Inventory, Source::Controller, Source::SagemakerNodes, Source::LifecycleLogs];

    fn slot(world: &mut World) -> &mut Observation<Vec<Detection>> {
        &mut world.health_logs
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().aws_poll * 2
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Vec<Detection>, Fault> {
        let ((cloud, cluster), now) = (sources.aws()?, Timestamp::now());
        let start = self.0.read_to.map_or(now - MEMORY, |at| at.clamp(now - MEMORY, now) - OVERLAP);
        let mut reports = Vec::new();
        for (streams, phrases) in REPORTS {
            let search = LogSearch { streams, start, phrases, newest_first: true };
            reports.extend(pages::search(cloud, &cluster, &search, MOST_READ).await?);
        }
        reports.sort_by_key(|report| report.time);

        let (rules, world) = (sources.rules(), sources.world());
        let findings = Vec::from_iter(reports.iter().map(|it| rules.health_report(&it.message)));
        let newest = reports.iter().zip(&findings).skip(reports.len().saturating_sub(MOST_STORED));
        let events = Vec::from_iter(newest.map(|(report, finding)| {
            let subject =
                health_reports::instance(report).map(|id| SubjectKind::Instance.called(id));
            let subject = subject.unwrap_or_else(|| world.whole_cluster());
            Event::new(
                EventKind::HealthReported,
                report.time,
                Self::SOURCE,
                subject,
                format!("a health report: {}", finding.summary),
            )
            .keyed(format!("{}/{}", cluster.id, report.id))
            .quoting(finding.evidence.clone())
        }));

        let mut detections = self.0.detections.clone();
        let to_reboot = detections.iter().filter(|it| it.remedy == Remedy::Reboot);
        let to_reboot = to_reboot.filter_map(|it| it.instance.clone());
        let suspects =
            to_reboot.chain(reports.iter().filter_map(health_reports::instance)).collect();
        let revived = revivals(sources, &world, &suspects, start).await?;
        let is_over = |it: &Detection| {
            let revived = it.instance.as_ref().and_then(|id| revived.get(id)).copied();
            health_reports::is_over(&world, it, revived)
        };
        // A new instance can report before it is listed, so its absence is given time to prove itself.
        let is_kept = |it: &Detection| {
            !is_over(it) || (it.remedy == Remedy::Replace && now.duration_since(it.at) < OVERLAP)
        };
        detections.retain(is_kept);
        for (report, finding) in reports.iter().zip(findings) {
            health_reports::follow(&mut detections, report, finding);
            detections.pop_if(|it| !is_kept(it));
        }

        let cursor = Cursor { read_to: Some(now), detections };
        if !events.is_empty() || cursor.detections != self.0.detections {
            sources
                .recorder
                .record_up_to(&events, Self::SOURCE, &cursor)
                .await
                .map_err(store_fault)?;
        }
        self.0 = cursor;
        Ok(self.0.detections.clone())
    }
}

/// When the node of each of these instances last booted, or returned to service since `start`.
async fn revivals(
    sources: &Sources,
    world: &World,
    instances: &BTreeSet<InstanceId>,
    start: Timestamp,
) -> Result<BTreeMap<InstanceId, Timestamp>, Fault> {
    let mut names = if instances.is_empty() { BTreeMap::new() } else { world.node_names() };
    names.retain(|id, _| instances.contains(id));
    let nodes = Vec::from_iter(names.values().cloned());
    let (Ok(conf), false) = (client_config(world), nodes.is_empty()) else {
        return Ok(BTreeMap::new());
    };
    // Without an answer the fault stands, and the next poll asks again.
    let mut revived = match world.answering() {
        Ok(_) => {
            sources.edges.slurm.start_times(conf, Start::Boot, &nodes).await.unwrap_or_default()
        }
        Err(_) => BTreeMap::new(),
    };
    let events = sources.store.events_of_nodes(&nodes, start, world.now, MAX_NODE_EVENTS).await;
    let is_return = |event: &Event| event.kind == EventKind::NodeReturned;
    for event in events.map_err(store_fault)?.into_iter().filter(is_return) {
        let at = revived.entry(event.subject.id.into()).or_insert(event.time);
        *at = event.time.max(*at);
    }
    Ok(names.into_iter().filter_map(|(id, name)| Some((id, *revived.get(&name)?))).collect())
}
