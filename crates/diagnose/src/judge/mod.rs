//! Decides which rule, if any, takes each line of a stretch of a log.

mod code;
mod denial;
mod excerpt;
mod passage;
mod prefix;
mod searcher;
mod sequel;
mod traceback;
mod wrap;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use headwarden_model::Cause;
use headwarden_model::diagnosis::Role;
use memchr::{memchr, memrchr};

pub(crate) use code::looks_like_code;
pub(crate) use excerpt::Excerpt;
use passage::Passage;
pub(crate) use prefix::writer;
use searcher::Searcher;
pub(crate) use sequel::Sequel;
pub(crate) use traceback::{Printer, Traceback};

use crate::read::{Block, OVERLAP, Position};
use crate::rules::{Alternative, Expression, Rule, Rules};
use crate::sieve::{Hit, Letters};
use crate::tally::Tally;

/// What is read on each side of a hit, and as much again to reach the end of a line.
const MARGIN: usize = 1024;

/// The lines this near to the start of a needle count as its own.
const NEAR: usize = 64;

/// How far from a match its line is still taken to be about it. Some logs are one endless line.
const SURROUNDINGS: usize = 400;

pub(crate) const ALL_OVER: Range<u64> = 0..u64::MAX;

type Search = (usize, Range<u64>);

struct Match {
    line: usize,
    rule: usize,
    pattern: usize,
    span: Range<usize>,
}

/// One thread's work on one log.
pub(crate) struct Judge<'r> {
    rules: &'r Rules,
    searcher: Searcher<'r>,
    letters: Letters,
    pub tally: Tally,
}

impl<'r> Judge<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        let (searcher, letters, tally) = Default::default();
        Self { rules, searcher, letters, tally }
    }

    /// Judges the parts of a block that are near its hits, and returns those whose lines cannot match, whatever their digits.
    pub fn near_hits(&mut self, block: &Block, hits: &[Hit]) -> Vec<Hit> {
        let mut in_vain = Vec::new();
        if !self.rules.unsieved.is_empty() {
            let patterns =
                hits.iter().map(|hit| hit.pattern).chain(self.rules.unsieved.iter().copied());
            self.judge(
                block,
                0..block.text.len(),
                block.start,
                patterns.map(|it| (it, ALL_OVER)).collect(),
            );
            return in_vain;
        }
        for near in hits.chunk_by(|a, b| b.at - a.at <= 4 * MARGIN) {
            let range = around(&block.text, near[0].at..near[near.len() - 1].at);
            let start = block.position(range.start);
            let search = |hit: &Hit| {
                let at = block.start.byte + hit.at as u64;
                let reach = match () {
                    () if self.rules.at_end.contains(&hit.pattern) => OVERLAP,
                    () if self.rules.alternative(hit.pattern).spans_lines => MARGIN,
                    () => NEAR,
                };
                (hit.pattern, at.saturating_sub(reach as u64)..at + reach as u64)
            };
            let hopeful = self.judge(block, range, start, near.iter().map(search).collect());
            let is_vain = |hit: &&Hit| {
                !hopeful.contains(&hit.pattern) && !self.rules.alternative(hit.pattern).spans_lines
            };
            in_vain.extend(near.iter().filter(is_vain));
        }
        in_vain
    }

    /// Puts `range` of a block, which is at `start`, to these patterns, each on the lines at these bytes of the log.
    /// Returns those that matched, or might have with other digits.
    pub fn judge(
        &mut self,
        block: &Block,
        range: Range<usize>,
        start: Position,
        mut searches: Vec<Search>,
    ) -> BTreeSet<usize> {
        let passage = Passage::new(&block.text[range], start);
        let own =
            block.start.byte + block.own.start as u64..block.start.byte + block.own.end as u64;

        let (matches, hopeful) = self.matches(&passage, &mut searches);
        let before =
            |n: usize| &block.text[..(passage.lines[n].position.byte - block.start.byte) as usize];
        let mut last_lines = BTreeMap::new();
        for Match { line: n, rule, pattern, span } in winners(self.rules, &passage, matches) {
            let line = &passage.lines[n];
            let mut position = line.position;
            // Two blocks may each see a part of a long line, so there the match itself is placed.
            if line.bytes > MARGIN {
                let raw = &block.text[(position.byte - block.start.byte) as usize..];
                position.byte += same_letters(
                    &passage.text[line.span.start..span.start.max(line.span.start)],
                    raw,
                ) as u64;
            }
            if !own.contains(&position.byte) || code::is_code(&passage, n) {
                continue;
            }
            let text = passage.line(n);
            let seen = self.tally.of(rule);
            seen.count(position);
            seen.origins.add(writer(text), prefix::rank_in_a_task(text), prefix::host(text));
            if self.rules.all[rule].role != Role::Harmless {
                seen.was_retried =
                    seen.was_retried || (!seen.is_worn() && sequel::is_retried(&passage, n));
                last_lines.insert(rule, n);
            }
            let may_be_its_death =
                !seen.is_worn() && seen.awaits_a_death() && Traceback::may_reach_the_top(before(n));
            if seen.wants_excerpts() || may_be_its_death {
                let pattern = &self.rules.alternative(pattern).expression;
                let groups = self.searcher.captures(pattern, &passage.text, &span);
                let mut excerpt = Excerpt::new(&passage, line, position, span, groups);
                if seen.would_keep(&excerpt) || may_be_its_death {
                    excerpt.traceback = Traceback::of(before(n), &passage, n);
                    seen.keep(excerpt);
                }
            }
        }
        for (rule, n) in last_lines {
            self.tally.of(rule).sequel = sequel::sequel(before(n), &passage, n);
        }
        hopeful
    }

    fn matches(
        &mut self,
        passage: &Passage,
        searches: &mut [Search],
    ) -> (Vec<Match>, BTreeSet<usize>) {
        let (rules, mut matches, mut hopeful) = (self.rules, Vec::new(), BTreeSet::new());
        searches.sort_by_key(|(pattern, _)| *pattern);
        let mut stretches = Vec::from_iter(
            searches.iter().map(|(pattern, bytes)| (*pattern, passage.lines_around(bytes))),
        );
        stretches.dedup_by(|(pattern, next), (same, stretch)| {
            let overlaps = pattern == same && next.start <= stretch.end;
            stretch.end = if overlaps { next.end } else { stretch.end };
            overlaps
        });
        // This spares most patterns their search, and many their compiling.
        self.letters.of(&passage.text);
        stretches.retain(|(number, stretch)| {
            rules.alternative(*number).has_its_companions(self.letters.at(stretch))
        });
        for (number, stretch) in stretches {
            let rule = rules.places[number].rule;
            let Alternative { expression: pattern, looks_back, .. } = rules.alternative(number);
            let unless = rules.all[rule].unless.as_ref().map(|unless| &unless.whole);
            let spans = self.searcher.find_all(pattern, &passage.text, stretch);
            if !spans.is_empty() || rules.alternative(number).names_a_digit() {
                hopeful.insert(number);
            }
            for span in spans {
                let line = passage.line_at(if *looks_back { span.end - 1 } else { span.start });
                let near = &passage.text[surroundings(passage, &span, SURROUNDINGS)];
                let is_excepted = unless.is_some_and(|unless| self.searcher.is_match(unless, near))
                    || denial::is_denied(&rules.all[rule], passage, &span);
                if !is_excepted && self.are_equal(&rules.all[rule].equal, pattern, passage, &span) {
                    matches.push(Match { line, rule, pattern: number, span });
                }
            }
        }
        (matches, hopeful)
    }

    fn are_equal(
        &mut self,
        names: &Option<[String; 2]>,
        pattern: &'r Expression,
        passage: &Passage,
        span: &Range<usize>,
    ) -> bool {
        let Some([a, b]) = names else { return true };
        let groups = self.searcher.captures(pattern, &passage.text, span);
        let value = |name| Some(&passage.text[groups.as_ref()?.get_group_by_name(name)?.range()]);
        value(a) == value(b)
    }
}

