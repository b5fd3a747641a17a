use jiff::Timestamp;
use serde_json::{Value, json};

use super::{AccountState, Answer, Call, ClusterEvent, Instance, ec2};
use crate::{
    CLUSTER, CLUSTER_ARN, CONTROLLERS, GROUP, PLAN_ARN, ROLE_ARN, SCRIPTS_URI, SECURITY_GROUP,
};

/// 2026-01-01.
const CREATED: i64 = 1_767_225_600;

pub(super) fn answer(state: &mut AccountState, call: &Call) -> Answer<Value> {
    let most = call.request["MaxResults"].as_u64().map_or(10, |most| most as usize);
    match call.operation {
        "ListClusters" => {
            let summary = |name, arn, status| json!({ "ClusterName": name, "ClusterArn": arn, "ClusterStatus": status, "CreationTime": CREATED });
            let other = "arn:aws:sagemaker:us-west-2:123456789012:cluster/zzzz9999zzzz";
            let all = [
                summary(CLUSTER, CLUSTER_ARN, state.status),
                summary("research", other, "InService"),
            ];
            let (items, next) = call.page(&all, "NextToken", most);
            Ok(json!({ "ClusterSummaries": items, "NextToken": next }))
        }
        "DescribeTrainingPlan" => {
            let is_named = call.text("TrainingPlanName") == PLAN_ARN.rsplit('/').next();
            let found = state.plan.filter(|_| is_named).ok_or("ResourceNotFound")?;
            Ok(with(plan(found), &state.more_of_plan))
        }
        _ if !matches!(call.text("ClusterName"), Some(CLUSTER | CLUSTER_ARN)) => {
            Err("ResourceNotFound")
        }
        "DescribeCluster" => Ok(with(cluster(state), &state.more_of_cluster)),
        "ListClusterNodes" => {
            let (items, next) = call.page(&state.instances, "NextToken", most);
            let items: Vec<_> = items.iter().map(|instance| node(state, instance)).collect();
            Ok(json!({ "ClusterNodeSummaries": items, "NextToken": next }))
        }
        "DescribeClusterNode" => {
            let instance = state.instances.iter().find(|it| call.text("NodeId") == Some(&it.id));
            let mut details = node(state, instance.ok_or("ResourceNotFound")?);
            details["Placement"] = json!({ "AvailabilityZoneId": state.zone, "AvailabilityZone": ec2::zone_name(state.zone) });
            Ok(json!({ "NodeDetails": details }))
        }
        "BatchRebootClusterNodes" | "BatchReplaceClusterNodes" => {
            let ids = call.request["NodeIds"]
                .as_array()
                .filter(|ids| (1..=25).contains(&ids.len()))
                .ok_or("ValidationException")?;
            let (refused, accepted): (Vec<_>, Vec<_>) = ids
                .iter()
                .filter_map(Value::as_str)
                .partition(|id| state.refusals.contains_key(*id));
            state.recovering.extend(accepted.iter().map(|&id| id.to_owned()));
            let failure = |id: &&str| json!({ "NodeId": id, "ErrorCode": state.refusals[*id], "Message": "simulated" });
            Ok(
                json!({ "Successful": accepted, "Failed": refused.iter().map(failure).collect::<Vec<_>>() }),
            )
        }
        _ if !state.is_continuous => Err("ValidationException"),
        "ListClusterEvents" => {
            let after = call.request["EventTimeAfter"].as_f64().unwrap_or(0.0);
            let mut all: Vec<_> = state
                .events
                .iter()
                .enumerate()
                .filter(|(_, it)| seconds(it.time) > after)
                .collect();
            all.sort_by_key(|(_, event)| std::cmp::Reverse(event.time));
            let (items, next) = call.page(&all, "NextToken", most);
            let items: Vec<_> = items.iter().map(|(number, it)| event(*number, it)).collect();
            Ok(json!({ "Events": items, "NextToken": next }))
        }
        "DescribeClusterEvent" => {
            let mut all = state.events.iter().enumerate();
            let (number, found) = all
                .find(|(number, _)| call.request["EventId"] == event_id(*number))
                .ok_or("ResourceNotFound")?;
            let mut details = event(number, found);
            let is_of_database = found.description.to_lowercase().contains("accounting database");
            let kind = if is_of_database { "DatabaseConfiguration" } else { "Instance" };
            details["EventDetails"] =
                json!({ "EventMetadata": { kind: { "FailureMessage": found.failure_message } } });
            Ok(json!({ "EventDetails": details }))
        }
        _ => Err("UnknownOperationException"),
    }
}

