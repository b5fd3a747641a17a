//! Weighs what the rules saw by what came after it.

mod survival;
mod weight;

use std::cmp::Reverse;

use headwarden_model::Cause;
use headwarden_model::diagnosis::{Blame, Role};

use self::survival::Log;
use self::weight::{BESIDE_THE_POINT, last_act, weigh};
use crate::judge::{Excerpt, Printer};
use crate::lead::Lead;
use crate::pattern;
use crate::read::Position;
use crate::rules::{Effect, Rule, Rules};
use crate::story::{Starts, Story};
use crate::tally::{Seen, Tally};

/// A program that prints this much between two errors did not die of the first.
const QUIET_LINES: u64 = 200;
const QUIET_BYTES: u64 = 64 << 10;

/// An old error still outweighs a hang, which it may have caused on the other ranks,
/// and no longer the exception that the log ends with.
const OLD: u8 = 24;

pattern! {
    OF_CIRCUMSTANCE =
        r"cuda|gpu|nccl|connect|socket|closed|broken|EOFError|signal|(?-i:SIG[A-Z])|interrupt|exit|kill|worker"
        r"|timed? ?out|Empty|No such file or directory(?:\z|: '/(?:tmp|dev/shm|proc)/)"
}

pattern! {
    /// No fault of a machine makes Python raise one of these.
    PLAINLY_ITS_OWN = r"(?-i:\b(?:Name|UnboundLocal|Key|Attribute|Type|Syntax|Indentation|ModuleNotFound)Error: )"
}

pattern! {
    /// A program or the kernel has met the fault, and does not only report on a machine or on earlier jobs.
    MET = r"error: |NCCL|what\(\)|NVRM|\bnrt|slurmstepd|srun:"
}

pattern!(STATE_OF_A_JOB = r"(?-i:NODE_FAIL|OUT_OF_ME)(?:MORY|\+)? +\d");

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
    /// Broken hardware is still broken when the program starts again.
    pub fn of_an_earlier_attempt(rule: &Rule) -> Self {
        Self::Outlived { may_return: rule.cause == Cause::GpuHardware }
    }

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

/// Whether it is a mistake of the user's that did not end the program. A fault of the cluster's stays one, whoever catches it.
fn is_printed_by((rule, seen): Sighting, printer: Printer) -> bool {
    let mut ends = seen.excerpts.iter().filter(|it| !it.is_chained()).peekable();
    rule.cause.blame() == Blame::User
        && !seen.is_worn()
        && ends.peek().is_some()
        && ends.all(|it| it.printer() == Some(printer))
}

/// A script goes on past such an error, unless it was told not to.
fn is_the_shells(it @ (rule, _): Sighting) -> bool {
    effect(it) == Effect::Passing && rule.cause != Cause::JobException
}

/// A program that fell back to the CPU and went on there has not failed, unless something else says so.
pub(crate) fn excuse_a_fallback(leads: &mut [(&Rule, &Lead, Standing)]) {
    let mut suspects = Vec::from_iter(leads.iter_mut().filter(|(.., it)| it.is_suspect()));
    let is_a_fallback = |rule: &Rule, lead: &Lead| {
        rule.cause == Cause::GpuUnavailable
            && effect((rule, &lead.seen)) == Effect::Lasting
            && lead.has_a_sequel
    };
    if suspects.iter().all(|(rule, lead, _)| is_a_fallback(rule, lead)) {
        suspects.iter_mut().for_each(|it| it.2 = Standing::Outlived { may_return: false });
    }
}

/// What a script prints of the hardware or of earlier jobs is not why its program died of a plain mistake.
fn set_reports_aside(leads: &mut [(&Rule, &Lead, Standing)]) {
    let is_a_mistake = |(rule, lead, standing): &(&Rule, &Lead, Standing)| {
        standing.is_suspect()
            && own_death((rule, &lead.seen)).is_some()
            && lead.seen.excerpts.iter().all(|it| PLAINLY_ITS_OWN.is_match(&it.text))
    };
    if leads.iter().any(is_a_mistake) {
        for (rule, lead, standing) in leads.iter_mut().filter(|(.., it)| it.is_suspect()) {
            let is_a_report = |it: &Excerpt| {
                (rule.cause == Cause::GpuHardware && !MET.is_match(&it.text))
                    || STATE_OF_A_JOB.is_match(&it.text)
            };
            if lead.seen.excerpts.iter().all(is_a_report) {
                *standing = Standing::Outlived { may_return: false };
            }
        }
    }
}

/// What is known of the job from all its logs, and from Slurm.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// A log shows the last attempt at work.
    pub has_worked: bool,
    pub has_made_its_last_step: bool,
    pub has_failed: bool,
}

