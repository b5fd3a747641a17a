use headwarden_model::Cause;
use headwarden_model::conf::ConfDir;
use headwarden_model::incident::Severity;
use headwarden_model::run::Runbook;
use headwarden_model::world::{Blind, World};
use headwarden_slurm_conf::{ACCOUNTING, Loss, losses};

use super::{CLEAR, Check, Evidence, Report, Scope, Verdict, unless_repairing};
use crate::words::{count, list, list_losses};

/// slurm.conf is gone.
/// A standby can lose its link to the shared slurm.conf while the primary has its own.
pub const MISSING: Check =
    Check::new("conf-missing", Evidence::Trusted, missing).scope(Scope::SeenByEachHead);

fn missing(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    let ConfDir::Missing = world.slurm_conf.fresh()? else { return CLEAR };
    let summary = format!(
        "{} is missing, so Slurm's commands fail on this node",
        world.site.slurm_conf.display()
    );
    let mut report = Report::new(Cause::SlurmConfigMissing, "slurm-conf-deleted", world.head(), summary)
        .severity(Severity::Page)
        .try_this("See how it would be put back.", "headwarden runbook plan restore-slurm-conf")
        .say("Do not restart or reconfigure slurmctld first. Starting slurmd on a head node is what deletes the file.")
        .fixed_by(Runbook::RestoreSlurmConf);
    // One pass keeps no versions, and its numbers are not the daemon's.
    if let Some(running) = world.running_conf().filter(|_| !world.site.is_one_pass) {
        let by_hand =
            format!("headwarden conf show {} > {}", running.id, world.site.slurm_conf.display());
        report = report.try_this(
            "If no run is possible, write what the controller runs by hand, as root.",
            by_hand,
        );
    }
    report.alone()
}

/// Slurm cannot load the file that is there.
pub const INVALID: Check = Check::new("conf-invalid", Evidence::Trusted, invalid);

fn invalid(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    let ConfDir::Present { version, rejected } = world.slurm_conf.fresh()? else {
        return Err(Blind);
    };
    let Some(reason) = rejected else { return CLEAR };
    let summary = format!(
        "Slurm cannot load version {} of slurm.conf, so its commands fail on this node",
        version.id
    );
    Report::new(Cause::SlurmConfigInvalid, "slurm-conf-rejected", world.head(), summary)
        .severity(Severity::Page)
        .evidence([reason])
        .try_this(
            "Correct the edit. slurmctld would not survive a restart on it.",
            "headwarden conf diff",
        )
        .offer("Or go back to the version that worked.", Runbook::RollbackSlurmConf)
        .alone()
}

/// The topology that slurm.conf asks for is not there.
pub const TOPOLOGY: Check = Check::new("conf-topology", Evidence::Trusted, topology);

fn topology(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    let current = world.current_conf()?;
    let Some(fault) = current.topology_fault() else { return CLEAR };
    let is_loaded = world.running_conf().is_some_and(|running| running.id == current.id);
    let effect = if is_loaded {
        "jobs may be refused"
    } else {
        "the next reconfigure or restart would fail"
    };
    Report::new(
        Cause::SlurmConfigInvalid,
        "topology-broken",
        world.head(),
        format!("{fault}, so {effect}"),
    )
    .try_this("Correct it before anyone reconfigures.", "headwarden conf diff")
    .offer("Or go back to the version that worked.", Runbook::RollbackSlurmConf)
    .alone()
}

/// A unit on the head would delete slurm.conf.
pub const HAZARD: Check =
    Check::new("conf-hazard", Evidence::Trusted, hazard).scope(Scope::ThisHead);

fn hazard(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    let armed: Vec<_> =
        world.unit_files.fresh()?.iter().filter(|hazard| !hazard.is_disarmed).collect();
    if armed.is_empty() {
        return CLEAR;
    }
    let summary = format!(
        "starting {} on this node would delete slurm.conf",
        list(armed.iter().map(|hazard| &hazard.unit))
    );
    Report::new(Cause::SlurmConfigAtRisk, "unit-deletes-slurm-conf", world.head(), summary)
        .severity(Severity::Info)
        .evidence(armed.iter().map(|hazard| &hazard.command))
        .offer("Keep it from starting.", Runbook::ProtectHead)
        .alone()
}

/// The file lacks an include, a partition or a key that the baseline has.
pub const SETTINGS_LOST: Check = Check::new("conf-settings", Evidence::Trusted, settings_lost);

fn settings_lost(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    let current = world.current_conf()?;
    let Some(baseline) =
        world.history.baseline.as_ref().filter(|baseline| baseline.id != current.id)
    else {
        return CLEAR;
    };

    let accounting = baseline.accounting_include().map(|path| Loss::Include(path.to_owned()));
    let is_accounting = |loss: &Loss| Some(loss) == accounting.as_ref();
    let mut lost = losses(&baseline.config, &current.config);
    // A vanished accounting include has a check and a runbook of its own.
    lost.retain(|loss| !is_accounting(loss) || current.config.mentions(ACCOUNTING));
    if lost.is_empty() {
        return CLEAR;
    }

    let summary = format!(
        "slurm.conf has lost {} since version {}",
        count(lost.len(), "setting"),
        baseline.id
    );
    let report = Report::new(Cause::SlurmConfigMismatch, "settings-lost", world.head(), summary)
        .evidence([&list_losses(&lost)])
        .try_this(
            "See what changed. Loading a file without a partition ends the jobs in it.",
            format!("headwarden conf diff {}", baseline.id),
        )
        .try_this("If it was meant, make it the baseline.", "headwarden conf accept");
    match lost.iter().all(is_accounting) {
        // Commenting the include out is a decision, often made to stop a crash loop.
        true => report.severity(Severity::Info).alone(),
        false => report.offer("If not, put the settings back.", Runbook::RollbackSlurmConf).alone(),
    }
}
