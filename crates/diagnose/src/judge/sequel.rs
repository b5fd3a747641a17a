//! What the lines around an error say became of it.

use memchr::memmem;

use super::code::follows_a_frame;
use super::passage::Passage;
use super::prefix::body;
use super::traceback::within_reach;
use crate::pattern;
use crate::read::Position;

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

pattern! {
    /// And how it follows one.
    CARRYING_ON = r"\A(?:(?:warning|info)\W+(?:root:)?)?(?:falling back (?:to|on)|continuing with(?:out)?) "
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

/// Whether the last traceback of this text is introduced as one that the program goes on from.
fn is_shrugged_off(before: &[u8]) -> bool {
    const HEADING: &[u8] = b"Traceback (most";
    let before = within_reach(before);
    let Some(start) = memmem::rfind(before, HEADING) else { return false };
    let above = &before[start.saturating_sub(REACH as usize)..start + HEADING.len()];
    let above = Passage::new(above, Position::default());
    let mut shrugs = (0..above.lines.len()).rev().skip(1).map(|n| SHRUG.is_match(above.line(n)));
    // One of a run of such warnings introduces nothing.
    shrugs.next() == Some(true) && shrugs.next() != Some(true)
}

/// For line `n` of a passage, which comes after `before`.
pub(super) fn sequel(before: &[u8], passage: &Passage, n: usize) -> Sequel {
    let carries_on = || onward(passage, n, 1).skip(1).any(|line| CARRYING_ON.is_match(body(line)));
    if follows_a_frame(passage, n) && (is_shrugged_off(before) || carries_on()) {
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
