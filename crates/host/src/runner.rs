//! The one place where a process is started. No shell is ever involved.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use headwarden_model::Fault;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::text::read_bytes;

/// Many times what any of our commands prints for 32,768 nodes.
const MAX_OUTPUT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// All that it gets, apart from `PATH` and the C locale.
    pub env: Vec<(&'static str, String)>,
    pub timeout: Duration,
    pub input: &'static str,
    /// Ends it as soon as it has printed one of these on stderr.
    pub until: &'static [&'static str],
}

impl Command {
    pub fn new<A: Into<String>>(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = A>,
        timeout: Duration,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { program: program.into(), args, env: Vec::new(), timeout, input: "", until: &[] }
    }

    #[must_use]
    pub fn env(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    #[must_use]
    pub fn until(self, texts: &'static [&'static str]) -> Self {
        Self { until: texts, ..self }
    }

    pub fn name(&self) -> &str {
        self.program.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    Failure,
    TimedOut,
    /// It printed what [`Command::until`] waited for.
    Reached,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Its stdout if it succeeded. `what` names it in the fault otherwise.
    pub fn checked(self, what: &str) -> Result<String, Fault> {
        let how = match self.exit {
            Exit::Success | Exit::Reached => return Ok(self.stdout),
            Exit::Failure => "failed",
            Exit::TimedOut => "timed out",
        };
        Err(Fault::unreachable(format!("{what} {how}")).quoting(self.text()))
    }

    /// All that it printed.
    pub fn text(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }
}

#[async_trait]
pub trait Runner: Send + Sync {
    /// Only a command that cannot be started or read is an `Err`.
    async fn run(&self, command: Command) -> Result<Output, Fault>;

    /// Types `input` at a command and, once it prints [`Command::until`], reads the anonymous
    /// files (memfds) that it holds open, by name.
    async fn memory_files(
        &self,
        command: Command,
        input: &str,
    ) -> Result<Vec<(String, Vec<u8>)>, Fault>;
}

/// Runs real processes.
pub struct Processes;

#[async_trait]
impl Runner for Processes {
    async fn run(&self, command: Command) -> Result<Output, Fault> {
        if let input @ [_, ..] = command.input.as_bytes() {
            return self.run_holding(command, input, ()).await;
        }
        let mut process = Process::start(&command, Stdio::null())?;
        process.output(&command).await.map_err(|error| cannot("read", &command, &error))
    }

    async fn memory_files(
        &self,
        command: Command,
        input: &str,
    ) -> Result<Vec<(String, Vec<u8>)>, Fault> {
        let mut process = Process::start(&command, Stdio::piped())?;
        let mut stdin = process.0.stdin.take();
        if let Some(stdin) = &mut stdin {
            // If it has already exited, its output says why.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        process
            .output(&command)
            .await
            .map_err(|error| cannot("read", &command, &error))?
            .checked(command.name())?;
        let fds = PathBuf::from(format!("/proc/{}/fd", process.0.id().unwrap_or_default()));
        memfds(&fds).map_err(|error| cannot("look into", &command, &error))
    }
}

impl Processes {
    /// Gives a command `input`, and keeps `held` until it has really exited. A process that is
    /// stuck on a mount outlives its timeout, and cannot be killed.
    pub async fn run_holding(
        &self,
        command: Command,
        input: &[u8],
        held: impl Send + 'static,
    ) -> Result<Output, Fault> {
        let mut process = Process::start(&command, Stdio::piped())?;
        if let Some(mut stdin) = process.0.stdin.take() {
            let _ = tokio::time::timeout(command.timeout, stdin.write_all(input)).await;
        }
        let output = process.output(&command).await;
        process.kill();
        tokio::spawn(async move {
            let _ = process.0.wait().await;
            drop(held);
        });
        output.map_err(|error| cannot("read", &command, &error))
    }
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

fn cannot(verb: &str, command: &Command, error: &std::io::Error) -> Fault {
    Fault::unreachable(format!("cannot {verb} {}: {error}", command.program.display()))
}

/// A child in a process group of its own, which ends with this value.
struct Process(Child);

impl Process {
    fn start(command: &Command, stdin: Stdio) -> Result<Self, Fault> {
        tokio::process::Command::new(&command.program)
            .args(&command.args)
            .env_clear()
            .env(
                "PATH",
                std::env::var_os("PATH").unwrap_or_else(|| "/usr/sbin:/usr/bin:/sbin:/bin".into()),
            )
            .env("LC_ALL", "C")
            .envs(command.env.iter().cloned())
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .map(Self)
            .map_err(|error| cannot("run", command, &error))
    }

    fn kill(&self) {
        // A child that has been waited for has no id, so a reused one is never signalled.
        if let Some(pid) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }

    async fn output(&mut self, command: &Command) -> std::io::Result<Output> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let Self(child) = self;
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
        let exit =
            tokio::time::timeout(command.timeout, finished).await.unwrap_or(Ok(Exit::TimedOut))?;
        let [stdout, stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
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
        self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Command {
        Command::new("sh", ["-c", script], Duration::from_secs(60))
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
