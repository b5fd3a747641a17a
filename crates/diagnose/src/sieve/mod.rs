//! Finds thousands of needles at once, among the letters of a text.
//!
//! An automaton takes a dependent memory access for every byte. Here only every second letter
//! starts a look-up, in a table that stays in the cache, and none waits for another.

mod filter;
mod letters;
mod needle;

use std::collections::BTreeMap;
use std::sync::Arc;

use filter::{Filter, GRAM, SLOTS, hash};
pub(crate) use letters::Letters;
use needle::Needle;

use crate::rules::SHORTEST_NEEDLE;

const _: () = assert!(GRAM < SHORTEST_NEEDLE);

/// So many of the filter's slots share a list of entries.
const GROUP: usize = 16;

pub(crate) struct Sieve {
    needles: Arc<[Needle]>,
    filter: Filter,
    /// In the order of their hashes.
    entries: Vec<Entry>,
    /// How many entries come before each [`GROUP`].
    starts: Vec<u32>,
}

/// A place in a needle at which the filter passes.
struct Entry {
    /// The letters from there on, which turn nearly all else away without a look at the needle.
    word: u64,
    needle: u32,
    offset: u32,
}

/// A needle of `pattern` starts at the byte `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hit {
    pub at: usize,
    pub pattern: usize,
}

/// The first 8 letters, or all and zeros.
fn word(letters: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|n| letters.get(n).copied().unwrap_or(0));
    u64::from_le_bytes(letters.first_chunk().copied().unwrap_or_else(padded))
}

impl Sieve {
    pub fn new<'a>(needles: impl IntoIterator<Item = (usize, &'a [u8])>) -> Self {
        let mut patterns = BTreeMap::<_, Vec<_>>::new();
        for (pattern, words) in needles {
            patterns.entry(words).or_default().push(pattern);
        }
        let needles = patterns.into_iter().map(|(words, patterns)| Needle::new(patterns, words));
        Self::under_rare_grams(needles.collect(), |_| 0)
    }

    /// The same needles, under the grams that these letters have least. A log keeps repeating
    /// itself, so the rest of it then passes the filter far less often.
    pub fn fitted_to(&self, letters: &Letters) -> Self {
        let mut met = vec![0_u16; SLOTS];
        for gram in letters.packed[..letters.count].windows(GRAM) {
            met[hash(gram)] = met[hash(gram)].saturating_add(1);
        }
        Self::under_rare_grams(self.needles.clone(), |gram| met[hash(gram)].into())
    }

    /// `met` says how often the text has the gram that some letters start with.
    fn under_rare_grams(needles: Arc<[Needle]>, met: impl Fn(&[u8]) -> u32) -> Self {
        let (mut filter, mut entries) = (Filter::new(), Vec::new());
        for (needle, number) in needles.iter().zip(0..) {
            let start = needle.rarest(GRAM, Filter::grams_of(&needle.letters), &met);
            filter.add(&needle.letters, start);
            entries.extend([start, start + 1].map(|offset| Entry {
                word: word(&needle.letters[offset..]),
                needle: number,
                offset: offset as u32,
            }));
        }
        let group = |entry: &Entry| hash(&entry.word.to_le_bytes()) / GROUP;
        entries.sort_unstable_by_key(group);
        let mut starts = Vec::new();
        for (entry, number) in entries.iter().zip(0..) {
            starts.resize(group(entry) + 1, number);
        }
        starts.resize(SLOTS / GROUP + 1, entries.len() as u32);
        Self { needles, filter, entries, starts }
    }

    /// In the order of the text.
    pub fn sift(&self, text: &[u8], letters: &mut Letters) -> Vec<Hit> {
        letters.of(text);
        let mut found = Vec::new();
        for at in self.filter.passes(&letters.packed, letters.count) {
            self.confirm(at, letters, &mut found);
        }
        found.sort_unstable();
        let (mut hits, mut place) = (Vec::new(), letters.places(text));
        for same in found.chunk_by(|a, b| a.0 == b.0) {
            let (at, first) = (place(same[0].0), hits.len());
            let patterns = same.iter().flat_map(|(_, it)| &self.needles[*it as usize].patterns);
            hits.extend(patterns.map(|&pattern| Hit { at, pattern }));
            hits[first..].sort_unstable_by_key(|hit| hit.pattern);
        }
        hits.dedup();
        hits
    }

    /// Adds the needles that pass at this letter, each with the letter that it starts at.
    fn confirm(&self, at: usize, letters: &Letters, found: &mut Vec<(usize, u32)>) {
        let (group, word) = (hash(&letters.packed[at..]) / GROUP, word(&letters.packed[at..]));
        for entry in &self.entries[self.starts[group] as usize..self.starts[group + 1] as usize] {
            if (entry.word ^ word) << entry.word.leading_zeros() == 0
                && let Some(start) = at.checked_sub(entry.offset as usize)
                && let needle = &self.needles[entry.needle as usize]
                && letters.packed[start..letters.count].starts_with(&needle.letters)
            {
                found.push((start, entry.needle));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_finds_what_a_plain_search_of_the_letters_does(
            needles in prop::collection::vec("[ab]{6,9}|a{10,16}|a{6}[ab]{7,9}", 1..6),
            text in "[aaaabAB \n@`{é]{0,6000}",
        ) {
            let letters: Vec<_> =
                text.bytes().enumerate().filter(|(_, c)| c.is_ascii_alphabetic()).collect();
            let mut expected = Vec::new();
            for (pattern, needle) in needles.iter().enumerate() {
                for window in letters.windows(needle.len()) {
                    if window.iter().map(|(_, c)| c.to_ascii_lowercase()).eq(needle.bytes()) {
                        expected.push(Hit { at: window[0].0, pattern });
                    }
                }
            }
            expected.sort();
            expected.dedup();
            let sieve = Sieve::new(needles.iter().map(|needle| needle.as_bytes()).enumerate());
            // What an earlier, longer text left behind must not be found again.
            let mut scratch = Letters::default();
            sieve.sift(needles.concat().repeat(20).as_bytes(), &mut scratch);
            prop_assert_eq!(&sieve.sift(text.as_bytes(), &mut scratch), &expected);
            prop_assert_eq!(sieve.fitted_to(&scratch).sift(text.as_bytes(), &mut scratch), expected);
        }
    }
}
