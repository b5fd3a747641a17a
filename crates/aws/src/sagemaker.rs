use aws_sdk_sagemaker::Client;
use aws_sdk_sagemaker::types::{ClusterInstanceGroupDetails, ClusterNodeSummary};
use headwarden_model::{Captured, Cluster, Fault, Group, Instance};

use crate::fault::describe;
use crate::paging;

pub async fn cluster(client: &Client, name: &str) -> Result<Cluster, Fault> {
    const ACTION: &str = "sagemaker:DescribeCluster";
    let output = client
        .describe_cluster()
        .cluster_name(name)
        .send()
        .await
        .map_err(|error| describe(ACTION, &error))?;
    // The SDK fills in what a reply lacks, so `{}` would pass for a cluster with no groups.
    let status =
        output.cluster_status().filter(|_| output.cluster_arn().is_some_and(|arn| !arn.is_empty()));
    let status =
        status.ok_or_else(|| Fault::unreachable(format!("{ACTION} answered without a cluster")))?;
    Ok(Cluster {
        status: status.as_str().into(),
        failure_message: text(output.failure_message()),
        groups: output.instance_groups().iter().filter_map(group).collect(),
    })
}

fn group(group: &ClusterInstanceGroupDetails) -> Option<Group> {
    let count = |count: Option<i32>| count.and_then(|count| count.try_into().ok()).unwrap_or(0);
    Some(Group {
        name: group.instance_group_name()?.into(),
        instance_type: group.instance_type().and_then(|name| name.as_str().parse().ok()),
        current: count(group.current_count()),
        target: count(group.target_count()),
        has_training_plan: group.training_plan_arn().is_some_and(|arn| !arn.is_empty()),
    })
}

pub async fn instances(client: &Client, name: &str) -> Result<Vec<Instance>, Fault> {
    const ACTION: &str = "sagemaker:ListClusterNodes";
    paging::collect(ACTION, |token| async move {
        let request =
            client.list_cluster_nodes().cluster_name(name).max_results(100).set_next_token(token);
        let output = request.send().await.map_err(|error| describe(ACTION, &error))?;
        Ok((
            output.cluster_node_summaries().iter().filter_map(instance).collect(),
            output.next_token,
        ))
    })
    .await
}

fn instance(node: &ClusterNodeSummary) -> Option<Instance> {
    let status = node.instance_status();
    Some(Instance {
        id: node.instance_id().filter(|id| !id.is_empty())?.into(),
        group: node.instance_group_name().unwrap_or_default().into(),
        instance_type: node.instance_type().and_then(|name| name.as_str().parse().ok()),
        status: status
            .and_then(|status| status.status())
            .map_or("Unknown", |status| status.as_str())
            .into(),
        message: text(status.and_then(|status| status.message())),
    })
}

fn text(message: Option<&str>) -> Option<Captured> {
    message.filter(|message| !message.trim().is_empty()).map(Captured::new)
}
