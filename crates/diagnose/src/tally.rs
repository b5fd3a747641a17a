//! What each rule has seen, in memory that does not grow with the log.

use std::collections::BTreeMap;

use crate::judge::{Excerpt, Sequel};
use crate::origins::Origins;
use crate::read::Position;

const MAX_EXCERPTS: usize = 4;

const LINES_TO_READ_AROUND: u64 = 1000;

/// By the number of the rule.
#[derive(Debug, Default)]
pub(crate) struct Tally(pub BTreeMap<usize, Seen>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seen {
    pub lines: u64,
    /// Some lines that may have been its own were passed over in a flood.
    pub is_sampled: bool,
    pub first: Position,
    pub last: Position,
    pub was_retried: bool,
    /// What followed the last line.
    pub sequel: Sequel,
    pub origins: Origins,
    /// The first line, and the first of those that captured something else.
    pub excerpts: Vec<Excerpt>,
}

impl Tally {
    pub fn of(&mut self, rule: usize) -> &mut Seen {
        self.0.entry(rule).or_default()
    }

    /// Adds what another thread saw in the same log.
    pub fn merge(&mut self, other: Self) {
        for (rule, other) in other.0 {
            let seen = self.of(rule);
            if seen.lines == 0 || other.first < seen.first {
                seen.first = other.first;
            }
            if other.last >= seen.last {
                (seen.last, seen.sequel) = (other.last, other.sequel);
            }
            seen.lines += other.lines;
            seen.is_sampled |= other.is_sampled;
            seen.was_retried |= other.was_retried;
            seen.origins.merge(other.origins);
            let mut excerpts = [std::mem::take(&mut seen.excerpts), other.excerpts].concat();
            excerpts.sort();
            excerpts.into_iter().for_each(|excerpt| seen.keep(excerpt));
        }
    }
}

impl Seen {
    /// Lines must come in order.
    pub fn count(&mut self, position: Position) {
        if self.lines == 0 {
            self.first = position;
        }
        (self.lines, self.last) = (self.lines + 1, position);
    }

    /// Reading around a line is slow, and a rule that has said one thing this often is unlikely to say another.
    pub fn is_worn(&self) -> bool {
        self.lines > LINES_TO_READ_AROUND
    }

    pub fn wants_excerpts(&self) -> bool {
        let may_differ = self.excerpts.first().is_none_or(|first| !first.captures.is_empty());
        let has_room = self.excerpts.len() < MAX_EXCERPTS && (may_differ || self.lines < 8);
        !self.is_worn() && (has_room || self.is_chained())
    }

    /// It has only exceptions that were caught, and however many those are, a fatal one says more.
    pub fn awaits_a_death(&self) -> bool {
        !self.excerpts.is_empty() && self.is_caught()
    }

    /// Each of its exceptions led to another, so the end of a chain is not among them.
    pub fn is_chained(&self) -> bool {
        !self.excerpts.is_empty() && self.excerpts.iter().all(Excerpt::is_chained)
    }

    pub fn would_keep(&self, excerpt: &Excerpt) -> bool {
        // The program dies of the last of a chain, which may say the same as the first.
        if self.is_chained() && !excerpt.is_chained() {
            return true;
        }
        if self.awaits_a_death() && excerpt.script().is_some() {
            return true;
        }
        let is_new =
            |kept: &Excerpt| !excerpt.captures.is_empty() && kept.captures != excerpt.captures;
        self.excerpts.len() < MAX_EXCERPTS && self.excerpts.iter().all(is_new)
    }

    pub fn keep(&mut self, excerpt: Excerpt) {
        if self.would_keep(&excerpt) {
            self.excerpts.truncate(MAX_EXCERPTS - 1);
            self.excerpts.push(excerpt);
        }
    }

    pub fn is_raised(&self) -> bool {
        self.excerpts.iter().any(|excerpt| excerpt.traceback.is_some())
    }

    /// Its tracebacks all end below the top of their program, so something has handled them.
    pub fn is_caught(&self) -> bool {
        let is_caught = |it: &Excerpt| it.traceback.as_ref().is_some_and(|it| it.script.is_none());
        self.excerpts.iter().all(is_caught)
    }

    /// The first Python program that died of it, and where.
    pub fn death(&self) -> Option<(&str, Position)> {
        self.excerpts.iter().find_map(|excerpt| Some((excerpt.script()?, excerpt.position)))
    }
}
