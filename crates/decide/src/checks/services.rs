use headwarden_model::host::{SETTLE, Service, Unit, UnitState};
use headwarden_model::incident::Severity;
use headwarden_model::run::Runbook;
use headwarden_model::slurm::{Fatal, NoAnswerReason, Silence};
use headwarden_model::world::{Blind, World};
use headwarden_model::{Advice, Cause};

use super::{CLEAR, Check, Evidence, Report, Scope, Verdict, state};
use crate::facts::controller::{PATIENCE, died_on, stands_by_for};

/// munge is not handing out credentials. Every other daemon then looks dead, and is not reported.
pub const MUNGE: Check = Check::new("munge", Evidence::Trusted, munge).scope(Scope::ThisHead);

fn munge(world: &World) -> Result<Verdict, Blind> {
    // No answer gets through without it.
    if world.answering().is_ok() {
        return CLEAR;
    }
    let unit = world.munge();
    let stopped = unit.is_some_and(Unit::is_down);
    let refusal = world.silence().filter(|silence| silence.answer.reason == NoAnswerReason::Munge);
    if !stopped && refusal.is_none_or(|refusal| refusal.lasted < PATIENCE) {
        // A client that finds no controller never gets as far as munge, so only the unit can tell.
        let is_running = unit.is_some_and(|unit| unit.state == UnitState::Running);
        return if is_running && world.silence().is_some() && refusal.is_none() {
            CLEAR
        } else {
            Err(Blind)
        };
    }

    let (what, verb) =
        if stopped { ("is stopped", "start") } else { ("gives no credentials", "restart") };
    let name = unit.map_or("munge", |unit| &unit.name);
    let down = |summary| {
        Report::new(Cause::SlurmAuth, "munge-down", world.head(), summary).severity(Severity::Page)
    };
    if let Some(fatal) = unit.and_then(|unit| unit.fatal.as_ref()) {
        let summary =
            format!("munge {}, so nothing can talk to slurmctld or slurmdbd", gave_up(fatal));
        return until_mended(down(summary), fatal, Service::Munge).alone();
    }
    let summary = format!("munge {what}, so nothing can talk to slurmctld or slurmdbd");
    let report = down(summary).evidence(refusal.map(|refusal| &refusal.answer.detail)).try_this(
        "Bring munge back. Restarting slurmctld would not help.",
        format!("systemctl {verb} {name}"),
    );
    if stopped {
        report.fixed_by(Runbook::StartService.with("unit", Service::Munge))
    } else {
        report
    }
    .alone()
}

/// It follows the daemon's name.
pub fn gave_up(fatal: &Fatal) -> String {
    match &fatal.finding {
        Some(finding) => format!("died because {}", finding.summary),
        None => "died of an error".to_owned(),
    }
}

/// A daemon that gave up by itself would do so again, so no start is proposed.
pub fn until_mended(report: Report, fatal: &Fatal, service: Service) -> Report {
    let advice = match &fatal.finding {
        Some(it) => Advice { specific: it.specific_advice.clone(), ..Advice::say(&it.advice) },
        None => Advice::say("Its last words are in the evidence."),
    };
    let start = format!("headwarden runbook run {} unit={service}", Runbook::StartService);
    report
        .evidence([&fatal.line])
        .advise([advice])
        .try_this("Once that is mended, start it.", start)
}

/// This node is a backup controller, and could not take over.
pub const STANDBY: Check = Check::new("standby", Evidence::Trusted, standby).scope(Scope::ThisHead);

fn standby(world: &World) -> Result<Verdict, Blind> {
    world.answering()?;
    let unit = world.unit(Service::Slurmctld).filter(|_| stands_by_for(world).is_some());
    let Some(unit) = unit.filter(|unit| unit.is_down()) else { return CLEAR };
    let summary = "slurmctld is not running on this backup, so it could not take over";
    Report::new(Cause::SlurmControllerUnreachable, "backup-down", world.head(), summary)
        .try_this("See why it stopped.", format!("journalctl -u {} -n 50", unit.name))
        .try_this("Start it.", format!("systemctl start {}", unit.name))
        .alone()
}

/// A backup answers, so the next fault would stop the cluster.
fn taken_over(world: &World, acting: &str) -> Option<Report> {
    let short = |host: &str| host.split('.').next().map(str::to_owned);
    let primary = *world.usable_conf()?.config.controllers().first()?;
    if short(primary) == short(acting) {
        return None;
    }
    let summary =
        format!("the primary controller {primary} does not answer, and {acting} has taken over");
    let fatal = world.controller_log.last().and_then(|log| log.fatal.as_ref());
    let report =
        Report::new(Cause::SlurmControllerUnreachable, "primary-down", world.head(), summary)
            .evidence(fatal.map(|fatal| &fatal.line));
    Some(match world.unit(Service::Slurmctld).filter(|_| world.is_us(primary)) {
        Some(unit) if unit.is_down() => report.offer(
            "Jobs run on. Start the primary, and it takes control back.",
            Runbook::RestartController,
        ),
        _ => report.try_this(
            format!("Jobs run on. On {primary}, see what became of slurmctld."),
            "journalctl -u slurmctld -n 50",
        ),
    })
}

