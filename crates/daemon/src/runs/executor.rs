//! Takes a run through its steps. Intent comes before effect: commit the step, act, commit the outcome.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::runbooks::{Next, entry, next, search};
use headwarden_diagnose::mask;
use headwarden_model::run::{Lane, Mode, Run, RunState, StepRecord, StepState};
use headwarden_model::world::Source;
use headwarden_model::{Asker, Captured, Fault};
use jiff::Timestamp;

use super::steps::{Halt, left_out};
use crate::error::Result;
use crate::runs::Runs;

const JOURNAL_RETRY: Duration = Duration::from_secs(5);

/// How a run ends. `None` leaves it running, for the next daemon.
type Ending = Option<(RunState, String)>;

impl Runs {
    /// Runs a run that is stored as running.
    pub(super) fn launch(self: &Arc<Self>, run: Run) {
        if run.plan.changes(Lane::Head) {
            self.world.update(|world| world.repairing = true);
        }
        self.running.spawn(self.tasks.supervised(self.clone().execute(run)));
    }

    /// Goes on with what the last daemon left running, unless its plan has had time to go stale.
    pub(super) async fn resume(self: &Arc<Self>) -> Result<()> {
        let mut running = self.store.unfinished_runs().await?;
        running.retain(|run| run.state == RunState::Running);
        for mut run in running {
            let (state, result) = match run.journal.last() {
                // A search checks its nodes before each test, and must not leave them held.
                Some(step)
                    if (Timestamp::now() < step.deadline || run.plan.search().is_some())
                        && !self.is_switched_off(&run).await =>
                {
                    self.launch(run);
                    continue;
                }
                Some(_) => {
                    let step = run.journal.len();
                    let result = format!(
                        "the daemon stopped during step {step}, and it cannot safely go on now"
                    );
                    (RunState::NeedsOperator, result)
                }
                None => (RunState::Refused, "the daemon stopped before its first step".to_owned()),
            };
            self.steps.end_command(&run).await;
            // A full disk must not keep the daemon from watching.
            if self.journal.end(&mut run, state, &result, None).await.is_err() {
                let runs = self.clone();
                self.tasks.spawn(async move { runs.end_for_certain(run, state, &result).await });
            }
        }
        Ok(())
    }

    async fn is_switched_off(&self, run: &Run) -> bool {
        let name = &run.plan.request.runbook;
        if name.built_in().is_none() {
            self.sources.first_readings(&[Source::Runbooks]).await;
        }
        // The plan is stored, so a site's file that is gone or broken stops nothing.
        let entry = entry(&self.world.get(), name).filter(|entry| entry.fault.is_none());
        entry.is_some_and(|entry| entry.mode == Mode::Off)
            || (self.world.borrow().policy.observe_only && run.plan.changes_something())
    }

    async fn execute(self: Arc<Self>, mut run: Run) {
        let (state, mut result) = match self.take_steps(&mut run).await {
            Ok(Some(ending)) if run.plan.search().is_some() => {
                self.steps.close_search(&run).await;
                ending
            }
            Ok(Some(ending)) => ending,
            Ok(None) => return,
            Err(error) => (
                RunState::NeedsOperator,
                format!("stopped, since no step may go unrecorded: {error}"),
            ),
        };
        if state != RunState::Succeeded {
            self.steps.end_command(&run).await;
        }
        if run.plan.changes_something() {
            self.refresh_for(&run.plan.request.runbook).await;
        }
        if state != RunState::Succeeded || run.plan.search().is_some() {
            result += &self.steps.still_drained(&run);
        }

        // Whoever sees the run end must also see its incident resolved, and what follows it.
        let admission = self.admission.lock().await;
        if run.plan.changes(Lane::Head) {
            self.world.update(|world| world.repairing = false);
        }
        self.incidents.review().await;
        if let (RunState::Succeeded, Some(next), Some(who)) = (state, run.plan.then, run.operator())
        {
            let follow = async {
                let mut next = self.new_run(self.plan(&next.into(), Asker::Person).await?, who);
                self.admit(&admission, &mut next, None, None).await.map(|()| next.id)
            };
            run.followed_by = follow
                .await
                .inspect_err(|error| tracing::error!("cannot start {next}: {error}"))
                .ok();
        }
        drop(admission);
        self.end_for_certain(run, state, &result).await;
    }

