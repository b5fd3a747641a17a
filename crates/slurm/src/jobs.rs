//! Jobs, as squeue and sacct describe them.

use async_trait::async_trait;
use headwarden_model::{
    Attempt, Batch, Captured, Fault, JobDetails, JobRef, JobRequest, JobState, JobStatus,
    NodeFault, NodeSize, Queue, Scheduler, User, VariantArray, Version, amount, resources,
};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;

use crate::client::SlurmClient;
use crate::output::{end_mark, understood};
use crate::records::{Record, duration, gpus, records};

/// The same fields, by each command's names.
type StatusFields = [&'static str; 7];
const QUEUED: StatusFields =
    ["JobID", "SubmitTime", "State", "UserID", "GroupID", "StartTime", "EndTime"];
const ACCOUNTED: StatusFields = ["JobIDRaw", "Submit", "State", "UID", "GID", "Start", "End"];

const QUEUED_DETAILS: &str = "JobArrayID Name UserName Reason exit_code NodeList RestartCnt \
    TimeLimit Comment Partition Account QOS tres-alloc tres-per-node tres-per-job tres-per-task \
    tres-per-socket MinCpus MinMemory Feature ReqNodes Dependency Reservation BatchFlag BatchHost \
    WorkDir STDOUT STDERR";
const ACCOUNTED_DETAILS: &str = "JobID JobName User ExitCode NodeList Timelimit Comment Partition Account QOS ReqTRES WorkDir SubmitLine";

/// Slurm 24.05 added these.
const ACCOUNTED_PATHS: [&str; 2] = ["StdOut", "StdErr"];

const FAILURES: &str = "--state=failed,timeout,out_of_memory,node_fail,boot_fail,preempted,cancelled,requeued,deadline";

impl SlurmClient {
    async fn squeue<T>(
        &self,
        via: Option<&Version>,
        filter: &[&str],
        names: &[&'static str],
        read: impl Fn(&Record) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let end = end_mark()?;
        let format: Vec<_> = names.iter().map(|name| format!("{name}:{end}")).collect();
        let words = [&["squeue", "--noheader", "--all", "--states=all"], filter].concat();
        // Any user can see the arguments, and could put `end` in a comment before it is read.
        let output = self
            .ask_with(via, self.command(&words).env("SQUEUE_FORMAT2", format.join(",")))
            .await?;
        if output.stderr.contains("Invalid job id specified") {
            return Ok(Vec::new());
        }
        understood("squeue", output, |text| records(text, names, &end)?.iter().map(read).collect())
    }

    async fn sacct<T>(
        &self,
        via: Option<&Version>,
        filter: &[&str],
        names: &[&'static str],
        read: impl Fn(&Record) -> Option<T>,
    ) -> Result<Vec<T>, Fault> {
        let end = end_mark()?;
        let (delimiter, format) =
            (format!("--delimiter={end}"), format!("--format={}", names.join(",")));
        let always =
            ["sacct", "--noheader", "--parsable", "--allusers", "--allocations", "--duplicates"];
        let words = [&always[..], &[&delimiter, &format], filter].concat();
        let output = self.ask_with(via, self.command(&words)).await?;
        understood("sacct", output, |text| records(text, names, &end)?.iter().map(read).collect())
    }
}

fn only(jobs: &[JobRef]) -> String {
    format!("--jobs={}", jobs.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}

/// Slurm reads a date in its own time zone, which need not be ours.
pub(crate) fn relative(time: Timestamp) -> String {
    format!("now-{}", Timestamp::now().duration_since(time).as_secs().max(0))
}

#[async_trait]
impl Scheduler for SlurmClient {
    async fn job_states(&self, via: Option<&Version>) -> Result<Vec<JobStatus>, Fault> {
        self.squeue(via, &[], &QUEUED, |record| status(record, QUEUED)).await
    }

    async fn accounted_failures(
        &self,
        via: Option<&Version>,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<JobStatus>, Fault> {
        let (from, to) =
            (format!("--starttime={}", relative(from)), format!("--endtime={}", relative(to)));
        self.sacct(via, &[FAILURES, &from, &to], &ACCOUNTED, |record| status(record, ACCOUNTED))
            .await
    }

    async fn job_details(
        &self,
        via: Option<&Version>,
        jobs: &[JobRef],
    ) -> Result<Vec<JobDetails>, Fault> {
        let names: Vec<_> = QUEUED.into_iter().chain(QUEUED_DETAILS.split(' ')).collect();
        self.squeue(via, &[&only(jobs)], &names, queued).await
    }

    async fn accounted_details(
        &self,
        via: Option<&Version>,
        jobs: &[JobRef],
    ) -> Result<Vec<JobDetails>, Fault> {
        let names: Vec<_> = ACCOUNTED.into_iter().chain(ACCOUNTED_DETAILS.split(' ')).collect();
        let with_paths = [&names[..], &ACCOUNTED_PATHS].concat();
        match self.sacct(via, &[&only(jobs)], &with_paths, accounted).await {
            Err(fault) if fault.in_full().contains("Invalid field") => {
                self.sacct(via, &[&only(jobs)], &names, accounted).await
            }
            answer => answer,
        }
    }

    async fn queue(&self) -> Result<Queue, Fault> {
        self.read_queue().await
    }

    async fn node_faults(&self, nodes: &str, from: Timestamp) -> Result<Vec<NodeFault>, Fault> {
        self.read_node_faults(nodes, from).await
    }
}

fn status(
    record: &Record,
    [id, submit, state, uid, gid, start, end]: StatusFields,
) -> Option<JobStatus> {
    let state = record.text(state)?.split(' ').next()?;
    let known = JobState::VARIANTS.iter().copied().find(|known| known.in_capitals() == state);
    let waits = ["REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING"].contains(&state);
    Some(JobStatus {
        attempt: Attempt { id: record.number(id)?, submitted: record.time(submit)? },
        state: known.unwrap_or(if waits { JobState::Pending } else { JobState::Other }),
        user: User { uid: record.number(uid)?, gid: record.number(gid)? },
        start: record.time(start),
        end: record.time(end),
    })
}

/// The code and the signal. The squeue of Slurm 22.05 prints them as one wait status.
fn exit(text: &str) -> (u32, u32) {
    match (text.split_once(':'), text.parse::<u16>()) {
        (Some((code, signal)), _) => (code.parse().unwrap_or(0), signal.parse().unwrap_or(0)),
        (None, Ok(status)) => ((status >> 8).into(), (status & 0x7f).into()),
        (None, Err(_)) => (0, 0),
    }
}

fn request(record: &Record, total: &str) -> JobRequest {
    let total = resources(record.raw(total));
    let others = ["tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket"];
    let captured = |name| record.text(name).map(Captured::new);
    let required = hostlist::expand(record.text("ReqNodes").unwrap_or_default());
    JobRequest {
        partitions: record.raw("Partition").split_terminator(',').map(str::to_owned).collect(),
        account: record.text("Account").map(str::to_owned),
        qos: record.text("QOS").map(str::to_owned),
        any_gpu: total.keys().any(|name| name.starts_with("gres/gpu"))
            || others.iter().any(|name| gpus(record.raw(name)) > 0),
        total,
        each_node: NodeSize {
            cpus: record.number("MinCpus").unwrap_or(0),
            memory_mib: amount(record.raw("MinMemory")).unwrap_or(0),
            gpus: gpus(record.raw("tres-per-node")),
        },
        features: captured("Feature"),
        required_nodes: required.unwrap_or_default().into_iter().map(Into::into).collect(),
        dependency: captured("Dependency"),
        reservation: captured("Reservation"),
    }
}

fn queued(record: &Record) -> Option<JobDetails> {
    let (exit_code, signal) = exit(record.raw("exit_code"));
    let path = |name| record.text(name).map(Captured::whole);
    Some(JobDetails {
        status: status(record, QUEUED)?,
        label: record.text("JobArrayID")?.to_owned(),
        name: Captured::whole(record.raw("Name")),
        user_name: record.raw("UserName").to_owned(),
        reason: record.text("Reason").map(Captured::new),
        exit_code,
        signal,
        nodes: record.text("NodeList").unwrap_or_default().to_owned(),
        restarts: record.number("RestartCnt"),
        time_limit: duration(record.raw("TimeLimit")),
        comment: record.text("Comment").map(Captured::new),
        request: request(record, "tres-alloc"),
        batch: (record.raw("BatchFlag") != "0").then(|| Batch {
            host: record.text("BatchHost").map(Into::into),
            work_dir: Captured::whole(record.raw("WorkDir")),
            stdout: path("STDOUT"),
            stderr: path("STDERR"),
            is_guess: false,
        }),
    })
}

fn accounted(record: &Record) -> Option<JobDetails> {
    let (exit_code, signal) = exit(record.raw("ExitCode"));
    let nodes = record.text("NodeList").unwrap_or_default();
    let line: Vec<_> = record.raw("SubmitLine").split(' ').collect();
    let is_guess = record.text("StdOut").is_none();
    let is_interactive = ["srun", "salloc"].iter().any(|program| line[0].ends_with(program));
    let path = |field, short, long| {
        (if is_guess { option(&line, short, long) } else { record.text(field) })
            .map(Captured::whole)
    };
    Some(JobDetails {
        status: status(record, ACCOUNTED)?,
        label: record.text("JobID")?.to_owned(),
        name: Captured::whole(record.raw("JobName")),
        user_name: record.raw("User").to_owned(),
        reason: None,
        exit_code,
        signal,
        nodes: nodes.to_owned(),
        restarts: None,
        time_limit: duration(record.raw("Timelimit")),
        comment: record.text("Comment").map(Captured::new),
        request: request(record, "ReqTRES"),
        batch: (!is_interactive).then(|| Batch {
            host: hostlist::expand(nodes)
                .ok()
                .and_then(|nodes| Some(nodes.into_iter().next()?.into())),
            work_dir: Captured::whole(record.raw("WorkDir")),
            stdout: path("StdOut", "-o", "--output"),
            stderr: path("StdErr", "-e", "--error"),
            is_guess,
        }),
    })
}

/// The value of an option on a command line.
fn option<'a>(line: &[&'a str], short: &str, long: &str) -> Option<&'a str> {
    line.iter().enumerate().find_map(|(at, word)| {
        let attached = word.strip_prefix(long).or_else(|| word.strip_prefix(short))?;
        match attached.strip_prefix('=').unwrap_or(attached) {
            "" => line.get(at + 1).copied(),
            value => Some(value),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exit_is_read_in_each_versions_spelling() {
        assert_eq!(
            ["3:0", "0:9", "768", "9", "-2"].map(exit),
            [(3, 0), (0, 9), (3, 0), (0, 9), (0, 0)]
        );
    }

    #[test]
    fn older_accounting_gives_the_paths_that_were_on_the_command_line() {
        let names: Vec<_> = ACCOUNTED.into_iter().chain(ACCOUNTED_DETAILS.split(' ')).collect();
        let row = "7|100|CANCELLED by 0|1000|1001|110|120|5_2|a|ann|0:15|n[3-4]|01:00:00||dev||normal|\
            cpu=2,gres/gpu=2,mem=1.5G|/fsx|sbatch -olog-%j --error=err -N 2 run.sh|\n";
        let job = accounted(&records(row, &names, "|").unwrap()[0]).unwrap();
        assert_eq!(
            (job.status.state, job.array_task(), job.signal),
            (JobState::Cancelled, Some((5, 2)), 15)
        );
        assert_eq!((job.request.total["mem"], job.request.any_gpu), (1536, true));
        let Batch { host, stdout, stderr, is_guess, .. } = job.batch.unwrap();
        assert_eq!((stdout.unwrap().reveal(), stderr.unwrap().reveal()), ("log-%j", "err"));
        assert_eq!((host, is_guess), (Some("n3".into()), true));
    }
}
