//! What the simulated account holds. A test changes it while the product reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{CONTROLLERS, GROUP, instance_id};

#[derive(Debug)]
pub struct AccountState {
    pub status: &'static str,
    pub failure_message: String,
    pub is_continuous: bool,
    pub is_eks: bool,
    pub recovers: bool,
    /// The cluster's. With none, it has no VpcConfig.
    pub subnets: Vec<&'static str>,
    /// Where HyperPod has put the instances.
    pub zone: &'static str,
    /// The worker group's TargetCount. Its CurrentCount follows from `instances`.
    pub target: usize,
    pub min_count: Option<usize>,
    pub instance_type: &'static str,
    /// The status and zone of the worker group's training plan.
    pub plan: Option<(&'static str, &'static str)>,
    /// Fields that DescribeCluster adds to the cluster and to its worker group, and DescribeTrainingPlan to the plan.
    pub more_of_cluster: Value,
    pub more_of_group: Value,
    pub more_of_plan: Value,
    pub instances: Vec<Instance>,
    pub events: Vec<ClusterEvent>,
    pub logs: Vec<LogEvent>,
    pub vpc: Vpc,
    /// The instances that the batch APIs have accepted, as often as they did.
    pub recovering: Vec<String>,
    /// The error code with which they turn an instance down.
    pub refusals: BTreeMap<String, &'static str>,

    /// The most items in one page, whatever the caller asks for.
    pub page_size: usize,
    pub latency: Duration,
    /// By operation, such as `DescribeCluster`, or `*` for all.
    pub mischief: BTreeMap<&'static str, Mischief>,
    /// When each operation was called.
    pub calls: BTreeMap<String, Vec<Instant>>,
    /// If set, it gathers each different request and its reply, as a line of JSON.
    pub transcript: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub group: &'static str,
    pub status: &'static str,
    pub message: &'static str,
    pub launched: Timestamp,
}

#[derive(Clone, Debug)]
pub struct ClusterEvent {
    pub time: Timestamp,
    pub instance: Option<String>,
    pub description: String,
    /// What DescribeClusterEvent adds.
    pub failure_message: Option<String>,
}

#[derive(Clone, Debug)]
pub struct LogEvent {
    pub id: usize,
    pub stream: String,
    pub time: Timestamp,
    pub message: String,
}

/// One VPC, with one security group.
#[derive(Clone, Debug)]
pub struct Vpc {
    pub subnets: Vec<Subnet>,
    /// The main route table, which has no NAT gateway, has an endpoint for S3.
    pub has_s3_endpoint: bool,
    pub lets_itself_in: bool,
    pub lets_itself_out: bool,
    pub lets_all_out: bool,
}

#[derive(Clone, Debug)]
pub struct Subnet {
    pub id: &'static str,
    pub zone: &'static str,
    pub free: u32,
    /// Otherwise it has the main route table, which leads to an internet gateway.
    pub has_nat: bool,
    pub state: &'static str,
}

/// A way in which AWS is known to answer badly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mischief {
    Deny,
    /// The caller's credentials have expired.
    Expire,
    Throttle,
    Hang,
    /// An empty page, with a token, before each page that has items.
    EmptyPages,
    /// The first page, with the same token, for ever.
    RepeatToken,
    /// A successful reply with no fields.
    Nothing,
}

impl Instance {
    /// The worker with this number, or with 0 the controller, launched a week ago.
    pub fn running(node: usize) -> Self {
        Self {
            id: instance_id(node),
            group: if node == 0 { CONTROLLERS } else { GROUP },
            status: "Running",
            message: "",
            launched: minutes_ago(7 * 24 * 60),
        }
    }

    pub fn failed(node: usize, message: &'static str) -> Self {
        Self { status: "Failure", message, launched: minutes_ago(10), ..Self::running(node) }
    }
}

pub fn minutes_ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

impl AccountState {
    /// A cluster in service with this many workers, in a zone that offers their type.
    pub(super) fn new(workers: usize) -> Self {
        let subnet =
            |id, zone, free, has_nat| Subnet { id, zone, free, has_nat, state: "available" };
        let subnets = vec![
            subnet("subnet-0a1", "usw2-az1", 4000, true),
            subnet("subnet-0a2", "usw2-az2", 200, true),
            subnet("subnet-0b2", "usw2-az2", 60_000, false),
            subnet("subnet-0a3", "usw2-az3", 8000, true),
            subnet("subnet-0a4", "usw2-az4", 4000, true),
        ];
        Self {
            status: "InService",
            failure_message: String::new(),
            is_continuous: false,
            is_eks: false,
            recovers: true,
            subnets: vec!["subnet-0a1"],
            zone: "usw2-az1",
            target: workers,
            min_count: None,
            instance_type: "ml.g5.12xlarge",
            plan: None,
            more_of_cluster: Value::Null,
            more_of_group: Value::Null,
            more_of_plan: Value::Null,
            instances: (1..=workers).map(Instance::running).collect(),
            events: Vec::new(),
            logs: Vec::new(),
            vpc: Vpc {
                subnets,
                has_s3_endpoint: false,
                lets_itself_in: true,
                lets_itself_out: true,
                lets_all_out: true,
            },
            recovering: Vec::new(),
            refusals: BTreeMap::new(),
            page_size: usize::MAX,
            latency: Duration::ZERO,
            mischief: BTreeMap::new(),
            calls: BTreeMap::new(),
            transcript: None,
        }
    }

    /// Puts the cluster in usw2-az4, which lacks g5.12xlarge.
    pub fn move_to_bare_zone(&mut self) {
        (self.subnets, self.zone) = (vec!["subnet-0a4"], "usw2-az4");
    }

    pub fn report(&mut self, status: &'static str, target: usize, message: &str) {
        (self.status, self.target, self.failure_message) = (status, target, message.to_owned());
    }

    /// Adds a line to a node's lifecycle stream. `time` may be long past, as for a late write.
    pub fn log(&mut self, node: usize, time: Timestamp, message: &str) {
        let Instance { id, group, .. } = Instance::running(node);
        self.log_to(&format!("LifecycleConfig/{group}/{id}"), time, message);
    }

    pub fn log_to(&mut self, stream: &str, time: Timestamp, message: &str) {
        let (stream, message) = (stream.to_owned(), message.to_owned());
        self.logs.push(LogEvent { id: self.logs.len(), stream, time, message });
    }

    /// Adds an event of the worker group.
    pub fn event(
        &mut self,
        time: Timestamp,
        node: Option<usize>,
        description: &str,
        failure: Option<&str>,
    ) {
        self.events.push(ClusterEvent {
            time,
            instance: node.map(instance_id),
            description: description.to_owned(),
            failure_message: failure.map(str::to_owned),
        });
    }

    pub fn count(&self, operation: &str) -> usize {
        self.calls.get(operation).map_or(0, Vec::len)
    }

    /// The most calls of an operation that arrived within any one second.
    pub fn peak_rate(&self, operation: &str) -> usize {
        let times = self.calls.get(operation).map_or(&[][..], Vec::as_slice);
        let within = |from: usize| {
            times[from..].partition_point(|at| *at - times[from] < Duration::from_secs(1))
        };
        (0..times.len()).map(within).max().unwrap_or(0)
    }
}
