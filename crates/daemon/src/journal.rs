//! Stores runs, with all that follows from a change of their state.

use std::sync::Arc;

use headwarden_decide::breaker::tripped_by;
use headwarden_model::{
    Captured, Controls, Event, MEMORY, MONTH, Run, RunId, RunState, SubjectKind,
};
use headwarden_store::Store;
use jiff::Timestamp;

use crate::{Daemon, Result};

/// Whether budgets and guards still count it.
fn counts(run: &Run, now: Timestamp) -> bool {
    let is_recent =
        run.has_begun() && run.finished_at.is_some_and(|at| now.duration_since(at) < MEMORY);
    run.plan.changes_something() && (run.state == RunState::Running || is_recent)
}

/// What the budgets had been spent on when the last daemon stopped.
pub(crate) async fn remembered(store: &Store) -> Result<Arc<[Arc<Run>]>> {
    let now = Timestamp::now();
    // A run may wait a day for approval and a month for jobs.
    let runs = store.begun_runs(now - MONTH - MEMORY * 3).await?;
    Ok(runs.into_iter().filter(|run| counts(run, now)).map(Arc::new).collect())
}

impl Daemon {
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

    /// Stores a run that has changed its state, together with its event, its notice and the breaker.
    pub(crate) async fn journal(
        &self,
        run: &mut Run,
        key: Option<&str>,
        reason: Option<&str>,
    ) -> Result<()> {
        let (_controls, told) = (self.controls.lock().await, self.told.lock().await);
        let (world, mut transaction) = (self.world(), self.store.begin().await?);
        match run.state {
            RunState::Cancelled => run.cancellation_reason = reason.map(Captured::new),
            RunState::Running => run.approval_reason = reason.map(Captured::new),
            _ => {}
        }
        match run.id {
            RunId::UNSTORED => transaction.add_run(run).await?,
            _ => transaction.save_run(run).await?,
        }
        if let Some(key) = key {
            transaction.add_key(key, run.id).await?;
        }
        let what = match run.state {
            RunState::WaitingApproval => "waits for approval".to_owned(),
            RunState::Running => format!(
                "started for {}{}",
                run.operator().unwrap_or(&run.requested_by),
                forcing(run)
            ),
            state => format!("{state}: {}", run.result.as_deref().unwrap_or_default()),
        };
        let summary = format!("{} {} {what}", run.id, run.plan.request.runbook);
        let event = Event::new(world.now, "headwarden", SubjectKind::Run.called(run.id), &summary);
        let event = event.quoting(reason.map(Captured::new)).mentioning(run.plan.nodes().cloned());
        transaction.add_event(&event).await?;

        let tripped = tripped_by(run, &world)
            .map(|breaker| Controls { breaker, ..Controls::clone(&world.controls) });
        if let Some(controls) = &tripped {
            transaction.set_controls(controls).await?;
        }
        let notice = told.run_ended(&world, run).filter(|_| run.state.is_final());
        self.queue(&mut transaction, notice.as_slice()).await?;
        transaction.commit().await?;

        tracing::info!("{summary}");
        if let Some(controls) = tripped {
            self.world.send_modify(|world| world.controls = controls.into());
        }
        self.remember(Some(run));
        self.post.wake();
        Ok(())
    }

    /// Stores a run's progress.
    pub(crate) async fn save(&self, run: &Run) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.save_run(run).await?;
        transaction.commit().await?;
        self.remember(Some(run));
        Ok(())
    }

    /// Brings the world's runs up to date with `changed`, and with the time.
    pub(crate) fn remember(&self, changed: Option<&Run>) {
        let now = Timestamp::now();
        self.world.send_if_modified(|world| {
            if changed.is_none() && world.runs.iter().all(|run| counts(run, now)) {
                return false;
            }
            let others =
                world.runs.iter().filter(|run| Some(run.id) != changed.map(|it| it.id)).cloned();
            let mut runs: Vec<_> = others
                .chain(changed.cloned().map(Arc::new))
                .filter(|run| counts(run, now))
                .collect();
            runs.sort_by_key(|run| run.id);
            world.runs = runs.into();
            true
        });
    }
}

fn forcing(run: &Run) -> String {
    let overridden = run.plan.guards.iter().filter(|guard| guard.blocks);
    overridden.map(|guard| format!(", forcing {}", guard.name)).collect()
}
