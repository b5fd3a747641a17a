use std::fs;

use headwarden_sim::{AccountState, Mischief, PLAN_ARN, ROLE_ARN, SCRIPTS_URI};
use serde_json::{Value, json};

use crate::capacity::assert_error;
use crate::check::assert_says;
use crate::rig::{Rig, items, text, words};

const PARAMETERS: &str = r#"{"controller_group": "head", "login_group": "", "worker_groups": [{"instance_group_name": "gpu"}]}"#;

/// A request that would work in the simulated account.
pub fn request() -> Value {
    let group = |name, instance_type, count| {
        json!({
            "InstanceGroupName": name, "InstanceType": instance_type, "InstanceCount": count, "ExecutionRole": ROLE_ARN,
            "LifeCycleConfig": { "SourceS3Uri": SCRIPTS_URI, "OnCreate": "on_create.sh" },
        })
    };
    json!({
        "ClusterName": "new",
        "InstanceGroups": [group("head", "ml.m5.2xlarge", 1), group("gpu", "ml.g5.12xlarge", 8)],
        "VpcConfig": { "SecurityGroupIds": ["sg-0a"], "Subnets": ["subnet-0a1"] },
    })
}

/// The request with one value put at a JSON pointer.
fn changed(mut request: Value, pointer: &str, value: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').expect("a pointer");
    request.pointer_mut(parent).expect("its parent")[key] = value;
    request
}

impl Rig {
    fn preflight_args(&self, file: impl AsRef<[u8]>, flags: &str) -> String {
        fs::write(self.path("request.json"), file).expect("the request");
        format!("preflight {} --region us-west-2{flags}", self.path("request.json").display())
    }

    /// The exit status and the rules, with a `?` behind each that is only a warning.
    pub async fn preflight(&self, request: &Value, flags: &str) -> (i32, Vec<String>) {
        let output =
            self.run(&format!("--json {}", self.preflight_args(request.to_string(), flags))).await;
        let found: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        let rules = |key, mark: &str| {
            Vec::from_iter(items(&found[key]).map(|it| words(it, ["rule"]) + mark))
        };
        (
            output.status.code().unwrap_or(-1),
            [rules("findings", ""), rules("warnings", "?")].concat(),
        )
    }

    pub async fn assert_flaws(&self, request: &Value, flags: &str, expected: &[&str]) {
        let code = i32::from(expected.iter().any(|rule| !rule.ends_with('?')));
        let (found_code, rules) = self.preflight(request, flags).await;
        assert_eq!((found_code, rules.join(" ")), (code, expected.join(" ")), "{request:#}");
    }

    /// Makes a lifecycle folder of just these files, and returns its flag.
    fn folder(&self, files: &[(&str, &[u8])]) -> String {
        let dir = self.path("lifecycle");
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(dir.join("utils")).expect("the folder");
        files.iter().for_each(|(name, bytes)| fs::write(dir.join(name), bytes).expect("a script"));
        format!(" --lifecycle-dir {}", dir.display())
    }
}

