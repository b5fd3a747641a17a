//! Processes that are stuck in the kernel, or that an ended job has left behind.

use headwarden_model::Cause::{GpuUnavailable, SlurmKillTaskFailed};
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{ProbeFinding, Weight};

use super::gpus::address;
use super::{Reading, Seen};
use crate::sections::Status;

const WHAT: &str = "the look at its processes";

struct Process<'a> {
    pid: &'a str,
    seconds: i64,
    /// By its environment, which its user can set.
    job: Option<u64>,
    is_stuck: bool,
    name: &'a str,
}

impl<'a> Process<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let [pid, seconds, job, state, name] =
            Vec::from_iter(line.splitn(5, ' ')).try_into().ok()?;
        Some(Self {
            pid,
            seconds: seconds.parse().ok()?,
            job: job.parse().ok(),
            is_stuck: state == "stuck",
            name,
        })
    }

    /// It was there when Slurm's jobs were listed, so a job that it belonged to would have been among them.
    fn predates_the_list(&self, seen: &Seen) -> bool {
        self.seconds > seen.context.listed_ago.as_secs()
    }

    fn is_left_over(&self, seen: &Seen) -> bool {
        self.predates_the_list(seen)
            && self.job.is_some_and(|job| !seen.context.jobs.contains(&job))
    }

    fn describe(&self) -> String {
        let of_job = self.job.map(|job| format!(" of job {job}")).unwrap_or_default();
        format!("process {} ({}){of_job}", self.pid, self.name)
    }
}

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    let Some(section) = reading.whole(seen, "processes", SlurmKillTaskFailed, WHAT) else { return };
    let Some(all) =
        section.lines.iter().map(|line| Process::parse(line)).collect::<Option<Vec<_>>>()
    else {
        return reading.cannot_tell(section, SlurmKillTaskFailed, WHAT);
    };
    for (is_left_over, is_stuck, weight, rule, summary) in [
        (
            true,
            true,
            Weight::Fail,
            "left-over-and-stuck",
            "a process of an ended job is stuck in the kernel",
        ),
        (true, false, Weight::Note, "left-over-process", "a process of an ended job still runs"),
        (false, true, Weight::Note, "stuck-process", "a process is waiting in the kernel"),
    ] {
        let these = all
            .iter()
            .filter(|it| (it.is_left_over(seen), it.is_stuck) == (is_left_over, is_stuck));
        let lines = Vec::from_iter(these.map(Process::describe));
        if !lines.is_empty() {
            let finding = ProbeFinding::new(weight, SlurmKillTaskFailed, rule, summary);
            let remedy = (weight == Weight::Fail).then_some(Remedy::Reboot);
            reading.add(ProbeFinding { remedy, ..finding.quoting(lines.join("\n")) });
        }
    }
    if seen.is_idle() && seen.sections.get("gpus").status == Status::Exit(0) {
        judge_gpu_users(seen, &all, reading);
    }
}

fn judge_gpu_users(seen: &Seen, all: &[Process], reading: &mut Reading) {
    let Some(section) =
        reading.whole(seen, "gpu-users", GpuUnavailable, "the list of the GPUs' processes")
    else {
        return;
    };
    let mut lines = Vec::new();
    for line in section
        .lines
        .iter()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("No running"))
    {
        let mut cells = line.split(", ");
        let (Some(pid), Some(gpu)) = (cells.next(), cells.next().and_then(address)) else {
            return reading.cannot_tell(section, GpuUnavailable, "the list of the GPUs' processes");
        };
        match all.iter().find(|it| it.pid == pid) {
            // The server of NVIDIA's MPS is meant to be there.
            Some(it) if it.name.starts_with("nvidia-cuda-mps") || !it.predates_the_list(seen) => {}
            Some(it) => lines.push(format!("{} is on GPU {gpu}", it.describe())),
            None => lines.push(format!("process {pid} is on GPU {gpu}")),
        }
    }
    if !lines.is_empty() {
        let summary = "a process holds a GPU, though the node has no job";
        reading
            .add(ProbeFinding::fail(GpuUnavailable, "gpu-held", summary).quoting(lines.join("\n")));
    }
}
