//! A job's record as the API gives it.

use headwarden_decide::facts::hangs::note_course;
use headwarden_decide::jobs::goodput::goodput;
use headwarden_decide::jobs::{Family, TaskCauses, auto_resumes, family, summary};
use headwarden_jobs::weigh_node_faults;
use headwarden_model::job::{Attempt, JobRecord, JobRef, Look, Rhythm, RunInBrief};
use headwarden_model::run::{Action, StepState};
use headwarden_wire::{self as wire, Audience};
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::queries::Queries;

const MAX_EARLIER_RUNS: usize = 100;

/// Enough to tell an array's commonest cause and its nodes, in a list that may have many arrays.
const TASKS_OF_AN_ENTRY: u32 = 200;

impl Queries {
    /// With a `uid`, another user's job is not found.
    pub async fn job(
        &self,
        id: &JobRef,
        uid: Option<u32>,
        audience: impl Fn(&JobRecord) -> Audience,
    ) -> Result<wire::Job> {
        self.job_with(id, uid, None, audience).await
    }

    /// A running job with a look that has just been taken, for the one who asked for it.
    pub async fn job_with_look(
        &self,
        id: &JobRef,
        uid: Option<u32>,
        look: &Look,
    ) -> Result<wire::Job> {
        self.job_with(id, uid, Some(look), |_| Audience::Trusted).await
    }

    async fn job_with(
        &self,
        id: &JobRef,
        uid: Option<u32>,
        look: Option<&Look>,
        audience: impl Fn(&JobRecord) -> Audience,
    ) -> Result<wire::Job> {
        let unknown = || {
            Error::NotFound(match look {
                Some(_) => format!("job {id} is not on record yet; try again in a moment"),
                None => format!(
                    "job {id} is not on record: it has not started, it ran before the daemon did, or Slurm hides it from you"
                ),
            })
        };
        let mut runs = self.store.job_runs(id, uid).await?;
        if let Some(whole) = id.whole().filter(|_| runs.is_empty()) {
            runs = self.store.job_runs(&whole, uid).await?;
        }
        let causes = self.task_causes(&runs, u32::MAX).await?;
        let mut family = family(runs, &causes, RunInBrief::clone).ok_or_else(unknown)?;
        let mut chosen = self.store.job_record(family.chosen.attempt).await?.ok_or_else(unknown)?;
        // A fault can come to light after the job was recorded.
        let faults = self.sources.node_faults(&chosen.job).await?;
        weigh_node_faults(&mut chosen, &faults, &self.sources.rules());
        let show = |record: &JobRecord, look| {
            let mut shown = self.show_job_with(record, look, audience(record));
            if audience(record) == Audience::Trusted {
                shown.training = self.training(record);
                shown.notes.extend(self.kept_output(record.job.status.attempt));
            }
            shown
        };
        let mut job = show(&chosen, look);
        job.notes.extend(family.keep_earlier(MAX_EARLIER_RUNS));
        for run in &family.earlier {
            let record = self.store.job_record(run.attempt).await?;
            job.earlier_runs.extend(record.map(|record| show(&record, None)));
        }
        Ok(wire::Job { tasks: family.tasks, task_causes: family.causes, ..job })
    }

    /// A record as an entry in the list of jobs, where a task stands for its whole array.
    pub async fn job_or_array(&self, record: &JobRecord, audience: Audience) -> Result<wire::Job> {
        let Some((array, _)) = record.job.array_task() else {
            return Ok(self.show_job(record, audience));
        };
        let uid = record.job.status.user.uid;
        let runs = self.store.job_runs(&array.into(), Some(uid)).await?;
        let causes = self.task_causes(&runs, TASKS_OF_AN_ENTRY).await?;
        let family = family(runs, &causes, RunInBrief::clone);
        let Some(Family { chosen, tasks, .. }) = family.filter(|it| !it.tasks.is_empty()) else {
            return Ok(self.show_job(record, audience));
        };
        // In a list of failures, the entry must be one even if other tasks still run.
        let is_better = chosen.state.is_failure() || !record.job.status.state.is_failure();
        let chosen = self.store.job_record(chosen.attempt).await?.filter(|_| is_better);
        let shown = self.show_job(chosen.as_ref().unwrap_or(record), audience);
        let nodes = self.store.task_nodes(array, uid, TASKS_OF_AN_ENTRY).await?;
        let nodes = nodes.iter().map(ToString::to_string).collect();
        Ok(wire::Job { id: array.to_string(), tasks, nodes, ..shown })
    }

    /// Where a restart of the last day has put this attempt's output.
    fn kept_output(&self, attempt: Attempt) -> Option<String> {
        let world = self.world.get();
        let mut steps = world.runs.iter().flat_map(|run| run.plan.steps.iter().zip(&run.journal));
        let (_, done) = steps.find(|(step, done)| {
            step.action == Action::KeepOutput { attempt } && done.state == StepState::Succeeded
        })?;
        Some(format!("Its output: {}", done.output.as_ref()?.reveal()))
    }

    fn training(&self, record: &JobRecord) -> Option<wire::Training> {
        let world = self.world.get();
        let followed = world.job_output.last().and_then(|all| all.get(&record.job.status.attempt));
        let rhythm = record.rhythm.as_ref().or(followed.map(|it| &it.rhythm))?;
        (rhythm.lines >= Rhythm::ESTABLISHED).then(|| rhythm.into())
    }

    /// There are none unless the runs are of several tasks, and one has failed.
    async fn task_causes(&self, runs: &[RunInBrief], most: u32) -> Result<TaskCauses> {
        let is_an_array = runs.iter().any(|run| run.attempt.id != runs[0].attempt.id);
        let failed = runs.iter().filter(|run| is_an_array && run.state.is_failure());
        let Some(latest) = failed.map(|run| run.attempt).max_by_key(|it| it.submitted) else {
            return Ok(TaskCauses::new());
        };
        let job = self.store.job_record(latest).await?.map(|it| it.job);
        Ok(match job.and_then(|job| Some((job.array_task()?.0, job.status.user.uid))) {
            Some((array, uid)) => self.store.task_causes(array, uid, most).await?,
            None => TaskCauses::new(),
        })
    }

    /// The ids of the jobs that this user has running.
    pub fn running_jobs_of(&self, uid: u32) -> Vec<String> {
        let world = self.world.get();
        let jobs = world.job_history.last().into_iter().flatten().map(|job| job.status);
        jobs.filter(|job| job.user.uid == uid).map(|job| job.attempt.id.to_string()).collect()
    }

    pub fn show_job(&self, record: &JobRecord, audience: Audience) -> wire::Job {
        self.show_job_with(record, None, audience)
    }

    fn show_job_with(
        &self,
        record: &JobRecord,
        look: Option<&Look>,
        audience: Audience,
    ) -> wire::Job {
        let mut record = record.clone();
        let world = self.world.get();
        let progress =
            world.job_output.last().and_then(|output| output.get(&record.job.status.attempt));
        if let Some(progress) = progress.filter(|_| !record.job.status.state.has_ended()) {
            record.output.clone_from(&progress.files);
            record.diagnosis.findings.extend(progress.cpu_fallback.clone());
        }
        if !record.job.status.state.has_ended() {
            note_course(&world, &mut record, look);
        }
        let mut shown = wire::Job::new(&record, summary(&record), audience);
        shown.gpu_hours = Some(goodput(&record, Timestamp::MIN..world.now).into());
        shown.notes.extend(auto_resumes(&record.diagnosis));
        shown
    }
}
