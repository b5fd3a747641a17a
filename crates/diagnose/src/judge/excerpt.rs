//! The short, masked quotation of a match, and what its pattern captured.

use std::ops::Range;

use regex_automata::util::captures::Captures;

use super::passage::{Line, Passage};
use super::prefix::{without_labels, writer};
use super::{Printer, Traceback, surroundings};
use crate::mask::{blot, show_blots};
use crate::pattern;
use crate::read::Position;

/// Room for SageMaker's longest messages, and about five rows of a terminal.
const MAX_BYTES: usize = 400;
const MAX_CAPTURE_BYTES: usize = 200;

/// The group in which rules capture an exception with its message.
const EXCEPTION: &str = "exception";

/// A secret is known by what comes before it, which may be well outside the quotation.
const MASKED_REACH: usize = 2048;

pattern!(NAME = r"(?-i:\w(?:Error|Exception): )");
pattern!(SLIP = r"(?-i:\b(?:Name|UnboundLocal|Attribute|Type)Error: )");
pattern!(PYDANTIC = r"\d validation errors? for \S+\z");

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Excerpt {
    pub position: Position,
    pub text: String,
    pub captures: Vec<(String, String)>,
    pub traceback: Option<Traceback>,
}

impl Excerpt {
    pub fn is_chained(&self) -> bool {
        self.traceback.as_ref().is_some_and(|it| it.is_chained)
    }

    /// It is what code raises that goes on without a value, after another error.
    pub fn is_a_slip(&self) -> bool {
        SLIP.is_match(&self.text)
    }

    pub fn printer(&self) -> Option<Printer> {
        self.traceback.as_ref()?.printer
    }

    /// What an exception says after its name.
    pub fn message(&self) -> Option<String> {
        let start = NAME.find(&self.text)?.end();
        Some(clip(&self.text.as_bytes()[start..], 0, MAX_CAPTURE_BYTES))
    }

    /// The Python program that died of it.
    pub fn script(&self) -> Option<&str> {
        self.traceback.as_ref().filter(|it| !it.is_chained)?.script.as_deref()
    }

    pub(super) fn new(
        passage: &Passage,
        line: &Line,
        position: Position,
        span: Range<usize>,
        groups: Option<Captures>,
    ) -> Self {
        let exception = groups.as_ref().and_then(|it| it.get_group_by_name(EXCEPTION));
        let end = exception.map_or(span.end, |it| end_of_message(passage, it.end));
        let span = span.start..span.end.max(end);
        let whole = surroundings(passage, &span, MASKED_REACH);
        let mut masked = passage.text[whole.clone()].to_vec();
        blot(&mut masked);
        let within = |range: Range<usize>| range.start - whole.start..range.end - whole.start;

        let captured = |name: &str| {
            let group =
                groups.as_ref()?.get_group_by_name(name).filter(|group| !group.is_empty())?;
            let range = group.start..if name == EXCEPTION { end } else { group.end };
            Some((name.to_owned(), clip(&masked[within(range)], 0, MAX_CAPTURE_BYTES)))
        };
        let names = groups.iter().flat_map(|it| it.group_info().all_names()).filter_map(|it| it.2);
        let quoted = within(whole.start.max(line.span.start)..whole.end);
        Self {
            position,
            traceback: None,
            captures: names.filter_map(captured).collect(),
            text: clip(
                &masked[quoted.clone()],
                within(span).start.saturating_sub(quoted.start),
                MAX_BYTES,
            ),
        }
    }
}

/// A message that ends its line with a colon says what matters in the next. pydantic has a field there, and then its fault.
fn end_of_message(passage: &Passage, end: usize) -> usize {
    let n = passage.line_at(end);
    let is_own =
        |m: &usize| writer(passage.line(*m)).is_none_or(|it| Some(it) == writer(passage.line(n)));
    let mut below =
        (n + 1..passage.lines.len()).take(2).take_while(is_own).map(|m| &passage.lines[m]);
    let last = if PYDANTIC.is_match(passage.line(n)) {
        below.clone().find(|line| line.indent > 1).or(below.next())
    } else {
        passage.text[..=end].ends_with(b":\n").then(|| below.next()).flatten()
    };
    last.map_or(end, |line| line.span.end)
}

/// At most `limit` bytes, with some of what leads up to `focus`.
fn clip(text: &[u8], focus: usize, limit: usize) -> String {
    let start = focus.saturating_sub(limit / 3).min(text.len().saturating_sub(limit));
    let end = text.len().min(start + limit);
    let dots = |is_cut: bool| if is_cut { "..." } else { "" };
    let shown = show_blots(&text[start..end]);
    let mut lines = shown.split('\n');
    let shown = Vec::from_iter(lines.next().into_iter().chain(lines.map(without_labels))).join(" ");
    format!("{}{}{}", dots(start > 0), shown.trim_matches('\u{fffd}'), dots(end < text.len()))
}
