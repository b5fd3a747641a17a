//! Keeps the versions of the config directory, and which is the latest, loaded and baseline.

use std::sync::Arc;

use headwarden_model::{Captured, Event, Origin, Source, SubjectKind, Version, VersionId};
use headwarden_slurm_conf::{File, MAIN, Snapshot, diff, losses};
use headwarden_store::Mark;
use jiff::Timestamp;

use crate::{Daemon, Error, Result};

fn event(id: VersionId, summary: String) -> Event {
    Event::new(Timestamp::now(), Source::SlurmConf, SubjectKind::Version.called(id), summary)
}

impl Daemon {
    pub(crate) async fn saw_on_disk(
        &self,
        snapshot: Snapshot,
    ) -> headwarden_store::Result<Arc<Version>> {
        let latest = self.world().history.latest;
        if let Some(same) = latest.as_ref().filter(|latest| latest.snapshot == snapshot) {
            return Ok(same.clone());
        }
        let mut transaction = self.store.begin().await?;
        let version =
            Arc::new(transaction.add_version(snapshot, Origin::Disk, Timestamp::now()).await?);
        transaction.mark(Mark::Latest, version.id, Timestamp::now()).await?;
        let change = latest.map(|latest| Captured::new(diff(&latest.snapshot, &version.snapshot)));
        transaction
            .add_event(
                &event(version.id, format!("version {} is on disk", version.id)).quoting(change),
            )
            .await?;
        transaction.commit().await?;
        self.world.send_modify(|world| world.history.latest = Some(version.clone()));
        Ok(version)
    }

    pub(crate) async fn saw_served(
        &self,
        mut snapshot: Snapshot,
    ) -> headwarden_store::Result<Arc<Version>> {
        if let Some(main) = snapshot.files.get_mut(MAIN) {
            *main = self.as_last_seen(main);
        }
        let mut transaction = self.store.begin().await?;
        let version =
            transaction.add_version(snapshot, Origin::Controller, Timestamp::now()).await?;
        transaction.commit().await?;
        Ok(Arc::new(version))
    }

    /// `main` with the owner, mode and link that slurm.conf last had.
    pub(crate) fn as_last_seen(&self, main: &File) -> File {
        let latest = self.world().history.latest;
        File {
            bytes: main.bytes.clone(),
            ..latest.as_ref().and_then(|latest| latest.snapshot.main()).unwrap_or(main).clone()
        }
    }

    /// The controller has loaded `version`, which becomes the baseline if it lost nothing.
    pub(crate) async fn saw_loaded(
        &self,
        version: &Arc<Version>,
        stamp: &str,
    ) -> headwarden_store::Result<()> {
        // Taken before the baseline is read, so that an acceptance cannot come in between.
        let _ledger = self.ledger.lock().await;
        let (history, now) = (self.world().history, Timestamp::now());
        let is_new = history.loaded.is_none_or(|loaded| loaded.id != version.id);
        let is_baseline = is_new
            && version.topology_fault().is_none()
            && history
                .baseline
                .is_none_or(|baseline| losses(&baseline.config, &version.config).is_empty());

        let mut transaction = self.store.begin().await?;
        transaction.mark(Mark::Loaded, version.id, now).await?;
        if is_baseline {
            transaction.mark(Mark::Baseline, version.id, now).await?;
        }
        transaction.set_cursor(&Source::Controller.to_string(), &stamp).await?;
        transaction
            .add_event(&event(
                version.id,
                format!("the controller has loaded version {}", version.id),
            ))
            .await?;
        transaction.commit().await?;
        self.world.send_modify(|world| {
            world.history.loaded = Some(version.clone());
            if is_baseline {
                world.history.baseline = Some(version.clone());
            }
        });
        Ok(())
    }

    /// Makes the version on disk the baseline, whatever it lost.
    pub async fn accept_conf(&self, who: &str, reason: Option<&str>) -> Result<VersionId> {
        self.refresh(Source::SlurmConf).await;
        let version = self.world().current_conf().cloned();
        let version = version.map_err(|_| {
            Error::Conflict("there is no slurm.conf that Slurm can load to accept".into())
        })?;
        if version.id == VersionId::UNSTORED {
            return Err(Error::Unavailable(
                "it cannot be stored; see \"headwarden status\"".into(),
            ));
        }
        {
            let _ledger = self.ledger.lock().await;
            let mut transaction = self.store.begin().await?;
            transaction.mark(Mark::Baseline, version.id, Timestamp::now()).await?;
            let summary = format!("{who} accepted version {} as the baseline", version.id);
            transaction
                .add_event(&event(version.id, summary).quoting(reason.map(Captured::new)))
                .await?;
            transaction.commit().await?;
            self.world.send_modify(|world| world.history.baseline = Some(version.clone()));
        }
        self.review().await;
        Ok(version.id)
    }
}
