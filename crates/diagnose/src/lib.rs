//! Bytes in, findings out. The rules are data, in `rules/*.toml`.
//!
//! A log is [`read`] in blocks. A [`sieve`] finds the few places in each where a rule could
//! match; only those are cleaned up and put to the patterns, to [`judge`] what they show. The
//! sightings go into a [`tally`] of fixed size. The [`story`] says until when the job was at work,
//! and [`rank`] puts the cause above its fallout and above what was survived.

mod attempts;
mod compile;
mod details;
mod flight;
mod flood;
mod inquiry;
mod judge;
mod lead;
mod mask;
mod messages;
mod origins;
mod rank;
mod read;
mod repeats;
mod rules;
mod scan;
mod sieve;
mod story;
mod tally;

pub use attempts::{MARK, Marker, marker};
pub use inquiry::Inquiry;
pub use mask::mask;
pub use read::ReadError;
pub use rules::{RuleError, Rules};
pub use story::StepFormats;

/// Declares one of our own patterns, compiled when it is first used.
macro_rules! pattern {
    ($(#[$meta:meta])* $name:ident = $($part:literal)+) => {
        $(#[$meta])*
        static $name: std::sync::LazyLock<regex_automata::meta::Regex> = std::sync::LazyLock::new(|| {
            crate::compile::compile(concat!($($part),+), false).expect("the tests use every pattern")
        });
    };
}
pub(crate) use pattern;
