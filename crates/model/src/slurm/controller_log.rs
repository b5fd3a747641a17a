//! What Slurm's daemons have logged.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diagnosis::Finding;
use crate::{Captured, NodeName};

/// What slurmctld.log says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ControllerLog {
    /// The line that the controller died with, if it has not started or stopped cleanly since.
    pub fatal: Option<Fatal>,
    /// When it last started or was reconfigured.
    #[serde(default)]
    pub started_at: Option<Timestamp>,
    /// The errors that may still matter, by their rules.
    #[serde(default)]
    pub errors: BTreeMap<String, LoggedError>,
}

/// What a daemon said as it died.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fatal {
    pub line: Captured,
    pub finding: Option<Finding>,
    /// The digest of the config directory at the time, if we were there to see it.
    #[serde(default)]
    pub conf: Option<String>,
}

/// The `error:` lines of slurmctld.log that one rule knows.
///
/// A user can get a newline into that log, so these lines alone never page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoggedError {
    /// Its evidence is the latest line.
    pub finding: Finding,
    /// When a line last named each node.
    pub nodes: BTreeMap<NodeName, Timestamp>,
    /// The lines that named no node.
    pub nameless: Option<Burst>,
    /// The last of those gave the head's own address, which is all that shows of a node behind a proxy.
    pub came_through_head: bool,
}

/// Lines that followed one another with no long pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Burst {
    pub first: Timestamp,
    pub last: Timestamp,
}
