//! Takes snapshots of a job's processes on this node, and pauses none of them.
//!
//! `ranks UID SNAPSHOTS MILLISECONDS` reads what `scontrol listpids` prints, and prints [`report::Line`]s.
//! The job controls its own memory, so that is read only by a confined copy of this program.

mod confine;
mod kernel;
mod memory;
mod report;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use self::kernel::{Listed, Snapshot};
use self::memory::Reader;
use self::report::{Line, Process};

/// Eight ranks with thirty loaders each.
const MAX_PROCESSES: usize = 256;

/// Bounds what a job can make the head read.
const MAX_FRAMES: usize = 1500;

/// For the readers to find Python in their processes.
const GRACE: Duration = Duration::from_secs(4);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy)]
struct Schedule {
    snapshots: u32,
    pause: Duration,
}

fn main() -> Result<()> {
    let args = Vec::from_iter(std::env::args().skip(1));
    let [uid, snapshots, pause, pid @ ..] = &args[..] else {
        return Err("usage: ranks UID SNAPSHOTS MILLISECONDS".into());
    };
    let schedule =
        Schedule { snapshots: snapshots.parse()?, pause: Duration::from_millis(pause.parse()?) };
    match pid {
        [pid] => memory::read(pid.parse()?, uid.parse()?, schedule),
        _ => look(uid.parse()?, schedule, &args),
    }
}

fn look(uid: u32, schedule: Schedule, args: &[String]) -> Result<()> {
    let mut all = kernel::listed(&io::read_to_string(io::stdin())?, uid);
    // The oldest are the ranks, and the rest their helpers.
    all.sort_by_key(|it| (it.task.is_none(), it.started));
    all.truncate(MAX_PROCESSES);

    let (began, sent) = (Instant::now(), kernel::bytes_sent());
    let take = || Vec::from_iter(all.iter().map(|it| Snapshot::of(it.pid)));
    let mut rounds = vec![take()];
    // A reader could get stuck on the same mount. Slurm drains a node whose step will not end, and only root can leave the step.
    let may_read = rustix::process::geteuid().is_root()
        || rounds[0].iter().flatten().all(|it| it.blocked_in.is_none());
    let start = |it: &Listed| may_read.then(|| Reader::start(it.pid, args)).flatten();
    let readers = Vec::from_iter(all.iter().map(start));
    for _ in 1..schedule.snapshots {
        std::thread::sleep(schedule.pause);
        rounds.push(take());
    }
    let (length, deadline) = (began.elapsed(), Instant::now() + GRACE);

    let mut lines = vec![Line::Sent(kernel::bytes_sent().saturating_sub(sent))];
    let (mut frames, mut stacks) = (BTreeMap::new(), BTreeMap::new());
    for (n, (listed, reader)) in all.into_iter().zip(readers).enumerate() {
        let memory = reader.map(|it| it.finish(deadline)).unwrap_or_default();
        let snapshots = Option::<Vec<_>>::from_iter(rounds.iter().map(|round| round[n].as_ref()));
        // It has ended meanwhile.
        let Some(snapshots) = snapshots else { continue };
        let mut process = Process {
            claim: memory.claim,
            holds_gil: memory.holds_gil,
            no_stack: memory.why_no_stack(),
            ..kernel::describe(listed, &snapshots, length)
        };
        for stack in memory.stacks {
            if frames.len() < MAX_FRAMES {
                let ids =
                    stack.into_iter().map(|it| number(&mut frames, it, &mut lines, Line::Frame));
                let ids = ids.collect();
                process.stacks.push(number(&mut stacks, ids, &mut lines, Line::Stack));
            }
        }
        lines.push(Line::Process(process));
    }
    let mut out = io::stdout().lock();
    lines.iter().try_for_each(|line| Ok(writeln!(out, "{}", serde_json::to_string(line)?)?))
}

/// The number of a frame or stack, which is reported when it is first met.
fn number<T: Clone + Ord>(
    known: &mut BTreeMap<T, usize>,
    value: T,
    lines: &mut Vec<Line>,
    line: fn(T) -> Line,
) -> usize {
    let next = known.len();
    *known.entry(value).or_insert_with_key(|value| {
        lines.push(line(value.clone()));
        next
    })
}

/// The end of a job's text, short and in plain ASCII, so that a line of the report has a known length.
fn plain(text: &str, most: usize) -> String {
    let is_plain = |c: char| c == ' ' || (c.is_ascii_graphic() && !matches!(c, '"' | '\\'));
    let end = text.chars().skip(text.chars().count().saturating_sub(most));
    end.map(|c| if is_plain(c) { c } else { '?' }).collect()
}