/// slurmctld does not answer and munge is not the reason, or only a backup answers.
pub const CONTROLLER: Check = Check::new("controller", Evidence::Trusted, controller);

fn controller(world: &World) -> Result<Verdict, Blind> {
    if let Ok(loaded) = world.answering() {
        return Ok(taken_over(world, &loaded.host).into_iter().collect());
    }
    let unit = world.unit(Service::Slurmctld);
    let name = unit.map_or("slurmctld", |unit| &unit.name);
    let journal = format!("journalctl -u {name} -n 50");
    let down = |summary: &str| {
        Report::new(Cause::SlurmControllerUnreachable, "slurmctld-down", world.head(), summary)
    };

    let report = if let Some(unit) = unit.filter(|unit| unit.is_down()) {
        // One that cannot open its log says so only in the journal.
        let fatal =
            world.controller_log.last().and_then(|log| log.fatal.as_ref()).or(unit.fatal.as_ref());
        match fatal.and_then(|fatal| fatal.finding.as_ref()) {
            // The incident that warned of this has the fatal line.
            Some(finding) if finding.cause == Cause::SlurmState && state::is_open(world) => {
                return Err(Blind);
            }
            Some(finding) => {
                let report = Report::of(
                    finding,
                    world.head(),
                    format!("slurmctld died: {}", finding.summary),
                );
                let start = "Once that is mended, start it.";
                match world.history.latest.as_deref() {
                    _ if finding.cause == Cause::SlurmState => {
                        report.try_this(start, "headwarden runbook run restart-controller")
                    }
                    Some(latest) if died_on(world, latest) && world.current_conf().is_ok() => {
                        report.offer(
                            "Or go back to the version that worked.",
                            Runbook::RollbackSlurmConf,
                        )
                    }
                    _ => report.offer(start, Runbook::RestartController),
                }
            }
            None => down(match unit.state {
                UnitState::Failed => "slurmctld died, so no job can start or end",
                _ => "slurmctld is stopped, so no job can start or end",
            })
            .evidence(fatal.map(|fatal| &fatal.line))
            .try_this(
                "Start it, after checking that no job would be lost.",
                "headwarden runbook run restart-controller",
            )
            .try_this("See why it stopped.", journal)
            .fixed_by(Runbook::RestartController),
        }
    } else {
        let silence = world
            .silence()
            .filter(|silence| silence.answer.reason != NoAnswerReason::Munge)
            .ok_or(Blind)?;
        if (silence.lasted < PATIENCE && !silence.recurs)
            || unit.is_some_and(|unit| unit.steady_for < PATIENCE)
        {
            return Err(Blind);
        }
        down(match unit {
            Some(_) => "slurmctld is running but does not answer",
            None => "slurmctld does not answer",
        })
        .evidence([&silence.answer.detail])
        .try_this(
            "See what it is doing. A large cluster's controller needs a minute to start.",
            journal,
        )
        .offer(
            "If it stays hung, restart it, after checking that no job would be lost.",
            Runbook::RestartController,
        )
    };
    report.severity(Severity::Page).alone()
}

/// HyperPod's cluster agent is not running.
pub const AGENT: Check = Check::new("agent", Evidence::Trusted, agent).scope(Scope::ThisHead);

fn agent(world: &World) -> Result<Verdict, Blind> {
    match world.units.fresh()?.get(&Service::Agent) {
        Some(unit) if unit.is_down() => {
            let summary =
                "the cluster agent is stopped, so HyperPod cannot replace nodes or resume jobs";
            Report::new(Cause::HyperpodAgent, "agent-down", world.head(), summary)
                .try_this("Start it.", format!("systemctl start {}", unit.name))
                .fixed_by(Runbook::StartService.with("unit", Service::Agent))
                .alone()
        }
        Some(unit) if unit.state != UnitState::Running => Err(Blind),
        _ => CLEAR,
    }
}

/// Something is silent or stopped, and not yet for long enough to be reported.
pub fn is_undecided(world: &World) -> bool {
    let is_new = |silence: &Silence| silence.lasted < PATIENCE;
    let is_down = |service| world.unit(service).is_some_and(Unit::is_down);
    let mut units = world.units.fresh().into_iter().flat_map(|units| units.values());
    let slurmdbd = world.slurmdbd.fresh().ok().and_then(|answer| answer.as_ref().err());
    let is_patient = |service, silence: Option<&Silence>| {
        let has_just_started = world.unit(service).is_some_and(|unit| unit.steady_for < PATIENCE);
        silence.is_some_and(|it| is_new(it) || has_just_started)
            && !is_down(service)
            && !is_down(Service::Munge)
    };
    units.any(|unit| unit.steady_for < SETTLE)
        || is_patient(Service::Slurmctld, world.silence())
        || (is_patient(Service::Slurmdbd, slurmdbd) && !is_down(Service::Database))
}
