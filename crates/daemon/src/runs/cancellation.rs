//! Which running runs someone has cancelled. It is stored, so that a restart does not undo it.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwarden_model::RunId;
use headwarden_store::Batch;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

use crate::error::Result;
use crate::shared::{Recorder, Shared};

const CURSOR: &str = "cancellations";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cancellation {
    pub by: String,
    pub reason: Option<String>,
}

pub struct Cancellations {
    recorder: Arc<Recorder>,
    all: watch::Sender<BTreeMap<RunId, Cancellation>>,
    /// Keeps an older list from being stored over a newer one.
    storing: Mutex<()>,
}

impl Cancellations {
    pub async fn load(shared: &Shared) -> Result<Self> {
        let mut all: BTreeMap<_, _> = shared.store.cursor(CURSOR).await?.unwrap_or_default();
        let unfinished = shared.store.unfinished_runs().await?;
        all.retain(|id, _| unfinished.iter().any(|run| run.id == *id));
        let recorder = shared.recorder.clone();
        Ok(Self { recorder, all: watch::Sender::new(all), storing: Mutex::default() })
    }

    /// The run then stops before its next step, or in a step that can be called off.
    pub async fn add(&self, id: RunId, who: &str, reason: Option<&str>) {
        let cancellation = Cancellation { by: who.to_owned(), reason: reason.map(str::to_owned) };
        self.all.send_modify(|all| {
            all.insert(id, cancellation);
        });
        self.store().await;
    }

    pub fn of(&self, id: RunId) -> Option<Cancellation> {
        self.all.borrow().get(&id).cloned()
    }

    /// Completes once someone cancels this run.
    pub async fn wait_for(&self, id: RunId) -> Cancellation {
        let _ = self.all.subscribe().wait_for(|all| all.contains_key(&id)).await;
        self.of(id).unwrap_or_default()
    }

    pub async fn forget(&self, id: RunId) {
        if self.all.send_if_modified(|all| all.remove(&id).is_some()) {
            self.store().await;
        }
    }

    /// If this fails, so does the journal, and the run takes no further step.
    async fn store(&self) {
        let _storing = self.storing.lock().await;
        let batch = Batch::default().with_cursor(CURSOR, &*self.all.borrow());
        if let Ok(batch) = batch {
            let _ = self.recorder.keep(batch).await;
        }
    }
}
