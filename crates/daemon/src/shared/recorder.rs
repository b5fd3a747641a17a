//! Stores what has been seen, and keeps it in memory for as long as the store cannot take it.
//!
//! A cursor is stored with the events before it or not at all, so what a crash loses is read again.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_model::incident::Incident;
use headwarden_model::world::Source;
use headwarden_model::{Event, Fault, IncidentId};
use headwarden_store::{Batch, Result, Store};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Tasks;
use crate::error::store_fault;

/// Room for every node of a large cluster to fail and return, twice.
const MAX_BYTES: usize = 8 << 20;

/// Of those that are over, no more wait in memory.
const MAX_PAST_INCIDENTS: usize = 1000;

/// A write that fails may first have done all its work.
const RETRY: Duration = Duration::from_secs(2);

pub struct Recorder {
    store: Store,
    unstored: Mutex<Unstored>,
}

#[derive(Default)]
struct Unstored {
    batch: Batch,
    failure: Option<(Instant, Fault)>,
}

impl Recorder {
    pub fn new(store: Store) -> Self {
        Self { store, unstored: Mutex::default() }
    }

    /// Fails only once the memory is used up too. The caller must then read the same again later.
    pub async fn keep(&self, batch: Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let mut unstored = self.unstored.lock().await;
        if unstored.batch.bytes() > MAX_BYTES {
            self.flush(&mut unstored).await?;
        }
        unstored.batch.append(batch);
        self.flush_if_due(&mut unstored).await;
        Ok(())
    }

    pub async fn record(&self, events: &[Event]) -> Result<()> {
        self.keep(Batch::of(events)).await
    }

    /// Stores events with the cursor that is past them.
    pub async fn record_up_to(
        &self,
        events: &[Event],
        source: Source,
        cursor: &(impl Serialize + Sync),
    ) -> Result<()> {
        self.keep(Batch::of(events).with_cursor(source, cursor)?).await
    }

    /// Incidents that hold are kept whatever else is not. Returns why anything is still in memory.
    pub async fn record_incidents(&self, mut batch: Batch) -> Option<Fault> {
        let mut unstored = self.unstored.lock().await;
        if unstored.batch.bytes() > MAX_BYTES {
            batch.events.clear();
        }
        unstored.batch.append(batch);
        self.flush_if_due(&mut unstored).await;
        forget_oldest_past(&mut unstored.batch.incidents, MAX_PAST_INCIDENTS);
        unstored.failure.clone().map(|(_, fault)| fault)
    }

    /// Stops every task between two writes, tries once more, and returns what is still not stored.
    pub async fn stop(&self, tasks: &Tasks) -> Batch {
        let mut unstored = self.unstored.lock().await;
        tasks.stopped.cancel();
        let _ = self.flush(&mut unstored).await;
        std::mem::take(&mut unstored.batch)
    }

    async fn flush_if_due(&self, unstored: &mut Unstored) {
        if unstored.failure.as_ref().is_none_or(|(at, _)| at.elapsed() >= RETRY) {
            let _ = self.flush(unstored).await;
        }
    }

    async fn flush(&self, unstored: &mut Unstored) -> Result<()> {
        if unstored.batch.is_empty() {
            return Ok(());
        }
        // Whoever is cut short here cannot know whether it was stored, and must not store it twice.
        let batch = std::mem::take(&mut unstored.batch);
        let outcome = self.store.write(&batch).await;
        match (&outcome, unstored.failure.take()) {
            (Err(error), before) => {
                if before.is_none() {
                    tracing::error!("{error}; what is seen is kept in memory meanwhile");
                }
                *unstored = Unstored { batch, failure: Some((Instant::now(), store_fault(error))) };
            }
            (Ok(()), Some(_)) => tracing::info!("the database can be written again"),
            (Ok(()), None) => {}
        }
        outcome
    }
}

fn forget_oldest_past(incidents: &mut BTreeMap<IncidentId, Incident>, keep: usize) {
    let past = incidents.values().rev().filter(|incident| !incident.holds);
    if let Some(last_to_go) = past.map(|incident| incident.id).nth(keep) {
        incidents.retain(|id, incident| incident.holds || *id > last_to_go);
    }
}

#[cfg(test)]
mod tests {
    use headwarden_model::incident::{Care, Owner, Problem, Severity};
    use headwarden_model::{Cause, SubjectKind};
    use jiff::Timestamp;

    use super::*;

    fn incident(id: IncidentId, holds: bool) -> Incident {
        let problem = Problem {
            cause: Cause::AwsCapacity,
            rule: "rule".into(),
            subject: SubjectKind::Head.called("head"),
            variant: String::new(),
            condition: None,
            nodes: vec![],
            instances: vec![],
            severity: Severity::Ticket,
            owner: Owner::Operator,
            summary: "summary".into(),
            evidence: vec![],
            advice: vec![],
            fix: None,
            user: None,
            culprits: Vec::new(),
        };
        let (check, since, care) = ("check".into(), Timestamp::UNIX_EPOCH, Care::default());
        let (pages_at, end, recurrence, nodes) = Default::default();
        Incident { id, check, problem, since, pages_at, end, holds, care, recurrence, nodes }
    }

    #[test]
    fn an_incident_that_holds_outlasts_newer_ones_that_are_over() {
        let left = |keep| {
            let ids = (1..=6).map(IncidentId);
            let mut incidents = ids.map(|id| (id, incident(id, [1, 5].contains(&id.0)))).collect();
            forget_oldest_past(&mut incidents, keep);
            incidents.into_keys().map(|id| id.0).collect::<Vec<_>>()
        };
        assert_eq!(left(4), [1, 2, 3, 4, 5, 6]);
        assert_eq!(left(2), [1, 4, 5, 6]);
        assert_eq!(left(0), [1, 5]);
    }
}
