//! HyperPod's list of the cluster's instances, on this node's disk.

use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::hyperpod::Inventory;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources};

pub struct Inventories;

impl Poller for Inventories {
    type Value = Inventory;
    const SOURCE: Source = Source::Inventory;
    const NEEDS: &[Source] = &[];

    fn slot(world: &mut World) -> &mut Observation<Inventory> {
        &mut world.inventory
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn repeats(last: &Inventory, now: &Inventory) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Inventory, Fault> {
        sources.edges.host.inventory().await
    }
}
