//! Where runs are asked for, approved and cancelled.

use std::sync::Arc;

use headwarden_decide::runbooks::{self, BadParams};
use headwarden_model::{
    Captured, Event, Plan, Request, Run, RunId, RunState, Runbook, SubjectKind,
};
use headwarden_wire::{Approval, RunRequest};
use jiff::Timestamp;
use tokio::sync::MutexGuard;

use crate::{Daemon, Error, Result};

/// Proof that the caller holds [`Daemon::desk`].
pub(crate) type Desk<'a> = MutexGuard<'a, ()>;

impl Daemon {
    /// An operator's request, which is its own approval.
    pub async fn request(
        self: &Arc<Self>,
        runbook: Runbook,
        asked: RunRequest,
        who: &str,
        key: Option<&str>,
    ) -> Result<Run> {
        let request = Request { runbook, params: asked.params };
        // Turns down bad parameters before the slow look at the head.
        self.plan(&request)?;
        let desk = self.look_again(runbook).await;
        if let Some(key) = key.filter(|_| !asked.dry_run)
            && let Some(earlier) = self.store.run_with_key(key).await?
        {
            return match earlier.plan.request == request {
                true => Ok(earlier),
                false => Err(Error::Conflict(format!(
                    "this Idempotency-Key was used for another request, {}",
                    earlier.id
                ))),
            };
        }

        let plan = self.plan(&request)?;
        if asked.plan_digest.is_some_and(|shown| shown != plan.digest()) {
            return Err(Error::Conflict(
                "the plan has changed since it was shown; look at it again".into(),
            ));
        }
        if let Some(unknown) =
            asked.force.iter().find(|name| !plan.guards.iter().any(|guard| guard.name == **name))
            && !plan.steps.is_empty()
        {
            let names: Vec<_> = plan.guards.iter().map(|guard| guard.name.as_str()).collect();
            return Err(Error::Invalid(format!(
                "force: this plan has no guard {unknown:?}; it has {}",
                names.join(", ")
            )));
        }
        let mut run = Run { forced: asked.force, ..self.new_run(plan, who) };
        if asked.dry_run {
            settle(&mut run);
        } else {
            self.admit(&desk, &mut run, key, None).await?;
        }
        Ok(run)
    }

    /// Starts a waiting run, if its plan is still what would be done and its guards still pass.
    pub async fn approve(
        self: &Arc<Self>,
        id: RunId,
        approval: Approval,
        who: &str,
    ) -> Result<Run> {
        let desk = self.look_again(self.waiting(id).await?.plan.request.runbook).await;
        let mut run = self.waiting(id).await?;
        if approval.plan_digest.is_some_and(|shown| shown != run.plan.digest()) {
            return Err(Error::Conflict(format!(
                "{id} has another plan than the one that was shown"
            )));
        }
        let plan = self.plan(&run.plan.request)?;
        if plan.blocker(&[]).is_none() && plan.digest() != run.plan.digest() {
            self.end_run(&mut run, RunState::Expired, "the plan has changed", None).await?;
            return Err(Error::Conflict(format!(
                "the plan has changed since {id} was prepared; see \"headwarden status\""
            )));
        }
        run.plan = plan;
        run.approved_by = Some(who.to_owned());
        self.admit(&desk, &mut run, None, approval.reason.as_deref()).await?;
        Ok(run)
    }

    pub async fn cancel(&self, id: RunId, who: &str, reason: Option<&str>) -> Result<Run> {
        let _desk = self.desk.lock().await;
        let mut run = self.waiting(id).await?;
        self.end_run(&mut run, RunState::Cancelled, &format!("cancelled by {who}"), reason).await?;
        Ok(run)
    }

    async fn waiting(&self, id: RunId) -> Result<Run> {
        let run = self
            .store
            .run(id)
            .await?
            .ok_or_else(|| Error::NotFound(format!("there is no run {id}")))?;
        match run.state {
            RunState::WaitingApproval => Ok(run),
            state => Err(Error::Conflict(format!(
                "{id} is not waiting for approval: its state is {state}"
            ))),
        }
    }

    /// Takes the desk with a world that is fresh enough to act on.
    pub(crate) async fn look_again(&self, runbook: Runbook) -> Desk<'_> {
        if !runbooks::definition(runbook).only_reads {
            self.refresh_head().await;
        }
        self.desk.lock().await
    }

    pub(crate) fn plan(&self, request: &Request) -> Result<Plan> {
        runbooks::plan(&self.world(), request, self.mode(request.runbook))
            .map_err(|BadParams(why)| Error::Invalid(why))
    }

    /// A run by `who`, tied to the open incident that it would fix.
    pub(crate) fn new_run(&self, plan: Plan, who: &str) -> Run {
        let open = self.board.borrow().open.clone();
        let incident =
            open.iter().find(|incident| incident.problem.fix.as_ref() == Some(&plan.request));
        Run::new(plan, who, incident.map(|incident| incident.id), Timestamp::now())
    }

    /// Stores a run as refused, done or running, and only then lets it run.
    pub(crate) async fn admit(
        self: &Arc<Self>,
        _: &Desk<'_>,
        run: &mut Run,
        key: Option<&str>,
        reason: Option<&str>,
    ) -> Result<()> {
        if self.runs.is_closed() {
            return Err(Error::Unavailable("the daemon is stopping".into()));
        }
        settle(run);
        if !run.state.is_final() {
            run.state = RunState::Running;
        }
        self.journal(run, key, reason).await?;
        if run.state == RunState::Running {
            self.launch(run.clone());
        }
        Ok(())
    }

    pub(crate) async fn end_run(
        &self,
        run: &mut Run,
        state: RunState,
        result: &str,
        reason: Option<&str>,
    ) -> Result<()> {
        run.finish(state, result, Timestamp::now());
        self.journal(run, None, reason).await
    }

    /// Stores a run that has changed its state, with the event that says so.
    pub(crate) async fn journal(
        &self,
        run: &mut Run,
        key: Option<&str>,
        reason: Option<&str>,
    ) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        match run.id {
            RunId::UNSTORED => transaction.add_run(run, key).await?,
            _ => transaction.save_run(run).await?,
        }
        let what = match run.state {
            RunState::WaitingApproval => "waits for approval".to_owned(),
            RunState::Running => {
                format!("started for {}", run.operator().unwrap_or(&run.requested_by))
            }
            state => format!("{state}: {}", run.result.as_deref().unwrap_or_default()),
        };
        let summary = format!("{} {} {what}", run.id, run.plan.request.runbook);
        let event =
            Event::new(Timestamp::now(), "headwarden", SubjectKind::Run.called(run.id), &summary);
        transaction.add_event(&event.quoting(reason.map(Captured::new))).await?;
        transaction.commit().await?;
        tracing::info!("{summary}");
        Ok(())
    }
}

/// Ends a run that a guard blocks, or that has nothing to do.
fn settle(run: &mut Run) {
    if let Some(guard) = run.plan.blocker(&run.forced) {
        run.finish(
            RunState::Refused,
            format!("guard {}: {}", guard.name, guard.detail),
            Timestamp::now(),
        );
    } else if run.plan.steps.is_empty() {
        run.finish(RunState::Succeeded, "nothing to do", Timestamp::now());
    }
}
