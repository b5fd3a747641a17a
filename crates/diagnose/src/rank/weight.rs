//! How much of its rule's weight a suspect keeps, beside the other suspects of its log.

use std::cmp::Reverse;

use headwarden_model::Cause;
use headwarden_model::diagnosis::{Blame, Role};

use super::survival::Log;
use super::{
    OLD, QUIET_LINES, Sighting, Standing, effect, is_before_its_own_output, is_far, is_printed_by,
    own_death,
};
use crate::judge::{Excerpt, Printer, Sequel, Traceback};
use crate::pattern;
use crate::read::Position;
use crate::rules::Effect;
use crate::tally::Seen;

pattern!(IMPORT_ERROR = r"\b(?:Import|ModuleNotFound)Error: ");
pattern!(OF_PYTHON_ITSELF = r"python[\d.]*: Error while finding module");
pattern! {
    /// An error that follows from a failed import: it asks for the package, or uses a name that was never set.
    OF_AN_IMPORT = r"import|install|module|package|librar|requir|depend|backend|available|NameError|NoneType|EOFError|worker"
}

pattern! {
    /// What a program logs of a file that it misses, before it raises the exception.
    OF_A_FILE = r"\b(?:file|path|found|find|exist|missing|open|load|read)"
}

/// The shell reports it only after the program has failed for lack of those options.
const BROKEN_CONTINUATION: &str = "broken-continuation";

/// Just above the lines that only say that something failed.
pub(super) const BESIDE_THE_POINT: u8 = 12;

const BELOW_ANY_SYMPTOM: u8 = 9;

/// The weightiest of the errors that a program prints because it is being killed.
const DEATH_THROES: u8 = 49;

