//! What failures have cost over a time, and which nodes were to blame.

use jiff::{SignedDuration, Timestamp};

use crate::{Cause, NodeName};

#[derive(Clone, Debug, PartialEq)]
pub struct Retrospect {
    /// The times that nodes were out of service. Those with no cause were someone's own decision.
    pub outages: Vec<Toll>,
    pub failed_jobs: Vec<Toll>,
    pub incidents: Vec<Toll>,
    /// The jobs that ended, well or not.
    pub jobs: u64,
    /// The worst first.
    pub offenders: Vec<Offender>,
    /// There were too many failures to weigh, and the ranking goes back only to this time.
    pub ranked_since: Option<Timestamp>,
}

/// All that one cause did.
#[derive(Clone, Debug, PartialEq)]
pub struct Toll {
    pub cause: Option<Cause>,
    pub count: u64,
    pub node_hours: f64,
    pub repairs: Option<Repairs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repairs {
    pub count: u64,
    pub median: SignedDuration,
    pub longest: SignedDuration,
}

/// A node whose present hardware keeps failing.
#[derive(Clone, Debug, PartialEq)]
pub struct Offender {
    pub node: NodeName,
    pub jobs: u64,
    pub hardware_faults: u64,
    /// The times that it went out of service for any other fault, and not together with many others.
    pub outages: u64,
    /// Jobs of several nodes that failed as a bad node would make them, with this one among them.
    pub shared_failures: u64,
    /// Its faults, and its likely part in the shared failures that no fault explains.
    pub blame: f64,
    /// The blame of an ordinary node that ran as many jobs.
    pub expected: f64,
}
