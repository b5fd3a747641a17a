//! What one daemon leaves for the next, since the database may be full or may be replaced.
//!
//! A page that has gone out must be resolved under its own thread, whatever database comes next.

use std::collections::BTreeMap;

use headwarden_decide::ledger::Ledger;
use headwarden_decide::notices::Told;
use headwarden_model::{Care, Event, Incident, IncidentId, Notice, RELAPSE_WINDOW, SubjectKind};
use headwarden_store::Batch;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Daemon, Result};

const CURSOR: &str = "threads";

/// The threads of the incidents that were first told under another id, the latest first.
pub(crate) type Threads = BTreeMap<IncidentId, Vec<String>>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    /// Those that hold, those whose end is not told yet, and those that are not stored.
    incidents: BTreeMap<IncidentId, Incident>,
    told: Told,
    threads: Threads,
    /// The notices that are not sent yet, each with its channel.
    letters: Vec<(String, Notice)>,
    /// Those that are not stored, and that no source would give again.
    events: Vec<Event>,
}

impl Daemon {
    /// Stops every task at a moment when no incident is half told, and gathers what they leave.
    pub(crate) async fn hand_over(&self) -> Handover {
        let (ledger, told) = (self.ledger.lock().await, self.told.lock().await);
        let (unstored, open) = (self.stop_recording().await, ledger.open());

        let mut incidents = Vec::new();
        for id in told.ended(&open) {
            incidents.extend(self.store.incident(id).await.ok().flatten());
        }
        // The later of two with one id is the newer.
        incidents.extend(unstored.incidents.into_values());
        incidents.extend(ledger.holding().iter().map(|it| Incident::clone(it)));
        let mut letters = Vec::new();
        for channel in self.config.notify.keys() {
            letters.extend(self.unsent(channel).await.into_iter().map(|it| (channel.clone(), it)));
        }
        let is_ours = |event: &Event| ["headwarden", "units"].contains(&&*event.source);
        Handover {
            incidents: incidents.into_iter().map(|incident| (incident.id, incident)).collect(),
            told: told.clone(),
            threads: self.threads.get().cloned().unwrap_or_default(),
            letters,
            events: unstored.events.into_iter().filter(is_ours).collect(),
        }
    }

    /// Joins a handover to what is stored. Where the database has all of it, nothing changes.
    pub(crate) async fn inherit(&self, mut handover: Handover) -> Result<()> {
        let mut threads: Threads = self.store.cursor(CURSOR).await?.unwrap_or_default();
        let (mut ledger, mut told) = (self.ledger.lock().await, self.told.lock().await);
        let (threads_before, told_before) = (threads.clone(), told.clone());
        let mut recent = self.store.recent_incidents(Timestamp::now() - RELAPSE_WINDOW).await?;
        let last_stored = self.store.last_incident_id().await?;
        let mut last_id = handover.incidents.keys().copied().fold(last_stored, IncidentId::max);
        let (mut batch, mut new_ids) = (Batch::default(), BTreeMap::<_, IncidentId>::new());

        for old in handover.incidents.values() {
            let namesake = self.store.incident(old.id).await?;
            let is_id_free = namesake.is_none();
            let itself = namesake.filter(|it| it.since == old.since);
            let is_twin = |it: &&Incident| {
                let is_taken = new_ids.values().any(|id| *id == it.id)
                    || handover.incidents.get(&it.id).is_some_and(|other| other.since == it.since);
                let is_same = it.check == old.check && it.problem.is(&old.problem);
                old.holds && it.holds && is_same && !is_taken
            };
            let stored = itself.or_else(|| recent.iter().find(is_twin).cloned());
            let new = match &stored {
                Some(stored) => continued(stored, old),
                None if is_id_free => old.clone(),
                None => {
                    last_id.0 += 1;
                    Incident { id: last_id, ..old.clone() }
                }
            };

            let mut theirs = threads_of(old, &handover.told, &handover.threads);
            let ours = stored.iter().flat_map(|it| threads_of(it, &told, &threads));
            theirs.extend(Vec::from_iter(ours.filter(|thread| !theirs.contains(thread))));
            told.inherit(&handover.told, old.id, new.id);
            if theirs != threads_of(&new, &told, &threads) {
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
        *ledger = Ledger::new(recent, last_id, self.config.incidents.hold_down);
        self.world.send_modify(|world| world.incidents = ledger.holding());
        self.board.send_modify(|board| board.open = ledger.open().into());
        handover.renumber(&new_ids);
        batch.events = handover.events;
        // Pages that have gone out name the old id.
        batch.events.extend(new_ids.iter().filter(|(old, new)| old != new).map(|(old, new)| {
            let summary = format!("{new} was known as {old} until the daemon changed its database");
            Event::new(Timestamp::now(), "headwarden", SubjectKind::Incident.called(new), summary)
        }));
        let still_told = told.ended(&[]);
        threads.retain(|id, _| still_told.contains(id));
        if threads != threads_before {
            batch = batch.with_cursor(CURSOR, &threads)?;
        }
        self.threads.get_or_init(|| threads);
        self.keep(batch).await?;

        let mut letters = Vec::new();
        for channel in self.config.notify.keys() {
            let queued = self.unsent(channel).await;
            let is_new =
                |(to, notice): &&(String, Notice)| to == channel && !queued.contains(notice);
            let new = handover.letters.iter().filter(is_new);
            letters.extend(new.map(|(_, notice)| (channel.as_str(), notice.clone())));
        }
        if !letters.is_empty() || *told != told_before {
            self.post_all(letters, Some(&told)).await;
        }
        Ok(())
    }

    /// A notice of an incident goes on the thread that people know it by, and its end on every such thread.
    pub(crate) fn on_its_threads(&self, notice: &Notice) -> Vec<Notice> {
        let incident = notice.incident.filter(|_| notice.run.is_none());
        let Some(threads) = incident.and_then(|id| self.threads.get()?.get(&id)) else {
            return vec![notice.clone()];
        };
        let wanted = threads.iter().take(if notice.is_over { usize::MAX } else { 1 });
        wanted.map(|thread| Notice { thread: thread.clone(), ..notice.clone() }).collect()
    }
}

/// The stored incident, as the last daemon knew its problem to be.
fn continued(stored: &Incident, latest: &Incident) -> Incident {
    let care = if latest.care == Care::default() { &stored.care } else { &latest.care };
    Incident { id: stored.id, since: stored.since, care: care.clone(), ..latest.clone() }
}

fn threads_of(incident: &Incident, told: &Told, inherited: &Threads) -> Vec<String> {
    let Some(own) = told.thread_of(incident) else { return Vec::new() };
    inherited.get(&incident.id).cloned().unwrap_or(vec![own])
}

impl Handover {
    /// Has the letters and events name each incident by the id that it has now.
    fn renumber(&mut self, new_ids: &BTreeMap<IncidentId, IncidentId>) {
        for id in self.letters.iter_mut().filter_map(|(_, notice)| notice.incident.as_mut()) {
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
