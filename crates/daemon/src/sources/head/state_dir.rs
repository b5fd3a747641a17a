//! The directory of the controller's state.

use std::path::Path;
use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::host::StateDir;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources, client_config};

pub struct SavedState;

impl Poller for SavedState {
    type Value = StateDir;
    const SOURCE: Source = Source::StateDir;
    const NEEDS: &[Source] = &[Source::Units, Source::SlurmConf, Source::Controller];

    fn slot(world: &mut World) -> &mut Observation<StateDir> {
        &mut world.state_dir
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn repeats(last: &StateDir, now: &StateDir) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<StateDir, Fault> {
        let world = sources.world();
        let config = &client_config(&world)?.config;
        if !config.controllers().iter().any(|host| world.is_us(host)) {
            return Err(Fault::off("this node is not a controller"));
        }
        let dir = Path::new(config.state_dir());
        // A simulated cluster's user has nothing to do with this machine's of the same name.
        let user = Some(config.slurm_user()).filter(|_| !world.site.simulated);
        // The path comes from slurm.conf, so it is not for anonymous eyes.
        let looked = sources.edges.host.state_dir(dir, user).await;
        looked.map_err(|fault| {
            Fault::unreachable("cannot look at StateSaveLocation").quoting(fault.message)
        })
    }
}
