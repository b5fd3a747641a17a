//! Whether a job survived an error, by what came after it.

use std::collections::BTreeSet;

use headwarden_model::Cause;
use headwarden_model::diagnosis::{Blame, Role};

use super::{
    QUIET_BYTES, Sighting, Standing, effect, is_before_its_own_output, is_far, is_printed_by,
    is_the_shells,
};
use crate::judge::{Printer, Sequel};
use crate::read::Position;
use crate::rules::{Effect, Rule};
use crate::story::Story;
use crate::tally::Seen;

/// A program that prints this much without failing again is not still retrying.
const LINES_AFTER_A_RETRY: u64 = 20;

/// A dying program can print this much more: it gets 30 s from Slurm, and its buffers are flushed.
const DYING_LINES: u64 = 25;

/// So much output after the last error is another run's, even if it shows no progress.
const ANOTHER_RUN_LINES: u64 = 1000;

/// More than this after a shell's error is not the site's summary of the job, so the script went on.
const EPILOGUE_LINES: u64 = 40;

/// A script prints no more than this by itself, so more after a missing command is a program's.
const ECHOES: u64 = 16;

/// Some frameworks catch an exception only to print it and exit, and a logger's summary may follow.
const FAREWELL_LINES: u64 = 120;

const FAILED_BUILD: &str = "package-build-failed";
const NOTHING_TO_MOVE: &str = "nothing-to-move";

pub(super) struct Log<'a> {
    pub all: &'a [Sighting<'a>],
    pub story: &'a Story,
    pub end: Position,
}

impl Log<'_> {
    /// Why it is no suspect, if it is none.
    pub fn acquittal(&self, it @ (rule, seen): Sighting) -> Option<Standing> {
        let outlived = |may_return| Some(Standing::Outlived { may_return });

        if rule.role == Role::Harmless {
            Some(Standing::Harmless)
        } else if has_recovered(rule, seen, self.all, self.end) {
            Some(Standing::Recovered)
        } else if self.is_of_a_lost_task(seen) {
            None
        } else if Some(seen.last) <= self.last_restart() {
            outlived(false)
        } else if Some(seen.last) <= self.story.restart {
            Some(Standing::of_an_earlier_attempt(rule))
        } else if is_before_its_own_output(it, self.end) && !self.has_finished(Some(seen.last)) {
            None
        } else if self.is_outlived(it) {
            // Buffers can hold back this much progress, and the other ranks cannot make more without this one.
            let is_recent =
                self.story.last_step.is_none_or(|at| at.byte < seen.last.byte + QUIET_BYTES);
            let explains = rule.role == Role::Root || rule.cause == Cause::NetCollective;
            outlived(is_recent && explains && !is_the_shells(it) && rule.within.is_none())
        } else if let Some(build) = self.build_around(seen) {
            self.acquittal(build)
        } else if self.is_of_shutting_down(it)
            || self.has_a_program_run_since(it)
            || self.is_of_tidying_up(it)
            || self.was_skipped(seen)
            || is_printed_by(it, Printer::Survivor)
        {
            outlived(true)
        } else {
            None
        }
    }

    /// Whether srun has lost the tasks that printed it, and the work since then is another task's.
    fn is_of_a_lost_task(&self, seen: &Seen) -> bool {
        let Some(worker) = self.story.worker.filter(|_| !seen.origins.writers.is_empty()) else {
            return false;
        };
        self.all.iter().any(|(rule, report)| {
            // A new attempt would print more before its first step.
            let went_straight_on = report.sequel == Sequel::Success && !report.was_retried;
            rule.only_alone
                && went_straight_on
                && report.last >= seen.last
                && report.origins.writers.is_superset(&seen.origins.writers)
                && !report.origins.writers.contains(&worker)
        })
    }

    /// Without those that count only near the end.
    fn failures(&self) -> impl Iterator<Item = &Seen> {
        let is_one = |(rule, _): &&Sighting| rule.role != Role::Harmless && rule.within.is_none();
        self.all.iter().filter(is_one).map(|(_, seen)| *seen)
    }

    /// Whether the job has said that it is done.
    fn has_finished(&self, since: Option<Position>) -> bool {
        self.all.iter().any(|(rule, seen)| rule.reports_completion() && Some(seen.last) > since)
    }

    /// Whether the job did more after this than one does that is dying.
    fn went_on_past(&self, at: Position) -> bool {
        let is_long = |last: Position| last.line - at.line > DYING_LINES || is_far(at, last);
        self.story.at_work > Some(at)
            && (self.has_finished(self.story.at_work) || self.story.last_step.is_some_and(is_long))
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

    /// From its last line to the next failure, or to the end of the job's own output.
    fn quiet_lines(&self, seen: &Seen) -> u64 {
        let later = self
            .failures()
            .flat_map(|other| [other.first, other.last])
            .filter(|at| *at > seen.last);
        let epilogue = self.story.epilogue.filter(|at| *at > seen.last);
        later.chain(epilogue).min().unwrap_or(self.end).line - seen.last.line
    }

    fn is_outlived(&self, it @ (rule, seen): Sighting) -> bool {
        let quiet_lines = self.quiet_lines(seen);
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
            Effect::Fatal | Effect::Passing => {
                self.story.at_work > Some(seen.last)
                    || (rule.cause == Cause::JobException
                        && seen.is_caught()
                        && quiet_lines > FAREWELL_LINES)
            }
        }
    }

    /// The failed build of a package, if pip has only quoted this error from it.
    fn build_around(&self, seen: &Seen) -> Option<Sighting<'_>> {
        let is_around = |(rule, build): &Sighting| {
            rule.id == FAILED_BUILD && build.first < seen.first && seen.last < build.last
        };
        self.all.iter().copied().find(is_around)
    }

    fn has_a_program_run_since(&self, it @ (rule, seen): Sighting) -> bool {
        let has_gone_on = rule.cause == Cause::JobMissingPath
            && !seen.is_raised()
            && self.quiet_lines(seen) > ECHOES;
        (is_the_shells(it) || rule.within.is_some())
            && (has_gone_on || self.story.sign_of_life > Some(seen.last))
    }

    /// The program has run, and the script finds none of its files to put away.
    fn is_of_tidying_up(&self, (rule, seen): Sighting) -> bool {
        rule.id == NOTHING_TO_MOVE
            && self.story.last_step.or(self.story.sign_of_life).is_some_and(|at| at < seen.last)
    }

    /// It came after the job had said that it was done.
    fn is_of_shutting_down(&self, it @ (rule, seen): Sighting) -> bool {
        let is_a_threads = is_printed_by(it, Printer::Thread);
        self.all.iter().any(|(other, done)| {
            (other.excuses.contains(&rule.cause) || (is_a_threads && other.reports_completion()))
                && done.last < seen.first
                && Some(done.last) >= self.story.last_step
        })
    }

    /// What was said of its last line holds for the others only if they were caught too, or come from the same line.
    fn was_skipped(&self, seen: &Seen) -> bool {
        let ends = seen.excerpts.iter().filter(|it| !it.is_chained());
        let places = BTreeSet::from_iter(ends.map(|it| Some(&it.traceback.as_ref()?.place)));
        // The warning may have been of something else, so one that reached the top needs a line after it.
        let went_on = places.len() == 1 && self.end.line > seen.last.line + 1;
        seen.sequel == Sequel::Skipped && (went_on || seen.is_caught())
    }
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
        Sequel::Nothing | Sequel::Skipped | Sequel::GivingUp => false,
    };
    is_cleared || (retry_worked && rule.effect != Effect::Lasting)
}
