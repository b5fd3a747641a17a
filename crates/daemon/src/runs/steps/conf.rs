//! The steps that work on the config directory, and check what came of it.

use std::sync::Arc;

use headwarden_decide::facts::inventory::fits_inventory;
use headwarden_decide::runbooks::{edited, rolled_back};
use headwarden_decide::words::list;
use headwarden_model::conf::Version;
use headwarden_model::host::{Service, UnitVerb};
use headwarden_model::run::Edit;
use headwarden_model::slurm::Outcome;
use headwarden_model::{Fault, VersionId};
use headwarden_slurm_conf::{ACCOUNTING, Config, MAIN, Snapshot, diff};
use tokio::time::sleep;

use super::{Halt, RETRY, refuse};
use crate::error::store_fault;
use crate::runs::steps::Steps;
use crate::sources::settled;

fn require_unchanged(snapshot: &Snapshot, digest: &str) -> Result<(), Halt> {
    if snapshot.digest() == digest {
        Ok(())
    } else {
        refuse("the config directory changed after the plan was made")
    }
}

impl Steps {
    pub(super) async fn unchanged_conf(&self, digest: &str) -> Result<Snapshot, Halt> {
        let snapshot = self.sources.conf_on_disk().await.map_err(Halt::Refused)?;
        require_unchanged(&snapshot, digest).map(|()| snapshot)
    }

    async fn stored(&self, id: VersionId) -> Result<Arc<Version>, Fault> {
        let version = self.store.version(id).await.map_err(store_fault)?;
        version.ok_or_else(|| Fault::failed(format!("version {id} is no longer stored")))
    }

    pub(super) async fn create_conf(&self, id: VersionId) -> Result<String, Halt> {
        let version = self.stored(id).await?;
        let Some(main) = version.snapshot.main() else {
            return refuse("that version has no slurm.conf");
        };
        let mut written = self.create_includes(&version).await?;
        let created = self
            .edges
            .host
            .create_conf(MAIN, &self.sources.conf_history.as_last_seen(main))
            .await?;
        written.extend(created.then_some(MAIN));
        if !created && self.sources.conf_on_disk().await?.bytes(MAIN) != main.bytes {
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

    pub(super) async fn regenerate(
        &self,
        agent: &str,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let mut restarted = false;
        loop {
            let (snapshot, inventory) =
                (self.sources.conf_on_disk().await?, self.edges.host.inventory().await?);
            let fits = |snapshot: &Snapshot| fits_inventory(&Config::new(snapshot), &inventory);
            // The agent writes in place, so a file that fits may still be growing.
            if fits(&snapshot) && fits(&settled(&self.sources, snapshot).await?) {
                return Ok(
                    "slurm.conf has a line for every compute node in the inventory".to_owned()
                );
            }
            // One restart, not a stop and a start: the agent comes back even if we crash here.
            if !std::mem::replace(&mut restarted, true) {
                self.edges.host.command_unit(UnitVerb::Restart, agent).await?;
                *waiting_for = Fault::failed(
                    "the agent has not written a slurm.conf with the inventory's nodes",
                );
            }
            sleep(RETRY).await;
        }
    }

    pub(super) async fn edit(&self, edit: &Edit) -> Result<String, Halt> {
        let current = self.sources.conf_on_disk().await?;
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
            self.sources.conf_history.saw_on_disk(current.clone()).await.map_err(store_fault)?;
            self.edges.host.replace_conf(MAIN, old, candidate.bytes(MAIN)).await?;
        }
        Ok(match edit {
            Edit::IncludeAccounting { .. } => verdict,
            // The plan could only forecast this change.
            Edit::Complete { .. } => format!("{verdict}\n{}", diff(&current, &candidate)),
        })
    }

    pub(super) async fn validate(&self, snapshot: &Snapshot) -> Result<String, Halt> {
        match self.edges.slurm.validate(snapshot).await.map_err(Halt::Refused)? {
            Ok(()) => Ok("a throwaway controller started on it".to_owned()),
            Err(why) => Err(Halt::Refused(
                Fault::failed("Slurm does not accept the file").quoting(why.reveal()),
            )),
        }
    }

    pub(super) async fn verify(
        &self,
        outcome: Outcome,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        loop {
            // Neither of these mends by waiting, and waiting would hold up the next repair.
            if self.sources.conf_on_disk().await?.main().is_none() {
                return Err(Fault::failed("slurm.conf has been deleted again").into());
            }
            match self.edges.slurm.confirm(outcome).await {
                Ok(()) => return Ok("confirmed".to_owned()),
                Err(fault) => *waiting_for = fault,
            }
            let controller = self.edges.host.units().await?.remove(&Service::Slurmctld);
            if controller.is_some_and(|unit| unit.has_no_process()) {
                return Err(Fault {
                    message: format!("{waiting_for}, and slurmctld is not running"),
                    ..waiting_for.clone()
                }
                .into());
            }
            sleep(RETRY).await;
        }
    }

    pub(super) async fn roll_back(
        &self,
        from: VersionId,
        to: VersionId,
        keep_nodes: bool,
    ) -> Result<String, Halt> {
        let (from, to) = (
            self.stored(from).await.map_err(Halt::Refused)?,
            self.stored(to).await.map_err(Halt::Refused)?,
        );
        let (wanted, on_disk) = (
            rolled_back(&from, &to, keep_nodes),
            self.sources.conf_on_disk().await.map_err(Halt::Refused)?,
        );
        // After a crash some of the files may be written already.
        let is_expected = |name: &String| {
            [&from.snapshot, &wanted].iter().any(|it| it.files.get(name) == on_disk.files.get(name))
        };
        if !on_disk.files.keys().chain(from.snapshot.files.keys()).all(is_expected) {
            return refuse("the config directory changed after the plan was made");
        }
        self.validate(&wanted).await?;

        // slurm.conf comes last, so that all it includes is there.
        let mut changed: Vec<_> = wanted
            .files
            .iter()
            .filter(|(name, file)| on_disk.files.get(*name) != Some(*file))
            .collect();
        changed.sort_by_key(|(name, _)| *name == MAIN);
        for (name, file) in &changed {
            match on_disk.files.get(*name) {
                Some(old) => self.edges.host.replace_conf(name, old, &file.bytes).await?,
                None => {
                    self.edges.host.create_conf(name, file).await?;
                }
            }
        }
        Ok(match list(changed.iter().map(|(name, _)| name)) {
            names if names.is_empty() => "they were written already".to_owned(),
            names => format!("a throwaway controller started on them; wrote {names}"),
        })
    }
}