#[tokio::test]
async fn each_flaw_of_a_request_is_found_alone() {
    let rig = Rig::new().await;
    rig.assert_flaws(&request(), "", &[]).await;
    let (subnets, gpu) = ("/VpcConfig/Subnets", |key| format!("/InstanceGroups/1/{key}"));
    let elsewhere = json!({ "SecurityGroupIds": ["sg-0a"], "Subnets": ["subnet-0a4"] });
    for (pointer, value, expected) in [
        (subnets, json!(["subnet-0a4"]), "type-not-offered"),
        (subnets, json!(["subnet-0a4", "subnet-0a1"]), "type-not-offered?"),
        (&gpu("OverrideVpcConfig"), elsewhere, "type-not-offered"),
        (&gpu("InstanceType"), json!("ml.trn1.32xlarge"), "type-not-offered"),
        (&gpu("InstanceType"), json!("ml.g5.13xlarge"), "type-unknown"),
        (&gpu("InstanceCount"), json!(4000), "subnet-full"),
        (subnets, json!(["subnet-0b2"]), "no-route-to-s3"),
        (subnets, json!(["${SUBNET_ID}"]), "value-invalid vpc-misconfigured"),
        ("/VpcConfig/SecurityGroupIds", json!(["sg-0b"]), "vpc-misconfigured"),
        (&gpu("InstanceGroupName"), json!("head"), "group-repeated"),
        (&gpu("InstanceType"), Value::Null, "value-invalid group-incomplete"),
        (&gpu("SlurmConfig"), json!({ "NodeType": "Compute" }), "slurm-roles-invalid"),
        (&gpu("TrainingPlanArn"), json!(PLAN_ARN), "plan-does-not-fit"),
        (&gpu("LifeCycleConfig/SourceS3Uri"), json!("s3://ours/x"), "bucket-not-covered?"),
        (
            &gpu("LifeCycleConfig/SourceS3Uri"),
            json!("s3:///src"),
            "value-invalid scripts-not-in-s3",
        ),
        (&gpu("LifecycleConfig"), json!({}), "key-unknown"),
        (&gpu("LifeCycleConfig/Oncreate"), json!("a.sh"), "key-unknown"),
        (&gpu("LifeCycleConfig/OnInitComplete"), json!("a.sh"), "settings-conflict"),
        (&gpu("LifeCycleConfig"), json!({ "SourceS3Uri": SCRIPTS_URI }), "settings-conflict"),
        (&gpu("ExecutionRole"), json!("${ROLE}"), "value-invalid"),
        (&gpu("InstanceType"), json!("ml.a1.large"), "type-unknown"),
        (&gpu("MinInstanceCount"), json!(9), "settings-conflict"),
        ("/InstanceGroupsToDelete", json!(["old"]), "key-unknown"),
        ("/ClusterName", json!("my_cluster"), "name-invalid"),
        ("/ClusterName", json!("ml-cluster"), "name-taken?"),
    ] {
        rig.assert_flaws(&changed(request(), pointer, value), "", &[expected]).await;
    }
}

/// The request with its roles in its groups, and not in provisioning_parameters.json.
fn by_api() -> Value {
    let head =
        changed(request(), "/InstanceGroups/0/SlurmConfig", json!({ "NodeType": "Controller" }));
    changed(
        head,
        "/InstanceGroups/1/SlurmConfig",
        json!({ "NodeType": "Compute", "PartitionNames": ["gpu"] }),
    )
}

#[tokio::test]
async fn slurm_is_configured_through_the_api_or_through_the_file_and_by_their_rules() {
    let rig = Rig::new().await;
    let continuous = |request| changed(request, "/NodeProvisioningMode", json!("Continuous"));
    let strategy = |request| {
        changed(request, "/Orchestrator", json!({ "Slurm": { "SlurmConfigStrategy": "Merge" } }))
    };
    let two_heads = |request| changed(request, "/InstanceGroups/0/InstanceCount", json!(2));
    let gpu =
        |key, value| changed(by_api(), &format!("/InstanceGroups/1/SlurmConfig/{key}"), value);
    for (request, expected) in [
        (continuous(by_api()), &[][..]),
        (strategy(by_api()), &[]),
        (continuous(strategy(by_api())), &["settings-conflict"]),
        (two_heads(by_api()), &["settings-conflict"]),
        (gpu("NodeType", json!("Worker")), &["value-invalid"]),
        (gpu("PartitionNames", json!(["a", "b"])), &["value-invalid"]),
        (gpu("PartitionNames", json!(["ml.p5"])), &["value-invalid"]),
    ] {
        rig.assert_flaws(&request, "", expected).await;
    }

    let shared = PARAMETERS.replace("\"login_group", "\"slurm_configurations\": {}, \"login_group");
    for (request, parameters, expected) in [
        (continuous(request()), PARAMETERS, &["slurm-roles-invalid", "parameters-unwanted"][..]),
        (strategy(request()), PARAMETERS, &["parameters-unwanted"]),
        (two_heads(request()), PARAMETERS, &["settings-conflict"]),
        (two_heads(request()), &shared, &[]),
    ] {
        let folder = rig.folder(&[
            ("on_create.sh", b""),
            ("provisioning_parameters.json", parameters.as_bytes()),
        ]);
        rig.assert_flaws(&request, &folder, expected).await;
    }
}

