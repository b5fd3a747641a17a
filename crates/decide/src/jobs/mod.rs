//! What to say of a job, and which of its runs and tasks to say it of.

pub mod goodput;
pub mod hang;
pub mod pending;
pub mod rhythm;
pub mod tasks;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use headwarden_model::Cause;
use headwarden_model::conf::Version;
use headwarden_model::diagnosis::{Clue, Diagnosis};
use headwarden_model::job::{JobDetails, JobLimits, JobRecord, JobState, RunInBrief};
use jiff::{SignedDuration, Timestamp};

use crate::words::{count, list, span};

/// In a job's `--comment`: `headwarden:stall=off`, or a time such as `headwarden:stall=2h`.
const STALL_OPTION: &str = "headwarden:stall=";

pub const RESTART_OPTION: &str = "headwarden:restart";

/// The runs and tasks that go by one id.
pub struct Family<T> {
    /// The one to explain: the first task that failed of the commonest cause, or else that runs, or else that waits.
    pub chosen: T,
    /// The runs that it had before it was requeued, oldest first.
    pub earlier: Vec<T>,
    /// How many tasks are in each state, if there are several.
    pub tasks: BTreeMap<JobState, u64>,
    /// How many of them have failed of each cause.
    pub causes: BTreeMap<String, u64>,
}

/// What each task of an array has failed of, by the task's own id.
pub type TaskCauses = BTreeMap<u64, String>;

/// Where a run is given twice, the first is kept.
pub fn family<T>(
    runs: Vec<T>,
    causes: &TaskCauses,
    in_brief: impl Fn(&T) -> RunInBrief,
) -> Option<Family<T>> {
    let mut counts = BTreeMap::new();
    causes.values().for_each(|cause| *counts.entry(cause.clone()).or_default() += 1);
    let mut by_task: BTreeMap<u64, BTreeMap<Timestamp, T>> = BTreeMap::new();
    for run in runs {
        let attempt = in_brief(&run).attempt;
        by_task.entry(attempt.id).or_default().entry(attempt.submitted).or_insert(run);
    }
    let mut tasks = BTreeMap::new();
    let latest = by_task.into_values().filter_map(|mut runs| Some((runs.pop_last()?.1, runs)));
    let (chosen, earlier) = latest.min_by_key(|(run, _)| {
        let RunInBrief { attempt, label, state } = in_brief(run);
        *tasks.entry(state).or_default() += task_count(&label);
        let interest = match state {
            JobState::Completed => 4,
            JobState::Cancelled => 3,
            JobState::Pending => 2,
            state => u8::from(!state.is_failure()),
        };
        let index = label.split_once('_').and_then(|(_, index)| index.parse::<u32>().ok());
        (interest, Reverse(causes.get(&attempt.id).map(|cause| counts[cause])), index, attempt)
    })?;
    if tasks.values().sum::<u64>() == 1 {
        tasks.clear();
    }
    Some(Family { chosen, earlier: earlier.into_values().collect(), tasks, causes: counts })
}

impl<T> Family<T> {
    /// A job can be requeued for weeks. Returns a note on the runs that this leaves out.
    pub fn keep_earlier(&mut self, most: usize) -> Option<String> {
        let left_out = self.earlier.drain(..self.earlier.len().saturating_sub(most)).count();
        (left_out > 0).then(|| format!("It had {} before those shown.", count(left_out, "run")))
    }
}

/// Accounting says only that a node failed, of a run that the controller could not launch. The
/// reason is with the job that the controller then requeued and held, if that is among `queued`.
pub fn trace_hold(run: &mut JobDetails, queued: &[JobDetails]) {
    // A requeued job waits for two minutes, so no run but the last can have ended this recently.
    const JUST_BEFORE: std::ops::Range<i64> = 0..100;
    let Some(end) = run.status.end.filter(|_| run.status.state == JobState::NodeFail) else {
        return;
    };
    let follows = |held: &&JobDetails| {
        let next = held.status.attempt;
        next.id == run.status.attempt.id
            && JUST_BEFORE.contains(&next.submitted.duration_since(end).as_secs())
    };
    if let Some(held) = queued.iter().filter(|job| job.lacks_credential()).find(follows) {
        (run.launch_failed, run.system_comment) = (true, held.system_comment.clone());
    }
}

/// Tasks that have not started share one record, with a label such as `12_[3-9:2,20%4]`.
fn task_count(label: &str) -> u64 {
    let Some((_, list)) = label.split_once('[') else { return 1 };
    let count = |range: &str| {
        let numbers: Vec<u64> = range.split(['-', ':']).filter_map(|n| n.parse().ok()).collect();
        match numbers[..] {
            [first, last] => last.saturating_sub(first) + 1,
            [first, last, step] => last.saturating_sub(first) / step.max(1) + 1,
            _ => 1,
        }
    };
    list.split([']', '%']).next().unwrap_or_default().split(',').map(count).sum()
}

