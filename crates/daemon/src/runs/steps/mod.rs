//! What each [`Action`] does. All look before they act, and judge by the world, not by an exit code.

mod conf;
mod halt;
mod job;
mod nodes;
mod reconfigure;
mod search;
mod site;
mod survey;
mod units;
mod zones;

use std::sync::Arc;
use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::host::UnitVerb;
use headwarden_model::run::{Action, Effect, Repeat, Route, Run, Score, StepResult, StepSpec};
use headwarden_store::Store;
use tokio::time::{Instant, timeout};

pub use self::halt::Halt;
use self::halt::refuse;
pub use self::nodes::left_out;
use self::survey::Stage;
use super::Settings;
use super::cancellation::Cancellations;
use super::journal::Journal;
use crate::looks::Looks;
use crate::probes::Probes;
use crate::shared::{Edges, Live, SharedWorld, Tasks};
use crate::sources::Sources;

const RETRY: Duration = Duration::from_millis(250);

/// What steps work with.
pub struct Steps {
    pub(super) settings: Live<Settings>,
    pub(super) world: SharedWorld,
    pub(super) store: Store,
    pub(super) edges: Edges,
    pub(super) tasks: Tasks,
    pub(super) sources: Arc<Sources>,
    pub(super) probes: Arc<Probes>,
    pub(super) looks: Arc<Looks>,
    pub(super) journal: Arc<Journal>,
    pub(super) cancellations: Arc<Cancellations>,
}

/// What came of a step that ran to its end.
pub struct Output {
    pub result: StepResult,
    pub scores: Vec<Score>,
    /// For people to read.
    pub text: String,
}

impl Output {
    fn done(text: String) -> Self {
        Self::of(StepResult::Done, text)
    }

    fn of(result: StepResult, text: String) -> Self {
        Self { result, scores: Vec::new(), text }
    }

    fn scored(scores: Vec<Score>, text: String) -> Self {
        Self { scores, ..Self::done(text) }
    }
}

impl Steps {
    /// Takes a step as its [`StepSpec`] says. `is_resumed` says that an earlier daemon began it.
    pub async fn take(
        &self,
        run: &mut Run,
        action: &Action,
        is_resumed: bool,
        time_left: Duration,
    ) -> Result<Output, Halt> {
        let (id, StepSpec { effect, repeat, time_limit, .. }) = (run.id, action.spec());
        // The clock may have been set back since the deadline was stored. A test starts from its beginning.
        let time_left =
            if effect == Effect::Loads { time_limit } else { time_left.min(time_limit) };
        // A step that waits keeps this up to date, so that it can say why its time ran out.
        let mut waiting_for = Fault::failed("it did not finish");
        let work = async {
            if is_resumed && repeat == Repeat::Never {
                self.find_out(run, action, &mut waiting_for).await.map(Output::done)
            } else {
                self.perform(run, action, Instant::now() + time_left, &mut waiting_for).await
            }
        };
        // A long wait keeps its own deadline, and goes on with the nodes that were in time.
        let limit = if effect == Effect::Waits { Duration::MAX } else { time_left };
        let outcome = tokio::select! {
            biased;
            by = self.cancellations.wait_for(id), if action.can_be_called_off() => return Err(Halt::Cancelled(by)),
            () = self.tasks.stopping.cancelled(), if matches!(effect, Effect::Waits | Effect::Loads) => return Err(Halt::Paused),
            outcome = timeout(limit, work) => outcome,
        };
        outcome.unwrap_or_else(|_| {
            let fault = Fault { message: format!("out of time: {waiting_for}"), ..waiting_for };
            Err(if effect == Effect::Changes { Halt::Unsure(fault) } else { Halt::Failed(fault) })
        })
    }

    /// The list of steps.
    async fn perform(
        &self,
        run: &mut Run,
        action: &Action,
        deadline: Instant,
        waiting_for: &mut Fault,
    ) -> Result<Output, Halt> {
        let text = match action {
            Action::CreateConf { version } => self.create_conf(*version).await,
            Action::Regenerate { agent } => self.regenerate(agent, waiting_for).await,
            Action::Edit { edit } => self.edit(edit).await,
            Action::RollBack { from, to, keep_nodes } => {
                self.roll_back(*from, *to, *keep_nodes).await
            }
            Action::Validate { conf } => self.validate(&self.unchanged_conf(conf).await?).await,
            Action::Reconfigure { conf } => self.reconfigure(conf, waiting_for).await,
            Action::Verify { that } => self.verify(*that, waiting_for).await,
            Action::LookUpZones { instance_type } => self.look_up_zones(instance_type).await,

            Action::StopUnit { unit } => self.stop_unit(unit).await,
            Action::StartController { unit, conf } => {
                self.start_controller(UnitVerb::Start, unit, conf).await
            }
            Action::RestartController { unit, conf } => {
                self.start_controller(UnitVerb::Restart, unit, conf).await
            }
            Action::StartService { service, unit } => {
                self.start_service(*service, unit, waiting_for).await
            }
            Action::Disarm { units } => self.disarm(units).await,
            Action::AwaitCompletion => self.await_completion(waiting_for).await,
            Action::Command { argv, timeout, kind } => {
                self.command(run, argv, *timeout, *kind, waiting_for).await
            }

            Action::Hold { note } => self.hold(run, note, waiting_for).await,
            Action::AwaitTurn { .. } => self.await_turn(run, deadline, waiting_for).await,
            Action::Recover { remedy, route } => {
                self.recover(run, *remedy, *route, Stage::HandOver, waiting_for).await
            }
            Action::AwaitReturn { remedy } => {
                self.await_return(run, *remedy, deadline, waiting_for).await
            }
            Action::Release => self.release(run, waiting_for).await,

            Action::KeepOutput { attempt } => self.keep_output(*attempt).await,
            Action::Requeue { attempt, .. } => self.requeue(run, *attempt).await,
            Action::Relaunch { attempt, avoid } => {
                self.relaunch(*attempt, avoid, waiting_for).await
            }
            Action::AwaitSteps { attempt } => self.await_steps(*attempt, deadline).await,

            Action::Borrow { nodes } => self.borrow(run, nodes, waiting_for).await,
            Action::Round { test, groups } => return Ok(self.round(run, test, groups).await),
            Action::GiveBack { nodes } => return self.give_back(run, nodes).await,
            Action::Test { test, nodes } => return self.test(run, test, nodes, waiting_for).await,
        };
        text.map(Output::done)
    }

    /// Finds out what came of a step that a crash cut short, and that must not be repeated.
    async fn find_out(
        &self,
        run: &mut Run,
        action: &Action,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        match action {
            Action::Reconfigure { .. } => self.see_reconfigure_through().await,
            Action::RestartController { unit, conf } => self.see_restart_through(unit, conf).await,
            Action::Requeue { attempt, .. } => self.see_requeue_through(*attempt).await,
            // Slurm shows which nodes were handed over, so the others still can be.
            Action::Recover { remedy, route: Route::Slurm } => {
                self.recover(run, *remedy, Route::Slurm, Stage::HandOverAgain, waiting_for).await
            }
            Action::Recover { route: Route::Api, .. } => Err(Halt::Unsure(Fault::failed(
                "the daemon stopped while asking SageMaker, which may have accepted",
            ))),
            _ => {
                self.see_command_out(run).await;
                Err(Halt::Unsure(Fault::failed(
                    "the daemon stopped during it, and it is not marked repeatable",
                )))
            }
        }
    }
}
