//! A HyperPod cluster as SageMaker describes it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{InstanceType, VpcConfig};
use crate::diagnosis::Finding;
use crate::{Captured, Fault, GroupName, InstanceId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterRef {
    pub name: String,
    /// The end of the ARN. A cluster that is created again under its old name has a new one.
    pub id: String,
    pub region: String,
    pub account: String,
    /// `aws`, except in China, GovCloud and the sovereign regions.
    pub partition: String,
}

impl ClusterRef {
    pub fn new(name: &str, arn: &str) -> Option<Self> {
        match arn.trim().split([':', '/']).collect::<Vec<_>>()[..] {
            ["arn", partition, "sagemaker", region, account, "cluster", id]
                if !region.is_empty() && !id.is_empty() =>
            {
                let [name, id, region, account, partition] =
                    [name, id, region, account, partition].map(str::to_owned);
                Some(Self { name, id, region, account, partition })
            }
            _ => None,
        }
    }

    pub fn arn(&self) -> String {
        let Self { id, region, account, partition, .. } = self;
        format!("arn:{partition}:sagemaker:{region}:{account}:cluster/{id}")
    }

    /// Whether a user who gave this name or ARN meant this cluster.
    pub fn answers_to(&self, given: &str) -> bool {
        self.name == given || self.arn() == given
    }

    pub fn log_group(&self) -> String {
        format!("/aws/sagemaker/Clusters/{}/{}", self.name, self.id)
    }

    /// What Session Manager calls one of its instances.
    pub fn ssm_target(&self, group: &GroupName, instance: &InstanceId) -> String {
        format!("sagemaker-cluster:{}_{group}-{instance}", self.id)
    }

    /// Where the CloudWatch console shows one of its streams.
    pub fn console_link(&self, stream: &str) -> String {
        let region = &self.region;
        let host = match self.partition.as_str() {
            "aws-cn" => "console.amazonaws.cn",
            "aws-us-gov" => "console.amazonaws-us-gov.com",
            "aws-eusc" => "console.amazonaws-eusc.eu",
            _ => "console.aws.amazon.com",
        };
        // The console escapes its fragment twice, with `$` for the outer `%`.
        let [group, stream] = [&self.log_group(), stream].map(|name| name.replace('/', "$252F"));
        format!(
            "https://{region}.{host}/cloudwatch/home?region={region}\
             #logsV2:log-groups/log-group/{group}/log-events/{stream}"
        )
    }
}

#[derive(Clone, Debug)]
pub struct ListedCluster {
    pub cluster: ClusterRef,
    pub status: ClusterStatus,
    pub created: Option<Timestamp>,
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
    #[serde(default)]
    pub setup: ClusterSetup,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterSetup {
    pub created: Option<Timestamp>,
    /// Without one, the cluster runs in a network of SageMaker's own.
    pub vpc: Option<VpcConfig>,
    pub is_eks: bool,
    /// It scales while `InService`, and has events.
    pub is_continuous: bool,
    /// `NodeRecovery` is `None`, so HyperPod only reports a faulty node.
    pub recovery_is_off: bool,
    /// Its `SlurmConfigStrategy`: `Managed`, `Overwrite` or `Merge`.
    pub config_strategy: Option<String>,
}

impl Cluster {
    pub fn group(&self, name: &GroupName) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == *name)
    }

    /// A cluster with continuous provisioning stays `InService` meanwhile.
    pub fn is_being_patched(&self) -> bool {
        self.status == ClusterStatus::SystemUpdating
            || self.groups.iter().any(|it| it.setup.is_being_patched)
    }

    /// The groups whose nodes HyperPod is adding or removing, whatever the cluster's status.
    pub fn scaling_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| {
            group.state == GroupState::Changing
                || (self.setup.is_continuous && group.current != group.target)
        })
    }

    pub fn short_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| group.is_short())
    }

    pub fn vpc_of<'a>(&'a self, group: &'a Group) -> Option<&'a VpcConfig> {
        group.setup.vpc.as_ref().or(self.setup.vpc.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: GroupName,
    /// A flexible group has none.
    pub instance_type: Option<InstanceType>,
    pub current: u32,
    pub target: u32,
    #[serde(default)]
    pub state: GroupState,
    #[serde(default)]
    pub setup: GroupSetup,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupState {
    #[default]
    Steady,
    Changing,
    /// SageMaker calls it `Degraded` or `Failed`.
    Unwell,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupSetup {
    /// SageMaker rolls back a group that stays below this for three hours.
    pub least: u32,
    /// `Controller`, `Login` or `Compute`, unless provisioning_parameters.json gives the roles.
    pub node_type: Option<String>,
    /// The types that a flexible group may use.
    pub flexible_types: Vec<InstanceType>,
    pub role: Option<String>,
    pub scripts: Option<Scripts>,
    pub training_plan: Option<String>,
    pub training_plan_status: Option<String>,
    /// When its training plan takes its instances away. Only a watch of the cluster looks that up.
    pub plan_ends_at: Option<Timestamp>,
    /// The partitions that its `SlurmConfig` names.
    pub partitions: Vec<String>,
    pub is_being_patched: bool,
    /// The next date of its `AutoPatchConfig`.
    pub patch_date: Option<Timestamp>,
    /// The cron expression of its `ScheduledUpdateConfig`.
    pub patch_schedule: Option<String>,
    /// Its `ImageVersionStatus`, such as `EndOfLife`.
    pub image_status: Option<String>,
    /// Its `OverrideVpcConfig`.
    pub vpc: Option<VpcConfig>,
    pub is_efa_only: bool,
    /// Its `SoftwareUpdateStatus`, if its last patching did not succeed.
    pub failed_patching: Option<String>,
    /// What else a copy of the group would need, in the words of UpdateCluster.
    pub rest: serde_json::Map<String, serde_json::Value>,
}

/// A group's `LifeCycleConfig`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Scripts {
    pub source_s3_uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_create: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_init_complete: Option<String>,
}

impl Scripts {
    pub fn entry(&self) -> Option<&str> {
        self.on_create.as_deref().or(self.on_init_complete.as_deref())
    }
}

impl Group {
    pub fn is_short(&self) -> bool {
        self.current < self.target
    }

    pub fn types(&self) -> impl Iterator<Item = &InstanceType> {
        self.instance_type.iter().chain(&self.setup.flexible_types)
    }

    /// The API gives no roles where provisioning_parameters.json does, and the name must tell.
    pub fn is_controller(&self) -> bool {
        let name = self.name.as_ref().to_lowercase();
        let is_named_so =
            || ["controller", "head", "master"].iter().any(|word| name.contains(word));
        self.setup.node_type.as_ref().map_or_else(is_named_so, |role| role == "Controller")
    }
}

/// The cluster with what only watching it can tell, since a FailureMessage has no date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterWatch {
    pub cluster: Cluster,
    /// When a group's size or target last changed, or else when we first looked.
    pub resized_at: Timestamp,
    #[serde(default)]
    pub was_seen_resizing: bool,
    /// The failure that still stands, as opposed to a message left over from an old one.
    pub failure: Option<ClusterFailure>,
    /// That old one.
    #[serde(skip)]
    pub leftover: Option<ClusterFailure>,
    /// Why the end of a group's training plan cannot be read.
    #[serde(skip)]
    pub plan_fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterFailure {
    pub finding: Finding,
    /// The groups that were short, as they were before a rollback lowered their targets.
    pub wanted: Vec<Group>,
    /// A new operation has begun since; if it ends well, this failure is over.
    pub retried: bool,
    /// We did not see it happen: the message was there, and so was a group that is short.
    #[serde(default)]
    pub is_presumed: bool,
    /// Unknown if it can be of any age.
    #[serde(default)]
    pub seen_at: Option<Timestamp>,
}

#[derive(
    Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
pub enum InstanceStatus {
    Running,
    Failure,
    Pending,
    ShuttingDown,
    DeepHealthCheckInProgress,
    #[strum(default)]
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// The node's logical id, while it has no instance.
    pub id: InstanceId,
    pub group: GroupName,
    pub instance_type: Option<InstanceType>,
    pub status: InstanceStatus,
    pub message: Option<Captured>,
    #[serde(default)]
    pub launched: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub instances: BTreeMap<InstanceId, Instance>,
    /// Why each instance that failed did, by its status message.
    pub failures: BTreeMap<InstanceId, Finding>,
}

impl Fleet {
    pub fn of(instances: impl IntoIterator<Item = Instance>) -> Self {
        let instances = instances.into_iter().map(|it| (it.id.clone(), it)).collect();
        Self { instances, failures: BTreeMap::new() }
    }

    pub fn members(&self, group: &GroupName) -> impl Iterator<Item = &Instance> {
        self.instances.values().filter(move |instance| instance.group == *group)
    }

    /// A running instance in the group's zone. The groups with no subnets of their own share one.
    pub fn witness(&self, cluster: &Cluster, group: &Group) -> Option<&InstanceId> {
        let is_beside = |other: &&Group| {
            other.name == group.name || (other.setup.vpc.is_none() && group.setup.vpc.is_none())
        };
        let mut near =
            cluster.groups.iter().filter(is_beside).flat_map(|other| self.members(&other.name));
        near.find(|it| it.status == InstanceStatus::Running).map(|it| &it.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_to_the_console_of_the_clusters_partition() {
        let link = |arn| ClusterRef::new("ml", arn).unwrap().console_link("LifecycleConfig/g/i-1");
        assert_eq!(
            link("arn:aws:sagemaker:us-west-2:1:cluster/abcd"),
            "https://us-west-2.console.aws.amazon.com/cloudwatch/home?region=us-west-2#logsV2:log-groups\
             /log-group/$252Faws$252Fsagemaker$252FClusters$252Fml$252Fabcd/log-events/LifecycleConfig$252Fg$252Fi-1"
        );
        assert!(
            link("arn:aws-cn:sagemaker:cn-north-1:1:cluster/abcd")
                .starts_with("https://cn-north-1.console.amazonaws.cn/")
        );
    }
}
