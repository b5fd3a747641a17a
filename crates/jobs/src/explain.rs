//! Explains a job in any state from Slurm and its output alone, with no daemon.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use headwarden_decide::jobs::pending;
use headwarden_decide::jobs::tasks::ways_of_failing;
use headwarden_decide::jobs::{
    TaskCauses, auto_resumes, excuse_the_cpu, failed_step, family, notes, summary, trace_hold,
};
use headwarden_diagnose::Rules;
use headwarden_model::job::{
    Extent, JobDetails, JobLimits, JobRecord, JobRef, JobState, Outputs, Reading, Scheduler,
};
use headwarden_model::{Cause, Fault};
use headwarden_wire::{self as wire, Audience};
use jiff::{SignedDuration, Timestamp};

use crate::{comment, faulty_nodes, record, weigh_node_faults};

/// Someone is waiting for the answer, and a shared file system gives this in a few seconds.
const OUTPUT_BYTES: u64 = 1 << 30;

/// Each costs two of Slurm's commands.
const MAX_EARLIER_RUNS: usize = 10;

/// Of an array's failed tasks, so many are read, and so much of each.
const MAX_TASKS: usize = 500;
const TASK_BYTES: u64 = 1 << 20;

pub struct Explainer<'a> {
    pub slurm: &'a dyn Scheduler,
    pub outputs: &'a dyn Outputs,
    pub rules: &'a Rules,
    pub limits: JobLimits,
}

