//! The steps of a site's runbook. Each is a unit of its own, which would outlive its run if it were let.

use std::time::Duration;

use headwarden_model::run::{CommandKind, Lane, Run, StepResult, Test};
use headwarden_model::{Fault, FaultKind, NodeName};
use tokio::time::sleep;

use super::{Halt, Output};
use crate::runs::steps::Steps;

const PAUSE: Duration = Duration::from_secs(2);

/// The name of the step that a run is at.
fn step_name(run: &Run) -> String {
    format!("{}-step-{}", run.id, run.journal.len())
}

fn is_at_a_command(run: &Run) -> bool {
    let step = run.plan.steps.iter().zip(&run.journal).next_back();
    step.is_some_and(|(step, _)| step.action.spec().lane == Lane::Site)
}

impl Steps {
    pub(super) async fn command(
        &self,
        run: &Run,
        argv: &[String],
        timeout: Duration,
        kind: CommandKind,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let (host, name) = (&self.edges.host, step_name(run));
        loop {
            // The run may have waited for a day since its file was read.
            host.vet_step(argv).await.map_err(Halt::Refused)?;
            match host.run_step(&name, argv, timeout).await {
                Err(fault) if kind == CommandKind::Verify => *waiting_for = fault,
                outcome => return Ok(outcome?),
            }
            sleep(PAUSE).await;
        }
    }

    pub(super) async fn test(
        &self,
        run: &Run,
        test: &Test,
        nodes: &[NodeName],
        waiting_for: &mut Fault,
    ) -> Result<Output, Halt> {
        let (Test::Command { timeout, .. }, argv) = (test, test.argv(nodes));
        let check = self.command(run, &argv, *timeout, CommandKind::Verify, waiting_for);
        match tokio::time::timeout(*timeout, check).await {
            Ok(text) => Ok(Output::of(StepResult::Passed, text?)),
            // That says nothing about the nodes.
            Err(_) if waiting_for.kind == FaultKind::Missing => {
                Err(Halt::Failed(waiting_for.clone()))
            }
            Err(_) => {
                self.end_command(run).await;
                let text = format!(
                    "it did not pass in {} s: {}",
                    timeout.as_secs(),
                    waiting_for.in_full()
                );
                Ok(Output::of(StepResult::Failed, text))
            }
        }
    }

    /// Lets a command that an earlier daemon began come to its end.
    pub(super) async fn see_command_out(&self, run: &Run) {
        while is_at_a_command(run) && self.edges.host.is_step_running(&step_name(run)).await {
            sleep(PAUSE).await;
        }
    }

    /// For a run that ends in the middle of a step.
    pub async fn end_command(&self, run: &Run) {
        if is_at_a_command(run) {
            self.edges.host.end_step(&step_name(run)).await;
        }
    }
}