#[tokio::test]
async fn fsx_needs_a_vpc_and_only_scripts_need_a_route() {
    let rig = Rig::new().await;
    let lustre = json!({ "DnsName": "fs-0123456789abcdef0.fsx.us-west-2.amazonaws.com", "MountName": "abcd" });
    let mut mounts = changed(
        request(),
        "/InstanceGroups/1/InstanceStorageConfigs",
        json!([{ "FsxLustreConfig": lustre }]),
    );
    rig.assert_flaws(&mounts, "", &[]).await;
    mounts.as_object_mut().unwrap().remove("VpcConfig");
    rig.assert_flaws(&mounts, "", &["settings-conflict"]).await;

    let mut isolated = changed(by_api(), "/VpcConfig/Subnets", json!(["subnet-0b2"]));
    for group in isolated["InstanceGroups"].as_array_mut().unwrap() {
        group.as_object_mut().unwrap().remove("LifeCycleConfig");
    }
    rig.assert_flaws(&isolated, "", &[]).await;
}

#[tokio::test]
async fn a_request_needs_no_ordinary_group_and_may_be_yaml() {
    let rig = Rig::new().await;
    let recovery = |name| json!({ "ClusterName": name, "NodeRecovery": "None" });
    rig.assert_flaws(&recovery("ml-cluster"), "", &[]).await;
    rig.assert_flaws(&recovery("typo"), "", &["settings-conflict"]).await;

    let yaml = format!(
        "# Restricted\r\nClusterName: no\r\nRestrictedInstanceGroups:\r\n- InstanceGroupName: rig\r\n  \
         InstanceType: ml.p5.48xlarge\r\n  InstanceCount: 2\r\n  ExecutionRole: {ROLE_ARN}\r\n"
    );
    assert!(text(&rig.run(&rig.preflight_args(&yaml, "")).await.stdout).contains("PASSES"));
    let found = rig.json(&rig.preflight_args(yaml.replace("Count: 2", "Count: two"), "")).await;
    assert_says(&found["findings"], &["RestrictedInstanceGroups[0].InstanceCount cannot be"]);
}

#[tokio::test]
async fn the_subnet_that_is_suggested_is_the_roomiest_that_can_be_used() {
    let rig = Rig::new().await;
    let bad = changed(request(), "/VpcConfig/Subnets", json!(["subnet-0a4"]));
    let args = rig.preflight_args(bad.to_string(), "");
    assert_says(&rig.json(&args).await["findings"], &["such as subnet-0a3"]);
    rig.account.state().vpc.subnets[3].state = "unavailable";
    assert_says(&rig.json(&args).await["findings"], &["such as subnet-0a1"]);
}

#[tokio::test]
async fn each_flaw_of_the_network_is_found_alone() {
    type Damage = fn(&mut AccountState);
    for (damage, expected) in [
        ((|state| state.vpc.lets_itself_in = false) as Damage, "efa-rule-missing"),
        (|state| state.vpc.lets_itself_out = false, "efa-rule-missing"),
        (|state| state.vpc.lets_all_out = false, "https-blocked"),
        (
            |state| (state.vpc.subnets[0].has_nat, state.vpc.has_s3_endpoint) = (false, true),
            "no-route-to-internet?",
        ),
    ] {
        let rig = Rig::new().await;
        damage(&mut rig.account.state());
        rig.assert_flaws(&request(), "", &[expected]).await;
    }
}

