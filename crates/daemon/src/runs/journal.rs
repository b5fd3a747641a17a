//! Stores runs, with all that follows from a change of their state.

use std::sync::Arc;

use headwarden_decide::guards::breaker::tripped_by;
use headwarden_model::run::{MEMORY, Run, RunState};
use headwarden_model::{Captured, Event, EventKind, MONTH, RunId, SubjectKind};
use headwarden_store::Store;
use jiff::Timestamp;

use crate::controls::Controls;
use crate::error::Result;
use crate::outbox::Outbox;
use crate::shared::{Shared, SharedWorld};

/// Whether budgets and guards still count it.
fn counts(run: &Run, now: Timestamp) -> bool {
    let is_recent =
        run.has_begun() && run.finished_at.is_some_and(|at| now.duration_since(at) < MEMORY);
    run.plan.changes_something() && (run.state == RunState::Running || is_recent)
}

/// What the budgets had been spent on when the last daemon stopped.
pub async fn remembered(store: &Store) -> Result<Arc<[Arc<Run>]>> {
    let now = Timestamp::now();
    // A run may wait a day for approval and a month for jobs.
    let runs = store.begun_runs(now - MONTH - MEMORY * 3).await?;
    Ok(runs.into_iter().filter(|run| counts(run, now)).map(Arc::new).collect())
}

pub struct Journal {
    world: SharedWorld,
    store: Store,
    controls: Arc<Controls>,
    outbox: Arc<Outbox>,
}

impl Journal {
    pub fn new(shared: &Shared, controls: Arc<Controls>, outbox: Arc<Outbox>) -> Self {
        Self { world: shared.world.clone(), store: shared.store.clone(), controls, outbox }
    }

    pub async fn end(
        &self,
        run: &mut Run,
        state: RunState,
        result: &str,
        reason: Option<&str>,
    ) -> Result<()> {
        run.finish(state, result, Timestamp::now());
        self.record(run, None, reason).await
    }

    /// Stores a run that has changed its state, together with its event, its notice and the breaker.
    pub async fn record(
        &self,
        run: &mut Run,
        key: Option<&str>,
        reason: Option<&str>,
    ) -> Result<()> {
        let (_frozen, notified) = (self.controls.freeze().await, self.outbox.notified().await);
        let (world, mut transaction) = (self.world.get(), self.store.begin().await?);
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
        let kind = EventKind::RunChanged { state: run.state.to_string() };
        let event =
            Event::new(kind, world.now, "headwarden", SubjectKind::Run.called(run.id), &summary);
        let event = event.quoting(reason.map(Captured::new)).mentioning(run.plan.nodes().cloned());
        transaction.add_event(&event).await?;

        let tripped = tripped_by(run, &world).map(|breaker| self.controls.with_breaker(breaker));
        if let Some(controls) = &tripped {
            transaction.set_controls(controls).await?;
        }
        let notice = notified.run_ended(&world, run).filter(|_| run.state.is_final());
        self.outbox.enqueue_in(&mut transaction, notice.as_slice()).await?;
        transaction.commit().await?;

        tracing::info!("{summary}");
        if let Some(controls) = tripped {
            self.world.update(|world| world.controls = controls.into());
        }
        self.remember(Some(run));
        self.outbox.wake();
        Ok(())
    }

    /// Stores a run's progress.
    pub async fn save(&self, run: &Run) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.save_run(run).await?;
        transaction.commit().await?;
        self.remember(Some(run));
        Ok(())
    }

    /// Brings the world's runs up to date with `changed`, and with the time.
    pub fn remember(&self, changed: Option<&Run>) {
        let now = Timestamp::now();
        self.world.update_if(|world| {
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
