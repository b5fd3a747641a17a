//! Takes a run through its steps. Intent comes before effect: commit the step, act, commit the outcome.

use std::sync::Arc;
use std::time::Duration;

use headwarden_model::{Captured, Mode, Run, RunState, StepRecord, StepState};
use jiff::Timestamp;

use crate::actions::Halt;
use crate::{Daemon, Result};

const JOURNAL_RETRY: Duration = Duration::from_secs(5);

impl Daemon {
    /// Runs a run that is stored as running.
    pub(crate) fn launch(self: &Arc<Self>, run: Run) {
        if run.plan.changes_something() {
            self.world.send_modify(|world| world.repairing = true);
        }
        self.runs.spawn(self.supervised(self.clone().execute(run)));
    }

    /// Goes on with what the last daemon left running, unless its plan has had time to go stale.
    pub(crate) async fn resume_runs(self: &Arc<Self>) -> Result<()> {
        for mut run in self
            .store
            .unfinished_runs()
            .await?
            .into_iter()
            .filter(|run| run.state == RunState::Running)
        {
            let is_allowed = self.mode(run.plan.request.runbook) != Mode::Off;
            match run.journal.last() {
                Some(step) if Timestamp::now() < step.deadline && is_allowed => self.launch(run),
                Some(_) => {
                    let result = format!(
                        "the daemon stopped during step {}, and it cannot safely go on now",
                        run.journal.len()
                    );
                    self.end_run(&mut run, RunState::NeedsOperator, &result, None).await?;
                }
                None => {
                    self.end_run(
                        &mut run,
                        RunState::Refused,
                        "the daemon stopped before its first step",
                        None,
                    )
                    .await?
                }
            }
        }
        Ok(())
    }

    async fn execute(self: Arc<Self>, mut run: Run) {
        let (state, result) = match self.take_steps(&mut run).await {
            Ok(ending) => ending,
            Err(error) => (
                RunState::NeedsOperator,
                format!("stopped, since no step may go unrecorded: {error}"),
            ),
        };
        let changes_something = run.plan.changes_something();
        if changes_something {
            self.refresh_head().await;
        }

        // Whoever sees the run end must also see its incident resolved, and what follows it.
        let desk = self.desk.lock().await;
        if changes_something {
            self.world.send_modify(|world| world.repairing = false);
            self.review().await;
        }
        if let (RunState::Succeeded, Some(next), Some(who)) = (state, run.plan.then, run.operator())
        {
            let follow = async {
                let mut next = self.new_run(self.plan(&next.into())?, who);
                self.admit(&desk, &mut next, None, None).await.map(|()| next.id)
            };
            run.followed_by = follow
                .await
                .inspect_err(|error| tracing::error!("cannot start {next}: {error}"))
                .ok();
        }
        drop(desk);
        while let Err(error) = self.end_run(&mut run, state, &result, None).await {
            tracing::error!("cannot record the end of {}: {error}", run.id);
            tokio::time::sleep(JOURNAL_RETRY).await;
        }
    }

    async fn take_steps(&self, run: &mut Run) -> Result<(RunState, String)> {
        let steps = run.plan.steps.clone();
        for (index, step) in steps.iter().enumerate() {
            let resumed = match run.journal.get(index).map(|record| record.state) {
                Some(StepState::Succeeded) => continue,
                Some(StepState::Failed) => {
                    return Ok((RunState::Failed, format!("step {} failed", index + 1)));
                }
                Some(StepState::Running | StepState::Pending) => true,
                None => {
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

            let record = &mut run.journal[index];
            let time_left = record
                .deadline
                .duration_since(Timestamp::now())
                .try_into()
                .unwrap_or(Duration::ZERO);
            let outcome =
                self.perform(&step.action, resumed, time_left.min(step.action.time_limit())).await;
            record.finished_at = Some(Timestamp::now());
            (record.state, record.output) = match &outcome {
                Ok(output) => (StepState::Succeeded, Some(Captured::new(output))),
                Err(halt) => (StepState::Failed, Some(Captured::new(halt.fault().in_full()))),
            };
            if let Err(halt) = outcome {
                let untouched = !steps[..index].iter().any(|step| step.action.changes_something());
                let state = match halt {
                    Halt::Refused(_) if untouched => RunState::Refused,
                    Halt::Refused(_) | Halt::Failed(_) => RunState::Failed,
                    Halt::Unsure(_) => RunState::NeedsOperator,
                };
                return Ok((state, format!("step {}: {}", index + 1, halt.fault())));
            }
            self.save(run).await?;
        }
        Ok((RunState::Succeeded, "every step is done".to_owned()))
    }

    async fn save(&self, run: &Run) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.save_run(run).await?;
        Ok(transaction.commit().await?)
    }
}
