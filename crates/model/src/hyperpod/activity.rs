//! What HyperPod says that it is doing: the cluster's events, and its health checks' detections.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diagnosis::Finding;
use crate::{Captured, Fault, GroupName, InstanceId, SubnetId, words};

#[derive(Clone, Debug)]
pub struct ClusterEvent {
    pub id: String,
    pub time: Timestamp,
    pub group: Option<GroupName>,
    pub instance: Option<InstanceId>,
    pub is_error: bool,
    pub description: Captured,
}

words! {
    /// What an event is about.
    pub enum Topic {
        /// Creating, updating or deleting the cluster or a group.
        Operation,
        Launch,
        Replacement,
        Reboot,
        Termination,
        Patching,
        FileSystem,
        SlurmConfig,
        Slurmdbd,
        AccountingDatabase,
        Kubernetes,
        Housekeeping,
        /// Its words are not understood.
        Other,
    }
}

impl Topic {
    pub fn brings_instances_up(self) -> bool {
        matches!(self, Self::Operation | Self::Launch | Self::Replacement)
    }
}

words! {
    pub enum Phase {
        Started,
        Succeeded,
        Failed,
        Noted,
    }
}

/// What is left of the events once each has been set against those after it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub failures: Vec<FailedStep>,
    /// The reboots and replacements that have begun and not ended.
    pub under_way: Vec<Happening>,
    /// The last event of each group that was no failure.
    pub last_progress: BTreeMap<GroupName, Timestamp>,
    pub last_launch: BTreeMap<GroupName, Timestamp>,
    pub last_reboot: BTreeMap<InstanceId, Timestamp>,
    /// Whether each group's last launch found a capacity reservation.
    pub reserved: BTreeMap<GroupName, bool>,
    /// The subnet that HyperPod chose for each group.
    pub subnets: BTreeMap<GroupName, SubnetId>,
    /// Why the reasons of failures cannot be read.
    #[serde(skip)]
    pub reasons_fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Happening {
    pub topic: Topic,
    pub group: Option<GroupName>,
    pub instance: Option<InstanceId>,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedStep {
    pub what: Happening,
    pub event: String,
    /// How its description begins. One fault is often told in two events, and either may have the reason.
    pub form: String,
    pub finding: Finding,
    /// Its FailureMessage has been asked for.
    pub is_explained: bool,
    /// It was recent when we first heard of it.
    pub is_live: bool,
}

words! {
    /// What HyperPod means to do about a faulty instance.
    pub enum Remedy {
        Reboot,
        Replace,
    }
}

/// A fault that the health monitoring agent or a deep health check found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detection {
    /// A deep health check may name none.
    pub instance: Option<InstanceId>,
    pub stream: Captured,
    pub at: Timestamp,
    pub remedy: Remedy,
    pub finding: Finding,
}
