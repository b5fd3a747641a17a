//! What people say of incidents: dismiss, ack, silence and note.

use headwarden_model::{Captured, End, Incident, IncidentId, Remark, Resolution};
use headwarden_store::Batch;
use jiff::Timestamp;

use crate::review::event;
use crate::{Daemon, Error, Result, parse_length};

const MAX_NOTES: usize = 100;

fn remark(who: &str, text: Option<&str>) -> Remark {
    Remark { by: who.to_owned(), at: Timestamp::now(), text: text.map(Captured::new) }
}

fn require_open(incident: &Incident) -> Result<()> {
    if incident.is_open() {
        Ok(())
    } else {
        Err(Error::Conflict(format!("{} is already resolved", incident.id)))
    }
}

impl Daemon {
    pub async fn incident(&self, id: IncidentId) -> Result<Incident> {
        let stored = self.store.incident(id).await?;
        stored.ok_or_else(|| Error::NotFound(format!("there is no incident {id}")))
    }

    /// Ends an open incident on a person's word.
    pub async fn dismiss(
        &self,
        id: IncidentId,
        who: &str,
        reason: Option<&str>,
    ) -> Result<Incident> {
        let end = End { at: Timestamp::now(), resolution: Resolution::Dismissed };
        self.amend(id, &format!("was dismissed by {who}"), reason, |it| {
            require_open(it).map(|()| it.end = Some(end))
        })
        .await
    }

    /// Nothing more is sent of it until it becomes more severe or resolves.
    pub async fn acknowledge(
        &self,
        id: IncidentId,
        who: &str,
        reason: Option<&str>,
    ) -> Result<Incident> {
        let change = |it: &mut Incident| {
            require_open(it)
                .map(|()| it.care.ack = Some((remark(who, reason), it.problem.severity)))
        };
        self.amend(id, &format!("was acknowledged by {who}"), reason, change).await
    }

    pub async fn silence(
        &self,
        id: IncidentId,
        length: &str,
        who: &str,
        reason: Option<&str>,
    ) -> Result<Incident> {
        let until = Timestamp::now() + parse_length(length)?;
        let change =
            |it: &mut Incident| require_open(it).map(|()| it.care.silenced_until = Some(until));
        self.amend(id, &format!("was silenced by {who} until {until:.0}"), reason, change).await
    }

    pub async fn add_note(&self, id: IncidentId, who: &str, text: &str) -> Result<Incident> {
        let change = |it: &mut Incident| match it.care.notes.len() {
            _ if text.trim().is_empty() => Err(Error::Invalid("text: it is empty".into())),
            MAX_NOTES.. => {
                Err(Error::Conflict(format!("{id} has {MAX_NOTES} notes, which is the most")))
            }
            _ => {
                it.care.notes.push(remark(who, Some(text)));
                Ok(())
            }
        };
        self.amend(id, &format!("has a note from {who}"), Some(text), change).await
    }

    async fn amend(
        &self,
        id: IncidentId,
        what: &str,
        words: Option<&str>,
        change: impl FnOnce(&mut Incident) -> Result<()>,
    ) -> Result<Incident> {
        let mut ledger = self.ledger.lock().await;
        let mut stored;
        let incident = match ledger.get_mut(id) {
            Some(holding) => holding,
            None => {
                stored = self.incident(id).await?;
                &mut stored
            }
        };
        change(incident)?;
        let incident = incident.clone();
        let mut batch = Batch::of([event(&incident, what).quoting(words.map(Captured::new))]);
        batch.incidents.insert(id, incident.clone());
        self.record_incidents(batch).await;
        drop(ledger);
        self.review().await;
        Ok(incident)
    }
}
