use headwarden_model::Captured;
use headwarden_model::host::{Service, Unit};
use headwarden_model::run::{Action, Edit, Guard, Mode};
use headwarden_model::slurm::Outcome;
use headwarden_model::world::World;
use headwarden_slurm_conf::{ACCOUNTING, Config, Lookups, MAIN, Snapshot, diff, with_include};

use super::{BadParams, Definition, Draft, Reach, edited};
use crate::guards::{self, CONTROLLER, GuardSpec};

pub const DEFINITION: Definition = Definition {
    about: "Put back a lost \"Include accounting.conf\" and have the controller load it.",
    params: &[],
    required: &[],
    default_mode: Mode::Ask,
    works_on: Reach::Head,
    plan,
};

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let current = match guards::loadable_conf(world) {
        Ok(current) => current,
        Err(guard) => return draft.stop(guard),
    };
    let included = current.config.includes_file(ACCOUNTING);
    if !included && current.config.mentions(ACCOUNTING) {
        return draft.nothing_to_do("the include is commented out, which is someone's decision");
    }

    let like = world
        .history
        .baseline
        .as_deref()
        .filter(|baseline| baseline.accounting_include().is_some());
    let has_settings = !Config::starting_at(&current.snapshot, ACCOUNTING).is_empty();
    let edit = (!included && has_settings && (like.is_some() || !current.config.uses_slurmdbd()))
        .then(|| Edit::IncludeAccounting {
            conf: current.digest.clone(),
            like: like.map(|version| version.id),
        });
    let candidate = edit
        .as_ref()
        .map_or_else(|| current.snapshot.clone(), |edit| edited(edit, &current.snapshot, like));
    let config = Config::new(&candidate);
    if !config.uses_slurmdbd() {
        let detail = match has_settings {
            true => "accounting.conf does not set AccountingStorageType to slurmdbd",
            false => "accounting.conf is empty or missing, so including it would not help",
        };
        return draft.stop(GuardSpec::strict("accounting-conf").fail(detail));
    }

    let is_dead = world.unit(Service::Slurmctld).is_some_and(Unit::is_down);
    let controller = match world.answering() {
        Ok(loaded) => Some(loaded),
        Err(_) if is_dead => None,
        Err(_) => {
            return draft
                .stop(CONTROLLER.unknown_blocking("slurmctld is neither answering nor stopped"));
        }
    };
    // A controller keeps its accounting until it next loads the file, so writing may be enough.
    let reconfigure = controller.is_some_and(|loaded| !loaded.uses_slurmdbd);
    if edit.is_none() && !reconfigure {
        return draft.nothing_to_do("accounting is already set up");
    }

    draft.guard(guards::slurmdbd(world));
    let conf = candidate.digest();
    match edit {
        Some(edit) => {
            draft.plan.diff = Some(Captured::new(diff(&current.snapshot, &candidate)));
            draft
                .step("Validate slurm.conf with the include, then write it", Action::Edit { edit });
        }
        None => draft.validate(&conf),
    }
    if reconfigure {
        draft.guard(guards::no_unapplied_edit(world, current));
        draft.guard(guards::jobs(world, &config));
        draft.guard(tested(world, (&config, &candidate)));
        draft.guard(guards::no_takeover(world));
        draft.guard(guards::hyperpod_idle(world));
        draft.step("Reconfigure the controller", Action::Reconfigure { conf });
    } else {
        draft.summary("Put back the lost \"Include accounting.conf\". No reconfigure is needed.");
    }
    match controller {
        Some(_) => draft.step(
            "Check that the controller and sacct use it",
            Action::Verify { that: Outcome::AccountingWorks },
        ),
        None => draft.step(
            "Check that Slurm's commands load it",
            Action::Verify { that: Outcome::ConfLoads },
        ),
    }
    Ok(())
}

/// The settings in the baseline's accounting.conf need no test, since the controller has run on them.
fn tested(world: &World, new: (&Config, &Snapshot)) -> Guard {
    let loaded = world.history.loaded.as_ref().filter(|_| !world.runs_unrecognised_conf());
    let baseline = world.history.baseline.as_ref().filter(|it| it.accounting_include().is_some());
    let Some((loaded, baseline)) = loaded.zip(baseline) else {
        return guards::tested(world, new, &Lookups::default());
    };
    let old = loaded.snapshot.with(ACCOUNTING, baseline.snapshot.bytes(ACCOUNTING).to_vec());
    let old = old.with(MAIN, with_include(old.bytes(MAIN), ACCOUNTING, &[]));
    guards::tested_since(world, Some((&Config::new(&old), &old)), new, &Lookups::default())
}
