//! Writes a text as its differences from another.
//!
//! A delta is a list of steps. Each copies a range of the base and then adds some bytes of its own:
//! three little-endian `u32`s (start, length, count of new bytes), followed by the new bytes.

use std::collections::HashMap;
use std::ops::Range;

/// Copying less than this takes more room than it saves.
const SHORTEST_COPY: usize = 12;

/// Lines, and the items of a list, since one line can name thousands of nodes.
fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| matches!(byte, b'\n' | b','))
}

#[derive(Default)]
struct Step {
    copy: Range<usize>,
    new: Vec<u8>,
}

impl Step {
    fn write(self, delta: &mut Vec<u8>) {
        for number in [self.copy.start, self.copy.len(), self.new.len()] {
            // A config file is 16 MiB at most.
            delta.extend((number as u32).to_le_bytes());
        }
        delta.extend(self.new);
    }
}

pub(crate) fn between(base: &[u8], text: &[u8]) -> Vec<u8> {
    let (mut starts, mut offset) = (HashMap::new(), 0);
    for piece in pieces(base) {
        if piece.len() >= SHORTEST_COPY {
            starts.entry(piece).or_insert(offset);
        }
        offset += piece.len();
    }

    let (mut delta, mut step) = (Vec::new(), Step::default());
    for piece in pieces(text) {
        if step.new.is_empty() && base[step.copy.end..].starts_with(piece) {
            step.copy.end += piece.len();
        } else if let Some(&start) = starts.get(piece) {
            step.write(&mut delta);
            step = Step { copy: start..start + piece.len(), new: Vec::new() };
        } else {
            step.new.extend(piece);
        }
    }
    step.write(&mut delta);
    delta
}

/// `None` if the delta is cut short or reaches outside the base.
pub(crate) fn apply(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::with_capacity(base.len());
    while !delta.is_empty() {
        let mut number = || {
            let (bytes, rest) = delta.split_first_chunk()?;
            delta = rest;
            Some(u32::from_le_bytes(*bytes) as usize)
        };
        let (start, length, new) = (number()?, number()?, number()?);
        text.extend(base.get(start..)?.get(..length)?);
        text.extend(delta.split_off(..new)?);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Few distinct pieces, so that they repeat and move.
    fn text() -> impl Strategy<Value = String> {
        "(NodeName=gpu-[12]|[ab]|,|\r?\n){0,40}"
    }

    proptest! {
        #[test]
        fn a_delta_gives_its_text_back(base in text(), text in text()) {
            let delta = between(base.as_bytes(), text.as_bytes());
            prop_assert_eq!(apply(base.as_bytes(), &delta), Some(text.into_bytes()));
        }
    }

    #[test]
    fn one_item_of_a_long_line_costs_a_few_bytes() {
        let base: String = (0..5000).map(|n| format!("ip-10-1-100-{n},")).collect();
        let text = base.replace("-2500,", "-9999,");
        assert_eq!(between(base.as_bytes(), text.as_bytes()).len(), 2 * 12 + 17);
    }
}
