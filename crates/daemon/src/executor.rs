//! Takes a run through its steps. Intent comes before effect: commit the step, act, commit the outcome.

use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::runbooks::definition;
use headwarden_diagnose::mask;
use headwarden_model::{Asker, Captured, Fault, Mode, Run, RunId, RunState, StepRecord, StepState};
use jiff::Timestamp;

use crate::actions::Halt;
use crate::{Daemon, Result};

const JOURNAL_RETRY: Duration = Duration::from_secs(5);

/// Longer than a step that cannot be broken off usually takes.
const TIME_TO_CANCEL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(crate) struct Cancellation {
    by: String,
    reason: Option<String>,
}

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
        for mut run in self
            .store
            .unfinished_runs()
            .await?
            .into_iter()
            .filter(|run| run.state == RunState::Running)
        {
            let (policy, name) = (self.config.policy(), &run.plan.request.runbook);
            let mode = policy
                .modes
                .get(name)
                .copied()
                .or(name.built_in().map(|it| definition(it).default_mode));
            let is_allowed =
                mode != Some(Mode::Off) && !(policy.observe_only && run.plan.changes_something());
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

    /// Has a run stop before its next step or in its present wait, and gives it time to.
    pub(crate) async fn call_off(&self, id: RunId, who: &str, reason: Option<&str>) {
        let cancellation = Cancellation { by: who.to_owned(), reason: reason.map(str::to_owned) };
        self.called_off.send_modify(|all| drop(all.insert(id, cancellation)));
        let mut world = self.world.subscribe();
        let _ = tokio::time::timeout(
            TIME_TO_CANCEL,
            world.wait_for(|world| world.running_runs().all(|run| run.id != id)),
        )
        .await;
    }

    /// Completes once someone cancels this run.
    pub(crate) async fn cancellation(&self, id: RunId) -> Halt {
        let mut called_off = self.called_off.subscribe();
        let by =
            called_off.wait_for(|all| all.contains_key(&id)).await.map(|all| all[&id].by.clone());
        Halt::CalledOff(Fault::unreachable(format!("cancelled by {}", by.unwrap_or_default())))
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
        let reason = self.called_off.borrow().get(&run.id).and_then(|it| it.reason.clone());
        while let Err(error) = self.end_run(&mut run, state, &result, reason.as_deref()).await {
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
        self.called_off.send_modify(|all| drop(all.remove(&run.id)));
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
