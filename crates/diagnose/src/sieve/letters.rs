//! Packs the letters of a text together, in lower case.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// The letters are counted at every so many bytes of the text.
const STEP: usize = 64;

/// Enough to store a last vector, and for the filter's last batch.
const SLACK: usize = super::filter::REACH;

/// Kept from one block to the next for its memory.
#[derive(Default)]
pub(crate) struct Letters {
    /// Longer than `count`, so that whole vectors can be stored and whole words loaded.
    pub(super) packed: Vec<u8>,
    pub(super) count: usize,
    /// How many come before each [`STEP`] of the text.
    before: Vec<u32>,
}

impl Letters {
    pub fn of(&mut self, text: &[u8]) {
        let (steps, rest) = text.as_chunks();
        let last = std::array::from_fn(|n| rest.get(n).copied().unwrap_or(0));
        self.packed.resize(self.packed.len().max(text.len() + SLACK), 0);
        self.before.resize(steps.len() + 1, 0);
        let (packed, before) = (&mut self.packed[..], &mut self.before[..]);
        self.count = dispatch!(Level::new(), simd => pack(simd, steps, &last, packed, before));
    }

    /// Those of the steps that these bytes of the text are in.
    pub fn at(&self, bytes: &Range<usize>) -> &str {
        let before = |step: usize| self.before.get(step).map_or(self.count, |it| *it as usize);
        let letters = before(bytes.start / STEP)..before(bytes.end.div_ceil(STEP));
        str::from_utf8(&self.packed[letters]).expect("letters are ASCII")
    }

    /// Where each letter is in the text that they were packed from. It must be asked in order.
    pub(super) fn places(&self, text: &[u8]) -> impl FnMut(usize) -> usize {
        // So many letters come before this byte.
        let (mut count, mut at) = (0, 0);
        move |letter| {
            let later = &self.before[at / STEP + 1..];
            if later.first().is_some_and(|it| *it as usize <= letter) {
                let step = at / STEP + later.partition_point(|it| *it as usize <= letter);
                (count, at) = (self.before[step] as usize, step * STEP);
            }
            while count + usize::from(text[at].is_ascii_alphabetic()) <= letter {
                count += usize::from(text[at].is_ascii_alphabetic());
                at += 1;
            }
            at
        }
    }
}

#[inline(always)]
fn pack<S: Simd>(
    simd: S,
    steps: &[[u8; STEP]],
    last: &[u8; STEP],
    packed: &mut [u8],
    before: &mut [u32],
) -> usize {
    let mut count = 0;
    for (n, before) in before.iter_mut().enumerate() {
        *before = count as u32;
        let out = &mut packed[count..count + 2 * STEP];
        let mut kept = 0;
        for bytes in steps.get(n).unwrap_or(last).chunks_exact(S::u8s::LEN) {
            let lower = S::u8s::from_slice(simd, bytes) | 0x20;
            let is_letter = (lower - b'a').simd_lt(26);
            lower.compress(is_letter).store_slice(&mut out[kept..kept + S::u8s::LEN]);
            kept += is_letter.to_bitmask().count_ones() as usize;
        }
        count += kept;
    }
    count
}
