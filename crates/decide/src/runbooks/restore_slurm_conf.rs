use headwarden_model::Captured;
use headwarden_model::conf::{ConfDir, Origin, Version};
use headwarden_model::host::{Service, Unit, UnitState};
use headwarden_model::hyperpod::Inventory;
use headwarden_model::run::{Action, Edit, Guard, GuardVerdict, Mode, Runbook};
use headwarden_model::slurm::{Controller, Outcome};
use headwarden_model::world::{ReadState, World};
use headwarden_slurm_conf::{Config, MAIN, diff, losses, with_addresses};

use super::{BadParams, Definition, Draft, Reach};
use crate::facts::inventory::{addresses, fits_inventory, head_computes};
use crate::guards::{self, CONTROLLER, GuardSpec, JOBS, SLURM_CONF};

pub const DEFINITION: Definition = Definition {
    about: "Put back a deleted slurm.conf without ending a job.",
    params: &[],
    required: &[],
    default_mode: Mode::Auto,
    works_on: Reach::Head,
    plan,
};

const ORIGIN: GuardSpec = GuardSpec::strict("origin");

/// Where the file comes from, the surest way first.
enum Level<'a> {
    /// Levels 1 and 2: a file that is known to be right.
    Exact { version: &'a Version, why: &'static str },
    /// A file that nothing speaks against, and nothing confirms.
    Likely { version: &'a Version },
    /// Level 3.
    Rebuild { settings: &'a Version, agent: &'a Unit, inventory: &'a Inventory },
    /// Level 4.
    Regenerate { agent: &'a Unit },
}

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    match world.slurm_conf.fresh() {
        Ok(ConfDir::Missing) => {}
        Ok(ConfDir::Present { .. }) => return draft.nothing_to_do("slurm.conf is there"),
        Err(_) => {
            return draft.stop(SLURM_CONF.unknown_blocking("the config directory cannot be read"));
        }
    }
    let Some(controller) =
        world.controller.fresh().ok().filter(|controller| controller.asked_for_conf)
    else {
        return draft.stop(
            CONTROLLER.unknown_blocking("the controller has not yet been asked what it runs"),
        );
    };
    let unit = world.unit(Service::Slurmctld).filter(|_| controller.answer.is_err());
    let is_dead = unit.is_some_and(Unit::is_down);
    if !is_dead && unit.is_some_and(|unit| unit.state == UnitState::Stopped) {
        return draft.stop(
            CONTROLLER.unknown_blocking("slurmctld has only just stopped, and may be restarting"),
        );
    }
    let level = match choose(world, controller, is_dead) {
        Ok(level) => level,
        Err(guard) => return draft.stop(guard),
    };

    draft.plan.needs_approval = !matches!(level, Level::Exact { .. });
    match level {
        Level::Exact { version, why } => {
            draft.summary(match version.origin {
                Origin::Controller if !is_latest(world, version) => {
                    "Level 2: write the controller's own text as slurm.conf.".to_owned()
                }
                _ => format!("Level 1: put back version {} of slurm.conf.", version.id),
            });
            draft.guard(ORIGIN.pass(format!("version {} {why}", version.id)));
            if is_dead {
                // systemd may start the controller as soon as there is a file, so a known loss blocks.
                let jobs = guards::jobs(world, &version.config);
                let not_asked = matches!(world.jobs.status.state, ReadState::NotYetRead);
                draft.guard(Guard {
                    blocks: jobs.verdict == GuardVerdict::Fail || not_asked,
                    ..jobs
                });
            }
            put_back(world, draft, version);
        }
        Level::Likely { version } => {
            draft.summary(format!(
                "Put back version {} of slurm.conf, which may be out of date.",
                version.id
            ));
            draft.guard(ORIGIN.unknown_advisory(
                "neither the controller nor an inventory can confirm this version",
            ));
            draft.guard(guards::jobs(world, &version.config));
            put_back(world, draft, version);
        }
        Level::Rebuild { settings, agent, inventory } => {
            rebuild(world, draft, settings, agent, inventory, is_dead)
        }
        Level::Regenerate { agent } => {
            draft.summary(
                "Level 4: have the cluster agent write a new slurm.conf, and add accounting to it.",
            );
            draft.guard(
                ORIGIN.unknown_advisory("no version was ever stored, and the controller is dead"),
            );
            draft.guard(JOBS.unknown_advisory(
                "jobs may be lost; they are checked before the controller is started",
            ));
            draft.note("The new file has none of your own partitions or settings. Jobs that need them may be lost.");
            stop_slurmd(world, draft, None);
            regenerate(world, draft, agent);
            draft.step(
                "Add the accounting include, validate and write",
                Action::Edit { edit: Edit::Complete { settings: None } },
            );
        }
    }

    let that =
        if controller.answer.is_ok() { Outcome::ControllerAnswers } else { Outcome::ConfLoads };
    draft.step("Check that Slurm's commands find it", Action::Verify { that });
    // An approval of this plan also covers starting the controller.
    if is_dead && draft.plan.needs_approval {
        draft.plan.then = Some(Runbook::RestartController);
    }
    Ok(())
}

fn is_latest(world: &World, version: &Version) -> bool {
    world.history.latest.as_ref().is_some_and(|latest| latest.id == version.id)
}

fn choose<'a>(
    world: &'a World,
    controller: &'a Controller,
    is_dead: bool,
) -> Result<Level<'a>, Guard> {
    let history = &world.history;
    let inventory = world.inventory.fresh().ok();
    let fits = |version: &&Version| {
        inventory.is_some_and(|inventory| fits_inventory(&version.config, inventory))
    };
    let exact = |version, why| Ok(Level::Exact { version, why });

    match controller.ran.version() {
        Some(version) if controller.answer.is_ok() => {
            return exact(version, "is what the controller runs");
        }
        // A reconfigure without the file freezes the controller until the file is back.
        Some(version)
            if is_latest(world, version) && (!is_dead || world.inventory.status.is_off()) =>
        {
            return exact(version, "is what the controller ran when it last answered");
        }
        _ => {}
    }

    let lost_nothing = |version: &&Version| {
        history
            .baseline
            .as_ref()
            .is_none_or(|baseline| losses(&baseline.config, &version.config).is_empty())
    };
    let fitting = history.loaded.as_deref().filter(fits).or(history
        .latest
        .as_deref()
        .filter(fits)
        .filter(lost_nothing));
    let settings = history.baseline.as_deref().or(history.latest.as_deref());
    match (fitting, settings, world.unit(Service::Agent).zip(inventory)) {
        (Some(version), _, _) if is_dead && !controller.ran.is_unrecognised() => exact(version, "fits the inventory, and the controller is dead"),
        (Some(version), _, _) => Ok(Level::Likely { version }),
        (None, Some(settings), Some((agent, inventory))) => Ok(Level::Rebuild { settings, agent, inventory }),
        (None, Some(settings), None) => Ok(Level::Likely { version: history.loaded.as_deref().unwrap_or(settings) }),
        (None, None, Some((agent, _))) if is_dead => Ok(Level::Regenerate { agent }),
        (None, None, _) => Err(ORIGIN.fail(
            "no version is stored, and the controller gives none; copy slurm.conf from a compute node or a backup, \
             or on HyperPod stop slurmctld so that the agent can write one",
        )),
    }
}

