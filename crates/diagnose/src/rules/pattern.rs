use std::borrow::Cow;
use std::sync::OnceLock;

use regex_automata::PatternID;
use regex_automata::meta::Regex;
use serde::Deserialize;

use super::needles;

/// The built-in patterns in order, each with its needles, from build.rs.
const KNOWN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/needles.rs"));

/// A regular expression that is known to parse, and is compiled when a log first needs it.
/// Compiling them all would take longer than a small log may.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern {
    pub source: String,
    looks_back: bool,
    needles: Cow<'static, str>,
    regex: OnceLock<Result<Regex, String>>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let needles = match KNOWN.binary_search_by_key(&source.as_str(), |(pattern, _)| pattern) {
            Ok(at) => KNOWN[at].1.into(),
            Err(_) => needles::of(&plain(&source))?.into(),
        };
        let looks_back =
            source.match_indices(r"\n").any(|(at, _)| !source[at + 2..].starts_with(']'));
        Ok(Self { source, looks_back, needles, regex: OnceLock::new() })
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

impl Pattern {
    /// Every match has one of these among its letters, unless there are none.
    pub fn needles(&self) -> impl Iterator<Item = &str> {
        self.needles.split_terminator(' ')
    }

    /// Fails only if it is too big.
    pub fn regex(&self) -> Result<&Regex, &String> {
        // A space also matches a line end, which is where mail puts one.
        let compile = || {
            let ranges =
                plain(&self.source).replace("[ -", r"[\s\x20-").replace("[^ -", r"[^\s\x20-");
            crate::compile(&ranges.replace(' ', r"\s"))
        };
        self.regex.get_or_init(compile).as_ref()
    }

    /// Such a pattern finds a line by those before it, and the line is what it reports.
    pub fn looks_back(&self) -> bool {
        self.looks_back
    }

    /// The names of its groups.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let groups = self.regex().into_iter().map(Regex::group_info);
        groups.flat_map(|groups| groups.pattern_names(PatternID::ZERO)).flatten()
    }
}
