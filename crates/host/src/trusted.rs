//! Files that must be root's alone, since root runs them or they hold a secret.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{getegid, geteuid};

use crate::text::{optional, read_bytes, toml_files};

/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

/// Each `*.toml` file by its name without that ending: its text, or why it is refused.
pub(crate) fn read_all(dir: &Path) -> io::Result<BTreeMap<String, Result<String, String>>> {
    let entry = |path: &Path| {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        (name, read(path).map_err(|error| error.to_string()))
    };
    Ok(toml_files(dir)?.iter().map(|path| entry(path)).collect())
}

fn read(path: &Path) -> io::Result<String> {
    let (bytes, metadata) = read_bytes(path)?;
    require_ours(path, &metadata)?;
    require_whole_path(path)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Whoever can write a directory or a link on the way to a file can swap the file.
///
/// A path that leads nowhere passes if only root could create it.
pub(crate) fn require_whole_path(path: &Path) -> io::Result<()> {
    follow(&std::path::absolute(path)?, MAX_LINKS)
}

fn follow(path: &Path, links_left: u32) -> io::Result<()> {
    for part in Vec::from_iter(path.ancestors()).into_iter().rev() {
        let dir = part.parent().unwrap_or(part);
        match optional(part.symlink_metadata())? {
            None => return require_closed(dir, &dir.metadata()?),
            Some(link) if link.is_symlink() => {
                require_owner(part, &link)?;
                let links_left = links_left.checked_sub(1).ok_or(rustix::io::Errno::LOOP)?;
                follow(&dir.canonicalize()?.join(part.read_link()?), links_left)?;
                if !part.exists() {
                    return Ok(());
                }
            }
            Some(metadata) => require_ours(part, &metadata)?,
        }
    }
    Ok(())
}

/// A daemon that is not root can do no more than its own user.
fn is_ours(metadata: &Metadata) -> bool {
    [0, geteuid().as_raw()].contains(&metadata.uid())
}

fn require_owner(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if is_ours(metadata) {
        return Ok(());
    }
    let (path, uid) = (path.display(), metadata.uid());
    Err(io::Error::other(format!("{path} belongs to uid {uid}, and not to root")))
}

pub(crate) fn require_ours(path: &Path, metadata: &Metadata) -> io::Result<()> {
    require_owner(path, metadata)?;
    // In a sticky directory, as /tmp is, nobody can replace what is another's.
    let is_sticky = metadata.is_dir() && metadata.mode() & 0o1000 != 0;
    if is_sticky { Ok(()) } else { require_closed(path, metadata) }
}

/// Nobody but its owner can write to it, even if it is sticky.
pub(crate) fn require_closed(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    let path = path.display();
    Err(io::Error::other(format!("someone other than root can write {path}; see chmod go-w")))
}

/// Whether another user may read this file, and may pass through every directory above it.
pub(crate) fn others_can_read(path: &Path) -> io::Result<bool> {
    const READ: u32 = 0o4;
    const PASS: u32 = 0o1;
    let Some(file) = optional(path.canonicalize())? else { return Ok(false) };
    for part in file.ancestors() {
        let (metadata, right) = (part.metadata()?, if part == file { READ } else { PASS });
        // With an access control list, the group's bits are the most that the list grants anyone.
        let group_has_others = ![0, getegid().as_raw()].contains(&metadata.gid())
            || rustix::fs::getxattr(part, "system.posix_acl_access", &mut [0u8; 0][..]).is_ok();
        let open_bits = if group_has_others { right << 3 | right } else { right };
        if is_ours(&metadata) && metadata.mode() & open_bits == 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_file_that_others_can_write_or_swap_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let (dir, open) = (root.path().join("d"), root.path().join("open"));
        let chmod =
            |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        for (path, mode) in [(root.path(), 0o700), (&dir, 0o755), (&open, 0o777)] {
            fs::create_dir_all(path).unwrap();
            chmod(path, mode);
        }
        for (path, mode) in [
            (dir.join("good.toml"), 0o644),
            (dir.join("group.toml"), 0o664),
            (open.join("x"), 0o644),
        ] {
            fs::write(&path, "x").unwrap();
            chmod(&path, mode);
        }
        symlink(open.join("x"), dir.join("link.toml")).unwrap();
        let accepted = || {
            Vec::from_iter(
                read_all(&dir)
                    .unwrap()
                    .into_iter()
                    .filter_map(|(name, text)| text.ok().map(|_| name)),
            )
        };
        assert_eq!(accepted(), ["good"]);
        chmod(&dir, 0o775);
        assert_eq!(accepted(), [""; 0]);
    }

    #[test]
    fn a_file_is_readable_only_if_its_own_mode_and_every_directory_allow_it() {
        let dir = tempfile::tempdir_in("/tmp").unwrap();
        let (file, link) = (dir.path().join("secret"), dir.path().join("link"));
        symlink(&file, &link).unwrap();
        assert!(!others_can_read(&link).unwrap(), "it does not exist");
        fs::write(&file, "x").unwrap();
        for (dir_mode, file_mode, expected) in [
            (0o755, 0o644, true),
            (0o711, 0o604, true),
            (0o755, 0o600, false),
            (0o700, 0o644, false),
        ] {
            fs::set_permissions(&dir, Permissions::from_mode(dir_mode)).unwrap();
            fs::set_permissions(&file, Permissions::from_mode(file_mode)).unwrap();
            assert_eq!(others_can_read(&link).unwrap(), expected, "{dir_mode:o} {file_mode:o}");
        }
    }
}
