//! `conf check`: what Slurm would make of a file, with no daemon.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use headwarden_aws::{Access, Aws};
use headwarden_cli::{Global, Output, warn};
use headwarden_daemon::{Config, Daemon};
use headwarden_host::read_bytes;
use headwarden_model::world::Site;
use headwarden_sim::{Head, story};
use headwarden_wire as wire;

use crate::surroundings::Surroundings;
use crate::{config, demo};

pub async fn run(file: Option<PathBuf>, global: &Global) -> Result<ExitCode> {
    let read = |path: &PathBuf| {
        read_bytes(path)
            .map(|(bytes, _)| bytes)
            .with_context(|| format!("cannot read {}", path.display()))
    };
    let candidate = file.as_ref().map(read).transpose()?;
    let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
    // The throwaway controller runs as Slurm's user.
    std::fs::set_permissions(&scratch, Permissions::from_mode(0o711))?;

    let mut config = if global.demo { Config::default() } else { config::or_defaults(None) };
    config.aws.enabled = false;
    let aws = Arc::new(Aws::new(Access::Standard { profile: None }));
    let around = match global.demo {
        true => {
            warn("this is a SIMULATED head");
            demo::surroundings(
                scratch.path(),
                Head::new(&scratch.path().join("cluster"), story::NODES)?.into(),
                aws,
            )
        }
        false => Surroundings::real(&config, aws)?,
    };
    let (site, edges) = around.wire(&config, scratch.path().to_owned());
    let file = file.unwrap_or_else(|| site.slurm_conf.clone()).display().to_string();
    let site = Site { state_dir: site.root_dir.clone(), ..site };
    Output::direct(global).conf_check(&wire::ConfCheck {
        file,
        guards: Daemon::check_conf(config, site, edges, candidate).await?,
    })
}
