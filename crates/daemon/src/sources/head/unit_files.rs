//! The units that would delete slurm.conf.

use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::host::Hazard;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources};

pub struct UnitFiles;

impl Poller for UnitFiles {
    type Value = Vec<Hazard>;
    const SOURCE: Source = Source::UnitFiles;
    const NEEDS: &[Source] = &[];

    fn slot(world: &mut World) -> &mut Observation<Vec<Hazard>> {
        &mut world.unit_files
    }

    fn interval(&self, sources: &Sources) -> Duration {
        // Listing every unit costs systemd half a second.
        sources.settings.get().slurm_poll * 30
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Vec<Hazard>, Fault> {
        sources.edges.host.hazards().await
    }
}
