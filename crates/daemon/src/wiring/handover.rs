//! What one daemon leaves for the next, since the database may be full or may be replaced.
//!
//! A page that has gone out must be resolved under its own thread, whatever database comes next.

use std::collections::BTreeMap;

use headwarden_decide::incidents::ledger::Ledger;
use headwarden_decide::incidents::notices::NotificationState;
use headwarden_model::incident::{Care, Incident, Notice, RELAPSE_WINDOW};
use headwarden_model::{Event, EventKind, IncidentId, SubjectKind};
use headwarden_store::{Batch, Store};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Daemon;
use crate::error::Result;
use crate::outbox::{NOTIFIED, Outbox, Threads};
use crate::shared::Recorder;

const CURSOR: &str = "threads";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    /// Those that hold, those whose end is not told yet, and those that are not stored.
    incidents: BTreeMap<IncidentId, Incident>,
    #[serde(rename = "told")]
    notified: NotificationState,
    threads: Threads,
    /// The notices that are not sent yet, each with its channel.
    #[serde(rename = "letters")]
    unsent: Vec<(String, Notice)>,
    /// Those that are not stored, and that no source would give again.
    events: Vec<Event>,
}

impl Daemon {
    /// Stops every task at a moment when no incident is half told, and gathers what they leave.
    pub(super) async fn hand_over(&self) -> Handover {
        let (notified, ledger) = (self.outbox.notified().await, self.incidents.freeze().await);
        let (unstored, open) = (self.shared.recorder.stop(&self.shared.tasks).await, ledger.open());

        let mut incidents = Vec::new();
        for id in notified.ended(&open) {
            incidents.extend(self.shared.store.incident(id).await.ok().flatten());
        }
        // The later of two with one id is the newer.
        incidents.extend(unstored.incidents.into_values());
        incidents.extend(ledger.holding().iter().map(|it| Incident::clone(it)));
        let mut unsent = Vec::new();
        for channel in self.outbox.channels() {
            unsent.extend(
                self.outbox.unsent(&channel).await.into_iter().map(|it| (channel.clone(), it)),
            );
        }
        let is_ours = |event: &Event| ["headwarden", "units"].contains(&&*event.source);
        Handover {
            incidents: incidents.into_iter().map(|incident| (incident.id, incident)).collect(),
            notified: notified.clone(),
            threads: self.outbox.threads.clone(),
            unsent,
            events: unstored.events.into_iter().filter(is_ours).collect(),
        }
    }
}

/// What a daemon starts with: what is stored, and what the last one handed over.
pub(super) struct Inherited {
    pub ledger: Ledger,
    pub notified: NotificationState,
    pub threads: Threads,
    pub unstored: Unstored,
}

/// The part of that which the store does not have.
pub(super) struct Unstored {
    batch: Batch,
    unsent: Vec<(String, Notice)>,
    has_news: bool,
}

impl Unstored {
    pub async fn store(self, recorder: &Recorder, outbox: &Outbox) -> Result<()> {
        recorder.keep(self.batch).await?;
        let mut missing = Vec::new();
        for channel in outbox.channels() {
            let queued = outbox.unsent(&channel).await;
            let is_missing =
                |(to, notice): &&(String, Notice)| *to == channel && !queued.contains(notice);
            missing.extend(self.unsent.iter().filter(is_missing).cloned());
        }
        if self.has_news || !missing.is_empty() {
            outbox.enqueue(missing, Some(&*outbox.notified().await)).await;
        }
        Ok(())
    }
}

