//! The CloudWatch lifecycle streams.
//!
//! CloudWatch filters by the writer's timestamp, and an event may arrive long after it. So every
//! scan goes back over what was already read, and the store drops the events that it has by id.

mod scan;
mod skim;

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_diagnose::Marker;
use headwarden_model::hyperpod::{FailedAttempt, Lifecycle, LogSearch, Streams};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Fault, InstanceId};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use self::scan::{Scan, Stream};
use self::skim::skim;
use crate::error::store_fault;
use crate::sources::{Poller, Sources};

/// How often a scan reaches how far back, the widest first. CloudWatch refuses an event that is
/// more than 14 days old, so the widest misses none. It is also the first scan after a start.
const REACHES: [(Duration, SignedDuration); 3] = [
    (Duration::from_secs(24 * 3600), SignedDuration::from_hours(14 * 24 + 1)),
    (Duration::from_secs(15 * 60), SignedDuration::from_hours(6)),
    (Duration::ZERO, SignedDuration::from_mins(10)),
];

/// A longer scan goes on in the next poll. The account's other users share a quota of 5 to 25 calls a second.
const PAGES_PER_POLL: usize = 20;
const PAGE_PAUSE: Duration = Duration::from_millis(250);

/// A long scan must outlive some throttling, but its token may be what is wrong. The next scan
/// covers the same ground.
const TRIES_PER_PAGE: u32 = 3;

const MAX_INSTANCES: usize = 4096;
pub const EVENTS_TO_DIAGNOSE: u32 = 3000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// When the last scan that reached its end began.
    scanned_to: Option<Timestamp>,
    lifecycle: Lifecycle,
}

pub struct Logs {
    cursor: Cursor,
    saved_at: Option<Instant>,
    reached: [Option<Instant>; REACHES.len()],
    /// With the index of its reach.
    scan: Option<(Scan, usize)>,
}

impl Poller for Logs {
    type Value = Lifecycle;
    const SOURCE: Source = Source::LifecycleLogs;
    const NEEDS: &[Source] = &[Source::Inventory, Source::Sagemaker];

    fn slot(world: &mut World) -> &mut Observation<Lifecycle> {
        &mut world.lifecycle_logs
    }

    fn interval(&self, sources: &Sources) -> Duration {
        let is_under_way = self.scan.as_ref().is_some_and(|(scan, _)| scan.failures == 0);
        if is_under_way { PAGE_PAUSE } else { sources.settings.get().aws_poll }
    }

    fn change_key(lifecycle: &Lifecycle) -> String {
        format!("{} {}", lifecycle.failed.len(), lifecycle.unfinished.len())
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Lifecycle, Fault> {
        if sources.world().site.is_one_pass {
            return skim(sources).await;
        }
        let (cloud, cluster) = sources.aws()?;
        let (mut scan, reach) = self.scan.take().unwrap_or_else(|| self.new_scan());
        for _ in 0..PAGES_PER_POLL {
            match scan.read_page(sources, cloud, &cluster).await {
                Ok(true) => scan.failures = 0,
                Ok(false) => {
                    self.conclude(sources, scan, reach).await.map_err(store_fault)?;
                    return Ok(self.cursor.lifecycle.clone());
                }
                Err(fault) => {
                    scan.failures += 1;
                    self.scan = (scan.failures < TRIES_PER_PAGE).then_some((scan, reach));
                    return Err(fault);
                }
            }
            tokio::time::sleep(PAGE_PAUSE.min(sources.settings.get().aws_poll / 10)).await;
        }
        self.scan = Some((scan, reach));
        Ok(Lifecycle { is_partial: true, ..self.cursor.lifecycle.clone() })
    }
}

impl Logs {
    pub fn new(cursor: Cursor) -> Self {
        Self { cursor, saved_at: None, reached: Default::default(), scan: None }
    }

    fn new_scan(&self) -> (Scan, usize) {
        let is_due =
            |reach: &usize| self.reached[*reach].is_none_or(|at| at.elapsed() >= REACHES[*reach].0);
        let reach = (0..REACHES.len()).find(is_due).unwrap_or(0);
        let now = Timestamp::now();
        // The clock may have stepped back since the cursor was written.
        let start = self.cursor.scanned_to.map_or(now, |at| at.min(now)) - REACHES[reach].1;
        let search =
            LogSearch { streams: Streams::Lifecycle, start, phrases: &[], newest_first: false };
        (Scan::new(search), reach)
    }

    /// Reading the same events twice comes to the same conclusion, so a crash before this costs nothing.
    async fn conclude(
        &mut self,
        sources: &Sources,
        scan: Scan,
        reach: usize,
    ) -> headwarden_store::Result<()> {
        let lifecycle = updated(sources, self.cursor.lifecycle.clone(), scan.streams).await?;
        let cursor = Cursor { scanned_to: Some(scan.began), lifecycle };
        // An old `scanned_to` only makes the first scan after a restart longer.
        if cursor.lifecycle != self.cursor.lifecycle
            || self.saved_at.is_none_or(|at| at.elapsed() >= REACHES[1].0)
        {
            sources.recorder.record_up_to(&[], Source::LifecycleLogs, &cursor).await?;
            self.saved_at = Some(Instant::now());
        }
        self.cursor = cursor;
        self.reached[reach..].fill(Some(Instant::now()));
        Ok(())
    }
}

async fn updated(
    sources: &Sources,
    mut lifecycle: Lifecycle,
    streams: BTreeMap<InstanceId, Stream>,
) -> headwarden_store::Result<Lifecycle> {
    let has_no_markers = lifecycle.last_success.is_empty()
        && lifecycle.failed.is_empty()
        && streams.values().all(|it| it.ending.is_none() && it.last_start.is_none());
    for (id, Stream { group, last_line, last_start, ending, has_grown }) in streams {
        let ended = ending.map(|(at, _)| at);
        let began = last_start.or(has_no_markers.then_some(last_line));
        match began.filter(|at| Some(*at) > ended) {
            Some(at) => lifecycle.unfinished.insert(id.clone(), (group.clone(), at)),
            None if ended.is_some() => lifecycle.unfinished.remove(&id),
            None => None,
        };

        let known = lifecycle.failed.get(&id).map(|known| (known.at, Marker::Failed));
        match ending.or(known) {
            Some((at, Marker::Succeeded)) => {
                lifecycle.failed.remove(&id);
                let last = lifecycle.last_success.entry(group).or_insert(at);
                *last = at.max(*last);
            }
            // A late line can be the one that explains a failure which is already known.
            Some(failed @ (at, _)) if has_grown || known != Some(failed) => {
                let log = sources.store.lifecycle_log(&id, at, EVENTS_TO_DIAGNOSE).await?;
                let failure = sources.rules().failed_attempt(&log);
                lifecycle.failed.insert(id, FailedAttempt { group, at, failure });
            }
            _ => {}
        }
    }
    keep_latest(&mut lifecycle.failed, |attempt| attempt.at);
    keep_latest(&mut lifecycle.unfinished, |(_, at)| *at);
    Ok(lifecycle)
}

fn keep_latest<T>(by_instance: &mut BTreeMap<InstanceId, T>, time: impl Fn(&T) -> Timestamp) {
    let mut times: Vec<_> = by_instance.values().map(&time).collect();
    times.sort_unstable();
    if let Some(oldest_kept) = times.iter().nth_back(MAX_INSTANCES - 1) {
        by_instance.retain(|_, value| time(value) >= *oldest_kept);
    }
}
