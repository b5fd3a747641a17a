//! Keeps track of where the steps of running jobs write.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwarden_model::job::{Attempt, JobDetails};

use crate::sources::Sources;

/// Accounting is asked about so many in one poll.
const BATCH: usize = 250;

/// Most steps start with their job, so a job is asked about often at first, and then once in so many polls.
const LONGEST_GAP: u64 = 32;

#[derive(Default)]
pub(super) struct Steps(BTreeMap<Attempt, Known>);

#[derive(Default)]
struct Known {
    patterns: Vec<headwarden_model::Captured>,
    gap: u64,
    next_poll: u64,
}

impl Steps {
    /// The same jobs, each with the files of its steps.
    pub async fn add_to(
        &mut self,
        sources: &Sources,
        jobs: Vec<&Arc<JobDetails>>,
        poll: u64,
    ) -> Vec<Arc<JobDetails>> {
        let mut before = std::mem::take(&mut self.0);
        self.0.extend(
            jobs.iter()
                .map(|job| job.status.attempt)
                .map(|it| (it, before.remove(&it).unwrap_or_default())),
        );

        let next_poll = |job: &JobDetails| self.0[&job.status.attempt].next_poll;
        let mut due =
            Vec::from_iter(jobs.iter().map(|job| &***job).filter(|job| next_poll(job) <= poll));
        due.sort_by_key(|job| next_poll(job));
        due.truncate(BATCH);
        if let Some(mut found) = sources.step_outputs(due.iter().copied()).await {
            for attempt in due.iter().map(|job| job.status.attempt) {
                let gap = (self.0[&attempt].gap * 2).clamp(1, LONGEST_GAP);
                let patterns = found.remove(&attempt.id).unwrap_or_default();
                self.0.insert(attempt, Known { patterns, gap, next_poll: poll + gap });
            }
        }

        let with_steps = |job: &Arc<JobDetails>| {
            let (mut job, patterns) = (job.clone(), &self.0[&job.status.attempt].patterns);
            if !patterns.is_empty() {
                Arc::make_mut(&mut job)
                    .batch
                    .iter_mut()
                    .for_each(|it| it.of_steps.clone_from(patterns));
            }
            job
        };
        jobs.into_iter().map(with_steps).collect()
    }
}
