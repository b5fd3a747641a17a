//! How an incident ended. It counts as repaired only if nothing else explains its end.

use std::sync::Arc;

use headwarden_model::SubjectKind;
use headwarden_model::incident::{Incident, Resolution};
use headwarden_model::world::World;
use jiff::SignedDuration;

use crate::checks::{self};

/// A dying job writes a line or two, which can be read some polls before Slurm's word of its end.
const LAST_WORDS: SignedDuration = SignedDuration::from_mins(1);

pub fn resolution(incident: &Incident, world: &World) -> Resolution {
    let problem = &incident.problem;
    let nodes_gone =
        world.nodes.last().is_some_and(|now| problem.nodes.iter().all(|it| !now.contains_key(it)));
    let instances_gone = (world.sagemaker_nodes.last())
        .is_some_and(|now| problem.instances.iter().all(|id| !now.instances.contains_key(id)));
    let is_gone = has_job_ended(incident, world)
        || (!problem.nodes.is_empty() && nodes_gone)
        || (!problem.instances.is_empty() && instances_gone);
    if is_gone {
        Resolution::SubjectGone
    } else {
        (checks::behind(incident).ending)(incident, world)
    }
}

/// Corrects the end of a job's incident, if what looked like its recovery was its death.
pub fn reconsider(incident: &mut Arc<Incident>, world: &World) -> bool {
    let is_recent = incident.end.is_some_and(|end| {
        end.resolution == Resolution::Repaired && world.now.duration_since(end.at) < LAST_WORDS
    });
    let has_died = is_recent && has_job_ended(incident, world);
    if has_died && let Some(end) = &mut Arc::make_mut(incident).end {
        end.resolution = Resolution::SubjectGone;
    }
    has_died
}

/// Whether the run of the job that it is about is over, even if the job has been started again.
fn has_job_ended(incident: &Incident, world: &World) -> bool {
    let subject = &incident.problem.subject;
    let is_completing =
        |id| world.jobs.last().into_iter().flatten().any(|job| job.id == id && job.is_completing);
    let Some(running) = world.job_history.last().filter(|_| subject.kind == SubjectKind::Job)
    else {
        return false;
    };
    !running.iter().any(|job| {
        job.family() == subject.id
            && job.status.attempt.submitted <= incident.since
            && !is_completing(job.status.attempt.id)
    })
}
