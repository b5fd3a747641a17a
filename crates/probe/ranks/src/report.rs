//! What the program on a node tells the head: one short line of JSON for each of these.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Line {
    /// Frames and stacks are numbered in the order in which they come.
    Frame(Frame),
    /// The innermost frame first.
    Stack(Vec<usize>),
    Process(Process),
    /// What the node's EFA or InfiniBand cards have sent during the look.
    Sent(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub name: String,
    pub step: String,
    /// Its number in the step, if Slurm itself started it.
    pub task: Option<u32>,
    pub claim: Claim,
    /// The share of one core that it used during the look, in per cent.
    pub cpu: u64,
    /// The bytes that it read or wrote during the look.
    pub io: u64,
    /// In each snapshot, the letter that `ps` shows.
    pub states: String,
    /// Where in the kernel one of its threads was stuck in every snapshot.
    pub blocked_in: Option<String>,
    /// That of its main thread, in each snapshot that could be read.
    pub stacks: Vec<usize>,
    /// Its main thread was running Python, and not native code, in some snapshot.
    pub holds_gil: bool,
    pub no_stack: Option<NoStack>,
}

/// What a process's environment says it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub rank: Option<u32>,
    pub local_rank: Option<u32>,
    pub world: Option<u32>,
    /// How many tasks its step has.
    pub tasks: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoStack {
    NotPython,
    /// `kernel.yama.ptrace_scope` forbids it.
    Yama,
    Unreadable,
}