fn put_back(world: &World, draft: &mut Draft, version: &Version) {
    let differs = |latest: &&Version| latest.snapshot.bytes(MAIN) != version.snapshot.bytes(MAIN);
    if let Some(edit) = world.history.latest.as_deref().filter(differs) {
        draft.note(format!(
            "The last file seen here, version {}, differs and is not restored: headwarden conf diff {} {0}",
            edit.id, version.id
        ));
    }
    // The file comes first, since stopping a unit can take 90 s.
    draft.step(
        format!("Write version {} as slurm.conf", version.id),
        Action::CreateConf { version: version.id },
    );
    stop_slurmd(world, draft, Some(&version.config));
}

fn rebuild(
    world: &World,
    draft: &mut Draft,
    settings: &Version,
    agent: &Unit,
    inventory: &Inventory,
    is_dead: bool,
) {
    let (known, required) = addresses(inventory);
    let forecast = settings
        .snapshot
        .with(MAIN, with_addresses(settings.snapshot.bytes(MAIN), &known, &required));
    draft.summary(format!(
        "Level 3: rebuild slurm.conf from version {}'s settings and the agent's node lines.",
        settings.id
    ));
    draft.plan.diff = Some(Captured::new(diff(&settings.snapshot, &forecast)));
    draft.note("New node lines are shown in short; the agent writes them in full.");
    draft.guard(ORIGIN.unknown_advisory(
        "no stored version is confirmed by the controller or fits the inventory",
    ));

    // One that runs and is silent may be waiting for a file, and would load the stale one at once.
    let may_be_waiting = !is_dead && world.answering().is_err();
    let mut jobs = guards::jobs(
        world,
        &Config::new(if may_be_waiting { &settings.snapshot } else { &forecast }),
    );
    if may_be_waiting && jobs.blocks {
        jobs.detail += "; if slurmctld is only waiting for the file, stop it and the file can be rebuilt safely";
    }
    stop_slurmd(world, draft, Some(&settings.config));
    if is_dead {
        // Writing a file ends no job, and the run that starts the controller checks the real one.
        let later = || {
            JOBS.unknown_advisory(format!(
                "{}; checked again before the controller is started",
                jobs.detail
            ))
        };
        draft.guard(if jobs.blocks {
            Guard { evidence: jobs.evidence.clone(), ..later() }
        } else {
            jobs
        });
    } else {
        // The agent reconfigures a live controller, so it must find the operator's partitions there.
        draft.guard(jobs);
        draft.guard(guards::hyperpod_idle(world));
        draft.step(
            format!("Write version {} as slurm.conf", settings.id),
            Action::CreateConf { version: settings.id },
        );
    }
    regenerate(world, draft, agent);
    let edit = Edit::Complete { settings: Some(settings.id) };
    draft.step(
        format!("Merge in version {}'s settings, validate and write", settings.id),
        Action::Edit { edit },
    );
}

fn regenerate(world: &World, draft: &mut Draft, agent: &Unit) {
    if let Some(unit) =
        world.unit(Service::Slurmctld).filter(|unit| unit.state == UnitState::Failed)
    {
        let title = format!(
            "Stop {}, so that systemd does not restart it on the agent's bare file",
            unit.name
        );
        draft.step(title, Action::StopUnit { unit: unit.name.clone() });
    }
    let title = format!("Restart {} and wait for its node lines", agent.name);
    draft.step(title, Action::Regenerate { agent: agent.name.clone() });
}

/// slurmd deletes the file on each start, and has no business on a head that runs no jobs.
fn stop_slurmd(world: &World, draft: &mut Draft, config: Option<&Config>) {
    let computes = config.is_some_and(|config| head_computes(world, config));
    if let Some(slurmd) =
        world.unit(Service::Slurmd).filter(|unit| unit.state != UnitState::Stopped && !computes)
    {
        let title = format!("Stop {}, which deletes the file whenever it starts", slurmd.name);
        draft.step(title, Action::StopUnit { unit: slurmd.name.clone() });
    }
}
