//! Starts or proposes the runbooks of each open incident, as the policy says.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::remedies::fixes::{Fix, fixes};
use headwarden_decide::remedies::policy::{APPROVAL_LIFETIME, Decision, attend, is_superseded};
use headwarden_model::Asker;
use headwarden_model::incident::Incident;
use headwarden_model::run::{POLICY, Plan, Run, RunState, Runbook};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::runs::Runs;
use crate::runs::admission::AdmissionLock;

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);

/// Plans are dear on a large cluster. Once the incidents have stood this long, they are made once a poll.
const EAGER_FOR: Duration = Duration::from_secs(30);

impl Runs {
    pub(super) async fn keep_applying_policy(self: Arc<Self>) {
        let mut reviews = self.incidents.subscribe();
        let (mut before, mut changed_at, mut applied_at) = (None, Instant::now(), Instant::now());
        while reviews.changed().await.is_ok() {
            self.journal.remember(None);
            let open = reviews.borrow_and_update().open.clone();
            if before.replace(open.clone()).is_none_or(|before| before != open) {
                changed_at = Instant::now();
            }
            if changed_at.elapsed() > EAGER_FOR && applied_at.elapsed() < self.settings.get().poll {
                continue;
            }
            applied_at = Instant::now();

            let mut held_back = BTreeMap::new();
            let mut failed = self.end_needless_runs().await.is_err();
            for incident in open.iter() {
                for fix in fixes(&self.world.get(), incident) {
                    let outcome = self.attend(incident, &fix).await;
                    failed |= matches!(outcome, Err(Error::Store(_) | Error::Unavailable(_)));
                    // With no journal there are no runs, and the incident's advice is all there is.
                    if let Some(why) = outcome.unwrap_or_else(|error| Some(error.to_string())) {
                        held_back.entry(incident.id).or_insert((fix.request.runbook, why));
                    }
                }
            }
            self.held_back.send_replace(held_back);
            if failed {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }

    async fn end_needless_runs(&self) -> Result<()> {
        let _admission = self.admission.lock().await;
        let waiting = self
            .store
            .unfinished_runs()
            .await?
            .into_iter()
            .filter(|run| run.state == RunState::WaitingApproval);
        for mut run in waiting {
            if let Some((state, why)) = self.why_needless(&run).await {
                self.journal.end(&mut run, state, why, None).await?;
            }
        }
        Ok(())
    }

    async fn why_needless(&self, run: &Run) -> Option<(RunState, &'static str)> {
        let (open, world) = (self.incidents.open(), self.world.get());
        if world.now.duration_since(run.created_at) >= APPROVAL_LIFETIME {
            return Some((RunState::Expired, "nobody approved it in time"));
        }
        if is_superseded(&world, run) {
            return Some((RunState::Expired, "another run has had its nodes recovered"));
        }
        // Just after a start, nothing can be judged yet.
        if world.runbooks.status.is_awaited() || world.nodes.status.is_awaited() {
            return None;
        }
        if let Some(id) = run.incident {
            let Some(incident) = open.iter().find(|incident| incident.id == id) else {
                return Some((RunState::Cancelled, "its incident is resolved"));
            };
            // While a fault that flaps is away, its run is neither withdrawn nor announced again.
            let helps = incident.has_cleared()
                || fixes(&world, incident).iter().any(|fix| fix.is(&run.plan));
            return (!helps).then_some((RunState::Expired, "it would no longer help"));
        }
        match self.plan(&run.plan.request, Asker::Machine).await {
            Err(Error::Invalid(_) | Error::NotFound(_)) => {
                Some((RunState::Expired, "what it names is gone"))
            }
            Ok(plan) if plan.steps.is_empty() && plan.blocker(&[]).is_none() => {
                Some((RunState::Cancelled, "there is nothing left to do"))
            }
            _ => None,
        }
    }

    /// Returns why the fix is held back, if it is.
    async fn attend(self: &Arc<Self>, incident: &Incident, fix: &Fix) -> Result<Option<String>> {
        let mut admission = self.admission.lock().await;
        let (mut decision, mut plan, mut last) = self.consider(&admission, incident, fix).await?;
        // The last poll is too old to act on or to show a person, except to put back a file, which cannot wait.
        if decision == Decision::Propose
            || (decision == Decision::Start && !fix.request.is(Runbook::RestoreSlurmConf))
        {
            drop(admission);
            admission = self.look_again(&fix.request.runbook).await;
        }
        // The world may be ahead of the incidents.
        if !matches!(decision, Decision::Leave | Decision::HoldBack(_)) {
            self.incidents.review().await;
            (decision, plan, last) = self.consider(&admission, incident, fix).await?;
        }

        let mut run = Run::new(plan, POLICY, Some(incident.id), Timestamp::now());
        match (decision, last) {
            (Decision::HoldBack(why), _) => return Ok(Some(why)),
            (Decision::Start, _) => self.admit(&admission, &mut run, None, None).await?,
            (Decision::Propose, _) => self.journal.record(&mut run, None, None).await?,
            (Decision::Expire, Some(mut old)) => {
                self.journal
                    .end(&mut old, RunState::Expired, "its plan is out of date", None)
                    .await?
            }
            (Decision::Leave | Decision::Expire, _) => {}
        }
        Ok(None)
    }

    async fn consider(
        &self,
        _: &AdmissionLock<'_>,
        incident: &Incident,
        fix: &Fix,
    ) -> Result<(Decision, Plan, Option<Run>)> {
        let (plan, world) = (self.plan(&fix.request, Asker::Machine).await?, self.world.get());
        // Two incidents may have one fix.
        let serves = |run: &Run| {
            run.plan.request == fix.request
                || (run.incident == Some(incident.id) && fix.is(&run.plan))
        };
        let last = match self.store.unfinished_runs().await?.into_iter().rfind(serves) {
            Some(run) => Some(run),
            None => {
                let last = self.store.last_run_for(incident.id, &fix.request.runbook).await?;
                // What became of a run says nothing of a fault that has come back since.
                last.filter(|run| fix.is(&run.plan) && run.finished_at >= Some(fix.due_since))
            }
        };
        let open = self.incidents.open();
        let decision =
            match open.iter().find(|it| it.id == incident.id && fixes(&world, it).contains(fix)) {
                Some(incident) => attend(&world, incident, &plan, last.as_ref()),
                None => Decision::Leave,
            };
        Ok((decision, plan, last))
    }
}
