//! Takes one log through the sieve and the judge.

use std::sync::{Mutex, PoisonError};

use crate::flood::{Flood, drop_chatter};
use crate::judge::Judge;
use crate::rank::restart;
use crate::read::{BLOCK_BYTES, Block, Blocks, OVERLAP, Position, blank_escapes};
use crate::repeats::Repeats;
use crate::rules::Rules;
use crate::sieve::{Hit, Letters, Sieve};
use crate::story::{Restarts, Samples, Starts, Step, Story, opening};
use crate::tally::Tally;

pub(crate) struct Scan {
    pub tally: Tally,
    /// The blocks that have the last [`BLOCK_BYTES`] of the log, in order.
    tail: Vec<Block>,
    /// The latest few blocks that end in progress.
    samples: Vec<(Position, Step)>,
    opening: Vec<u8>,
}

/// The sieve is fitted to the log after so many blocks of a thread. That takes as long as sifting a few dozen.
const FITTINGS: [u64; 3] = [32, 512, 8192];

/// One thread's work on the blocks that it is given.
struct Scanner<'r> {
    rules: &'r Rules,
    judge: Judge<'r>,
    letters: Letters,
    flood: Flood,
    repeats: Repeats,
    fitted: Option<Sieve>,
    blocks: u64,
}

impl<'r> Scanner<'r> {
    fn new(rules: &'r Rules) -> Self {
        let (letters, flood, repeats) = Default::default();
        Self { rules, judge: Judge::new(rules), letters, flood, repeats, fitted: None, blocks: 0 }
    }

    fn scan(&mut self, block: &Block) {
        let Self { rules, judge, letters, flood, repeats, fitted, blocks } = self;
        let mut hits = fitted.as_ref().unwrap_or(&rules.sieve).sift(&block.text, letters);
        *blocks += 1;
        if FITTINGS.contains(blocks) {
            *fitted = Some(rules.sieve.fitted_to(letters));
        }
        flood.thin(&mut hits, block, rules, &mut judge.tally);
        repeats.thin(&mut hits, block);
        drop_chatter(&mut hits, rules, &mut judge.tally);
        if block.is_last() {
            let places = [block.text.len().saturating_sub(OVERLAP), block.text.len()];
            let at_end = |at| rules.at_end.iter().map(move |&pattern| Hit { at, pattern });
            hits.extend(places.into_iter().flat_map(at_end));
            hits.sort_unstable();
        }
        repeats.learn(&judge.near_hits(block, &hits));
    }
}

/// Threads take turns to read a block, and judge theirs side by side.
pub(crate) fn scan(rules: &Rules, blocks: &mut Blocks, threads: usize) -> Scan {
    let mut first = Block::default();
    blocks.next_into(&mut first);
    blank_escapes(&mut first.text);
    let opening = opening(&first.text);
    let helpers = if blocks.ending.is_some() { 0 } else { threads.saturating_sub(1) };
    let shared = Mutex::new(&mut *blocks);
    // Each thread keeps its last two blocks, among which is the log's end.
    let read = |block: &mut Block, before: &mut Block| {
        let has_more = shared.lock().unwrap_or_else(PoisonError::into_inner).next_into(before);
        if has_more {
            std::mem::swap(block, before);
            blank_escapes(&mut block.text);
        }
        has_more
    };
    let work = |mut block: Block| {
        let (mut scanner, mut before, mut samples) =
            (Scanner::new(rules), Block::default(), Samples::default());
        let mut has_one = !block.text.is_empty() || read(&mut block, &mut before);
        while has_one {
            scanner.scan(&block);
            if !block.is_last() {
                samples.add(&block, &rules.progress);
            }
            has_one = read(&mut block, &mut before);
        }
        let (tally, samples) = (scanner.judge.tally, samples.into_steps(&rules.progress));
        Scan { tally, tail: vec![before, block], samples, opening: Vec::new() }
    };
    let mut all = std::thread::scope(|scope| {
        let helpers = Vec::from_iter((0..helpers).map(|_| scope.spawn(|| work(Block::default()))));
        let mut all = work(first);
        for helper in helpers {
            let other = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            all.tally.merge(other.tally);
            all.tail.extend(other.tail);
            all.samples.extend(other.samples);
        }
        all
    });
    let last_start = all.tail.iter().map(|block| block.start).max().unwrap_or_default();
    all.tail.retain(|block| {
        !block.text.is_empty() && block.start.byte + BLOCK_BYTES as u64 > last_start.byte
    });
    all.tail.sort_by_key(|block| block.start);
    Scan { opening, ..all }
}

impl Scan {
    /// Of a rule that has lines on both sides of the job's last work or restart, only the later are kept.
    pub fn with_its_story(mut self, rules: &Rules) -> (Tally, Story) {
        let tail_start = self.tail.first().map(|block| block.start).unwrap_or_default();
        let earlier =
            self.samples.into_iter().filter(|(at, _)| *at <= tail_start).max_by_key(|(at, _)| *at);
        let Restarts { failed_again, last: relaunch } = Restarts::of(&self.tail);
        let mut starts = Starts::of(&self.tail, &self.opening);
        starts.announced.extend(failed_again);
        let restart = restart(rules, &self.tally, &starts);
        let story = Story { restart, relaunch, ..Story::of(&self.tail, earlier, &rules.progress) };

        let straddles =
            |at: &Position| self.tally.0.values().any(|seen| seen.first < *at && *at <= seen.last);
        if let Some(turn) =
            story.at_work.max(restart).filter(|at| *at > tail_start && straddles(at))
        {
            let mut scanner = Scanner::new(rules);
            for block in &mut self.tail {
                let from = turn.byte.saturating_sub(block.start.byte) as usize;
                block.own.start = from.clamp(block.own.start, block.own.end);
                scanner.scan(block);
            }
            let later = scanner.judge.tally.0.into_iter();
            self.tally.0.extend(later.filter(|(rule, _)| !rules.all[*rule].counts_every_line()));
        }
        (self.tally, story)
    }
}

#[cfg(test)]
mod tests;