impl Handover {
    /// Joins it to what is stored. Where the database has all of it, nothing changes.
    pub(super) async fn join(
        mut self,
        store: &Store,
        hold_down: SignedDuration,
    ) -> Result<Inherited> {
        let mut threads: Threads = store.cursor(CURSOR).await?.unwrap_or_default();
        let mut notified: NotificationState = store.cursor(NOTIFIED).await?.unwrap_or_default();
        let (threads_before, notified_before) = (threads.clone(), notified.clone());
        let mut recent = store.recent_incidents(Timestamp::now() - RELAPSE_WINDOW).await?;
        let last_stored = store.last_incident_id().await?;
        let mut last_id = self.incidents.keys().copied().fold(last_stored, IncidentId::max);
        let (mut batch, mut new_ids) = (Batch::default(), BTreeMap::<_, IncidentId>::new());

        for old in self.incidents.values() {
            let with_its_id = store.incident(old.id).await?;
            let is_id_free = with_its_id.is_none();
            let itself = with_its_id.filter(|it| it.since == old.since);
            let is_duplicate = |it: &&Incident| {
                let is_taken = new_ids.values().any(|id| *id == it.id)
                    || self.incidents.get(&it.id).is_some_and(|other| other.since == it.since);
                let is_same = it.check == old.check && it.problem.is(&old.problem);
                old.holds && it.holds && is_same && !is_taken
            };
            let stored = itself.or_else(|| recent.iter().find(is_duplicate).cloned());
            let new = match &stored {
                Some(stored) => continued(stored, old),
                None if is_id_free => old.clone(),
                None => {
                    last_id.0 += 1;
                    Incident { id: last_id, ..old.clone() }
                }
            };

            let mut theirs = threads_of(old, &self.notified, &self.threads);
            let ours = stored.iter().flat_map(|it| threads_of(it, &notified, &threads));
            theirs.extend(Vec::from_iter(ours.filter(|thread| !theirs.contains(thread))));
            notified.inherit(&self.notified, old.id, new.id);
            if theirs != threads_of(&new, &notified, &threads) {
                threads.insert(new.id, theirs);
            }
            new_ids.insert(old.id, new.id);
            recent.retain(|it| it.id != new.id);
            recent.push(new.clone());
            if stored.as_ref() != Some(&new) {
                batch.incidents.insert(new.id, new);
            }
        }

        recent.sort_by_key(|incident| incident.id);
        let ledger = Ledger::new(recent, last_id, hold_down);
        self.renumber(&new_ids);
        batch.events = self.events;
        // Pages that have gone out name the old id.
        batch.events.extend(new_ids.iter().filter(|(old, new)| old != new).map(|(old, new)| {
            let summary = format!("{new} was known as {old} until the daemon changed its database");
            Event::new(
                EventKind::IncidentChanged,
                Timestamp::now(),
                "headwarden",
                SubjectKind::Incident.called(new),
                summary,
            )
        }));
        let still_told = notified.ended(&[]);
        threads.retain(|id, _| still_told.contains(id));
        if threads != threads_before {
            batch = batch.with_cursor(CURSOR, &threads)?;
        }
        let unstored =
            Unstored { batch, unsent: self.unsent, has_news: notified != notified_before };
        Ok(Inherited { ledger, notified, threads, unstored })
    }

    /// Has the notices and events name each incident by the id that it has now.
    fn renumber(&mut self, new_ids: &BTreeMap<IncidentId, IncidentId>) {
        for id in self.unsent.iter_mut().filter_map(|(_, notice)| notice.incident.as_mut()) {
            *id = *new_ids.get(id).unwrap_or(id);
        }
        for event in self.events.iter_mut().filter(|it| it.subject.kind == SubjectKind::Incident) {
            if let Some(new) = event.subject.id.parse().ok().and_then(|old| new_ids.get(&old)) {
                event.summary = event.summary.replacen(&event.subject.id, &new.to_string(), 1);
                event.subject.id = new.to_string();
            }
        }
    }
}

/// The stored incident, as the last daemon knew its problem to be.
fn continued(stored: &Incident, latest: &Incident) -> Incident {
    let care = if latest.care == Care::default() { &stored.care } else { &latest.care };
    Incident { id: stored.id, since: stored.since, care: care.clone(), ..latest.clone() }
}

fn threads_of(
    incident: &Incident,
    notified: &NotificationState,
    inherited: &Threads,
) -> Vec<String> {
    let Some(own) = notified.thread_of(incident) else { return Vec::new() };
    inherited.get(&incident.id).cloned().unwrap_or(vec![own])
}
