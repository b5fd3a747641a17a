//! Turns Alertmanager's alerts into requests.

use std::sync::Arc;

use headwarden_decide::runbooks::{entry, plain_reason};
use headwarden_model::run::{Params, Plan, Run, RunState, fill};
use headwarden_model::world::World;
use headwarden_model::{Asker, Captured, Event, EventKind, RunId, SubjectKind};
use headwarden_wire::{Alert, AlertOutcome, AlertReply, AlertStatus, RunRequest};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::config::AlertRule;
use crate::error::{Error, Result};
use crate::runs::{Caller, Runs};

/// While Slurm is slow each alert takes long, and Alertmanager sends its group again and again.
pub(super) const MAX_BYTES: usize = 8 << 20;

/// About what a request, or one of its alerts, takes in memory apart from its labels.
const OVERHEAD_BYTES: usize = 1024;

impl Runs {
    /// One reply for each alert. One that is wrong does not hold up the others, and is the error.
    pub async fn take_alerts(
        self: &Arc<Self>,
        alerts: &[Alert],
        sender: &str,
    ) -> Result<Vec<AlertReply>> {
        let _room =
            self.alerting.try_acquire_many(bytes(alerts).min(MAX_BYTES) as u32).map_err(|_| {
                Error::Unavailable("earlier alerts are still being served; try again".into())
            })?;
        let mut replies = Vec::new();
        for (index, alert) in alerts.iter().enumerate() {
            let reply = self.alert(alert, sender).await;
            // Alertmanager shows a refusal only in its own log.
            if let Err(error) = &reply {
                let summary = format!("an alert from {sender} cannot be served");
                let event = Event::new(
                    EventKind::AlertRefused,
                    Timestamp::now(),
                    "headwarden",
                    SubjectKind::Source.called("alerts"),
                    summary,
                );
                self.recorder
                    .record(&[event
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
        let settings = self.settings.get();
        let Some(rule) = settings.alerts.iter().find(matches) else {
            return Ok(AlertReply { outcome: AlertOutcome::Unmatched, run: None });
        };
        let name = rule.labels.get("alertname").map(|name| format!(" {name}")).unwrap_or_default();
        let (caller, key) =
            (Caller::machine(&format!("alert{name} from {sender}")), identity(alert));
        let mut earlier = self.store.run_with_key(&caller.key(&key)).await?;
        if let Some(run) = earlier.as_ref().filter(|_| alert.status == AlertStatus::Firing)
            && self.is_worth_asking_again(run).await?
        {
            self.drop_other_keys("", run.id).await?;
            earlier = None;
        }
        let (outcome, run) = match (alert.status, earlier) {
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
                let _admission = self.admission.lock().await;
                let mut run = self.get(run.id).await?;
                // It may have joined a run that something else asked for.
                if run.state == RunState::WaitingApproval && run.requested_by == caller.name {
                    // Another alert that shares the run asks anew when it is next repeated.
                    self.drop_other_keys(&caller.key(&key), run.id).await?;
                    self.journal
                        .end(&mut run, RunState::Cancelled, "its alert is resolved", None)
                        .await?;
                }
                (AlertOutcome::Resolved, Some(run.id))
            }
        };
        Ok(AlertReply { outcome, run: run.map(|id| id.to_string()) })
    }

    /// Whether an alert's run came to nothing for a reason that has passed.
    async fn is_worth_asking_again(&self, run: &Run) -> Result<bool> {
        if run.was_outdated {
            return Ok(true);
        }
        Ok(is_put_off(&run.plan)
            && !is_put_off(&self.plan(&run.plan.request, Asker::Machine).await?))
    }

    async fn drop_other_keys(&self, key: &str, run: RunId) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.drop_other_keys(key, run).await?;
        Ok(transaction.commit().await?)
    }
}

fn bytes(alerts: &[Alert]) -> usize {
    let labels = alerts.iter().flat_map(|alert| &alert.labels);
    let text: usize = labels.map(|(name, value)| name.len() + value.len()).sum();
    text + (alerts.len() + 1) * OVERHEAD_BYTES
}

/// It was refused only for the time being, so an alert that outlasts that asks again.
fn is_put_off(plan: &Plan) -> bool {
    plan.blocker(&[])
        .is_some_and(|guard| ["maintenance", "patching"].contains(&guard.name.as_str()))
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
        let value = value
            .map_err(|label| Error::Invalid(format!("{key}: the alert has no label {label:?}")))?;
        // An odd mark in a label must not keep a bad node in service.
        Ok((key.clone(), if key == "reason" { plain_reason(&value) } else { value }))
    });
    filled.collect()
}

/// What is wrong with the rules, so that it does not first show when an alert fires.
pub fn faults_in_alert_rules(rules: &[AlertRule], world: &World) -> Vec<String> {
    let fault = |rule: &AlertRule| {
        let Some(entry) = entry(world, &rule.runbook) else {
            return world
                .runbooks
                .fresh()
                .is_ok()
                .then(|| format!("there is no runbook {}", rule.runbook));
        };
        let unknown =
            rule.params.keys().find(|key| entry.fault.is_none() && !entry.params.contains(key));
        let missing = entry.required.iter().find(|key| !rule.params.contains_key(*key));
        (unknown.map(|key| format!("{} has no parameter {key}", rule.runbook)))
            .or(missing.map(|key| format!("it lacks the parameter {key}")))
    };
    (1..)
        .zip(rules)
        .filter_map(|(number, rule)| {
            Some(format!("[[alerts]] rule {number} cannot work: {}", fault(rule)?))
        })
        .collect()
}
