//! A command, and what runs it. Its arguments are passed as they are, with no shell in between.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use headwarden_model::Fault;
use headwarden_model::job::User;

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
    /// With this it takes turns only with commands of the same lane, and not with all that look like it.
    pub lane: Option<String>,
    /// Without one, it runs as we do.
    pub user: Option<User>,
}

impl Command {
    pub fn new<A: Into<String>>(
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = A>,
        timeout: Duration,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        let (program, env) = (program.into(), Vec::new());
        Self { program, args, env, timeout, input: "", until: &[], lane: None, user: None }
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

    #[must_use]
    pub fn in_lane(self, lane: &str) -> Self {
        Self { lane: Some(lane.to_owned()), ..self }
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
