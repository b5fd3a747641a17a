use std::borrow::Cow;
use std::sync::OnceLock;

use regex_automata::PatternID;
use regex_automata::meta::Regex;
use serde::Deserialize;

use super::needles;
use crate::compile::compile;

/// The built-in patterns in order, each with its alternatives and their needles, from build.rs.
const KNOWN: &[(&str, &[(&str, &str)])] = include!(concat!(env!("OUT_DIR"), "/needles.rs"));

/// A regular expression that is known to parse.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    pub whole: Expression,
    pub alternatives: Vec<Alternative>,
}

#[derive(Debug)]
pub(crate) struct Alternative {
    pub expression: Expression,
    needles: Cow<'static, str>,
    /// It finds a line by those before it, and the line is what it reports.
    pub looks_back: bool,
    /// It is meant to read more than one line, and not only one that was wrapped.
    pub spans_lines: bool,
}

/// It is compiled when a log first needs it. Compiling them all would take longer than a small log may.
#[derive(Debug)]
pub(crate) struct Expression {
    pub source: Cow<'static, str>,
    regex: OnceLock<Result<Regex, String>>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let alternatives = match KNOWN.binary_search_by_key(&source.as_str(), |(known, _)| known) {
            Ok(at) => Vec::from_iter(
                KNOWN[at].1.iter().map(|&(part, needles)| Alternative::new(part, needles)),
            ),
            Err(_) => {
                let plain = plain(&source);
                let parts = needles::by_alternative(&plain)?.into_iter();
                parts.map(|(part, needles)| Alternative::new(part.to_owned(), needles)).collect()
            }
        };
        Ok(Self { whole: Expression::new(source), alternatives })
    }
}

/// A pattern that was pasted from a log must be as plain as the lines that it is put to.
fn plain(source: &str) -> String {
    let source = source.replace(r"\ ", " ").replace(['\u{a0}', '\t'], " ");
    let mut letters: Vec<_> =
        source.replace(['‘', '’'], "'").replace(['“', '”'], "\"").chars().collect();
    letters.dedup_by(|a, b| (*a, *b) == (' ', ' '));
    letters.into_iter().collect()
}

impl Alternative {
    fn new(source: impl Into<Cow<'static, str>>, needles: impl Into<Cow<'static, str>>) -> Self {
        let expression = Expression::new(source);
        let source = &expression.source;
        let looks_back =
            source.match_indices(r"\n").any(|(at, _)| !source[at + 2..].starts_with(']'));
        let spans_lines =
            looks_back || source.match_indices(r"\s").any(|(at, _)| !source[..at].ends_with("[^"));
        Self { expression, needles: needles.into(), looks_back, spans_lines }
    }

    /// Every match has one of these among its letters, unless there are none.
    pub fn needles(&self) -> impl Iterator<Item = &str> {
        self.needles.split('&').take(1).flat_map(|needles| needles.split_terminator(' '))
    }

    /// Whether it may match one digit and not another. Those of `{0,30}` and `\x20` do not count.
    pub fn names_a_digit(&self) -> bool {
        let is_count = |part: &&str| part.chars().all(|c| c.is_ascii_digit() || c == ',');
        let parts = self.expression.source.split(['{', '}']).filter(|part| !is_count(part));
        parts.flat_map(|it| it.split(r"\x20")).any(|it| it.bytes().any(|c| c.is_ascii_digit()))
    }

    /// Whether these letters have all else that a match would.
    pub fn has_its_companions(&self, letters: &str) -> bool {
        let is_there = |spelling: &str| letters.contains(spelling);
        self.needles.split('&').skip(1).all(|companion| companion.split(' ').any(is_there))
    }
}

impl Expression {
    fn new(source: impl Into<Cow<'static, str>>) -> Self {
        Self { source: source.into(), regex: OnceLock::new() }
    }

    /// Fails only if it is too big.
    pub fn regex(&self) -> Result<&Regex, &String> {
        self.regex.get_or_init(|| self.compile(false)).as_ref()
    }

    pub fn compile(&self, prefilter: bool) -> Result<Regex, String> {
        // A space also matches a line end, which is where mail puts one.
        let ranges = plain(&self.source).replace("[ -", r"[\s\x20-").replace("[^ -", r"[^\s\x20-");
        compile(&ranges.replace(' ', r"\s"), prefilter)
    }

    /// The names of its groups.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let groups = self.regex().into_iter().map(Regex::group_info);
        groups.flat_map(|groups| groups.pattern_names(PatternID::ZERO)).flatten()
    }
}
