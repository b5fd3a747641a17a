//! Which of this machine's mounts hold users' work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// An automounter can bring a mount for each user.
const MAX_MOUNTS: usize = 32;

const NETWORKED: [&str; 9] =
    ["lustre", "nfs", "nfs4", "beegfs", "gpfs", "wekafs", "ceph", "cifs", "fuse.glusterfs"];

/// Elsewhere, a mount of one of these was put there for users.
const LOCAL: [&str; 5] = ["ext4", "xfs", "zfs", "btrfs", "tmpfs"];

const OF_THE_SYSTEM: [&str; 13] =
    ["boot", "dev", "efi", "etc", "opt", "proc", "root", "run", "snap", "sys", "tmp", "usr", "var"];

/// Of the mounts in `table`, which is /proc/self/mounts, those below `root`.
pub(crate) fn shared(table: &str, root: &Path) -> Vec<PathBuf> {
    let mount = |line: &str| {
        let [_, point, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let point = PathBuf::from(point.replace(r"\040", " "));
        let top = point.strip_prefix(root).ok()?.iter().next()?.to_str()?;
        // An empty one that systemd has put over a directory, to hide that from us.
        let is_a_mask = kind == "tmpfs" && options.contains("mode=000");
        let is_for_users = LOCAL.contains(&kind) && !OF_THE_SYSTEM.contains(&top) && !is_a_mask;
        (NETWORKED.contains(&kind) || is_for_users).then_some(point)
    };
    let mut mounts = Vec::from_iter(BTreeSet::from_iter(table.lines().filter_map(mount)));
    mounts.sort_by_key(|point| point.iter().count());
    mounts.truncate(MAX_MOUNTS);
    mounts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn network_mounts_count_anywhere_and_local_ones_outside_the_system() {
        let table = "/dev/root / ext4 rw 0 0\ntmpfs /run tmpfs rw 0 0\n/dev/b /opt/sagemaker xfs rw 0 0\n\
            10.0.0.9@tcp:/x /fsx lustre rw 0 0\nfs:/ /opt/our\\040apps nfs4 rw 0 0\n\
            /dev/c /scratch xfs rw 0 0\nmountpoint-s3 /s3 fuse rw 0 0\nproc /proc proc rw 0 0\n";
        assert_eq!(
            shared(table, Path::new("/")),
            ["/fsx", "/scratch", "/opt/our apps"].map(PathBuf::from)
        );
        assert_eq!(shared(table, Path::new("/elsewhere")), [""; 0].map(PathBuf::from));
    }
}
