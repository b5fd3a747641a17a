//! Splits one file into logical lines, each of which remembers the bytes it came from.

use std::ops::Range;

pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";

/// Keys whose lines describe a thing of their own instead of setting a value.
const RECORDS: [&str; 5] = ["NodeName", "PartitionName", "NodeSet", "DownNodes", "FrontendName"];

#[derive(Clone, Debug)]
pub(crate) struct Line {
    /// Its place in the file, with continuation lines and the line ending.
    pub span: Range<usize>,
    /// What Slurm reads: continuations joined, the comment cut, blanks trimmed.
    pub text: String,
    pub comment: String,
}

pub(crate) fn lines(bytes: &[u8]) -> Vec<Line> {
    let mut at = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    let mut lines: Vec<Line> = Vec::new();
    let mut continued = false;
    for raw in bytes[at..].split_inclusive(|&byte| byte == b'\n') {
        let decoded = String::from_utf8_lossy(raw);
        let (code, comment) = split_comment(&decoded);
        let (code, continues) = (code.trim_end(), is_continued(code));
        let code = &code[..code.len() - usize::from(continues)];
        match lines.last_mut() {
            Some(line) if continued => {
                line.text.push_str(code);
                line.span.end += raw.len();
            }
            _ => lines.push(Line {
                span: at..at + raw.len(),
                text: code.trim_start().to_owned(),
                comment: comment.trim_start_matches('#').trim().to_owned(),
            }),
        }
        at += raw.len();
        continued = continues;
    }
    lines
}

fn is_continued(code: &str) -> bool {
    code.trim_end().bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// Whether a line that is added after these would become part of their last.
pub(crate) fn ends_open(bytes: &[u8]) -> bool {
    let last = bytes.split_inclusive(|&byte| byte == b'\n').next_back().unwrap_or_default();
    is_continued(split_comment(&String::from_utf8_lossy(last)).0)
}

fn split_comment(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let start = line.find(|c| {
        let opens = c == '#' && !escaped;
        escaped = c == '\\' && !escaped;
        opens
    });
    line.split_at(start.unwrap_or(line.len()))
}

/// The file that `text` includes, if it is an include.
pub(crate) fn include(text: &str) -> Option<&str> {
    let (word, path) = text.split_once(char::is_whitespace)?;
    word.eq_ignore_ascii_case("include").then(|| path.trim())
}

impl Line {
    /// The `Key=value` pairs, without the quotes around a value.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = self.text.as_str();
        std::iter::from_fn(move || {
            let (key, tail) = rest.split_once('=')?;
            let tail = tail.trim_start();
            let value;
            (value, rest) = match tail.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
                None => tail.split_once(char::is_whitespace).unwrap_or((tail, "")),
            };
            Some((key.trim(), value))
        })
    }

    /// The first key, which says what the line is about.
    pub fn key(&self) -> Option<&str> {
        self.pairs().next().map(|(key, _)| key)
    }

    pub fn is_record(&self) -> bool {
        self.key().is_some_and(|key| RECORDS.iter().any(|record| record.eq_ignore_ascii_case(key)))
    }

    /// The first value, if the line starts with `key`.
    pub fn defines(&self, key: &str) -> Option<&str> {
        let (first, value) = self.pairs().next()?;
        first.eq_ignore_ascii_case(key).then_some(value)
    }

    /// Like [`Line::defines`], but not for the `DEFAULT` line that only sets up later ones.
    pub fn names(&self, key: &str) -> Option<&str> {
        self.defines(key).filter(|name| !name.eq_ignore_ascii_case("DEFAULT"))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let matching = self.pairs().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        matching.last().map(|(_, value)| value)
    }
}

/// Writes pairs back as one line of text.
pub(crate) fn join<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let show = |(key, value): (&str, &str)| {
        if value.is_empty() || value.contains(char::is_whitespace) {
            format!("{key}=\"{value}\"")
        } else {
            format!("{key}={value}")
        }
    };
    pairs.map(show).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn comments_continuations_and_quotes_are_read_as_slurm_does() {
        let file = b"A = \"x y\" B=1\\#2 \\\r\n  C=3 # note\n## Include a.conf";
        let lines = lines(file);
        let pairs: Vec<_> = lines[0].pairs().collect();
        assert_eq!(pairs, [("A", "x y"), ("B", "1\\#2"), ("C", "3")]);
        assert_eq!(include(&lines[1].comment), Some("a.conf"));
    }

    proptest! {
        #[test]
        fn spans_cover_every_byte_once(bytes in prop::collection::vec(
            prop::sample::select(b"a=\" #\\\r\n\xff".to_vec()), 0..60,
        )) {
            let joined: Vec<u8> = lines(&bytes).into_iter().flat_map(|line| {
                line.pairs().for_each(drop);
                bytes[line.span].to_vec()
            }).collect();
            prop_assert_eq!(joined, bytes);
        }
    }
}
