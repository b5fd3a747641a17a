//! What the whole story adds to a finding, which no single line says.

mod time_limit;

use std::collections::BTreeSet;

use headwarden_model::diagnosis::{Clue, Culprit, Diagnosis, Quote, Role, Sentence};
use headwarden_model::{Captured, Cause, name_ranks};

use crate::mask;
use crate::story::{Beat, FirstFailure, Step, Story};

const TIMED_OUT: &str = "collective-timeout";
const EXCEPTION: &str = "uncaught-exception";
const LAUNCHER: &str = "launcher-failed";
const LAST_LINE: &str = "last-line";
const UNKNOWN_ERROR: &str = "unknown-error";
const NO_MODULE: &str = "module-missing";
const NAN: &str = "loss-is-nan";
const NO_EFA: &str = "efa-not-used";
const NEVER_JOINED: &str = "collective-not-joined";
const PEER_GONE: &str = "peer-gone";

/// The rules whose lines do not say which rank died.
const NAMELESS: [&str; 4] = [PEER_GONE, LAUNCHER, "worker-sigkilled", "crashed"];

/// How far a job got, by all its logs. Its progress and its errors are often in different files.
#[derive(Default)]
pub(crate) struct Course {
    reached: Option<Step>,
    checkpoint: Option<String>,
    beat: Option<Beat>,
    last_words: Option<Quote>,
    first_failures: BTreeSet<FirstFailure>,
    parting_words: Option<String>,
}

impl Course {
    pub fn add(&mut self, file: &str, story: &Story) {
        let merit = |step: &Step| (step.seconds_left.is_some(), step.count.map(|it| it.total));
        self.reached = self.reached.into_iter().chain(story.reached).max_by_key(merit);
        let of_file = if file == "-" { String::new() } else { format!(" of {file}") };
        let checkpoint = story.checkpoint.map(|at| format!("line {}{of_file}", at.line + 1));
        self.checkpoint = checkpoint.or(self.checkpoint.take());
        self.first_failures.extend(story.first_failures.iter().cloned());
        if !story.first_failures.is_empty() {
            self.parting_words = story.parting_words.as_deref().map(shown);
        }
        self.beat = story.beat.or(self.beat);
        // Any other file's last line says more than a step does.
        if let Some((at, line)) = &story.last_words
            && (!story.ends_in_a_step || self.last_words.is_none())
        {
            let text = Captured::new(shown(line));
            self.last_words =
                Some(Quote { file: Captured::new(file), line: Some(at.line + 1), text });
        }
    }

    pub fn has_reached_its_end(&self) -> bool {
        self.reached.and_then(|it| it.count).is_some_and(|it| Some(it.done) == it.total)
    }
}

fn shown(line: &[u8]) -> String {
    mask(String::from_utf8_lossy(line).replace(char::is_control, " ").trim())
}

pub(crate) fn add(Diagnosis { findings, harmless, culprits }: &mut Diagnosis, course: &Course) {
    let absent = separate_ranks(findings).unwrap_or_default();
    *culprits = absent.into_iter().map(|rank| Culprit { rank, node: None }).collect();
    name_the_first_to_fail(findings, course);
    let nan = findings.iter_mut().find(|clue| clue.rule == NAN).map(|clue| {
        extend(&mut clue.summary, ", and stayed so");
        clue.summary.specific.reveal().to_owned()
    });
    harmless.iter_mut().for_each(Clue::reword_as_survived);
    blame_the_activation(findings);
    let no_efa = harmless.iter().find(|clue| clue.rule == NO_EFA);
    let in_vain = nan.as_deref().or(no_efa.map(|clue| clue.summary.specific.reveal()));
    for clue in findings {
        if clue.cause == Cause::JobTimeLimit {
            time_limit::explain(clue, course, in_vain);
        } else if let Some(nan) = nan.as_ref().filter(|_| clue.rule == EXCEPTION) {
            clue.advice.specific = Captured::new(format!("Before that, {nan}. Start there."));
        }
    }
}

/// For a job that is known to have failed. If no rule has a reason, its last line may.
pub(crate) fn add_last_words(findings: &mut Vec<Clue>, course: &Course) {
    let Some(quote) = &course.last_words else { return };
    if findings.is_empty() {
        findings.push(Clue {
            cause: Cause::Unknown,
            rule: LAST_LINE.to_owned(),
            role: Role::Consequence,
            blame: None,
            summary: Sentence::plain("no rule knows why it failed"),
            advice: Sentence::plain("A program that gives up often says why in its last line."),
            read_next: Some(Sentence::plain("the end of its output")),
            outlived: false,
            count: 1,
            sampled: false,
            ranks: Vec::new(),
            tasks: Vec::new(),
            hosts: Vec::new(),
            evidence: vec![quote.clone()],
        });
    }
    if [LAST_LINE, LAUNCHER].contains(&&*findings[0].rule) {
        extend(&mut findings[0].summary, &format!("; its last line is: {}", quote.text.reveal()));
    }
}

