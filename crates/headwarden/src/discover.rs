//! Finds Slurm on this machine when the configuration does not say where it is.

use std::path::{Path, PathBuf};

/// On HyperPod, a link to whichever installed version is in use.
const HYPERPOD_PREFIX: &str = "/opt/slurm";

const CONF_DIRS: [&str; 4] = ["/opt/slurm/etc", "/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc"];

pub fn slurm_prefix() -> Option<PathBuf> {
    Some(PathBuf::from(HYPERPOD_PREFIX)).filter(|prefix| prefix.join("bin/scontrol").exists())
}

pub fn slurm_conf() -> PathBuf {
    let candidates = || CONF_DIRS.iter().map(|dir| Path::new(dir).join("slurm.conf"));
    // The file may be missing, which is the very thing that we are here to notice.
    let in_a_slurm_dir =
        |path: &PathBuf| !path.starts_with("/usr/local") && path.parent().is_some_and(Path::is_dir);
    (std::env::var_os("SLURM_CONF").map(PathBuf::from))
        .or_else(|| candidates().next().filter(in_a_slurm_dir))
        .or_else(|| candidates().find(|path| path.exists()))
        .or_else(|| candidates().find(in_a_slurm_dir))
        .unwrap_or_else(|| "/etc/slurm/slurm.conf".into())
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
