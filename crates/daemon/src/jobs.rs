//! Diagnoses the jobs that fail, and keeps the record of all.

use std::collections::BTreeSet;

use headwarden_decide::jobs::{excuse_the_cpu, expects_a_gpu, schedules_gpus, summary};
use headwarden_decide::suspects::accuse;
use headwarden_jobs::weigh_node_faults;
use headwarden_model::{
    Captured, Event, Extent, JobDetails, JobRecord, NodeFault, Reading, Source, SubjectKind,
};
use headwarden_store::Batch;
use jiff::Timestamp;

use crate::Daemon;
use crate::node_events::{MAX_NODE_EVENTS, fault_in};

/// What is read of each file of a failed job, and of all that fail together. The shared file system has other work to do.
const OUTPUT_BYTES: u64 = 64 << 20;
const ALL_OUTPUT_BYTES: u64 = 512 << 20;

/// So many of those are read well within the reader's time limit.
const JOBS_PER_READING: usize = 16;

impl Daemon {
    /// Stores each job as it now is, with an event for each that failed.
    pub(crate) async fn record_jobs(&self, jobs: Vec<JobDetails>) -> headwarden_store::Result<()> {
        let (failed, others): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| job.status.state.is_failure());
        self.save_jobs(others.into_iter().map(JobRecord::from).collect()).await?;
        if !failed.is_empty() {
            // A node that has just gone down may be why.
            self.refresh(Source::Nodes).await;
        }
        for jobs in failed.chunks(JOBS_PER_READING) {
            let max_bytes = OUTPUT_BYTES.min(ALL_OUTPUT_BYTES / failed.len() as u64);
            self.save_jobs(self.diagnose(jobs, max_bytes).await?).await?;
        }
        Ok(())
    }

    async fn diagnose(
        &self,
        jobs: &[JobDetails],
        max_bytes: u64,
    ) -> headwarden_store::Result<Vec<JobRecord>> {
        let rules = self.rules();
        let is_allowed = self.config.jobs.read_output;
        let reading = |job: &JobDetails| Reading {
            job: job.clone().into(),
            extent: Extent::Whole { max_bytes },
        };
        let readings = jobs.iter().filter(|_| is_allowed).map(reading).collect();
        let mut readouts = self.edges.outputs.read(rules.site(), readings).await.into_iter();

        let schedules_gpus = self.world().usable_conf().is_some_and(|conf| schedules_gpus(conf));
        let faults = self.node_faults(jobs.iter()).await?;
        let record = |job: &JobDetails| {
            let mut record =
                headwarden_jobs::record(job.clone(), readouts.next().flatten(), &rules);
            record.output.retain(|_| is_allowed);
            if !expects_a_gpu(job, schedules_gpus) {
                excuse_the_cpu(&mut record.diagnosis);
            }
            weigh_node_faults(&mut record, &faults, &rules);
            record
        };
        Ok(jobs.iter().map(record).collect())
    }

    /// Those of any node, since the first of these jobs started.
    pub(crate) async fn node_faults(
        &self,
        jobs: impl Iterator<Item = &JobDetails>,
    ) -> headwarden_store::Result<Vec<NodeFault>> {
        let spans: Vec<_> = jobs
            .filter_map(|job| job.status.start.zip(Some(job.status.end.unwrap_or(Timestamp::MAX))))
            .collect();
        let (Some(from), Some(to)) =
            (spans.iter().map(|span| span.0).min(), spans.iter().map(|span| span.1).max())
        else {
            return Ok(Vec::new());
        };
        let to = to.saturating_add(headwarden_jobs::AFTERMATH).unwrap_or(to);
        Ok(self
            .store
            .node_events(from, to, MAX_NODE_EVENTS)
            .await?
            .into_iter()
            .filter_map(fault_in)
            .collect())
    }

    async fn save_jobs(&self, records: Vec<JobRecord>) -> headwarden_store::Result<()> {
        let failed = records.iter().filter(|record| record.job.status.state.is_failure());
        let mut batch = Batch::of(Vec::from_iter(failed.map(event)));
        batch.jobs = records;
        self.keep_with_suspects(batch, |suspects, batch, world| {
            batch.jobs.iter().for_each(|record| accuse(suspects, record, world));
        })
        .await
    }

    /// The ids of the jobs that an open incident is about.
    pub(crate) fn jobs_in_incidents(&self) -> BTreeSet<String> {
        let board = self.board.borrow();
        let subjects = board.open.iter().map(|incident| &incident.problem.subject);
        subjects
            .filter(|subject| subject.kind == SubjectKind::Job)
            .map(|subject| subject.id.clone())
            .collect()
    }
}

fn event(record: &JobRecord) -> Event {
    let (job, attempt) = (&record.job, record.job.status.attempt);
    let is_unread =
        !record.output.is_empty() && record.output.iter().all(|file| file.state.is_err());
    let unread = if is_unread { "; its output could not be read" } else { "" };
    let quote = record.diagnosis.findings.first().and_then(|clue| clue.evidence.first());
    let detail = quote.map(|quote| {
        let line = quote.line.map(|line| format!(":{line}")).unwrap_or_default();
        Captured::new(format!("{}{line}: {}", quote.file.reveal(), quote.text.reveal()))
    });
    let summary = format!("{}; on {}{unread}", summary(record), job.nodes);
    Event::new(
        job.status.end.unwrap_or(attempt.submitted),
        Source::JobHistory,
        SubjectKind::Job.called(&job.label),
        summary,
    )
    .keyed(format!("{}/{}", attempt.id, attempt.submitted.as_second()))
    .quoting(detail)
    .mentioning(job.node_names())
}
