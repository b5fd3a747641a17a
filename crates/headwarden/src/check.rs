//! `check`: decides what can be seen from this machine, and looks at it once.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use headwarden_cli::{Global, Output};
use headwarden_daemon::{Config, Daemon};
use headwarden_model::hyperpod::Cloud;
use headwarden_model::world::Site;
use headwarden_wire as wire;

use crate::account::{Account, one_line};
use crate::surroundings::Surroundings;
use crate::{config, discover, explain};

pub async fn run(
    name: Option<&str>,
    rules_dir: Option<PathBuf>,
    global: &Global,
) -> Result<ExitCode> {
    let (config, out) = (config::or_defaults(None), Output::direct(global));
    let account = Account::open(global, &config).await?;
    if let Some(status) = look(&account, name, config, rules_dir, global).await? {
        return out.check(&status);
    }
    let region = account.region().await?;
    let clusters = account.aws.clusters(&region).await.map_err(one_line)?;
    out.clusters(&wire::Clusters {
        region,
        clusters: clusters.into_iter().map(Into::into).collect(),
    })
}

/// `None` if no cluster is named, and this machine is in none.
pub async fn look(
    account: &Account,
    name: Option<&str>,
    mut config: Config,
    rules_dir: Option<PathBuf>,
    global: &Global,
) -> Result<Option<wire::Status>> {
    let around = Surroundings::real(&config, account.aws.clone())?;
    let is_head = account.simulator.is_none() && discover::is_head(&around).await;

    let cluster = match name {
        Some(name) => Some(account.find(name).await.map_err(one_line)?),
        None => account.own.clone(),
    };
    if cluster.is_none() && !is_head {
        return Ok(None);
    }
    let remote = cluster.filter(|cluster| !is_head || account.own.as_ref() != Some(cluster));
    if remote.is_some() {
        // This machine's daemon may be set up for another cluster.
        config.aws = Default::default();
    } else {
        config.aws.region = global.aws.region.clone().or(config.aws.region);
    }
    // A mistake in the rules is told at once, as `diagnose` tells it.
    explain::rules(rules_dir.as_deref(), &config)?;
    config.paths.rules_dir = rules_dir.unwrap_or(config.paths.rules_dir);

    let scratch = remote
        .is_none()
        .then(tempfile::tempdir)
        .transpose()
        .context("cannot create a temporary directory")?;
    let scratch_dir = scratch.as_ref().map(|dir| dir.path().to_owned()).unwrap_or_default();
    let (site, edges) = around.wire(&config, scratch_dir);
    let site = Site {
        remote,
        simulated: account.simulator.is_some(),
        state_dir: site.root_dir.clone(),
        ..site
    };
    Ok(Some(Daemon::check_once(config, site, edges).await?))
}
