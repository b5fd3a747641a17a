use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use headwarden_aws::{Access, Aws};
use headwarden_cli::AwsOptions;
use headwarden_daemon::{Config, Daemon};
use headwarden_host::{Layout, read_text, watch_units};
use headwarden_model::{Source, VariantArray};
use sd_notify::NotifyState;

use crate::logging;
use crate::service::{Service, Stop};
use crate::surroundings::Surroundings;

const DEFAULT_CONFIG: &str = "/etc/headwarden/config.toml";

/// A sick Slurm may take far longer to read, and must not hold up our start.
const FIRST_LOOK: Duration = Duration::from_secs(3);

pub async fn run(config: Option<&Path>, observe_only: bool, aws: AwsOptions) -> Result<()> {
    let mut config = Config { observe_only, ..load_config(config)? };
    config.aws.region = aws.region.or(config.aws.region);
    logging::start();

    let aws = Aws::new(Access::Standard { profile: aws.profile });
    let around = Surroundings::real(&config, Arc::new(aws))?;
    let Layout { slurm_conf, units, .. } = around.layout.clone();

    let mut service = Service::start(config, around).await?;
    let daemon = service.daemon.clone();
    tokio::spawn(watch_units(units, move || daemon.wake(Source::Units)));
    tokio::spawn(feed_watchdog(service.daemon.clone()));
    tracing::info!("watching {}, serving on http://{}", slurm_conf.display(), service.address);
    // Whoever starts us can then trust the status, and knows that slurm.conf has been stored.
    let local: Vec<_> = Source::VARIANTS
        .iter()
        .copied()
        .filter(|source| !source.is_aws() && *source != Source::Backup)
        .collect();
    let _ = tokio::time::timeout(FIRST_LOOK, service.daemon.first_readings(&local)).await;
    tell_systemd(NotifyState::Ready);

    let outcome = service.run().await;
    if matches!(outcome, Ok(Stop::ToLoad)) {
        service.stop().await;
        tracing::info!("starting anew, to load a backup");
        let error = Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).exec();
        return Err(error).context("cannot start anew");
    }
    tell_systemd(NotifyState::Stopping);
    service.stop().await;
    tracing::info!("stopped");
    outcome.map(drop)
}

/// For the other commands. The file may be unreadable to this user, and is the daemon's to complain of.
pub fn config_if_readable() -> Config {
    load_config(None).unwrap_or_default()
}

pub fn load_config(given: Option<&Path>) -> Result<Config> {
    let path = given.unwrap_or(Path::new(DEFAULT_CONFIG));
    match read_text(path) {
        Err(error) if given.is_none() && error.kind() == ErrorKind::NotFound => {
            Ok(Config::default())
        }
        text => {
            let text = text.with_context(|| format!("cannot read {}", path.display()))?;
            Config::parse(&text).with_context(|| format!("{} is not valid", path.display()))
        }
    }
}

/// Feeds it only while the checks run, so that systemd restarts a daemon that is stuck.
async fn feed_watchdog(daemon: Arc<Daemon>) {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        if daemon.is_alive() {
            tell_systemd(NotifyState::Watchdog);
        }
        tokio::time::sleep(limit / 4).await;
    }
}

fn tell_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}
