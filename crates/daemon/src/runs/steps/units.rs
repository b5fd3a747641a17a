//! The steps that go through systemd.

use headwarden_decide::facts::jobs::stuck_jobs;
use headwarden_decide::words::{count, list};
use headwarden_model::Fault;
use headwarden_model::host::{SETTLE, Service, UnitState, UnitVerb};
use headwarden_model::slurm::NoAnswerReason;
use headwarden_model::world::Source;
use tokio::time::sleep;

use super::{Halt, RETRY, refuse};
use crate::runs::steps::Steps;
use crate::sources::client_config;

impl Steps {
    pub(super) async fn stop_unit(&self, name: &str) -> Result<String, Halt> {
        self.edges.host.command_unit(UnitVerb::Stop, name).await?;
        match self.edges.host.units().await?.values().find(|unit| unit.name == name) {
            Some(unit) if unit.state == UnitState::Running => {
                Err(Fault::failed(format!("{name} is running again")).into())
            }
            _ => Ok(format!("{name} is stopped")),
        }
    }

    pub(super) async fn start_controller(
        &self,
        verb: UnitVerb,
        unit: &str,
        conf: &str,
    ) -> Result<String, Halt> {
        self.unchanged_conf(conf).await?;
        self.edges.host.command_unit(verb, unit).await?;
        Ok(format!("systemd has {verb}ed {unit}"))
    }

    /// systemd finishes a restart without us. A start waits for that, and cannot restart it a second time.
    pub(super) async fn see_restart_through(&self, unit: &str, conf: &str) -> Result<String, Halt> {
        self.start_controller(UnitVerb::Start, unit, conf).await?;
        self.sources.refresh_nodes().await;
        let world = self.world.get();
        match world.answering().is_ok() && stuck_jobs(&world).is_empty() {
            true => Ok("it had taken effect".to_owned()),
            false => Err(Halt::Unsure(Fault::failed(
                "the daemon stopped while restarting the controller, which is not well yet",
            ))),
        }
    }

    pub(super) async fn start_service(
        &self,
        service: Service,
        unit: &str,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        if service == Service::Agent
            && self.sources.conf_on_disk().await.map_err(Halt::Refused)?.main().is_none()
        {
            return refuse("slurm.conf has gone, and the agent would write a bare one");
        }
        self.edges.host.command_unit(UnitVerb::Start, unit).await?;
        loop {
            // A unit is active for a moment even if its daemon dies at once.
            sleep(SETTLE).await;
            if self.edges.host.units().await?.get(&service).is_none_or(|it| it.has_no_process()) {
                return Err(Fault::failed(format!(
                    "{unit} did not stay up; see journalctl -u {unit}"
                ))
                .into());
            }
            let (world, slurm) = (self.world.get(), &self.edges.slurm);
            let silence = match (service, client_config(&world)) {
                (Service::Slurmdbd, Ok(conf)) if conf.config.uses_slurmdbd() => {
                    slurm.slurmdbd(conf).await?.err()
                }
                (Service::Munge, Ok(conf)) => slurm
                    .controller(conf)
                    .await?
                    .err()
                    .filter(|it| it.reason == NoAnswerReason::Munge),
                _ => None,
            };
            match silence {
                Some(it) => {
                    *waiting_for =
                        Fault::failed(format!("{unit} does not answer")).quoting(it.detail.reveal())
                }
                None => return Ok(format!("{unit} is running")),
            }
        }
    }

    pub(super) async fn disarm(&self, units: &[String]) -> Result<String, Halt> {
        for unit in units {
            self.edges.host.disarm(unit).await?;
        }
        match self
            .edges
            .host
            .hazards()
            .await?
            .iter()
            .find(|it| units.contains(&it.unit) && !it.is_disarmed)
        {
            Some(armed) => {
                Err(Fault::failed(format!("systemd does not show the drop-in for {}", armed.unit))
                    .into())
            }
            None => Ok(format!("{} can no longer start", list(units))),
        }
    }

    pub(super) async fn await_completion(&self, waiting_for: &mut Fault) -> Result<String, Halt> {
        loop {
            self.sources.refresh(Source::Controller).await;
            self.sources.refresh(Source::Jobs).await;
            let world = self.world.get();
            match stuck_jobs(&world).len() {
                0 if world.answering().is_ok() && world.jobs.fresh().is_ok() => {
                    return Ok("no job is stuck".to_owned());
                }
                left => {
                    *waiting_for = Fault::failed(format!(
                        "{} still stuck, so look at their nodes",
                        count(left, "job")
                    ))
                }
            }
            sleep(self.settings.get().poll.max(RETRY)).await;
        }
    }
}
