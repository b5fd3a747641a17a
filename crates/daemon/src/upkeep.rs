//! Looks after the database, and the files that hold secrets.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use headwarden_store::{Batch, corrupt_files};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::Daemon;

const PRUNE_EVERY: Duration = Duration::from_secs(600);

/// The cursor that holds the time which ages are counted from.
const CLOCK: &str = "retention-clock";

impl Daemon {
    pub(crate) async fn keep_pruning(self: Arc<Self>) {
        let limits = &self.config.history;
        let mut clock = self.store.cursor(CLOCK).await.ok().flatten().unwrap_or(Timestamp::MAX);
        loop {
            clock = clock.min(Timestamp::now());
            if let Err(error) = self.store.prune(clock - limits.max_age, limits.max_size).await {
                tracing::warn!("cannot prune old history: {error}");
            }
            if let Ok(batch) = Batch::default().with_cursor(CLOCK, &clock) {
                let _ = self.keep(batch).await;
            }
            sleep(PRUNE_EVERY).await;
            // It catches up after a stop, and yet a clock that jumps years ahead erases nothing.
            clock += PRUNE_EVERY * 2;
        }
    }

    /// Follows who can read the files that hold a secret.
    pub(crate) async fn mind_secrets(self: Arc<Self>) {
        let (files, mut exposed) = (self.config.files_with_secrets(), BTreeSet::new());
        loop {
            for file in &files {
                match self.edges.host.others_can_read(file).await {
                    Ok(true) => drop(exposed.insert(file.clone())),
                    Ok(false) => drop(exposed.remove(file)),
                    // A file on a hung mount is taken to be as it was.
                    Err(_) => {}
                }
            }
            let now = Some(exposed.iter().cloned().collect());
            self.world.send_if_modified(|world| {
                std::mem::replace(&mut world.exposed_secrets, now) != world.exposed_secrets
            });
            sleep(self.config.slurm.poll).await;
        }
    }

    /// Follows the databases that were set aside, until someone has taken them all away.
    pub(crate) async fn mind_corrupt_files(self: Arc<Self>) {
        while !self.world.borrow().corrupt_databases.is_empty() {
            sleep(self.config.slurm.poll).await;
            let files = corrupt_files(&self.config.paths.state_dir);
            self.world.send_modify(|world| world.corrupt_databases = files.into());
        }
    }
}
