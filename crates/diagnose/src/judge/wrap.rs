//! Joins the lines that a mail program or a terminal broke.
//!
//! Wrapping leaves a sign: the next word would not have fitted, and no line nearby is longer.

use memchr::memchr;

use super::code::INDENT_OF_CODE;
use super::passage::{Line, Passage};
use crate::pattern;

const WIDTHS: std::ops::RangeInclusive<usize> = 56..=100;

/// How many lines on each side show the width.
const NEARBY: usize = 4;

pattern! {
    /// How a message starts, and the middle of one seldom does.
    NEW_MESSAGE =
        r#"\A(?:\[[\w ]|\++ |={5}|File "|Traceback |\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S* [^D*]"#
        r"|[\w.-]+:\d+:\d+ \[" // NCCL's host, process and thread
        r"|[a-z]{3} \d+ \d\d:|\d+: |(?:step|iter(?:ation)?|epoch):? \d|slurmstepd|(?-i:[EWI]:? |[EWIF]\d{4} |ERROR|WARN|INFO|FATAL|Retrying|Epoch ))"
        r"|\A(?-i:(?:\w+\.)*[A-Z][a-z]*[A-Z][a-z]\w*|(?:\w+\.)+[A-Z]\w+)\z" // an exception with no message
}

pattern! {
    /// It starts a message too, unless the line before plainly goes on.
    LABEL = r"\A(?:\S+:(?: |$)|(?-i:[A-Z][a-z]+ ))"
}

pattern! {
    /// No program is called this, so it is a word of the message.
    MID_SENTENCE = r"\A(?-i:[a-z]+(?:ed|ion|file|ory)):"
}

pub(super) fn rejoin(passage: &mut Passage) {
    // One long word, such as a path, cannot be wrapped, and so says nothing of the width.
    let width = |n: usize| memchr(b' ', passage.line(n)).map_or(0, |_| passage.lines[n].columns);
    let widths = Vec::from_iter((0..passage.lines.len()).map(width));
    let wrapped = Vec::from_iter((0..widths.len()).map(|n| continues(passage, &widths, n)));
    if !wrapped.contains(&true) {
        return;
    }
    let mut joined = Passage { text: Vec::with_capacity(passage.text.len()), lines: Vec::new() };
    for (n, line) in passage.lines.iter().enumerate() {
        match joined.lines.last_mut().filter(|_| wrapped[n]) {
            Some(first) => {
                joined.text.pop();
                match joined.text[..] {
                    [.., letter, b'-'] if letter.is_ascii_alphanumeric() => {}
                    // Quoted-printable marks its breaks, and makes them anywhere.
                    [.., b'='] if passage.lines[n - 1].columns == 76 => drop(joined.text.pop()),
                    _ => joined.text.push(b' '),
                }
                joined.text.extend_from_slice(passage.line(n));
                first.joined += joined.text.len().saturating_sub(first.span.end);
                first.span.end = joined.text.len();
                first.bytes = (line.position.byte - first.position.byte) as usize + line.bytes;
            }
            None => {
                let span = joined.text.len()..joined.text.len() + line.span.len();
                joined.text.extend_from_slice(passage.line(n));
                joined.lines.push(Line { span, ..line.clone() });
            }
        }
        joined.text.push(b'\n');
    }
    *passage = joined;
}

/// Whether line `n` is the rest of the one before.
fn continues(passage: &Passage, widths: &[usize], n: usize) -> bool {
    if n == 0 || passage.lines[n].follows_blank || passage.lines[n].indent >= INDENT_OF_CODE {
        return false;
    }
    let nearby = &widths[n.saturating_sub(NEARBY)..widths.len().min(n + NEARBY)];
    let width = nearby.iter().copied().fold(*WIDTHS.start(), usize::max);
    let (before, line) = (passage.line(n - 1), passage.line(n));
    let next_word = || line.iter().take_while(|c| **c != b' ').count();
    let goes_on = || {
        let same_start = before.first_chunk::<6>() == line.first_chunk::<6>();
        let is_open = matches!(before.last(), Some(b':' | b',' | b';'))
            && passage.lines[n - 1].indent < INDENT_OF_CODE;
        !same_start && (is_open || !LABEL.is_match(line) || MID_SENTENCE.is_match(line))
    };
    WIDTHS.contains(&width)
        && passage.lines[n - 1].columns + 1 + next_word() > width
        && !NEW_MESSAGE.is_match(line)
        && !before.ends_with(b"command not found")
        && !before.ends_with(b"'?")
        && goes_on()
}