pub(super) fn weigh(
    it @ (rule, seen): Sighting,
    suspects: &[Sighting],
    last_act: Position,
    &Log { story, end, .. }: &Log,
) -> Standing {
    let in_last_act = || suspects.iter().filter(|(_, seen)| seen.last >= last_act);
    let endings = in_last_act().filter(|(rule, _)| rule.effect == Effect::Final);
    let ending = endings.map(|(_, seen)| seen.first.max(last_act)).min();
    let ends_in_a_hang = in_last_act().any(|(rule, _)| rule.cause == Cause::NetCollective);
    // A daemon's log goes on whatever is wrong, and a job's does not.
    let has_moved_on = in_last_act().all(|(rule, seen)| {
        rule.role == Role::Root
            && rule.effect != Effect::Final
            && rule.cause.blame() == Blame::User
            && end.line - seen.last.line > QUIET_LINES * dying_ranks(seen)
            && !is_before_its_own_output((rule, seen), end)
            && !(story.ends_in_noise && seen.death().is_some())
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
        _ if in_last_act().any(|other| misses_the_work_of(it, *other)) => BELOW_ANY_SYMPTOM,
        _ if in_last_act().any(|other| {
            yields_to(it, *other)
                || was_caught_before(it, *other)
                || was_handled_before(it, *other)
                || was_printed_before(it, *other)
                || precedes_bad_syntax(it, *other)
        }) || trips_over_a_step(it, suspects)
            || misses_a_dead_peer(it, suspects) =>
        {
            BESIDE_THE_POINT
        }
        // One that was still being retried yields to any that was not.
        _ if seen.sequel == Sequel::Retry => DEATH_THROES,
        _ => u8::MAX,
    };
    Standing::Suspect(rule.weight().min(limit))
}

/// Each of them prints its own last lines.
fn dying_ranks(seen: &Seen) -> u64 {
    seen.death().map_or(1, |_| seen.origins.ranks().len().max(1) as u64)
}

fn is_a_death((rule, seen): &Sighting) -> bool {
    let is_of_the_gpu =
        |it: &Excerpt| ["cuda", "gpu"].iter().any(|word| it.text.to_lowercase().contains(word));
    (rule.role == Role::Root && rule.effect == Effect::Final)
        || (!rule.only_alone && seen.is_raised() && !seen.excerpts.iter().any(is_of_the_gpu))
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
    rule.cause == Cause::JobMissingPath
        && rule.id != BROKEN_CONTINUATION
        && suspects.iter().copied().any(is_its_cause)
}

/// Whether it misses a file after an earlier command was killed, or ended with an error that no rule knows.
fn misses_the_work_of((rule, seen): Sighting, (other_rule, other): Sighting) -> bool {
    let is_of_a_file = || other.excerpts.iter().all(|it| OF_A_FILE.is_match(&it.text));
    let is_a_sudden_end = other_rule.cause == Cause::JobOom
        || (other_rule.within.is_some() && !(seen.is_raised() && is_of_a_file()));
    rule.cause == Cause::JobMissingPath
        && rule.id != BROKEN_CONTINUATION
        && other_rule.only_alone
        && is_a_sudden_end
        && other.last < seen.first
}

/// Whether the network complains only after a rank has died of its own program.
fn misses_a_dead_peer((rule, seen): Sighting, suspects: &[Sighting]) -> bool {
    let died_before = |(other, lines): &Sighting| {
        other.cause.blame() == Blame::User
            && other.role == Role::Root
            && lines.death().is_some_and(|(_, at)| at < seen.first)
    };
    rule.cause == Cause::NetFabric && suspects.iter().any(died_before)
}

/// The shell goes on past a command that it cannot find, and stops at bad syntax.
fn precedes_bad_syntax((_, seen): Sighting, (_, other): Sighting) -> bool {
    let all_say = |seen: &Seen, words| seen.excerpts.iter().all(|it| it.text.contains(words));
    other.first > seen.last
        && all_say(seen, "command not found")
        && all_say(other, ": syntax error")
}

/// Whether it is an import that the program did without, until it died of the other error.
fn was_caught_before((_, seen): Sighting, (other_rule, other): Sighting) -> bool {
    let Some((script, death)) = other.death() else { return false };
    let is_caught = |it: &Excerpt| {
        // The script that died later has got past the import, so it only printed that traceback.
        let is_printed =
            |it: &Traceback| !it.is_chained && it.script.as_deref().is_none_or(|it| it == script);
        IMPORT_ERROR.is_match(&it.text)
            && !OF_PYTHON_ITSELF.is_match(&it.text)
            && it.traceback.as_ref().is_none_or(|it| it.is_handled || is_printed(it))
    };
    let follows_from_it = other.excerpts.iter().any(|it| OF_AN_IMPORT.is_match(&it.text));
    other_rule.role == Role::Root
        && death > seen.last
        && seen.origins.writers.is_subset(&other.origins.writers)
        && seen.excerpts.iter().all(is_caught)
        && !follows_from_it
}

/// Whether the program missed a file, tried another way, and died of something there that a rule knows.
fn was_handled_before((rule, seen): Sighting, (other_rule, other): Sighting) -> bool {
    let is_handled = |it: &Excerpt| it.traceback.as_ref().is_some_and(|it| it.is_handled);
    rule.cause == Cause::JobMissingPath
        && (other_rule.role == Role::Root && other_rule.cause != Cause::JobException)
        && other.death().is_some_and(|(_, at)| at > seen.last)
        && seen.excerpts.iter().all(is_handled)
}

/// Whether the user's code caught and printed it, and the program later died of something that does not follow from that.
fn was_printed_before(it @ (_, seen): Sighting, other: Sighting) -> bool {
    let may_follow =
        other.0.cause != Cause::JobException || other.1.excerpts.iter().any(Excerpt::is_a_slip);
    is_printed_by(it, Printer::Handler) && own_death(other) > Some(seen.last) && !may_follow
}

/// Whether the other's lines explain more than a missing path or environment, or a refused step, does.
fn yields_to(it @ (rule, seen): Sighting, them @ (other_rule, other): Sighting) -> bool {
    // The program ran without that environment, and then died of its own.
    if rule.cause == Cause::JobEnvironment && effect(it) == Effect::Passing {
        return other_rule.role == Role::Root
            && other.death().is_some_and(|(_, at)| at > seen.last);
    }
    if other_rule.role != Role::Root
        || rule.id == BROKEN_CONTINUATION
        || !matches!(rule.cause, Cause::JobMissingPath | Cause::SlurmSubmitRejected)
    {
        return false;
    }
    let died_before = other.death().filter(|(_, at)| *at < seen.first);
    match seen.death() {
        // A later step of the batch script has tripped over what the first did not make.
        Some(_) => died_before.is_some(),
        None if effect(it) != Effect::Passing => {
            died_before.is_some() || (effect(them) == Effect::Fatal && other.first < seen.first)
        }
        // The shell missed it after that failure, or the program started without it.
        None if effect(them) == Effect::Fatal => {
            other.first < seen.first || other.death().is_some()
        }
        None => other.is_raised() && other.first > seen.last,
    }
}

/// Where the errors begin that run on, with no quiet stretch, to the last one.
pub(super) fn last_act(suspects: &[Sighting]) -> Position {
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
