//! What the kernel says of a process. None of it touches the process's memory, so none of it can hang.

use std::fs;
use std::time::Duration;

use crate::plain;
use crate::report::Process;

/// A thread that waits in one of these waits for a file server, though a signal could wake it.
const FILE_SERVERS: [&str; 5] =
    ["request_wait_answer", "fuse_", "rpc_wait", "ptlrpc_", "cl_sync_io"];

/// A process that Slurm counts as the job's.
pub struct Listed {
    pub pid: i32,
    pub task: Option<u32>,
    pub started: u64,
    step: String,
    parent: i32,
    name: String,
}

/// From the columns `PID JOBID STEPID LOCALID GLOBALID`, without Slurm's own processes and this look's.
pub fn listed(table: &str, uid: u32) -> Vec<Listed> {
    let row = |line: &str| {
        let [pid, _, step, _, task] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let process = procfs::process::Process::new(pid.parse().ok()?).ok()?;
        let stat = process.stat().ok()?;
        (process.status().ok()?.ruid == uid && step != "extern").then(|| Listed {
            pid: stat.pid,
            task: task.parse().ok(),
            started: stat.starttime,
            step: plain(step, 12),
            parent: stat.ppid,
            name: plain(&stat.comm, 16),
        })
    };
    let mut all = Vec::from_iter(table.lines().filter_map(row));
    let own_step = std::env::var("HEADWARDEN_STEP").ok();
    all.retain(|it| Some(&it.step) != own_step.as_ref());
    all
}

pub struct Snapshot {
    pub blocked_in: Option<String>,
    state: char,
    ticks: u64,
    bytes: u64,
}

impl Snapshot {
    pub fn of(pid: i32) -> Option<Self> {
        let process = procfs::process::Process::new(pid).ok()?;
        let stat = process.stat().ok()?;
        let blocked_in = process.tasks().ok()?.flatten().find_map(|thread| {
            let wchan =
                fs::read_to_string(format!("/proc/{pid}/task/{}/wchan", thread.tid)).ok()?;
            let is_blocked = FILE_SERVERS.iter().any(|name| wchan.starts_with(name))
                || thread.stat().ok()?.state == 'D';
            is_blocked.then(|| plain(&wchan, 40))
        });
        let bytes = process.io().map_or(0, |io| io.rchar + io.wchar + io.read_bytes);
        Some(Self { blocked_in, state: stat.state, ticks: stat.utime + stat.stime, bytes })
    }
}

pub fn describe(listed: Listed, snapshots: &[&Snapshot], length: Duration) -> Process {
    let Listed { pid, task, step, parent, name, .. } = listed;
    let (first, last) = (snapshots[0], snapshots[snapshots.len() - 1]);
    let seconds = last.ticks.saturating_sub(first.ticks) as f64 / procfs::ticks_per_second() as f64;
    Process {
        pid,
        parent,
        name,
        step,
        task,
        cpu: (100.0 * seconds / length.as_secs_f64()) as u64,
        io: last.bytes.saturating_sub(first.bytes),
        states: snapshots.iter().map(|it| it.state).collect(),
        blocked_in: last
            .blocked_in
            .clone()
            .filter(|_| snapshots.iter().all(|it| it.blocked_in.is_some())),
        ..Process::default()
    }
}

pub fn bytes_sent() -> u64 {
    let count = |card: fs::DirEntry| {
        let read =
            |name| fs::read_to_string(card.path().join(name)).ok()?.trim().parse::<u64>().ok();
        // InfiniBand counts words of four bytes.
        read("ports/1/hw_counters/tx_bytes")
            .or_else(|| Some(4 * read("ports/1/counters/port_xmit_data")?))
    };
    fs::read_dir("/sys/class/infiniband").into_iter().flatten().flatten().filter_map(count).sum()
}
