use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Adapters, Capacity, Cluster, ClusterEvent, ClusterRef, Instance, InstanceType, ListedCluster,
    Remedy, RouteTable, S3Endpoint, SecurityGroup, Subnet, TrainingPlan,
};
use crate::{Captured, Fault, GroupName, InstanceId, SecurityGroupId, SubnetId, VpcId, ZoneId};

/// AWS, as far as we use it. A list is whole or a fault, never a part.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// `chosen`, or else the region that AWS tools would use.
    async fn region(&self, chosen: Option<&str>) -> Result<String, Fault>;

    /// The types that HyperPod has, such as `ml.p5.48xlarge`, as far as this build knows.
    fn instance_types(&self) -> &'static [&'static str];

    async fn clusters(&self, region: &str) -> Result<Vec<ListedCluster>, Fault>;

    /// `name` may be an ARN.
    async fn cluster(&self, region: &str, name: &str) -> Result<(ClusterRef, Cluster), Fault>;

    /// Only a cluster with continuous provisioning may be asked for nodes that have no instance yet.
    async fn instances(
        &self,
        cluster: &ClusterRef,
        with_unlaunched: bool,
    ) -> Result<Vec<Instance>, Fault>;

    async fn zone_of(
        &self,
        cluster: &ClusterRef,
        instance: &InstanceId,
    ) -> Result<Option<ZoneId>, Fault>;

    /// The newest first.
    async fn cluster_events(
        &self,
        cluster: &ClusterRef,
        since: Timestamp,
        token: Option<&str>,
    ) -> Result<Page<ClusterEvent>, Fault>;

    /// The FailureMessage of an event, which its description leaves out.
    async fn event_reason(&self, cluster: &ClusterRef, id: &str)
    -> Result<Option<Captured>, Fault>;

    async fn training_plan(&self, region: &str, arn: &str) -> Result<TrainingPlan, Fault>;

    async fn search_logs(
        &self,
        cluster: &ClusterRef,
        search: &LogSearch,
        token: Option<&str>,
    ) -> Result<Page<LogEvent>, Fault>;

    /// The end of a stream, and with a token what came before. `None` if there is no such stream.
    async fn stream_tail(
        &self,
        cluster: &ClusterRef,
        stream: &str,
        events: u32,
        token: Option<&str>,
    ) -> Result<Option<Page<String>>, Fault>;

    async fn capacity(&self, region: &str, instance_type: &InstanceType)
    -> Result<Capacity, Fault>;

    async fn adapters(
        &self,
        region: &str,
        instance_type: &InstanceType,
    ) -> Result<Option<Adapters>, Fault>;

    /// Those of them that exist.
    async fn subnets(&self, region: &str, ids: &[SubnetId]) -> Result<Vec<Subnet>, Fault>;

    async fn subnets_in(&self, region: &str, vpcs: &[VpcId]) -> Result<Vec<Subnet>, Fault>;

    async fn route_tables(&self, region: &str, vpcs: &[VpcId]) -> Result<Vec<RouteTable>, Fault>;

    async fn s3_endpoints(&self, region: &str, vpcs: &[VpcId]) -> Result<Vec<S3Endpoint>, Fault>;

    /// Those of them that exist.
    async fn security_groups(
        &self,
        region: &str,
        ids: &[SecurityGroupId],
    ) -> Result<Vec<SecurityGroup>, Fault>;

    /// Sends one request for at most [`RECOVERY_BATCH`] instances, and never repeats it.
    ///
    /// Returns those that were turned down, with the code. After a fault that is no denial, any may be under way.
    async fn recover(
        &self,
        cluster: &ClusterRef,
        remedy: Remedy,
        instances: &[InstanceId],
    ) -> Result<BTreeMap<InstanceId, String>, Fault>;

    async fn publish(&self, topic: &SnsTopic, subject: &str, message: &str) -> Result<(), Fault>;
}

pub const RECOVERY_BATCH: usize = 25;

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct SnsTopic {
    pub arn: String,
    pub region: String,
}

impl TryFrom<String> for SnsTopic {
    type Error = &'static str;

