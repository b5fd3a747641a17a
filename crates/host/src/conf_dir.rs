//! Reads and writes Slurm's config directory. All but [`Outside::write`] block.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use headwarden_model::Fault;
use headwarden_slurm_conf::{Config, File, MAIN, Snapshot};
use tempfile::NamedTempFile;

use crate::text::{optional, read_bytes};
use crate::{Runner, transient};

const MAX_FILES: usize = 256;

/// The kernel's own limit on a chain of symbolic links.
const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub(crate) struct ConfDir {
    pub main: PathBuf,
}

/// A write to a file that a link leads to, as each does where several heads share the directory.
pub(crate) struct Outside {
    target: PathBuf,
    old: Option<NamedTempFile>,
    new: NamedTempFile,
}

impl Outside {
    /// Naming the shared directory in the unit instead would let a hung mount keep the daemon from starting.
    pub async fn write(self, runner: &dyn Runner) -> Result<(), Fault> {
        const SCRIPT: &str = r#"part=$(mktemp "${1%/*}/.headwarden-XXXXXX") || exit
            trap 'rm -f "$part"' EXIT
            cp -p "$2" "$part" && sync "$part" || exit
            if [ -z "$3" ]; then ln "$part" "$1"
            elif cmp -s "$1" "$3"; then mv "$part" "$1"
            else cmp -s "$1" "$2" || ! echo "someone else has just changed it"
            fi && sync "${1%/*}""#;
        let old = self.old.as_ref().map_or(Path::new(""), NamedTempFile::path);
        let [target, new, old] = [&self.target, self.new.path(), old].map(Path::to_string_lossy);
        let argv = ["/bin/sh", "-c", SCRIPT, "sh", &target, &new, &old];
        let command = transient::command("headwarden-write-conf", &argv, Duration::from_secs(20));
        runner.run(command).await?.checked(&format!("writing {target}")).map(drop)
    }
}

impl ConfDir {
    pub fn path(&self, name: &str) -> PathBuf {
        if name == MAIN { self.main.clone() } else { self.dir().join(name) }
    }

    fn dir(&self) -> &Path {
        parent(&self.main)
    }

    pub fn read(&self, instead: Snapshot) -> io::Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        snapshot.files.extend(read_file(&self.main)?.map(|file| (MAIN.to_owned(), file)));

        let mut names: Vec<_> = fs::read_dir(self.dir())?
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
            .filter(|name| is_config(name) && name != MAIN && self.path(name) != self.main)
            .collect();
        names.sort();
        for name in names.into_iter().take(MAX_FILES) {
            // One stray file that cannot be read must not hide slurm.conf.
            snapshot
                .files
                .extend(read_file(&self.path(&name)).ok().flatten().map(|file| (name, file)));
        }

        let owner = self.dir().metadata()?;
        for (name, File { bytes, .. }) in instead.files {
            let unseen = || File { uid: owner.uid(), gid: owner.gid(), ..File::new([]) };
            snapshot.files.entry(name).or_insert_with(unseen).bytes = bytes;
        }

        // Each round finds the files that the last round's files include.
        while snapshot.files.len() < 2 * MAX_FILES {
            let before = snapshot.files.len();
            for name in
                Config::new(&snapshot).missing_includes().iter().filter(|name| !is_secret(name))
            {
                snapshot
                    .files
                    .extend(read_file(&self.path(name))?.map(|file| (name.clone(), file)));
            }
            if snapshot.files.len() == before {
                break;
            }
        }
        Ok(snapshot)
    }

    /// `false` if the file exists. A link that dangles is written through, and a lost link is made again.
    pub fn create(&self, name: &str, file: &File) -> io::Result<bool> {
        let path = self.path(name);
        if path.exists() {
            return Ok(false);
        }
        let target = follow_links(&path)?;
        let intact = |link: &&PathBuf| {
            read_bytes(&parent(&path).join(link)).is_ok_and(|(bytes, _)| bytes == file.bytes)
        };
        let created = match file.link.as_ref().filter(|_| target == path).filter(intact) {
            Some(link) => std::os::unix::fs::symlink(link, &path),
            None => stage(&target, file)?
                .persist_noclobber(&target)
                .map(drop)
                .map_err(|error| error.error),
        };
        match created {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            created => created.and_then(|()| sync_parent(&target)).map(|()| true),
        }
    }

    /// Prepares a write that our unit's confinement forbids. With no `old`, the file must not exist.
    pub fn stage_outside(&self, name: &str, old: Option<&File>, new: &File) -> io::Result<Outside> {
        Ok(Outside {
            target: follow_links(&self.path(name))?,
            old: old.map(|old| stage(&self.main, old)).transpose()?,
            new: stage(&self.main, new)?,
        })
    }

    pub fn replace(&self, name: &str, old: &File, new: Vec<u8>) -> io::Result<()> {
        let path = self.path(name);
        let target = follow_links(&path)?;
        let new = File { bytes: new, ..old.clone() };
        let staged = stage(&target, &new)?;
        // Compared last, to leave the least room for another writer.
        match read_file(&path)? {
            Some(found) if found == *old => {
                staged.persist(&target)?;
                sync_parent(&target)
            }
            // A snapshot holds a file under each of its names, such as a link and a full path.
            Some(found) if found == new => Ok(()),
            _ => Err(io::Error::other("someone else has just changed it")),
        }
    }
}

