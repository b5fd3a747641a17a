//! What each [`Action`] does. All look before they act, and judge by the world, not by an exit code.

use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::fits_inventory;
use headwarden_decide::runbooks::edited;
use headwarden_hyperpod::outlook;
use headwarden_model::{
    Action, Edit, Fault, InstanceType, Origin, Outcome, Service, UnitState, UnitVerb, Version,
    VersionId,
};
use headwarden_slurm_conf::{ACCOUNTING, Config, MAIN, Snapshot, diff};
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use crate::sources::settled;
use crate::{Daemon, store_fault};

const RETRY: Duration = Duration::from_millis(250);

/// Why a step did not succeed.
pub(crate) enum Halt {
    /// It found a reason not to act, and changed nothing.
    Refused(Fault),
    Failed(Fault),
    /// It may or may not have taken effect, and must not be repeated blindly.
    Unsure(Fault),
}

impl Halt {
    pub fn fault(&self) -> &Fault {
        let (Self::Refused(fault) | Self::Failed(fault) | Self::Unsure(fault)) = self;
        fault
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

fn require_unchanged(snapshot: &Snapshot, digest: &str) -> Result<(), Halt> {
    if snapshot.digest() == digest {
        Ok(())
    } else {
        refuse("the config directory changed after the plan was made")
    }
}

impl Daemon {
    /// Returns the step's output. `resumed` says that an earlier daemon began it.
    pub(crate) async fn perform(
        &self,
        action: &Action,
        resumed: bool,
        time_left: Duration,
    ) -> Result<String, Halt> {
        // What a step that waits was last waiting for.
        let mut obstacle = Fault::unreachable("it did not finish");
        let work = async {
            match action {
                Action::CreateConf { version } => self.create_conf(*version).await,
                Action::Regenerate { agent } => self.regenerate(agent, &mut obstacle).await,
                Action::Edit { edit } => self.edit(edit).await,
                Action::Validate { conf } => self.validate(&self.unchanged_conf(conf).await?).await,
                Action::StopUnit { unit } => self.stop_unit(unit).await,
                Action::StartController { unit, conf } => self.start_controller(unit, conf).await,
                Action::Reconfigure { conf } => self.reconfigure(conf, resumed).await,
                Action::Verify { that } => self.verify(*that, &mut obstacle).await,
                Action::LookUpZones { instance_type } => self.look_up_zones(instance_type).await,
            }
        };
        timeout(time_left, work).await.unwrap_or_else(|_| {
            let fault = Fault { message: format!("out of time: {obstacle}"), ..obstacle };
            Err(if action.changes_something() { Halt::Unsure(fault) } else { Halt::Failed(fault) })
        })
    }

    async fn unchanged_conf(&self, digest: &str) -> Result<Snapshot, Halt> {
        let snapshot = self.conf_on_disk().await.map_err(Halt::Refused)?;
        require_unchanged(&snapshot, digest).map(|()| snapshot)
    }

    async fn stored(&self, id: VersionId) -> Result<Arc<Version>, Fault> {
        let version = self.store.version(id).await.map_err(store_fault)?;
        version.ok_or_else(|| Fault::unreachable(format!("version {id} is no longer stored")))
    }

    async fn create_conf(&self, id: VersionId) -> Result<String, Halt> {
        let version = self.stored(id).await?;
        let Some(main) = version.snapshot.main() else {
            return refuse("that version has no slurm.conf");
        };
        let mut written = self.create_includes(&version).await?;
        let created = self.edges.host.create_conf(MAIN, &self.as_last_seen(main)).await?;
        written.extend(created.then_some(MAIN));
        if !created && self.conf_on_disk().await?.bytes(MAIN) != main.bytes {
            return refuse("someone has written a new slurm.conf, which is left as it is");
        }
        Ok(if written.is_empty() {
            "it was already there".to_owned()
        } else {
            format!("wrote {}", written.join(", "))
        })
    }

    /// Puts back those that are gone. They come before slurm.conf, since a client that misses one waits for a minute.
    async fn create_includes<'a>(&self, version: &'a Version) -> Result<Vec<&'a str>, Fault> {
        let mut written = Vec::new();
        for (name, file) in version
            .snapshot
            .files
            .iter()
            .filter(|(name, _)| version.config.includes().contains(name))
        {
            if self.edges.host.create_conf(name, file).await? {
                written.push(name.as_str());
            }
        }
        Ok(written)
    }

    async fn regenerate(&self, agent: &str, obstacle: &mut Fault) -> Result<String, Halt> {
        let mut restarted = false;
        loop {
            let (snapshot, inventory) =
                (self.conf_on_disk().await?, self.edges.host.inventory().await?);
            let fits = |snapshot: &Snapshot| fits_inventory(&Config::new(snapshot), &inventory);
            // The agent writes in place, so a file that fits may still be growing.
            if fits(&snapshot) && fits(&settled(self, snapshot).await?) {
                return Ok(
                    "slurm.conf has a line for every compute node in the inventory".to_owned()
                );
            }
            // One restart, not a stop and a start: the agent comes back even if we crash here.
            if !std::mem::replace(&mut restarted, true) {
                self.edges.host.command_unit(UnitVerb::Restart, agent).await?;
                *obstacle = Fault::unreachable(
                    "the agent has not written a slurm.conf with the inventory's nodes",
                );
            }
            sleep(RETRY).await;
        }
    }

