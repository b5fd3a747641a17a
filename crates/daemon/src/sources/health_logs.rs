//! The streams of the health monitoring agent and of deep health checks.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_decide::checks::is_listed;
use headwarden_decide::detections::{self, MEMORY, REPORTS};
use headwarden_model::{
    Call, Detection, Event, Fault, InstanceId, LogSearch, NodeName, Observation, Source,
    SubjectKind, World,
};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::pages;
use crate::node_events::{MAX_NODE_EVENTS, is_return};
use crate::poll::Poller;
use crate::{Daemon, store_fault};

/// An event may arrive some minutes after its timestamp.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

const MOST_PAGES: usize = 8;

/// A GPU that repeats its complaint all day must not fill the store.
const MOST_REPORTS: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    read_to: Option<Timestamp>,
    detections: Vec<Detection>,
}

pub struct Reports(pub Cursor);

impl Poller for Reports {
    type Value = Vec<Detection>;
    const SOURCE: Source = Source::HealthLogs;

    fn slot(world: &mut World) -> &mut Observation<Vec<Detection>> {
        &mut world.detections
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.aws.poll * 2
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Vec<Detection>, Fault> {
        let ((cloud, cluster), now) = (daemon.aws()?, Timestamp::now());
        let start = self.0.read_to.map_or(now - MEMORY, |at| at.clamp(now - MEMORY, now) - OVERLAP);
        let mut reports = Vec::new();
        for (streams, phrase) in REPORTS {
            let search = LogSearch { streams, start, phrase: Some(phrase), newest_first: true };
            let read = |token: Option<String>| {
                let (cluster, search) = (&cluster, &search);
                async move { cloud.search_logs(cluster, search, token.as_deref()).await }
            };
            reports.extend(pages::newest(Call::FilterLogEvents, MOST_PAGES, read).await?);
        }
        reports.sort_by_key(|report| report.time);
        reports.drain(..reports.len().saturating_sub(MOST_REPORTS));

        let (rules, world) = (daemon.rules(), daemon.world());
        let (mut detections, mut events) = (self.0.detections.clone(), Vec::new());
        let (names, returns) = match detections.is_empty() && reports.is_empty() {
            true => Default::default(),
            false => nodes_of(daemon, &world, start).await?,
        };
        let is_listed = |id: &InstanceId| is_listed(&world, id) == Some(true);
        for report in &reports {
            let (finding, instance) =
                (rules.health_report(&report.message), detections::instance(report));
            let is_watched = world.nodes.sight.is_fresh()
                && self.0.read_to.is_some()
                && now.duration_since(report.time) < OVERLAP
                && instance.as_ref().is_some_and(|id| names.contains_key(id));
            let subject = instance
                .map_or_else(|| world.whole_cluster(), |id| SubjectKind::Instance.called(id));
            let event = Event::new(
                report.time,
                Self::SOURCE,
                subject,
                format!("a health report: {}", finding.summary),
            );
            events.push(
                event
                    .keyed(format!("{}/{}", cluster.id, report.id))
                    .quoting(finding.evidence.clone()),
            );
            detections::forget(&mut detections, now, &returns, is_listed);
            detections::follow(&mut detections, report, finding, is_watched);
        }
        detections::forget(&mut detections, now, &returns, is_listed);

        let cursor = Cursor { read_to: Some(now), detections };
        if !events.is_empty() || cursor.detections != self.0.detections {
            daemon.record_up_to(&events, Self::SOURCE, &cursor).await.map_err(store_fault)?;
        }
        self.0 = cursor;
        Ok(self.0.detections.clone())
    }
}

/// Each instance's name in Slurm, and when it last returned to service since `start`.
async fn nodes_of(
    daemon: &Daemon,
    world: &World,
    start: Timestamp,
) -> Result<(BTreeMap<InstanceId, NodeName>, BTreeMap<InstanceId, Timestamp>), Fault> {
    let events =
        daemon.store.node_events(start, world.now, MAX_NODE_EVENTS).await.map_err(store_fault)?;
    let by_name: BTreeMap<_, _> = events
        .iter()
        .filter(|it| is_return(it))
        .map(|it| (it.subject.id.as_str(), it.time))
        .collect();
    let names = world.node_names();
    let returns = names
        .iter()
        .filter_map(|(id, name)| Some((id.clone(), *by_name.get(name.as_ref())?)))
        .collect();
    Ok((names, returns))
}
