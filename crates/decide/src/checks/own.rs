//! What is wrong with headwarden itself.

use std::time::Duration;

use headwarden_model::world::{Blind, EarlierHistory, Port, ReadState, World};
use headwarden_model::{Captured, Cause};

use super::{CLEAR, Check, Evidence, Report, Scope, Verdict};
use crate::words::{count, list, shell_word};

pub const HISTORY_NOT_LOADED: &str = "history-not-loaded";

/// Longer than a shared file system takes to be mounted after a boot.
const BACKUP_PATIENCE: Duration = Duration::from_secs(15 * 60);

pub const BACKUP: Check = Check::new("backup", Evidence::Trusted, backup).scope(Scope::ThisHead);

fn backup(world: &World) -> Result<Verdict, Blind> {
    let status = &world.backup.status;
    match &status.state {
        _ if status.is_fresh() || status.is_off() => CLEAR,
        ReadState::Failed { fault, lasted } if *lasted >= BACKUP_PATIENCE => Report::new(
            Cause::HeadwardenBackup,
            "backup-failing",
            world.head(),
            format!("no backup is made, so patching would wipe the history: {fault}"),
        )
        .evidence(&fault.detail)
        .say("Check that the directory of backups is mounted, has room and is root's alone.")
        .alone(),
        _ => Err(Blind),
    }
}

pub const EARLIER_HISTORY: Check =
    Check::new("earlier-history", Evidence::Trusted, earlier_history).scope(Scope::ThisHead);

fn earlier_history(world: &World) -> Result<Verdict, Blind> {
    if world.backup.status.is_off() {
        return CLEAR;
    }
    let Some(EarlierHistory { file, why_not_loaded }) = world.backup.fresh()? else { return CLEAR };
    let summary = format!("the daemon started without its earlier history, and {why_not_loaded}");
    Report::new(Cause::HeadwardenBackup, HISTORY_NOT_LOADED, world.head(), summary)
        .try_this(
            "Load it. That replaces what has been stored since the start; revoked tokens stay revoked.",
            format!("headwarden backup load {}", shell_word(&file.to_string_lossy())),
        )
        .say("To go on without it, dismiss this incident.")
        .alone()
}

pub const PORT: Check = Check::new("port", Evidence::Trusted, port).scope(Scope::ThisHead);

fn port(world: &World) -> Result<Verdict, Blind> {
    let Port { address, fault: Some(fault) } = world.port.as_ref().ok_or(Blind)? else {
        return CLEAR;
    };
    let summary = format!("the page, metrics and alerts are not served: {fault}");
    Report::new(Cause::HeadwardenApi, "port-unavailable", world.head(), summary)
        .try_this(
            "See who has the port. The daemon takes it as soon as it is free.",
            format!("ss -ltnp 'sport = :{}'", address.port()),
        )
        .say("If a user had it, revoke every token that was sent there, such as Alertmanager's.")
        .alone()
}

pub const SECRETS: Check = Check::new("secrets", Evidence::Trusted, secrets).scope(Scope::ThisHead);

fn secrets(world: &World) -> Result<Verdict, Blind> {
    let files = world.exposed_secrets.as_deref().ok_or(Blind)?;
    if files.is_empty() {
        return CLEAR;
    }
    // Anyone may read a summary, so only the evidence says where the secrets are.
    let summary = format!("other users can read {} with a secret", count(files.len(), "file"));
    let paths = Vec::from_iter(files.iter().map(|file| Captured::new(file.to_string_lossy())));
    Report::new(Cause::HeadwardenSecret, "secret-readable", world.head(), summary)
        .evidence(&paths)
        .say("Run \"chown root:\" and \"chmod 600\" on each file.")
        .say("Then change the secrets, since someone may have read them.")
        .alone()
}

pub const DATABASE: Check =
    Check::new("database", Evidence::Trusted, database).scope(Scope::ThisHead);

fn database(world: &World) -> Result<Verdict, Blind> {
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

pub const BREAKER: Check = Check::new("breaker", Evidence::Trusted, breaker).scope(Scope::ThisHead);

fn breaker(world: &World) -> Result<Verdict, Blind> {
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

pub const SETTINGS: Check =
    Check::new("settings", Evidence::Trusted, settings).scope(Scope::ThisHead);

fn settings(world: &World) -> Result<Verdict, Blind> {
    let Some(fault) = &world.last_reload.fault else { return CLEAR };
    let summary = format!("{fault}, so the old settings still hold");
    Report::new(Cause::HeadwardenConfig, "reload-refused", world.head(), summary)
        .evidence(&fault.detail)
        .try_this(
            "Mend the file before the daemon restarts, and check it.",
            "headwarden serve --check",
        )
        .try_this("Then apply it.", "headwarden reload")
        .alone()
}
