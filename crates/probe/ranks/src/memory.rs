//! Reads a process's environment and Python stack, in a process of its own. Either can hang, or be a trap.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use py_spy::config::{Config, LockingStrategy};
use py_spy::{PythonSpy, StackTrace};
use serde::{Deserialize, Serialize};

use crate::confine::confine;
use crate::report::{Claim, Frame, NoStack};
use crate::{Result, Schedule, plain};

/// The innermost say where it stands, and a few more what it is doing.
const FRAMES: usize = 64;
const MAX_OUTPUT: u64 = 512 << 10;

#[derive(Serialize, Deserialize)]
enum Finding {
    Claim(Claim),
    /// With whether its thread held the GIL.
    Stack(Vec<Frame>, bool),
    NoStack(NoStack),
}

#[derive(Default)]
pub struct Memory {
    pub claim: Claim,
    pub stacks: Vec<Vec<Frame>>,
    pub holds_gil: bool,
    no_stack: Option<NoStack>,
}

impl Memory {
    pub fn why_no_stack(&self) -> Option<NoStack> {
        self.stacks.is_empty().then(|| self.no_stack.unwrap_or(NoStack::Unreadable))
    }
}

pub struct Reader {
    child: Child,
    findings: Receiver<Finding>,
}

impl Reader {
    /// `args` are this program's own.
    pub fn start(pid: i32, args: &[String]) -> Option<Self> {
        let mut command = Command::new("/proc/self/exe");
        command.args(args).arg(pid.to_string()).env_clear();
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let (output, (sender, findings)) = (child.stdout.take()?.take(MAX_OUTPUT), channel());
        std::thread::spawn(move || {
            let mut all =
                BufReader::new(output).lines().map_while(|it| serde_json::from_str(&it.ok()?).ok());
            all.try_for_each(|finding| sender.send(finding))
        });
        Some(Self { child, findings })
    }

    pub fn finish(mut self, deadline: Instant) -> Memory {
        let mut memory = Memory::default();
        while let Ok(finding) =
            self.findings.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            match finding {
                Finding::Claim(claim) => memory.claim = claim,
                Finding::Stack(frames, holds_gil) => {
                    memory.stacks.push(frames);
                    memory.holds_gil |= holds_gil;
                }
                Finding::NoStack(why) => memory.no_stack = Some(why),
            }
        }
        // It is not waited for, since one that is stuck on a mount does not die.
        let _ = self.child.kill();
        memory
    }
}

/// The reader's side.
pub fn read(pid: i32, uid: u32, schedule: Schedule) -> Result<()> {
    let say = |finding: Finding| -> Result<()> {
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&finding)?)?)
    };
    let process = procfs::process::Process::new(pid)?;
    let may_trace = confine(uid, &process.status()?)?;

    let environment = process.environ().unwrap_or_default();
    let number = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| environment.get(std::ffi::OsStr::new(name))?.to_str()?.parse().ok())
    };
    say(Finding::Claim(Claim {
        rank: number(&["RANK", "OMPI_COMM_WORLD_RANK"]),
        local_rank: number(&["LOCAL_RANK"]),
        world: number(&["WORLD_SIZE", "OMPI_COMM_WORLD_SIZE"]),
        tasks: number(&["SLURM_STEP_NUM_TASKS"]),
    }))?;

    if !process.maps()?.iter().any(|map| format!("{:?}", map.pathname).contains("python")) {
        return say(Finding::NoStack(NoStack::NotPython));
    }
    if !may_trace {
        return say(Finding::NoStack(NoStack::Yama));
    }
    let config = Config { blocking: LockingStrategy::NonBlocking, ..Config::default() };
    let mut spy = PythonSpy::retry_new(pid, &config, 3)?;
    for snapshot in 0..schedule.snapshots {
        if snapshot > 0 {
            std::thread::sleep(schedule.pause);
        }
        // A stack that changes while it is read makes no sense, and the next try is at another moment.
        if let Some(stack) = (0..5).find_map(|_| main_stack(pid, spy.get_stack_traces().ok()?)) {
            say(stack)?;
        }
    }
    Ok(())
}

fn main_stack(pid: i32, threads: Vec<StackTrace>) -> Option<Finding> {
    // Python lists the oldest thread last, and knows the kernel's id of a thread only from 3.11.
    let main = threads.iter().find(|it| it.os_thread_id == Some(pid as u64)).or(threads.last())?;
    let frame = |frame: &py_spy::Frame| Frame {
        function: plain(&frame.name, 60),
        file: plain(&frame.filename, 160),
        line: frame.line.try_into().unwrap_or(0),
    };
    let frames = Vec::from_iter(main.frames.iter().take(FRAMES).map(frame));
    (!frames.is_empty()).then_some(Finding::Stack(frames, main.owns_gil))
}
