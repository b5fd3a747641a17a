//! The rank that each node's torchrun saw fail first.

use crate::pattern;
use crate::read::{Block, Position};

pattern! {
    ROOT_CAUSE =
        r"Root Cause \(first observed failure\):\r?\n\[0\]:\r?\n *time +: .*\n *host +: ([\w.-]+)\r?\n"
        r" *rank +: (\d+) .*\n *exitcode +: (-?\d+)"
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FirstFailure {
    pub rank: u32,
    pub host: String,
    /// A signal's number, if it is negative.
    pub exit_code: i32,
}

/// Those from before the job was last at work are an earlier attempt's.
pub(super) fn first_failures(
    block: &Block,
    at_work: Option<Position>,
) -> impl Iterator<Item = FirstFailure> {
    ROOT_CAUSE.captures_iter(&block.text).filter_map(move |found| {
        found.get_match().filter(|it| Some(block.position(it.start())) > at_work)?;
        let group = |n| str::from_utf8(&block.text[found.get_group(n)?.range()]).ok();
        let (rank, exit_code) = (group(2)?.parse().ok()?, group(3)?.parse().ok()?);
        Some(FirstFailure { rank, host: group(1)?.to_owned(), exit_code })
    })
}
