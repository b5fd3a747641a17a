//! The jobs in the queue, in brief.

use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::slurm::Job;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources, client_config, no_controller};

pub struct Jobs;

impl Poller for Jobs {
    type Value = Vec<Job>;
    const SOURCE: Source = Source::Jobs;
    const NEEDS: &[Source] = &[Source::Controller, Source::Slurmdbd];

    fn slot(world: &mut World) -> &mut Observation<Vec<Job>> {
        &mut world.jobs
    }

    fn interval(&self, sources: &Sources) -> Duration {
        // The history wakes it when the queue changes, and a run reads it afresh.
        let world = sources.world();
        let is_woken = world.job_history.status.is_fresh() && world.jobs.status.is_fresh();
        sources.settings.get().slurm_poll * if is_woken { 12 } else { 1 }
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Vec<Job>, Fault> {
        let world = sources.world();
        let conf = client_config(&world)?;
        if world.answering().is_ok() {
            return sources.edges.slurm.jobs(conf).await;
        }
        // Accounting knows the jobs only of a controller that was reporting to it.
        let was_reporting = world.history.loaded.as_deref().unwrap_or(conf).config.uses_slurmdbd();
        if was_reporting && world.slurmdbd.fresh().is_ok_and(Result::is_ok) {
            return sources.edges.slurm.accounted_jobs(conf).await;
        }
        Err(no_controller())
    }
}
