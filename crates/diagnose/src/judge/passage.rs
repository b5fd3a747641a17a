//! A stretch of a log, cleaned up for the patterns.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::memchr2;

use super::prefix::only_labels;
use super::wrap;
use crate::read::Position;

/// Lines with plain quotes, single spaces and no control characters, each ended by `\n`.
/// A line that mail wrapped is whole again, and blank lines are gone.
pub(super) struct Passage {
    pub text: Vec<u8>,
    pub lines: Vec<Line>,
}

#[derive(Clone)]
pub(super) struct Line {
    /// In the passage's text.
    pub span: Range<usize>,
    /// Where it starts in the log.
    pub position: Position,
    /// Its length in the log.
    pub bytes: usize,
    /// Its length as it was shown.
    pub columns: usize,
    /// The longest run of spaces that it had. A prefix may come before its indentation.
    pub indent: usize,
    pub follows_blank: bool,
    /// How many of its bytes were joined to it as the rest of a wrapped line.
    pub joined: usize,
}

impl Passage {
    pub fn new(raw: &[u8], start: Position) -> Self {
        let mut passage = dispatch!(Level::new(), simd => Self::clean(simd, raw, start));
        wrap::rejoin(&mut passage);
        passage
    }

    #[inline(always)]
    fn clean<S: Simd>(simd: S, raw: &[u8], start: Position) -> Self {
        let lines = Vec::with_capacity(raw.len() / 64);
        let mut passage = Self { text: Vec::with_capacity(raw.len() + 1), lines };
        let (mut at, mut number, mut follows_blank) = (0, start.line, false);
        while at < raw.len() {
            let rest = &raw[at..];
            let bytes = memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let position = Position { byte: start.byte + at as u64, line: number };
            follows_blank = !passage.push(simd, rest, bytes, position, follows_blank);
            // UTF-16 that lost its mark has a NUL between the two.
            let endings: [&[u8]; 3] = [b"\r\n", b"\r\0\n", b"\n"];
            let ending = endings.into_iter().find(|ending| rest[bytes..].starts_with(ending));
            number += u64::from(ending.is_some());
            at += bytes + ending.map_or(1, <[u8]>::len);
        }
        passage
    }

    /// Adds the line that is the first `bytes` of `raw`, and returns `false` if it is blank.
    #[inline(always)]
    fn push<S: Simd>(
        &mut self,
        simd: S,
        raw: &[u8],
        bytes: usize,
        position: Position,
        follows_blank: bool,
    ) -> bool {
        let start = self.text.len();
        let (mut columns, mut spaces, mut indent) = (0, 0, 0);
        let mut at = 0;
        while at < bytes {
            let (length, plain) = match ordinary(simd, &raw[at..]) {
                0 => plain(&raw[at..bytes]),
                length => (length, &raw[at..at + length]),
            };
            at += length;
            match plain {
                b"" => {}
                [b' ', ..] => spaces += plain.len(),
                b">" if self.text.len() == start => spaces += 1,
                _ => {
                    if spaces > 0 && self.text.len() > start {
                        self.text.push(b' ');
                    }
                    self.text.extend_from_slice(plain);
                    columns += spaces
                        + if plain[0].is_ascii() { plain.len() } else { plain.len().div_ceil(3) };
                    indent = indent.max(std::mem::take(&mut spaces));
                }
            }
        }
        let span = start..self.text.len();
        if span.is_empty() || only_labels(&self.text[start..]) {
            self.text.truncate(start);
            return false;
        }
        self.text.push(b'\n');
        self.lines.push(Line { span, position, bytes, columns, indent, follows_blank, joined: 0 });
        true
    }

    pub fn line(&self, number: usize) -> &[u8] {
        &self.text[self.lines[number].span.clone()]
    }

    /// The text of the lines that have these bytes of the log, and of one on each side for a match to go on in.
    pub fn lines_around(&self, bytes: &Range<u64>) -> Range<usize> {
        let first = self
            .lines
            .partition_point(|line| line.position.byte + (line.bytes as u64) < bytes.start);
        let after = self.lines.partition_point(|line| line.position.byte <= bytes.end);
        let offset = |n: usize| self.lines.get(n).map_or(self.text.len(), |line| line.span.start);
        offset(first.saturating_sub(1))..offset(after + 1)
    }

