//! Advice on capacity that is joined with the cluster's own subnets.

use headwarden_sim::story::NO_CAPACITY;
use headwarden_sim::{Mischief, ROLE_ARN};
use serde_json::{Value, json};

use crate::check::{CHECK, assert_says};
use crate::rig::{Rig, items, words};

const CAPACITY: &str = "capacity ml.g5.12xlarge --cluster ml-cluster --region us-west-2";

impl Rig {
    async fn rolling_back() -> Self {
        let rig = Self::new().await;
        rig.account.state().report("RollingBack", 8, NO_CAPACITY);
        rig
    }

    async fn only_incident(&self) -> Value {
        let status = self.json(CHECK).await;
        assert_eq!(items(&status["incidents"]).count(), 1, "{status:#}");
        status["incidents"][0].clone()
    }
}

fn ticket(why: &str) -> String {
    format!("ticket aws.capacity no-capacity worker-group-1 could not grow from 3 to 8: {why}")
}

fn snippet(with_advice: &Value) -> Option<Value> {
    items(&with_advice["advice"]).find_map(|it| serde_json::from_str(it["snippet"].as_str()?).ok())
}

#[tokio::test]
async fn a_type_that_the_zone_lacks_gets_a_group_that_passes_preflight() {
    let mut rig = Rig::rolling_back().await;
    rig.account.state().move_to_bare_zone();
    let status = rig
        .check_and_watch(1, &[&ticket("g5.12xlarge is not offered in usw2-az4 (us-west-2d)")])
        .await;
    let incident = &status["incidents"][0];
    assert_says(
        incident,
        &[
            "trying again cannot help",
            "EFA does not cross zones",
            "FSx",
            "Offered does not mean free",
        ],
    );
    let group = snippet(incident).unwrap();
    let expected = json!({
        "InstanceGroupName": "worker-group-1-az3",
        "InstanceType": "ml.g5.12xlarge",
        "InstanceCount": 8,
        "OverrideVpcConfig": { "SecurityGroupIds": ["sg-0a"], "Subnets": ["subnet-0a3"] },
        "LifeCycleConfig": { "SourceS3Uri": "s3://sagemaker-ml-cluster/lifecycle", "OnCreate": "on_create.sh" },
        "ExecutionRole": ROLE_ARN,
        "ThreadsPerCore": 1,
        "InstanceStorageConfigs": [{ "EbsVolumeConfig": { "VolumeSizeInGB": 500 } }],
    });
    assert_eq!(group, expected);

    let update = json!({ "ClusterName": "ml-cluster", "InstanceGroups": [group] });
    rig.offer_to_botocore("UpdateCluster", &update);
    assert_eq!(rig.preflight(&update, "").await, (0, vec![]));
}

#[tokio::test]
async fn zones_are_ranked_by_the_addresses_of_subnets_that_can_be_used() {
    let rig = Rig::new().await;
    rig.account.state().move_to_bare_zone();
    let ranking = async || {
        let outlook = rig.json(CAPACITY).await;
        assert_eq!(
            words(&outlook["groups"][0], ["name", "standing"]),
            "worker-group-1 not-offered"
        );
        Vec::from_iter(
            items(&outlook["groups"][0]["candidates"])
                .map(|it| words(it, ["zone", "free_addresses"])),
        )
    };
    assert_eq!(ranking().await, ["usw2-az3 8000", "usw2-az1 4000", "usw2-az2 200"]);
    rig.account.state().vpc.has_s3_endpoint = true;
    rig.account.state().target = 5000;
    assert_eq!(ranking().await, ["usw2-az2 60000", "usw2-az3 8000", "usw2-az1 0"]);
}

#[tokio::test]
async fn none_free_is_said_only_after_a_launch_found_none() {
    let rig = Rig::rolling_back().await;
    // HyperPod chose the second, as only a node's placement shows.
    rig.account.state().subnets = vec!["subnet-0a4", "subnet-0a1"];
    rig.check(
        1,
        &[&ticket("g5.12xlarge is offered in usw2-az1 (us-west-2b), but there was none free")],
    )
    .await;
    let outlook = rig.json(CAPACITY).await;
    assert_eq!(outlook["groups"][0]["standing"], "offered");
    assert_says(&outlook["advice"], &["No API tells whether any is free"]);
}

