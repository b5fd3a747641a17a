//! Files whose words are run as root, and so must be root's alone.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::text::{read_bytes, toml_files};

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
    // Whoever can write a directory on the way, to the name or to where it leads, can swap the file.
    let (named, real) = (std::path::absolute(path)?, path.canonicalize()?);
    for dir in named.ancestors().skip(1).chain(real.ancestors().skip(1)) {
        require_ours(dir, &dir.metadata()?)?;
    }
    require_owner(path, &path.symlink_metadata()?)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// A daemon that is not root can do no more than its own user.
fn require_owner(path: &Path, metadata: &Metadata) -> io::Result<()> {
    match metadata.uid() {
        uid if uid == 0 || uid == rustix::process::geteuid().as_raw() => Ok(()),
        uid => Err(io::Error::other(format!(
            "{} belongs to uid {uid}, and not to root",
            path.display()
        ))),
    }
}

pub(crate) fn require_ours(path: &Path, metadata: &Metadata) -> io::Result<()> {
    require_owner(path, metadata)?;
    // In a sticky directory, as /tmp is, nobody can replace what is another's.
    let is_sticky = metadata.is_dir() && metadata.mode() & 0o1000 != 0;
    if metadata.mode() & 0o022 != 0 && !is_sticky {
        return Err(io::Error::other(format!(
            "someone other than root can write {}; see chmod go-w",
            path.display()
        )));
    }
    Ok(())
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
}
