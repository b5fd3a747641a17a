//! Weighs what the rules saw by what came after it.

use std::cmp::Reverse;

use headwarden_model::Cause;
use headwarden_model::diagnosis::{Blame, Role};

use crate::judge::{Excerpt, Sequel};
use crate::lead::Lead;
use crate::read::Position;
use crate::rules::{Effect, Rule, Rules};
use crate::story::Story;
use crate::tally::{Seen, Tally};

/// A program that prints this much between two errors did not die of the first.
const QUIET_LINES: u64 = 200;
const QUIET_BYTES: u64 = 64 << 10;

/// Nor is one still retrying that prints this much without failing again.
const LINES_AFTER_A_RETRY: u64 = 20;

/// A dying program can print this much more: it gets 30 s from Slurm, and its buffers are flushed.
const DYING_LINES: u64 = 25;

/// So much output after the last error is another run's, even if it shows no progress.
const ANOTHER_RUN_LINES: u64 = 1000;

/// More than this after a shell's error is not the site's summary of the job, so the script went on.
const EPILOGUE_LINES: u64 = 40;

/// An old error still outweighs a hang, which it may have caused on the other ranks,
/// and no longer the exception that the log ends with.
const OLD: u8 = 24;

/// Just above the lines that only say that something failed.
const BESIDE_THE_POINT: u8 = 12;

/// The weightiest of the errors that a program prints because it is being killed.
const DEATH_THROES: u8 = 49;

/// How much a rule's lines have to do with the failure; the greatest is the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Harmless,
    Recovered,
    /// The job went on past it. If it `may_return`, it still explains a failure that nothing else does.
    Outlived {
        may_return: bool,
    },
    Suspect(u8),
}

impl Standing {
    pub fn is_suspect(self) -> bool {
        matches!(self, Self::Suspect(_))
    }
}

type Sighting<'a> = (&'a Rule, &'a Seen);

/// A traceback shows that an error which programs often survive has ended this one.
fn effect((rule, seen): Sighting) -> Effect {
    match rule.effect {
        Effect::Passing if seen.death().is_some() => Effect::Fatal,
        Effect::Lasting if seen.is_raised() && rule.cause == Cause::GpuUnavailable => Effect::Fatal,
        effect => effect,
    }
}

/// Sorts the leads of all the logs, the cause first.
pub(crate) fn weigh_together(leads: &mut [(&Rule, &Lead, Standing)]) {
    let suspects = || leads.iter().filter(|(.., standing)| standing.is_suspect());
    let was_ended = suspects().any(|(rule, ..)| rule.effect == Effect::Final);
    let is_unexplained = suspects().all(|(rule, ..)| rule.role == Role::Consequence);
    // The other ranks can go on for a long time before they miss one that has died.
    let has_died = suspects().any(|(rule, ..)| {
        if was_ended {
            rule.cause == Cause::NetCollective
        } else {
            rule.cause != Cause::JobCancelled
        }
    });
    for (rule, lead, standing) in leads.iter_mut() {
        match standing {
            Standing::Outlived { may_return: true } if is_unexplained && has_died => {
                *standing = Standing::Suspect(rule.weight().min(OLD));
            }
            // A program that had to be ended from outside had survived the errors that programs often do.
            Standing::Suspect(_) if was_ended && effect((rule, &lead.seen)) == Effect::Passing => {
                *standing = Standing::Outlived { may_return: false };
            }
            _ => {}
        }
    }
    leads.sort_by_key(|(rule, lead, standing)| (Reverse((*standing, rule.weight())), lead.first));
}

/// The standing of each rule of the tally in turn, in a log that ends at `end`.
pub(crate) fn standings(
    rules: &Rules,
    tally: &Tally,
    story: &Story,
    end: Position,
) -> Vec<Standing> {
    let all = Vec::from_iter(tally.0.iter().map(|(n, seen)| (&rules.all[*n], seen)));
    let log = Log { all: &all, story, end };
    let acquittals = Vec::from_iter(all.iter().map(|it| log.acquittal(*it)));
    let suspects = Vec::from_iter(
        all.iter().zip(&acquittals).filter(|(_, it)| it.is_none()).map(|(it, _)| *it),
    );
    let standing = |(it, acquittal): (&Sighting, &Option<Standing>)| {
        acquittal.unwrap_or_else(|| weigh(*it, &suspects, end))
    };
    all.iter().zip(&acquittals).map(standing).collect()
}

