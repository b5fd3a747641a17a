//! Reads a sample of the failed instances' lifecycle streams, where their lines are not at hand.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use headwarden_decide::facts::provisioning::sample::{StreamWanted, streams_wanted};
use headwarden_diagnose::{Marker, marker};
use headwarden_model::hyperpod::{Cloud, ClusterRef, Page, StreamReading, StreamReadings, Streams};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Fault, InstanceId};
use tokio::time::Instant;

use super::lifecycle_logs::EVENTS_TO_DIAGNOSE;
use crate::sources::{Poller, Sources};

/// A page may be empty, and a rollback's success may stand after the failure.
const MOST_PAGES: usize = 4;

/// A stream that was missing or unfinished is read again after this many polls.
const POLLS_UNTIL_STALE: u32 = 10;

#[derive(Default)]
pub struct Samples(BTreeMap<InstanceId, Sample>);

struct Sample {
    wanted: StreamWanted,
    at: Instant,
    reading: StreamReading,
}

impl Poller for Samples {
    type Value = StreamReadings;
    const SOURCE: Source = Source::LifecycleStreams;
    const NEEDS: &[Source] =
        &[Source::Sagemaker, Source::SagemakerNodes, Source::ClusterEvents, Source::LifecycleLogs];

    fn slot(world: &mut World) -> &mut Observation<StreamReadings> {
        &mut world.lifecycle_streams
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().aws_poll
    }

    async fn poll(&mut self, sources: &Sources) -> Result<StreamReadings, Fault> {
        let ((cloud, cluster), wanted) = (sources.aws()?, streams_wanted(&sources.world()));
        self.0.retain(|_, sample| wanted.contains(&sample.wanted));
        if wanted.is_empty() {
            return Err(Fault::off("read only for a failed instance whose log is not at hand"));
        }

        let is_final = |it: &StreamReading| matches!(it, StreamReading::Failed(_, failure) if !failure.is_unfinished);
        let is_current = |it: &Sample| {
            is_final(&it.reading) || it.at.elapsed() < self.interval(sources) * POLLS_UNTIL_STALE
        };
        let due: Vec<_> = wanted
            .into_iter()
            .filter(|it| !self.0.get(&it.instance).is_some_and(is_current))
            .collect();
        // If the first is refused, the others need not ask.
        let (first, rest) = due.split_at(due.len().min(1));
        let mut fault = None;
        for batch in [first, rest] {
            let readings =
                join_all(batch.iter().map(|it| read(sources, cloud, &cluster, it))).await;
            for (wanted, reading) in batch.iter().cloned().zip(readings) {
                match reading {
                    Ok(reading) => {
                        let instance = wanted.instance.clone();
                        self.0.insert(instance, Sample { wanted, at: Instant::now(), reading });
                    }
                    Err(new) => fault = Some(new),
                }
            }
            if let Some(fault) = fault.take().filter(|_| self.0.is_empty()) {
                return Err(fault);
            }
        }
        Ok(self.0.iter().map(|(id, sample)| (id.clone(), sample.reading.clone())).collect())
    }
}

async fn read(
    sources: &Sources,
    cloud: &dyn Cloud,
    cluster: &ClusterRef,
    wanted: &StreamWanted,
) -> Result<StreamReading, Fault> {
    for group in &wanted.groups {
        let stream = Streams::Lifecycle.of(group, &wanted.instance);
        if let Some(log) = tail(cloud, cluster, &stream).await?.filter(|log| !log.is_empty()) {
            let failure = sources.rules().script_failure(&log);
            return Ok(failure.map_or(StreamReading::Clean, |it| {
                StreamReading::Failed(group.clone(), it.into())
            }));
        }
    }
    Ok(StreamReading::Missing)
}

/// The end of a stream, as far back as a failure or an attempt that has not ended.
async fn tail(
    cloud: &dyn Cloud,
    cluster: &ClusterRef,
    stream: &str,
) -> Result<Option<String>, Fault> {
    let (mut events, mut token) = (Vec::<String>::new(), None);
    for _ in 0..MOST_PAGES {
        let Some(Page { items, next }) =
            cloud.stream_tail(cluster, stream, EVENTS_TO_DIAGNOSE, token.as_deref()).await?
        else {
            return Ok(None);
        };
        events.splice(..0, items);
        let markers: Vec<_> =
            events.iter().flat_map(|event| event.lines()).filter_map(marker).collect();
        let is_whole = markers.first() == Some(&Marker::Started)
            || events.len() >= EVENTS_TO_DIAGNOSE as usize;
        let has_lead = markers.contains(&Marker::Failed) || !markers.contains(&Marker::Succeeded);
        token = next;
        if token.is_none() || (is_whole && has_lead) {
            break;
        }
    }
    Ok(Some(events.iter().map(|event| event.trim_end_matches('\n')).collect::<Vec<_>>().join("\n")))
}
