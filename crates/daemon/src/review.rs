//! Runs the checks whenever the world changes, and stores what happens to incidents.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::ledger::{Change, Ledger};
use headwarden_model::{Event, Incident, IncidentId, SubjectKind};
use headwarden_store::Store;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, timeout};

use crate::{Daemon, Result, store_fault};

/// Hold-downs end without the world changing.
const TICK: Duration = Duration::from_secs(1);

/// Bounds the memory that a database which stays unwritable can cost.
const MAX_UNSAVED_EVENTS: usize = 10_000;

/// The incidents, and what has happened to them that the store does not have yet.
pub(crate) struct Books {
    pub ledger: Ledger,
    unsaved: BTreeMap<IncidentId, Incident>,
    unsaved_events: Vec<Event>,
}

impl Books {
    pub async fn open(store: &Store, hold_down: SignedDuration) -> Result<Self> {
        let ledger = Ledger::new(
            store.holding_incidents().await?,
            store.last_incident_id().await?,
            hold_down,
        );
        Ok(Self { ledger, unsaved: BTreeMap::new(), unsaved_events: Vec::new() })
    }

    pub fn open_incidents(&self) -> Arc<[Incident]> {
        self.ledger.open().into()
    }

    pub fn note(&mut self, incident: Incident, event: Option<Event>) {
        if let Some(event) = event.filter(|_| self.unsaved_events.len() < MAX_UNSAVED_EVENTS) {
            tracing::info!("{}", event.summary);
            self.unsaved_events.push(event);
        }
        self.unsaved.insert(incident.id, incident);
    }

    async fn save(&mut self, store: &Store) -> headwarden_store::Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        let mut transaction = store.begin().await?;
        for incident in self.unsaved.values() {
            transaction.save_incident(incident).await?;
        }
        for event in &self.unsaved_events {
            transaction.add_event(event).await?;
        }
        transaction.commit().await?;
        self.unsaved.clear();
        self.unsaved_events.clear();
        Ok(())
    }
}

pub(crate) fn event(incident: &Incident, what: &str) -> Event {
    let summary = format!("{} {what}: {}", incident.id, incident.problem.summary);
    Event::new(Timestamp::now(), "headwarden", SubjectKind::Incident.called(incident.id), summary)
}

impl Daemon {
    pub(crate) async fn keep_reviewing(self: Arc<Self>) {
        let mut world = self.world.subscribe();
        loop {
            self.remember(None);
            // If this cannot be stored, the maintenance still ends on time, and only the report is late.
            let _ = self.end_lapsed_maintenance().await;
            self.review().await;
            let _ = timeout(TICK, world.changed()).await;
        }
    }

    pub(crate) async fn review(&self) {
        let mut books = self.books.lock().await;
        for (change, incident) in books.ledger.review(&self.world()) {
            let what = match (change, incident.end) {
                (Change::Opened, _) => Some("opened".to_owned()),
                (Change::Reclassified, _) => Some(format!("is now {}", incident.problem.cause)),
                (Change::Paged, _) => Some("is now a page".to_owned()),
                (Change::Resolved, Some(end)) => Some(format!("resolved ({})", end.resolution)),
                (Change::Updated | Change::Resolved, _) => None,
            };
            let event = what.map(|what| event(&incident, &what));
            books.note(incident, event);
        }
        let store_fault = books.save(&self.store).await.err().map(store_fault);
        self.board.send_modify(|board| {
            board.open = books.open_incidents();
            board.store_fault = store_fault;
            board.reviewed = Instant::now();
        });
    }
}
