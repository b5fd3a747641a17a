use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Fault, FaultKind};

/// "Could not look", which is not "looked, and it is fine".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blind;

/// How well a source can be read.
#[derive(Clone, Debug, Default)]
pub struct SourceStatus {
    pub state: ReadState,
    /// When the last good reading was taken.
    pub read_at: Option<Timestamp>,
    /// It has been read at some time, perhaps before this process started.
    pub has_worked: bool,
}

#[derive(Clone, Debug, Default)]
pub enum ReadState {
    #[default]
    NotYetRead,
    Fresh,
    /// A reading is taking far longer than it should.
    Overdue,
    /// The reading is good, and this says what has yet to be recorded.
    Behind(String),
    Failed {
        fault: Fault,
        lasted: Duration,
    },
}

impl SourceStatus {
    pub fn fault(&self) -> Option<&Fault> {
        match &self.state {
            ReadState::Failed { fault, .. } => Some(fault),
            _ => None,
        }
    }

    pub fn is_fresh(&self) -> bool {
        matches!(self.state, ReadState::Fresh | ReadState::Behind(_))
    }

    /// Its first reading has not come yet.
    pub fn is_awaited(&self) -> bool {
        self.read_at.is_none() && matches!(self.state, ReadState::NotYetRead | ReadState::Overdue)
    }

    /// It once worked, and cannot be read now.
    pub fn is_lost(&self) -> bool {
        self.has_worked && !self.is_fresh() && !self.is_off()
    }

    pub fn is_off(&self) -> bool {
        self.fault().is_some_and(|fault| fault.kind == FaultKind::Off)
    }
}

/// The latest reading of one source, or the reason that it could not be read.
#[derive(Debug)]
pub struct Observation<T> {
    pub status: SourceStatus,
    last: Option<Arc<T>>,
}

impl<T> Observation<T> {
    pub fn of(value: T) -> Self {
        let status = SourceStatus { state: ReadState::Fresh, read_at: None, has_worked: true };
        Self { status, last: Some(Arc::new(value)) }
    }

    pub fn fail(&mut self, fault: Fault, lasted: Duration) {
        self.status.state = ReadState::Failed { fault, lasted };
    }

    /// The present reading.
    pub fn fresh(&self) -> Result<&T, Blind> {
        self.last().filter(|_| self.status.is_fresh()).ok_or(Blind)
    }

    /// The last good reading, however old.
    pub fn last(&self) -> Option<&T> {
        self.last.as_deref()
    }

    /// The same, unless the source has been switched off since.
    pub fn last_if_on(&self) -> Option<&T> {
        self.last().filter(|_| !self.status.is_off())
    }

    /// The last good reading of an optional source; `None` if it is off or was never granted.
    pub fn if_granted(&self) -> Result<Option<&T>, Blind> {
        let never_granted = self.status.fault().is_some() && !self.status.has_worked;
        match self.last() {
            _ if never_granted || self.status.is_off() => Ok(None),
            Some(value) => Ok(Some(value)),
            None => Err(Blind),
        }
    }
}

impl<T> Default for Observation<T> {
    fn default() -> Self {
        Self { status: SourceStatus::default(), last: None }
    }
}

impl<T> Clone for Observation<T> {
    fn clone(&self) -> Self {
        Self { status: self.status.clone(), last: self.last.clone() }
    }
}