/// The weightiest match on each line that no harmless one covers, in the order of the text.
fn winners(rules: &Rules, passage: &Passage, mut matches: Vec<Match>) -> Vec<Match> {
    let is_harmless = |found: &Match| rules.all[found.rule].role == Role::Harmless;
    let mut excused =
        vec![false; if matches.iter().any(is_harmless) { passage.text.len() } else { 0 }];
    for found in matches.iter().filter(|found| is_harmless(found)) {
        excused[found.span.clone()].fill(true);
    }
    let is_excused =
        |found: &Match| excused.get(found.span.clone()).is_some_and(|bytes| bytes.contains(&true));
    matches.retain(|found| is_harmless(found) || !is_excused(found));
    matches.sort_by_key(|found| {
        let rule = &rules.all[found.rule];
        // An exception is only the envelope of whatever else its message says.
        let is_envelope = rule.cause == Cause::JobException && rule.weight() < Rule::ROOT_WEIGHT;
        let first =
            (found.rule, rules.places[found.pattern].pattern, found.span.start, found.pattern);
        (found.line, is_harmless(found), is_envelope, Reverse(rule.weight()), first)
    });
    matches.dedup_by_key(|found| found.line);
    matches
}

fn around(text: &[u8], hits: Range<usize>) -> Range<usize> {
    let back = |at: usize| at.saturating_sub(MARGIN);
    let on = |at: usize| (at + MARGIN).min(text.len());
    let (start, end) = (back(hits.start), on(hits.end));
    let line_start = memrchr(b'\n', &text[back(start)..start]).map_or(0, |at| at + 1);
    back(start) + line_start..memchr(b'\n', &text[end..on(end)]).map_or(on(end), |at| end + at)
}

/// How much of `raw` comes before the letter that follows those of `cleaned`.
fn same_letters(cleaned: &[u8], raw: &[u8]) -> usize {
    let count = cleaned.iter().filter(|c| c.is_ascii_alphabetic()).count();
    (0..raw.len()).filter(|at| raw[*at].is_ascii_alphabetic()).nth(count).unwrap_or(0)
}

/// The lines that `span` is on, as far as `reach` from it.
fn surroundings(passage: &Passage, span: &Range<usize>, reach: usize) -> Range<usize> {
    let line = |offset| &passage.lines[passage.line_at(offset)].span;
    let start = line(span.start).start.max(span.start.saturating_sub(reach));
    start..line(span.end - 1).end.min(span.end + reach).max(span.end)
}
