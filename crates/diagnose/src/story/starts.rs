//! The signs that a program was started again, before it has made a step.

use super::{lines_back, position};
use crate::pattern;
use crate::read::{Block, Position};

pattern! {
    ANNOUNCEMENT =
        r"will restart worker group|\b(?:restart|relaunch|retry)ing (?:the )?(?:job|training|run|script|workers)\b"
        r"|^\W*(?:\[[^\]\n]{1,40}\] )?(?:(?:starting|launching|training|launch) )?(?:attempt|restart|try) #?\d+(?: ?(?:/|of) ?\d+)?\W*$"
        r"|\b(?:starting|launching) (?:training |job )?\(?attempt #?\d|restart_count[=:] ?[1-9]"
}

/// A shorter line could come again by chance.
const LEAST_LETTERS: usize = 8;

/// The last of each sign.
#[derive(Debug, Default)]
pub(crate) struct Starts {
    pub announced: Option<Position>,
    /// The log's first line has come again.
    pub reopened: Option<Position>,
}

/// What is compared of a line, since its numbers differ each time.
fn letters(line: &[u8]) -> impl Iterator<Item = &u8> {
    line.iter().filter(|byte| byte.is_ascii_alphabetic())
}

/// The first line of a log that has enough words.
pub(crate) fn opening(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|byte| matches!(byte, b'\n' | b'\r'));
    let mut lines = lines.map(|line| &line[..line.len().min(super::LINE_BYTES)]);
    lines.find(|line| letters(line).count() >= LEAST_LETTERS).unwrap_or_default().to_vec()
}

impl Starts {
    pub fn of(tail: &[Block], opening: &[u8]) -> Self {
        let announced = tail.iter().rev().find_map(|block| {
            let found = ANNOUNCEMENT.find_iter(&block.text[..block.own.end]).last()?;
            Some(position(block, found.start()))
        });
        let reopened = tail.iter().rev().filter(|_| !opening.is_empty()).find_map(|block| {
            let mut lines = lines_back(block, block.own.clone());
            let (at, _) = lines.find(|(_, line)| letters(line).eq(letters(opening)))?;
            Some(position(block, at))
        });
        Self { announced, reopened }
    }
}
