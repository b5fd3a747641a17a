//! Private copies of a config, for Slurm's commands to read.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use headwarden_model::Fault;
use headwarden_slurm_conf::{MAIN, Snapshot};
use tempfile::TempDir;

/// A snapshot on disk, until this value is dropped.
pub(crate) struct Scratch {
    root: TempDir,
    main: PathBuf,
}

impl Scratch {
    /// `parent` is meant to be in memory, as /run is, so these writes do not block.
    pub fn new(parent: &Path, snapshot: &Snapshot) -> Result<Self, Fault> {
        Self::write(parent, snapshot).map_err(|error| cannot_write(parent, &error))
    }

    fn write(parent: &Path, snapshot: &Snapshot) -> io::Result<Self> {
        let root = tempfile::Builder::new()
            .prefix("conf-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // An absolute include is read from its own place. Rewriting it would change Slurm's hash.
        let relative = || snapshot.files.iter().filter(|(name, _)| Path::new(name).is_relative());
        // Deep enough that an `Include ../x` stays inside.
        let climbs = |name: &String| {
            Path::new(name).components().filter(|part| *part == Component::ParentDir).count()
        };
        let depth = relative().map(|(name, _)| climbs(name)).max().unwrap_or(0);
        let dir = (0..depth).fold(root.path().to_owned(), |dir, _| dir.join("etc"));
        for (name, file) in relative() {
            let path = dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&dir))?;
            fs::write(&path, &file.bytes)?;
            fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        }
        Ok(Self { root, main: dir.join(MAIN) })
    }

    /// Lets Slurm's own user read it.
    pub fn share(self) -> Result<Self, Fault> {
        let shared = fs::set_permissions(&self.root, Permissions::from_mode(0o755));
        shared.map_err(|error| cannot_write(self.root.path(), &error)).map(|()| self)
    }

    /// For a file that Slurm looks for beside the config that it is given.
    pub fn link(&self, real_conf: &Path, name: &str) {
        let [real, ours] = [real_conf, &self.main].map(|conf| conf.with_file_name(name));
        let _ = std::os::unix::fs::symlink(real, ours);
    }

    pub fn exists(&self) -> bool {
        self.main.exists()
    }

    pub fn main(&self) -> String {
        self.main.to_string_lossy().into_owned()
    }
}

fn cannot_write(dir: &Path, error: &io::Error) -> Fault {
    Fault::unreachable(format!("cannot write a private config in {}: {error}", dir.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_include_is_written_outside() {
        let parent = tempfile::tempdir().unwrap();
        let absolute = parent.path().join("absolute.conf");
        let snapshot = Snapshot::from_iter([
            (MAIN, "x"),
            ("../up.conf", "up"),
            (absolute.to_str().unwrap(), "x"),
        ]);
        let scratch = Scratch::new(parent.path(), &snapshot).unwrap();
        assert_eq!(fs::read(scratch.main.with_file_name("../up.conf")).unwrap(), b"up");
        drop(scratch);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }
}
