//! `backup create` and `backup load`, which work on the daemon's files whether or not it runs.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use headwarden_cli::{BackupCommand, Global, Output, warn};
use headwarden_daemon::{BackupFiles, Config};
use headwarden_host::{LocalHost, Processes};
use headwarden_store::backup::{INCOMING, Label, place_of_replaced};
use headwarden_store::{OpenError, Store};
use headwarden_wire::{self as wire, SOCKET_NAME};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use crate::{config, discover};

const TIME_TO_LOAD: Duration = Duration::from_secs(30);

pub async fn run(
    command: BackupCommand,
    config: Option<&Path>,
    global: &Global,
) -> Result<ExitCode> {
    ensure!(!global.demo, "the demo keeps no history to back up");
    let config = config::load(config)?;
    let host = LocalHost::new(discover::layout(&config)?, Arc::new(Processes));
    let files = BackupFiles::new(&config, &host);
    let (verb, Label { cluster, made_at, .. }, file, replaced) = match command {
        BackupCommand::Create { file } => ("Wrote", files.create(&file).await?, file, None),
        BackupCommand::Load { file, any_cluster } => {
            let label = files.stage(&file, any_cluster).await?;
            let replaced = place_of_replaced(&config.paths.state_dir).ok();
            have_it_taken(&config).await?;
            ("Loaded", label, file, replaced.filter(|path| path.exists()))
        }
    };
    Output::direct(global).backup(&wire::Backup { file, cluster, made_at, replaced }, verb)
}

/// Opening the database takes the staged copy. A daemon that has it open starts anew to do so.
async fn have_it_taken(config: &Config) -> Result<()> {
    match Store::open(&config.paths.state_dir).await {
        Ok(store) => {
            store.close().await;
            return Ok(());
        }
        Err(OpenError::InUse(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let (incoming, socket) =
        (config.paths.state_dir.join(INCOMING), config.paths.runtime_dir.join(SOCKET_NAME));
    let restart = async {
        while incoming.exists() || UnixStream::connect(&socket).await.is_err() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    if timeout(TIME_TO_LOAD, restart).await.is_err() {
        ensure!(
            std::fs::remove_file(&incoming).is_err(),
            "nothing was loaded: the daemon does not let go of its history while a run is running; see \"headwarden runs\""
        );
        warn(
            "the copy is loaded, but the daemon does not answer; see \"journalctl -u headwarden\"",
        );
    }
    Ok(())
}
