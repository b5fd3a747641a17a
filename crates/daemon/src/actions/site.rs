//! The steps of a site's runbook. Each is a unit of its own, which would outlive its run if it were let.

use std::time::Duration;

use headwarden_model::{Action, CommandKind, Fault, Run};
use tokio::time::sleep;

use super::Halt;
use crate::Daemon;

const PAUSE: Duration = Duration::from_secs(2);

/// The name of the step that a run is at.
fn step_name(run: &Run) -> String {
    format!("{}-step-{}", run.id, run.journal.len())
}

impl Daemon {
    pub(super) async fn command(
        &self,
        run: &Run,
        argv: &[String],
        timeout: Duration,
        kind: CommandKind,
        obstacle: &mut Fault,
    ) -> Result<String, Halt> {
        let (host, name) = (&self.edges.host, step_name(run));
        let work = async {
            loop {
                // The run may have waited for a day since its file was read.
                host.vet_step(argv).await.map_err(Halt::Refused)?;
                match host.run_step(&name, argv, timeout).await {
                    Err(fault) if kind == CommandKind::Verify => *obstacle = fault,
                    outcome => return Ok(outcome?),
                }
                sleep(PAUSE).await;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            halt = self.cancellation(run.id) => Err(halt),
        }
    }

    /// Lets a command that an earlier daemon began come to its end, since it cannot be run again.
    pub(super) async fn see_command_out(&self, run: &Run) -> Result<String, Halt> {
        let ended = async {
            while self.edges.host.is_step_running(&step_name(run)).await {
                sleep(PAUSE).await;
            }
        };
        let why = "the daemon stopped during it, and it is not marked repeatable";
        tokio::select! {
            () = ended => Err(Halt::Unsure(Fault::unreachable(why))),
            halt = self.cancellation(run.id) => Err(halt),
        }
    }

    /// For a run that ends in the middle of a step.
    pub(crate) async fn end_command(&self, run: &Run) {
        let step = run.plan.steps.iter().zip(&run.journal).next_back();
        if step.is_some_and(|(step, _)| matches!(step.action, Action::Command { .. })) {
            self.edges.host.end_step(&step_name(run)).await;
        }
    }
}
