//! How many records the controller holds back for slurmdbd.

use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources, client_config, no_controller};

pub struct Backlog;

impl Poller for Backlog {
    type Value = u64;
    const SOURCE: Source = Source::AccountingQueue;
    const NEEDS: &[Source] = &[Source::Controller, Source::Slurmdbd];

    fn slot(world: &mut World) -> &mut Observation<u64> {
        &mut world.accounting_queue
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll * 3
    }

    async fn poll(&mut self, sources: &Sources) -> Result<u64, Fault> {
        let world = sources.world();
        match world.answering() {
            Ok(loaded) if loaded.uses_slurmdbd => {
                sources.edges.slurm.backlog(client_config(&world)?).await
            }
            Ok(_) => Err(Fault::off("the controller does not use slurmdbd")),
            Err(_) => Err(no_controller()),
        }
    }
}
