//! Stores the claims that jobs' output makes against nodes.

use headwarden_model::{Suspect, World};
use headwarden_store::Batch;

use crate::Daemon;

pub(crate) const CURSOR: &str = "suspects";

impl Daemon {
    /// Keeps `batch`, together with the claims if `change` alters them.
    pub(crate) async fn keep_with_suspects(
        &self,
        batch: Batch,
        change: impl FnOnce(&mut Vec<Suspect>, &Batch, &World),
    ) -> headwarden_store::Result<()> {
        let _alone = self.suspecting.lock().await;
        let world = self.world();
        let mut suspects = world.suspects.to_vec();
        change(&mut suspects, &batch, &world);
        if suspects == *world.suspects {
            return self.keep(batch).await;
        }
        self.keep(batch.with_cursor(CURSOR, &suspects)?).await?;
        self.world.send_modify(|world| world.suspects = suspects.into());
        Ok(())
    }
}