impl Explainer<'_> {
    pub async fn explain(&self, id: &JobRef) -> Result<wire::Job, Fault> {
        let ids = &[id.whole().unwrap_or_else(|| id.clone())];
        let (queued, accounted) = futures::join!(
            self.slurm.job_details(None, ids),
            self.slurm.accounted_details(None, ids)
        );
        let mut runs = queued.clone().unwrap_or_default();
        // Accounting lags, and lists pending tasks in its own way.
        let is_past = |run: &JobDetails| queued.is_err() || run.status.state.has_ended();
        runs.extend(accounted.iter().flatten().filter(|run| is_past(run)).cloned());
        let parts = Vec::from_iter(runs.extract_if(.., |run| run.part_of().is_some()));
        let is_asked_for = |part: &&JobDetails| {
            [&part.label, &part.status.attempt.id.to_string()].contains(&&id.to_string())
        };
        if let Some(part) =
            parts.iter().filter(is_asked_for).min_by_key(|it| Reverse(it.status.attempt))
        {
            return self.component(part.clone()).await;
        }
        let (failed, unread) = self.failed_tasks(&runs).await;
        let causes =
            TaskCauses::from_iter(failed.iter().map(|JobRecord { job, diagnosis, .. }| {
                (job.status.attempt.id, diagnosis.cause().unwrap_or(Cause::Unknown).to_string())
            }));
        let Some(mut family) = family(runs, &causes, |job| job.into()) else {
            return Err(match (queued, accounted) {
                (Err(fault), _) => fault,
                (_, Err(fault)) => Fault {
                    message: format!("the controller does not know job {id}, and {fault}"),
                    ..fault
                },
                _ => Fault::unreachable(format!("Slurm has no job {id} that you may see")),
            });
        };

        // Accounting does not count them.
        family.chosen.restarts.get_or_insert(family.earlier.len() as u32);
        let left_out = family.keep_earlier(MAX_EARLIER_RUNS);
        let mut job = self.one_run(family.chosen.clone(), OUTPUT_BYTES).await;
        // Later runs write over the same file, so of these only the state is known.
        for mut run in family.earlier {
            trace_hold(&mut run, std::slice::from_ref(&family.chosen));
            let run = self.one_run(JobDetails { batch: None, ..run }, 0).await;
            job.earlier_runs.push(wire::Job { notes: Vec::new(), ..run });
        }
        job.notes.extend(left_out.into_iter().chain(ways_of_failing(&failed)));
        if let Some(part) = self.in_the_way(&parts).await {
            job.notes.push(format!("It is held up by its component {}.", part.id));
            job.pending = part.pending;
        }
        job.notes.extend(id.whole().map(|_| {
            format!("This is the whole job, since {id} is its first component or none of them.")
        }));
        job.notes.extend(parts.first().map(|part| {
            format!("It is a heterogeneous job. \"headwarden job {}\" shows one of its other components.", part.label)
        }));
        job.notes.extend(
            queued.err().map(|fault| format!("This is from accounting alone, since {fault}.")),
        );
        family.causes.extend((unread > 0).then(|| ("not read".to_owned(), unread as u64)));
        Ok(wire::Job { tasks: family.tasks, task_causes: family.causes, ..job })
    }

    /// The jobs of a user that the controller remembers, and those that failed in the last day. The latest come first.
    pub async fn recent(&self, uid: u32) -> Result<Vec<wire::Job>, Fault> {
        let now = Timestamp::now();
        let (queued, failed) = futures::join!(
            self.slurm.job_states(None),
            self.slurm.accounted_failures(None, now - SignedDuration::from_hours(24), now)
        );
        let all =
            queued?.into_iter().chain(failed.unwrap_or_default()).filter(|it| it.user.uid == uid);
        // The tasks of an array were submitted together, and are one entry.
        let mut ids =
            Vec::from_iter(all.map(|it| (Reverse(it.attempt.submitted), Reverse(it.attempt.id))));
        ids.sort();
        let ids = Vec::from_iter(
            ids.into_iter().take(MAX_TASKS).map(|(_, Reverse(id))| JobRef::from(id)),
        );
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let (queued, accounted) = futures::join!(
            self.slurm.job_details(None, &ids),
            self.slurm.accounted_details(None, &ids)
        );
        let mut runs = Vec::from_iter(
            queued?.into_iter().chain(accounted.unwrap_or_default()).filter(|it| !it.is_ours()),
        );
        runs.sort_by_key(|run| {
            Reverse((run.status.attempt.submitted, run.family().parse::<u64>().ok()))
        });
        let mut seen = BTreeSet::new();
        let families = runs
            .iter()
            .filter(|run| seen.insert(run.family()))
            .filter_map(|run| run.family().parse().ok());
        let explained = stream::iter(Vec::<JobRef>::from_iter(families.take(wire::RECENT_JOBS)))
            .map(async |id| {
                let job = self.explain(&id).await.ok()?;
                Some(if job.tasks.is_empty() {
                    job
                } else {
                    wire::Job { id: id.to_string(), ..job }
                })
            });
        Ok(explained.buffered(2).filter_map(std::future::ready).collect().await)
    }

    /// For the runs of an array, the tasks that failed, and how many more have than were read.
    async fn failed_tasks(&self, runs: &[JobDetails]) -> (Vec<JobRecord>, usize) {
        let mut tasks = Vec::from_iter(runs.iter().filter(|run| run.array_task().is_some()));
        tasks.sort_by_key(|run| Reverse(run.status.attempt));
        tasks.dedup_by_key(|run| run.status.attempt.id);
        let is_array = tasks.len() > 1;
        let mut failed = Vec::from_iter(
            tasks.into_iter().filter(|it| is_array && it.status.state.is_failure()).cloned(),
        );
        let unread = failed.drain(MAX_TASKS.min(failed.len())..).count();
        self.note_steps(&mut failed).await;
        let reading = |job: &JobDetails| Reading {
            job: job.clone().into(),
            extent: Extent::Whole { max_bytes: TASK_BYTES },
        };
        let readouts =
            self.outputs.read(self.rules.site(), failed.iter().map(reading).collect()).await;
        let records = failed.into_iter().zip(readouts).map(|(job, it)| record(job, it, self.rules));
        (records.collect(), unread)
    }

    /// Without accounting, only the batch script's own output is read.
    async fn note_steps(&self, jobs: &mut [JobDetails]) {
        let ids = Vec::from_iter(
            jobs.iter().filter(|job| job.batch.is_some()).map(|job| JobRef::from(&job.status)),
        );
        if !ids.is_empty()
            && let Ok(steps) = self.slurm.step_outputs(None, &ids).await
        {
            jobs.iter_mut().for_each(|job| job.note_steps(&steps));
        }
    }

    /// The component that cannot get its nodes as things are, which holds up all the others.
    async fn in_the_way(&self, parts: &[JobDetails]) -> Option<wire::Job> {
        let waiting = parts.iter().filter(|part| part.status.state == JobState::Pending);
        let mut waiting = waiting.peekable();
        waiting.peek()?;
        let queue = self.slurm.queue().await.ok()?;
        let stuck = waiting.find(|part| {
            let wait = pending::explain(part, &queue, Timestamp::now());
            wait.lacks_nodes || wait.never.is_some()
        });
        Some(self.one_run(stuck?.clone(), 0).await)
    }

    /// A later component of a heterogeneous job waits for nodes of its own, and shares the script's fate.
    async fn component(&self, part: JobDetails) -> Result<wire::Job, Fault> {
        let whole = part.part_of().filter(|_| !part.nodes.is_empty());
        let mut shown = self.one_run(JobDetails { batch: None, ..part.clone() }, 0).await;
        if let Some(whole) = whole {
            let of_all = Box::pin(self.explain(&whole)).await?;
            let note = format!(
                "It is a component of job {whole}. The output and the cause are those of the whole job."
            );
            let wire::Job { id, state, nodes, .. } = shown;
            let summary = of_all.summary.replacen(&format!("job {whole}"), &format!("job {id}"), 1);
            shown = wire::Job { id, state, nodes, summary, notes: vec![note], ..of_all };
        }
        Ok(shown)
    }

    async fn one_run(&self, mut job: JobDetails, max_bytes: u64) -> wire::Job {
        let now = Timestamp::now();
        let show = |record: &JobRecord| wire::Job::new(record, summary(record), Audience::Trusted);
        let unstarted = |job: JobDetails| {
            // A comment stays after a job is released, and then explains nothing.
            let is_stopped = job.is_held || job.status.state.has_ended();
            let diagnosis = is_stopped.then(|| comment::diagnose(&job, self.rules));
            show(&JobRecord { diagnosis: diagnosis.unwrap_or_default(), ..job.into() })
        };
        if job.status.state == JobState::Pending {
            let queue = self.slurm.queue().await;
            let wait = pending::explain(&job, queue.as_ref().unwrap_or(&Default::default()), now);
            let reason = job.reason.as_ref().map_or("None", |reason| reason.reveal()).to_owned();
            return wire::Job {
                pending: Some(wire::Pending::new(reason, wait)),
                notes: queue
                    .err()
                    .iter()
                    .map(|fault| format!("Its partition is unknown, since {fault}."))
                    .collect(),
                ..unstarted(job)
            };
        }
        let Some(start) = job.status.start.filter(|_| !job.nodes.is_empty()) else {
            let mut shown = unstarted(job.clone());
            let reason = job.reason.map(|reason| format!(" Slurm's reason: {}.", reason.reveal()));
            shown.notes.push(match job.restarts {
                Some(1..) => "It was requeued, and ended before it could start again.".to_owned(),
                _ => format!("It never started.{}", reason.unwrap_or_default()),
            });
            return shown;
        };

        if job.status.state == JobState::Configuring {
            return show(&job.into());
        }

        self.note_steps(std::slice::from_mut(&mut job)).await;
        let reading = Reading { job: job.clone().into(), extent: Extent::Whole { max_bytes } };
        let (mut readouts, faults) = futures::join!(
            self.outputs.read(self.rules.site(), vec![reading]),
            self.slurm.node_faults(&job.nodes, start)
        );
        let readout = readouts.pop().flatten();
        let faulty_nodes = faulty_nodes(&job, readout.as_ref(), self.slurm, None).await;
        let mut record = JobRecord { faulty_nodes, ..record(job, readout, self.rules) };
        let failed_step = self.failed_step(&record).await;
        self.excuse(&mut record).await;
        weigh_node_faults(&mut record, faults.as_deref().unwrap_or_default(), self.rules);
        let mut shown = show(&record);
        shown.notes.extend(failed_step.into_iter().chain(auto_resumes(&record.diagnosis)));
        shown.notes.extend(notes(&record, self.limits, now));
        shown.notes.extend(
            faults.err().map(|fault| format!("Its nodes' faults are unknown, since {fault}.")),
        );
        shown
    }

    async fn failed_step(&self, record: &JobRecord) -> Option<String> {
        let status = Some(&record.job.status).filter(|it| it.state == JobState::Completed)?;
        failed_step(record, &self.slurm.failed_steps(&status.into()).await.unwrap_or_default())
    }

    /// Sets aside the findings that the job's state and request show not to matter.
    async fn excuse(&self, JobRecord { job, diagnosis, .. }: &mut JobRecord) {
        let is_on_cpu = diagnosis.findings.iter().any(|clue| clue.cause == Cause::GpuUnavailable);
        if is_on_cpu
            && !job.request.any_gpu
            && self.slurm.queue().await.is_ok_and(|queue| queue.schedules_gpus())
        {
            excuse_the_cpu(diagnosis);
        }
        let is_over = job.status.state == JobState::Completed;
        let survived = diagnosis
            .findings
            .extract_if(.., |clue| is_over && clue.cause != Cause::GpuUnavailable);
        diagnosis.harmless.extend(survived);
    }
}
