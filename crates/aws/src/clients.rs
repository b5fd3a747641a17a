use std::error::Error;
use std::time::Duration;

use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_sagemaker::config::{Credentials, SharedCredentialsProvider};
use aws_sdk_sagemaker::error::{ProvideErrorMetadata, SdkError};
use headwarden_model::Fault;
use headwarden_model::hyperpod::Call;

use crate::fault::describe;
use crate::pace::Pace;

/// Where calls go, and as whom.
#[derive(Clone, Debug)]
pub enum Access {
    /// As for any AWS tool: the environment, a profile, the instance's role.
    Standard { profile: Option<String> },
    /// To this plain HTTP endpoint with made-up keys. Nothing of the user's is read, not even a proxy.
    Isolated { endpoint: String },
}

/// The services in one region.
pub struct Clients {
    pub region: String,
    pub sagemaker: aws_sdk_sagemaker::Client,
    pub logs: aws_sdk_cloudwatchlogs::Client,
    pub ec2: aws_sdk_ec2::Client,
    pub sns: aws_sdk_sns::Client,
    pace: Pace,
}

impl Clients {
    pub async fn new(access: &Access, region: Option<&str>) -> Result<Self, Fault> {
        let config = config(access, region.map(|region| Region::new(region.to_owned()))).await;
        let region = config.region().map(ToString::to_string).filter(|region| !region.is_empty());
        let region = region.ok_or_else(|| match access {
            Access::Standard { profile: Some(profile) } => Fault::off(format!(
                "the profile {profile:?} has no AWS region, or does not exist; pass --region or set AWS_REGION"
            )),
            _ => Fault::off("no AWS region is set; pass --region or set AWS_REGION"),
        })?;
        if !is_region(&region) {
            return Err(Fault::off(format!("{region:?} is not an AWS region, such as us-west-2")));
        }
        Ok(Self {
            region,
            sagemaker: aws_sdk_sagemaker::Client::new(&config),
            logs: aws_sdk_cloudwatchlogs::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            sns: aws_sdk_sns::Client::new(&config),
            pace: Pace::default(),
        })
    }

    /// Every request goes through here, to wait for its turn and to have its fault put in our words.
    pub async fn send<T, E, R>(
        &self,
        call: Call,
        request: impl Future<Output = Result<T, SdkError<E, R>>>,
    ) -> Result<T, Fault>
    where
        E: Error + ProvideErrorMetadata + 'static,
        R: std::fmt::Debug + 'static,
    {
        self.pace.turn(call, &self.region).await;
        // The SDK's futures are large, and would otherwise be part of every caller's.
        Box::pin(request).await.map_err(|error| describe(call, &self.region, &error))
    }
}

/// Tells a region from the usual slips: a zone's name, or a missing dash.
fn is_region(name: &str) -> bool {
    let is_word = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_lowercase());
    name.rsplit_once('-').is_some_and(|(place, number)| {
        place.contains('-') && place.split('-').all(is_word) && number.parse::<u8>().is_ok()
    })
}

async fn config(access: &Access, region: Option<Region>) -> SdkConfig {
    // By default the SDK waits for a SageMaker reply for ever.
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(Duration::from_secs(10))
        .operation_timeout(Duration::from_secs(30))
        .build();
    // The timeouts do its job. When the clock jumps forward during a call, it spins through every tenth of a second.
    let stalls = StalledStreamProtectionConfig::disabled();
    match access {
        Access::Standard { profile } => {
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .timeout_config(timeouts)
                .stalled_stream_protection(stalls);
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
            .stalled_stream_protection(stalls)
            .region(region)
            .endpoint_url(endpoint)
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                "none", "none", None, None, "made up",
            )))
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .build(),
    }
}
