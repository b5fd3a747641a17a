//! Finds Slurm on this machine when the configuration does not say where it is.

use std::io;
use std::path::{Path, PathBuf};

use headwarden_daemon::Config;
use headwarden_host::{Layout, default_unit_names};
use headwarden_model::host::{Host, Service, UnitState};
use headwarden_slurm_conf::Snapshot;

use crate::surroundings::Surroundings;

/// On HyperPod, a link to whichever installed version is in use.
const HYPERPOD_PREFIX: &str = "/opt/slurm";

const CONF_DIRS: [&str; 4] = ["/opt/slurm/etc", "/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc"];

pub fn slurm_prefix(config: &Config) -> Option<PathBuf> {
    let hyperpods = Some(PathBuf::from(HYPERPOD_PREFIX));
    config.slurm.prefix.clone().or(hyperpods.filter(|prefix| prefix.join("bin/scontrol").exists()))
}

pub fn layout(config: &Config) -> io::Result<Layout> {
    let mut units = default_unit_names();
    units.extend(config.units.iter().map(|(service, name)| (*service, vec![name.clone()])));
    Ok(Layout {
        resource_config: config.paths.resource_config.clone(),
        slurm_conf: std::path::absolute(config.slurm.conf.clone().unwrap_or_else(slurm_conf))?,
        units,
    })
}

/// Whether slurmctld belongs on this machine. Elsewhere a missing slurm.conf is as it should be.
pub async fn is_head(around: &Surroundings) -> bool {
    let host = around.host();
    let snapshot = host.read_conf(&Snapshot::default()).await.unwrap_or_default();
    let is_named = headwarden_slurm_conf::Config::new(&snapshot)
        .controllers()
        .contains(&around.short_hostname());
    // HyperPod writes this file on the head alone.
    if is_named || around.layout.resource_config.with_file_name("cluster_agent.json").exists() {
        return true;
    }
    let units = host.units().await.unwrap_or_default();
    let state = |service| units.get(&service).map(|unit| unit.state);
    state(Service::Slurmctld).is_some_and(|it| it != UnitState::Stopped)
        || state(Service::Agent) == Some(UnitState::Running)
}

fn slurm_conf() -> PathBuf {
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
