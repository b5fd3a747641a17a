//! A HyperPod cluster, and what AWS says of it.

mod activity;
mod capacity;
mod cloud;
mod cluster;
mod inventory;
mod lifecycle;
mod network;
mod preflight;
mod survey;

pub use self::activity::{
    Activity, ClusterEvent, Detection, FailedStep, Happening, Phase, Remedy, Topic,
};
pub use self::capacity::{BadInstanceType, Capacity, Devices, InstanceType, Zone};
pub use self::cloud::{Call, Cloud, LogEvent, LogSearch, Page, RECOVERY_BATCH, SnsTopic, Streams};
pub use self::cluster::{
    Cluster, ClusterFailure, ClusterRef, ClusterSetup, ClusterStatus, ClusterWatch, Fleet, Group,
    GroupSetup, GroupState, Instance, InstanceStatus, ListedCluster, Scripts,
};
pub use self::inventory::{Inventory, Member, NodeRole, Tenure};
pub use self::lifecycle::{FailedAttempt, Lifecycle, ScriptFailure, StreamReading, StreamReadings};
pub use self::network::{
    Adapters, RouteTable, S3Endpoint, SecurityGroup, Subnet, VpcConfig, WayOut,
};
pub use self::preflight::{Flaw, Preflight};
pub use self::survey::{Candidate, Errand, GroupOutlook, Standing, Survey, TrainingPlan};
