//! Finds the few places among a text's letters where a needle may be.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32, u8x64, u16x16};

/// A gram is a run of so many letters, and every second one of a text is looked up.
pub(super) const GRAM: usize = 5;

/// How many look-ups in a row a needle must pass, as far as its length allows.
const CHAINS: [usize; 3] = [1, 2, 5];

/// The bit of each chain's first look-up. Each look-up of each chain has its own.
const FIRST_BITS: [usize; 3] = [0, CHAINS[0], CHAINS[0] + CHAINS[1]];

/// The look-ups that are made together.
const BATCH: usize = 1024;

/// What a batch looks up beyond its own, for the chains that start at its end.
const BEYOND: usize = 16;

/// How far past the last letter a batch may read.
pub(super) const REACH: usize = 2 * (BATCH + BEYOND) + GRAM;

pub(super) const SLOTS: usize = 1 << 16;

/// Where a gram's pairs of letters start, and what the hash multiplies each by.
const PAIRS: [(usize, u16); 3] = [(0, 0x9e37), (2, 0x85eb), (3, 0x2c1b)];

pub(super) fn hash(letters: &[u8]) -> usize {
    let part = |(at, factor): (usize, u16)| {
        u16::from_le_bytes([letters[at], letters[at + 1]]).wrapping_mul(factor)
    };
    PAIRS.into_iter().map(part).fold(0, u16::wrapping_add).into()
}

/// For each hash, the look-ups that it passes.
pub(super) struct Filter(Box<[u8; SLOTS]>);

impl Filter {
    pub fn new() -> Self {
        Self(Box::new([0; SLOTS]))
    }

    /// How many of a needle's grams the filter takes: a chain for an even start, and one for an odd.
    pub fn grams_of(needle: &[u8]) -> usize {
        2 * CHAINS[Self::chain_of(needle)]
    }

    fn chain_of(needle: &[u8]) -> usize {
        CHAINS.partition_point(|length| 2 * length + GRAM - 1 <= needle.len()) - 1
    }

    /// A text with this needle will then pass at `start`, or at the letter after it.
    pub fn add(&mut self, needle: &[u8], start: usize) {
        let first_bit = FIRST_BITS[Self::chain_of(needle)];
        for gram in 0..Self::grams_of(needle) {
            self.0[hash(&needle[start + gram..])] |= 1 << (first_bit + gram / 2);
        }
    }

    /// The letters at which a chain passes, of the first `count`.
    pub fn passes(&self, letters: &[u8], count: usize) -> Vec<usize> {
        dispatch!(Level::new(), simd => self.look_up(simd, letters, count))
    }

    /// Only the look-ups themselves are made one by one, and none has a branch.
    #[inline(always)]
    fn look_up<S: Simd>(&self, simd: S, letters: &[u8], count: usize) -> Vec<usize> {
        let (mut hashes, mut bits) = ([0; BATCH + BEYOND], [0; BATCH + BEYOND]);
        let mut passes = Vec::new();
        for base in (0..count).step_by(2 * BATCH) {
            let letters = &letters[base..base + REACH];
            for (n, hashes) in hashes.chunks_exact_mut(16).enumerate() {
                let mut sum = u16x16::splat(simd, 0);
                for (at, factor) in PAIRS {
                    let pairs = u8x32::from_slice(simd, &letters[32 * n + at..][..32]);
                    sum += pairs.bitcast::<u16x16<S>>() * factor;
                }
                sum.store_slice(hashes);
            }
            // In runs of a fixed length, which are unrolled even in a program that is optimised for size.
            for (bits, hashes) in
                bits.as_chunks_mut::<16>().0.iter_mut().zip(hashes.as_chunks::<16>().0)
            {
                for n in 0..16 {
                    bits[n] = self.0[usize::from(hashes[n])];
                }
            }
            for from in (0..BATCH).step_by(64) {
                let bits = &bits[from..from + 64 + BEYOND];
                let any = passing::<S, 0>(simd, bits)
                    | passing::<S, 1>(simd, bits)
                    | passing::<S, 2>(simd, bits);
                let mut passed = any.simd_gt(0).to_bitmask();
                while passed != 0 {
                    passes.push(base + 2 * (from + passed.trailing_zeros() as usize));
                    passed &= passed - 1;
                }
            }
        }
        passes.truncate(passes.partition_point(|at| *at < count));
        passes
    }
}

/// Not 0 for each of 64 look-ups at which this chain starts and passes.
#[inline(always)]
fn passing<S: Simd, const CHAIN: usize>(simd: S, bits: &[u8]) -> u8x64<S> {
    let mut all = u8x64::splat(simd, u8::MAX);
    for n in 0..CHAINS[CHAIN] {
        all = all.min(u8x64::from_slice(simd, &bits[n..n + 64]) & (1 << (FIRST_BITS[CHAIN] + n)));
    }
    all
}