fn with(mut object: Value, more: &Value) -> Value {
    for (key, value) in more.as_object().into_iter().flatten() {
        object[key] = value.clone();
    }
    object
}

fn seconds(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1000.0
}

fn type_of(state: &AccountState, group: &str) -> &'static str {
    if group == GROUP { state.instance_type } else { "ml.m5.2xlarge" }
}

fn cluster(state: &AccountState) -> Value {
    let group = |name, current: usize, target: usize| {
        json!({
            "InstanceGroupName": name,
            "InstanceType": type_of(state, name),
            "CurrentCount": current,
            "TargetCount": target,
            "ExecutionRole": ROLE_ARN,
            "LifeCycleConfig": { "SourceS3Uri": SCRIPTS_URI, "OnCreate": "on_create.sh" },
            "ThreadsPerCore": 1,
            "InstanceStorageConfigs": [{ "EbsVolumeConfig": { "VolumeSizeInGB": 500 } }],
        })
    };
    let up = state.instances.iter().filter(|it| it.group == GROUP && it.status == "Running");
    let mut workers = group(GROUP, up.count(), state.target);
    workers["MinCount"] = json!(state.min_count);
    workers["TrainingPlanArn"] = json!(state.plan.map(|_| PLAN_ARN));
    workers["TrainingPlanStatus"] = json!(state.plan.map(|(status, _)| status));
    let vpc = json!({ "SecurityGroupIds": [SECURITY_GROUP], "Subnets": state.subnets });
    let eks = json!({ "Eks": { "ClusterArn": "arn:aws:eks:us-west-2:123456789012:cluster/ml" } });
    json!({
        "ClusterArn": CLUSTER_ARN,
        "ClusterName": CLUSTER,
        "ClusterStatus": state.status,
        "CreationTime": CREATED,
        "FailureMessage": state.failure_message,
        "InstanceGroups": [group(CONTROLLERS, usize::from(state.status != "Failed"), 1), with(workers, &state.more_of_group)],
        "VpcConfig": (!state.subnets.is_empty()).then_some(vpc),
        "Orchestrator": state.is_eks.then_some(eks),
        "NodeRecovery": if state.recovers { "Automatic" } else { "None" },
        "NodeProvisioningMode": state.is_continuous.then_some("Continuous"),
    })
}

fn node(state: &AccountState, instance: &Instance) -> Value {
    json!({
        "InstanceGroupName": instance.group,
        "InstanceId": instance.id,
        "InstanceType": type_of(state, instance.group),
        "LaunchTime": seconds(instance.launched),
        "InstanceStatus": { "Status": instance.status, "Message": instance.message },
    })
}

fn event_id(number: usize) -> String {
    format!("00000000-0000-4000-8000-{number:012x}")
}

fn event(number: usize, event: &ClusterEvent) -> Value {
    json!({
        "EventId": event_id(number),
        "ClusterArn": CLUSTER_ARN,
        "ClusterName": CLUSTER,
        "InstanceGroupName": GROUP,
        "InstanceId": event.instance,
        "ResourceType": "Instance",
        "EventTime": seconds(event.time),
        "Description": event.description,
        "EventLevel": if event.failure_message.is_some() { "Error" } else { "Info" },
    })
}

fn plan((status, zone): (&str, &str)) -> Value {
    json!({
        "TrainingPlanArn": PLAN_ARN,
        "TrainingPlanName": PLAN_ARN.rsplit('/').next(),
        "Status": status,
        "TotalInstanceCount": 16,
        "AvailableInstanceCount": 13,
        "ReservedCapacitySummaries": [{
            "ReservedCapacityArn": "arn:aws:sagemaker:us-west-2:123456789012:reserved-capacity/block-1",
            "InstanceType": "ml.p5.48xlarge",
            "TotalInstanceCount": 16,
            "Status": status,
            "AvailabilityZone": ec2::zone_name(zone),
        }],
    })
}
