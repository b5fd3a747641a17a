//! The directory of backups, which is on a shared file system that may hang and that users write to.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use headwarden_model::Fault;

use crate::trusted::{require_closed, require_ours, require_whole_path};
use crate::{PATIENCE, Runner, text, transient};

pub(crate) const TIME_TO_STORE: Duration = Duration::from_secs(600);

/// The daemon's start waits for it, and systemd waits 90 s for that.
pub(crate) const TIME_TO_FETCH: Duration = Duration::from_secs(60);

/// Each token that was ever revoked has a name there.
const MAX_NAMES: usize = 100_000;

/// Makes `dir` if its parent is another volume than `root`, and only root can write any part of its path.
///
/// `false` if our unit's confinement forbids making it.
pub(crate) fn claim(dir: &Path, root: &Path) -> io::Result<bool> {
    let volume = dir.parent().unwrap_or(dir);
    let device = text::optional(volume.metadata())?.map(|it| it.dev());
    if device.is_none_or(|device| root.metadata().is_ok_and(|root| root.dev() == device)) {
        return Err(io::Error::other(format!("no volume is mounted on {}", volume.display())));
    }
    require_whole_path(dir)?;
    for part in dir.ancestors().filter(|part| part.exists()) {
        require_closed(part, &part.metadata()?)?;
    }
    match fs::DirBuilder::new().mode(0o700).create(dir) {
        Err(error) if error.kind() == io::ErrorKind::ReadOnlyFilesystem => Ok(false),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(true),
    }
}

pub(crate) async fn create_unconfined(runner: &dyn Runner, dir: &Path) -> Result<(), Fault> {
    let argv = ["/bin/mkdir", "-m", "700", &dir.to_string_lossy()];
    let made = runner.run(transient::command("headwarden-backup-dir", &argv, PATIENCE)).await?;
    made.checked(&format!("creating {}", dir.display())).map(drop)
}

/// It is never created here: where the mount is missing, that would put the backups on the disk that they are to outlive.
pub(crate) fn list(dir: &Path) -> io::Result<Vec<String>> {
    require_ours(dir, &dir.metadata()?)?;
    dir.read_dir()?
        .take(MAX_NAMES)
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
        .collect()
}

/// A backup holds slurm.conf and the tokens, so one that a user planted would make that user root.
pub(crate) fn fetch(backup: &Path, to: &Path) -> io::Result<()> {
    let (mut file, metadata) = text::open(backup)?;
    require_ours(backup, &metadata)?;
    copy(&mut file, to)
}

/// `false` if our unit's confinement forbids it.
pub(crate) fn store(dir: &Path, name: &str, from: &Path, outdated: &[String]) -> io::Result<bool> {
    let part = dir.join(format!("{name}.part"));
    match copy(&mut File::open(from)?, &part) {
        Err(error) if error.kind() == io::ErrorKind::ReadOnlyFilesystem => return Ok(false),
        Err(error) => {
            let _ = fs::remove_file(&part);
            return Err(error);
        }
        Ok(()) => fs::rename(part, dir.join(name))?,
    }
    File::open(dir)?.sync_all()?;
    outdated.iter().try_for_each(|name| fs::remove_file(dir.join(name))).map(|()| true)
}

/// Naming the directory in the unit instead would let a hung mount keep the daemon from starting.
pub(crate) async fn store_unconfined(
    runner: &dyn Runner,
    dir: &Path,
    name: &str,
    from: &Path,
    outdated: &[String],
) -> Result<(), Fault> {
    const SCRIPT: &str = r#"cd "$1" && { install -m 600 "$2" "./$3.part" || ! rm -f "./$3.part"; } && sync "./$3.part" && mv "./$3.part" "./$3" && sync . && shift 3 && rm -f -- "$@""#;
    let (dir, from) = (dir.to_string_lossy(), from.to_string_lossy());
    let argv: Vec<_> = ["/bin/sh", "-c", SCRIPT, "sh", &dir, &from, name]
        .into_iter()
        .chain(outdated.iter().map(String::as_str))
        .collect();
    runner
        .run(transient::command("headwarden-backup", &argv, TIME_TO_STORE))
        .await?
        .checked("copying the backup")
        .map(drop)
}

fn copy(from: &mut File, to: &Path) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(to)?;
    io::copy(from, &mut file)?;
    file.sync_all()
}
