//! Looks after the database, and the files that hold secrets.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::host::Host;
use headwarden_store::{Batch, Store, corrupt_files};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::config;
use crate::shared::{Live, Recorder, Shared, SharedWorld};

const PRUNE_EVERY: Duration = Duration::from_secs(600);

/// The cursor that holds the time which ages are counted from.
const CLOCK: &str = "retention-clock";

pub struct Settings {
    pub state_dir: PathBuf,
    pub history: config::History,
    pub files_with_secrets: BTreeSet<PathBuf>,
    pub poll: Duration,
}

pub struct Upkeep {
    settings: Live<Settings>,
    world: SharedWorld,
    store: Store,
    recorder: Arc<Recorder>,
    host: Arc<dyn Host>,
}

impl Upkeep {
    pub fn start(shared: &Shared, settings: Live<Settings>) {
        let Shared { world, store, recorder, edges, tasks } = shared.clone();
        let upkeep = Arc::new(Self { settings, world, store, recorder, host: edges.host });
        tasks.spawn(upkeep.clone().keep_pruning());
        tasks.spawn(upkeep.clone().watch_secrets());
        tasks.spawn(upkeep.watch_corrupt_files());
    }

    async fn keep_pruning(self: Arc<Self>) {
        let mut clock = self.store.cursor(CLOCK).await.ok().flatten().unwrap_or(Timestamp::MAX);
        loop {
            let limits = &self.settings.get().history;
            clock = clock.min(Timestamp::now());
            if let Err(error) = self.store.prune(clock - limits.max_age, limits.max_size).await {
                tracing::warn!("cannot prune old history: {error}");
            }
            if let Ok(batch) = Batch::default().with_cursor(CLOCK, &clock) {
                let _ = self.recorder.keep(batch).await;
            }
            sleep(PRUNE_EVERY).await;
            // It catches up after a stop, and yet a clock that jumps years ahead erases nothing.
            clock += PRUNE_EVERY * 2;
        }
    }

    /// Follows who can read the files that hold a secret.
    async fn watch_secrets(self: Arc<Self>) {
        let mut exposed = BTreeSet::new();
        loop {
            let settings = self.settings.get();
            exposed.retain(|file| settings.files_with_secrets.contains(file));
            for file in &settings.files_with_secrets {
                match self.host.others_can_read(file).await {
                    Ok(true) => {
                        exposed.insert(file.clone());
                    }
                    Ok(false) => {
                        exposed.remove(file);
                    }
                    // A file on a hung mount is taken to be as it was.
                    Err(_) => {}
                }
            }
            let now = Some(exposed.iter().cloned().collect());
            self.world.update_if(|world| {
                std::mem::replace(&mut world.exposed_secrets, now) != world.exposed_secrets
            });
            self.settings.sleep(&settings, settings.poll).await;
        }
    }

    /// Follows the databases that were set aside, until someone has taken them all away.
    async fn watch_corrupt_files(self: Arc<Self>) {
        while !self.world.borrow().corrupt_databases.is_empty() {
            sleep(self.settings.get().poll).await;
            let files = corrupt_files(&self.settings.get().state_dir);
            self.world.update(|world| world.corrupt_databases = files.into());
        }
    }
}
