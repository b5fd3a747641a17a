//! What the lines around an error say became of it.

use memchr::memmem;

use super::code::follows_a_frame;
use super::passage::Passage;
use crate::pattern;

pattern! {
    RETRY =
        r"\b(?:retrying|(?:will|to|before) retry|retry(?: in| after| attempt|:? #?\d)|retries left"
        r"|(?:trying|will try) again|backing off|reconnecting|(?:attempt|try),? #?\d)"
}

pattern! {
    GIVING_UP =
        r"giving up|gave up|max(?:imum)? (?:number of )?(?:retries|attempts)|failed after"
        r"|(?:retries|attempts) (?:exceeded|exhausted|failed)|aborting|fatal\b|traceback"
}

pattern! {
    SUCCESS =
        r"\b(?:succe(?:ss|ed)|(?:re)?connected|completed?\b|done\b|finished|saved|uploaded|upload:"
        r"|download(?:ed|:)|mounted|recovered|resum(?:ed|ing)|established|initialized|fetched|setting up"
        r"|submitted batch job|ok\b|(?:epoch|step|iter(?:ation)?)\W{1,3}\d|loss\W)"
}

pattern! {
    FAILURE = r"\b(?:not|never|cannot|unable|error|timed out)\b|fail|n't|Error:|Exception"
}

pattern! {
    /// How a program introduces the traceback of an error that it does not mean to die of.
    SHRUG =
        r"(?:error|fail|exception|could not|cannot|unable).*\b(?:skipp(?:ing|ed)|ignor(?:ing|ed)|continuing)\b"
        r"|\bskipping (?:a |the )?(?:bad|broken|corrupt|damaged|invalid|unreadable)"
}

/// A retry is announced at once; its success may come after some chatter.
const RETRY_LINES: usize = 2;
const SUCCESS_LINES: usize = 8;

/// The least that every passage has after a line that matched.
const REACH: u64 = 900;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sequel {
    #[default]
    Nothing,
    Skipped,
    Retry,
    Success,
    GivingUp,
}

/// Line `n` and up to `count` after it.
fn onward(passage: &Passage, n: usize, count: usize) -> impl Iterator<Item = &[u8]> {
    let line = &passage.lines[n];
    let limit = line.position.byte + line.bytes as u64 + REACH;
    let is_near =
        move |m: &usize| passage.lines[*m].position.byte + passage.lines[*m].bytes as u64 <= limit;
    (n..passage.lines.len()).take(count + 1).take_while(is_near).map(|m| passage.line(m))
}

pub(super) fn is_retried(passage: &Passage, n: usize) -> bool {
    onward(passage, n, RETRY_LINES).any(|line| RETRY.is_match(line))
}

fn is_skipped(passage: &Passage, n: usize) -> bool {
    let above = &passage.text[..passage.lines[n].span.start];
    let start = follows_a_frame(passage, n).then(|| memmem::rfind(above, b"Traceback (most"));
    let introduction = start.flatten().and_then(|at| passage.line_at(at).checked_sub(1));
    let shrugs = |line: Option<usize>| line.is_some_and(|it| SHRUG.is_match(passage.line(it)));
    // One of a run of such warnings introduces nothing.
    shrugs(introduction) && !shrugs(introduction.and_then(|it| it.checked_sub(1)))
}

pub(super) fn sequel(passage: &Passage, n: usize) -> Sequel {
    if is_skipped(passage, n) {
        return Sequel::Skipped;
    }
    let verdict = onward(passage, n, SUCCESS_LINES).enumerate().find_map(|(after, line)| {
        if GIVING_UP.is_match(line) && !RETRY.is_match(line) {
            return Some(Sequel::GivingUp);
        }
        // What was taken for the rest of the error's line may have been the next.
        let next = if after == 0 { &line[line.len() - passage.lines[n].joined..] } else { line };
        (SUCCESS.is_match(next) && !FAILURE.is_match(next)).then_some(Sequel::Success)
    });
    verdict.unwrap_or(if is_retried(passage, n) { Sequel::Retry } else { Sequel::Nothing })
}
