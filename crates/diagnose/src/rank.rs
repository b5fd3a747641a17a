//! Weighs what the rules saw in one log by what came after it.

use std::collections::BTreeMap;

use headwarden_model::Cause;
use headwarden_model::diagnosis::Role;

use crate::judge::Sequel;
use crate::read::Position;
use crate::rules::{Effect, Rule, Rules};
use crate::tally::{Seen, Tally};

/// A program that prints this much between two errors did not die of the first.
const QUIET_LINES: u64 = 200;
const QUIET_BYTES: u64 = 64 << 10;

/// Nor is one still retrying that prints this much without failing again.
const LINES_AFTER_A_RETRY: u64 = 20;

/// An error that was outlived still outweighs a hang, which it may have caused on the other ranks,
/// and no longer the exception that the log ends with.
const OUTLIVED: u8 = 24;

/// Just above the lines that only say that something failed.
const BESIDE_THE_POINT: u8 = 12;

/// The weightiest of the errors that a program prints because it is being killed.
const DEATH_THROES: u8 = 49;

/// How much a rule's lines have to do with the failure; the greatest is the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Harmless,
    Recovered,
    Suspect { weight: u8, outlived: bool },
}

impl Standing {
    pub fn is_suspect(self) -> bool {
        matches!(self, Self::Suspect { .. })
    }

    pub fn is_the_ending(self, rule: &Rule) -> bool {
        rule.effect == Effect::Final && matches!(self, Self::Suspect { outlived: false, .. })
    }

    /// A program that had to be ended from outside, as any of its logs may show, had survived
    /// the errors that programs often do.
    pub fn weight(self, rule: &Rule, was_ended: bool) -> Option<u8> {
        let Self::Suspect { weight, .. } = self else { return None };
        let is_survived = was_ended && rule.effect == Effect::Passing;
        Some(if is_survived { weight.min(BESIDE_THE_POINT) } else { weight })
    }
}

/// The standing of each rule, in a log that ends at `end`.
pub(crate) fn standings(rules: &Rules, tally: &Tally, end: Position) -> BTreeMap<usize, Standing> {
    let sightings: Vec<_> = tally.0.iter().map(|(n, seen)| (&rules.all[*n], seen)).collect();
    let is_suspect = |rule: &Rule, seen: &Seen| {
        rule.role != Role::Harmless && !has_recovered(rule, seen, &sightings, end)
    };
    let suspects: Vec<_> =
        sightings.iter().copied().filter(|(rule, seen)| is_suspect(rule, seen)).collect();
    let last_act = last_act(&suspects);
    let ending = suspects
        .iter()
        .filter(|(rule, seen)| rule.effect == Effect::Final && seen.last >= last_act)
        .map(|(_, seen)| seen.first.max(last_act))
        .min();

    // The other ranks can go on for a long time before they miss one that has died.
    let ends_in_a_hang = suspects
        .iter()
        .any(|(rule, seen)| rule.cause == Cause::NetCollective && seen.last >= last_act);

    let standing = |rule: &Rule, seen: &Seen| {
        if !is_suspect(rule, seen) {
            return if rule.role == Role::Harmless {
                Standing::Harmless
            } else {
                Standing::Recovered
            };
        }
        let is_old = seen.last < last_act;
        let limit = match rule.effect {
            Effect::Lasting => u8::MAX,
            Effect::Passing if is_old => BESIDE_THE_POINT,
            _ if is_old && ending.is_some() && !ends_in_a_hang => BESIDE_THE_POINT,
            _ if is_old => OUTLIVED,
            Effect::Fatal
                if rule.weight() <= DEATH_THROES && ending.is_some_and(|at| seen.first > at) =>
            {
                BESIDE_THE_POINT
            }
            // One that was still being retried yields to any that was not.
            _ if seen.sequel == Sequel::Retry => DEATH_THROES,
            _ => u8::MAX,
        };
        let outlived = rule.effect != Effect::Lasting
            && (is_old || is_far(seen.last, end) && suspects.len() == 1);
        Standing::Suspect { weight: rule.weight().min(limit), outlived }
    };
    tally.0.iter().map(|(n, seen)| (*n, standing(&rules.all[*n], seen))).collect()
}

fn is_far(from: Position, to: Position) -> bool {
    to.line.saturating_sub(from.line) > QUIET_LINES
        || to.byte.saturating_sub(from.byte) > QUIET_BYTES
}

fn has_recovered(rule: &Rule, seen: &Seen, all: &[(&Rule, &Seen)], end: Position) -> bool {
    let cause: &str = rule.cause.into();
    let names_it = |name: &String| match name.as_str() {
        "*" => true,
        "passing" => rule.effect == Effect::Passing,
        name => name == rule.id || name == cause,
    };
    let is_cleared = all
        .iter()
        .any(|(other, later)| later.last > seen.last && other.clears.iter().any(names_it));
    let retry_worked = match seen.sequel {
        Sequel::Success => seen.was_retried,
        Sequel::Retry => {
            let failures = all.iter().filter(|(other, _)| other.role != Role::Harmless);
            let next = failures.map(|(_, other)| other.last).filter(|at| *at > seen.last).min();
            next.unwrap_or(end).line - seen.last.line > LINES_AFTER_A_RETRY
        }
        Sequel::Nothing | Sequel::GivingUp => false,
    };
    is_cleared || (retry_worked && rule.effect != Effect::Lasting)
}

/// Where the errors begin that run on, with no quiet stretch, to the last one.
fn last_act(suspects: &[(&Rule, &Seen)]) -> Position {
    let mut latest_first = suspects.to_vec();
    latest_first.sort_by_key(|(_, seen)| std::cmp::Reverse(seen.last));
    let mut start = latest_first.first().map(|(_, seen)| seen.last).unwrap_or_default();
    for (rule, seen) in latest_first {
        if is_far(seen.last, start) {
            break;
        }
        // Every rank printing its own traceback is one long act; a warning now and then is not.
        let is_dense = seen.last.line - seen.first.line <= seen.lines * QUIET_LINES;
        start = start.min(if is_dense && rule.effect != Effect::Lasting {
            seen.first
        } else {
            seen.last
        });
    }
    start
}
