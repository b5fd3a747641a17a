//! What each [`Action`] does. All look before they act, and judge by the world, not by an exit code.

mod conf;
mod nodes;
mod reconfigure;
mod site;
mod survey;
mod units;

use std::time::Duration;

use headwarden_hyperpod::outlook;
use headwarden_model::{Action, CommandKind, Fault, InstanceType, Run, RunState, UnitVerb};
use tokio::time::{Instant, timeout};

pub(crate) use nodes::left_out;

use crate::Daemon;

const RETRY: Duration = Duration::from_millis(250);

/// Why a step did not succeed.
pub(crate) enum Halt {
    /// It found a reason not to act, and changed nothing.
    Refused(Fault),
    Failed(Fault),
    /// It may or may not have taken effect, and must not be repeated blindly.
    Unsure(Fault),
    /// Someone has decided against it.
    CalledOff(Fault),
    /// Its turn never came.
    Expired(Fault),
    /// The daemon is stopping, and the next one goes on waiting.
    Paused,
}

impl Halt {
    /// How the run ends, if it does. `untouched` says that no earlier step changed anything.
    pub fn ending(self, untouched: bool) -> Option<(RunState, Fault)> {
        Some(match self {
            Self::Refused(fault) if untouched => (RunState::Refused, fault),
            Self::Refused(fault) | Self::Failed(fault) => (RunState::Failed, fault),
            Self::Unsure(fault) => (RunState::NeedsOperator, fault),
            Self::CalledOff(fault) => (RunState::Cancelled, fault),
            Self::Expired(fault) => (RunState::Expired, fault),
            Self::Paused => return None,
        })
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

fn refuse<T>(why: &str) -> Result<T, Halt> {
    Err(Halt::Refused(Fault::unreachable(why)))
}

impl Daemon {
    /// Returns the step's output. `resumed` says that an earlier daemon began it.
    pub(crate) async fn perform(
        &self,
        run: &mut Run,
        action: &Action,
        resumed: bool,
        time_left: Duration,
    ) -> Result<String, Halt> {
        // What a step that waits was last waiting for.
        let mut last_seen = Fault::unreachable("it did not finish");
        let (id, obstacle, deadline) = (run.id, &mut last_seen, Instant::now() + time_left);
        let work = async {
            match action {
                Action::CreateConf { version } => self.create_conf(*version).await,
                Action::Regenerate { agent } => self.regenerate(agent, obstacle).await,
                Action::Edit { edit } => self.edit(edit).await,
                Action::RollBack { from, to, keep_nodes } => {
                    self.roll_back(*from, *to, *keep_nodes).await
                }
                Action::Validate { conf } => self.validate(&self.unchanged_conf(conf).await?).await,
                Action::Reconfigure { conf } => self.reconfigure(conf, resumed, obstacle).await,
                Action::Verify { that } => self.verify(*that, obstacle).await,
                Action::LookUpZones { instance_type } => self.look_up_zones(instance_type).await,

                Action::StopUnit { unit } => self.stop_unit(unit).await,
                Action::StartController { unit, conf } => {
                    self.start_controller(UnitVerb::Start, unit, conf).await
                }
                Action::RestartController { unit, conf } if resumed => {
                    self.see_restart_through(unit, conf).await
                }
                Action::RestartController { unit, conf } => {
                    self.start_controller(UnitVerb::Restart, unit, conf).await
                }
                Action::StartService { service, unit } => {
                    self.start_service(*service, unit, obstacle).await
                }
                Action::Disarm { units } => self.disarm(units).await,
                Action::AwaitCompletion => self.await_completion(obstacle).await,
                Action::Command { kind: CommandKind::Once, .. } if resumed => {
                    self.see_command_out(run).await
                }
                Action::Command { argv, timeout, kind } => {
                    self.command(run, argv, *timeout, *kind, obstacle).await
                }

                Action::Hold { note } => self.hold(run, note, obstacle).await,
                Action::AwaitTurn { .. } => self.await_turn(run, deadline, obstacle).await,
                Action::Recover { remedy, route } => {
                    self.recover(run, *remedy, *route, resumed, obstacle).await
                }
                Action::AwaitReturn { remedy } => {
                    self.await_return(run, *remedy, deadline, obstacle).await
                }
                Action::Release => self.release(run, obstacle).await,
            }
        };
        if action.is_long_wait() {
            return tokio::select! {
                biased;
                halt = self.cancellation(id) => Err(halt),
                () = self.stopping.cancelled() => Err(Halt::Paused),
                outcome = work => outcome,
            };
        }
        timeout(time_left, work).await.unwrap_or_else(|_| {
            let fault = Fault { message: format!("out of time: {last_seen}"), ..last_seen };
            Err(if action.changes_something() { Halt::Unsure(fault) } else { Halt::Failed(fault) })
        })
    }

    async fn look_up_zones(&self, instance_type: &InstanceType) -> Result<String, Halt> {
        let (cloud, cluster) = self.aws().map_err(Halt::Refused)?;
        let failure = self.world().cluster.last().and_then(|watch| watch.failure.clone());
        let wanted = failure.map(|failure| failure.wanted).unwrap_or_default();
        let outlook =
            outlook(cloud, &cluster.region, Some(&cluster), instance_type, &wanted).await?;
        let lines =
            outlook.advice.into_iter().flat_map(|it| [Some(it.text), it.command, it.snippet]);
        Ok(lines.flatten().collect::<Vec<_>>().join("\n"))
    }
}
