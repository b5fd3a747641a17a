use std::process::Output;

use headwarden_sim::Mischief;
use serde_json::Value;

use crate::rig::{Rig, items, text, words};

pub const G5_ZONES: [&str; 4] = [
    "usw2-az1 us-west-2b true",
    "usw2-az2 us-west-2a true",
    "usw2-az3 us-west-2c true",
    "usw2-az4 us-west-2d false",
];

pub fn zones(capacity: &Value) -> Vec<String> {
    items(&capacity["zones"]).map(|zone| words(zone, ["id", "name", "offered"])).collect()
}

#[track_caller]
pub fn assert_error(output: &Output, expected: &str) {
    assert_eq!(output.status.code(), Some(2), "{}", text(&output.stdout));
    assert!(text(&output.stderr).contains(expected), "{}", text(&output.stderr));
}

#[tokio::test]
async fn every_spelling_gives_the_same_zones_across_pages() {
    let rig = Rig::new().await;
    rig.account.state().page_size = 1;
    rig.misbehave("DescribeInstanceTypeOfferings", Mischief::EmptyPages);
    for spelling in ["ml.g5.12xlarge", "g5.12xlarge", "G5.12XLARGE"] {
        let capacity = rig.json(&format!("capacity {spelling} --region us-west-2")).await;
        assert_eq!(capacity["instance_type"], "g5.12xlarge");
        assert_eq!(
            zones(&capacity),
            [&G5_ZONES[..], &["usw2-lax1-az1 us-west-2-lax-1a false"]].concat()
        );
    }
}

#[tokio::test]
async fn an_unknown_type_is_an_error_and_an_absent_one_is_an_answer() {
    let rig = Rig::new().await;
    assert_error(
        &rig.run("capacity g5.13xlarge --region us-west-2").await,
        "g5.13xlarge is not a known instance type",
    );
    assert_error(&rig.run("capacity big --region us-west-2").await, "not an instance type");
    let absent = rig.json("capacity ml.trn1.32xlarge --region us-west-2").await;
    assert!(words(&absent["advice"][0], ["text"]).contains("offered in no zone of us-west-2"));
}

#[tokio::test]
async fn a_denied_call_costs_only_its_part_of_the_answer() {
    let rig = Rig::new().await;
    rig.misbehave("DescribeAvailabilityZones", Mischief::Deny);
    assert_eq!(
        zones(&rig.json("capacity g5.12xlarge --region us-west-2").await)[0],
        "usw2-az1 null true"
    );
    rig.misbehave("DescribeInstanceTypeOfferings", Mischief::Deny);
    assert_error(
        &rig.run("capacity g5.12xlarge --region us-west-2").await,
        "ec2:DescribeInstanceTypeOfferings is denied",
    );
}

#[tokio::test]
async fn the_runbook_gives_the_same_answer_and_needs_yes_without_a_terminal() {
    let rig = Rig::started().await;
    assert_error(&rig.run("runbook run suggest-zones type=g5.12xlarge").await, "--yes");
    let done = rig.run("runbook run suggest-zones type=ML.G5.12xlarge --yes").await;
    assert!(
        done.status.success()
            && text(&done.stdout).contains("not offered in usw2-az4 (us-west-2d)")
    );
    assert_eq!(
        rig.run("runbook run suggest-zones type=g5.13xlarge --yes").await.status.code(),
        Some(1)
    );
}
