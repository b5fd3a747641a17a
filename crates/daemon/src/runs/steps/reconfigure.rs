//! Has the controller load its files, and sees that it is still there afterwards.
//!
//! From Slurm 23.11 to 25.05 the old process starts a new one, sends systemd its pid and exits. If
//! systemd sees the exit first it stops the unit, and `scontrol` may never get its answer.

use std::pin::pin;
use std::time::Duration;

use headwarden_model::conf::{Origin, Version};
use headwarden_model::host::{Service, UnitState, UnitVerb};
use headwarden_model::slurm::Outcome;
use headwarden_model::{Fault, VersionId};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Halt, RETRY};
use crate::runs::steps::Steps;

const RELOADED: &str = "the controller has reloaded";

/// A unit that still has its old pid this long after the answer reloads in place, and has no race.
const TIME_TO_SWITCH: Duration = Duration::from_secs(3);

/// The request may have been carried out all the same.
fn is_lost_answer(fault: &Fault) -> bool {
    ["timed out", "Zero Bytes"].iter().any(|words| fault.in_full().contains(words))
}

impl Steps {
    pub(super) async fn see_reconfigure_through(&self) -> Result<String, Halt> {
        match self.edges.slurm.confirm(Outcome::ConfIsLoaded).await {
            Ok(()) => Ok("it had taken effect".to_owned()),
            Err(fault) => Err(Halt::Unsure(
                Fault::failed("the daemon stopped while reconfiguring").quoting(fault.in_full()),
            )),
        }
    }

    pub(super) async fn reconfigure(
        &self,
        conf: &str,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let slurm = &self.edges.slurm;
        // A reconfigure that fails now changes the cluster's id, so both are checked at the last moment.
        let snapshot = self.unchanged_conf(conf).await?;
        let version = Version::new(VersionId(0), Origin::Disk, Timestamp::now(), snapshot);
        if version.config.uses_slurmdbd()
            && let Err(answer) = slurm.slurmdbd(&version).await.map_err(Halt::Refused)?
        {
            return Err(Halt::Refused(
                Fault::failed("slurmdbd has stopped answering").quoting(answer.detail.reveal()),
            ));
        }
        let units = self.edges.host.units().await.unwrap_or_default();
        match units.get(&Service::Slurmctld).filter(|unit| !unit.has_no_process()) {
            Some(unit) => self.reconfigure_unit(&unit.name, conf, waiting_for).await,
            None => Ok(slurm.reconfigure().await.map(|()| RELOADED.to_owned())?),
        }
    }

    /// It asks only once, whatever becomes of the answer.
    async fn reconfigure_unit(
        &self,
        unit: &str,
        conf: &str,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let (host, slurm) = (&self.edges.host, &self.edges.slurm);
        let old_pid = host.main_pid(unit).await.map_err(Halt::Refused)?;
        let (mut request, mut answer) = (pin!(slurm.reconfigure()), None);
        let mut was_stopped = false;
        loop {
            tokio::select! {
                outcome = &mut request, if answer.is_none() => answer = Some((outcome, Instant::now())),
                () = sleep(RETRY) => {}
            }
            // The pid is read first, since a unit that runs after that runs with it.
            let (Ok(pid), Ok(units)) = (host.main_pid(unit).await, host.units().await) else {
                continue;
            };
            match units.get(&Service::Slurmctld).map(|unit| unit.state) {
                Some(UnitState::Running) => {}
                Some(UnitState::Changing) => continue,
                _ if was_stopped => {
                    let why = format!(
                        "{unit} stopped as it reloaded, and did not stay up when it was started; see journalctl -u {unit}"
                    );
                    return Err(Fault::failed(why).into());
                }
                _ => {
                    was_stopped = true;
                    self.start_after_race(unit, conf).await?;
                    continue;
                }
            }

            let is_new_process = was_stopped || (pid.is_some() && pid != old_pid);
            match &answer {
                _ if is_new_process => {}
                // It may take longer than MessageTimeout to load, so only the step's deadline ends this wait.
                Some((Err(fault), _)) if is_lost_answer(fault) && old_pid.is_some() => {
                    *waiting_for = fault.clone();
                    continue;
                }
                Some((outcome, at)) if old_pid.is_none() || at.elapsed() >= TIME_TO_SWITCH => {
                    outcome.clone()?;
                }
                _ => continue,
            }
            match slurm.confirm(Outcome::ConfIsLoaded).await {
                Err(fault) if self.unchanged_conf(conf).await.is_ok() => *waiting_for = fault,
                // After a later edit the files cannot match, and the next step judges the result.
                _ if was_stopped => {
                    return Ok(format!(
                        "{unit} stopped as it reloaded, and has been started again"
                    ));
                }
                _ => return Ok(RELOADED.to_owned()),
            }
        }
    }

    async fn start_after_race(&self, unit: &str, conf: &str) -> Result<(), Fault> {
        if self.unchanged_conf(conf).await.is_err() {
            return Err(Fault::failed(format!(
                "{unit} stopped as it reloaded, and is not started on files that have changed since"
            )));
        }
        self.edges.host.command_unit(UnitVerb::Start, unit).await
    }
}
