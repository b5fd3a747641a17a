//! The one place where a process is started.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use async_trait::async_trait;
use headwarden_model::Fault;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::text::read_bytes;
use crate::{Command, Exit, Output, Runner, Turns};

/// Many times what any of our commands prints for 32,768 nodes.
const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// A process that is stuck on a mount cannot be killed, and must not be joined by another at each poll.
const MOST_OF_A_KIND: usize = 4;

static RUNNING: Turns<Kind> = Turns::new(MOST_OF_A_KIND);

/// A program and its first words, which is enough to tell one source's commands from another's.
type Kind = (PathBuf, Vec<String>);

/// Whatever is to be kept until a process has really exited.
type Held = Box<dyn Send + Sync>;

/// Runs real processes.
pub struct Processes;

#[async_trait]
impl Runner for Processes {
    async fn run(&self, command: Command) -> Result<Output, Fault> {
        let turn = turn_for(&command).await?;
        let input = command.input.as_bytes();
        self.run_holding(command, input, turn).await
    }

    async fn memory_files(
        &self,
        command: Command,
        input: &str,
    ) -> Result<Vec<(String, Vec<u8>)>, Fault> {
        let mut process = Process::start(&command, Box::new(turn_for(&command).await?)).await?;
        let mut stdin = process.child.as_mut().and_then(|child| child.stdin.take());
        if let Some(stdin) = &mut stdin {
            // If it has already exited, its output says why.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        process
            .output(&command)
            .await
            .map_err(|error| cannot("read", &command, &error))?
            .checked(command.name())?;
        let fds = PathBuf::from(format!("/proc/{}/fd", process.id().unwrap_or_default()));
        memfds(&fds).map_err(|error| cannot("look into", &command, &error))
    }
}

impl Processes {
    /// Gives a command `input`, and keeps `held` until it has really exited.
    pub async fn run_holding(
        &self,
        command: Command,
        input: &[u8],
        held: impl Send + Sync + 'static,
    ) -> Result<Output, Fault> {
        let mut process = Process::start(&command, Box::new(held)).await?;
        if let Some(mut stdin) = process.child.as_mut().and_then(|child| child.stdin.take()) {
            let _ = timeout(command.timeout, stdin.write_all(input)).await;
        }
        process.output(&command).await.map_err(|error| cannot("read", &command, &error))
    }
}

/// Values are left out: an id, a time or an end mark would make each poll a kind of its own.
fn kind_of(command: &Command) -> Kind {
    if let Some(lane) = &command.lane {
        return (command.program.clone(), vec![lane.clone()]);
    }
    let names = command.args.iter().filter_map(|arg| arg.split('=').next());
    let words = names.filter(|name| name.chars().all(|c| c.is_ascii_alphabetic() || c == '-'));
    (command.program.clone(), words.take(5).map(str::to_owned).collect())
}

async fn turn_for(command: &Command) -> Result<impl Send + Sync + use<>, Fault> {
    let turn = RUNNING.take(kind_of(command), command.timeout).await;
    turn.ok_or_else(|| cannot("run", command, &"the earlier ones are stuck, as on a hung mount"))
}

fn memfds(fds: &Path) -> std::io::Result<Vec<(String, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(fds)? {
        let path = entry?.path();
        let target = std::fs::read_link(&path).unwrap_or_default();
        if let Some(name) = target.to_string_lossy().strip_prefix("/memfd:") {
            files.push((name.trim_end_matches(" (deleted)").to_owned(), read_bytes(&path)?.0));
        }
    }
    Ok(files)
}

fn cannot(verb: &str, command: &Command, error: &dyn std::fmt::Display) -> Fault {
    Fault::unreachable(format!("cannot {verb} {}: {error}", command.program.display()))
}

/// A child in a process group of its own. Dropping it before the child exits kills the group.
struct Process {
    /// `None` only once it is being dropped.
    child: Option<Child>,
    held: Option<Held>,
}

impl Process {
    async fn start(command: &Command, held: Held) -> Result<Self, Fault> {
        let mut process = tokio::process::Command::new(&command.program);
        let path =
            std::env::var_os("PATH").unwrap_or_else(|| "/usr/sbin:/usr/bin:/sbin:/bin".into());
        process.args(&command.args).env_clear().env("PATH", path).env("LC_ALL", "C");
        process.envs(command.env.iter().cloned()).process_group(0);
        if let Some(user) = command.user {
            process.uid(user.uid).gid(user.gid).current_dir("/");
        }
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Starting waits for the program to be read, and that may be from a hung mount.
        let started = tokio::task::spawn_blocking(move || {
            process.spawn().map(|child| Self { child: Some(child), held: Some(held) })
        });
        match timeout(command.timeout, started).await {
            Ok(Ok(started)) => started.map_err(|error| cannot("run", command, &error)),
            _ => Err(cannot("run", command, &"the file system does not answer")),
        }
    }

