//! Diagnoses the jobs that fail, and keeps the record of all.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_decide::facts::hangs::note_course;
use headwarden_decide::facts::suspects::accuse;
use headwarden_decide::jobs::{excuse_the_cpu, expects_a_gpu, schedules_gpus, summary};
use headwarden_decide::probes::note_casualties;
use headwarden_jobs::{faulty_nodes, weigh_node_faults};
use headwarden_model::job::{Extent, JobDetails, JobRecord, JobRef, JobState, NodeFault, Reading};
use headwarden_model::node::{NodeState, State};
use headwarden_model::world::Source;
use headwarden_model::{Captured, Event, EventKind, SubjectKind};
use headwarden_store::Batch;
use jiff::Timestamp;

use crate::sources::{MAX_NODE_EVENTS, Sources, client_config};

/// What is read of each file of a failed job, and of all that fail together. The shared file system has other work to do.
const OUTPUT_BYTES: u64 = 64 << 20;
const ALL_OUTPUT_BYTES: u64 = 512 << 20;

pub const CASUALTIES: &str = "casualties";

/// So many of those are read well within the reader's time limit.
const JOBS_PER_READING: usize = 16;

impl Sources {
    /// Stores each job as it now is, with an event for each job or array that failed.
    pub(crate) async fn record_jobs(&self, jobs: Vec<JobDetails>) -> headwarden_store::Result<()> {
        let (mut failed, others): (Vec<_>, Vec<_>) = jobs
            .into_iter()
            .filter(|job| !job.is_ours())
            .partition(|job| job.status.state.is_failure());
        self.save_jobs(others.into_iter().map(JobRecord::from).collect()).await?;
        if !failed.is_empty() {
            // A node that has just gone down may be why.
            self.refresh(Source::Nodes).await;
            let steps = self.step_outputs(failed.iter()).await.unwrap_or_default();
            failed.iter_mut().for_each(|job| job.note_steps(&steps));
        }
        for jobs in failed.chunks(JOBS_PER_READING) {
            let max_bytes = OUTPUT_BYTES.min(ALL_OUTPUT_BYTES / failed.len() as u64);
            self.save_jobs(self.diagnose(jobs, max_bytes).await?).await?;
        }
        Ok(())
    }

    /// `None` while accounting is down or off. The batch script's own output is read regardless.
    pub(crate) async fn step_outputs(
        &self,
        jobs: impl Iterator<Item = &JobDetails>,
    ) -> Option<BTreeMap<u64, Vec<Captured>>> {
        let (world, ids) =
            (self.world(), Vec::from_iter(jobs.map(|job| JobRef::from(&job.status))));
        world.slurmdbd.fresh().ok().filter(|it| it.is_ok() && !ids.is_empty())?;
        self.edges.slurm.step_outputs(Some(client_config(&world).ok()?), &ids).await.ok()
    }

    async fn diagnose(
        &self,
        jobs: &[JobDetails],
        max_bytes: u64,
    ) -> headwarden_store::Result<Vec<JobRecord>> {
        let rules = self.rules();
        let is_allowed = self.settings.get().jobs.read_output;
        let reading = |job: &JobDetails| Reading {
            job: job.clone().into(),
            extent: Extent::Whole { max_bytes },
        };
        let readings = jobs.iter().filter(|_| is_allowed).map(reading).collect();
        let mut readouts = self.edges.outputs.read(rules.site(), readings).await.into_iter();

        let world = self.world();
        let conf = world.usable_conf().map(|conf| &**conf);
        let mut records = Vec::new();
        for job in jobs {
            let readout = readouts.next().flatten();
            let faulty_nodes = faulty_nodes(job, readout.as_ref(), &*self.edges.slurm, conf).await;
            let mut record =
                JobRecord { faulty_nodes, ..headwarden_jobs::record(job.clone(), readout, &rules) };
            record.output.retain(|_| is_allowed);
            if !expects_a_gpu(job, conf.is_some_and(schedules_gpus)) {
                excuse_the_cpu(&mut record.diagnosis);
            }
            weigh_node_faults(&mut record, &self.node_faults(job).await?, &rules);
            records.push(record);
        }
        Ok(records)
    }

