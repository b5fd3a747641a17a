//! What srun and torchrun print of the processes that fail under them.

use std::io::{self, BufRead, BufReader, Read};

/// What is looked at of a line. The rest is skipped.
const LINE_BYTES: u64 = 1024;

/// Room for each task of a large job.
const MAX_FAILURES: usize = 16_384;

/// How srun reports a task that was ended for another's failure.
const KILLED: [&str; 4] = ["Terminated", "Killed", "exit code 137", "exit code 143"];

/// Output and srun's report of the exit travel apart, so the report can come a little sooner.
const OVERTAKEN_LINES: u64 = 20;

#[derive(Default)]
pub(crate) struct Launchers {
    /// The error's line starts with its task's number, as under `srun --label`.
    pub(super) error_is_labelled: bool,
    pub(super) has_torchrun: bool,
    /// The highest number that a label or srun has given a task.
    pub(super) highest_task: u32,
    exits: Vec<Exit>,
    ranks: Vec<FailedRank>,
}

/// From `srun: error: NODE: tasks 0-2,5: HOW`.
struct Exit {
    node: String,
    tasks: Vec<(u32, u32)>,
    was_killed: bool,
    is_before_error: bool,
}

/// An entry in torchrun's summary of failures.
#[derive(Default)]
struct FailedRank {
    host: String,
    rank: Option<u32>,
    is_root_cause: bool,
    was_killed: bool,
}

impl Launchers {
    /// `error_line` is where the error first is in this file, counted from 1, if it is in this one.
    pub fn read(&mut self, file: impl Read, error_line: Option<u64>) -> io::Result<()> {
        let (mut file, mut bytes, mut is_root_cause) = (BufReader::new(file), Vec::new(), false);
        let error_line = error_line.unwrap_or(0);
        for number in 1.. {
            bytes.clear();
            if file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            if !bytes.ends_with(b"\n") {
                file.skip_until(b'\n')?;
            }
            // What comes well before the error is of an earlier step or attempt.
            let is_near = number + OVERTAKEN_LINES >= error_line;
            let line = String::from_utf8_lossy(&bytes);
            let (label, line) = split_label(line.trim());
            self.highest_task = self.highest_task.max(label.unwrap_or(0));
            self.error_is_labelled |= number == error_line && label.is_some();
            if !is_near || self.exits.len() + self.ranks.len() >= MAX_FAILURES {
                continue;
            }
            self.has_torchrun |=
                line.contains("distributed/elastic") || line.contains("distributed.elastic");
            if let Some(exit) = exit(line, number < error_line) {
                let highest = exit.tasks.iter().map(|(_, last)| *last).max();
                self.highest_task = self.highest_task.max(highest.unwrap_or(0));
                self.exits.push(exit);
            } else if line.starts_with("Root Cause (") || line.starts_with("Failures:") {
                (self.has_torchrun, is_root_cause) = (true, line.starts_with("Root"));
            } else if let Some((key, value)) = line.split_once(": ").filter(|_| self.has_torchrun) {
                self.read_summary(
                    key.trim(),
                    value.split(' ').next().unwrap_or(value),
                    is_root_cause,
                );
            }
        }
        Ok(())
    }

    fn read_summary(&mut self, key: &str, value: &str, is_root_cause: bool) {
        match (key, self.ranks.last_mut()) {
            ("host", _) => {
                let host = value.to_owned();
                self.ranks.push(FailedRank { host, is_root_cause, ..FailedRank::default() });
            }
            ("rank", Some(failed)) => failed.rank = value.parse().ok(),
            ("exitcode", Some(failed)) => failed.was_killed = ["-15", "-9"].contains(&value),
            _ => {}
        }
    }

    /// Reports from after the error come first, since one from before may be of another step.
    fn exits(&self) -> impl Iterator<Item = &Exit> {
        let after = self.exits.iter().filter(|exit| !exit.is_before_error);
        after.chain(self.exits.iter().filter(|exit| exit.is_before_error))
    }

    pub(super) fn node_of_task(&self, task: u32) -> Option<&str> {
        let has_it =
            |exit: &&Exit| exit.tasks.iter().any(|(low, high)| (*low..=*high).contains(&task));
        self.exits().find(has_it).map(|exit| exit.node.as_str())
    }

    pub(super) fn host_of_rank(&self, rank: u32) -> Option<&str> {
        self.ranks
            .iter()
            .find(|failed| failed.rank == Some(rank))
            .map(|failed| failed.host.as_str())
    }

    /// Where the first process died of itself, unless that is known not to have been one of the `ranks` that printed the error.
    pub(super) fn first_to_fail(&self, ranks: &[u32]) -> Option<&str> {
        let root = self.ranks.iter().find(|failed| failed.is_root_cause && !failed.was_killed);
        let exit = self.exits().find(|exit| !exit.was_killed);
        match root {
            Some(root) => ranks.is_empty().then_some(root.host.as_str()),
            None => exit.filter(|_| !self.error_is_labelled).map(|exit| exit.node.as_str()),
        }
    }
}

fn split_label(line: &str) -> (Option<u32>, &str) {
    let labelled =
        line.split_once(": ").and_then(|(label, rest)| Some((label.parse().ok()?, rest)));
    labelled.map_or((None, line), |(label, rest)| (Some(label), rest.trim_start()))
}

fn exit(line: &str, is_before_error: bool) -> Option<Exit> {
    let (node, rest) = line.split_once("srun: error: ")?.1.split_once(": task")?;
    let (tasks, how) = rest.trim_start_matches(['s', ' ']).split_once(": ")?;
    let range = |range: &str| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        low.parse().ok().zip(high.parse().ok())
    };
    Some(Exit {
        node: node.to_owned(),
        tasks: tasks.split(',').map(range).collect::<Option<_>>()?,
        was_killed: KILLED.iter().any(|words| how.contains(words)),
        is_before_error,
    })
}
