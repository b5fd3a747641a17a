//! moto is an imitation of AWS that someone else wrote, so it checks `sim` as well as us.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::capacity::{G5_ZONES, assert_error, zones};
use crate::rig::{Rig, address_in, items, until, words};

async fn call(endpoint: &str, service: &str, target: &str, body: Value) {
    let scope = format!(
        "AWS4-HMAC-SHA256 Credential=none/20260101/us-west-2/{service}/aws4_request, SignedHeaders=host, Signature=0"
    );
    let request = crate::api::http()
        .post(endpoint)
        .header("x-amz-target", target)
        .header("authorization", scope);
    let response = request
        .header("content-type", "application/x-amz-json-1.1")
        .body(body.to_string())
        .send()
        .await
        .expect(target);
    assert!(response.status().is_success(), "{target}: {:?}", response.text().await);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn moto_agrees_on_zones_the_cluster_and_its_logs() {
    let mut rig = Rig::new().await;
    let log = std::fs::File::create(rig.path("moto.log")).unwrap();
    let program =
        std::env::var_os("MOTO_SERVER").expect("MOTO_SERVER names moto_server; tests/run sets it");
    let mut moto = Command::new(program);
    moto.args(["--host", "127.0.0.1", "--port", "0"])
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true");
    let _moto = moto.stdout(Stdio::null()).stderr(log).kill_on_drop(true).spawn().unwrap();
    rig.endpoint = address_in(&rig.path("moto.log")).await;

    // moto loads a service on its first call, which can outlast the SDK's patience.
    until("moto's EC2", async || {
        rig.run("capacity g5.12xlarge --region us-west-2").await.status.success().then_some(())
    })
    .await;
    assert_eq!(zones(&rig.json("capacity ml.g5.12xlarge --region us-west-2").await), G5_ZONES);
    assert_error(
        &rig.run("capacity g5.13xlarge --region us-west-2").await,
        "not a known instance type",
    );

    let group = json!({
        "InstanceGroupName": "workers", "InstanceType": "ml.g5.12xlarge", "InstanceCount": 2, "ThreadsPerCore": 1,
        "LifeCycleConfig": { "SourceS3Uri": "s3://sagemaker-scripts", "OnCreate": "on_create.sh" },
        "ExecutionRole": "arn:aws:iam::123456789012:role/cluster",
    });
    call(
        &rig.endpoint,
        "sagemaker",
        "SageMaker.CreateCluster",
        json!({ "ClusterName": "ml-cluster", "InstanceGroups": [group] }),
    )
    .await;
    let log_group = "/aws/sagemaker/Clusters/ml-cluster/abcd1234efgh";
    call(
        &rig.endpoint,
        "logs",
        "Logs_20140328.CreateLogGroup",
        json!({ "logGroupName": log_group }),
    )
    .await;
    for stream in ["LifecycleConfig/workers/i-1", "SagemakerHealthMonitoringAgent/workers/i-1"] {
        let events =
            json!([{ "timestamp": jiff::Timestamp::now().as_millisecond(), "message": stream }]);
        for operation in ["CreateLogStream", "PutLogEvents"] {
            let body =
                json!({ "logGroupName": log_group, "logStreamName": stream, "logEvents": events });
            call(&rig.endpoint, "logs", &format!("Logs_20140328.{operation}"), body).await;
        }
    }

    rig.start().await;
    for source in ["sagemaker", "sagemaker-nodes", "lifecycle-logs"] {
        rig.until_source(source, "ok").await;
    }
    assert_eq!(
        words(&rig.json("status").await["hyperpod"], ["status", "current_count", "target_count"]),
        "InService 2 2"
    );
    let events = rig.json("events --source lifecycle-logs").await;
    assert_eq!(
        items(&events["items"]).map(|event| words(event, ["detail"])).collect::<Vec<_>>(),
        ["LifecycleConfig/workers/i-1"]
    );
    assert_eq!(rig.incidents().await, [""; 0]);
}
