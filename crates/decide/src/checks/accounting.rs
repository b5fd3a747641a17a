use headwarden_model::Cause;
use headwarden_model::conf::Version;
use headwarden_model::host::Service;
use headwarden_model::incident::Severity;
use headwarden_model::run::Runbook;
use headwarden_model::slurm::NoAnswerReason;
use headwarden_model::world::{Blind, World};
use headwarden_slurm_conf::{ACCOUNTING, Config};

use super::services::{gave_up, until_mended};
use super::{CLEAR, Check, Evidence, Report, Verdict, unless_repairing};
use crate::facts::controller::PATIENCE;

/// Accounting is set up, or once was, and slurm.conf or the controller does not use it.
pub const INCLUDE: Check = Check::new("accounting-include", Evidence::Trusted, include);

fn include(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    let current = world.current_conf()?;
    let config = &current.config;
    let baseline = world.history.baseline.as_deref();
    let was_included = baseline.and_then(Version::accounting_include).is_some();
    let settings = Config::starting_at(&current.snapshot, ACCOUNTING);
    let report = |rule, summary| Report::new(Cause::SlurmAccounting, rule, world.head(), summary);
    let restorable = |summary| {
        report("accounting-include-lost", summary)
            .try_this(
                "Put it back and check that it works.",
                "headwarden runbook run restore-accounting",
            )
            .fixed_by(Runbook::RestoreAccounting)
    };

    // A commented-out include is a decision, often made to stop a crash loop.
    if config.mentions(ACCOUNTING) && !config.includes_file(ACCOUNTING) {
        return CLEAR;
    }
    let is_used = !settings.is_empty() && (was_included || !config.uses_slurmdbd());
    if is_used && !config.includes_file(ACCOUNTING) {
        return restorable("slurm.conf does not include accounting.conf, so sacct fails and job records are lost")
            .say("To run without it on purpose, keep the line in slurm.conf as \"#Include accounting.conf\".")
            .alone();
    }
    if config.uses_slurmdbd() {
        return match world.answering()?.uses_slurmdbd {
            true => CLEAR,
            false => {
                restorable("slurm.conf sets up accounting, but the controller runs without it")
                    .alone()
            }
        };
    }
    if settings.is_empty() && (was_included || config.includes_file(ACCOUNTING)) {
        // HyperPod ships it empty, and not every cluster fills it.
        let had_accounting = baseline.is_some_and(|baseline| baseline.config.uses_slurmdbd());
        return report(
            "accounting-conf-empty",
            "accounting.conf is empty or missing, so there is no job accounting",
        )
        .severity(if had_accounting { Severity::Ticket } else { Severity::Info })
        .try_this(
            "Fill it in. An earlier version may still have the settings.",
            "headwarden conf history",
        )
        .alone();
    }
    CLEAR
}

/// slurmdbd, or the database behind it, does not answer.
pub const SERVICE: Check = Check::new("accounting-service", Evidence::Trusted, service);

fn service(world: &World) -> Result<Verdict, Blind> {
    if world.slurmdbd.status.is_off() {
        return CLEAR;
    }
    let Err(silence) = world.slurmdbd.fresh()? else { return CLEAR };
    let stopped = |service| world.unit(service).filter(|unit| unit.is_down());
    let (rule, name, unit) = match silence.answer.reason {
        NoAnswerReason::Munge => return Err(Blind),
        NoAnswerReason::Database => {
            ("database-down", "the accounting database", stopped(Service::Database))
        }
        NoAnswerReason::Other => ("slurmdbd-down", "slurmdbd", stopped(Service::Slurmdbd)),
    };
    // slurmdbd gives up without its database, so the database is asked first.
    let died = |service| Some((service, world.unit(service)?.fatal.as_ref()?));
    let needs_only_its_database = stopped(Service::Database).is_some();
    let fatal =
        died(Service::Database).or(died(Service::Slurmdbd).filter(|_| !needs_only_its_database));
    if let Some((service, fatal)) = fatal {
        let (rule, name) = match service {
            Service::Database => ("database-down", "the accounting database"),
            _ => ("slurmdbd-down", "slurmdbd"),
        };
        let summary = format!("{name} {}, so sacct fails and job records queue up", gave_up(fatal));
        let report = Report::new(Cause::SlurmAccounting, rule, world.head(), summary);
        return until_mended(report, fatal, service).alone();
    }
    // A start takes a while to show, and must not look like a new fault meanwhile.
    let is_starting = |service| world.unit(service).is_some_and(|it| it.steady_for < PATIENCE);
    let is_being_mended = world.incidents.iter().any(|it| it.problem.rule == rule)
        && (is_starting(Service::Database)
            || is_starting(Service::Slurmdbd)
            || world.units.status.is_lost());
    if unit.is_none() && (is_being_mended || (silence.lasted < PATIENCE && !silence.recurs)) {
        return Err(Blind);
    }

    let what = if unit.is_some() { "is stopped" } else { "does not answer" };
    let summary =
        format!("{name} {what}, so sacct fails and job records queue up in the controller");
    let report = Report::new(Cause::SlurmAccounting, rule, world.head(), summary)
        .evidence([&silence.answer.detail]);
    match unit {
        Some(unit) => {
            // slurmdbd cannot start before its database.
            let database = stopped(Service::Database).filter(|database| database.name != unit.name);
            let units: Vec<_> =
                database.into_iter().chain([unit]).map(|unit| unit.name.as_str()).collect();
            report
                .try_this(
                    "Start it. Leave slurmctld running.",
                    format!("systemctl start {}", units.join(" ")),
                )
                .fixed_by(Runbook::StartService.with(
                    "unit",
                    if stopped(Service::Slurmdbd).is_some() {
                        Service::Slurmdbd
                    } else {
                        Service::Database
                    },
                ))
        }
        None => report.try_this(
            "See what slurmdbd says. Leave slurmctld running.",
            "journalctl -u slurmdbd -n 50",
        ),
    }
    .alone()
}

/// The controller's queue for slurmdbd is filling. Once it is full, job records are dropped for good.
pub const QUEUE: Check = Check::new("accounting-queue", Evidence::Trusted, queue);

fn queue(world: &World) -> Result<Verdict, Blind> {
    if world.accounting_queue.status.is_off() {
        return CLEAR;
    }
    let (queued, most) =
        (*world.accounting_queue.fresh()?, world.answering()?.max_backlog.ok_or(Blind)?);
    let severity = match queued.saturating_mul(100) / most.max(1) {
        ..20 => return CLEAR,
        // Hovering at the mark must not open and resolve an incident on every poll.
        20..25 => return Err(Blind),
        25..75 => Severity::Ticket,
        75.. => Severity::Page,
    };
    let share = if severity == Severity::Page { "three quarters" } else { "a quarter" };
    let summary = format!(
        "the controller's queue for slurmdbd is over {share} of MaxDBDMsgs, {most}, past which job records are lost"
    );
    Report::new(Cause::SlurmAccounting, "dbd-queue-filling", world.head(), summary)
        .severity(severity)
        .try_this("Get slurmdbd and its database working, and watch the queue shrink. Leave slurmctld running.", "sdiag | grep DBD")
        .alone()
}
