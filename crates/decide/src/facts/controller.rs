//! The controller, and whether this head is the one that acts.

use std::time::Duration;

use headwarden_model::Cause;
use headwarden_model::conf::Version;
use headwarden_model::host::Space;
use headwarden_model::world::World;

/// Longer than one timed-out ping (10 s), which a reconfigure or a busy moment can cause.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// Whether the controller's last fatal error was over its config, and these are the files that it had.
pub fn died_on(world: &World, version: &Version) -> bool {
    let fatal = world.controller_log.last().and_then(|log| log.fatal.as_ref());
    fatal.is_some_and(|fatal| {
        fatal.conf.as_ref() == Some(&version.digest)
            && fatal.finding.as_ref().is_some_and(|it| it.cause == Cause::SlurmConfigInvalid)
    })
}

/// Too little for slurmctld to save the state of a busy cluster, which it writes twice.
pub fn is_full(space: Space) -> bool {
    space.free_bytes < (256 << 20).min(space.total_bytes / 50)
        || space.free_inodes.is_some_and(|free| free < 100)
}

/// The primary, if this node is one of its backups and nothing shows that the primary has failed.
pub fn stands_by_for(world: &World) -> Option<&str> {
    let controllers = world.usable_conf()?.config.controllers();
    let (primary, backups) = controllers.split_first()?;
    let is_backup = !world.is_us(primary) && backups.iter().any(|host| world.is_us(host));
    let is_acting = match world.answering() {
        Ok(loaded) => loaded.host.split('.').next() == primary.split('.').next(),
        // Just after a start nothing is known, and a reconfigure is a moment's silence.
        Err(_) => world.silence().is_none_or(|silence| silence.lasted < PATIENCE),
    };
    (is_backup && is_acting).then_some(*primary)
}