/// Any copy of slurmdbd.conf holds the database's password, whatever it is called.
fn is_config(name: &str) -> bool {
    [".conf", ".yaml", ".lua"].iter().any(|ending| name.ends_with(ending))
        && !name.starts_with('.')
        && !name.contains("slurmdbd")
}

/// An included file is readable by every user, so only a mistaken include names a secret.
fn is_secret(include: &str) -> bool {
    Path::new(include).ends_with("slurmdbd.conf") || include.ends_with(".key")
}

fn read_file(path: &Path) -> io::Result<Option<File>> {
    Ok(optional(read_bytes(path))?.map(|(bytes, metadata)| File {
        bytes,
        mode: metadata.mode() & 0o7777,
        uid: metadata.uid(),
        gid: metadata.gid(),
        link: fs::read_link(path).ok(),
    }))
}

/// Where `path` leads, even if nothing is there.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(next) => path = parent(&path).join(next),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many symbolic links"))
}

/// Writes the whole file beside `target`, so that a full disk or a crash leaves no half of it there.
fn stage(target: &Path, file: &File) -> io::Result<NamedTempFile> {
    let mut staged = tempfile::Builder::new().prefix(".headwarden-").tempfile_in(parent(target))?;
    staged.write_all(&file.bytes)?;
    std::os::unix::fs::fchown(&staged, Some(file.uid), Some(file.gid))?;
    staged.as_file().set_permissions(Permissions::from_mode(file.mode))?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

fn sync_parent(path: &Path) -> io::Result<()> {
    fs::File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    fn dir_with(files: &[(&str, &str)]) -> (tempfile::TempDir, ConfDir) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("sub")).unwrap();
        for (name, text) in files {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let main = dir.path().join(MAIN);
        (dir, ConfDir { main })
    }

    #[test]
    fn includes_are_followed_and_secrets_are_left_out() {
        let (_dir, conf) = dir_with(&[
            (MAIN, "Include sub/a\nInclude slurmdbd.conf"),
            ("sub/a", "Include slurmdbd-host.conf"),
            ("slurmdbd-host.conf", ""),
            ("gres.conf", ""),
            ("slurm.conf.bak", ""),
            ("slurmdbd.conf", "StoragePass=x"),
            ("old-slurmdbd.conf", "StoragePass=x"),
            ("slurmdbd.old.conf", "StoragePass=x"),
            ("jwt_hs256.key", "x"),
        ]);
        assert_eq!(
            Vec::from_iter(conf.read(Snapshot::default()).unwrap().files.into_keys()),
            ["gres.conf", MAIN, "slurmdbd-host.conf", "sub/a"]
        );
    }

    #[test]
    fn a_deleted_file_returns_with_its_mode_and_never_over_a_new_one() {
        let (_dir, conf) = dir_with(&[(MAIN, "A=1")]);
        fs::set_permissions(&conf.main, Permissions::from_mode(0o640)).unwrap();
        let before = conf.read(Snapshot::default()).unwrap();
        fs::remove_file(&conf.main).unwrap();
        assert!(conf.create(MAIN, before.main().unwrap()).unwrap());
        assert_eq!(conf.read(Snapshot::default()).unwrap(), before);

        fs::write(&conf.main, "B=2").unwrap();
        assert!(!conf.create(MAIN, before.main().unwrap()).unwrap());
        assert!(conf.replace(MAIN, before.main().unwrap(), b"C=3".into()).is_err());
        assert_eq!(fs::read(&conf.main).unwrap(), b"B=2");
        assert_eq!(fs::read_dir(conf.dir()).unwrap().count(), 2, "no temporary file is left");
    }

    #[test]
    fn a_file_can_be_replaced_under_each_of_its_names() {
        let (dir, conf) = dir_with(&[("site.conf", "A=1")]);
        symlink("site.conf", dir.path().join("link.conf")).unwrap();
        let site = dir.path().join("site.conf");
        fs::write(&conf.main, format!("Include {}\nInclude ./site.conf", site.display())).unwrap();
        let mut files = conf.read(Snapshot::default()).unwrap().files;
        files.remove(MAIN);
        assert!(files.len() >= 3, "{:?}", files.keys());
        for (name, old) in &files {
            conf.replace(name, old, b"B=2".into()).unwrap();
        }
        assert_eq!(fs::read(site).unwrap(), b"B=2");
        assert_eq!(fs::read_dir(conf.dir()).unwrap().count(), 4, "no temporary file is left");
    }

    #[test]
    fn a_link_survives_the_loss_of_either_end_and_an_edit() {
        let (dir, conf) = dir_with(&[("sub/real", "A=1")]);
        symlink("sub/real", &conf.main).unwrap();
        let before = conf.read(Snapshot::default()).unwrap();
        for lost in [MAIN, "sub/real"] {
            fs::remove_file(dir.path().join(lost)).unwrap();
            assert!(conf.create(MAIN, before.main().unwrap()).unwrap());
            assert_eq!(conf.read(Snapshot::default()).unwrap(), before, "{lost}");
        }
        conf.replace(MAIN, before.main().unwrap(), b"B=2".into()).unwrap();
        assert_eq!(fs::read(dir.path().join("sub/real")).unwrap(), b"B=2");
    }
}
