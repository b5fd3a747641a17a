//! Makes and loads the files of backups. It needs no running daemon.

use std::fs;
use std::path::{Path, PathBuf};

use headwarden_model::host::Host;
use headwarden_model::{Fault, FaultKind};
use headwarden_slurm_conf::hostlist::is_name;
use headwarden_slurm_conf::{Config as SlurmConfig, Snapshot};
use headwarden_store::backup::{self, DATABASE, INCOMING, Label, PARTIAL};
use jiff::Timestamp;
use tempfile::{NamedTempFile, TempDir, TempPath};

use crate::config::Config;
use crate::tokens::revocations;

/// How many of its own a daemon keeps, and how many a fresh one tries.
pub(super) const KEPT: usize = 3;

/// On the second EBS volume of a HyperPod instance, which patching leaves as it is.
const HYPERPOD_DIR: &str = "opt/sagemaker/headwarden";

pub struct BackupFiles<'a> {
    pub(super) state_dir: &'a Path,
    /// That of the scheduled backups, if the configuration names one.
    pub(super) dir: Option<&'a Path>,
    pub(super) host: &'a dyn Host,
}

impl<'a> BackupFiles<'a> {
    pub fn new(config: &'a Config, host: &'a dyn Host) -> Self {
        Self { state_dir: &config.paths.state_dir, dir: config.backup.dir.as_deref(), host }
    }

    /// Where the scheduled backups go. The fault says why they go nowhere.
    pub(super) async fn directory(&self, root: &Path, is_hyperpod: bool) -> Result<PathBuf, Fault> {
        if let Some(dir) = self.dir {
            return Ok(dir.to_owned());
        }
        if !is_hyperpod {
            return Err(Fault::off("backup.dir is not set"));
        }
        let dir = root.join(HYPERPOD_DIR);
        let claimed = self.host.claim_backup_dir(&dir, root).await;
        claimed.map(|()| dir).map_err(|why| Fault::off(format!("backup.dir is not set; {why}")))
    }

    /// Writes a backup to a file that is not there yet.
    pub async fn create(&self, file: &Path) -> Result<Label, Fault> {
        let (state_dir, file) = (
            self.state_dir,
            std::path::absolute(file).map_err(|error| cannot("write", file, error))?,
        );
        let database = state_dir.join(DATABASE);
        // Not opened here: closing it would drop SQLite's locks.
        database.metadata().map_err(|error| cannot("read", &database, error))?;
        if file.symlink_metadata().is_ok() {
            return Err(cannot("write", &file, "it exists already"));
        }
        let label = label(cluster_of(self.host).await?, state_dir)?;
        // SQLite needs locks, which a shared file system may lack, so the copy is made here first.
        let local = local_copy(state_dir, &label).await?;
        duplicate(&local, &file).map_err(|error| cannot("write", &file, error))?;
        Ok(label)
    }

    /// Checks a backup, and leaves it where the next opening of the database takes it.
    pub async fn stage(&self, file: &Path, any_cluster: bool) -> Result<Label, Fault> {
        let fetched = self.fetch(file, any_cluster).await?;
        // On a fresh disk only the directory of backups knows what was revoked after this copy.
        let beside =
            std::path::absolute(file).ok().and_then(|file| Some(file.parent()?.to_owned()));
        let scheduled = self.directory(Path::new("/"), is_hyperpod(self.host).await).await.ok();
        for dir in beside.into_iter().chain(scheduled) {
            let names = self.host.backups(&dir).await.unwrap_or_default();
            revocations::add(self.state_dir, &revocations::among(&names))?;
        }
        fetched.stage()
    }

    async fn fetch(&self, file: &Path, any_cluster: bool) -> Result<Fetched, Fault> {
        let state_dir = self.state_dir;
        let cluster = if any_cluster { None } else { Some(cluster_of(self.host).await?) };
        let file = std::path::absolute(file).map_err(|error| cannot("read", file, error))?;
        backup::create_state_dir(state_dir).map_err(|error| cannot("create", state_dir, error))?;
        let scratch = tempfile::Builder::new()
            .prefix(PARTIAL)
            .tempdir_in(state_dir)
            .map_err(|error| cannot("write to", state_dir, error))?;
        let (local, name) =
            (scratch.path().join(INCOMING), file.file_name().unwrap_or_default().to_string_lossy());
        let fetched = self.host.fetch_backup(file.parent().unwrap_or(&file), &name, &local).await;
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
    pub(super) async fn fetch_first_good(
        &self,
        dir: &Path,
        names: &[&String],
    ) -> Result<Option<Fetched>, Fault> {
        let mut first_fault = None;
        for name in names.iter().filter(|name| name.ends_with(".db")).take(KEPT) {
            match self.fetch(&dir.join(name), false).await {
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
    pub async fn adopt(&self, root: &Path) {
        let state_dir = self.state_dir;
        if [DATABASE, INCOMING].iter().any(|name| state_dir.join(name).exists()) {
            return;
        }
        let adopt = async {
            let Ok(dir) = self.directory(root, is_hyperpod(self.host).await).await else {
                return Ok(());
            };
            let (cluster, names) = (cluster_of(self.host).await?, self.host.backups(&dir).await?);
            let ours = newest_first(&names, &cluster);
            if let Some(fetched) = self.fetch_first_good(&dir, &ours).await? {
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
}

fn cannot(verb: &str, path: &Path, why: impl std::fmt::Display) -> Fault {
    Fault::unreachable(format!("cannot {verb} {}: {why}", path.display()))
}

async fn is_hyperpod(host: &dyn Host) -> bool {
    !host.inventory().await.is_err_and(|fault| fault.kind == FaultKind::Off)
}

/// For a copy that is about to be made.
pub(super) fn label(cluster: String, state_dir: &Path) -> Result<Label, Fault> {
    Ok(Label { cluster, made_at: Timestamp::now(), revoked: revocations::read(state_dir)? })
}

/// Tells this cluster from others, and from an earlier one of its name. It is safe in a file's name.
pub(super) async fn cluster_of(host: &dyn Host) -> Result<String, Fault> {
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
pub(super) async fn local_copy(state_dir: &Path, label: &Label) -> Result<TempPath, Fault> {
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

/// Whole or not at all, and never over a file.
fn duplicate(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut copy = NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    std::io::copy(&mut fs::File::open(from)?, &mut copy)?;
    copy.as_file().sync_all()?;
    Ok(copy.persist_noclobber(to).map(drop)?)
}

/// A backup that has been copied into the state directory, and found good.
pub(super) struct Fetched {
    scratch: TempDir,
    label: Label,
}

impl Fetched {
    /// Leaves it where the next opening of the database takes it.
    pub fn stage(self) -> Result<Label, Fault> {
        let scratch = self.scratch.path();
        let incoming = scratch.with_file_name(INCOMING);
        fs::rename(scratch.join(INCOMING), &incoming)
            .map_err(|error| cannot("write", &incoming, error))?;
        Ok(self.label)
    }
}

/// Those of a cluster, whose names are `CLUSTER.TIME.DATABASE.db`.
pub(super) fn newest_first<'a>(names: &'a [String], cluster: &str) -> Vec<&'a String> {
    let is_ours = |name: &&String| is_name(name) && name.split('.').next() == Some(cluster);
    let mut ours: Vec<_> = names.iter().filter(is_ours).collect();
    ours.sort_by(|a, b| b.cmp(a));
    ours
}
