//! Backups: making one, loading one, and taking over from the daemon that made it.

use std::fs;
use std::path::{Path, PathBuf};

use headwarden_decide::checks::HISTORY_NOT_LOADED;
use headwarden_decide::notices::Told;
use headwarden_model::{Event, Fault, FaultKind, Host, RunState, SubjectKind};
use headwarden_slurm_conf::hostlist::is_name;
use headwarden_slurm_conf::{Config as SlurmConfig, Snapshot};
use headwarden_store::backup::{self, DATABASE, INCOMING, Label, PARTIAL};
use headwarden_store::{Batch, Store, Window};
use jiff::Timestamp;
use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::{Config, Daemon, Result, announce, revocations};

/// How many of its own a daemon keeps, and how many a fresh one tries.
pub(crate) const KEPT: usize = 3;

/// On the second EBS volume of a HyperPod instance, which patching leaves as it is.
const HYPERPOD_DIR: &str = "opt/sagemaker/headwarden";

/// The cursor that holds when this database was begun empty. It is null in one that was loaded.
pub(crate) const BEGUN: &str = "begun-empty";

fn cannot(verb: &str, path: &Path, why: impl std::fmt::Display) -> Fault {
    Fault::unreachable(format!("cannot {verb} {}: {why}", path.display()))
}

/// Where the scheduled backups go. The fault says why they go nowhere.
pub(crate) async fn backup_dir(
    config: &Config,
    host: &dyn Host,
    root: &Path,
    is_hyperpod: bool,
) -> std::result::Result<PathBuf, Fault> {
    if let Some(dir) = &config.backup.dir {
        return Ok(dir.clone());
    }
    if !is_hyperpod {
        return Err(Fault::off("backup.dir is not set"));
    }
    let dir = root.join(HYPERPOD_DIR);
    let claimed = host.claim_backup_dir(&dir, root).await;
    claimed.map(|()| dir).map_err(|why| Fault::off(format!("backup.dir is not set; {why}")))
}

async fn is_hyperpod(host: &dyn Host) -> bool {
    !host.inventory().await.is_err_and(|fault| fault.kind == FaultKind::Off)
}

/// For a copy that is about to be made.
pub(crate) fn label(cluster: String, state_dir: &Path) -> std::result::Result<Label, Fault> {
    Ok(Label { cluster, made_at: Timestamp::now(), revoked: revocations::read(state_dir)? })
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
    let label = label(cluster_of(host).await?, state_dir)?;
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
    let fetched = fetch(config, host, file, any_cluster).await?;
    // On a fresh disk only the directory of backups knows what was revoked after this copy.
    let beside = std::path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned()));
    let scheduled = backup_dir(config, host, Path::new("/"), is_hyperpod(host).await).await.ok();
    for dir in beside.into_iter().chain(scheduled) {
        let names = host.backups(&dir).await.unwrap_or_default();
        revocations::add(&config.paths.state_dir, &revocations::among(&names))?;
    }
    fetched.stage()
}

/// A backup that has been copied into the state directory, and found good.
pub(crate) struct Fetched {
    scratch: TempDir,
    label: Label,
}

impl Fetched {
    /// Leaves it where the next opening of the database takes it.
    pub fn stage(self) -> std::result::Result<Label, Fault> {
        let scratch = self.scratch.path();
        let incoming = scratch.with_file_name(INCOMING);
        fs::rename(scratch.join(INCOMING), &incoming)
            .map_err(|error| cannot("write", &incoming, error))?;
        Ok(self.label)
    }
}

async fn fetch(
    config: &Config,
    host: &dyn Host,
    file: &Path,
    any_cluster: bool,
) -> std::result::Result<Fetched, Fault> {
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
    // What an earlier release revoked shows only in the events. The database may be gone or corrupt.
    let in_events = backup::revoked_since(state_dir, &local, &label).await.unwrap_or_default();
    revocations::add(state_dir, &label.revoked.iter().cloned().chain(in_events).collect())?;
    Ok(Fetched { scratch, label })
}

/// The first good one of these backups, or else what is wrong with the first.
pub(crate) async fn fetch_first_good(
    config: &Config,
    host: &dyn Host,
    dir: &Path,
    names: &[&String],
) -> std::result::Result<Option<Fetched>, Fault> {
    let mut first_fault = None;
    for name in names.iter().filter(|name| name.ends_with(".db")).take(KEPT) {
        match fetch(config, host, &dir.join(name), false).await {
            Ok(fetched) => return Ok(Some(fetched)),
            Err(fault) => {
                tracing::warn!("{fault}");
                first_fault.get_or_insert(fault);
            }
        }
    }
    first_fault.map_or(Ok(None), Err)
}

/// On a fresh disk, stages this cluster's newest good backup. Whatever goes wrong, the daemon starts.
pub async fn adopt_backup(config: &Config, host: &dyn Host, root: &Path) {
    let state_dir = &config.paths.state_dir;
    if [DATABASE, INCOMING].iter().any(|name| state_dir.join(name).exists()) {
        return;
    }
    let adopt = async {
        let Ok(dir) = backup_dir(config, host, root, is_hyperpod(host).await).await else {
            return Ok(());
        };
        let (cluster, names) = (cluster_of(host).await?, host.backups(&dir).await?);
        let ours = newest_first(&names, &cluster);
        if let Some(fetched) = fetch_first_good(config, host, &dir, &ours).await? {
            revocations::add(state_dir, &revocations::among(&names))?;
            fetched.stage()?;
        }
        Ok(())
    };
    // systemd waits 90 s for the start.
    let outcome = tokio::time::timeout(std::time::Duration::from_secs(75), adopt).await;
    if let Err(fault) =
        outcome.unwrap_or_else(|_| Err(Fault::unreachable("the backups are too slow")))
    {
        tracing::warn!("starting with no history: {fault}");
    }
}

/// Those of a cluster, whose names are `CLUSTER.TIME.DATABASE.db`.
pub(crate) fn newest_first<'a>(names: &'a [String], cluster: &str) -> Vec<&'a String> {
    let is_ours = |name: &&String| is_name(name) && name.split('.').next() == Some(cluster);
    let mut ours: Vec<_> = names.iter().filter(is_ours).collect();
    ours.sort_by(|a, b| b.cmp(a));
    ours
}

/// If the database is a backup, voids what it left unfinished: the daemon that made it went on for a while, and may have done it.
pub(crate) async fn take_over(store: &Store) -> Result<()> {
    let Some(label) = store.label().await? else { return Ok(()) };
    let (runs, now) = (store.unfinished_runs().await?, Timestamp::now());
    let mut told: Told = store.cursor(announce::CURSOR).await?.unwrap_or_default();
    store.incidents_in_outbox().await?.into_iter().for_each(|id| told.forget(id));

    // The ticket for a still earlier history stands until somebody answers it.
    let open = store.incidents(Window::newest(1000), true).await?;
    let has_a_past = open.iter().any(|incident| incident.problem.rule == HISTORY_NOT_LOADED);

    let mut transaction = store.begin().await?;
    transaction.take_over_copy().await?;
    if !has_a_past {
        transaction.set_cursor(BEGUN, &None::<Timestamp>).await?;
    }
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

impl Daemon {
    /// Notes when a database is begun empty, so that backups from before then are known as its past.
    pub(crate) async fn note_beginning(&self) -> Result<()> {
        let is_noted = self.store.cursor::<Option<Timestamp>>(BEGUN).await?.is_some();
        if !is_noted && self.world().history.latest.is_none() {
            self.keep(Batch::default().with_cursor(BEGUN, &Timestamp::now())?).await?;
        }
        Ok(())
    }
}