#[tokio::test]
async fn only_a_type_with_efa_needs_its_rules_and_an_address_for_each_card() {
    let rig = Rig::new().await;
    let of_type = |name, count| {
        let request = changed(request(), "/InstanceGroups/1/InstanceType", json!(name));
        changed(request, "/InstanceGroups/1/InstanceCount", json!(count))
    };
    rig.assert_flaws(&of_type("ml.p5.48xlarge", 124), "", &[]).await;
    let too_many =
        rig.json(&rig.preflight_args(of_type("ml.p5.48xlarge", 125).to_string(), "")).await;
    assert_says(&too_many["findings"], &["need 4001 addresses, and subnet-0a1 has 4000 free"]);
    let efa_only = json!({ "InterfaceType": "efa-only" });
    rig.assert_flaws(
        &changed(of_type("ml.p5.48xlarge", 125), "/InstanceGroups/1/NetworkInterface", efa_only),
        "",
        &[],
    )
    .await;
    rig.assert_flaws(
        &changed(
            of_type("ml.p5.48xlarge", 49),
            "/Orchestrator",
            json!({ "Eks": { "ClusterArn": "arn:aws:eks:us-west-2:123456789012:cluster/ml" } }),
        ),
        "",
        &["subnet-full"],
    )
    .await;

    rig.account.state().vpc.lets_itself_out = false;
    rig.assert_flaws(&of_type("ml.m5.2xlarge", 8), "", &[]).await;
}

#[tokio::test]
async fn a_training_plan_must_fit_its_group() {
    let rig = Rig::new().await;
    let planned = changed(request(), "/InstanceGroups/1/TrainingPlanArn", json!(PLAN_ARN));
    let planned = changed(planned, "/InstanceGroups/1/InstanceType", json!("ml.p5.48xlarge"));
    for (plan, expected) in [
        (("Active", "usw2-az1"), &[][..]),
        (("Active", "usw2-az3"), &["plan-does-not-fit"]),
        (("Expired", "usw2-az1"), &["plan-does-not-fit"]),
        (("Scheduled", "usw2-az1"), &["plan-does-not-fit?"]),
    ] {
        rig.account.state().plan = Some(plan);
        rig.assert_flaws(&planned, "", expected).await;
    }
    rig.account.state().plan = Some(("Active", "usw2-az1"));
    rig.account.state().more_of_plan = json!({ "TargetResources": ["training-job"] });
    rig.assert_flaws(&planned, "", &["plan-does-not-fit"]).await;
}

#[tokio::test]
async fn the_lifecycle_folder_must_hold_what_the_request_names() {
    let rig = Rig::new().await;
    let (script, parameters) = (
        ("on_create.sh", &b"#!/bin/bash\ntrue\n"[..]),
        ("provisioning_parameters.json", PARAMETERS.as_bytes()),
    );
    let with = |from, to| PARAMETERS.replace(from, to);
    let (renamed, spare, marked) =
        (with("\"gpu\"", "\"GPU\""), with("\"\"", "\"login\""), with("{\"c", "\u{feff}{\"c"));
    for (files, expected) in [
        (&[script, parameters][..], &[][..]),
        (&[parameters], &["entry-script-missing"]),
        (&[("On_Create.sh", script.1), parameters], &["entry-script-missing"]),
        (&[(script.0, b"#!/bin/bash\r\ntrue\r\n"), parameters], &["script-has-crlf"]),
        (&[(script.0, b"\xff\xfe#\0!\0"), parameters], &["wrong-encoding"]),
        (&[script, parameters, ("utils/a.sh", b"true\r\n")], &["script-has-crlf?"]),
        (&[script], &["parameters-missing"]),
        (&[script, (parameters.0, renamed.as_bytes())], &["group-names-differ"]),
        (&[script, (parameters.0, spare.as_bytes())], &["group-names-differ?"]),
        (&[script, (parameters.0, marked.as_bytes())], &["wrong-encoding"]),
    ] {
        rig.assert_flaws(&request(), &rig.folder(files), expected).await;
    }
    let with_roles =
        changed(request(), "/InstanceGroups/0/SlurmConfig", json!({ "NodeType": "Controller" }));
    rig.assert_flaws(&with_roles, &rig.folder(&[script]), &[]).await;
    let headless = changed(with_roles.clone(), "/InstanceGroups/0/InstanceCount", json!(0));
    rig.assert_flaws(&headless, "", &["slurm-roles-invalid"]).await;
    rig.assert_flaws(&with_roles, &rig.folder(&[script, parameters]), &["parameters-unwanted"])
        .await;
}

