use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use headwarden_slurm_conf::{File, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diagnosis::RuleFile;
use crate::hyperpod::Inventory;
use crate::slurm::Fatal;
use crate::{Captured, Fault, words};

/// The machine that we run on.
#[async_trait]
pub trait Host: Send + Sync {
    /// HyperPod's inventory; off on any other cluster.
    async fn inventory(&self) -> Result<Inventory, Fault>;

    /// The services that are installed.
    async fn units(&self) -> Result<Units, Fault>;

    async fn command_unit(&self, verb: UnitVerb, unit: &str) -> Result<(), Fault>;

    /// What a unit's journal has of its last start, if that ended with an exit status and not by a signal.
    async fn last_words(&self, unit: &str) -> Result<Option<String>, Fault>;

    /// The process that systemd takes for the unit's own, if there is one.
    async fn main_pid(&self, unit: &str) -> Result<Option<u32>, Fault>;

    /// The units that delete slurm.conf, whatever they are called.
    async fn hazards(&self) -> Result<Vec<Hazard>, Fault>;

    async fn disarm(&self, unit: &str) -> Result<(), Fault>;

    /// Refuses a site's command if anyone but root can change a program that it names.
    async fn vet_step(&self, argv: &[String]) -> Result<(), Fault>;

    /// Runs a site's command outside our own confinement, and returns what it printed.
    ///
    /// `name` is the same on a second try, which first ends what is left of the first.
    async fn run_step(
        &self,
        name: &str,
        argv: &[String],
        timeout: Duration,
    ) -> Result<String, Fault>;

    /// Ends the command of that name, if it is running.
    async fn end_step(&self, name: &str);

    async fn is_step_running(&self, name: &str) -> bool;

    /// The config directory without its secrets. slurm.conf itself may be absent.
    ///
    /// The files in `instead` are taken to be there, in place of what is.
    async fn read_conf(&self, instead: &Snapshot) -> Result<Snapshot, Fault>;

    /// Creates a config file, whole or not at all. `false` if there already is one.
    async fn create_conf(&self, name: &str, file: &File) -> Result<bool, Fault>;

    /// Replaces a config file, whole or not at all, if it is still `old`. One that is `new` already is left.
    async fn replace_conf(&self, name: &str, old: &File, new: &[u8]) -> Result<(), Fault>;

    /// The site's rule files, in the order of their names. None if there is no such directory.
    async fn rule_files(&self, dir: &Path) -> Result<Vec<RuleFile>, Fault>;

    /// The site's runbooks or probe checks by name, each with its text or why it cannot be trusted.
    async fn trusted_files(
        &self,
        dir: &Path,
    ) -> Result<BTreeMap<String, Result<String, String>>, Fault>;

    /// Whether a user other than root can. A missing file cannot be read.
    async fn others_can_read(&self, file: &Path) -> Result<bool, Fault>;

    /// Makes a directory for backups, if it would be on another volume than `root` and root's alone.
    async fn claim_backup_dir(&self, dir: &Path, root: &Path) -> Result<(), Fault>;

    /// The names in the directory of backups, which must be root's alone.
    async fn backups(&self, dir: &Path) -> Result<Vec<String>, Fault>;

    /// Copies one of them to the local file `to`, if it is root's alone.
    async fn fetch_backup(&self, dir: &Path, name: &str, to: &Path) -> Result<(), Fault>;

    /// Copies the local file `from` there, whole or not at all, and only then removes the `outdated`.
    async fn store_backup(
        &self,
        dir: &Path,
        name: &str,
        from: &Path,
        outdated: &[String],
    ) -> Result<(), Fault>;

    async fn space(&self, dir: &Path) -> Result<Space, Fault>;

    /// The mount points below `root` that users' work is likely to be on.
    async fn shared_mounts(&self, root: &Path) -> Result<Vec<PathBuf>, Fault>;

    /// Whether `user` may put the file to this use.
    async fn permits(&self, file: &Path, user: &str, wanted: Use) -> Result<bool, Fault>;

    /// Looks at StateSaveLocation, and with Slurm's `user` also at what that user may do there.
    async fn state_dir(&self, dir: &Path, user: Option<&str>) -> Result<StateDir, Fault>;

    /// When a file's contents, owner or mode last changed.
    async fn changed_at(&self, file: &Path) -> Result<Timestamp, Fault>;

    /// The whole lines that a log has gained since `from`, across a rotation.
    async fn follow(&self, log: &Path, from: Option<&LogPosition>) -> Result<LogChunk, Fault>;
}

words! {
    pub enum Service {
        Slurmctld,
        Slurmd,
        Slurmdbd,
        Munge,
        Database,
        Agent,
    }
}

words! {
    pub enum UnitVerb {
        Start,
        Stop,
        Restart,
    }
}

words! {
    pub enum UnitState {
        Running,
        /// Starting, stopping or reloading.
        Changing,
        Stopped,
        /// It died, and systemd has given up or is about to try again.
        Failed,
    }
}

/// Longer than `systemctl restart` leaves a unit stopped, or an editor leaves a file missing.
pub const SETTLE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub name: String,
    pub state: UnitState,
    /// How long it had been seen in this state when it was read.
    pub steady_for: Duration,
    /// Why it gave up, if it did so by itself and has not run since.
    pub fatal: Option<Fatal>,
}

impl Unit {
    /// True at once, where [`Unit::is_down`] first waits out a restart.
    pub fn has_no_process(&self) -> bool {
        matches!(self.state, UnitState::Stopped | UnitState::Failed)
    }

    pub fn is_down(&self) -> bool {
        match self.state {
            UnitState::Failed => true,
            UnitState::Stopped => self.steady_for >= SETTLE,
            UnitState::Running | UnitState::Changing => false,
        }
    }
}

pub type Units = BTreeMap<Service, Unit>;

/// A unit that deletes slurm.conf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub unit: String,
    pub command: Captured,
    pub is_disarmed: bool,
    pub is_active: bool,
    /// Stopping it deletes the file too.
    pub on_stop: bool,
}

/// The drop-in that keeps a unit from starting. It sorts last, so that no other resets it.
pub fn disarming_drop_in(unit: &str) -> String {
    format!("/etc/systemd/system/{unit}.d/zz-headwarden.conf")
}

words! {
    /// What a watched directory is for.
    pub enum DiskRole {
        SlurmState,
        SlurmLog,
        Root,
        HeadwardenState,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    /// Tells file systems apart.
    pub device: u64,
    pub total_bytes: u64,
    /// What a user other than root, such as slurmctld's, can still write.
    pub free_bytes: u64,
    /// Some file systems do not count inodes.
    pub free_inodes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disk {
    pub role: DiskRole,
    pub space: Space,
}

/// The room on each shared file system, or why it cannot be measured.
pub type SharedDisks = BTreeMap<PathBuf, Result<Space, Stall>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall {
    pub fault: Fault,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateDir {
    /// It is gone, or Slurm's user may not write to it.
    pub is_unwritable: bool,
    /// When the controller last saved its jobs.
    pub saved_at: Option<Timestamp>,
}

/// How far a log has been read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPosition {
    pub offset: u64,
    /// The bytes just before `offset`. Truncating and refilling a file keeps its inode, not these.
    pub tail: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct LogChunk {
    pub lines: Vec<String>,
    pub position: LogPosition,
    /// There is more to read at once.
    pub more: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Use {
    Run,
    /// As a log is: it is made if it is not there.
    Write,
}
