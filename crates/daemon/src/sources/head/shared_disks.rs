//! The shared file systems.

use std::path::PathBuf;
use std::time::Duration;

use futures::future::join_all;
use headwarden_model::host::{SharedDisks, Stall};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Fault, FaultKind};

use crate::sources::{Poller, Sources};

pub struct Mounts;

impl Poller for Mounts {
    type Value = SharedDisks;
    const SOURCE: Source = Source::SharedDisks;
    const NEEDS: &[Source] = &[];

    fn slot(world: &mut World) -> &mut Observation<SharedDisks> {
        &mut world.shared_disks
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn repeats(last: &SharedDisks, now: &SharedDisks) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<SharedDisks, Fault> {
        let (world, host) = (sources.world(), &sources.edges.host);
        let measure = async |mount: PathBuf| {
            let before = world.shared_disks.last().and_then(|all| all.get(&mount)?.as_ref().err());
            let since = before.map_or(world.now, |stall| stall.since);
            let space = host.space(&mount).await.map_err(|fault| Stall { fault, since });
            (mount, space)
        };
        let mounts = host.shared_mounts(&world.site.root_dir).await?;
        let mut disks = SharedDisks::from_iter(join_all(mounts.into_iter().map(measure)).await);
        // A file server may well keep root out of a user's directory.
        disks
            .retain(|_, space| !space.as_ref().is_err_and(|it| it.fault.kind == FaultKind::Denied));
        Ok(disks)
    }
}
