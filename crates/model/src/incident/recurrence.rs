//! How a fault comes and goes, so that one which flaps is one story.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A fault that returns within this time is the same fault.
pub const RELAPSE_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// One return may be a second try at a repair. Two are a pattern.
const RETURNS_TO_FLAP: u32 = 2;

/// Covers the gaps of a fault that flaps faster than it is polled.
const LEAST_QUIET: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recurrence {
    /// Set while the fault is not there.
    pub cleared_at: Option<Timestamp>,
    /// When it last came back after it had counted as over.
    pub relapsed_at: Option<Timestamp>,
    pub returns: u32,
    pub longest_gap: SignedDuration,
}

impl Recurrence {
    pub fn is_new(&self) -> bool {
        *self == Self::default()
    }

    pub fn flaps(&self) -> bool {
        self.returns >= RETURNS_TO_FLAP
    }

    /// The fault is there. If it had cleared, this gives how long it was away.
    pub fn see(&mut self, now: Timestamp) -> Option<SignedDuration> {
        let gap = now.duration_since(self.cleared_at?).abs();
        if self.is_over(now) {
            self.relapsed_at = Some(now);
        }
        self.cleared_at = None;
        self.returns = self.returns.saturating_add(1);
        self.longest_gap = self.longest_gap.max(gap);
        Some(gap)
    }

    /// The fault is not there.
    pub fn miss(&mut self, now: Timestamp) {
        self.cleared_at = Some(self.cleared_at.map_or(now, |at| at.min(now)));
    }

    /// A fault that flaps is over only once it has stayed away twice as long as it ever did.
    pub fn is_over(&self, now: Timestamp) -> bool {
        let quiet = (self.longest_gap * 2).clamp(LEAST_QUIET, RELAPSE_WINDOW);
        self.cleared_at.is_some_and(|at| !self.flaps() || now.duration_since(at) >= quiet)
    }

    /// It has been away so long that a return would be a new fault.
    pub fn is_forgotten(&self, now: Timestamp) -> bool {
        self.cleared_at.is_some_and(|at| now.duration_since(at) >= RELAPSE_WINDOW)
    }
}