#[tokio::test]
async fn an_update_is_checked_in_the_clusters_own_zone_for_what_it_adds() {
    let rig = Rig::new().await;
    let workers = changed(
        request(),
        "/InstanceGroups/1/InstanceGroupName",
        json!("worker-group-1"),
    )["InstanceGroups"][1]
        .clone();
    let of_size = |count| json!([changed(workers.clone(), "/InstanceCount", json!(count))]);
    let flag = " --cluster ml-cluster";
    rig.assert_flaws(&of_size(4003), flag, &[]).await;
    rig.assert_flaws(&of_size(4004), flag, &["subnet-full"]).await;
    let retyped = changed(of_size(126), "/0/InstanceType", json!("ml.p5.48xlarge"));
    rig.assert_flaws(&retyped, flag, &["subnet-full"]).await;
    let moved = changed(
        workers.clone(),
        "/OverrideVpcConfig",
        json!({ "SecurityGroupIds": ["sg-0a"], "Subnets": ["subnet-0a3"] }),
    );
    rig.assert_flaws(&json!([moved]), flag, &["zone-is-fixed"]).await;

    rig.account.state().move_to_bare_zone();
    rig.account.state().subnets.push("subnet-0a1");
    rig.assert_flaws(&of_size(4), flag, &["type-not-offered"]).await;
    rig.assert_flaws(&of_size(2), flag, &[]).await;
}

#[tokio::test]
async fn what_aws_will_not_tell_is_unknown_and_costs_no_other_check() {
    let rig = Rig::new().await;
    let bad = changed(request(), "/VpcConfig/Subnets", json!(["subnet-0a4"]));
    for operation in ["DescribeSecurityGroups", "DescribeRouteTables", "DescribeInstanceTypes"] {
        rig.behave();
        rig.misbehave(operation, Mischief::Deny);
        assert_eq!(rig.preflight(&request(), "").await, (2, vec![]));
        rig.assert_flaws(&bad, "", &["type-not-offered"]).await;
    }
    rig.behave();
    rig.misbehave("*", Mischief::Expire);
    let found = rig.json(&rig.preflight_args(request().to_string(), &rig.folder(&[]))).await;
    assert_eq!(
        (items(&found["findings"]).count(), items(&found["unread"]).count()),
        (2, 1),
        "{found:#}"
    );
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved_and_a_bad_one_names_its_place() {
    let rig = Rig::new().await;
    let pretty = format!("{:#}\n", request());
    let utf16: Vec<_> =
        format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in
        [pretty.replace('\n', "\r\n").into_bytes(), format!("\u{feff}{pretty}").into_bytes(), utf16]
    {
        let args = rig.preflight_args(file, "").replace("preflight ", "preflight file://");
        assert!(text(&rig.run(&args).await.stdout).contains("PASSES"));
    }
    for (file, expected) in [
        (String::new(), "it is empty"),
        ("ClusterName: x".to_owned(), "it has no InstanceGroups"),
        ("InstanceGroups:\n- a: [1\n".to_owned(), "line"),
        (PARAMETERS.to_owned(), "it has no InstanceGroups"),
        ("NodeRecovery: None\nNodeRecovery: Automatic".to_owned(), "duplicate"),
        (pretty.replace("\"sg-0a\"", "\"sg-0a\","), "trailing comma at line"),
        (pretty.repeat(2), "trailing characters"),
    ] {
        assert_error(&rig.run(&rig.preflight_args(file, "")).await, expected);
    }
    for (file, expected) in [
        (pretty.replace("ml.g5", "g5"), "InstanceGroups[1].InstanceType is g5.12xlarge"),
        (pretty.replace(": 8", ": \"8\""), "InstanceGroups[1].InstanceCount cannot be \"8\""),
        (
            pretty.replace("InstanceCount", "InstanceCont"),
            "does not take InstanceGroups[0].InstanceCont",
        ),
        ("<<: { NodeRecovery: Never }".to_owned(), "NodeRecovery cannot be"),
    ] {
        let output = rig.run(&rig.preflight_args(file, "")).await;
        assert_eq!(output.status.code(), Some(1), "{expected}");
        assert!(text(&output.stdout).contains(expected), "{}", text(&output.stdout));
    }
    assert_error(
        &rig.run(&rig.preflight_args(&pretty, " --lifecycle-dir /nonexistent")).await,
        "not a directory",
    );
}
