//! Remembers the lines that wake a pattern in vain, since a long log prints the same few again and again.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use memchr::{memchr2, memrchr2};

use crate::read::Block;
use crate::sieve::Hit;

/// A pattern is no longer tried on a line after so many times in vain.
const TRIES: u8 = 4;

/// A line that starts or ends further from its needle is not remembered.
const REACH: usize = 1024;

const SLOTS: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct Repeats {
    /// A key for a line and a pattern, and how often that was in vain. A newcomer takes the slot of another.
    slots: Vec<(u64, u8)>,
    /// The hits that are being judged, in order, with their keys.
    tried: Vec<(Hit, u64)>,
}

impl Repeats {
    /// Drops the hits that are known to be in vain. The last block matters most, and keeps them all.
    pub fn thin(&mut self, hits: &mut Vec<Hit>, block: &Block) {
        self.tried.clear();
        if block.is_last() {
            return;
        }
        self.slots.resize(SLOTS, (0, 0));
        let mut line = Line::default();
        hits.retain(|hit| {
            if line.end <= hit.at {
                line = Line::at(&block.text, hit.at).unwrap_or_default();
            }
            let key = line.wording ^ hit.pattern as u64;
            let is_known = self.slots[key as usize % SLOTS] == (key, TRIES);
            self.tried.extend((hit.at < line.end && !is_known).then_some((*hit, key)));
            !is_known
        });
    }

    /// Other digits on the lines of these hits would not have made a match either.
    pub fn learn(&mut self, in_vain: &[Hit]) {
        for (_, key) in self.tried.iter().filter(|(hit, _)| in_vain.binary_search(hit).is_ok()) {
            let slot = &mut self.slots[*key as usize % SLOTS];
            *slot = (*key, if slot.0 == *key { TRIES.min(slot.1 + 1) } else { 1 });
        }
    }
}

#[derive(Default)]
struct Line {
    end: usize,
    /// A hash of it, whatever its digits are.
    wording: u64,
}

impl Line {
    fn at(text: &[u8], at: usize) -> Option<Self> {
        let from = at.saturating_sub(REACH);
        let start = from + memrchr2(b'\n', b'\r', &text[from..at])? + 1;
        let end = at + memchr2(b'\n', b'\r', &text[at..text.len().min(at + REACH)])?;
        let masked = text[start..end].iter().map(|c| if c.is_ascii_digit() { b'0' } else { *c });
        Some(Self { end, wording: FixedState::default().hash_one(Vec::from_iter(masked)) })
    }
}