#[tokio::test]
async fn a_cluster_that_was_never_up_or_has_no_vpc_must_be_recreated() {
    let rig = Rig::rolling_back().await;
    rig.account.state().subnets.clear();
    let incident = rig.only_incident().await;
    assert_says(&incident, &["must be recreated, since it has no VpcConfig"]);
    assert_eq!(snippet(&incident), None);

    rig.account.state().move_to_bare_zone();
    rig.account.state().instances.clear();
    rig.account.state().status = "Failed";
    let incident = rig.only_incident().await;
    assert_says(
        &incident,
        &["g5.12xlarge is not offered in usw2-az4", "it was never in service: use subnet-0a3"],
    );
    assert!(snippet(&incident).is_none() && !incident.to_string().contains("m5.2xlarge"));
}

#[tokio::test]
async fn a_group_with_reserved_capacity_is_not_sent_elsewhere() {
    let rig = Rig::rolling_back().await;
    rig.account.state().instance_type = "ml.p5.48xlarge";
    let assert_stays = async |expected: &str| {
        let incident = rig.only_incident().await;
        assert_says(&incident, &[expected, "do not move"]);
        assert!(
            snippet(&incident).is_none()
                && incident["runbook"].is_null()
                && !incident.to_string().contains("zones to try")
        );
    };
    rig.account.state().plan = Some(("Active", "usw2-az3"));
    assert_stays("its training plan is in usw2-az3 (us-west-2c), and its subnet in usw2-az1").await;
    rig.account.state().plan = Some(("Active", "usw2-az1"));
    rig.account.state().target = 20;
    assert_stays("13 of 16 instances unused").await;
    rig.account.state().plan = Some(("Expired", "usw2-az1"));
    rig.misbehave("DescribeTrainingPlan", Mischief::Deny);
    assert_stays("its training plan is Expired").await;

    rig.account.state().plan = None;
    rig.account.state().is_continuous = true;
    rig.event(9, None, "Found CapacityReservation ID cr-0a for Cluster ml-cluster and IG worker-group-1, using reserved capacity", None);
    assert_stays("has a capacity reservation").await;
    assert_eq!(
        rig.json(&CAPACITY.replace("g5.12", "p5.48")).await["groups"][0]["standing"],
        "reserved"
    );
}

#[tokio::test]
async fn a_quota_gets_no_zones() {
    let rig = Rig::new().await;
    let message =
        "The account-level service limit 'ml.g5.12xlarge for cluster usage' is 4 Instances";
    rig.account.state().report("RollingBack", 8, message);
    assert_says(
        &rig.only_incident().await,
        &[
            "aws.quota",
            "Another zone does not help",
            "QuotaName=='ml.g5.12xlarge for cluster usage'",
        ],
    );
    assert_eq!(rig.account.state().count("DescribeInstanceTypeOfferings"), 0);
}

#[tokio::test]
async fn each_denied_call_costs_only_its_part_of_the_advice() {
    let rig = Rig::rolling_back().await;
    rig.account.state().move_to_bare_zone();
    for (operation, kept) in [
        ("DescribeClusterNode", "subnet-0a3"),
        ("DescribeInstanceTypes", "subnet-0a3"),
        ("DescribeRouteTables", "OverrideVpcConfig"),
        ("DescribeVpcEndpoints", "OverrideVpcConfig"),
        ("DescribeSubnets", "g5.12xlarge is not offered in usw2-az4"),
        ("DescribeInstanceTypeOfferings", "could not grow from 3 to 8"),
    ] {
        rig.behave();
        rig.misbehave(operation, Mischief::Deny);
        assert_says(&rig.only_incident().await, &[kept, &format!("{operation} is denied")]);
    }
}

#[tokio::test]
async fn a_message_that_names_no_type_blames_no_group_that_is_whole() {
    let rig = Rig::new().await;
    rig.account.state().report("InService", 3, NO_CAPACITY);
    let history = rig.check(0, &[]).await["earlier_failures"].clone();
    assert_says(&history, &["does not say which type"]);
    assert!(
        !history.to_string().contains("none free") && !history.to_string().contains("m5."),
        "{history:#}"
    );
}

#[tokio::test]
async fn a_message_about_the_capacitys_zone_is_one_about_a_reservation() {
    let rig = Rig::new().await;
    rig.account.state().report("RollingBack", 8, "No subnets in the capacity AZ");
    assert_says(&rig.only_incident().await, &["has a capacity reservation", "do not move"]);
}

#[tokio::test]
async fn a_cluster_is_recreated_only_in_a_zone_that_has_all_its_types() {
    let rig = Rig::new().await;
    rig.account.state().status = "Failed";
    let outlook = rig.json(&CAPACITY.replace("g5.12", "m5.2")).await;
    let zones: Vec<_> =
        items(&outlook["groups"][0]["candidates"]).map(|it| words(it, ["zone"])).collect();
    assert_eq!(zones, ["usw2-az3", "usw2-az2"], "usw2-az4 lacks the workers' type");
}
