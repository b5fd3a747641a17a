use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use headwarden_daemon::{Config, Edges};
use headwarden_host::{Gauge, Layout, LocalHost, Processes, Runner, statvfs};
use headwarden_jobs::Helper;
use headwarden_model::hyperpod::Cloud;
use headwarden_model::job::Outputs;
use headwarden_model::world::Site;
use headwarden_slurm::{Install, SlurmClient};

use crate::discover;

/// The machine and the account to watch: the real ones, or the simulator's.
pub struct Surroundings {
    pub hostname: String,
    pub root_dir: PathBuf,
    pub layout: Layout,
    pub slurm_prefix: Option<PathBuf>,
    pub runner: Arc<dyn Runner>,
    pub gauge: Gauge,
    pub outputs: Arc<dyn Outputs>,
    pub cloud: Arc<dyn Cloud>,
    pub simulated: bool,
}

impl Surroundings {
    pub fn real(config: &Config, cloud: Arc<dyn Cloud>) -> Result<Self> {
        Ok(Self {
            hostname: discover::hostname(),
            root_dir: "/".into(),
            layout: discover::layout(config)?,
            slurm_prefix: discover::slurm_prefix(config),
            runner: Arc::new(Processes),
            gauge: statvfs,
            outputs: Arc::new(Helper::default()),
            cloud,
            simulated: false,
        })
    }

    /// Without its domain, as Slurm compares it.
    pub fn short_hostname(&self) -> &str {
        self.hostname.split('.').next().unwrap_or_default()
    }

    pub fn host(&self) -> LocalHost {
        LocalHost::new(self.layout.clone(), self.runner.clone()).gauged_by(self.gauge)
    }

    /// Slurm's clients get their private configs in `scratch_dir`.
    pub fn wire(self, config: &Config, scratch_dir: PathBuf) -> (Site, Edges) {
        let site = Site {
            hostname: self.short_hostname().to_owned(),
            slurm_conf: self.layout.slurm_conf.clone(),
            root_dir: self.root_dir.clone(),
            state_dir: config.paths.state_dir.clone(),
            simulated: self.simulated,
            ..Site::default()
        };
        let host = Arc::new(self.host());
        let install = Install {
            prefix: self.slurm_prefix,
            slurm_conf: site.slurm_conf.clone(),
            hostname: site.hostname.clone(),
            scratch_dir,
        };
        let edges = Edges {
            host,
            slurm: Arc::new(SlurmClient::new(install, self.runner)),
            cloud: config.aws.enabled.then_some(self.cloud),
            outputs: self.outputs,
        };
        (site, edges)
    }
}