    /// A child that has been waited for has none, so a reused one is never signalled.
    fn id(&self) -> Option<u32> {
        self.child.as_ref()?.id()
    }

    async fn output(&mut self, command: &Command) -> std::io::Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let child = self.child.as_mut().ok_or(std::io::ErrorKind::NotFound)?;
        let finished = async {
            let (mut out_open, mut err_open) = (true, true);
            while out_open || err_open {
                tokio::select! {
                    more = pull(&mut child.stdout, &mut stdout), if out_open => out_open = more?,
                    more = pull(&mut child.stderr, &mut stderr), if err_open => err_open = more?,
                }
                if command.until.iter().any(|text| String::from_utf8_lossy(&stderr).contains(text))
                {
                    return Ok(Exit::Reached);
                }
            }
            child
                .wait()
                .await
                .map(|status| if status.success() { Exit::Success } else { Exit::Failure })
        };
        let exit = timeout(command.timeout, finished).await.unwrap_or(Ok(Exit::TimedOut))?;
        let [stdout, stderr] = [stdout, stderr].map(|bytes| {
            String::from_utf8(bytes)
                .unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into())
        });
        Ok(Output { exit, stdout, stderr })
    }
}

/// Reads what is there; `false` at the end.
async fn pull(
    pipe: &mut Option<impl AsyncRead + Unpin>,
    into: &mut Vec<u8>,
) -> std::io::Result<bool> {
    let Some(pipe) = pipe else { return Ok(false) };
    if into.len() > MAX_OUTPUT_BYTES {
        return Err(std::io::Error::other(format!(
            "it printed more than {} MiB",
            MAX_OUTPUT_BYTES >> 20
        )));
    }
    into.reserve(8192);
    Ok(pipe.read_buf(into).await? > 0)
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(pid) = self.id().and_then(|id| Pid::from_raw(id.cast_signed())) else { return };
        let _ = kill_process_group(pid, Signal::KILL);
        if let (Some(mut child), Ok(runtime)) = (self.child.take(), Handle::try_current()) {
            let held = self.held.take();
            runtime.spawn(async move {
                let _ = child.wait().await;
                drop(held);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn sh(script: &str) -> Command {
        Command::new("sh", ["-c", script], Duration::from_secs(60))
    }

    #[test]
    fn commands_that_differ_only_in_values_are_of_one_kind() {
        let kind = |args: &str| kind_of(&Command::new("slurm", args.split(' '), Duration::ZERO));
        assert_eq!(kind("--all --Format Reason:~0a~"), kind("--all --Format Reason:~ff~"));
        assert_eq!(kind("--starttime=now-5 --jobs 7"), kind("--starttime=now-9 --jobs 8,9"));
        assert_ne!(kind("--all --states=all"), kind("--all --format=%A"));
        assert_ne!(kind("show config"), kind("show reservation"));
    }

    #[tokio::test]
    async fn commands_in_lanes_of_their_own_all_run_at_once() {
        let (dir, count) = (tempfile::tempdir().unwrap(), MOST_OF_A_KIND + 1);
        let meet =
            format!("touch $DIR/$$; until [ $(ls $DIR | wc -l) = {count} ]; do sleep 0.05; done");
        let mut all = tokio::task::JoinSet::new();
        for lane in 0..count {
            let command = sh(&meet).env("DIR", dir.path().to_string_lossy());
            all.spawn(Processes.run(command.in_lane(&lane.to_string())));
        }
        for output in all.join_all().await {
            assert_eq!(output.unwrap().exit, Exit::Success);
        }
    }

    #[tokio::test]
    async fn a_command_sees_only_the_environment_that_it_is_given() {
        let output =
            Processes.run(sh("echo $A:$HOME; echo oops >&2; exit 3").env("A", "1")).await.unwrap();
        assert_eq!(
            (output.exit, &*output.stdout, &*output.stderr),
            (Exit::Failure, "1:\n", "oops\n")
        );
    }

    #[tokio::test]
    async fn a_hung_command_is_ended_with_its_children() {
        let hung = Command { timeout: Duration::from_millis(100), ..sh("sleep 600") };
        assert_eq!(Processes.run(hung).await.unwrap().exit, Exit::TimedOut);

        let output =
            Processes.run(sh("sleep 600 & echo $! up >&2; wait").until(&["up"])).await.unwrap();
        let stat = format!("/proc/{}/stat", output.stderr.split(' ').next().unwrap());
        let is_alive = || std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z"));
        for _ in 0..500 {
            if !is_alive() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("the grandchild still runs");
    }

    #[tokio::test]
    async fn endless_output_and_a_missing_program_are_faults() {
        assert!(Processes.run(sh("yes")).await.unwrap_err().message.contains("more than 16 MiB"));
        let missing = Command { program: "/no/scontrol".into(), ..sh("") };
        assert!(
            Processes
                .run(missing)
                .await
                .unwrap_err()
                .message
                .starts_with("cannot run /no/scontrol")
        );
    }
}
