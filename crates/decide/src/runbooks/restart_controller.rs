use headwarden_model::{Action, Cause, Mode, Outcome, Service, World};

use super::{BadParams, Definition, Draft};
use crate::guards::{self, Ask, CONTROLLER};

pub const DEFINITION: Definition = Definition {
    about: "Start a dead slurmctld, if its config is valid and keeps every job.",
    params: &[],
    default_mode: Mode::Ask,
    only_reads: false,
    plan,
};

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    if world.answering().is_ok() {
        return draft.nothing_to_do("the controller answers");
    }
    let unit = match world.unit(Service::Slurmctld) {
        Some(unit) if unit.has_no_process() => unit,
        Some(_) => {
            return draft.stop(
                CONTROLLER.fail("slurmctld is still running, and only a dead one is started"),
            );
        }
        None => return draft.stop(CONTROLLER.unknown("the slurmctld unit cannot be read")),
    };
    let current = match guards::loadable_conf(world) {
        Ok(current) => current,
        Err(guard) => return draft.stop(guard),
    };

    draft.guard(CONTROLLER.pass("slurmctld is not running"));
    let fatal = world.controller_log.last().and_then(|log| log.fatal.as_ref()?.finding.as_ref());
    if let Some(finding) = fatal.filter(|finding| finding.cause == Cause::SlurmState) {
        let detail = format!("it died because {}, which a start does not mend", finding.summary);
        draft.guard(Ask::forceable("last-fatal").fail_quoting(detail, finding.evidence.clone()));
    }
    draft.guard(guards::munge(world));
    draft.guard(guards::state_disk(world));
    draft.guard(guards::settings(world, &current.config));
    draft.guard(guards::jobs(world, &current.config));

    draft.summary(format!("Start slurmctld on version {} of slurm.conf.", current.id));
    let conf = current.digest.clone();
    draft.step(
        "Validate slurm.conf on a throwaway controller",
        Action::Validate { conf: conf.clone() },
    );
    draft.step(
        format!("Start {}", unit.name),
        Action::StartController { unit: unit.name.clone(), conf },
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
    Ok(())
}
