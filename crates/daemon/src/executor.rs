//! Takes a run through its steps. Intent comes before effect: commit the step, act, commit the outcome.

use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::runbooks::entry;
use headwarden_diagnose::mask;
use headwarden_model::{
    Asker, Captured, Fault, Mode, Run, RunState, Source, StepRecord, StepState,
};
use jiff::Timestamp;

use crate::{Daemon, Result};

const JOURNAL_RETRY: Duration = Duration::from_secs(5);

/// How a run ends. `None` leaves it running, for the next daemon.
type Ending = Option<(RunState, String)>;

impl Daemon {
    /// Runs a run that is stored as running.
    pub(crate) fn launch(self: &Arc<Self>, run: Run) {
        if run.plan.changes_head() {
            self.world.send_modify(|world| world.repairing = true);
        }
        self.runs.spawn(self.supervised(self.clone().execute(run)));
    }

    /// Goes on with what the last daemon left running, unless its plan has had time to go stale.
    pub(crate) async fn resume_runs(self: &Arc<Self>) -> Result<()> {
        let mut running = self.store.unfinished_runs().await?;
        running.retain(|run| run.state == RunState::Running);
        self.recall_cancellations(&running).await?;
        for mut run in running {
            let (state, result) = match run.journal.last() {
                Some(step)
                    if Timestamp::now() < step.deadline && !self.is_switched_off(&run).await =>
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
            self.end_command(&run).await;
            // A full disk must not keep the daemon from watching.
            if self.end_run(&mut run, state, &result, None).await.is_err() {
                let daemon = self.clone();
                self.spawn(async move { daemon.end_for_certain(run, state, &result).await });
            }
        }
        Ok(())
    }

    async fn is_switched_off(&self, run: &Run) -> bool {
        let name = &run.plan.request.runbook;
        if name.built_in().is_none() {
            self.first_readings(&[Source::Runbooks]).await;
        }
        // The plan is stored, so a site's file that is gone or broken stops nothing.
        let entry = entry(&self.world(), name).filter(|entry| entry.fault.is_none());
        entry.is_some_and(|entry| entry.mode == Mode::Off)
            || (self.config.observe_only && run.plan.changes_something())
    }

    async fn execute(self: Arc<Self>, mut run: Run) {
        let (state, mut result) = match self.take_steps(&mut run).await {
            Ok(Some(ending)) => ending,
            Ok(None) => return,
            Err(error) => (
                RunState::NeedsOperator,
                format!("stopped, since no step may go unrecorded: {error}"),
            ),
        };
        if state != RunState::Succeeded {
            self.end_command(&run).await;
        }
        if run.plan.changes_something() {
            self.refresh_for(&run.plan.request.runbook).await;
        }
        if state != RunState::Succeeded {
            result += &self.still_drained(&run);
        }

        // Whoever sees the run end must also see its incident resolved, and what follows it.
        let desk = self.desk.lock().await;
        if run.plan.changes_head() {
            self.world.send_modify(|world| world.repairing = false);
        }
        self.review().await;
        if let (RunState::Succeeded, Some(next), Some(who)) = (state, run.plan.then, run.operator())
        {
            let follow = async {
                let mut next = self.new_run(self.plan(&next.into(), Asker::Person).await?, who);
                self.admit(&desk, &mut next, None, None).await.map(|()| next.id)
            };
            run.followed_by = follow
                .await
                .inspect_err(|error| tracing::error!("cannot start {next}: {error}"))
                .ok();
        }
        drop(desk);
        self.end_for_certain(run, state, &result).await;
    }

    async fn end_for_certain(&self, mut run: Run, state: RunState, result: &str) {
        let reason = self.called_off.borrow().get(&run.id).and_then(|it| it.reason.clone());
        while let Err(error) = self.end_run(&mut run, state, result, reason.as_deref()).await {
            tracing::error!("cannot record the end of {}: {error}", run.id);
            self.board.send_modify(|board| {
                board.journal_fault = Some(Fault::unreachable(format!(
                    "the end of {} is not recorded: {error}",
                    run.id
                )))
            });
            tokio::time::sleep(JOURNAL_RETRY).await;
        }
        self.board.send_if_modified(|board| board.journal_fault.take().is_some());
        self.forget_cancellation(run.id).await;
    }

    async fn take_steps(&self, run: &mut Run) -> Result<Ending> {
        let steps = run.plan.steps.clone();
        for (index, step) in steps.iter().enumerate() {
            let resumed = match run.journal.get(index).map(|record| record.state) {
                Some(StepState::Succeeded) => continue,
                Some(StepState::Failed) => {
                    return Ok(Some((RunState::Failed, format!("step {} failed", index + 1))));
                }
                Some(StepState::Running | StepState::Pending) => true,
                None => {
                    if let Some(cancellation) = self.called_off.borrow().get(&run.id) {
                        return Ok(Some((
                            RunState::Cancelled,
                            format!("cancelled by {}", cancellation.by),
                        )));
                    }
                    let started_at = Timestamp::now();
                    let deadline = started_at + step.action.time_limit();
                    run.journal.push(StepRecord {
                        state: StepState::Running,
                        started_at,
                        deadline,
                        finished_at: None,
                        output: None,
                    });
                    self.save(run).await?;
                    false
                }
            };

            let time_left = run.journal[index]
                .deadline
                .duration_since(Timestamp::now())
                .try_into()
                .unwrap_or(Duration::ZERO);
            let outcome = self
                .perform(run, &step.action, resumed, time_left.min(step.action.time_limit()))
                .await;
            let untouched = !steps[..index].iter().any(|step| step.action.changes_something());
            let (ending, output) = match outcome {
                Ok(output) => (None, output),
                Err(halt) => match halt.ending(untouched) {
                    Some((state, fault)) => {
                        (Some((state, format!("step {}: {fault}", index + 1))), fault.in_full())
                    }
                    None => return Ok(None),
                },
            };
            let record = &mut run.journal[index];
            record.state = if ending.is_some() { StepState::Failed } else { StepState::Succeeded };
            (record.finished_at, record.output) =
                (Some(Timestamp::now()), Some(Captured::new(mask(&output))));
            if ending.is_some() {
                return Ok(ending);
            }
            self.save(run).await?;
        }
        Ok(Some(match run.left_out.is_empty() {
            true => (RunState::Succeeded, "every step is done".to_owned()),
            false => (
                RunState::Failed,
                format!("it is done for the others, but {}", crate::actions::left_out(run)),
            ),
        }))
    }
}