struct Log<'a> {
    all: &'a [Sighting<'a>],
    story: &'a Story,
    end: Position,
}

impl Log<'_> {
    /// Why it is no suspect, if it is none.
    fn acquittal(&self, it @ (rule, seen): Sighting) -> Option<Standing> {
        let outlived = |may_return| Some(Standing::Outlived { may_return });
        let is_the_shells = effect(it) == Effect::Passing && rule.cause != Cause::JobException;
        if rule.role == Role::Harmless {
            Some(Standing::Harmless)
        } else if has_recovered(rule, seen, self.all, self.end) {
            Some(Standing::Recovered)
        } else if Some(seen.last) <= self.last_restart() {
            outlived(false)
        } else if self.is_outlived(it) {
            outlived(!is_the_shells && rule.role == Role::Root && rule.within.is_none())
        } else if self.is_of_shutting_down(it) {
            outlived(true)
        } else {
            None
        }
    }

    /// Without those that count only near the end.
    fn failures(&self) -> impl Iterator<Item = &Seen> {
        let is_one = |(rule, _): &&Sighting| rule.role != Role::Harmless && rule.within.is_none();
        self.all.iter().filter(is_one).map(|(_, seen)| *seen)
    }

    /// Whether the job did more after this than one does that is dying.
    fn went_on_past(&self, at: Position) -> bool {
        let has_finished = self
            .all
            .iter()
            .any(|(rule, seen)| !rule.excuses.is_empty() && Some(seen.last) > self.story.at_work);
        let is_long = |last: Position| last.line - at.line > DYING_LINES || is_far(at, last);
        self.story.at_work > Some(at) && (has_finished || self.story.last_step.is_some_and(is_long))
    }

    /// Where the attempt before the last one ended.
    fn last_restart(&self) -> Option<Position> {
        let endings =
            self.all.iter().filter(|(rule, _)| rule.effect == Effect::Final || rule.only_alone);
        let calm_lines = self.end.line - self.failures().map(|seen| seen.last.line).max()?;
        let is_over = |(rule, seen): &&Sighting| {
            self.went_on_past(seen.last)
                || (calm_lines > ANOTHER_RUN_LINES && rule.cause.blame() == Blame::User)
        };
        endings.filter(is_over).map(|(_, seen)| seen.last).max()
    }

    fn is_outlived(&self, it @ (rule, seen): Sighting) -> bool {
        let later = self
            .failures()
            .flat_map(|other| [other.first, other.last])
            .filter(|at| *at > seen.last);
        let epilogue = self.story.epilogue.filter(|at| *at > seen.last);
        let quiet_lines = later.chain(epilogue).min().unwrap_or(self.end).line - seen.last.line;
        let is_a_scripts = rule.cause.blame() == Blame::User;
        match effect(it) {
            _ if rule.within.is_some_and(|lines| quiet_lines > lines) => true,
            Effect::Lasting if rule.cause == Cause::GpuUnavailable => false,
            Effect::Lasting | Effect::Final => self.went_on_past(seen.last),
            Effect::Fatal if seen.death().is_some() || rule.only_alone => {
                self.went_on_past(seen.last)
            }
            Effect::Passing if rule.cause != Cause::JobException || rule.within.is_some() => {
                self.story.last_step > Some(seen.last)
                    || (is_a_scripts && quiet_lines > EPILOGUE_LINES)
            }
            Effect::Fatal | Effect::Passing => self.story.at_work > Some(seen.last),
        }
    }

    /// It came after the job had said that it was done.
    fn is_of_shutting_down(&self, (rule, seen): Sighting) -> bool {
        self.all.iter().any(|(other, done)| {
            other.excuses.contains(&rule.cause)
                && done.last < seen.first
                && Some(done.last) >= self.story.last_step
        })
    }
}

