//! Small pieces of the sentences that people read.

use headwarden_model::Captured;
use headwarden_slurm_conf::Loss;
use jiff::SignedDuration;

/// `1 node`, `2 nodes`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// One line for each. The names come from slurm.conf, so they are evidence and not our words.
pub fn list_losses(lost: &[Loss]) -> Captured {
    Captured::new(lost.iter().map(|loss| format!("lost: {loss}")).collect::<Vec<_>>().join("\n"))
}

/// Such as `2h 5m`, to the minute unless it is shorter than one.
pub fn span(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m", s / 60),
        s @ ..86_400 => format!("{}h {}m", s / 3600, s % 3600 / 60),
        s => format!("{}d {}h", s / 86_400, s % 86_400 / 3600),
    }
}

pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// One word of a command, whatever it holds.
pub fn shell_word(text: &str) -> String {
    // Only a NUL cannot be quoted, and no name or path holds one.
    shlex::try_quote(text).unwrap_or_default().into_owned()
}
