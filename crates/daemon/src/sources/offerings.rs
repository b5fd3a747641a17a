use std::time::Duration;

use headwarden_decide::checks::types_wanted;
use headwarden_model::{Fault, Observation, Offerings, Source, World};

use crate::Daemon;
use crate::poll::Poller;

/// Looks up the zones for each type that the cluster has failed to get, once per failure.
pub struct Lookups;

impl Poller for Lookups {
    type Value = Offerings;
    const SOURCE: Source = Source::Offerings;

    fn slot(world: &mut World) -> &mut Observation<Offerings> {
        &mut world.offerings
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.aws.poll * 2
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Offerings, Fault> {
        let (region, world) = (daemon.cluster()?.region, daemon.world());
        let mut offerings = Offerings::new();
        for instance_type in types_wanted(&world) {
            let lookup = match world.offerings.last().and_then(|known| known.get(&instance_type)) {
                Some(Ok(capacity)) => Ok(capacity.clone()),
                _ => daemon.edges.cloud.capacity(Some(&region), &instance_type).await,
            };
            offerings.insert(instance_type, lookup);
        }
        match offerings.values().find(|lookup| lookup.is_ok()).or(offerings.values().next()) {
            None => Err(Fault::off("read only after a capacity failure")),
            Some(Err(fault)) => Err(fault.clone()),
            Some(Ok(_)) => Ok(offerings),
        }
    }
}
