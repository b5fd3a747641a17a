use std::time::Duration;

use headwarden_model::conf::Version;
use headwarden_model::host::{Service, Unit};
use headwarden_model::node::State;
use headwarden_model::run::{Action, Guard, Mode, Run, RunState, Runbook};
use headwarden_model::slurm::Outcome;
use headwarden_model::world::World;
use headwarden_model::{Asker, Cause};
use headwarden_slurm_conf::Lookups;

use super::{BadParams, Definition, Draft, Reach};
use crate::facts::controller::{PATIENCE, died_on};
use crate::facts::jobs::stuck_jobs;
use crate::guards::{self, CONTROLLER, GuardSpec};
use crate::words::count;

pub const DEFINITION: Definition = Definition {
    about: "Start a dead slurmctld or restart a stuck one, if that can help and keeps every job.",
    params: &[],
    required: &[],
    default_mode: Mode::Ask,
    works_on: Reach::Head,
    plan,
};

/// A large controller is silent for a minute as it starts, and only a person may not wait that out.
const SURELY_HUNG: Duration = Duration::from_secs(120);

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let is_primary = world.usable_conf().is_some_and(|conf| {
        conf.config.controllers().first().is_some_and(|host| world.is_us(host))
    });
    let is_taken_over = is_primary && world.answering().is_ok_and(|it| !world.is_us(&it.host));
    let (answers, stuck) = (world.answering().is_ok() && !is_taken_over, stuck_jobs(world));
    if answers && stuck.is_empty() {
        return draft.nothing_to_do("the controller answers, and no job is stuck completing");
    }
    let Some(unit) = world.unit(Service::Slurmctld) else {
        return draft.stop(CONTROLLER.unknown_blocking("the slurmctld unit cannot be read"));
    };
    let current = match guards::loadable_conf(world) {
        Ok(current) => current,
        Err(guard) => return draft.stop(guard),
    };

    let is_dead = !answers && unit.has_no_process();
    draft.guard(guards::munge(world));
    if is_taken_over && is_dead {
        draft.guard(GuardSpec::strict("primary").ask("a backup is acting, and hands control back"));
    }
    if is_dead {
        draft.guard(CONTROLLER.pass("slurmctld is not running"));
        draft.guard(last_fatal(world, current));
        // It can start on nothing else, but a person should see what it will load.
        if draft.asker == Asker::Machine && world.history.loaded.is_some() {
            draft.guard(Guard { blocks: false, ..guards::no_unapplied_edit(world, current) });
        }
    } else {
        match if answers { worth_a_restart(world) } else { hung(world, unit, draft.asker) } {
            // In a restart loop it is often seen starting, which must not outdate a run that waits to start it.
            guard if guard.blocks && !answers => return draft.stop(guard),
            guard => draft.guard(guard),
        }
        draft.guard(guards::no_unapplied_edit(world, current));
    }
    if answers {
        draft.guard(guards::hyperpod_idle(world));
    } else if !is_dead {
        draft.note("If it does not stop, systemd kills it, and jobs submitted in its last seconds may be lost.");
    }
    draft.guard(guards::state_disk(world));
    draft.guard(guards::topology(&current.config, &current.snapshot));
    draft.guard(guards::settings(world, &current.config));
    draft.guard(guards::jobs(world, &current.config));
    draft.guard(guards::tested(world, (&current.config, &current.snapshot), &Lookups::default()));

    let (conf, unit) = (current.digest.clone(), unit.name.clone());
    let verb = if is_dead { "Start" } else { "Restart" };
    draft.summary(format!("{verb} slurmctld on version {} of slurm.conf.", current.id));
    draft.validate(&conf);
    draft.step(
        format!("{verb} {unit}"),
        if is_dead {
            Action::StartController { unit, conf }
        } else {
            Action::RestartController { unit, conf }
        },
    );
    draft.step(
        "Check that the controller answers",
        Action::Verify { that: Outcome::ControllerAnswers },
    );
    if current.config.uses_slurmdbd() && world.slurmdbd.fresh().is_ok_and(Result::is_ok) {
        draft.step(
            "Check that it has accounting",
            Action::Verify { that: Outcome::AccountingWorks },
        );
    }
    if answers {
        draft.step("Check that the stuck jobs have ended", Action::AwaitCompletion);
    }
    Ok(())
}

fn last_fatal(world: &World, current: &Version) -> Guard {
    let guard = GuardSpec::forceable("last-fatal");
    let Some(log) = world.controller_log.last() else {
        return guard.unknown_advisory("slurmctld.log is not read");
    };
    let Some(fatal) = &log.fatal else {
        return guard.pass("its log does not end in a fatal error");
    };
    let detail = match &fatal.finding {
        Some(it) if it.cause == Cause::SlurmState => format!(
            "it died because {}, which a start does not mend. {}",
            it.summary,
            it.advice.trim_end_matches('.')
        ),
        Some(it) if died_on(world, current) => format!(
            "it died because {}, and the files are the same; correct them, or see rollback-slurm-conf",
            it.summary
        ),
        _ => {
            return Guard {
                evidence: Some(fatal.line.clone()),
                ..guard.pass("nothing shows that what it died of still holds")
            };
        }
    };
    guard.fail_quoting(detail, fatal.line.clone())
}

fn hung(world: &World, unit: &Unit, asker: Asker) -> Guard {
    let patience = if asker == Asker::Person { PATIENCE } else { SURELY_HUNG };
    match world.silence() {
        Some(silence) if silence.lasted.min(unit.steady_for) >= patience => {
            CONTROLLER.pass("slurmctld is running and does not answer")
        }
        Some(_) => CONTROLLER.fail(format!(
            "slurmctld has been silent for under {} s, and may only be busy or starting",
            patience.as_secs()
        )),
        None => CONTROLLER.unknown_blocking("the controller could not be asked"),
    }
}

fn worth_a_restart(world: &World) -> Guard {
    let (guard, stuck) = (GuardSpec::forceable("completing"), stuck_jobs(world));
    let newest = stuck.iter().filter_map(|job| job.end).max();
    let is_since = |run: &&Run| {
        run.plan.request.is(Runbook::RestartController)
            && run.state != RunState::Refused
            && run.finished_at > newest
    };
    let is_silent = |name| {
        world
            .nodes
            .last()
            .and_then(|nodes| nodes.get(name))
            .is_some_and(|node| node.has(State::NOT_RESPONDING))
    };
    match world.runs.iter().map(|run| &**run).find(is_since) {
        _ if stuck.iter().all(|job| job.nodes.iter().any(is_silent)) => {
            guard.fail("the stuck jobs wait for nodes that do not respond; see reboot-node")
        }
        Some(run) => guard.fail(format!(
            "{} restarted it and they stayed, so their nodes hold them; see reboot-node",
            run.id
        )),
        None => guard
            .pass(format!("{} stuck completing on nodes that respond", count(stuck.len(), "job"))),
    }
}
