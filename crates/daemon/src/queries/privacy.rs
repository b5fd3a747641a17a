//! What Slurm hides from its users, which we must hide too.

use headwarden_model::conf::Version;
use headwarden_model::job::PrivateData;
use headwarden_model::world::World;

use crate::queries::Queries;

impl Queries {
    /// What the controller or slurmdbd hides, and whatever they may hide while that is unknown.
    pub fn private_data(&self) -> PrivateData {
        let world = self.world.get();
        if world.slurm_conf.status.is_off() {
            return PrivateData::default();
        }
        let in_accounting = match world.slurmdbd.status.is_off() {
            true => PrivateData::default(),
            false => {
                // slurmdbd accepts the other words, and hides nothing of ours for them.
                let PrivateData { jobs, events, .. } =
                    world.private_in_accounting.unwrap_or(PrivateData::ALL);
                PrivateData { jobs, events, ..PrivateData::default() }
            }
        };
        in_accounting.union(in_controller(&world))
    }
}

/// An edit that hides more counts at once, and one that hides less once the controller has loaded it.
fn in_controller(world: &World) -> PrivateData {
    let of =
        |version: &Version| PrivateData::parse(version.config.get("PrivateData").unwrap_or(""));
    let Some(on_disk) = world.usable_conf().map(|version| of(version)) else {
        return PrivateData::ALL;
    };
    on_disk.union(match world.answering() {
        Ok(loaded) => loaded.private_data,
        Err(_) if world.runs_unrecognised_conf() => PrivateData::ALL,
        Err(_) => world.history.loaded.as_deref().map(of).unwrap_or_default(),
    })
}
