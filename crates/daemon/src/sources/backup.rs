//! The scheduled backup. As a source it has its own clock, shows in the status, and stalls nothing else.

use std::path::Path;
use std::time::Duration;

use headwarden_model::{Fault, Observation, Source, World};
use headwarden_store::backup::{Label, PARTIAL};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::backup::{KEPT, cluster_of, local_copy, newest_first};
use crate::poll::Poller;
use crate::{Daemon, store_fault};

/// A new slurm.conf is backed up at once, and a flapping controller no more often than this.
const LEAST_PAUSE: Duration = Duration::from_secs(60);

/// Older than any copy that is still being made.
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Backups {
    made_at: Option<Instant>,
    is_owed: bool,
}

impl Poller for Backups {
    type Value = ();
    const SOURCE: Source = Source::Backup;

    fn slot(world: &mut World) -> &mut Observation<()> {
        &mut world.backup
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        let every = daemon.config.backup.every;
        if self.is_owed { every.min(daemon.config.slurm.poll) } else { every }
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<(), Fault> {
        let dir = daemon.config.backup.dir.as_deref().ok_or(Fault::off("backup.dir is not set"))?;
        self.is_owed = true;
        if self.made_at.is_none_or(|at| at.elapsed() >= LEAST_PAUSE.min(daemon.config.backup.every))
        {
            back_up(daemon, dir).await?;
            *self = Self { made_at: Some(Instant::now()), is_owed: false };
        }
        Ok(())
    }
}

async fn back_up(daemon: &Daemon, dir: &Path) -> Result<(), Fault> {
    let (host, state_dir) = (&*daemon.edges.host, &daemon.config.paths.state_dir);
    let (cluster, names) = (cluster_of(host).await?, host.backups(dir).await?);
    // A daemon that started with no history must not push out the backups that it failed to find.
    let mark = format!(".{}.db", database_id(daemon).await?);
    let (ours, others): (Vec<_>, Vec<_>) =
        newest_first(&names, &cluster).into_iter().partition(|name| name.contains(&mark));
    if let Some(other) =
        others.iter().find(|name| name.ends_with(".db")).filter(|_| ours.is_empty())
    {
        let summary = format!(
            "an earlier history is not loaded; see: headwarden backup load {}",
            dir.join(other).display()
        );
        tracing::warn!("{summary}");
        daemon
            .record(&[daemon.own_event(summary).keyed(format!("backup{mark}"))])
            .await
            .map_err(store_fault)?;
    }

    remove_abandoned(state_dir);
    let label = Label { cluster, made_at: Timestamp::now() };
    let local = local_copy(state_dir, &label).await?;
    let (whole, partial): (Vec<_>, Vec<_>) =
        ours.into_iter().cloned().partition(|name| name.ends_with(".db"));
    let outdated: Vec<_> = whole.into_iter().skip(KEPT - 1).chain(partial).collect();
    let name = format!("{}.{}{mark}", label.cluster, label.made_at.strftime("%Y%m%dT%H%M%S%3fZ"));
    host.store_backup(dir, &name, &local, &outdated).await
}

/// It is in the copies too, so the daemon that adopts one goes on with the same series.
async fn database_id(daemon: &Daemon) -> Result<String, Fault> {
    const KEY: &str = "database-id";
    if let Some(id) = daemon.store.cursor(KEY).await.map_err(store_fault)? {
        return Ok(id);
    }
    let id = format!(
        "{:08x}",
        getrandom::u32().map_err(|error| Fault::unreachable(format!("no randomness: {error}")))?
    );
    let mut transaction = daemon.store.begin().await.map_err(store_fault)?;
    transaction.set_cursor(KEY, &id).await.map_err(store_fault)?;
    transaction.commit().await.map_err(store_fault).map(|()| id)
}

/// What a process that was killed while it copied has left.
fn remove_abandoned(state_dir: &Path) {
    for entry in state_dir.read_dir().into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(PARTIAL) && age > Some(ABANDONED) {
            let _ = std::fs::remove_file(entry.path())
                .or_else(|_| std::fs::remove_dir_all(entry.path()));
        }
    }
}
