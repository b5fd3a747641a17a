//! SageMaker, CloudWatch Logs, EC2 and SNS through the AWS SDK.
//!
//! This is the only crate that names the SDK. It turns its types into ours and decides nothing.
//! Its calls are tested in the binary, where `sim` and moto stand at the other end of the HTTP.

mod clients;
mod fault;
mod group;
mod logs;
mod offerings;
mod pace;
mod paging;
mod recover;
mod sagemaker;
mod vpc;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use headwarden_model::hyperpod::{
    Adapters, Call, Capacity, Cloud, Cluster, ClusterEvent, ClusterRef, Instance, InstanceType,
    ListedCluster, LogEvent, LogSearch, Page, Remedy, RouteTable, S3Endpoint, SecurityGroup,
    SnsTopic, Subnet, TrainingPlan,
};
use headwarden_model::{
    Captured, Fault, FaultKind, InstanceId, SecurityGroupId, SubnetId, VpcId, ZoneId,
};
use jiff::Timestamp;
use tokio::sync::Mutex;

pub use clients::Access;
use clients::Clients;

type Result<T> = std::result::Result<T, Fault>;

pub struct Aws {
    access: Access,
    /// Made on first use, so that a cluster outside AWS never looks for credentials.
    by_region: Mutex<BTreeMap<String, Arc<Clients>>>,
}

impl Aws {
    pub fn new(access: Access) -> Self {
        Self { access, by_region: Mutex::default() }
    }

    async fn clients(&self, region: Option<&str>) -> Result<Arc<Clients>> {
        let mut by_region = self.by_region.lock().await;
        if let Some(clients) = region.and_then(|region| by_region.get(region)) {
            return Ok(clients.clone());
        }
        let clients = Clients::new(&self.access, region).await?;
        Ok(by_region.entry(clients.region.clone()).or_insert(clients.into()).clone())
    }

    async fn at(&self, region: &str) -> Result<Arc<Clients>> {
        self.clients(Some(region)).await
    }
}

#[async_trait]
impl Cloud for Aws {
    async fn region(&self, chosen: Option<&str>) -> Result<String> {
        Ok(self.clients(chosen).await?.region.clone())
    }

    async fn clusters(&self, region: &str) -> Result<Vec<ListedCluster>> {
        self.at(region).await?.clusters().await
    }

    fn instance_types(&self) -> &'static [&'static str] {
        aws_sdk_sagemaker::types::ClusterInstanceType::values()
    }

    async fn cluster(&self, region: &str, name: &str) -> Result<(ClusterRef, Cluster)> {
        self.at(region).await?.cluster(name).await
    }

    async fn instances(
        &self,
        cluster: &ClusterRef,
        with_unlaunched: bool,
    ) -> Result<Vec<Instance>> {
        self.at(&cluster.region).await?.instances(&cluster.name, with_unlaunched).await
    }

    async fn zone_of(&self, cluster: &ClusterRef, instance: &InstanceId) -> Result<Option<ZoneId>> {
        self.at(&cluster.region).await?.zone_of(&cluster.name, instance).await
    }

    async fn cluster_events(
        &self,
        cluster: &ClusterRef,
        since: Timestamp,
        token: Option<&str>,
    ) -> Result<Page<ClusterEvent>> {
        self.at(&cluster.region).await?.events(&cluster.name, since, token).await
    }

    async fn event_reason(&self, cluster: &ClusterRef, id: &str) -> Result<Option<Captured>> {
        self.at(&cluster.region).await?.event_reason(&cluster.name, id).await
    }

    async fn training_plan(&self, region: &str, arn: &str) -> Result<TrainingPlan> {
        self.at(region).await?.training_plan(arn).await
    }

    async fn search_logs(
        &self,
        cluster: &ClusterRef,
        search: &LogSearch,
        token: Option<&str>,
    ) -> Result<Page<LogEvent>> {
        self.at(&cluster.region).await?.search_logs(&cluster.log_group(), search, token).await
    }

    async fn stream_tail(
        &self,
        cluster: &ClusterRef,
        stream: &str,
        events: u32,
        token: Option<&str>,
    ) -> Result<Option<Page<String>>> {
        let clients = self.at(&cluster.region).await?;
        clients.stream_tail(&cluster.log_group(), stream, events, token).await
    }

    async fn capacity(&self, region: &str, instance_type: &InstanceType) -> Result<Capacity> {
        self.at(region).await?.capacity(instance_type).await
    }

    async fn adapters(
        &self,
        region: &str,
        instance_type: &InstanceType,
    ) -> Result<Option<Adapters>> {
        self.at(region).await?.adapters(instance_type).await
    }

    async fn subnets(&self, region: &str, ids: &[SubnetId]) -> Result<Vec<Subnet>> {
        self.at(region).await?.subnets(vpc::filter("subnet-id", ids)).await
    }

    async fn subnets_in(&self, region: &str, vpcs: &[VpcId]) -> Result<Vec<Subnet>> {
        self.at(region).await?.subnets(vpc::filter("vpc-id", vpcs)).await
    }

    async fn route_tables(&self, region: &str, vpcs: &[VpcId]) -> Result<Vec<RouteTable>> {
        self.at(region).await?.route_tables(vpcs).await
    }

    async fn s3_endpoints(&self, region: &str, vpcs: &[VpcId]) -> Result<Vec<S3Endpoint>> {
        self.at(region).await?.s3_endpoints(vpcs).await
    }

    async fn security_groups(
        &self,
        region: &str,
        ids: &[SecurityGroupId],
    ) -> Result<Vec<SecurityGroup>> {
        self.at(region).await?.security_groups(ids).await
    }

    async fn recover(
        &self,
        cluster: &ClusterRef,
        remedy: Remedy,
        instances: &[InstanceId],
    ) -> Result<BTreeMap<InstanceId, String>> {
        self.at(&cluster.region).await?.recover(&cluster.name, remedy, instances).await
    }

    async fn publish(&self, topic: &SnsTopic, subject: &str, message: &str) -> Result<()> {
        let clients = self.at(&topic.region).await?;
        let request = clients.sns.publish().topic_arn(&topic.arn).subject(subject).message(message);
        clients.send(Call::Publish, request.send()).await.map(drop)
    }
}

/// Takes "there is no such thing" for an answer.
fn if_it_exists<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Err(fault) if fault.kind == FaultKind::Missing => Ok(None),
        reply => reply.map(Some),
    }
}

fn count(count: Option<i32>) -> Option<u32> {
    count?.try_into().ok()
}

/// AWS gives an empty string as often as none.
fn filled(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}
