use std::collections::BTreeSet;

use headwarden_sim::story::{FAILED_SCRIPT, NO_CAPACITY};
use headwarden_sim::{CLUSTER_ARN, Mischief};
use serde_json::Value;

use crate::capacity::assert_error;
use crate::check::CHECK;
use crate::rig::{Rig, items, text, words};

const POLICY: &str = "iam-policy --cluster ml-cluster --region us-west-2";

fn actions(policy: &Value) -> BTreeSet<&str> {
    items(&policy["Statement"])
        .flat_map(|it| items(&it["Action"]))
        .filter_map(Value::as_str)
        .collect()
}

fn resources(policy: &Value) -> Vec<String> {
    items(&policy["Statement"]).map(|it| words(it, ["Resource"])).filter(|it| it != "*").collect()
}

#[tokio::test]
async fn the_policy_allows_exactly_the_calls_that_reach_aws() {
    let rig = Rig::continuous().await;
    rig.account.state().report("RollingBack", 8, NO_CAPACITY);
    rig.account.state().plan = Some(("Active", "usw2-az1"));
    rig.fail_launch(1);
    rig.fail_instance(3);
    rig.write_log(3, 1, &FAILED_SCRIPT);
    rig.run(CHECK).await;
    rig.run("check --region us-west-2").await;
    rig.preflight(&crate::preflight::request(), "").await;

    let policy = rig.json(POLICY).await;
    let allowed: BTreeSet<_> =
        actions(&policy).iter().filter_map(|it| Some(it.split_once(':')?.1.to_owned())).collect();
    assert_eq!(allowed, rig.account.state().calls.keys().cloned().collect());
    assert!(
        allowed.iter().all(|it| ["Describe", "List", "Get", "Filter"]
            .iter()
            .any(|verb| it.starts_with(verb)))
    );
    assert_eq!(
        resources(&policy),
        [
            CLUSTER_ARN,
            "arn:aws:logs:us-west-2:123456789012:log-group:/aws/sagemaker/Clusters/ml-cluster/abcd1234efgh:*",
            "arn:aws:sagemaker:us-west-2:123456789012:training-plan/*",
        ]
    );
}

#[tokio::test]
async fn repairs_are_a_statement_of_their_own_with_a_warning() {
    let rig = Rig::new().await;
    assert!(rig.run(POLICY).await.stderr.is_empty());
    let output = rig.run(&format!("{POLICY} --allow-repair")).await;
    assert!(text(&output.stderr).contains("any job can use its node's role"));
    let mut policy: Value = serde_json::from_slice(&output.stdout).unwrap();
    let repairs = policy["Statement"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(policy, rig.json(POLICY).await);
    assert_eq!(
        words(&repairs, ["Action", "Resource"]),
        format!(
            r#"["sagemaker:BatchRebootClusterNodes","sagemaker:BatchReplaceClusterNodes"] {CLUSTER_ARN}"#
        )
    );
}

#[tokio::test]
async fn someone_who_is_denied_everything_still_gets_a_policy() {
    let rig = Rig::new().await;
    assert_error(
        &rig.run("iam-policy --cluster typo --region us-west-2").await,
        "no cluster \"typo\"",
    );
    rig.misbehave("*", Mischief::Deny);
    assert!(text(&rig.run(POLICY).await.stderr).contains("covers every cluster"));
    assert_eq!(resources(&rig.json(POLICY).await)[0], "arn:aws:sagemaker:us-west-2:*:cluster/*");
    assert_eq!(resources(&rig.json("iam-policy").await)[0], "arn:*:sagemaker:*:*:cluster/*");
    let sovereign = rig.json("iam-policy --region eusc-de-east-1").await;
    assert_eq!(resources(&sovereign)[0], "arn:aws-eusc:sagemaker:eusc-de-east-1:*:cluster/*");
    assert_eq!(
        resources(&rig.json(&format!("iam-policy --cluster {CLUSTER_ARN}")).await)[0],
        CLUSTER_ARN
    );
}

#[tokio::test]
async fn the_snippets_in_deploy_are_what_the_command_prints() {
    let rig = Rig::new().await;
    for (format, file) in
        [("cloudformation", "iam-policy.cfn.json"), ("terraform", "iam-policy.tf")]
    {
        let kept = std::fs::read_to_string(format!(
            "{}/../../deploy/hyperpod/{file}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        assert_eq!(
            text(&rig.run(&format!("iam-policy --format {format}")).await.stdout),
            kept,
            "print {file} again"
        );
    }
    let template = rig.json(&format!("{POLICY} --format cloudformation")).await;
    assert_eq!(
        template["Resources"]["Headwarden"]["Properties"]["PolicyDocument"],
        rig.json(POLICY).await
    );
}
