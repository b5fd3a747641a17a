//! Runs the checks whenever the world changes, and stores what happens to incidents.

use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::incidents::health::impediments;
use headwarden_decide::incidents::ledger::Change;
use headwarden_decide::words::span;
use headwarden_model::incident::Incident;
use headwarden_model::{Event, EventKind, SubjectKind};
use headwarden_store::Batch;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, timeout};

use crate::incidents::Incidents;

/// Time passes without the world changing.
const TICK: Duration = Duration::from_secs(5);

/// Less than this is NTP at work, or two clocks that were not read at the same moment.
const LEAST_STEP: SignedDuration = SignedDuration::from_secs(10);

pub(super) fn event(kind: EventKind, incident: &Incident, what: &str) -> Event {
    let summary = format!("{} {what}: {}", incident.id, incident.summary(Timestamp::now()));
    tracing::info!("{summary}");
    Event::new(
        kind,
        Timestamp::now(),
        "headwarden",
        SubjectKind::Incident.called(incident.id),
        summary,
    )
}

impl Incidents {
    pub(crate) async fn keep_reviewing(self: Arc<Self>) {
        let mut world = self.world.subscribe();
        let read_clocks = || (Timestamp::now(), Instant::now());
        let mut clocks = read_clocks();
        loop {
            self.review().await;
            let _ = timeout(self.time_to_next_review(clocks.0), world.changed()).await;
            // One reading ends a span and begins the next, so that no step falls between two.
            let (wall, steady) = std::mem::replace(&mut clocks, read_clocks());
            self.allow_for_a_step(clocks.0.duration_since(wall + (clocks.1 - steady))).await;
        }
    }

    /// A page goes out the moment that its hold-down has passed.
    fn time_to_next_review(&self, now: Timestamp) -> Duration {
        let open = self.open();
        let due = open.iter().filter(|it| !it.has_cleared()).filter_map(|it| it.pages_at);
        let waits = due.filter_map(|at| Duration::try_from(at.duration_since(now)).ok());
        waits.fold(TICK, Duration::min)
    }

    async fn allow_for_a_step(&self, step: SignedDuration) {
        if step.abs() >= LEAST_STEP {
            self.ledger.lock().await.shift(step);
            let way = if step.is_negative() { "back" } else { "forward" };
            let summary = format!("the clock has stepped {way} by {}", span(step.abs()));
            tracing::warn!("{summary}");
            let _ = self
                .recorder
                .record(&[self.world.own_event(EventKind::ClockStepped, summary)])
                .await;
        }
    }

    pub(crate) async fn review(&self) {
        let (mut ledger, mut batch) = (self.ledger.lock().await, Batch::default());
        ledger.hold_down = self.settings.get().hold_down;
        for (change, incident) in ledger.review(&self.world.get()) {
            let what = match (change, incident.end) {
                (Change::Opened, _) => Some("opened".to_owned()),
                (Change::Reopened, _) => Some("is back".to_owned()),
                (Change::Reclassified, _) => Some(format!("is now {}", incident.problem.cause)),
                (Change::Paged, _) => Some("is now a page".to_owned()),
                (Change::Resolved, Some(end)) => Some(format!("resolved ({})", end.resolution)),
                (Change::Updated | Change::Resolved, _) => None,
            };
            let kind = match change {
                Change::Opened | Change::Reopened => EventKind::IncidentOpened,
                Change::Resolved => EventKind::IncidentResolved,
                Change::Updated | Change::Reclassified | Change::Paged => {
                    EventKind::IncidentChanged
                }
            };
            batch.events.extend(what.map(|what| event(kind, &incident, &what)));
            batch.incidents.insert(incident.id, Arc::unwrap_or_clone(incident));
        }
        // The checks have made this, so it is no reason for another review.
        self.world.update_if(|world| {
            world.incidents = ledger.holding();
            false
        });
        let impediments = impediments(&self.world.get());
        let store_fault = self.recorder.record_incidents(batch).await;
        self.snapshot.send_modify(|snapshot| {
            snapshot.open = ledger.open().into();
            snapshot.impediments = impediments.into();
            snapshot.store_fault = store_fault;
            snapshot.reviewed = Instant::now();
        });
    }
}