    fn try_from(arn: String) -> Result<Self, &'static str> {
        match arn.trim().split(':').collect::<Vec<_>>()[..] {
            [.., name] if name.ends_with(".fifo") => Err("a FIFO topic cannot be used"),
            ["arn", _, "sns", region, _, name] if !region.is_empty() && !name.is_empty() => {
                Ok(Self { arn: arn.trim().to_owned(), region: region.to_owned() })
            }
            _ => Err("expected a topic's ARN, such as arn:aws:sns:us-west-2:123456789012:oncall"),
        }
    }
}

/// Every call that [`Cloud`] makes, shown as its IAM action. The policy is built from this list.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
pub enum Call {
    #[strum(to_string = "sagemaker:DescribeCluster")]
    DescribeCluster,
    #[strum(to_string = "sagemaker:DescribeClusterEvent")]
    DescribeClusterEvent,
    #[strum(to_string = "sagemaker:DescribeClusterNode")]
    DescribeClusterNode,
    #[strum(to_string = "sagemaker:DescribeTrainingPlan")]
    DescribeTrainingPlan,
    #[strum(to_string = "sagemaker:ListClusterEvents")]
    ListClusterEvents,
    #[strum(to_string = "sagemaker:ListClusterNodes")]
    ListClusterNodes,
    #[strum(to_string = "sagemaker:ListClusters")]
    ListClusters,
    #[strum(to_string = "logs:FilterLogEvents")]
    FilterLogEvents,
    #[strum(to_string = "logs:GetLogEvents")]
    GetLogEvents,
    #[strum(to_string = "ec2:DescribeAvailabilityZones")]
    DescribeAvailabilityZones,
    #[strum(to_string = "ec2:DescribeInstanceTypeOfferings")]
    DescribeInstanceTypeOfferings,
    #[strum(to_string = "ec2:DescribeInstanceTypes")]
    DescribeInstanceTypes,
    #[strum(to_string = "ec2:DescribeRouteTables")]
    DescribeRouteTables,
    #[strum(to_string = "ec2:DescribeSecurityGroups")]
    DescribeSecurityGroups,
    #[strum(to_string = "ec2:DescribeSubnets")]
    DescribeSubnets,
    #[strum(to_string = "ec2:DescribeVpcEndpoints")]
    DescribeVpcEndpoints,
    #[strum(to_string = "sagemaker:BatchRebootClusterNodes")]
    BatchRebootClusterNodes,
    #[strum(to_string = "sagemaker:BatchReplaceClusterNodes")]
    BatchReplaceClusterNodes,
    #[strum(to_string = "sns:Publish")]
    Publish,
}

/// A page may be empty and not the last.
#[derive(Clone, Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

/// The kinds of stream in a cluster's log group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streams {
    Lifecycle,
    HealthAgent,
    DeepHealthChecks,
    AccountingDatabase,
    HungJobs,
}

impl Streams {
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Lifecycle => "LifecycleConfig/",
            Self::HealthAgent => "SagemakerHealthMonitoringAgent/",
            Self::DeepHealthChecks => "DeepHealthCheckResults/",
            Self::AccountingDatabase => "SageMakerAccountingDatabaseEvents/",
            Self::HungJobs => "SageMakerHangJobDetectionEvents/",
        }
    }

    pub fn of(self, group: &GroupName, instance: &InstanceId) -> String {
        format!("{}{group}/{instance}", self.prefix())
    }

    /// The group and instance in a stream's name.
    pub fn writer(self, stream: &str) -> Option<(GroupName, InstanceId)> {
        let (group, instance) = stream.strip_prefix(self.prefix())?.split_once('/')?;
        // Any job may be able to create a stream, and these names end up in summaries and commands.
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        (is_name(group) && is_name(instance)).then(|| (group.into(), instance.into()))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LogSearch {
    pub streams: Streams,
    pub start: Timestamp,
    /// If there are any, the server keeps only the events that have one.
    pub phrases: &'static [&'static str],
    /// For a search that may be cut short.
    pub newest_first: bool,
}

#[derive(Clone, Debug)]
pub struct LogEvent {
    pub id: String,
    pub stream: String,
    pub time: Timestamp,
    pub message: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_are_taken_from_a_stream() {
        let writer = |stream| Streams::Lifecycle.writer(stream);
        assert_eq!(writer("LifecycleConfig/gpu/i-1"), Some(("gpu".into(), "i-1".into())));
        for stream in ["LifecycleConfig/gpu/$(id)", "LifecycleConfig//i-1", "Other/gpu/i-1"] {
            assert_eq!(writer(stream), None, "{stream}");
        }
    }
}
