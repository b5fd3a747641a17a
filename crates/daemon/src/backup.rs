//! Backups: making one, loading one, and taking over from the daemon that made it.

use std::fs;
use std::path::Path;

use headwarden_decide::notices::Told;
use headwarden_model::{Event, Fault, FaultKind, Host, RunState, SubjectKind};
use headwarden_slurm_conf::{Config as SlurmConfig, Snapshot};
use headwarden_store::Store;
use headwarden_store::backup::{self, DATABASE, INCOMING, Label, PARTIAL};
use jiff::Timestamp;
use tempfile::{NamedTempFile, TempPath};

use crate::{Config, Result, announce};

/// How many of its own a daemon keeps, and how many a fresh one tries.
pub(crate) const KEPT: usize = 3;

fn cannot(verb: &str, path: &Path, why: impl std::fmt::Display) -> Fault {
    Fault::unreachable(format!("cannot {verb} {}: {why}", path.display()))
}

/// Tells this cluster from others, and from an earlier one of its name. It is safe in a file's name.
pub(crate) async fn cluster_of(host: &dyn Host) -> std::result::Result<String, Fault> {
    let name = match host.inventory().await {
        Ok(inventory) => format!("{}-{}", inventory.cluster.name, inventory.cluster.id),
        Err(fault) if fault.kind == FaultKind::Off => {
            let config = SlurmConfig::new(&host.read_conf(&Snapshot::default()).await?);
            config
                .get("ClusterName")
                .ok_or(Fault::unreachable("no slurm.conf says which cluster this is"))?
                .to_lowercase()
        }
        Err(fault) => return Err(fault),
    };
    Ok(name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"))
}

/// A copy of the database in a temporary file beside it, which only we can read.
pub(crate) async fn local_copy(
    state_dir: &Path,
    label: &Label,
) -> std::result::Result<TempPath, Fault> {
    let file = tempfile::Builder::new()
        .prefix(PARTIAL)
        .tempfile_in(state_dir)
        .map_err(|error| cannot("write to", state_dir, error))?;
    let path = file.into_temp_path();
    backup::copy(state_dir, &path, label)
        .await
        .map_err(|error| cannot("copy", &state_dir.join(DATABASE), error))?;
    Ok(path)
}

/// Writes a backup to a file that is not there yet.
pub async fn create_backup(
    config: &Config,
    host: &dyn Host,
    file: &Path,
) -> std::result::Result<Label, Fault> {
    let (state_dir, file) = (
        &config.paths.state_dir,
        std::path::absolute(file).map_err(|error| cannot("write", file, error))?,
    );
    let database = state_dir.join(DATABASE);
    // Not opened here: closing it would drop SQLite's locks.
    database.metadata().map_err(|error| cannot("read", &database, error))?;
    if file.symlink_metadata().is_ok() {
        return Err(cannot("write", &file, "it exists already"));
    }
    let label = Label { cluster: cluster_of(host).await?, made_at: Timestamp::now() };
    // SQLite needs locks, which a shared file system may lack, so the copy is made here first.
    let local = local_copy(state_dir, &label).await?;
    duplicate(&local, &file).map_err(|error| cannot("write", &file, error))?;
    Ok(label)
}

/// Whole or not at all, and never over a file.
fn duplicate(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut copy = NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    std::io::copy(&mut fs::File::open(from)?, &mut copy)?;
    copy.as_file().sync_all()?;
    Ok(copy.persist_noclobber(to).map(drop)?)
}

/// Checks a backup, and leaves it where the next opening of the database takes it.
pub async fn stage_backup(
    config: &Config,
    host: &dyn Host,
    file: &Path,
    any_cluster: bool,
) -> std::result::Result<Label, Fault> {
    let state_dir = &config.paths.state_dir;
    let cluster = if any_cluster { None } else { Some(cluster_of(host).await?) };
    let file = std::path::absolute(file).map_err(|error| cannot("read", file, error))?;
    backup::create_state_dir(state_dir).map_err(|error| cannot("create", state_dir, error))?;
    let scratch = tempfile::Builder::new()
        .prefix(PARTIAL)
        .tempdir_in(state_dir)
        .map_err(|error| cannot("write to", state_dir, error))?;
    let (local, name) =
        (scratch.path().join(INCOMING), file.file_name().unwrap_or_default().to_string_lossy());
    let fetched = host.fetch_backup(file.parent().unwrap_or(&file), &name, &local).await;
    fetched.map_err(|fault| cannot("load", &file, fault))?;

    let label = backup::inspect(&local).await.map_err(|why| cannot("load", &file, why))?;
    if let Some(ours) = cluster.filter(|ours| *ours != label.cluster) {
        return Err(cannot(
            "load",
            &file,
            format!("it is of {}, and this is {ours}; see --any-cluster", label.cluster),
        ));
    }
    fs::rename(local, state_dir.join(INCOMING))
        .map_err(|error| cannot("write to", state_dir, error))?;
    Ok(label)
}

/// On a fresh disk, stages this cluster's newest good backup. Whatever goes wrong, the daemon starts.
pub async fn adopt_backup(config: &Config, host: &dyn Host) {
    let is_fresh =
        [DATABASE, INCOMING].iter().all(|name| !config.paths.state_dir.join(name).exists());
    let Some(dir) = config.backup.dir.as_deref().filter(|_| is_fresh) else { return };
    let adopt = async {
        let (cluster, names) = (cluster_of(host).await?, host.backups(dir).await?);
        for name in newest_first(&names, &cluster)
            .into_iter()
            .filter(|name| name.ends_with(".db"))
            .take(KEPT)
        {
            match stage_backup(config, host, &dir.join(name), false).await {
                Ok(_) => break,
                Err(fault) => tracing::warn!("{fault}"),
            }
        }
        Ok(())
    };
    // systemd waits 90 s for the start.
    let outcome = tokio::time::timeout(std::time::Duration::from_secs(75), adopt).await;
    if let Err(fault) = outcome.unwrap_or_else(|_| Err(cannot("read", dir, "it is too slow"))) {
        tracing::warn!("starting with no history: {fault}");
    }
}

/// Those of a cluster, whose names are `CLUSTER.TIME.DATABASE.db`.
pub(crate) fn newest_first<'a>(names: &'a [String], cluster: &str) -> Vec<&'a String> {
    let mut ours: Vec<_> =
        names.iter().filter(|name| name.split('.').next() == Some(cluster)).collect();
    ours.sort_by(|a, b| b.cmp(a));
    ours
}

/// If the database is a backup, voids what it left unfinished: the daemon that made it went on for a while, and may have done it.
pub(crate) async fn take_over(store: &Store) -> Result<()> {
    let Some(label) = store.label().await? else { return Ok(()) };
    let (runs, now) = (store.unfinished_runs().await?, Timestamp::now());
    let mut told: Told = store.cursor(announce::CURSOR).await?.unwrap_or_default();
    store.incidents_in_outbox().await?.into_iter().for_each(|id| told.forget(id));

    let mut transaction = store.begin().await?;
    transaction.take_over_copy().await?;
    transaction.set_cursor(announce::CURSOR, &told).await?;
    for mut run in runs {
        let state = if run.state == RunState::Running {
            RunState::NeedsOperator
        } else {
            RunState::Expired
        };
        run.finish(state, "it is from a backup, and what became of it is not known", now);
        transaction.save_run(&run).await?;
    }
    let summary = format!("the history was loaded from a backup of {:.0}", label.made_at);
    tracing::info!("{summary}");
    transaction
        .add_event(&Event::new(now, "headwarden", SubjectKind::Source.called("backup"), summary))
        .await?;
    Ok(transaction.commit().await?)
}
