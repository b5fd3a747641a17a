use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use headwarden_aws::{Access, Aws};
use headwarden_cli::{AwsOptions, CANNOT};
use headwarden_daemon::{Config, Daemon, Loader, check_site_files};
use headwarden_diagnose::mask;
use headwarden_host::{Layout, LocalHost, Processes, watch_units};
use headwarden_model::world::Source;
use headwarden_model::{Fault, VariantArray};
use headwarden_store::{Damage, set_aside};
use sd_notify::NotifyState;

use crate::service::{Service, Stop, damage_behind};
use crate::surroundings::Surroundings;
use crate::{config, discover, logging};

/// A sick Slurm may take far longer to read, and must not hold up our start.
const FIRST_LOOK: Duration = Duration::from_secs(3);

/// Reads every file that the daemon would, and starts nothing.
pub async fn check(file: Option<&Path>) -> Result<ExitCode> {
    let config = config::load(file)?;
    let host = LocalHost::new(discover::layout(&config)?, Arc::new(Processes));
    let faults = check_site_files(&config, &host).await;
    for fault in &faults {
        headwarden_cli::report(&anyhow!(fault.in_full()));
    }
    if !faults.is_empty() {
        return Ok(ExitCode::from(CANNOT));
    }
    let what =
        config.file.map_or("the default configuration".into(), |file| file.display().to_string());
    println!("No mistake is in {what}, the site's rules, its runbooks or its probe checks.");
    Ok(ExitCode::SUCCESS)
}

pub async fn run(file: Option<&Path>, observe_only: bool, aws: AwsOptions) -> Result<()> {
    // The flags outrank the file, at the start and at each reload.
    let with_flags = move |mut config: Config| {
        config.aws.region = aws.region.clone().or(config.aws.region);
        Config { observe_only, ..config }
    };
    let config = with_flags(config::load(file)?);
    let loader = loader(&config, with_flags.clone());
    logging::start();
    // Once an upgrade has replaced the file, the kernel no longer gives its path.
    let program = std::env::current_exe().context("cannot find this program's file")?;

    let cloud = Aws::new(Access::Standard { profile: aws.profile });
    let around = Surroundings::real(&config, Arc::new(cloud))?;
    let Layout { slurm_conf, units, .. } = around.layout.clone();

    let state_dir = config.paths.state_dir.clone();
    let mut service = match Service::start(config, around).await {
        Ok(service) => service,
        Err(error) => {
            let Some(damage) = damage_behind(&error) else { return Err(error) };
            tracing::error!("{error}");
            return start_anew(&program, &state_dir, Some(damage)).await;
        }
    };
    service.daemon.reload_from(loader).await;
    let daemon = service.daemon.clone();
    tokio::spawn(watch_units(units, move || daemon.sources.wake(Source::Units)));
    tokio::spawn(feed_watchdog(service.daemon.clone()));
    let watched = slurm_conf.display();
    match &service.address {
        Ok(address) => tracing::info!("watching {watched}, serving on http://{address}"),
        Err(error) => tracing::warn!("watching {watched}, serving only on the socket: {error}"),
    }
    // Whoever starts us can then trust the status, and knows that slurm.conf has been stored.
    let local: Vec<_> = Source::VARIANTS
        .iter()
        .copied()
        .filter(|source| !source.is_aws() && *source != Source::Backup)
        .collect();
    let _ = tokio::time::timeout(FIRST_LOOK, service.daemon.sources.first_readings(&local)).await;
    tell_systemd(NotifyState::Ready);

    let outcome = loop {
        match service.run().await {
            // The daemon logs how it went.
            Ok(Stop::HungUp) => {
                let _ = service.daemon.reload().await;
            }
            outcome => break outcome,
        }
    };
    if matches!(outcome, Ok(Stop::Told) | Err(_)) {
        tell_systemd(NotifyState::Stopping);
    }
    service.stop().await;
    match outcome? {
        Stop::Told | Stop::HungUp => {
            tracing::info!("stopped");
            Ok(())
        }
        Stop::ToReopen => start_anew(&program, &state_dir, None).await,
        Stop::Damaged(damage) => start_anew(&program, &state_dir, Some(damage)).await,
    }
}

/// Once there has been a file, its loss is an error: the defaults could turn a repair on and a pager off.
fn loader(at_start: &Config, with_flags: impl Fn(Config) -> Config + Send + 'static) -> Loader {
    let (mut file, runtime_dir) = (at_start.file.clone(), at_start.paths.runtime_dir.clone());
    Box::new(move || {
        let config = config::load(file.as_deref()).map_err(|error| {
            // The cause may quote a line with a secret in it.
            Fault::failed(error.to_string()).quoting(mask(&error.root_cause().to_string()))
        })?;
        file.clone_from(&config.file);
        config::publish(&config, &runtime_dir);
        Ok(with_flags(config))
    })
}

/// As the same process, so that it works with or without systemd. It returns only if that fails.
async fn start_anew(program: &Path, state_dir: &Path, damage: Option<Damage>) -> Result<()> {
    if let Some(damage) = damage {
        let aside = set_aside(state_dir, damage).await;
        let aside = aside.context("the database is corrupt, and cannot be set aside")?;
        tracing::error!("the database is corrupt, and is set aside as {}", aside.display());
    }
    tracing::info!("starting anew, to open another database");
    let error = Command::new(program).args(std::env::args_os().skip(1)).exec();
    Err(error).context("cannot start anew")
}

/// Feeds it only while the checks run, so that systemd restarts a daemon that is stuck.
async fn feed_watchdog(daemon: Arc<Daemon>) {
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        if daemon.incidents.is_reviewing() {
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
