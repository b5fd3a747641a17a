//! Notices each job that starts or ends.
//!
//! The controller remembers an ended job for `MinJobAge`, which covers those that came and went
//! between two polls. Accounting covers the rest: runs that were requeued, and those that ended
//! while we were stopped.

mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::{
    Attempt, Fault, JobDetails, JobRecord, JobRef, JobState, JobStatus, Observation, Source,
    Version, World,
};
use jiff::Timestamp;
use tokio::time::Instant;

use self::sweep::Sweep;
use super::{no_controller, via};
use crate::poll::Poller;
use crate::{Daemon, store_fault};

/// The most jobs whose details one poll asks for. The others wait for the next, which comes at once.
const BATCH: usize = 250;

/// How long accounting has to say how a job ended that the controller no longer shows.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct History {
    sweep: Sweep,
    running: BTreeMap<Attempt, Arc<JobDetails>>,
    /// Those of them that the controller no longer shows, and since when.
    lost: BTreeMap<Attempt, Instant>,
    /// The ended jobs that the controller still shows, and that need no more attention.
    settled: BTreeSet<Attempt>,
    /// The last listing, with when each job's time is up.
    queue: Vec<(Attempt, JobState, Option<Timestamp>)>,
    is_behind: bool,
}

impl Poller for History {
    type Value = Vec<Arc<JobDetails>>;
    const SOURCE: Source = Source::JobHistory;

    fn slot(world: &mut World) -> &mut Observation<Self::Value> {
        &mut world.running_jobs
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll / if self.is_behind { 10 } else { 1 }
    }

    fn repeats(last: &Self::Value, now: &Self::Value) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Self::Value, Fault> {
        let world = daemon.world();
        world.answering().map_err(|_| no_controller())?;
        let via = via(&world)?;
        let listed = daemon.edges.slurm.job_states(Some(via)).await?;
        // The end of a job that waits is an estimate, which keeps moving.
        let end = |job: &JobStatus| job.end.filter(|_| job.state != JobState::Pending);
        let queue = listed.iter().map(|job| (job.attempt, job.state, end(job))).collect();
        if std::mem::replace(&mut self.queue, queue) != self.queue {
            daemon.wake(Source::Jobs);
        }
        self.take_in(daemon, via, &listed).await?;
        let current = listed.iter().filter(|job| job.state != JobState::Pending);
        let shown: BTreeSet<_> = current.map(|job| job.attempt).collect();
        self.find_the_lost(daemon, via, &shown, !world.slurmdbd.sight.is_off()).await?;

        // The slurmdbd source reports accounting that is down. Here it only delays.
        let known = |job: &JobStatus| {
            shown.contains(&job.attempt) || self.running.contains_key(&job.attempt)
        };
        if world.slurmdbd.fresh().is_ok_and(Result::is_ok)
            && let Err(fault) = self.sweep.poll(daemon, via, world.now, known).await
        {
            tracing::warn!("cannot look for failed jobs in accounting: {fault}");
        }
        Ok(self
            .running
            .values()
            .filter(|job| shown.contains(&job.status.attempt))
            .cloned()
            .collect())
    }
}

fn refs(attempts: impl IntoIterator<Item = Attempt>) -> Vec<JobRef> {
    attempts.into_iter().map(|attempt| attempt.id.into()).collect()
}

impl History {
    pub fn new(sweep: Sweep, running: Vec<JobRecord>) -> Self {
        let running =
            running.into_iter().map(|record| (record.job.status.attempt, record.job.into()));
        let (lost, settled, queue) = Default::default();
        Self { sweep, running: running.collect(), lost, settled, queue, is_behind: false }
    }