    async fn edit(&self, edit: &Edit) -> Result<String, Halt> {
        let current = self.conf_on_disk().await?;
        let model = match edit {
            Edit::IncludeAccounting { .. } if Config::new(&current).includes_file(ACCOUNTING) => {
                return self.validate(&current).await;
            }
            Edit::IncludeAccounting { conf, like } => {
                require_unchanged(&current, conf)?;
                like
            }
            Edit::Complete { settings } => settings,
        };
        let Some(old) = current.main() else { return refuse("slurm.conf is missing") };
        let model = match model {
            Some(id) => Some(self.stored(*id).await?),
            None => None,
        };
        if let (Edit::Complete { .. }, Some(settings)) = (edit, &model) {
            self.create_includes(settings).await?;
        }
        // Read again around the new text, which may include files that the old one did not.
        let text = edited(edit, &current, model.as_deref()).bytes(MAIN).to_vec();
        let candidate = self.edges.host.read_conf(&Snapshot::from_iter([(MAIN, text)])).await?;
        let verdict = self.validate(&candidate).await?;
        if candidate.bytes(MAIN) != old.bytes {
            // What is replaced stays in the history, however briefly it was on disk.
            self.saw_on_disk(current.clone()).await.map_err(store_fault)?;
            self.edges.host.replace_conf(old, candidate.bytes(MAIN)).await?;
        }
        Ok(match edit {
            Edit::IncludeAccounting { .. } => verdict,
            // The plan could only forecast this change.
            Edit::Complete { .. } => format!("{verdict}\n{}", diff(&current, &candidate)),
        })
    }

    async fn validate(&self, snapshot: &Snapshot) -> Result<String, Halt> {
        match self.edges.slurm.validate(snapshot).await.map_err(Halt::Refused)? {
            Ok(()) => Ok("a throwaway controller started on it".to_owned()),
            Err(why) => Err(Halt::Refused(
                Fault::unreachable("Slurm does not accept the file").quoting(why.reveal()),
            )),
        }
    }

    async fn stop_unit(&self, name: &str) -> Result<String, Halt> {
        self.edges.host.command_unit(UnitVerb::Stop, name).await?;
        match self.edges.host.units().await?.values().find(|unit| unit.name == name) {
            Some(unit) if unit.state == UnitState::Running => {
                Err(Fault::unreachable(format!("{name} is running again")).into())
            }
            _ => Ok(format!("{name} is stopped")),
        }
    }

    async fn start_controller(&self, unit: &str, conf: &str) -> Result<String, Halt> {
        self.unchanged_conf(conf).await?;
        self.edges.host.command_unit(UnitVerb::Start, unit).await?;
        Ok(format!("systemd has started {unit}"))
    }

    async fn reconfigure(&self, conf: &str, resumed: bool) -> Result<String, Halt> {
        let slurm = &self.edges.slurm;
        if resumed {
            let unsure = |fault: Fault| {
                Fault::unreachable("the daemon stopped while reconfiguring")
                    .quoting(fault.in_full())
            };
            let worked = slurm.confirm(Outcome::AccountingWorks).await;
            return worked
                .map(|()| "it had taken effect".to_owned())
                .map_err(|fault| Halt::Unsure(unsure(fault)));
        }
        // A reconfigure that fails now changes the cluster's id, so both are checked at the last moment.
        let snapshot = self.unchanged_conf(conf).await?;
        let via = Version::new(VersionId(0), Origin::Disk, Timestamp::now(), snapshot);
        if let Err(answer) = slurm.slurmdbd(&via).await.map_err(Halt::Refused)? {
            return Err(Halt::Refused(
                Fault::unreachable("slurmdbd has stopped answering")
                    .quoting(answer.detail.reveal()),
            ));
        }
        slurm.reconfigure().await?;
        Ok("the controller has reloaded".to_owned())
    }

    async fn verify(&self, outcome: Outcome, obstacle: &mut Fault) -> Result<String, Halt> {
        loop {
            // Neither of these mends by waiting, and waiting would hold up the next repair.
            if self.conf_on_disk().await?.main().is_none() {
                return Err(Fault::unreachable("slurm.conf has been deleted again").into());
            }
            match self.edges.slurm.confirm(outcome).await {
                Ok(()) => return Ok("confirmed".to_owned()),
                Err(fault) => *obstacle = fault,
            }
            let controller = self.edges.host.units().await?.remove(&Service::Slurmctld);
            if controller.is_some_and(|unit| unit.has_no_process()) {
                return Err(Fault {
                    message: format!("{obstacle}, and slurmctld is not running"),
                    ..obstacle.clone()
                }
                .into());
            }
            sleep(RETRY).await;
        }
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