    /// Those of its nodes, while it ran and just after.
    pub(crate) async fn node_faults(
        &self,
        job: &JobDetails,
    ) -> headwarden_store::Result<Vec<NodeFault>> {
        let Some(from) = job.status.start else { return Ok(Vec::new()) };
        let to = job.status.end.and_then(|end| end.checked_add(headwarden_jobs::AFTERMATH).ok());
        let (nodes, to) = (job.node_names(), to.unwrap_or(Timestamp::MAX));
        let events = self.store.events_of_nodes(&nodes, from, to, MAX_NODE_EVENTS).await?;
        Ok(events.into_iter().filter_map(fault_in).collect())
    }

    async fn save_jobs(&self, mut records: Vec<JobRecord>) -> headwarden_store::Result<()> {
        let world = self.world();
        for record in records.iter_mut().filter(|it| it.job.status.state.has_ended()) {
            note_course(&world, record, None);
        }
        let failed = records.iter().filter(|record| record.job.status.state.is_failure());
        let mut batch = Batch::of(Vec::from_iter(failed.map(event)));
        let mut casualties = self.world().casualties.to_vec();
        if note_casualties(&mut casualties, &records, Timestamp::now()) {
            batch = batch.with_cursor(CASUALTIES, &casualties)?;
            self.world.update(|world| world.casualties = casualties.into());
        }
        batch.jobs = records;
        self.suspects
            .keep_with(batch, |suspects, batch, world| {
                batch.jobs.iter().for_each(|record| accuse(suspects, record, world));
            })
            .await
    }

    /// The ids of the jobs that an open incident is about.
    pub(crate) fn jobs_in_incidents(&self) -> BTreeSet<String> {
        let incidents = self.world().incidents;
        let subjects = incidents
            .iter()
            .filter(|incident| incident.is_open())
            .map(|incident| &incident.problem.subject);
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
    // Nodes that a job never reached had no part in it.
    let (place, nodes) = match job.launch_failed {
        true => (String::new(), Vec::new()),
        false => (format!("; on {}", job.nodes), job.node_names()),
    };
    let summary = format!("{}{place}{unread}", summary(record));
    let (subject, key, summary) = match job.array_task() {
        None => (&*job.label, format!("{}/{}", attempt.id, attempt.submitted.as_second()), summary),
        Some((array, _)) => {
            let summary =
                format!("array {array} has tasks that did not complete, such as: {summary}");
            (job.family(), array_key(record), summary)
        }
    };
    let time = job.status.end.unwrap_or(attempt.submitted);
    Event::new(
        EventKind::JobFailed,
        time,
        Source::JobHistory,
        SubjectKind::Job.called(subject),
        summary,
    )
    .keyed(key)
    .quoting(detail)
    .mentioning(nodes)
}

/// The tasks of an array share one event. Those that a node's own fault ended have one for that node.
fn array_key(record: &JobRecord) -> String {
    let (job, status) = (&record.job, record.job.status);
    let is_the_nodes_fault = !record.faulty_nodes.is_empty()
        || matches!(status.state, JobState::NodeFail | JobState::BootFail);
    let nodes = if is_the_nodes_fault { &*job.nodes } else { "" };
    // Slurm may use an id again, and gives each task that it requeues a new submit time.
    let day = status.attempt.submitted.as_second() / 86_400;
    format!("array/{}/{}/{day}/{nodes}", job.family(), status.user.uid)
}

/// The fault that an event of a node reports, if it does.
fn fault_in(event: Event) -> Option<NodeFault> {
    let EventKind::NodeTroubled { state, .. } = event.kind else { return None };
    let faults = State::DOWN | State::DRAIN | State::FAIL | State::NOT_RESPONDING;
    let node = event.subject.id.into();
    NodeState::from(&*state).has(faults).then_some(NodeFault {
        node,
        at: event.time,
        state,
        reason: event.detail,
    })
}
