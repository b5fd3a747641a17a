use std::sync::Arc;

use anyhow::{Result, anyhow};
use headwarden_aws::{Access, Aws};
use headwarden_cli::Global;
use headwarden_decide::capacity::advice;
use headwarden_host::{Layout, LocalHost, Processes};
use headwarden_model::{Cloud, Host, InstanceType};
use headwarden_sim::Account;
use headwarden_wire as wire;

pub async fn run(instance_type: &InstanceType, global: &Global) -> Result<()> {
    let capacity = if global.demo {
        let account = Account::start(0).await?;
        Aws::new(Access::Isolated { endpoint: account.endpoint().to_owned() })
            .capacity(Some("us-west-2"), instance_type)
            .await
    } else {
        let aws = Aws::new(Access::Standard { profile: global.aws.profile.clone() });
        aws.capacity(region(global).await.as_deref(), instance_type).await
    };
    let capacity = capacity.map_err(|fault| anyhow!("{}", fault.in_full()))?;
    let advice = advice(&capacity);
    headwarden_cli::print_capacity(&wire::Capacity::new(capacity, advice), global)
}

/// On a cluster's node its own region stands in for one that the user has not chosen.
async fn region(global: &Global) -> Option<String> {
    let is_chosen = ["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE"]
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    if global.aws.region.is_some() || global.aws.profile.is_some() || is_chosen {
        return global.aws.region.clone();
    }
    let resource_config = crate::serve::load_config(None).unwrap_or_default().paths.resource_config;
    let layout =
        Layout { resource_config, slurm_conf: Default::default(), units: Default::default() };
    LocalHost::new(layout, Arc::new(Processes))
        .inventory()
        .await
        .ok()
        .map(|inventory| inventory.cluster.region)
}