    /// The number of the line that holds this offset of the text.
    pub fn line_at(&self, offset: usize) -> usize {
        self.lines.partition_point(|line| line.span.start <= offset) - 1
    }
}

/// The length of the words and single spaces that `text` starts with, which need no cleaning.
#[inline(always)]
fn ordinary<S: Simd>(simd: S, text: &[u8]) -> usize {
    if matches!(text.first(), Some(b' ' | b'>')) {
        return 0;
    }
    let mut at = 0;
    loop {
        let padded = || std::array::from_fn(|n| text.get(at + n).copied().unwrap_or(0));
        let run = u8x64::from_slice(
            simd,
            &text[at..].first_chunk::<64>().copied().unwrap_or_else(padded),
        );
        let visible = (run - b'!').simd_le(b'~' - b'!').to_bitmask();
        let plain = visible & !run.simd_eq(b'[').to_bitmask();
        let stays = plain | (run.simd_eq(b' ').to_bitmask() & plain >> 1);
        // The last byte waits for the next round, which sees what follows it.
        let length = stays.trailing_ones().min(63) as usize;
        at += length;
        if length < 63 {
            return at;
        }
    }
}

/// The length of the character, the spaces or the bar that `text` starts with, and its plain form.
fn plain(text: &[u8]) -> (usize, &[u8]) {
    let as_it_is = |length| (length, &text[..length]);
    match text {
        // A colour code whose escape character did not survive pasting.
        [b'[', rest @ ..] => {
            let digits = rest.iter().take_while(|c| matches!(c, b'0'..=b'9' | b';')).count();
            let is_colour = (1..=12).contains(&digits) && rest.get(digits) == Some(&b'm');
            let is_time = rest.get(digits + 1..).is_some_and(|after| after.starts_with(b"s]"));
            if is_colour && !is_time { (digits + 2, b"") } else { (1, b"[") }
        }
        [b' ', ..] => as_it_is(text.iter().take_while(|c| **c == b' ').count()),
        [b'\t' | 0xa0, ..] => (1, b" "),
        [0xc2, 0xa0, ..] => (2, b" "),
        [0xe2, 0x80, 0x98 | 0x99, ..] => (3, b"'"),
        [0xe2, 0x80, 0x9c | 0x9d, ..] => (3, b"\""),
        [0xe2, 0x80, 0x90..=0x94, ..] => (3, b"-"),
        // The blocks and rules of a progress bar.
        [0xe2, 0x94..=0x96, 0x80..=0xbf, ..] => {
            let is_bar = |c: &&[u8; 3]| matches!(c, [0xe2, 0x94..=0x96, 0x80..=0xbf]);
            as_it_is(3 * text.as_chunks().0.iter().take_while(is_bar).count())
        }
        [0xe2, 0x80, 0x8b, ..] | [0xef, 0xbb, 0xbf, ..] => (3, b""),
        // Windows-1252's curly quotes.
        [0x91 | 0x92, ..] => (1, b"'"),
        [0x93 | 0x94, ..] => (1, b"\""),
        _ => {
            let first = text[..text.len().min(4)].utf8_chunks().next();
            match first.and_then(|chunk| chunk.valid().chars().next()) {
                Some(c) if !c.is_control() => as_it_is(c.len_utf8()),
                other => (other.map_or(1, char::len_utf8), b""),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_out_plain_and_keep_their_numbers() {
        let raw = ["\u{feff}> “a”  \tb\r\n\n 1%\r[31m2%[0m [5ms]\né".as_bytes(), b"\xff\x92\0\x07"];
        let passage = Passage::new(&raw.concat(), Position::default());
        assert_eq!(String::from_utf8_lossy(&passage.text), "\"a\" b\n1%\n2% [5ms]\né'\n");
        let numbers: Vec<_> = passage.lines.iter().map(|line| line.position.line).collect();
        assert_eq!(numbers, [0, 2, 2, 3]);
    }
}
