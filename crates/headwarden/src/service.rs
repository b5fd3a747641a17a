//! What `serve` and `demo` share: the store, the daemon and the API, from start to a clean stop.

use std::fs::{self, DirBuilder, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use headwarden_api::{Listeners, Token};
use headwarden_daemon::{BackupFiles, Config, Daemon};
use headwarden_host::watch_dir;
use headwarden_model::world::Source;
use headwarden_store::backup::INCOMING;
use headwarden_store::{Damage, OpenError, Store};
use headwarden_wire::SOCKET_NAME;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::surroundings::Surroundings;
use crate::{config, handover};

pub struct Service {
    pub daemon: Arc<Daemon>,
    /// Or why it did not get the port at its start. It goes on trying.
    pub address: std::io::Result<SocketAddr>,
    api: tokio::task::JoinHandle<()>,
    signals: [Signal; 3],
    state_dir: PathBuf,
    runtime_dir: PathBuf,
}

/// Why the service is to stop.
pub enum Stop {
    Told,
    /// By SIGHUP, which need not stop it.
    HungUp,
    /// There is another database to open, which only a new start can do.
    ToReopen,
    Damaged(Damage),
}

impl Service {
    pub async fn start(config: Config, around: Surroundings) -> Result<Self> {
        let signals = [
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::hangup())?,
        ];
        // The store's lock comes first, so that a second daemon disturbs nothing of the first.
        let (state_dir, runtime_dir) =
            (config.paths.state_dir.clone(), config.paths.runtime_dir.clone());
        BackupFiles::new(&config, &around.host()).adopt(&around.root_dir).await;
        let store = open_store(&state_dir).await?;
        let token = Token::load_or_create(&config.paths.token())?;
        let cannot_create = || format!("cannot create {}", runtime_dir.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(&runtime_dir)
            .with_context(cannot_create)?;
        let listeners = Listeners::bind(config.http.listen, &runtime_dir.join(SOCKET_NAME)).await?;
        let scratch_dir = empty_dir(&runtime_dir.join("scratch")).with_context(cannot_create)?;
        config::publish(&config, &runtime_dir);

        let own_names = [around.short_hostname(), &around.hostname].map(str::to_owned);
        let hosts = [&own_names[..], &config.http.hosts].concat();
        let (site, edges) = around.wire(&config, scratch_dir);
        let conf_dir = site.slurm_conf.with_file_name("");
        let daemon =
            Daemon::start(config, site, store, edges, handover::read(&runtime_dir)).await?;
        handover::remove(&runtime_dir);

        let woken = daemon.clone();
        tokio::spawn(watch_dir(conf_dir, move || woken.sources.wake(Source::SlurmConf)));
        let address = listeners.address();
        let api = tokio::spawn(listeners.serve(daemon.clone(), token, hosts));
        Ok(Self { daemon, address, api, signals, state_dir, runtime_dir })
    }

    /// Returns once it gets a signal, or fails.
    pub async fn run(&mut self) -> Result<Stop> {
        let [terminate, interrupt, hang_up] = &mut self.signals;
        tokio::select! {
            _ = terminate.recv() => Ok(Stop::Told),
            _ = interrupt.recv() => Ok(Stop::Told),
            _ = hang_up.recv() => Ok(Stop::HungUp),
            stop = watch_store(&self.daemon, &self.state_dir) => Ok(stop),
            () = self.daemon.crashed() => bail!("a part of the daemon has crashed"),
            _ = &mut self.api => bail!("the API has stopped"),
        }
    }

    pub async fn stop(self) {
        if let Err(error) = handover::write(&self.runtime_dir, &self.daemon.stop().await) {
            tracing::warn!("cannot leave the open incidents for the next daemon: {error}");
        }
        self.api.abort();
    }
}

/// A disk that is full is no reason not to watch.
async fn open_store(dir: &Path) -> Result<Store> {
    match Store::open(dir).await {
        Err(ref why @ OpenError::Unusable { ref error, .. }) if error.is_the_disks() => {
            Ok(Store::stand_in(why).await?)
        }
        opened => Ok(opened?),
    }
}

/// Returns once the store that is open is not the one to go on with.
async fn watch_store(daemon: &Daemon, dir: &Path) -> Stop {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if daemon.store().is_stand_in() {
            match Store::open(dir).await {
                Err(OpenError::Unusable { error, .. }) if error.is_the_disks() => continue,
                Ok(store) => store.close().await,
                Err(_) => {}
            }
            return Stop::ToReopen;
        } else if dir.join(INCOMING).exists() && !daemon.runs.is_any_running() {
            return Stop::ToReopen;
        } else if daemon.store().is_corrupt().await {
            return Stop::Damaged(Damage::File);
        }
    }
}

/// What is wrong with the database, if that is why a start failed.
pub fn damage_behind(error: &anyhow::Error) -> Option<Damage> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(OpenError::Unusable { error, .. }), _)
        | (_, Some(headwarden_daemon::Error::Store(error))) => error.damage(),
        _ => None,
    }
}

/// Slurm's user may pass through it, for the throwaway controller, and nobody may list it.
fn empty_dir(path: &Path) -> std::io::Result<PathBuf> {
    let _ = fs::remove_dir_all(path);
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o711))?;
    std::path::absolute(path)
}
