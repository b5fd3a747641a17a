//! Looks in accounting for the failures that the controller has forgotten.

use std::collections::BTreeSet;

use headwarden_model::Fault;
use headwarden_model::conf::Version;
use headwarden_model::job::{Attempt, JobStatus};
use headwarden_model::world::Source;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{BATCH, refs, trace_holds};
use crate::error::store_fault;
use crate::sources::Sources;

const POLLS_PER_SWEEP: u32 = 6;

/// slurmdbd may hear of an ending late, so each sweep goes back over this much.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// After a stop, the sweeps catch up this much at a time, and from no earlier than this.
const LONGEST_SWEEP: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_STOP: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Default, Serialize, Deserialize)]
pub struct Sweep {
    swept_to: Option<Timestamp>,
    #[serde(skip)]
    polls_to_wait: u32,
    /// While it is catching up, the time before which nothing is left to record.
    #[serde(skip)]
    reached: Option<Timestamp>,
    #[serde(skip)]
    failures_in_a_row: u32,
    /// Those that the last sweep found to be stored, since sweeps overlap.
    #[serde(skip)]
    stored: BTreeSet<Attempt>,
}

impl Sweep {
    pub(super) fn has_more(&self) -> bool {
        self.reached.is_some() && self.failures_in_a_row == 0
    }

    pub(super) fn lag(&self) -> Option<String> {
        // One failure may be slurmdbd going down, which its own source is about to report.
        if self.failures_in_a_row > 1 {
            return Some("the failed jobs in accounting cannot be listed".to_owned());
        }
        self.reached.map(|at| format!("it has read the failed jobs in accounting up to {at:.0}"))
    }

    /// While accounting is down, which its own source reports.
    pub(super) fn pause(&mut self) {
        (self.reached, self.failures_in_a_row) = (None, 0);
    }

    /// Records the failures from before `now` that are neither stored nor `known`, if it is time to.
    pub(super) async fn poll(
        &mut self,
        sources: &Sources,
        conf: &Version,
        now: Timestamp,
        known: impl Fn(&JobStatus) -> bool,
    ) {
        if let Some(fewer) = self.polls_to_wait.checked_sub(1) {
            self.polls_to_wait = fewer;
            return;
        }
        self.polls_to_wait = POLLS_PER_SWEEP - 1;
        match self.sweep(sources, conf, now, known).await {
            Ok(()) => self.failures_in_a_row = 0,
            Err(fault) => {
                tracing::warn!("cannot look for failed jobs in accounting: {fault}");
                self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
            }
        }
    }

    async fn sweep(
        &mut self,
        sources: &Sources,
        conf: &Version,
        now: Timestamp,
        known: impl Fn(&JobStatus) -> bool,
    ) -> Result<(), Fault> {
        let from = self.swept_to.unwrap_or(now).clamp(now - LONGEST_STOP, now);
        let to = now.min(from + LONGEST_SWEEP);

        let failures =
            sources.edges.slurm.accounted_failures(Some(conf), from - OVERLAP, to).await?;
        let (mut missed, stored) = (Vec::new(), std::mem::take(&mut self.stored));
        for status in failures.into_iter().filter(|it| it.state.is_failure() && !known(it)) {
            // One that has only just ended is in the next listing, which says more of it.
            let is_past = status.end.is_some_and(|end| end.as_second() < now.as_second());
            if status.start.is_none() || !is_past || missed.len() > BATCH {
                continue;
            }
            if stored.contains(&status.attempt)
                || sources.store.has_ending(&status).await.map_err(store_fault)?
            {
                self.stored.insert(status.attempt);
            } else {
                missed.push(status);
            }
        }
        let (batch, rest) = missed.split_at(missed.len().min(BATCH));
        let recorded = record(sources, conf, batch).await?;

        let has_more = recorded > 0 && !rest.is_empty();
        self.reached = if has_more { Some(from - OVERLAP) } else { (to < now).then_some(to) };
        if self.reached.is_some() {
            self.polls_to_wait = 0;
        }
        // An old cursor only makes a sweep longer, so it is not written after each.
        if !has_more && self.swept_to.is_none_or(|at| to.duration_since(at).abs() >= OVERLAP) {
            self.swept_to = Some(to);
            sources
                .recorder
                .record_up_to(&[], Source::JobHistory, self)
                .await
                .map_err(store_fault)?;
        }
        Ok(())
    }
}

/// Returns how many of them had run.
async fn record(sources: &Sources, conf: &Version, missed: &[JobStatus]) -> Result<usize, Fault> {
    if missed.is_empty() {
        return Ok(0);
    }
    let asked = refs(missed);
    let mut jobs = sources.edges.slurm.accounted_details(Some(conf), &asked).await?;
    // Whose rights the output is read with must agree with the listing, which holds no user's text.
    jobs.retain(|job| missed.contains(&job.status) && !job.nodes.is_empty());
    trace_holds(sources, conf, &mut jobs).await?;
    let count = jobs.len();
    sources.record_jobs(jobs).await.map_err(store_fault)?;
    Ok(count)
}
