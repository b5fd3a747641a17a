use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use headwarden_model::Fault;
use headwarden_model::diagnosis::RuleFile;
use headwarden_model::host::{
    Hazard, Host, LogChunk, LogPosition, Space, StateDir, UnitVerb, Units, Use,
};
use headwarden_model::hyperpod::Inventory;
use headwarden_slurm_conf::{File, Snapshot};
use jiff::Timestamp;

use crate::conf_dir::ConfDir;
use crate::text::{optional, read_rule_files, read_tail, read_text};
use crate::worker::{PATIENCE, Workers};
use crate::{
    Runner, UnitNames, backups, follow, hazards, mounts, programs, rights, systemd, transient,
    trusted,
};

/// A step that mends a hung mount names that mount, so a look at an argument is given up early.
const GLANCE: Duration = Duration::from_secs(1);

/// Where things are on this machine.
#[derive(Clone, Debug)]
pub struct Layout {
    pub resource_config: PathBuf,
    pub slurm_conf: PathBuf,
    pub units: UnitNames,
}

/// Tells how full the file system of a directory is.
pub type Gauge = fn(PathBuf) -> io::Result<Space>;

pub fn statvfs(dir: PathBuf) -> io::Result<Space> {
    let stat = rustix::fs::statvfs(&dir)?;
    Ok(Space {
        device: dir.metadata()?.dev(),
        total_bytes: stat.f_blocks.saturating_mul(stat.f_frsize),
        free_bytes: stat.f_bavail.saturating_mul(stat.f_frsize),
        free_inodes: (stat.f_files > 0).then_some(stat.f_favail),
    })
}

pub struct LocalHost {
    layout: Layout,
    runner: Arc<dyn Runner>,
    gauge: Gauge,
    workers: Workers,
}

impl LocalHost {
    pub fn new(layout: Layout, runner: Arc<dyn Runner>) -> Self {
        Self { layout, runner, gauge: statvfs, workers: Workers::default() }
    }

    #[must_use]
    pub fn gauged_by(self, gauge: Gauge) -> Self {
        Self { gauge, ..self }
    }

    /// The end of a file, of up to `most` bytes.
    pub async fn tail(&self, path: &Path, most: u64) -> Result<String, Fault> {
        self.at("read", path, move |path| read_tail(&path, most)).await
    }

    /// Does blocking `work` on `path`, on that path's own worker.
    async fn at<T: Send + 'static>(
        &self,
        verb: &str,
        path: &Path,
        work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        self.at_within(PATIENCE, verb, path, work).await
    }

    async fn at_within<T: Send + 'static>(
        &self,
        patience: Duration,
        verb: &str,
        path: &Path,
        work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        self.workers.call(path, patience, work).await.map_err(|error| cannot(verb, path, &error))
    }

    /// Does blocking `work` on a config file. All share one worker, so that a read never overlaps a write.
    async fn at_conf<T: Send + 'static>(
        &self,
        verb: &str,
        name: &str,
        work: impl FnOnce(&ConfDir, &str) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let main = &self.layout.slurm_conf;
        let dir = ConfDir { main: main.clone() };
        let (path, name) = (dir.path(name), name.to_owned());
        let outcome = self.workers.call(main, PATIENCE, move |_| work(&dir, &name)).await;
        outcome.map_err(|error| cannot(verb, &path, &error))
    }
}

