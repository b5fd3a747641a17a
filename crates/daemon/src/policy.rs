//! Starts or proposes the runbook of each open incident, as [`headwarden_decide::policy`] says.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::policy::{BUDGET_WINDOW, Decision, decide};
use headwarden_model::{IncidentId, POLICY, Plan, Request, Run, RunState};
use jiff::Timestamp;

use crate::desk::Desk;
use crate::{Daemon, Result};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(2);

impl Daemon {
    pub(crate) async fn keep_applying_policy(self: Arc<Self>) {
        let mut board = self.board.subscribe();
        while board.changed().await.is_ok() {
            let open = board.borrow_and_update().open.clone();
            let mut held_back = BTreeMap::new();
            let mut failed = self.cancel_needless_runs().await.is_err();
            for (id, fix) in open
                .iter()
                .filter_map(|incident| Some((incident.id, incident.problem.fix.as_ref()?)))
            {
                let outcome = self.attend(id, fix).await;
                failed |= outcome.is_err();
                // With no journal there are no runs, and the incident's advice is all there is.
                held_back.extend(
                    outcome.unwrap_or_else(|error| Some(error.to_string())).map(|why| (id, why)),
                );
            }
            // Only a review is a reason to go round again.
            self.board.send_if_modified(|board| {
                board.held_back = held_back;
                false
            });
            if failed {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }

    async fn cancel_needless_runs(&self) -> Result<()> {
        let _desk = self.desk.lock().await;
        let open = self.board.borrow().open.clone();
        for mut run in self.store.unfinished_runs().await? {
            let incident = open.iter().find(|incident| Some(incident.id) == run.incident);
            let (state, why) = match incident {
                _ if run.state != RunState::WaitingApproval => continue,
                None => (RunState::Cancelled, "its incident is resolved"),
                Some(incident) if incident.problem.fix.is_none() => {
                    (RunState::Expired, "it would no longer help")
                }
                Some(_) => continue,
            };
            self.end_run(&mut run, state, why, None).await?;
        }
        Ok(())
    }

    /// Returns why the fix is held back, if it is.
    async fn attend(
        self: &Arc<Self>,
        incident: IncidentId,
        fix: &Request,
    ) -> Result<Option<String>> {
        let mut desk = self.desk.lock().await;
        let (mut decision, mut plan, mut last) = self.consider(&desk, incident, fix).await?;
        // The last poll is too old to bet jobs on, or to show a person a plan that is about to change.
        if decision == Decision::Propose || (decision == Decision::Start && plan.loads_config()) {
            drop(desk);
            desk = self.look_again(fix.runbook).await;
            (decision, plan, last) = self.consider(&desk, incident, fix).await?;
        }

        let mut run = Run::new(plan, POLICY, Some(incident), Timestamp::now());
        match (decision, last) {
            (Decision::HoldBack(why), _) => return Ok(Some(why)),
            (Decision::Start, _) => self.admit(&desk, &mut run, None, None).await?,
            (Decision::Propose, _) => self.journal(&mut run, None, None).await?,
            (Decision::Expire, Some(mut old)) => {
                self.end_run(&mut old, RunState::Expired, "its plan is out of date", None).await?
            }
            (Decision::Leave | Decision::Expire, _) => {}
        }
        Ok(None)
    }

    async fn consider(
        &self,
        _: &Desk<'_>,
        incident: IncidentId,
        fix: &Request,
    ) -> Result<(Decision, Plan, Option<Run>)> {
        let (plan, now) = (self.plan(fix)?, Timestamp::now());
        let unfinished = self
            .store
            .unfinished_runs()
            .await?
            .into_iter()
            .rfind(|run| run.incident == Some(incident));
        let last = match unfinished {
            Some(run) => Some(run),
            None => self.store.last_run_for(incident).await?,
        };
        let recent = self.store.runs_of(fix.runbook, now - BUDGET_WINDOW).await?;
        let is_open = self.board.borrow().open.iter().any(|open| open.id == incident);
        let decision = match is_open {
            true => decide(&plan, self.mode(fix.runbook), last.as_ref(), &recent, now),
            false => Decision::Leave,
        };
        Ok((decision, plan, last))
    }
}
