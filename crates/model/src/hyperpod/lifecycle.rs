//! What the lifecycle scripts wrote.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diagnosis::Finding;
use crate::{Captured, GroupName, InstanceId};

/// How the attempts went, from a search across all the streams.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// The instances whose last finished attempt failed.
    pub failed: BTreeMap<InstanceId, FailedAttempt>,
    pub last_success: BTreeMap<GroupName, Timestamp>,
    /// The instances that began an attempt and have not ended it.
    #[serde(default)]
    pub unfinished: BTreeMap<InstanceId, (GroupName, Timestamp)>,
    /// Only SageMaker's own lines were fetched, so `failed` cannot say why.
    #[serde(skip)]
    pub is_skimmed: bool,
    /// Where many have failed and only a sample is read: equal for those whose errors look alike.
    #[serde(skip)]
    pub signs: BTreeMap<InstanceId, String>,
    /// The search has not reached its end, so it proves nothing absent.
    #[serde(skip)]
    pub is_partial: bool,
}

impl Lifecycle {
    pub fn is_empty(&self) -> bool {
        self.failed.is_empty() && self.last_success.is_empty() && self.unfinished.is_empty()
    }

    pub fn has_succeeded_since(&self, group: &GroupName, time: Timestamp) -> bool {
        self.last_success.get(group).is_some_and(|at| *at > time)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub group: GroupName,
    pub at: Timestamp,
    #[serde(flatten)]
    pub failure: ScriptFailure,
}

/// The last attempt in a stream that did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptFailure {
    pub finding: Finding,
    /// The script that was running, if the log names it.
    #[serde(default)]
    pub script: Option<Captured>,
    /// The log stops in the middle of it.
    #[serde(default)]
    pub is_unfinished: bool,
    #[serde(default)]
    pub earlier_failures: usize,
    /// A later attempt succeeded, as a rollback's does.
    #[serde(default)]
    pub then_succeeded: bool,
}

/// The streams that were read one by one.
pub type StreamReadings = BTreeMap<InstanceId, StreamReading>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamReading {
    Missing,
    /// It shows no failure.
    Clean,
    Failed(GroupName, Box<ScriptFailure>),
}
