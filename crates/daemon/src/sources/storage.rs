//! The shared file systems, and the directory of the controller's state.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::join_all;
use headwarden_model::{
    Fault, FaultKind, Observation, SharedDisks, Source, Stall, StateDir, World,
};

use super::via;
use crate::Daemon;
use crate::poll::Poller;

pub struct Shared;

impl Poller for Shared {
    type Value = SharedDisks;
    const SOURCE: Source = Source::SharedDisks;

    fn slot(world: &mut World) -> &mut Observation<SharedDisks> {
        &mut world.shared_disks
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    fn repeats(last: &SharedDisks, now: &SharedDisks) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<SharedDisks, Fault> {
        let (world, host) = (daemon.world(), &daemon.edges.host);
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

pub struct SavedState;

impl Poller for SavedState {
    type Value = StateDir;
    const SOURCE: Source = Source::StateDir;

    fn slot(world: &mut World) -> &mut Observation<StateDir> {
        &mut world.state_dir
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    fn repeats(last: &StateDir, now: &StateDir) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<StateDir, Fault> {
        let world = daemon.world();
        let config = &via(&world)?.config;
        if !config.controllers().iter().any(|host| world.is_us(host)) {
            return Err(Fault::off("this node is not a controller"));
        }
        let dir = Path::new(config.state_dir());
        // A simulated cluster's user has nothing to do with this machine's of the same name.
        let user = Some(config.slurm_user()).filter(|_| !world.site.simulated);
        // The path comes from slurm.conf, so it is not for anonymous eyes.
        let looked = daemon.edges.host.state_dir(dir, user).await;
        looked.map_err(|fault| {
            Fault::unreachable("cannot look at StateSaveLocation").quoting(fault.message)
        })
    }
}
