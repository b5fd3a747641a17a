//! The jobs that hold nodes.

use headwarden_model::NodeName;
use headwarden_model::slurm::Job;
use headwarden_model::world::World;

pub fn is_stuck(world: &World, job: &Job) -> bool {
    job.is_completing
        && job.end.is_some_and(|end| world.now.duration_since(end) >= world.policy.stuck_after)
}

pub fn stuck_jobs(world: &World) -> Vec<&Job> {
    world.jobs.fresh().into_iter().flatten().filter(|job| is_stuck(world, job)).collect()
}

/// The jobs that would be harmed. Slurm calls a node with a suspended job idle, so its state cannot tell.
pub fn jobs_on(world: &World, is_asked: impl Fn(&NodeName) -> bool) -> Option<Vec<&Job>> {
    let jobs = world.jobs.fresh().ok()?.iter();
    Some(jobs.filter(|job| !is_stuck(world, job) && job.nodes.iter().any(&is_asked)).collect())
}
