//! The two calls that change a cluster.

use std::collections::BTreeMap;

use aws_sdk_sagemaker::config::retry::RetryConfig;
use headwarden_model::hyperpod::{Call, Remedy};
use headwarden_model::{Fault, InstanceId};

use crate::{Clients, Result};

impl Clients {
    pub async fn recover(
        &self,
        cluster: &str,
        remedy: Remedy,
        instances: &[InstanceId],
    ) -> Result<BTreeMap<InstanceId, String>> {
        // Neither call has an idempotency token, so a retry could reboot a node twice.
        let once = aws_sdk_sagemaker::Config::builder().retry_config(RetryConfig::disabled());
        let ids = Some(instances.iter().map(ToString::to_string).collect());
        // The two replies are alike in all but their types.
        macro_rules! send {
            ($operation:ident, $call:expr) => {{
                let request = self.sagemaker.$operation().cluster_name(cluster).set_node_ids(ids);
                let output =
                    self.send($call, request.customize().config_override(once).send()).await?;
                let failed = output.failed().iter().filter_map(|failure| {
                    let code = failure.error_code().map_or("", |code| code.as_str());
                    Some((InstanceId::from(failure.node_id()?), code.to_owned()))
                });
                ($call, output.successful().to_vec(), BTreeMap::from_iter(failed))
            }};
        }
        let (call, accepted, failed) = match remedy {
            Remedy::Reboot => send!(batch_reboot_cluster_nodes, Call::BatchRebootClusterNodes),
            Remedy::Replace => send!(batch_replace_cluster_nodes, Call::BatchReplaceClusterNodes),
        };
        match instances
            .iter()
            .find(|id| !failed.contains_key(*id) && !accepted.contains(&id.to_string()))
        {
            Some(id) => Err(Fault::unreachable(format!("{call} says nothing of {id}"))),
            None => Ok(failed),
        }
    }
}