/// Sorts the leads of all the logs, the cause first.
pub(crate) fn weigh_together(leads: &mut [(&Rule, &Lead, Standing)], outcome: Outcome) {
    let Outcome { has_worked, has_made_its_last_step, has_failed } = outcome;
    let has_finished = leads.iter().any(|(rule, ..)| rule.reports_completion());
    // Nothing says whether such an error came before the work in another log or after it.
    for (rule, lead, standing) in
        leads.iter_mut().filter(|(_, lead, _)| has_worked && !lead.is_beside_progress)
    {
        let is_survivable = is_the_shells((rule, &lead.seen))
            || (has_finished && is_printed_by((rule, &lead.seen), Printer::Handler));
        let is_over = lead.was_relaunched && (has_finished || has_made_its_last_step);
        if standing.is_suspect() && (is_over || (rule.role == Role::Root && is_survivable)) {
            *standing = Standing::Outlived { may_return: true };
        }
    }
    set_reports_aside(leads);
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
    let has_failed_silently = has_failed && suspects().next().is_none();
    let is_its_own = suspects().any(|(rule, lead, _)| own_death((rule, &lead.seen)).is_some());
    for (rule, lead, standing) in leads.iter_mut() {
        match standing {
            Standing::Outlived { may_return: true }
                if rule.cause == Cause::GpuHardware && has_died && !has_worked && !is_its_own =>
            {
                *standing = Standing::Suspect(rule.weight());
            }
            Standing::Outlived { may_return: true }
                if (is_unexplained && has_died)
                    || (has_failed_silently && lead.seen.death().is_some()) =>
            {
                *standing = Standing::Suspect(rule.weight().min(OLD));
            }
            // A program that had to be ended from outside had survived the errors that programs often do.
            Standing::Suspect(_) if was_ended && effect((rule, &lead.seen)) == Effect::Passing => {
                *standing = Standing::Outlived { may_return: false };
            }
            // It was at work until it was told to end, and only then stuck.
            Standing::Suspect(_)
                if was_ended && has_worked && rule.cause == Cause::SlurmKillTaskFailed =>
            {
                *standing = Standing::Suspect(BESIDE_THE_POINT);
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
    let last_act = last_act(&suspects);
    let standing = |(it, acquittal): (&Sighting, &Option<Standing>)| {
        acquittal.unwrap_or_else(|| weigh(*it, &suspects, last_act, &log))
    };
    all.iter().zip(&acquittals).map(standing).collect()
}

/// Python may print the traceback that it dies of first, and then the output that it had held back.
fn is_before_its_own_output((rule, seen): Sighting, end: Position) -> bool {
    let last = seen.excerpts.last().filter(|it| it.position == seen.last);
    let traceback = last.and_then(|it| it.traceback.as_ref());
    rule.role == Role::Root
        && traceback.is_some_and(|it| !it.is_chained && end.byte - seen.last.byte < it.held_back)
}

pub(crate) fn is_far(from: Position, to: Position) -> bool {
    to.line.saturating_sub(from.line) > QUIET_LINES
        || to.byte.saturating_sub(from.byte) > QUIET_BYTES
}

/// Where the last attempt starts, if it has died of an error of its own after an earlier one had failed.
pub(crate) fn restart(rules: &Rules, tally: &Tally, starts: &Starts) -> Option<Position> {
    let all = || tally.0.iter().map(|(n, seen)| (&rules.all[*n], seen));
    let is_after_an_ending =
        |at: &Position| all().any(|(rule, seen)| rule.effect == Effect::Final && seen.first < *at);
    let is_a_death =
        |it @ (rule, _): &Sighting| rule.role == Role::Root && effect(*it) == Effect::Fatal;
    let last_death = all().filter(is_a_death).map(|(_, seen)| seen.last).max()?;
    let signs = starts.announced.iter().copied().chain(starts.reopened.filter(is_after_an_ending));
    // Slurm starts the job again after an ending that was not its owner's doing.
    let requeues = all().filter(|(rule, _)| {
        rule.effect == Effect::Final && rule.blame.unwrap_or(rule.cause.blame()) != Blame::User
    });
    let requeues = requeues.map(|(_, seen)| seen.last);
    let requeues = requeues.filter(|at| all().any(|it| own_death(it) > Some(*at)));
    signs.chain(requeues).filter(|at| *at < last_death).max()
}

/// Where a program last died of a mistake of its own, and not of a GPU or of being killed.
fn own_death((rule, seen): Sighting) -> Option<Position> {
    let is_its_own = |it: &&Excerpt| it.script().is_some() && !OF_CIRCUMSTANCE.is_match(&it.text);
    let deaths = seen.excerpts.iter().filter(is_its_own).map(|it| it.position);
    deaths.max().filter(|_| rule.role == Role::Root && rule.cause.blame() == Blame::User)
}