    async fn end_for_certain(&self, mut run: Run, state: RunState, result: &str) {
        let reason = self.cancellations.of(run.id).and_then(|it| it.reason);
        while let Err(error) = self.journal.end(&mut run, state, result, reason.as_deref()).await {
            tracing::error!("cannot record the end of {}: {error}", run.id);
            let fault = Fault::failed(format!("the end of {} is not recorded: {error}", run.id));
            self.journal_fault.send_replace(Some(fault));
            tokio::time::sleep(JOURNAL_RETRY).await;
        }
        self.journal_fault.send_replace(None);
        self.cancellations.forget(run.id).await;
    }

    async fn take_steps(&self, run: &mut Run) -> Result<Ending> {
        loop {
            let done = run.journal.iter().take_while(|it| it.state == StepState::Succeeded).count();
            let is_resumed = match run.journal.get(done).map(|record| record.state) {
                Some(StepState::Failed) => {
                    return Ok(Some((RunState::Failed, format!("step {} failed", done + 1))));
                }
                Some(_) => true,
                None => match self.begin_next_step(run).await? {
                    ControlFlow::Continue(()) => false,
                    ControlFlow::Break(ending) => return Ok(Some(ending)),
                },
            };
            if let ControlFlow::Break(ending) = self.take_step(run, done, is_resumed).await {
                return Ok(ending);
            }
            self.journal.save(run).await?;
        }
    }

    /// Chooses the next step, and stores that it has begun. A test is stored with that, or not at all.
    async fn begin_next_step(&self, run: &mut Run) -> Result<ControlFlow<(RunState, String)>> {
        let (index, Next { test, leave_out }) = (run.journal.len(), next(run));
        run.left_out.extend(leave_out);
        let is_over = index == run.plan.steps.len() && test.is_none();
        if let Some(cancellation) = self.cancellations.of(run.id).filter(|_| !is_over) {
            let result = format!("cancelled by {}", cancellation.by);
            return Ok(ControlFlow::Break((RunState::Cancelled, result)));
        }
        run.plan.steps.splice(index..index, test);
        let Some(step) = run.plan.steps.get(index) else {
            return Ok(ControlFlow::Break(conclusion(run)));
        };
        run.journal.push(StepRecord::begun(Timestamp::now(), step));
        self.journal.save(run).await?;
        Ok(ControlFlow::Continue(()))
    }

    /// Takes a step that has begun, and notes its outcome in the run.
    async fn take_step(
        &self,
        run: &mut Run,
        index: usize,
        is_resumed: bool,
    ) -> ControlFlow<Ending> {
        let action = run.plan.steps[index].action.clone();
        let until_deadline = run.journal[index].deadline.duration_since(Timestamp::now());
        let time_left = until_deadline.try_into().unwrap_or(Duration::ZERO);
        let outcome = self.steps.take(run, &action, is_resumed, time_left).await;

        let is_untouched =
            !run.plan.steps[..index].iter().any(|step| step.action.changes_something());
        let record = &mut run.journal[index];
        let (flow, text) = match outcome.map_err(|halt: Halt| halt.ending(is_untouched)) {
            Ok(output) => {
                (record.state, record.result) = (StepState::Succeeded, Some(output.result));
                record.scores = output.scores;
                (ControlFlow::Continue(()), output.text)
            }
            Err(Some((state, fault))) => {
                record.state = StepState::Failed;
                let result = format!("step {}: {fault}", index + 1);
                (ControlFlow::Break(Some((state, result))), fault.in_full())
            }
            Err(None) => return ControlFlow::Break(None),
        };
        record.finished_at = Some(Timestamp::now());
        record.output = Some(Captured::new(mask(&text)));
        flow
    }
}

/// How a run ends that has taken all its steps.
fn conclusion(run: &Run) -> (RunState, String) {
    if run.plan.search().is_some() {
        return search::conclusion(run);
    }
    if run.left_out.is_empty() {
        return (RunState::Succeeded, "every step is done".to_owned());
    }
    let result = match run.plan.limits {
        Some(_) => format!("every step is done, but {}", left_out(run, "is not cleared")),
        None => format!("it is done for the others, but {}", left_out(run, "is left out")),
    };
    (RunState::Failed, result)
}
