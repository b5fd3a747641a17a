//! The IAM policy that allows exactly the calls that headwarden makes.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::VariantArray;
use headwarden_model::hyperpod::{Call, ClusterRef, SnsTopic};
use serde::Serialize;
use serde_json::{Value, json};

const REPAIRS: &str = "RepairNodes";
const ROLE: &str = "The execution role of the instance group of the head node";

pub const REPAIR_WARNING: &str = "HyperPod's stock template gives all instance groups one role, and any job can use its node's role. \
    With this policy on a shared role, every job could reboot any node, or replace it and so erase its disks. \
    Attach it only to a role that the controller's group has to itself, on a head node where users cannot log in.";

#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Policy {
    version: &'static str,
    statement: Vec<Statement>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Statement {
    sid: String,
    effect: &'static str,
    action: Vec<String>,
    resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<Value>,
}

impl Policy {
    /// A template that attaches it to the role that its parameter names.
    pub fn cloudformation(&self) -> Value {
        json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Description": "What headwarden calls. Made by: headwarden iam-policy --format cloudformation",
            "Parameters": { "RoleName": { "Type": "String", "Description": ROLE } },
            "Resources": { "Headwarden": {
                "Type": "AWS::IAM::Policy",
                "Properties": { "PolicyName": "headwarden", "Roles": [{ "Ref": "RoleName" }], "PolicyDocument": self },
            } },
        })
    }

    pub fn terraform(&self) -> String {
        let document = format!("{:#}", json!(self)).replace('\n', "\n  ");
        format!(
            "# Made by: headwarden iam-policy --format terraform\n\
             variable \"headwarden_role_name\" {{\n  type        = string\n  description = \"{ROLE}\"\n}}\n\n\
             resource \"aws_iam_role_policy\" \"headwarden\" {{\n  name = \"headwarden\"\n  role = var.headwarden_role_name\n  \
             policy = jsonencode({document})\n}}\n"
        )
    }
}

/// What stands in for a cluster that is not known, or does not exist yet.
pub fn any_cluster(name: Option<&str>, region: Option<&str>) -> ClusterRef {
    let [name, region, any] = [name, region, None].map(|part| part.unwrap_or("*").to_owned());
    let partitions =
        [("*", "*"), ("cn-", "aws-cn"), ("eusc-", "aws-eusc"), ("us-gov-", "aws-us-gov")];
    let partition =
        partitions.iter().find(|(start, _)| region.starts_with(start)).map_or("aws", |it| it.1);
    ClusterRef { name, region, partition: partition.to_owned(), id: any.clone(), account: any }
}

/// `topics` are those that notices are sent to.
pub fn policy(cluster: &ClusterRef, topics: &[SnsTopic], with_repairs: bool) -> Policy {
    let allow = |sid, resource, action| Statement {
        sid,
        effect: "Allow",
        action,
        resource,
        condition: None,
    };
    let mut actions = BTreeMap::<_, Vec<String>>::new();
    for call in Call::VARIANTS {
        if let Some(scope) =
            scope(*call, cluster).filter(|(sid, _)| with_repairs || *sid != REPAIRS)
        {
            actions.entry(scope).or_default().push(call.to_string());
        }
    }
    let calls = actions
        .into_iter()
        .map(|((sid, resource), action)| allow(sid.to_owned(), resource, action));
    let notices = (1..).zip(topics).map(|(number, topic)| {
        allow(format!("Notify{number}"), topic.arn.clone(), vec![Call::Publish.to_string()])
    });
    // A topic may be encrypted, and whoever publishes to it then uses its key.
    let keys = (!topics.is_empty()).then(|| {
        let services =
            BTreeSet::from_iter(topics.iter().map(|it| format!("sns.{}.amazonaws.com", it.region)));
        let actions = ["kms:Decrypt", "kms:GenerateDataKey*"].map(str::to_owned);
        let condition = Some(json!({ "StringEquals": { "kms:ViaService": services } }));
        Statement {
            condition,
            ..allow("EncryptNotices".to_owned(), "*".to_owned(), actions.into())
        }
    });
    Policy { version: "2012-10-17", statement: calls.chain(notices).chain(keys).collect() }
}

/// The statement that a call belongs in, and the narrowest resource that IAM takes for it.
fn scope(call: Call, cluster: &ClusterRef) -> Option<(&'static str, String)> {
    use Call::*;
    let ClusterRef { partition, region, account, .. } = cluster;
    let arn =
        |service, resource| format!("arn:{partition}:{service}:{region}:{account}:{resource}");
    Some(match call {
        Publish => return None,
        BatchRebootClusterNodes | BatchReplaceClusterNodes => (REPAIRS, cluster.arn()),
        DescribeCluster | DescribeClusterEvent | DescribeClusterNode | ListClusterEvents
        | ListClusterNodes => ("ReadCluster", cluster.arn()),
        FilterLogEvents | GetLogEvents => {
            ("ReadClusterLogs", arn("logs", format!("log-group:{}:*", cluster.log_group())))
        }
        DescribeTrainingPlan => {
            ("ReadTrainingPlans", arn("sagemaker", "training-plan/*".to_owned()))
        }
        ListClusters => ("ListClusters", "*".to_owned()),
        DescribeAvailabilityZones
        | DescribeInstanceTypeOfferings
        | DescribeInstanceTypes
        | DescribeRouteTables
        | DescribeSecurityGroups
        | DescribeSubnets
        | DescribeVpcEndpoints => ("ReadNetwork", "*".to_owned()),
    })
}
