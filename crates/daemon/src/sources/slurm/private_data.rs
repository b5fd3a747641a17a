//! What Slurm hides from its users, which we must hide too.

use headwarden_model::{PrivateData, Version, World};
use headwarden_store::Batch;

use crate::Daemon;

/// What slurmdbd hides is stored, so that it is known while slurmdbd is down.
const CURSOR: &str = "slurmdbd.private-data";

/// Asks slurmdbd, since its file may be on another machine.
#[derive(Default)]
pub(super) struct Watch {
    stored: Option<PrivateData>,
}

impl Watch {
    pub(super) async fn poll(&mut self, daemon: &Daemon, via: &Version) {
        match daemon.edges.slurm.private_in_accounting(via).await {
            Ok(private) if self.stored != Some(private) => {
                if let Ok(batch) = Batch::default().with_cursor(CURSOR, &private) {
                    self.stored = daemon.keep(batch).await.ok().map(|()| private);
                }
            }
            Ok(_) => {}
            Err(fault) => tracing::warn!("cannot read slurmdbd's PrivateData: {fault}"),
        }
    }
}

impl Daemon {
    /// What the controller or slurmdbd hides, and whatever they may hide while that is unknown.
    pub async fn private_data(&self) -> PrivateData {
        let world = self.world();
        if world.slurm_conf.sight.is_off() {
            return PrivateData::default();
        }
        let in_accounting = match world.slurmdbd.sight.is_off() {
            true => PrivateData::default(),
            false => {
                let stored: Option<PrivateData> = self.store.cursor(CURSOR).await.ok().flatten();
                // slurmdbd accepts the other words, and hides nothing of ours for them.
                let PrivateData { jobs, events, .. } = stored.unwrap_or(PrivateData::ALL);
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
