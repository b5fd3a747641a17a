//! A log that is one error after another, far past what every rank of the largest job could print.
//!
//! Judging a line takes a hundred times as long as sieving it. In a flood, a needle that has been
//! judged many thousands of times is passed over, and any other is judged as ever.

use crate::read::Block;
use crate::rules::Rules;
use crate::sieve::Hit;
use crate::tally::Tally;

/// The error lines that one thread judges in full.
const LINES: u64 = 100_000;
const WORN: u32 = 10_000;

/// A rare needle's line is judged with all the needles near it.
const NEAR: usize = 512;

/// How often each pattern has been woken.
#[derive(Default)]
pub(crate) struct Flood(Vec<u32>);

impl Flood {
    pub fn thin(&mut self, hits: &mut Vec<Hit>, block: &Block, rules: &Rules, tally: &mut Tally) {
        let mut rare = Vec::new();
        for hit in hits.iter() {
            self.0.resize(self.0.len().max(hit.pattern + 1), 0);
            self.0[hit.pattern] = self.0[hit.pattern].saturating_add(1);
            rare.extend((self.0[hit.pattern] < WORN).then_some(hit.at));
        }
        let is_dense = hits.len() > block.text.len() / NEAR;
        if is_dense
            && !block.is_last()
            && tally.0.values().map(|seen| seen.lines).sum::<u64>() > LINES
        {
            // The block's end tells each rule how far its lines go on.
            rare.push(block.own.end - NEAR);
            rare.sort_unstable();
            let next_rare = |at: usize| rare.get(rare.partition_point(|rare| rare + NEAR < at));
            let is_far =
                |hit: &mut Hit| next_rare(hit.at).is_none_or(|rare| rare.abs_diff(hit.at) > NEAR);
            for hit in hits.extract_if(.., is_far) {
                tally
                    .0
                    .entry(rules.places[hit.pattern].rule)
                    .and_modify(|seen| seen.is_sampled = true);
            }
        }
    }
}