/// One line on a job's state, in our own words only.
pub fn summary(JobRecord { job, diagnosis, .. }: &JobRecord) -> String {
    let status = job.status;
    let ran =
        status.start.zip(status.end).filter(|_| status.state.has_ended() && !job.nodes.is_empty());
    let ran = ran.filter(|_| !job.launch_failed);
    let after = ran.map(|(start, end)| format!(" after {}", span(end.duration_since(start))));
    let what = match status.state {
        _ if job.launch_failed => "could not be launched",
        JobState::Pending if job.is_held => "is held",
        JobState::Pending => "is waiting",
        JobState::Configuring => "is waiting for its nodes to boot",
        JobState::Running | JobState::Other => "is running",
        JobState::Suspended => "is suspended",
        JobState::Completing => "is ending, and its processes or epilog have not all finished",
        JobState::Completed => "completed",
        JobState::Failed => "failed",
        JobState::Cancelled => "was cancelled",
        JobState::Timeout => "timed out",
        JobState::OutOfMemory => "ran out of memory",
        JobState::NodeFail => "lost a node",
        JobState::BootFail => "lost a node that did not boot",
        JobState::Preempted => "was preempted",
        JobState::Deadline => "missed its deadline",
        JobState::Requeued => "was requeued",
        JobState::Vanished => "ended or was requeued",
    };
    let cause = diagnosis.findings.first().filter(|_| status.state.is_failure());
    let cause = cause.map(|clue| format!(": {} ({})", clue.summary.general, clue.cause));
    // Slurm gives the number of a user whom it cannot look up.
    let is_number = job.user_name.parse::<u32>().is_ok();
    let owner = format!("{}{}", if is_number { "user " } else { "" }, job.user_name);
    format!(
        "job {} of {} {what}{}{}",
        job.label,
        owner,
        after.unwrap_or_default(),
        cause.unwrap_or_default()
    )
}

/// A batch script ends as its last command does, whatever became of those before it.
/// `failed` has the steps of srun that accounting knows to have failed.
pub fn failed_step(JobRecord { diagnosis, .. }: &JobRecord, failed: &[String]) -> Option<String> {
    let earlier = diagnosis.harmless.iter().filter(|clue| clue.outlived);
    let is_sure = !failed.is_empty()
        || earlier.clone().chain(&diagnosis.findings).any(|clue| clue.rule == "launcher-failed");
    let mut clues = diagnosis.findings.iter().chain(earlier.filter(|_| is_sure));
    let mut clue = clues.find(|clue| clue.cause != Cause::GpuUnavailable).cloned();
    clue.iter_mut().filter(|_| !is_sure).for_each(Clue::reword_as_survived);
    let error = clue.as_ref().and_then(|clue| {
        let quote = clue.evidence.first()?;
        let line = quote.line.map(|line| format!(":{line}")).unwrap_or_default();
        Some(format!(": {} ({}{line})", clue.summary.specific.reveal(), quote.file.reveal()))
    });
    let what = match failed {
        // Scripts end their own monitors and servers this way.
        [] if !is_sure && clue?.rule == "step-cancelled" => {
            "a step did not run to its end".to_owned()
        }
        // A program may print an exception that it has caught, just as it does one that it dies of.
        [] if !is_sure => error.as_ref().map(|_| "its output has an error".to_owned())?,
        [] => "a step of it failed".to_owned(),
        [step] => format!("its step {step} failed"),
        [first, ..] => format!("{} of its steps failed, first {first}", failed.len()),
    };
    Some(format!("Its script exited with 0, but {what}{}.", error.unwrap_or_default()))
}

/// What HyperPod's auto-resume says in a job's output of having restarted it.
pub fn auto_resumes(diagnosis: &Diagnosis) -> impl Iterator<Item = String> {
    let clues = diagnosis.harmless.iter().filter(|clue| clue.rule.starts_with("auto-resume-"));
    clues.map(|clue| {
        let lines = list(clue.evidence.iter().filter_map(|quote| quote.line));
        let place =
            if lines.is_empty() { lines } else { format!(", at line {lines} of its output") };
        let times = count(usize::try_from(clue.count).unwrap_or(usize::MAX), "time");
        format!("{} ({times}{place}).", clue.summary.general)
    })
}

/// What the owner of a running job should know, from one look at it.
pub fn notes(
    JobRecord { job, output, .. }: &JobRecord,
    limits: JobLimits,
    now: Timestamp,
) -> Vec<String> {
    let written = output.iter().filter_map(|file| Some(file.state.ok()?.modified)).max();
    let silence =
        written.filter(|_| job.status.state == JobState::Running).map(|at| now.duration_since(at));
    let stalled = silence.filter(|silence| patience(job, limits).is_some_and(|allowed| *silence > allowed)).map(|silence| {
        format!("It has written nothing for {}. If it should have, \"headwarden job {} --look\" on the head node takes a new look at its ranks.", span(silence), job.label)
    });
    let near = is_near_its_limit(job, limits, now)
        .then(|| "It is about to reach its time limit. Have it write a checkpoint now.".to_owned());
    stalled.into_iter().chain(near).collect()
}

/// Where Slurm does not schedule GPUs, a job has those of its nodes without asking.
pub fn expects_a_gpu(job: &JobDetails, schedules_gpus: bool) -> bool {
    job.request.any_gpu || !schedules_gpus
}