fn weigh(it @ (rule, seen): Sighting, suspects: &[Sighting], end: Position) -> Standing {
    let last_act = last_act(suspects);
    let in_last_act = || suspects.iter().filter(|(_, seen)| seen.last >= last_act);
    let endings = in_last_act().filter(|(rule, _)| rule.effect == Effect::Final);
    let ending = endings.map(|(_, seen)| seen.first.max(last_act)).min();
    let ends_in_a_hang = in_last_act().any(|(rule, _)| rule.cause == Cause::NetCollective);
    // A daemon's log goes on whatever is wrong, and a job's does not.
    let has_moved_on = in_last_act().all(|(rule, seen)| {
        rule.role == Role::Root
            && rule.effect != Effect::Final
            && rule.cause.blame() == Blame::User
            && end.line - seen.last.line > QUIET_LINES
    });

    let is_old = seen.last < last_act;
    let limit = match effect(it) {
        // A job on the CPU is slow, and so may reach its time limit. It dies of something else.
        Effect::Lasting if rule.cause == Cause::GpuUnavailable && in_last_act().any(is_a_death) => {
            BESIDE_THE_POINT
        }
        Effect::Lasting => u8::MAX,
        _ if has_moved_on && rule.cause.blame() == Blame::User => {
            return Standing::Outlived { may_return: true };
        }
        Effect::Passing if is_old => BESIDE_THE_POINT,
        _ if is_old && ending.is_some() && !ends_in_a_hang => BESIDE_THE_POINT,
        _ if is_old => OLD,
        Effect::Fatal
            if rule.weight() <= DEATH_THROES && ending.is_some_and(|at| seen.first > at) =>
        {
            BESIDE_THE_POINT
        }
        _ if in_last_act().any(|other| yields_to(it, *other))
            || trips_over_a_step(it, suspects) =>
        {
            BESIDE_THE_POINT
        }
        // One that was still being retried yields to any that was not.
        _ if seen.sequel == Sequel::Retry => DEATH_THROES,
        _ => u8::MAX,
    };
    Standing::Suspect(rule.weight().min(limit))
}

fn is_a_death((rule, seen): &Sighting) -> bool {
    let is_of_the_gpu =
        |it: &Excerpt| ["cuda", "gpu"].iter().any(|word| it.text.to_lowercase().contains(word));
    rule.role == Role::Root
        && (rule.effect == Effect::Final
            || (seen.death().is_some() && !seen.excerpts.iter().any(is_of_the_gpu)))
}

/// Whether it misses a file after an earlier step has failed of something else, as a launcher has reported.
fn trips_over_a_step((rule, seen): Sighting, suspects: &[Sighting]) -> bool {
    let reported = suspects
        .iter()
        .filter(|(other, it)| other.only_alone && it.first < seen.first)
        .map(|(_, it)| it.first)
        .max();
    let is_its_cause = |it @ (other, lines): Sighting| {
        other.role == Role::Root && effect(it) == Effect::Fatal && Some(lines.first) < reported
    };
    rule.cause == Cause::JobMissingPath && suspects.iter().copied().any(is_its_cause)
}

/// Whether the other's lines explain more than a missing path does.
fn yields_to(it @ (rule, seen): Sighting, them @ (other_rule, other): Sighting) -> bool {
    if rule.cause != Cause::JobMissingPath
        || other_rule.role != Role::Root
        || effect(them) != Effect::Fatal
    {
        return false;
    }
    match seen.death() {
        // A later step of the batch script has tripped over what the first did not make.
        Some((later, _)) => {
            other.death().is_some_and(|(script, at)| seen.first > at && later != script)
        }
        // The shell missed it after that failure, or the program started without it.
        None => {
            effect(it) == Effect::Passing && (other.first < seen.first || other.death().is_some())
        }
    }
}

fn is_far(from: Position, to: Position) -> bool {
    to.line.saturating_sub(from.line) > QUIET_LINES
        || to.byte.saturating_sub(from.byte) > QUIET_BYTES
}

fn has_recovered(rule: &Rule, seen: &Seen, all: &[Sighting], end: Position) -> bool {
    let cause: &str = rule.cause.into();
    let names_it = |name: &String| match name.as_str() {
        "*" => true,
        "passing" => effect((rule, seen)) == Effect::Passing,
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
fn last_act(suspects: &[Sighting]) -> Position {
    let mut latest_first = suspects.to_vec();
    latest_first.sort_by_key(|(_, seen)| Reverse(seen.last));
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
