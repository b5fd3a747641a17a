use std::fmt::Display;

use crate::Captured;

/// Why something in the outside world could not be read or done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    /// In our own words: what failed, on what, and what to do.
    pub message: String,
    /// What the other side said.
    pub detail: Option<Captured>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// We lack the permission or the credentials.
    Denied,
    /// It did not answer, or not in a way that we understand.
    Unreachable,
    /// It answered that what we named is not there.
    Missing,
    /// It answered or was tried, and the outcome is not the one that was wanted.
    Failed,
    /// It does not exist on this cluster, so there is nothing to watch.
    Off,
}

impl Fault {
    pub fn denied(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Denied, message: message.into(), detail: None }
    }

    pub fn unreachable(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Unreachable, message: message.into(), detail: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Failed, message: message.into(), detail: None }
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Missing, message: message.into(), detail: None }
    }

    pub fn endless(call: impl Display) -> Self {
        Self::unreachable(format!("{call} repeats its pages without end"))
    }

    pub fn off(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Off, message: message.into(), detail: None }
    }

    #[must_use]
    pub fn quoting(mut self, detail: impl AsRef<str>) -> Self {
        let detail = detail.as_ref().trim();
        self.detail = (!detail.is_empty()).then(|| Captured::new(detail));
        self
    }

    /// The message with the other side's words, for a reader who may see them.
    pub fn in_full(&self) -> String {
        match &self.detail {
            Some(detail) => format!("{}: {}", self.message, detail.reveal()),
            None => self.message.clone(),
        }
    }
}