/// A file is often missing because the step that makes it gave up, in words that no rule knows.
pub(crate) fn add_complaint(cause: &mut Clue, complaint: &Clue) {
    const LINES: u64 = 40;
    if let (Some(missing), Some(said)) = (cause.evidence.first(), complaint.evidence.first())
        && (cause.cause, &*complaint.rule) == (Cause::JobMissingPath, UNKNOWN_ERROR)
        && said.file == missing.file
        && (said.line..said.line.map(|it| it + LINES)).contains(&missing.line)
    {
        extend(&mut cause.summary, &format!("; before that it printed: {}", said.text.reveal()));
    }
}

/// The advice to activate an environment is no help to a script that has tried.
fn blame_the_activation(findings: &mut [Clue]) {
    let [cause, others @ ..] = findings else { return };
    let mut missed = others.iter().filter(|it| it.cause == Cause::JobMissingPath);
    if cause.rule == NO_MODULE
        && let Some(first) = missed.find(|it| it.summary.specific.reveal().ends_with("/activate"))
    {
        extend(&mut cause.summary, &format!("; before that, {}", first.summary.specific.reveal()));
        cause.advice.specific = Captured::new(
            "The environment was never activated. Mend that path first: it must exist on the compute nodes.",
        );
    }
}

pub(crate) fn extend(sentence: &mut Sentence, more: &str) {
    sentence.specific = Captured::new(format!("{}{more}", sentence.specific.reveal()));
}

/// Each node has a first failure, and those of the ranks that only missed a peer are not it.
fn name_the_first_to_fail(findings: &mut [Clue], course: &Course) {
    let has_missed_a_peer =
        |rank| findings.iter().any(|clue| clue.rule == PEER_GONE && clue.ranks.contains(rank));
    let others = course.first_failures.iter().filter(|it| !has_missed_a_peer(&it.rank));
    let (named, killed): (Vec<_>, Vec<_>) = others.partition(|it| it.is_root_cause);
    if let ([FirstFailure { rank, host, exit_code, .. }], _)
    | ([], [FirstFailure { rank, host, exit_code, .. }]) = (&named[..], &killed[..])
        && let Some(clue) = findings.first_mut().filter(|clue| NAMELESS.contains(&&*clue.rule))
    {
        let how = if *exit_code < 0 { "signal" } else { "exit code" };
        let number = exit_code.unsigned_abs();
        extend(
            &mut clue.summary,
            &format!("; rank {rank} on {host} ended first, with {how} {number}"),
        );
        if let Some(words) = course.parting_words.as_ref().filter(|_| *exit_code > 0) {
            extend(&mut clue.summary, &format!(", after the line: {words}"));
        }
        if clue.rule == PEER_GONE {
            clue.advice.specific = Captured::new(match exit_code {
                1.. => format!(
                    "The other ranks only miss rank {rank}, which exited by itself. Go by what it printed last."
                ),
                _ => format!(
                    "The other ranks only miss rank {rank}. Find out where its signal came from: dmesg on {host} shows a crash or a lack of memory."
                ),
            });
            if let Some(next) = clue.read_next.as_mut() {
                next.specific = Captured::new(format!("the last lines of rank {rank}"));
            }
        }
    }
}

/// Those that time out are the victims. Returns the ranks that say that they never joined.
fn separate_ranks(findings: &mut Vec<Clue>) -> Option<BTreeSet<u32>> {
    let waiting = findings.iter().find(|clue| clue.rule == TIMED_OUT)?;
    let waiting = BTreeSet::from_iter(waiting.ranks.iter().copied());
    let absent =
        findings.extract_if(.., |clue| clue.rule == NEVER_JOINED).flat_map(|clue| clue.ranks);
    let absent = &BTreeSet::from_iter(absent) - &waiting;
    let (clue, last) =
        findings.iter_mut().find(|clue| clue.rule == TIMED_OUT).zip(waiting.last())?;
    // A log of one node has the ranks of no other, so only a few gaps among many mean anything.
    let silent =
        BTreeSet::from_iter((0..*last).filter(|rank| !waiting.contains(rank)).take(waiting.len()));
    let others = match () {
        () if !absent.is_empty() => format!(", and {} never joined it", ranks(&absent)),
        () if !clue.sampled && !silent.is_empty() && silent.len() < waiting.len() => {
            format!(", and {} did not", ranks(&silent))
        }
        () => String::new(),
    };
    clue.summary.specific =
        Captured::new(format!("{} timed out in a collective{others}", ranks(&waiting)));
    if !absent.is_empty() {
        clue.advice.specific = Captured::new(format!(
            "A longer timeout rarely helps. Look at {}: a crash, a wait for I/O, or a branch that the others did not take.",
            ranks(&absent)
        ));
    }
    Some(absent)
}

pub(crate) fn ranks<'a>(numbers: impl IntoIterator<Item = &'a u32>) -> String {
    name_ranks(numbers.into_iter().copied())
}