pub fn schedules_gpus(conf: &Version) -> bool {
    conf.config.get("GresTypes").is_some_and(|types| types.split(',').any(|name| name == "gpu"))
}

/// A job that was given no GPU is right to do without one.
pub fn excuse_the_cpu(diagnosis: &mut Diagnosis) {
    // A program that dies for want of one says so with an exception.
    let is_fatal =
        |clue: &Clue| clue.evidence.iter().any(|quote| quote.text.reveal().contains("Error: "));
    let excused = diagnosis
        .findings
        .extract_if(.., |clue| clue.cause == Cause::GpuUnavailable && !is_fatal(clue));
    diagnosis.harmless.extend(excused);
}

/// What follows the job's own `headwarden:stall=`.
fn own_patience(job: &JobDetails) -> Option<&str> {
    job.comment.as_ref()?.reveal().split_once(STALL_OPTION)?.1.split([' ', ',', ';']).next()
}

/// Whether its owner has agreed that it be requeued when it hangs.
pub fn consents_to_restart(job: &JobDetails) -> bool {
    job.comment
        .as_ref()
        .is_some_and(|it| it.reveal().split([' ', ',', ';']).any(|word| word == RESTART_OPTION))
}

/// How long its output may stop for. `None` if it has opted out.
pub fn patience(job: &JobDetails, limits: JobLimits) -> Option<SignedDuration> {
    let Some(length) = own_patience(job) else { return Some(limits.stalled_after) };
    let in_days = || headwarden_model::parse_span(length, SignedDuration::MAX).ok();
    // A slip in the unit must not switch the watch off.
    let slip =
        length.starts_with(|first| matches!(first, '1'..='9')).then_some(limits.stalled_after);
    length.parse().ok().or_else(in_days).or(slip).filter(SignedDuration::is_positive)
}

/// Whether a long job is within the warning time of its limit.
pub fn is_near_its_limit(job: &JobDetails, limits: JobLimits, now: Timestamp) -> bool {
    let run = job.status.start.zip(job.status.end).filter(|_| job.time_limit.is_some());
    job.status.state == JobState::Running
        && run.is_some_and(|(start, end)| {
            end.duration_since(start) >= limits.long && end.duration_since(now) < limits.warn_before
        })
}

#[cfg(test)]
mod tests {
    use headwarden_model::Captured;
    use headwarden_model::job::NO_CREDENTIAL;

    use super::*;

    fn run(id: u64, label: &str, state: JobState, submitted: i64) -> JobDetails {
        let mut job = JobDetails { label: label.into(), ..JobDetails::example(id, "/".as_ref()) };
        job.status.state = state;
        job.status.attempt.submitted = Timestamp::constant(submitted, 0);
        job
    }

    #[test]
    fn a_step_has_failed_if_accounting_says_so_though_it_printed_nothing() {
        let record = run(7, "7", JobState::Completed, 0).into();
        assert_eq!(failed_step(&record, &[]), None);
        let said = failed_step(&record, &["7.0".to_owned()]);
        assert_eq!(said.unwrap(), "Its script exited with 0, but its step 7.0 failed.");
    }

    #[test]
    fn a_hold_explains_only_the_run_that_ended_as_it_began() {
        let mut held = run(7, "7", JobState::Pending, 1000);
        held.system_comment = Some(Captured::new(NO_CREDENTIAL));
        for (id, end, expected) in [(7, 998, true), (7, 870, false), (8, 998, false)] {
            let mut earlier = run(id, "7", JobState::NodeFail, 0);
            earlier.status.end = Some(Timestamp::constant(end, 0));
            trace_hold(&mut earlier, std::slice::from_ref(&held));
            assert_eq!([earlier.launch_failed, earlier.lacks_credential()], [expected; 2]);
        }
    }

    #[test]
    fn an_array_is_explained_by_its_first_failure_of_the_commonest_cause_and_counted_whole() {
        let runs = vec![
            run(5, "5_[4-8:2,20%2]", JobState::Pending, 0),
            run(6, "5_1", JobState::Completed, 0),
            run(8, "5_3", JobState::Failed, 0),
            run(7, "5_2", JobState::Timeout, 9),
            run(7, "5_2", JobState::Running, 9),
            run(7, "5_2", JobState::NodeFail, 0),
        ];
        let causes = [(6, "gpu.oom"), (7, "job.time-limit"), (8, "gpu.oom")];
        let causes = causes.map(|(id, cause)| (id, cause.to_owned())).into();
        assert_eq!(family(runs.clone(), &causes, |job| job.into()).unwrap().chosen.label, "5_3");
        let Family { chosen, earlier, tasks, .. } =
            family(runs, &TaskCauses::new(), |job| job.into()).unwrap();
        assert_eq!((chosen.label.as_str(), chosen.status.state), ("5_2", JobState::Timeout));
        assert_eq!(
            earlier.iter().map(|run| run.status.state).collect::<Vec<_>>(),
            [JobState::NodeFail]
        );
        assert_eq!(tasks.into_values().collect::<Vec<_>>(), [4, 1, 1, 1]);
    }
}
