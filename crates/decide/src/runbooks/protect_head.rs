use headwarden_model::host::disarming_drop_in;
use headwarden_model::run::{Action, Mode};
use headwarden_model::world::World;

use super::{BadParams, Definition, Draft, Reach};
use crate::facts::inventory::head_computes;
use crate::guards::GuardSpec;
use crate::words::list;

pub const DEFINITION: Definition = Definition {
    about: "Keep every unit that deletes slurm.conf from starting on the head.",
    params: &[],
    required: &[],
    default_mode: Mode::Ask,
    works_on: Reach::UnitFiles,
    plan,
};

const UNITS: GuardSpec = GuardSpec::strict("units");

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let Ok(hazards) = world.unit_files.fresh() else {
        return draft.stop(UNITS.unknown_blocking("the unit files cannot be read"));
    };
    let armed: Vec<_> = hazards.iter().filter(|hazard| !hazard.is_disarmed).collect();
    if armed.is_empty() {
        return draft.nothing_to_do("no unit that deletes slurm.conf can start");
    }
    draft.guard(match world.usable_conf().is_some_and(|version| head_computes(world, &version.config)) {
        true => UNITS.fail("this head runs jobs and needs its slurmd; take the deletion out of the unit instead"),
        false => UNITS.pass("this head runs no jobs, so it needs no slurmd"),
    });
    for hazard in &armed {
        draft.note(format!(
            "To undo: rm {}; systemctl daemon-reload",
            disarming_drop_in(&hazard.unit)
        ));
        if hazard.is_active && hazard.on_stop {
            draft.note(format!(
                "{} is running, and will still delete the file when it stops.",
                hazard.unit
            ));
        }
    }
    let units: Vec<_> = armed.iter().map(|hazard| hazard.unit.clone()).collect();
    draft.summary(format!("Keep {} from starting. Nothing is stopped.", list(&units)));
    draft.step(
        "Add a drop-in that fails each start, and check that systemd has loaded it",
        Action::Disarm { units },
    );
    Ok(())
}
