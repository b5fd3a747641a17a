//! Reads output in a process of its own, which first becomes the job's user.
//!
//! It takes one JSON request on standard input, and prints one line of JSON for each reading, so
//! that a path which hangs loses none of the answers before it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use headwarden_host::{Command, Processes, Turns, transient};
use headwarden_model::diagnosis::RuleFile;
use headwarden_model::job::{JobDetails, Keep, Outputs, Reading, Readout, User};
use headwarden_model::{Captured, Fault};
use rustix::process::{Gid, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use crate::keep::{keep, not_kept};
use crate::read::read_each;

/// As the first argument, it must lead to [`serve_as_helper`].
pub const HELPER_COMMAND: &str = "read-job-output";

const TIMEOUT: Duration = Duration::from_secs(20);
const USERS_AT_ONCE: usize = 2;

/// A hung mount keeps a process for each of at most this many users.
const MAX_PROCESSES: usize = 16;

#[derive(Serialize, Deserialize)]
struct Request {
    user: User,
    task: Task,
}

#[derive(Serialize, Deserialize)]
enum Task {
    Read { site_rules: Vec<RuleFile>, readings: Vec<Reading> },
    Keep(Box<JobDetails>, Keep),
}

pub struct Helper {
    /// A user has one process at a time, and one that is stuck is not replaced until it exits.
    turns: Turns<u32>,
    processes: Arc<Semaphore>,
}

impl Default for Helper {
    fn default() -> Self {
        Self { turns: Turns::new(1), processes: Arc::new(Semaphore::new(MAX_PROCESSES)) }
    }
}

#[async_trait]
impl Outputs for Helper {
    async fn read(&self, site_rules: &[RuleFile], readings: Vec<Reading>) -> Vec<Option<Readout>> {
        let mut answers = vec![None; readings.len()];
        let mut by_user: BTreeMap<User, (Vec<usize>, Vec<Reading>)> = BTreeMap::new();
        for (place, reading) in readings.into_iter().enumerate() {
            let (places, readings) = by_user.entry(reading.job.status.user).or_default();
            places.push(place);
            readings.push(reading);
        }
        let asked = stream::iter(by_user).map(|(user, (places, readings))| async move {
            let request =
                Request { user, task: Task::Read { site_rules: site_rules.to_vec(), readings } };
            // This link still leads to the running program after an upgrade has replaced the file.
            let command = Command::new("/proc/self/exe", [HELPER_COMMAND], TIMEOUT);
            places.into_iter().zip(self.ask(command, &request).await.unwrap_or_default())
        });
        for (place, answer) in
            asked.buffer_unordered(USERS_AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten()
        {
            answers[place] = Some(answer);
        }
        answers
    }

    async fn keep(&self, job: &JobDetails, half: Keep) -> Result<Vec<Captured>, Fault> {
        let request = Request { user: job.status.user, task: Task::Keep(job.clone().into(), half) };
        // Our own unit may not write to users' directories.
        let program = format!("/proc/{}/exe", std::process::id());
        let unit = format!("headwarden-keep-output-{}", job.status.attempt.id);
        let command = transient::command(&unit, &[&program, HELPER_COMMAND], TIMEOUT);
        let answer = self.ask(command, &request).await.and_then(|mut answers| answers.pop());
        answer.unwrap_or_else(|| Err("its file system gave no answer".to_owned())).map_err(not_kept)
    }
}

impl Helper {
    async fn ask<T: DeserializeOwned>(
        &self,
        command: Command,
        request: &Request,
    ) -> Option<Vec<T>> {
        let turn = self.turns.take(request.user.uid, TIMEOUT).await?;
        let permits = (turn, self.processes.clone().try_acquire_owned().ok()?);

        let input = serde_json::to_vec(request).ok()?;
        let output = Processes.run_holding(command, &input, permits).await;
        let output =
            output.inspect_err(|fault| tracing::warn!("cannot read job output: {fault}")).ok()?;
        if !output.stderr.is_empty() {
            tracing::warn!(
                "reading the job output of uid {}: {:?}",
                request.user.uid,
                output.stderr.trim()
            );
        }
        Some(output.stdout.lines().map_while(|line| serde_json::from_str(line).ok()).collect())
    }
}

/// Must be called before the process has a second thread, which would keep root's rights.
pub fn serve_as_helper() -> io::Result<()> {
    let Request { user, task } = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    become_user(user)?;
    match task {
        Task::Read { site_rules, readings } => {
            read_each(site_rules, &readings).try_for_each(answer)
        }
        Task::Keep(job, half) => answer(keep(&job, half)),
    }
}

fn answer(value: impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(&value)?)
}

fn become_user(User { uid, gid }: User) -> io::Result<()> {
    if rustix::process::geteuid().as_raw() == uid {
        return Ok(());
    }
    // To the kernel, -1 means "leave it as it is".
    if uid == u32::MAX || gid == u32::MAX {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let groups = uzers::get_user_by_uid(uid).and_then(|user| groups_of(&user));
    let groups: Vec<_> = groups.into_iter().flatten().chain([gid]).map(Gid::from_raw).collect();
    let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
    set_thread_groups(&groups)?;
    set_thread_res_gid(gid, gid, gid)?;
    Ok(set_thread_res_uid(uid, uid, uid)?)
}

fn groups_of(user: &uzers::User) -> Option<Vec<u32>> {
    Some(user.groups()?.iter().map(uzers::Group::gid).collect())
}
