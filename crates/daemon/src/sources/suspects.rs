//! Stores the claims that jobs' output makes against nodes.

use std::sync::Arc;

use headwarden_model::node::Suspect;
use headwarden_model::world::World;
use headwarden_store::Batch;
use tokio::sync::Mutex;

use crate::shared::{Recorder, Shared, SharedWorld};

pub const SUSPECTS: &str = "suspects";

pub struct Suspects {
    world: SharedWorld,
    recorder: Arc<Recorder>,
    /// Held from reading the claims to storing new ones.
    writing: Mutex<()>,
}

impl Suspects {
    pub(super) fn new(shared: &Shared) -> Self {
        Self {
            world: shared.world.clone(),
            recorder: shared.recorder.clone(),
            writing: Mutex::default(),
        }
    }

    /// Keeps `batch`, together with the claims if `change` alters them.
    pub async fn keep_with(
        &self,
        batch: Batch,
        change: impl FnOnce(&mut Vec<Suspect>, &Batch, &World),
    ) -> headwarden_store::Result<()> {
        let _writing = self.writing.lock().await;
        let world = self.world.get();
        let mut suspects = world.suspects.to_vec();
        change(&mut suspects, &batch, &world);
        if suspects == *world.suspects {
            return self.recorder.keep(batch).await;
        }
        self.recorder.keep(batch.with_cursor(SUSPECTS, &suspects)?).await?;
        self.world.update(|world| world.suspects = suspects.into());
        Ok(())
    }
}