    /// Fetches and records what has started or ended since the last listing.
    async fn take_in(
        &mut self,
        daemon: &Daemon,
        via: &Version,
        listed: &[JobStatus],
    ) -> Result<(), Fault> {
        let ended: BTreeSet<_> =
            listed.iter().filter(|job| job.state.has_ended()).map(|job| job.attempt).collect();
        self.settled.retain(|attempt| ended.contains(attempt));
        // A comment can change, and it is how a job opts out of the incident that it is in.
        let troubled = daemon.jobs_in_incidents();
        let mut changed = Vec::<&JobStatus>::new();
        for status in listed {
            let known = self.running.get(&status.attempt);
            let is_news = match status.state {
                JobState::Running | JobState::Suspended => {
                    known.is_none_or(|job| job.status != *status || troubled.contains(job.family()))
                }
                state if !state.has_ended() || self.settled.contains(&status.attempt) => false,
                _ if known.is_none()
                    && daemon.store.has_ending(status).await.map_err(store_fault)? =>
                {
                    self.settled.insert(status.attempt);
                    false
                }
                _ => true,
            };
            changed.extend(is_news.then_some(status));
        }
        let is_same = |status: &JobStatus| {
            self.running.get(&status.attempt).is_some_and(|job| job.status == *status)
        };
        changed.sort_by_key(|status| (!status.state.is_failure(), is_same(status)));
        self.is_behind = changed.get(BATCH).is_some_and(|status| !is_same(status));
        let wanted: BTreeSet<_> = changed.iter().take(BATCH).map(|status| status.attempt).collect();
        if wanted.is_empty() {
            return Ok(());
        }

        let mut jobs =
            daemon.edges.slurm.job_details(Some(via), &refs(wanted.iter().copied())).await?;
        jobs.retain(|job| {
            wanted.contains(&job.status.attempt) && job.status.state != JobState::Pending
        });
        jobs.retain(|job| {
            self.running.get(&job.status.attempt).is_none_or(|known| **known != *job)
        });
        self.record(daemon, jobs).await
    }

    /// A job that never got a node has no history worth keeping.
    async fn record(&mut self, daemon: &Daemon, jobs: Vec<JobDetails>) -> Result<(), Fault> {
        let started = jobs.iter().filter(|job| !job.nodes.is_empty()).cloned();
        daemon.record_jobs(started.collect()).await.map_err(store_fault)?;
        for job in jobs {
            let attempt = job.status.attempt;
            if job.status.state.has_ended() {
                self.running.remove(&attempt);
                self.lost.remove(&attempt);
                self.settled.insert(attempt);
            } else if !job.nodes.is_empty() {
                self.running.insert(attempt, job.into());
            }
        }
        Ok(())
    }

    /// Ends the runs that the controller no longer shows, as accounting says that they ended.
    async fn find_the_lost(
        &mut self,
        daemon: &Daemon,
        via: &Version,
        shown: &BTreeSet<Attempt>,
        may_be_accounted: bool,
    ) -> Result<(), Fault> {
        let lost = self.running.keys().filter(|attempt| !shown.contains(attempt));
        self.lost = lost
            .map(|attempt| (*attempt, self.lost.get(attempt).copied().unwrap_or_else(Instant::now)))
            .collect();
        let asked: Vec<_> = self.lost.keys().copied().take(BATCH).collect();
        if asked.is_empty() {
            return Ok(());
        }
        let accounted = match may_be_accounted {
            true => daemon
                .edges
                .slurm
                .accounted_details(Some(via), &refs(asked.clone()))
                .await
                .unwrap_or_default(),
            false => Vec::new(),
        };
        let ending = |attempt: &Attempt| {
            let mut job = JobDetails::clone(&self.running[attempt]);
            match accounted
                .iter()
                .find(|run| run.status.attempt == *attempt && run.status.state.has_ended())
            {
                Some(run) => {
                    (job.status.state, job.status.end) = (run.status.state, run.status.end);
                    (job.exit_code, job.signal) = (run.exit_code, run.signal);
                }
                None if may_be_accounted && self.lost[attempt].elapsed() < PATIENCE => return None,
                None => {
                    (job.status.state, job.status.end) =
                        (JobState::Vanished, Some(Timestamp::now()))
                }
            }
            Some(job)
        };
        self.record(daemon, asked.iter().filter_map(ending).collect()).await
    }
}
