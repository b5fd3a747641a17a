//! HyperPod's deep health check, which goes further than our own tests and takes hours.

use std::collections::BTreeMap;

use headwarden_model::NodeName;
use headwarden_model::world::World;
use serde_json::json;

use crate::words::shell_word;

/// The command for the first few of these nodes, if they are HyperPod's. More would not fit on a screen.
pub fn command<'a>(world: &World, nodes: impl IntoIterator<Item = &'a NodeName>) -> Option<String> {
    const MOST: usize = 16;
    let (cluster, mut groups) = (world.hyperpod()?, BTreeMap::<_, Vec<_>>::new());
    for member in world.members_of(nodes.into_iter().take(MOST)).into_values() {
        groups.entry(&member.group).or_default().push(&member.instance);
    }
    let configuration = |(group, instances): (_, Vec<_>)| {
        let checks = &["InstanceStress", "InstanceConnectivity"][..instances.len().min(2)];
        json!({ "InstanceGroupName": group, "InstanceIds": instances, "DeepHealthChecks": checks })
    };
    let configurations =
        Some(Vec::from_iter(groups.into_iter().map(configuration))).filter(|it| !it.is_empty())?;
    Some(format!(
        "aws sagemaker start-cluster-health-check --region {} --cluster-name {} --deep-health-check-configurations '{}'",
        cluster.region,
        shell_word(&cluster.name),
        json!(configurations).to_string().replace('\'', "")
    ))
}
