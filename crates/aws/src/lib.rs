//! SageMaker, CloudWatch Logs and EC2 through the AWS SDK.
//!
//! This is the only crate that names the SDK. It turns its types into ours and decides nothing.
//! Its tests are the binary's, where `sim` and moto stand at the other end of the HTTP.

mod ec2;
mod fault;
mod logs;
mod paging;
mod sagemaker;

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_sagemaker::config::{Credentials, SharedCredentialsProvider};
use headwarden_model::{
    Capacity, Cloud, Cluster, ClusterRef, Fault, Instance, InstanceType, LogPage,
};
use jiff::Timestamp;
use tokio::sync::Mutex;

/// Where calls go, and as whom.
#[derive(Clone, Debug)]
pub enum Access {
    /// As for any AWS tool: the environment, a profile, the instance's role.
    Standard { profile: Option<String> },
    /// To this plain HTTP endpoint with made-up keys. Nothing of the user's is read, not even a proxy.
    Isolated { endpoint: String },
}

pub struct Aws {
    access: Access,
    /// Made on first use, so that a cluster outside AWS never looks for credentials.
    by_region: Mutex<BTreeMap<Option<String>, Clients>>,
}

#[derive(Clone)]
struct Clients {
    region: String,
    sagemaker: aws_sdk_sagemaker::Client,
    logs: aws_sdk_cloudwatchlogs::Client,
    ec2: aws_sdk_ec2::Client,
}

impl Aws {
    pub fn new(access: Access) -> Self {
        Self { access, by_region: Mutex::default() }
    }

    async fn clients(&self, region: Option<&str>) -> Result<Clients, Fault> {
        let (mut by_region, region) = (self.by_region.lock().await, region.map(str::to_owned));
        if let Some(clients) = by_region.get(&region) {
            return Ok(clients.clone());
        }
        let config = self.config(region.clone().map(Region::new)).await;
        let clients = Clients {
            region: config
                .region()
                .ok_or(Fault::off("no AWS region is set; pass --region or set AWS_REGION"))?
                .to_string(),
            sagemaker: aws_sdk_sagemaker::Client::new(&config),
            logs: aws_sdk_cloudwatchlogs::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
        };
        Ok(by_region.entry(region).or_insert(clients).clone())
    }

    async fn config(&self, region: Option<Region>) -> SdkConfig {
        // By default the SDK waits for a SageMaker reply for ever.
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(Duration::from_secs(10))
            .operation_timeout(Duration::from_secs(30))
            .build();
        match &self.access {
            Access::Standard { profile } => {
                let mut loader =
                    aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts);
                if let Some(region) = region {
                    loader = loader.region(region);
                }
                if let Some(profile) = profile {
                    loader = loader.profile_name(profile);
                }
                loader.load().await
            }
            Access::Isolated { endpoint } => SdkConfig::builder()
                .behavior_version(BehaviorVersion::latest())
                .timeout_config(timeouts)
                .region(region)
                .endpoint_url(endpoint)
                .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                    "none", "none", None, None, "made up",
                )))
                .http_client(aws_smithy_http_client::Builder::new().build_http())
                .build(),
        }
    }
}

#[async_trait]
impl Cloud for Aws {
    async fn cluster(&self, cluster: &ClusterRef) -> Result<Cluster, Fault> {
        sagemaker::cluster(&self.clients(Some(&cluster.region)).await?.sagemaker, &cluster.name)
            .await
    }

    async fn instances(&self, cluster: &ClusterRef) -> Result<Vec<Instance>, Fault> {
        sagemaker::instances(&self.clients(Some(&cluster.region)).await?.sagemaker, &cluster.name)
            .await
    }

    async fn lifecycle_logs(
        &self,
        cluster: &ClusterRef,
        start: Timestamp,
        token: Option<&str>,
    ) -> Result<LogPage, Fault> {
        logs::lifecycle_page(
            &self.clients(Some(&cluster.region)).await?.logs,
            cluster,
            start,
            token,
        )
        .await
    }

    async fn capacity(
        &self,
        region: Option<&str>,
        instance_type: &InstanceType,
    ) -> Result<Capacity, Fault> {
        let Clients { region, ec2, .. } = self.clients(region).await?;
        let zones = ec2::zones(&ec2, instance_type).await?;
        Ok(Capacity { instance_type: instance_type.clone(), region, zones })
    }
}
