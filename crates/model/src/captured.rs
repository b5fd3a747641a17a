use serde::{Deserialize, Serialize};

/// The most that is kept of one piece of text.
const MAX_BYTES: usize = 16 * 1024;

/// Text from a log, a file or a command: anyone may have written it, and it may hold secrets.
///
/// It has no `Display`, so it cannot slip into a summary that anonymous callers read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Captured(String);

impl Captured {
    pub fn new(text: impl AsRef<str>) -> Self {
        let text = text.as_ref().trim_end();
        match &text[..text.floor_char_boundary(MAX_BYTES)] {
            whole if whole.len() == text.len() => Self(whole.to_owned()),
            start => Self(format!("{start}\n[{} more bytes]", text.len() - start.len())),
        }
    }

    /// Text that is already bounded, or that is useless unless it is complete.
    pub fn whole(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_is_cut_between_characters_and_says_so() {
        let cut = Captured::new(format!("x{}", "é".repeat(MAX_BYTES)));
        assert!(cut.reveal().ends_with("é\n[16386 more bytes]"));
    }
}
