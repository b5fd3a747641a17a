//! Keeps the versions of the config directory, its changes, and which version is the latest, loaded and baseline.

use std::sync::Arc;

use headwarden_model::conf::{ChangeKind, ConfChange, Origin, Version};
use headwarden_model::world::Source;
use headwarden_model::{Captured, Event, EventKind, SubjectKind, VersionId};
use headwarden_slurm_conf::{File, MAIN, Snapshot, diff, losses};
use headwarden_store::{Mark, OnDisk, Store, Transaction};
use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::shared::{Shared, SharedWorld};

fn event(kind: EventKind, id: VersionId, summary: String) -> Event {
    Event::new(kind, Timestamp::now(), Source::SlurmConf, SubjectKind::Version.called(id), summary)
}

/// Records that `version` is on disk in place of `latest`, unless the history says so already. Returns the diff.
async fn record_arrival(
    transaction: &mut Transaction,
    latest: Option<&Version>,
    version: &Version,
) -> headwarden_store::Result<Option<Captured>> {
    let was_deleted = match transaction.on_disk().await? {
        OnDisk::Version(id) if id == version.id => return Ok(None),
        on_disk => on_disk == OnDisk::Deleted,
    };
    let previous = latest.filter(|latest| was_deleted || latest.id != version.id);
    let earlier = transaction.kinds_of_change(version.id).await?;
    let kind = match previous {
        _ if was_deleted => ChangeKind::Restored,
        None => ChangeKind::Found,
        Some(_) if earlier.iter().any(|kind| *kind != ChangeKind::Served) => ChangeKind::Returned,
        Some(_) => ChangeKind::Edited,
    };
    let change = ConfChange {
        previous: previous.map(|previous| previous.id),
        diff: previous.map(|previous| Captured::new(diff(&previous.snapshot, &version.snapshot))),
        ..ConfChange::new(kind, version.id, Timestamp::now())
    };
    transaction.add_change(&change).await?;
    Ok(change.diff)
}

pub struct ConfHistory {
    world: SharedWorld,
    store: Store,
    /// Held from reading the baseline to storing a new one.
    baseline: Mutex<()>,
}

impl ConfHistory {
    pub(super) fn new(shared: &Shared) -> Self {
        Self {
            world: shared.world.clone(),
            store: shared.store.clone(),
            baseline: Mutex::default(),
        }
    }

    /// Makes `version` the baseline on a person's word, whatever it lost.
    pub async fn accept(
        &self,
        version: Arc<Version>,
        who: &str,
        reason: Option<&str>,
    ) -> headwarden_store::Result<()> {
        let _baseline = self.baseline.lock().await;
        let summary = format!("{who} accepted version {} as the baseline", version.id);
        let event =
            event(EventKind::ConfAccepted, version.id, summary).quoting(reason.map(Captured::new));
        let mut transaction = self.store.begin().await?;
        transaction.mark(Mark::Baseline, version.id, Timestamp::now()).await?;
        transaction.add_event(&event).await?;
        transaction.commit().await?;
        self.world.update(|world| world.history.baseline = Some(version));
        Ok(())
    }

    pub async fn saw_on_disk(&self, snapshot: Snapshot) -> headwarden_store::Result<Arc<Version>> {
        if let Some(same) = self.world.get().history.latest.filter(|it| it.snapshot == snapshot) {
            return Ok(same);
        }
        let mut transaction = self.store.begin().await?;
        // Read again, since a run may have stored a version while this waited for the writer.
        let latest = self.world.get().history.latest;
        let version =
            Arc::new(transaction.add_version(snapshot, Origin::Disk, Timestamp::now()).await?);
        transaction.mark(Mark::Latest, version.id, Timestamp::now()).await?;
        let change = record_arrival(&mut transaction, latest.as_deref(), &version).await?;
        transaction
            .add_event(
                &event(
                    EventKind::ConfSaved,
                    version.id,
                    format!("version {} is on disk", version.id),
                )
                .quoting(change),
            )
            .await?;
        transaction.commit().await?;
        self.world.update(|world| world.history.latest = Some(version.clone()));
        Ok(version)
    }

    /// Records that the latest version has lost its slurm.conf, or has it again, unless the history says so already.
    pub async fn saw_presence(&self, is_present: bool) -> headwarden_store::Result<()> {
        let Some(latest) = self.world.get().history.latest else { return Ok(()) };
        let seen = if is_present { OnDisk::Version(latest.id) } else { OnDisk::Deleted };
        if self.store.on_disk().await? == seen {
            return Ok(());
        }
        let mut transaction = self.store.begin().await?;
        let latest = self.world.get().history.latest.unwrap_or(latest);
        if is_present {
            record_arrival(&mut transaction, Some(&latest), &latest).await?;
        } else {
            let deletion = ConfChange::new(ChangeKind::Deleted, latest.id, Timestamp::now());
            transaction.add_change(&deletion).await?;
        }
        transaction.commit().await
    }

    pub async fn saw_served(
        &self,
        mut snapshot: Snapshot,
    ) -> headwarden_store::Result<Arc<Version>> {
        if let Some(main) = snapshot.files.get_mut(MAIN) {
            *main = self.as_last_seen(main);
        }
        let mut transaction = self.store.begin().await?;
        let version =
            transaction.add_version(snapshot, Origin::Controller, Timestamp::now()).await?;
        if transaction.kinds_of_change(version.id).await?.is_empty() {
            let change = ConfChange::new(ChangeKind::Served, version.id, Timestamp::now());
            transaction.add_change(&change).await?;
        }
        transaction.commit().await?;
        Ok(Arc::new(version))
    }

    /// `main` with the owner, mode and link that slurm.conf last had.
    pub fn as_last_seen(&self, main: &File) -> File {
        let latest = self.world.get().history.latest;
        File {
            bytes: main.bytes.clone(),
            ..latest.as_ref().and_then(|latest| latest.snapshot.main()).unwrap_or(main).clone()
        }
    }

    /// The controller has loaded `version`, which becomes the baseline if it lost nothing.
    pub async fn saw_loaded(
        &self,
        version: &Arc<Version>,
        stamp: &str,
    ) -> headwarden_store::Result<()> {
        let _baseline = self.baseline.lock().await;
        let (history, now) = (self.world.get().history, Timestamp::now());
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
                EventKind::ConfLoaded,
                version.id,
                format!("the controller has loaded version {}", version.id),
            ))
            .await?;
        transaction.commit().await?;
        self.world.update(|world| {
            world.history.loaded = Some(version.clone());
            if is_baseline {
                world.history.baseline = Some(version.clone());
            }
        });
        Ok(())
    }
}