/// Our unit sees nearly everything as read-only.
fn is_confined(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::ReadOnlyFilesystem
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> Fault {
    let message = format!("cannot {verb} {}: {error}", path.display());
    if error.kind() == io::ErrorKind::PermissionDenied {
        Fault::denied(message)
    } else {
        Fault::unreachable(message)
    }
}

#[async_trait]
impl Host for LocalHost {
    async fn inventory(&self) -> Result<Inventory, Fault> {
        let path = &self.layout.resource_config;
        let read = |path: PathBuf| {
            let roles = read_text(&path.with_file_name("provisioning_parameters.json")).ok();
            Ok(optional(read_text(&path))?.map(|json| Inventory::parse(&json, roles.as_deref())))
        };
        match self.at("read", path, read).await? {
            None => {
                Err(Fault::off(format!("not a HyperPod cluster: there is no {}", path.display())))
            }
            Some(parsed) => parsed.map_err(|error| {
                Fault::unreachable(format!("{} is broken", path.display())).quoting(error)
            }),
        }
    }

    async fn units(&self) -> Result<Units, Fault> {
        systemd::units(&*self.runner, &self.layout.units).await
    }

    async fn command_unit(&self, verb: UnitVerb, unit: &str) -> Result<(), Fault> {
        systemd::command(&*self.runner, verb, unit).await
    }

    async fn last_words(&self, unit: &str) -> Result<Option<String>, Fault> {
        crate::last_words::of(&*self.runner, unit).await
    }

    async fn main_pid(&self, unit: &str) -> Result<Option<u32>, Fault> {
        systemd::main_pid(&*self.runner, unit).await
    }

    async fn hazards(&self) -> Result<Vec<Hazard>, Fault> {
        let shown = hazards::show_services(&*self.runner).await?;
        let Layout { slurm_conf, units, .. } = self.layout.clone();
        // Under a name of its own, since a unit's script may be on a mount that hangs.
        self.at("read", Path::new("the units' scripts"), move |_| {
            Ok(hazards::find(&shown, &slurm_conf, &units))
        })
        .await
    }

    async fn disarm(&self, unit: &str) -> Result<(), Fault> {
        hazards::disarm(&*self.runner, unit).await
    }

    async fn vet_step(&self, argv: &[String]) -> Result<(), Fault> {
        let argv = Vec::from_iter(argv.iter().map(String::as_str));
        for program in programs::run_by(&argv) {
            self.at("trust", &program, |program| programs::require_roots(&program)).await?;
        }
        let vet = |path: PathBuf| {
            Ok(programs::is_executable(&path).then(|| programs::require_roots(&path)))
        };
        for path in programs::named_by(&argv) {
            if let Ok(Some(Err(error))) = self.workers.call(&path, GLANCE, vet).await {
                return Err(cannot("trust", &path, &error));
            }
        }
        Ok(())
    }

    async fn run_step(
        &self,
        name: &str,
        argv: &[String],
        timeout: Duration,
    ) -> Result<String, Fault> {
        transient::run_step(&*self.runner, name, argv, timeout).await
    }

    async fn end_step(&self, name: &str) {
        transient::end_step(&*self.runner, name).await;
    }

    async fn is_step_running(&self, name: &str) -> bool {
        transient::is_step_running(&*self.runner, name).await
    }

    async fn read_conf(&self, instead: &Snapshot) -> Result<Snapshot, Fault> {
        let instead = instead.clone();
        self.at("read", &self.layout.slurm_conf, |main| ConfDir { main }.read(instead)).await
    }

    async fn create_conf(&self, name: &str, file: &File) -> Result<bool, Fault> {
        let file = file.clone();
        let create = move |dir: &ConfDir, name: &str| match dir.create(name, &file) {
            Err(error) if is_confined(&error) => dir.stage_outside(name, None, &file).map(Err),
            created => created.map(Ok),
        };
        match self.at_conf("restore", name, create).await? {
            Ok(is_created) => Ok(is_created),
            Err(outside) => outside.write(&*self.runner).await.map(|()| true),
        }
    }

    async fn replace_conf(&self, name: &str, old: &File, new: &[u8]) -> Result<(), Fault> {
        let (old, new) = (old.clone(), File { bytes: new.to_owned(), ..old.clone() });
        let replace =
            move |dir: &ConfDir, name: &str| match dir.replace(name, &old, new.bytes.clone()) {
                Err(error) if is_confined(&error) => {
                    dir.stage_outside(name, Some(&old), &new).map(Some)
                }
                replaced => replaced.map(|()| None),
            };
        match self.at_conf("write", name, replace).await? {
            Some(outside) => outside.write(&*self.runner).await,
            None => Ok(()),
        }
    }

    async fn rule_files(&self, dir: &Path) -> Result<Vec<RuleFile>, Fault> {
        self.at("read", dir, |dir| read_rule_files(&dir)).await
    }

    async fn trusted_files(
        &self,
        dir: &Path,
    ) -> Result<BTreeMap<String, Result<String, String>>, Fault> {
        self.at("read", dir, |dir| trusted::read_all(&dir)).await
    }

    async fn others_can_read(&self, file: &Path) -> Result<bool, Fault> {
        self.at("look at", file, |file| trusted::others_can_read(&file)).await
    }

    async fn claim_backup_dir(&self, dir: &Path, root: &Path) -> Result<(), Fault> {
        let root = root.to_owned();
        match self.at("use", dir, move |dir| backups::claim(&dir, &root)).await? {
            true => Ok(()),
            false => backups::create_unconfined(&*self.runner, dir).await,
        }
    }

    async fn backups(&self, dir: &Path) -> Result<Vec<String>, Fault> {
        self.at("use", dir, |dir| backups::list(&dir)).await
    }

    async fn fetch_backup(&self, dir: &Path, name: &str, to: &Path) -> Result<(), Fault> {
        let (name, to) = (name.to_owned(), to.to_owned());
        self.at_within(backups::TIME_TO_FETCH, "copy from", dir, move |dir| {
            backups::fetch(&dir.join(name), &to)
        })
        .await
    }

    async fn store_backup(
        &self,
        dir: &Path,
        name: &str,
        from: &Path,
        outdated: &[String],
    ) -> Result<(), Fault> {
        let owned = (name.to_owned(), from.to_owned(), outdated.to_vec());
        let store = move |dir: PathBuf| backups::store(&dir, &owned.0, &owned.1, &owned.2);
        match self.at_within(backups::TIME_TO_STORE, "write to", dir, store).await? {
            true => Ok(()),
            false => backups::store_unconfined(&*self.runner, dir, name, from, outdated).await,
        }
    }

    async fn space(&self, dir: &Path) -> Result<Space, Fault> {
        self.at("measure", dir, self.gauge).await
    }

    async fn shared_mounts(&self, root: &Path) -> Result<Vec<PathBuf>, Fault> {
        let table = self.at("read", Path::new("/proc/self/mounts"), std::fs::read).await?;
        Ok(mounts::shared(&String::from_utf8_lossy(&table), root))
    }

    async fn permits(&self, file: &Path, user: &str, wanted: Use) -> Result<bool, Fault> {
        let user = user.to_owned();
        self.at("look at", file, move |file| rights::permits(file, &user, wanted)).await
    }

    async fn state_dir(&self, dir: &Path, user: Option<&str>) -> Result<StateDir, Fault> {
        let user = user.map(str::to_owned);
        self.at("look at", dir, move |dir| rights::state_dir(&dir, user.as_deref())).await
    }

    async fn changed_at(&self, file: &Path) -> Result<Timestamp, Fault> {
        let changed = |file: PathBuf| {
            Timestamp::from_second(file.metadata()?.ctime()).map_err(io::Error::other)
        };
        self.at("look at", file, changed).await
    }

    async fn follow(&self, log: &Path, from: Option<&LogPosition>) -> Result<LogChunk, Fault> {
        let from = from.cloned();
        self.at("read", log, move |log| follow::read(&log, from.as_ref())).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Processes, default_unit_names};

    #[tokio::test]
    async fn a_write_that_fails_names_its_own_file() {
        let dir = tempfile::tempdir().unwrap();
        let layout = Layout {
            resource_config: dir.path().join("resource_config.json"),
            slurm_conf: dir.path().join("slurm.conf"),
            units: default_unit_names(),
        };
        let (host, name) = (LocalHost::new(layout, Arc::new(Processes)), "gone/site.conf");
        let (file, path) = (File::new([]), dir.path().join(name));
        for (verb, fault) in [
            ("restore", host.create_conf(name, &file).await.unwrap_err()),
            ("write", host.replace_conf(name, &file, b"A=1").await.unwrap_err()),
        ] {
            let start = format!("cannot {verb} {}: ", path.display());
            assert!(fault.message.starts_with(&start), "{fault}");
        }
    }
}
