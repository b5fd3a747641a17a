//! What each node's torchrun says of its ranks: which ended first, and that it started them again.

use std::collections::BTreeMap;

use regex_automata::util::captures::Captures;

use super::{Step, lines_back};
use crate::judge::writer;
use crate::pattern;
use crate::read::{Block, Position};

pattern! {
    /// An entry of its summary, in which the first failure is number 0.
    FAILURE =
        r"(?:(Root Cause) \(first observed failure\):\r?\n)?\[\d+\]:\r?\n *time +: .*\n *host +: ([\w.-]+)\r?\n"
        r" *rank +: (\d+) .*\n *exitcode +: (-?\d+)(?: \(pid: (\d+)\))?"
}

pattern!(CLOSED = r"Sending process (\d+) closing signal");

pattern! {
    /// With torchrun's own pid. It gives up within a moment, or else starts the ranks again without a word.
    FAILED_OR_GAVE_UP =
        r"^.*?(?:E\d{4} [\d:.]+ (\d+) \S+\] failed \(exitcode|errors\.ChildFailedError)"
}

pattern!(ITS_OWN = r"torch[./]distributed[./]|OMP_NUM_THREADS");
pattern!(FALLOUT = r"Traceback \(most recent call|Sending process \d+ closing|failed \(exitcode");

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FirstFailure {
    /// Otherwise torchrun saw another end first, but found this one dead of a signal that it had not sent.
    pub is_root_cause: bool,
    pub rank: u32,
    pub host: String,
    /// A signal's number, if it is negative.
    pub exit_code: i32,
}

fn group<'a>(found: &Captures, n: usize, block: &'a Block) -> Option<&'a str> {
    str::from_utf8(&block.text[found.get_group(n)?.range()]).ok()
}

/// Those from before `since` are an earlier attempt's.
pub(super) fn first_failures(block: &Block, since: Option<Position>) -> Vec<FirstFailure> {
    let closed = CLOSED.captures_iter(&block.text).filter_map(|it| group(&it, 1, block));
    let closed = Vec::from_iter(closed);
    let failure = |found: Captures| {
        found.get_match().filter(|it| Some(block.position(it.start())) > since)?;
        let group = |n| group(&found, n, block);
        let (rank, exit_code) = (group(3)?.parse().ok()?, group(4)?.parse().ok()?);
        let is_root_cause = group(1).is_some();
        let was_killed = exit_code < 0 && group(5).is_some_and(|pid| !closed.contains(&pid));
        let host = group(2)?.to_owned();
        (is_root_cause || was_killed).then_some(FirstFailure {
            is_root_cause,
            rank,
            host,
            exit_code,
        })
    };
    FAILURE.captures_iter(&block.text).filter_map(failure).collect()
}

/// What a rank may have said as it gave up: the line before the first sign of failure, if that is no step.
pub(super) fn parting_words(tail: &[Block], since: Option<Position>) -> Option<Vec<u8>> {
    let (block, at) = tail.iter().find_map(|block| {
        let mut signs = FALLOUT.find_iter(&block.text[..block.own.end]).map(|it| it.start());
        Some((block, signs.find(|at| Some(block.position(*at)) > since)?))
    })?;
    let mut above = lines_back(&block.text[..at]).skip(1).map(|(_, line)| line);
    let line = above.find(|line| line.iter().any(u8::is_ascii_alphabetic))?;
    (Step::untimed(&line, &[]).is_none() && !ITS_OWN.is_match(&line)).then_some(line)
}

/// The failures after which torchrun went on.
#[derive(Debug, Default)]
pub(crate) struct Restarts {
    /// The same torchrun has reported another since.
    pub failed_again: Vec<Position>,
    /// The log's last, if no torchrun has given up since.
    pub last: Option<Position>,
}

impl Restarts {
    pub fn of(tail: &[Block]) -> Self {
        let (mut failed_again, mut open) = (Vec::new(), BTreeMap::new());
        for block in tail {
            for found in FAILED_OR_GAVE_UP.captures_iter(&block.text[..block.own.end]) {
                let Some(line) = found.get_match().filter(|it| it.start() >= block.own.start)
                else {
                    continue;
                };
                let Some(pid) = group(&found, 1, block) else {
                    open.clear();
                    continue;
                };
                let launcher = (writer(&block.text[line.range()]), pid);
                failed_again.extend(open.insert(launcher, block.position(line.start())));
            }
        }
        Self { failed_again, last: open.into_values().max() }
    }
}
