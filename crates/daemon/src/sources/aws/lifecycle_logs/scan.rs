//! One search across the lifecycle streams, which may take many polls.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_diagnose::{Marker, marker, mask};
use headwarden_model::hyperpod::{Call, Cloud, ClusterRef, LogEvent, LogSearch, Streams};
use headwarden_model::world::Source;
use headwarden_model::{Captured, Event, EventKind, Fault, GroupName, InstanceId, SubjectKind};
use jiff::Timestamp;

use crate::error::store_fault;
use crate::sources::Sources;

/// Ends a scan whose tokens never do: 10 GB of logs.
const MAX_PAGES: usize = 10_000;

/// A page can hold 10,000, and a run's journal must not wait for them all.
const EVENTS_PER_TRANSACTION: usize = 250;

pub struct Scan {
    search: LogSearch,
    token: Option<String>,
    tokens_seen: BTreeSet<String>,
    pub began: Timestamp,
    /// How often the page at `token` has failed.
    pub failures: u32,
    pub streams: BTreeMap<InstanceId, Stream>,
}

/// What a scan saw of one instance.
pub struct Stream {
    pub group: GroupName,
    pub last_line: Timestamp,
    pub last_start: Option<Timestamp>,
    /// How its last finished attempt ended.
    pub ending: Option<(Timestamp, Marker)>,
    /// It has lines that were not stored before.
    pub has_grown: bool,
}

impl Scan {
    pub fn new(search: LogSearch) -> Self {
        let (token, tokens_seen, streams) = Default::default();
        Self { search, token, tokens_seen, began: Timestamp::now(), failures: 0, streams }
    }

    /// `false` after the last page.
    pub async fn read_page(
        &mut self,
        sources: &Sources,
        cloud: &dyn Cloud,
        cluster: &ClusterRef,
    ) -> Result<bool, Fault> {
        let page = cloud.search_logs(cluster, &self.search, self.token.as_deref()).await?;
        for events in page.items.chunks(EVENTS_PER_TRANSACTION) {
            self.store(sources, cluster, events).await.map_err(store_fault)?;
        }
        self.token = page.next;
        match &self.token {
            Some(token)
                if !self.tokens_seen.insert(token.clone())
                    || self.tokens_seen.len() > MAX_PAGES =>
            {
                Err(Fault::endless(Call::FilterLogEvents))
            }
            token => Ok(token.is_some()),
        }
    }

    async fn store(
        &mut self,
        sources: &Sources,
        cluster: &ClusterRef,
        events: &[LogEvent],
    ) -> headwarden_store::Result<()> {
        let mut transaction = sources.store.begin().await?;
        for LogEvent { id, stream, time, message } in events {
            let Some((group, instance)) = Streams::Lifecycle.writer(stream) else { continue };
            let markers: Vec<_> = message.lines().filter_map(marker).collect();
            let (kind, what) = match markers.last() {
                Some(Marker::Started) => (EventKind::ScriptStarted, "started its lifecycle script"),
                Some(Marker::Succeeded) => {
                    (EventKind::ScriptSucceeded, "finished its lifecycle script")
                }
                Some(Marker::Failed) => (EventKind::ScriptFailed, "failed its lifecycle script"),
                None => (EventKind::ScriptLogged, "logged"),
            };
            let summary = format!("{instance} {what}");
            let event = Event::new(
                kind,
                *time,
                Source::LifecycleLogs,
                SubjectKind::Instance.called(&instance),
                summary,
            )
            .keyed(format!("{}/{instance}/{id}", cluster.id))
            .quoting(Captured::new(mask(message)));
            let is_new = transaction.add_event(&event).await?;

            let new = Stream {
                group,
                last_line: *time,
                last_start: None,
                ending: None,
                has_grown: false,
            };
            let stream = self.streams.entry(instance).or_insert(new);
            stream.has_grown |= is_new;
            stream.last_line = stream.last_line.max(*time);
            for marker in markers {
                match marker {
                    Marker::Started => stream.last_start = stream.last_start.max(Some(*time)),
                    _ if stream.ending.is_some_and(|(latest, _)| latest > *time) => {}
                    ending => stream.ending = Some((*time, ending)),
                }
            }
        }
        transaction.commit().await
    }
}
