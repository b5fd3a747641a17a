//! Calls off a run that is under way. The word is stored, so that a restart does not undo it.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_model::{Fault, Run, RunId};
use headwarden_store::Batch;
use serde::{Deserialize, Serialize};

use crate::actions::Halt;
use crate::{Daemon, Result};

const CURSOR: &str = "cancellations";

/// Longer than a step that cannot be broken off usually takes.
const TIME_TO_CANCEL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cancellation {
    pub by: String,
    pub reason: Option<String>,
}

impl Daemon {
    /// Has a run stop before its next step or in its present wait, and gives it time to.
    pub(crate) async fn call_off(&self, id: RunId, who: &str, reason: Option<&str>) {
        let cancellation = Cancellation { by: who.to_owned(), reason: reason.map(str::to_owned) };
        self.called_off.send_modify(|all| drop(all.insert(id, cancellation)));
        self.store_cancellations().await;
        let mut world = self.world.subscribe();
        let ended = world.wait_for(|world| world.running_runs().all(|run| run.id != id));
        let _ = tokio::time::timeout(TIME_TO_CANCEL, ended).await;
    }

    /// Completes once someone cancels this run.
    pub(crate) async fn cancellation(&self, id: RunId) -> Halt {
        let mut called_off = self.called_off.subscribe();
        let by =
            called_off.wait_for(|all| all.contains_key(&id)).await.map(|all| all[&id].by.clone());
        Halt::CalledOff(Fault::unreachable(format!("cancelled by {}", by.unwrap_or_default())))
    }

    pub(crate) async fn recall_cancellations(&self, running: &[Run]) -> Result<()> {
        let mut stored: BTreeMap<_, _> = self.store.cursor(CURSOR).await?.unwrap_or_default();
        stored.retain(|id, _| running.iter().any(|run| run.id == *id));
        self.called_off.send_replace(stored);
        Ok(())
    }

    pub(crate) async fn forget_cancellation(&self, id: RunId) {
        if self.called_off.send_if_modified(|all| all.remove(&id).is_some()) {
            self.store_cancellations().await;
        }
    }

    /// If this fails, so does the journal, and the run takes no further step.
    async fn store_cancellations(&self) {
        let _controls = self.controls.lock().await;
        let batch = Batch::default().with_cursor(CURSOR, &*self.called_off.borrow());
        if let Ok(batch) = batch {
            let _ = self.keep(batch).await;
        }
    }
}
