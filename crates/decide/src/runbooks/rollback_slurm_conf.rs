use std::sync::Arc;

use headwarden_model::conf::{ConfDir, Version};
use headwarden_model::host::{Service, Unit};
use headwarden_model::run::{Action, Guard, Mode, Runbook};
use headwarden_model::slurm::Outcome;
use headwarden_model::world::World;
use headwarden_model::{Asker, Captured};
use headwarden_slurm_conf::{
    Config, Lookups, MAIN, Snapshot, TOPOLOGY_FILES, diff, losses, with_nodes_from,
};
use jiff::SignedDuration;

use super::{BadParams, Definition, Draft, Reach};
use crate::facts::controller::died_on;
use crate::facts::inventory::fits_inventory;
use crate::guards::{self, GuardSpec, SLURM_CONF};
use crate::words::{count, list_losses};

pub const DEFINITION: Definition = Definition {
    about: "Go back to an earlier slurm.conf, with the nodes that the cluster has now.",
    params: &["version"],
    required: &[],
    default_mode: Mode::Ask,
    works_on: Reach::Head,
    plan,
};

const VERSION: GuardSpec = GuardSpec::strict("version");

/// Someone who has just saved a file is probably still at work on it.
const STILL_EDITING: SignedDuration = SignedDuration::from_mins(2);

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let named = draft.param("version").map(|given| {
        world.history.named.as_ref().ok_or_else(|| {
            BadParams(format!("version: {given:?} is not stored; see \"headwarden conf history\""))
        })
    });
    let named = named.transpose()?;
    let (current, is_rejected) = match (world.slurm_conf.fresh(), guards::loadable_conf(world)) {
        (Ok(ConfDir::Present { version, rejected }), _) => (version, rejected.is_some()),
        (_, loadable) => return loadable.map(drop).or_else(|guard| draft.stop(guard)),
    };
    let Some(target) = named.or_else(|| last_good(world, current, is_rejected)) else {
        return draft.stop(
            VERSION.fail("no earlier version is known to be good; choose one with version=N"),
        );
    };

    let fits = |version: &Version| {
        world.inventory.fresh().is_ok_and(|it| fits_inventory(&version.config, it))
    };
    let keep_nodes = !fits(target) && fits(current);
    let candidate = rolled_back(current, target, keep_nodes);
    let (config, conf) = (Config::new(&candidate), candidate.digest());
    let is_same = |other: &Snapshot| {
        candidate.files.iter().all(|(name, file)| other.bytes(name) == file.bytes)
    };
    let writes = !is_same(&current.snapshot);
    // A controller that never loaded the bad edit only needs the file put right.
    let reconfigures = world.answering().is_ok()
        && !world.running_conf().is_some_and(|running| is_same(&running.snapshot));
    if !writes && !reconfigures {
        return draft.nothing_to_do(&format!("the files are as in version {}", target.id));
    }

    draft.summary(format!(
        "Go back to version {}{}.",
        target.id,
        if keep_nodes { ", with today's node lines" } else { "" }
    ));
    if (draft.asker, draft.mode) == (Asker::Machine, Mode::Auto)
        && world.now.duration_since(current.seen_at) < STILL_EDITING
    {
        draft.guard(
            SLURM_CONF
                .fail("the file was saved under 2 minutes ago, and someone may be editing it"),
        );
    }
    // It takes back changed values too, and those that were loaded may be meant.
    draft.plan.needs_approval =
        reconfigures || world.history.loaded.as_ref().is_some_and(|loaded| loaded.id == current.id);
    draft.guard(guards::inventory(world, &config));
    draft.guard(guards::topology(&config, &candidate));
    draft.guard(settings_in_effect(world, &config));
    draft.guard(guards::jobs(world, &config));
    if writes {
        draft.plan.diff = Some(Captured::new(diff(&current.snapshot, &candidate)));
        draft.note(format!("What is on disk now stays in the history as version {}.", current.id));
        draft.step(
            "Validate the files on a throwaway controller, then write them",
            Action::RollBack { from: current.id, to: target.id, keep_nodes },
        );
    } else {
        draft.validate(&conf);
    }
    if reconfigures {
        draft.plan.guards.extend(config.uses_slurmdbd().then(|| guards::slurmdbd(world)));
        draft.guard(guards::tested(world, (&config, &candidate), &Lookups::default()));
        draft.guard(guards::no_takeover(world));
        draft.guard(guards::hyperpod_idle(world));
        draft.step("Reconfigure the controller", Action::Reconfigure { conf });
    }
    if world.answering().is_ok() {
        draft.step(
            "Check that the controller runs these files",
            Action::Verify { that: Outcome::ConfIsLoaded },
        );
    } else {
        draft.step(
            "Check that Slurm's commands load them",
            Action::Verify { that: Outcome::ConfLoads },
        );
        draft.plan.then = world
            .unit(Service::Slurmctld)
            .is_some_and(Unit::is_down)
            .then_some(Runbook::RestartController);
    }
    Ok(())
}

/// A broken file goes back to what last worked, and one that only lost settings to the baseline.
fn last_good<'a>(
    world: &'a World,
    current: &Version,
    is_rejected: bool,
) -> Option<&'a Arc<Version>> {
    let is_whole = |version: &Version| version.topology_fault().is_none();
    let history = &world.history;
    if is_rejected || !is_whole(current) || died_on(world, current) {
        [&history.loaded, &history.baseline]
            .into_iter()
            .flatten()
            .find(|it| it.id != current.id && is_whole(it))
    } else {
        history.baseline.as_ref()
    }
}

/// What the controller has loaded is somebody's working setting, where an edit on disk is only a try.
fn settings_in_effect(world: &World, config: &Config) -> Guard {
    let guard = GuardSpec::forceable("settings");
    if world.runs_unrecognised_conf() {
        return guard.unknown_blocking(
            "the controller runs a config that was never seen here, whose settings may be lost",
        );
    }
    let Some(loaded) = &world.history.loaded else {
        return guard.unknown_advisory("no loaded version is known to compare with");
    };
    match &losses(&loaded.config, config)[..] {
        [] => guard.pass("nothing that the controller has loaded is lost"),
        lost => guard.fail_quoting(
            format!("it drops {} that the controller has loaded", count(lost.len(), "setting")),
            list_losses(lost),
        ),
    }
}

/// The config directory once `from` has gone back to `to`. No file is deleted.
pub fn rolled_back(from: &Version, to: &Version, keep_nodes: bool) -> Snapshot {
    let mut result = from.snapshot.clone();
    // Topology and GRES files list nodes too, so they stay with the node lines.
    let lists_nodes = |name: &str| TOPOLOGY_FILES.contains(&name) || name == "gres.conf";
    let goes_back = |name: &String| !(keep_nodes && lists_nodes(name));
    for (name, file) in to.snapshot.files.iter().filter(|(name, _)| goes_back(name)) {
        result.files.entry(name.clone()).or_insert_with(|| file.clone()).bytes =
            match name == MAIN && keep_nodes {
                true => with_nodes_from(&to.snapshot, from.snapshot.bytes(MAIN)),
                false => file.bytes.clone(),
            };
    }
    // A file elsewhere belongs to the directory only while it is included.
    result.files.retain(|name, _| !name.contains('/') || to.snapshot.files.contains_key(name));
    result
}
