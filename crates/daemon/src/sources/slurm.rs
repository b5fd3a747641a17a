//! slurmdbd, the controller's queue for it, and the jobs.

mod private_data;

use std::time::Duration;

use headwarden_model::{Fault, Job, Observation, Slurmdbd, Source, World};
use headwarden_slurm_conf::{ACCOUNTING, Config};
use tokio::time::Instant;

use super::silence::Stopwatch;
use super::{no_controller, via};
use crate::Daemon;
use crate::poll::Poller;

#[derive(Default)]
pub struct Accounting(Stopwatch, private_data::Watch);

impl Poller for Accounting {
    type Value = Slurmdbd;
    const SOURCE: Source = Source::Slurmdbd;

    fn slot(world: &mut World) -> &mut Observation<Slurmdbd> {
        &mut world.slurmdbd
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        // Its unit is active a moment before it listens.
        let poll = daemon.config.slurm.poll;
        if self.0.is_running() { poll / 5 } else { poll * 3 }
    }

    fn gist(answer: &Slurmdbd) -> String {
        answer.is_ok().to_string()
    }

    fn repeats(last: &Slurmdbd, now: &Slurmdbd) -> bool {
        last.is_ok() && now.is_ok()
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Slurmdbd, Fault> {
        let world = daemon.world();
        let via = via(&world)?;
        // A lost include is no reason to stop asking, but a commented-out one is.
        let is_lost = || {
            !via.config.mentions(ACCOUNTING)
                && Config::starting_at(&via.snapshot, ACCOUNTING).uses_slurmdbd()
        };
        if !via.config.uses_slurmdbd() && !is_lost() {
            return Err(Fault::off("accounting does not use slurmdbd"));
        }
        let asked = Instant::now();
        let answer = self.0.time(daemon.edges.slurm.slurmdbd(via).await?, asked);
        if answer.is_ok() && !world.site.is_one_pass {
            self.1.poll(daemon, via).await;
        }
        Ok(answer)
    }
}

pub struct Jobs;

impl Poller for Jobs {
    type Value = Vec<Job>;
    const SOURCE: Source = Source::Jobs;

    fn slot(world: &mut World) -> &mut Observation<Vec<Job>> {
        &mut world.jobs
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        // The history wakes it when the queue changes, and a run reads it afresh.
        let world = daemon.world();
        let is_woken = world.running_jobs.sight.is_fresh() && world.jobs.sight.is_fresh();
        daemon.config.slurm.poll * if is_woken { 12 } else { 1 }
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Vec<Job>, Fault> {
        let world = daemon.world();
        let via = via(&world)?;
        if world.answering().is_ok() {
            return daemon.edges.slurm.jobs(via).await;
        }
        // Accounting knows the jobs only of a controller that was reporting to it.
        let was_reporting = world.history.loaded.as_deref().unwrap_or(via).config.uses_slurmdbd();
        if was_reporting && world.slurmdbd.fresh().is_ok_and(Result::is_ok) {
            return daemon.edges.slurm.accounted_jobs(via).await;
        }
        Err(no_controller())
    }
}

pub struct Backlog;

impl Poller for Backlog {
    type Value = u64;
    const SOURCE: Source = Source::AccountingQueue;

    fn slot(world: &mut World) -> &mut Observation<u64> {
        &mut world.backlog
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll * 3
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<u64, Fault> {
        let world = daemon.world();
        match world.answering() {
            Ok(loaded) if loaded.uses_slurmdbd => daemon.edges.slurm.backlog(via(&world)?).await,
            Ok(_) => Err(Fault::off("the controller does not use slurmdbd")),
            Err(_) => Err(no_controller()),
        }
    }
}
