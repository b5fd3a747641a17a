use headwarden_model::host::Service;
use headwarden_model::run::{Action, Mode};
use headwarden_model::world::World;

use super::{BadParams, Definition, Draft, Reach};
use crate::guards::{self, GuardSpec};
use crate::words::list;

pub const DEFINITION: Definition = Definition {
    about: "Start munge, the database, slurmdbd or the agent, after what it needs.",
    params: &["unit"],
    required: &["unit"],
    default_mode: Mode::Ask,
    works_on: Reach::Head,
    plan,
};

const UNIT: GuardSpec = GuardSpec::strict("unit");

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let given = draft.required("unit", "munge")?;
    let name = given.trim_end_matches(".service");
    let by_unit = world
        .units
        .last()
        .into_iter()
        .flatten()
        .find(|(_, unit)| unit.name.trim_end_matches(".service") == name);
    let service = by_unit.map(|(service, _)| *service).or(name.parse().ok());
    let order: &[Service] =
        match service {
            Some(Service::Munge) => &[Service::Munge],
            Some(Service::Database) => &[Service::Database],
            Some(Service::Slurmdbd) => &[Service::Munge, Service::Database, Service::Slurmdbd],
            Some(Service::Agent) => &[Service::Munge, Service::Agent],
            Some(Service::Slurmd) => {
                return draft.stop(
                    UNIT.fail("slurmd is never started on the head, where it deletes slurm.conf"),
                );
            }
            Some(Service::Slurmctld) => {
                return draft.stop(UNIT.fail(
                    "slurmctld is started by restart-controller, which first checks the jobs",
                ));
            }
            None => {
                return Err(BadParams(format!(
                    "unit: expected munge, database, slurmdbd or agent, and not {given:?}"
                )));
            }
        };
    draft
        .plan
        .request
        .params
        .extend(service.map(|service| ("unit".to_owned(), service.to_string())));
    if service.and_then(|service| world.unit(service)).is_none() {
        return draft
            .stop(UNIT.unknown_blocking(format!("systemd shows no unit for {name} on this node")));
    }

    let unit_of = |it: Service| {
        if it == Service::Munge && service != Some(it) { world.munge() } else { world.unit(it) }
    };
    let stopped: Vec<_> = order
        .iter()
        .filter_map(|it| Some((*it, unit_of(*it).filter(|unit| unit.has_no_process())?)))
        .collect();
    if stopped.is_empty() {
        return draft.nothing_to_do("it is running");
    }
    draft.guard(UNIT.pass("it is one of the head's own services"));
    if stopped.iter().any(|(service, _)| *service == Service::Agent) {
        // The agent writes a bare file where there is none, and has the controller load what is there.
        let current = match guards::loadable_conf(world) {
            Ok(current) => current,
            Err(guard) => return draft.stop(guard),
        };
        draft.guard(guards::no_unapplied_edit(world, current));
    }
    draft.summary(format!("Start {}.", list(stopped.iter().map(|(_, unit)| &unit.name))));
    for (service, unit) in stopped {
        draft.step(
            format!("Start {}, and check that it works", unit.name),
            Action::StartService { service, unit: unit.name.clone() },
        );
    }
    Ok(())
}
