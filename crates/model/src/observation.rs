use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Fault, FaultKind, words};

words! {
    /// Something that is watched on its own clock.
    pub enum Source {
        Inventory,
        Rules,
        Runbooks,
        Units,
        UnitFiles,
        SlurmConf,
        Controller,
        Slurmdbd,
        AccountingQueue,
        Nodes,
        NodeDetails,
        Jobs,
        JobHistory,
        JobOutput,
        ControllerLog,
        Disks,
        SharedDisks,
        StateDir,
        Sagemaker,
        SagemakerNodes,
        ClusterEvents,
        LifecycleLogs,
        LifecycleStreams,
        HealthLogs,
        ControllerStreams,
        Offerings,
        Backup,
    }
}

impl Source {
    pub fn is_aws(self) -> bool {
        use Source::*;
        self.is_on_demand()
            || matches!(
                self,
                Sagemaker | SagemakerNodes | ClusterEvents | LifecycleLogs | HealthLogs | ControllerStreams
            )
    }

    /// It is read only after a failure, so its silence proves nothing.
    pub fn is_on_demand(self) -> bool {
        matches!(self, Self::LifecycleStreams | Self::Offerings)
    }
}

/// "Could not look", which is not "looked, and it is fine".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blind;

/// How well a source can be read.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    pub state: SightState,
    /// When the last good reading was taken.
    pub read_at: Option<Timestamp>,
    /// It has been read at some time, perhaps before this process started.
    pub has_worked: bool,
}

#[derive(Clone, Debug, Default)]
pub enum SightState {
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

impl Sight {
    pub fn fault(&self) -> Option<&Fault> {
        match &self.state {
            SightState::Failed { fault, .. } => Some(fault),
            _ => None,
        }
    }

    pub fn is_fresh(&self) -> bool {
        matches!(self.state, SightState::Fresh | SightState::Behind(_))
    }

    /// Its first reading has not come yet.
    pub fn is_awaited(&self) -> bool {
        self.read_at.is_none() && matches!(self.state, SightState::NotYetRead | SightState::Overdue)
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
    pub sight: Sight,
    last: Option<Arc<T>>,
}

impl<T> Observation<T> {
    pub fn of(value: T) -> Self {
        let sight = Sight { state: SightState::Fresh, read_at: None, has_worked: true };
        Self { sight, last: Some(Arc::new(value)) }
    }

    pub fn fail(&mut self, fault: Fault, lasted: Duration) {
        self.sight.state = SightState::Failed { fault, lasted };
    }

    /// The present reading.
    pub fn fresh(&self) -> Result<&T, Blind> {
        self.last().filter(|_| self.sight.is_fresh()).ok_or(Blind)
    }

    /// The last good reading, however old.
    pub fn last(&self) -> Option<&T> {
        self.last.as_deref()
    }

    /// The same, unless the source has been switched off since.
    pub fn last_if_on(&self) -> Option<&T> {
        self.last().filter(|_| !self.sight.is_off())
    }

    /// The last good reading of an optional source; `None` if it is off or was never granted.
    pub fn if_granted(&self) -> Result<Option<&T>, Blind> {
        let never_granted = self.sight.fault().is_some() && !self.sight.has_worked;
        match self.last() {
            _ if never_granted || self.sight.is_off() => Ok(None),
            Some(value) => Ok(Some(value)),
            None => Err(Blind),
        }
    }
}

impl<T> Default for Observation<T> {
    fn default() -> Self {
        Self { sight: Sight::default(), last: None }
    }
}

impl<T> Clone for Observation<T> {
    fn clone(&self) -> Self {
        Self { sight: self.sight.clone(), last: self.last.clone() }
    }
}
