//! What the API shows. None of it changes anything, or asks Slurm or AWS.

mod conf;
mod jobs;
mod nodes;
mod privacy;
mod probes;
mod report;
mod status;

use std::sync::Arc;

use headwarden_store::Store;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::incidents::Incidents;
use crate::outbox::Outbox;
use crate::runs::Runs;
use crate::shared::{Shared, SharedWorld};
use crate::sources::Sources;

type Lost = Vec<(headwarden_model::Cause, f64)>;

pub struct Queries {
    world: SharedWorld,
    store: Store,
    sources: Arc<Sources>,
    incidents: Arc<Incidents>,
    outbox: Arc<Outbox>,
    runs: Arc<Runs>,
    /// Held while a report is made, which reads much of the store.
    reporting: Mutex<()>,
    /// What the metrics last showed, and when.
    lost_today: Mutex<Option<(Instant, Lost)>>,
}

impl Queries {
    pub(crate) fn new(
        shared: &Shared,
        sources: Arc<Sources>,
        incidents: Arc<Incidents>,
        outbox: Arc<Outbox>,
        runs: Arc<Runs>,
    ) -> Self {
        let Shared { world, store, .. } = shared.clone();
        Self {
            world,
            store,
            sources,
            incidents,
            outbox,
            runs,
            reporting: Mutex::default(),
            lost_today: Mutex::default(),
        }
    }
}
