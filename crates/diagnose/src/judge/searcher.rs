//! Runs patterns in bounded memory.
//!
//! A regex keeps the states that it has met, up to megabytes of them. Left to themselves, those
//! of a log that wakes every rule would add up to more than the whole program may use.

use std::collections::BTreeMap;
use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::captures::Captures;
use regex_automata::util::iter;

use crate::rules::Expression;

/// For each thread. Past it, all are dropped and built again as needed.
const MAX_BYTES: usize = 6 << 20;

#[derive(Default)]
pub(super) struct Searcher<'r> {
    /// By the pattern's text, each with its size when it was last used.
    caches: BTreeMap<&'r str, (Cache, usize)>,
    bytes: usize,
}

impl<'r> Searcher<'r> {
    pub fn find_all(
        &mut self,
        pattern: &'r Expression,
        text: &[u8],
        part: Range<usize>,
    ) -> Vec<Range<usize>> {
        self.run(pattern, |regex, cache| {
            let each = iter::Searcher::new(Input::new(text).range(part));
            let found = each.into_matches_iter(|input| Ok(regex.search_with(cache, input)));
            found.infallible().map(|found| found.range()).collect()
        })
    }

    pub fn is_match(&mut self, pattern: &'r Expression, text: &[u8]) -> bool {
        let input = Input::new(text).earliest(true);
        self.run(pattern, |regex, cache| regex.search_half_with(cache, &input).is_some())
    }

    /// The groups of the first match from `start` on.
    pub fn captures(
        &mut self,
        pattern: &'r Expression,
        text: &[u8],
        start: usize,
    ) -> Option<Captures> {
        self.run(pattern, |regex, cache| {
            let mut groups = regex.create_captures();
            regex.search_captures_with(cache, &Input::new(text).range(start..), &mut groups);
            Some(groups)
        })
    }

    fn run<T: Default>(
        &mut self,
        pattern: &'r Expression,
        search: impl FnOnce(&Regex, &mut Cache) -> T,
    ) -> T {
        let Ok(regex) = pattern.regex() else { return T::default() };
        let (cache, size) =
            self.caches.entry(&*pattern.source).or_insert_with(|| (regex.create_cache(), 0));
        let found = search(regex, cache);
        self.bytes -= std::mem::replace(size, cache.memory_usage());
        self.bytes += *size;
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        found
    }
}
