//! What is wrong with headwarden itself.

use std::time::Duration;

use headwarden_model::{Blind, Cause, SightState, World};

use super::{CLEAR, Report, Verdict};
use crate::words::list;

/// Longer than a shared file system takes to be mounted after a boot.
const BACKUP_PATIENCE: Duration = Duration::from_secs(15 * 60);

pub fn backup(world: &World) -> Result<Verdict, Blind> {
    let sight = &world.backup.sight;
    match &sight.state {
        _ if sight.is_fresh() || sight.is_off() => CLEAR,
        SightState::Failed { fault, lasted } if *lasted >= BACKUP_PATIENCE => Report::new(
            Cause::HeadwardenBackup,
            "backup-failing",
            world.head(),
            format!("no backup is made, so patching would wipe the history: {fault}"),
        )
        .evidence(&fault.detail)
        .say("Check that backup.dir is mounted, exists and is root's alone.")
        .alone(),
        _ => Err(Blind),
    }
}

pub fn breaker(world: &World) -> Result<Verdict, Blind> {
    let breaker = &world.controls.breaker;
    if breaker.tripped_at.is_none() {
        return CLEAR;
    }
    let summary = format!(
        "the breaker has tripped after {} failed, so repairs no longer start by themselves",
        list(&breaker.runs)
    );
    Report::new(Cause::HeadwardenBreaker, "breaker-tripped", world.head(), summary)
        .try_this("See why they failed.", "headwarden breaker show")
        .try_this("Once that is mended, reset it.", "headwarden breaker reset")
        .alone()
}
