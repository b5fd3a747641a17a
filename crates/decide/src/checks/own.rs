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

pub fn database(world: &World) -> Result<Verdict, Blind> {
    let Some(file) = world.corrupt_databases.last() else { return CLEAR };
    let summary = format!(
        "the database was corrupt and is now {}, so some history may be missing",
        file.display()
    );
    Report::new(Cause::HeadwardenDatabase, "database-set-aside", world.head(), summary)
        .say("The tables that were whole are kept. Check that maintenance, tokens and the baseline are as they should be.")
        .try_this("If too much is lost, load a backup.", "headwarden backup load FILE")
        .say("Check the disk. Moving the file out of that directory ends this incident.")
        .alone()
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
