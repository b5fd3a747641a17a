use serde_json::{Value, json};

use super::{AccountState, Mischief};
use crate::{CLUSTER, CLUSTER_ARN, GROUP};

/// Each zone's id and its name in this account, which are not in the same order.
const ZONES: [(&str, &str); 4] = [
    ("usw2-az2", "us-west-2a"),
    ("usw2-az1", "us-west-2b"),
    ("usw2-az3", "us-west-2c"),
    ("usw2-az4", "us-west-2d"),
];

/// The body of the reply, or an error code.
pub fn answer(
    state: &AccountState,
    operation: &str,
    request: &Value,
    mischief: Option<Mischief>,
) -> Result<String, &'static str> {
    let page =
        |items: Vec<Value>, token: &Value| page(items, token.as_str(), state.page_size, mischief);
    match operation {
        "DescribeCluster" | "ListClusterNodes" if request["ClusterName"] != CLUSTER => {
            Err("ResourceNotFound")
        }
        "DescribeCluster" => Ok(cluster(state).to_string()),
        "ListClusterNodes" => {
            let (items, next) = page(instances(state), &request["NextToken"]);
            Ok(json!({ "ClusterNodeSummaries": items, "NextToken": next }).to_string())
        }
        "FilterLogEvents"
            if state.logs.is_empty()
                || request["logGroupName"]
                    != format!("/aws/sagemaker/Clusters/{CLUSTER}/abcd1234efgh") =>
        {
            Err("ResourceNotFoundException")
        }
        "FilterLogEvents" => {
            let (items, next) = page(
                log_events(state, request["startTime"].as_i64().unwrap_or(0)),
                &request["nextToken"],
            );
            Ok(json!({ "events": items, "nextToken": next }).to_string())
        }
        "DescribeInstanceTypeOfferings" => {
            let zones =
                if request["Filter.1.Value.1"] == "g5.12xlarge" { &ZONES[..3] } else { &[] };
            let location = |(id, name): &(&str, &str)| {
                json!(if request["LocationType"] == "availability-zone-id" { id } else { name })
            };
            let (items, next) = page(zones.iter().map(location).collect(), &request["NextToken"]);
            let items: String = items
                .iter()
                .filter_map(Value::as_str)
                .map(|zone| format!("<item><location>{zone}</location></item>"))
                .collect();
            let next =
                next.map(|token| format!("<nextToken>{token}</nextToken>")).unwrap_or_default();
            Ok(format!(
                "<{operation}Response><instanceTypeOfferingSet>{items}</instanceTypeOfferingSet>{next}</{operation}Response>"
            ))
        }
        "DescribeAvailabilityZones" => {
            let zones = ZONES.iter().map(|(id, name)| (*id, *name, "availability-zone")).chain([(
                "usw2-lax1-az1",
                "us-west-2-lax-1a",
                "local-zone",
            )]);
            let items: String = zones
                .map(|(id, name, kind)| format!("<item><zoneId>{id}</zoneId><zoneName>{name}</zoneName><zoneType>{kind}</zoneType></item>"))
                .collect();
            Ok(format!(
                "<{operation}Response><availabilityZoneInfo>{items}</availabilityZoneInfo></{operation}Response>"
            ))
        }
        _ => Err("UnknownOperationException"),
    }
}

/// A token is the offset, behind an `e` where an empty page has already been given for it.
fn page(
    items: Vec<Value>,
    token: Option<&str>,
    size: usize,
    mischief: Option<Mischief>,
) -> (Vec<Value>, Option<String>) {
    let token = token.unwrap_or("0");
    let start = match mischief {
        Some(Mischief::EmptyPages) if !token.starts_with('e') => {
            return (Vec::new(), Some(format!("e{token}")));
        }
        Some(Mischief::RepeatToken) => 0,
        _ => token.trim_start_matches('e').parse().unwrap_or(0),
    };
    let next = (start + size < items.len()).then(|| (start + size).to_string());
    (items.into_iter().skip(start).take(size).collect(), next)
}

fn cluster(state: &AccountState) -> Value {
    json!({
        "ClusterArn": CLUSTER_ARN,
        "ClusterName": CLUSTER,
        "ClusterStatus": state.status,
        "FailureMessage": state.failure_message,
        "InstanceGroups": [
            { "InstanceGroupName": "controller-machine", "InstanceType": "ml.m5.2xlarge", "CurrentCount": 1, "TargetCount": 1 },
            {
                "InstanceGroupName": GROUP,
                "InstanceType": "ml.g5.12xlarge",
                "CurrentCount": state.instances.iter().filter(|instance| instance.status != "Failure").count(),
                "TargetCount": state.target,
            },
        ],
    })
}

fn instances(state: &AccountState) -> Vec<Value> {
    let summary = |instance: &super::Instance| {
        json!({
            "InstanceGroupName": GROUP,
            "InstanceId": instance.id,
            "InstanceType": "ml.g5.12xlarge",
            "InstanceStatus": { "Status": instance.status, "Message": instance.message },
        })
    };
    state.instances.iter().map(summary).collect()
}

/// Filtered and sorted by the writer's timestamp, as CloudWatch does.
fn log_events(state: &AccountState, start: i64) -> Vec<Value> {
    let mut events: Vec<_> =
        state.logs.iter().filter(|event| event.time.as_millisecond() >= start).collect();
    events.sort_by_key(|event| event.time.as_millisecond());
    let show = |event: &super::LogEvent| {
        json!({
            "eventId": event.id.to_string(),
            "logStreamName": format!("LifecycleConfig/{GROUP}/{}", event.instance),
            "timestamp": event.time.as_millisecond(),
            "message": event.message,
        })
    };
    events.into_iter().map(show).collect()
}
