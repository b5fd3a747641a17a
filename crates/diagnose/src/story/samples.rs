//! The ends of a log's earlier blocks, of which only the last that are progress matter.

use super::step::{self, Step};
use crate::read::{Block, Position};
use crate::rules::Pattern;

const SAMPLE_BYTES: usize = 512;

/// Reading a sample costs more than sieving its block, so this many are put by, and read from the last.
const UNREAD: usize = 256;

/// The tail has at most two blocks, so one of these is from before it.
const KEPT: usize = 3;

#[derive(Default)]
pub(crate) struct Samples {
    unread: Vec<(Position, Vec<u8>)>,
    steps: Vec<(Position, Step)>,
}

impl Samples {
    pub fn add(&mut self, block: &Block, site: &[Pattern]) {
        let end = block.own.end;
        self.unread.push((block.end, block.text[end.saturating_sub(SAMPLE_BYTES)..end].to_vec()));
        if self.unread.len() == UNREAD {
            self.read(site);
        }
    }

    fn read(&mut self, site: &[Pattern]) {
        let step = |(at, text): (Position, Vec<u8>)| {
            let mut sound = super::lines_back(&text).filter(|(_, line)| !step::has_diverged(line));
            Some((at, sound.find_map(|(_, line)| Step::of(&line, site))?))
        };
        let latest = Vec::from_iter(self.unread.drain(..).rev().filter_map(step).take(KEPT));
        self.steps.extend(latest.into_iter().rev());
        self.steps.drain(..self.steps.len().saturating_sub(KEPT));
    }

    pub fn into_steps(mut self, site: &[Pattern]) -> Vec<(Position, Step)> {
        self.read(site);
        self.steps
    }
}
