use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Capacity, Captured, ClusterRef, Fault, Finding, GroupName, InstanceId, InstanceType};

/// AWS, as far as we read it.
#[async_trait]
pub trait Cloud: Send + Sync {
    async fn cluster(&self, cluster: &ClusterRef) -> Result<Cluster, Fault>;

    /// Every instance, or a fault: never part of the list.
    async fn instances(&self, cluster: &ClusterRef) -> Result<Vec<Instance>, Fault>;

    /// One page of the lifecycle streams from `start` on. A page may be empty and not the last.
    async fn lifecycle_logs(
        &self,
        cluster: &ClusterRef,
        start: Timestamp,
        token: Option<&str>,
    ) -> Result<LogPage, Fault>;

    /// Where a type is offered: in `region`, or else in the one that AWS tools would use.
    async fn capacity(
        &self,
        region: Option<&str>,
        instance_type: &InstanceType,
    ) -> Result<Capacity, Fault>;
}

/// AWS adds values over time, so an unknown one is kept as it came.
#[derive(
    Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
pub enum ClusterStatus {
    Creating,
    Deleting,
    Failed,
    InService,
    RollingBack,
    SystemUpdating,
    Updating,
    #[strum(default)]
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    pub status: ClusterStatus,
    pub failure_message: Option<Captured>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: GroupName,
    /// A flexible group has none.
    pub instance_type: Option<InstanceType>,
    pub current: u32,
    pub target: u32,
    pub has_training_plan: bool,
}

impl Group {
    pub fn is_short(&self) -> bool {
        self.current < self.target
    }
}

/// The cluster with what only watching it can tell, since a FailureMessage has no date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterWatch {
    pub cluster: Cluster,
    /// When a group's size or target last changed.
    pub resized_at: Timestamp,
    /// The failure that still stands, as opposed to a message left over from an old one.
    pub failure: Option<ClusterFailure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterFailure {
    pub finding: Finding,
    /// The groups that were short, as they were before a rollback lowered their targets.
    pub wanted: Vec<Group>,
    /// A new operation has begun since; if it ends well, this failure is over.
    pub retried: bool,
}

#[derive(
    Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
pub enum InstanceStatus {
    Running,
    Failure,
    Pending,
    #[strum(default)]
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    pub id: InstanceId,
    pub group: GroupName,
    pub instance_type: Option<InstanceType>,
    pub status: InstanceStatus,
    pub message: Option<Captured>,
}

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub instances: BTreeMap<InstanceId, Instance>,
    /// Why each instance that failed did, by its status message.
    pub failures: BTreeMap<InstanceId, Finding>,
}

#[derive(Clone, Debug, Default)]
pub struct LogPage {
    pub events: Vec<LogEvent>,
    pub next: Option<String>,
}

#[derive(Clone, Debug)]
pub struct LogEvent {
    pub id: String,
    pub group: GroupName,
    pub instance: InstanceId,
    pub time: Timestamp,
    pub message: String,
}

/// What the lifecycle streams say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifecycle {
    /// The instances whose last finished attempt failed.
    pub failed: BTreeMap<InstanceId, FailedAttempt>,
    pub last_success: BTreeMap<GroupName, Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub group: GroupName,
    pub at: Timestamp,
    pub finding: Finding,
}
