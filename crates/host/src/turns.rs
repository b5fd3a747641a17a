use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Lets a few of each kind go ahead at once. One that is stuck keeps its turn, and holds up only its kind.
pub struct Turns<K> {
    at_once: usize,
    in_use: Mutex<BTreeMap<K, Arc<Semaphore>>>,
}

impl<K: Ord> Turns<K> {
    pub const fn new(at_once: usize) -> Self {
        Self { at_once, in_use: Mutex::new(BTreeMap::new()) }
    }

    /// The turn lasts until it is dropped. `None` if it does not come in time.
    pub async fn take(&self, kind: K, patience: Duration) -> Option<OwnedSemaphorePermit> {
        let turns = {
            let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
            in_use.retain(|_, turns| Arc::strong_count(turns) > 1);
            in_use.entry(kind).or_insert_with(|| Semaphore::new(self.at_once).into()).clone()
        };
        tokio::time::timeout(patience, turns.acquire_owned()).await.ok()?.ok()
    }
}
