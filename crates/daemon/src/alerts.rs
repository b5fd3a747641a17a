//! Turns Alertmanager's alerts into requests.

use std::sync::Arc;

use headwarden_model::{Captured, Event, Params, RunState, SubjectKind, fill};
use headwarden_wire::{Alert, AlertOutcome, AlertReply, AlertStatus, RunRequest};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::config::AlertRule;
use crate::{Caller, Daemon, Error, Result};

impl Daemon {
    /// One reply for each alert. One that is wrong does not hold up the others, and is the error.
    pub async fn alerts(
        self: &Arc<Self>,
        alerts: &[Alert],
        sender: &str,
    ) -> Result<Vec<AlertReply>> {
        let mut replies = Vec::new();
        for (index, alert) in alerts.iter().enumerate() {
            let reply = self.alert(alert, sender).await;
            // Alertmanager shows a refusal only in its own log.
            if let Err(error) = &reply {
                let summary = format!("an alert from {sender} cannot be served");
                let event = Event::new(
                    Timestamp::now(),
                    "headwarden",
                    SubjectKind::Source.called("alerts"),
                    summary,
                );
                self.record(&[event
                    .keyed(identity(alert))
                    .quoting(Captured::new(error.to_string()))])
                    .await?;
            }
            replies.push(reply.map_err(|error| match error {
                Error::Invalid(why) | Error::NotFound(why) => {
                    Error::Invalid(format!("alerts[{index}]: {why}"))
                }
                other => other,
            }));
        }
        // Alertmanager sends the group again after a 5xx, and not after a 4xx.
        replies.sort_by_key(|reply| matches!(reply, Err(Error::Invalid(_))));
        replies.into_iter().collect()
    }

    async fn alert(self: &Arc<Self>, alert: &Alert, sender: &str) -> Result<AlertReply> {
        let matches = |rule: &&AlertRule| {
            rule.labels.iter().all(|(name, value)| alert.labels.get(name) == Some(value))
        };
        let Some(rule) = self.config.alerts.iter().find(matches) else {
            return Ok(AlertReply { outcome: AlertOutcome::Unmatched, run: None });
        };
        let name = rule.labels.get("alertname").map(|name| format!(" {name}")).unwrap_or_default();
        let (caller, key) =
            (Caller::machine(&format!("alert{name} from {sender}")), identity(alert));
        let (outcome, run) = match (alert.status, self.store.run_with_key(&caller.key(&key)).await?)
        {
            (AlertStatus::Firing, None) => {
                let asked = RunRequest { params: params(rule, alert)?, ..RunRequest::default() };
                (
                    AlertOutcome::Requested,
                    Some(self.request(rule.runbook.clone(), asked, &caller, Some(&key)).await?.id),
                )
            }
            (AlertStatus::Firing, Some(run)) => (AlertOutcome::Repeated, Some(run.id)),
            (AlertStatus::Resolved, None) => (AlertOutcome::Resolved, None),
            (AlertStatus::Resolved, Some(run)) => {
                let _desk = self.desk.lock().await;
                let mut run = self.run(run.id).await?;
                // It may have joined a run that something else asked for.
                if run.state == RunState::WaitingApproval && run.requested_by == caller.name {
                    // Another alert that shares the run asks anew when it is next repeated.
                    let mut transaction = self.store.begin().await?;
                    transaction.drop_other_keys(&caller.key(&key), run.id).await?;
                    transaction.commit().await?;
                    self.end_run(&mut run, RunState::Cancelled, "its alert is resolved", None)
                        .await?;
                }
                (AlertOutcome::Resolved, Some(run.id))
            }
        };
        Ok(AlertReply { outcome, run: run.map(|id| id.to_string()) })
    }
}

/// The same for every repeat of an alert, and new once it has resolved and fires again.
fn identity(alert: &Alert) -> String {
    let words =
        alert.labels.iter().flat_map(|(name, value)| [name, value]).chain([&alert.starts_at]);
    hex::encode(
        words
            .fold(Sha256::new(), |hasher, word| hasher.chain_update(word).chain_update([0]))
            .finalize(),
    )
}

fn params(rule: &AlertRule, alert: &Alert) -> Result<Params> {
    let filled = rule.params.iter().map(|(key, template)| {
        let value = fill(template, |label| alert.labels.get(label).map(String::as_str));
        Ok((
            key.clone(),
            value.map_err(|label| {
                Error::Invalid(format!("{key}: the alert has no label {label:?}"))
            })?,
        ))
    });
    filled.collect()
}
