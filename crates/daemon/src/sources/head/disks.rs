//! How full the disks are that Slurm and the daemon write to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::try_join_all;
use headwarden_model::Fault;
use headwarden_model::host::{Disk, DiskRole};
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources};

pub struct Disks;

impl Poller for Disks {
    type Value = Vec<Disk>;
    const SOURCE: Source = Source::Disks;
    const NEEDS: &[Source] = &[Source::Units, Source::SlurmConf, Source::Controller];

    fn slot(world: &mut World) -> &mut Observation<Vec<Disk>> {
        &mut world.disks
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Vec<Disk>, Fault> {
        let world = sources.world();
        let config = world.usable_conf().map(|version| &version.config);
        let dirs: [(DiskRole, Option<PathBuf>); 4] = [
            (DiskRole::Root, Some(world.site.root_dir.clone())),
            (
                DiskRole::SlurmState,
                config.map(|config| config.get("StateSaveLocation").unwrap_or("/var/spool").into()),
            ),
            (
                DiskRole::SlurmLog,
                config.and_then(|config| {
                    Some(Path::new(config.get("SlurmctldLogFile")?).parent()?.into())
                }),
            ),
            (DiskRole::HeadwardenState, Some(world.site.state_dir.clone())),
        ];
        let measure = async |(role, dir): (DiskRole, PathBuf)| {
            let space = sources.edges.host.space(&dir).await;
            // The path comes from slurm.conf, so it is not for anonymous eyes.
            let space = space.map_err(|fault| {
                Fault::unreachable(format!("cannot measure the {role} disk")).quoting(fault.message)
            })?;
            Ok(Disk { role, space })
        };
        try_join_all(dirs.into_iter().filter_map(|(role, dir)| Some((role, dir?))).map(measure))
            .await
    }
}
