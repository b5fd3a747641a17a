//! moto is an imitation of AWS that someone else wrote, so it checks `sim` as well as us.
//!
//! Its clusters cannot fail, so for a failure SageMaker is the simulator's and the rest is moto's.

use std::process::Stdio;

use headwarden_sim::story::{FAILED_SCRIPT, NO_CAPACITY};
use headwarden_sim::{LOG_GROUP, instance_id};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::capacity::{G5_ZONES, assert_error, zones};
use crate::check::{CHECK, assert_says};
use crate::rig::{Rig, address_in, headwarden, items, until, words};

struct Moto {
    rig: Rig,
    _server: Child,
}

impl Moto {
    async fn start() -> Self {
        let mut rig = Rig::new().await;
        let log = std::fs::File::create(rig.path("moto.log")).expect("moto's log");
        let program = std::env::var_os("MOTO_SERVER")
            .expect("MOTO_SERVER names moto_server; tests/run sets it");
        let mut moto = Command::new(program);
        moto.args(["--host", "127.0.0.1", "--port", "0"])
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true");
        let server =
            moto.stdout(Stdio::null()).stderr(log).kill_on_drop(true).spawn().expect("moto");
        rig.endpoint = address_in(&rig.path("moto.log")).await;

        // moto loads a service on its first call, which can outlast the SDK's patience.
        for command in ["capacity g5.12xlarge --region us-west-2", "check --region us-west-2"] {
            until(command, async || rig.run(command).await.status.success().then_some(())).await;
        }
        Self { rig, _server: server }
    }

    async fn post(&self, service: &str, headers: &[(&str, &str)], body: String) -> String {
        let scope = format!(
            "AWS4-HMAC-SHA256 Credential=none/20260101/us-west-2/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let request = crate::api::http().post(&self.rig.endpoint).header("authorization", scope);
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = request.body(body).send().await.expect("moto's answer");
        let (status, text) = (response.status(), response.text().await.unwrap_or_default());
        assert!(status.is_success(), "{text}");
        text
    }

    async fn call(&self, service: &str, target: &str, body: Value) {
        let headers = [("x-amz-target", target), ("content-type", "application/x-amz-json-1.1")];
        self.post(service, &headers, body.to_string()).await;
    }

    /// Makes an EC2 call, and returns the text of the first such tag in its reply.
    async fn ec2(&self, action: &str, tag: &str) -> String {
        let form = [("content-type", "application/x-www-form-urlencoded")];
        let reply = self.post("ec2", &form, format!("Version=2016-11-15&Action={action}")).await;
        let text =
            reply.split_once(&format!("<{tag}>")).and_then(|(_, rest)| rest.split('<').next());
        text.unwrap_or_else(|| panic!("no {tag} in {reply}")).to_owned()
    }

    /// A VPC with no way out, and a subnet in usw2-az4 and in usw2-az1.
    async fn vpc(&self) -> (String, [String; 2]) {
        let vpc = self.ec2("CreateVpc&CidrBlock=10.0.0.0/16", "vpcId").await;
        let subnet = async |block, zone| {
            self.ec2(
                &format!("CreateSubnet&VpcId={vpc}&CidrBlock={block}&AvailabilityZone={zone}"),
                "subnetId",
            )
            .await
        };
        let subnets =
            [subnet("10.0.0.0/24", "us-west-2d").await, subnet("10.0.1.0/24", "us-west-2b").await];
        (vpc, subnets)
    }

    async fn add_s3_endpoint(&self, vpc: &str) {
        let table = self
            .ec2(
                &format!("DescribeRouteTables&Filter.1.Name=vpc-id&Filter.1.Value.1={vpc}"),
                "routeTableId",
            )
            .await;
        let endpoint = format!(
            "CreateVpcEndpoint&VpcId={vpc}&ServiceName=com.amazonaws.us-west-2.s3&VpcEndpointType=Gateway&RouteTableId.1={table}"
        );
        self.ec2(&endpoint, "vpcEndpointId").await;
    }

    async fn write_streams(&self, streams: &[(&str, &[&str])]) {
        self.call("logs", "Logs_20140328.CreateLogGroup", json!({ "logGroupName": LOG_GROUP }))
            .await;
        for (stream, lines) in streams {
            let now = jiff::Timestamp::now().as_millisecond();
            let events: Vec<_> = (now - 100..)
                .zip(*lines)
                .map(|(at, line)| json!({ "timestamp": at, "message": line }))
                .collect();
            for operation in ["CreateLogStream", "PutLogEvents"] {
                let body = json!({ "logGroupName": LOG_GROUP, "logStreamName": stream, "logEvents": events });
                self.call("logs", &format!("Logs_20140328.{operation}"), body).await;
            }
        }
    }

    async fn check_simulated_cluster(&self) -> Value {
        let mut check = headwarden(self.rig.dir.path(), &self.rig.endpoint);
        check
            .env("AWS_ENDPOINT_URL_SAGEMAKER", self.rig.account.endpoint())
            .arg("--json")
            .args(CHECK.split(' '));
        serde_json::from_slice(&check.output().await.expect("check").stdout).expect("the status")
    }
}

#[tokio::test]
#[ignore = "needs moto"]
async fn moto_agrees_on_zones_the_cluster_and_its_logs() {
    let mut moto = Moto::start().await;
    assert_eq!(zones(&moto.rig.json("capacity ml.g5.12xlarge --region us-west-2").await), G5_ZONES);
    assert_error(
        &moto.rig.run("capacity g5.13xlarge --region us-west-2").await,
        "not a known instance type",
    );

    let group = json!({
        "InstanceGroupName": "workers", "InstanceType": "ml.g5.12xlarge", "InstanceCount": 2, "ThreadsPerCore": 1,
        "LifeCycleConfig": { "SourceS3Uri": "s3://sagemaker-scripts", "OnCreate": "on_create.sh" },
        "ExecutionRole": "arn:aws:iam::123456789012:role/cluster",
    });
    let vpc = json!({ "SecurityGroupIds": ["sg-0a"], "Subnets": [moto.vpc().await.1[0]] });
    let cluster =
        json!({ "ClusterName": "ml-cluster", "InstanceGroups": [group], "VpcConfig": vpc });
    moto.call("sagemaker", "SageMaker.CreateCluster", cluster).await;
    moto.write_streams(&[
        ("LifecycleConfig/workers/i-1", &["ours"]),
        ("SagemakerHealthMonitoringAgent/workers/i-1", &["another's"]),
    ])
    .await;

    let rig = &mut moto.rig;
    rig.check(0, &[]).await;
    assert_eq!(
        words(&rig.json("check --region us-west-2").await["clusters"][0], ["name", "status"]),
        "ml-cluster InService"
    );
    assert_error(&rig.run("check --cluster ml --region us-west-2").await, "it has ml-cluster");
    let outlook = rig.json("capacity g5.12xlarge --cluster ml-cluster --region us-west-2").await;
    assert_eq!(words(&outlook["groups"][0], ["standing", "zones"]), r#"not-offered ["usw2-az4"]"#);
    assert!(!outlook.to_string().contains("could not be looked up"), "{outlook:#}");

    rig.start().await;
    for source in ["sagemaker", "sagemaker-nodes", "lifecycle-logs", "health-logs"] {
        rig.until_source(source, "ok").await;
    }
    assert_eq!(
        words(&rig.json("status").await["hyperpod"], ["status", "current_count", "target_count"]),
        "InService 2 2"
    );
    let events = rig.json("events --source lifecycle-logs").await;
    assert_eq!(
        items(&events["items"]).map(|event| words(event, ["detail"])).collect::<Vec<_>>(),
        ["ours"]
    );
    assert_eq!(rig.incidents().await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_failure_is_explained_from_motos_logs_and_subnets() {
    let moto = Moto::start().await;
    moto.rig.account.state().fail_creation(2);
    let stream = |kind, node| format!("{kind}/worker-group-1/{}", instance_id(node));
    assert_says(&moto.check_simulated_cluster().await["incidents"], &["left no log"]);
    moto.write_streams(&[
        (&stream("LifecycleConfig", 1), &FAILED_SCRIPT),
        (&stream("LifecycleConfig", 2), &FAILED_SCRIPT),
        (
            &stream("SagemakerHealthMonitoringAgent", 2),
            &["all is well", "HealthMonitoringAgentDetectionEvent NvidiaErrorTerminate"],
        ),
    ])
    .await;
    assert_says(
        &moto.check_simulated_cluster().await["incidents"],
        &["apt-locked", "./mount_fsx.sh", "Read 2 of these 2"],
    );

    let (vpc, [bare, other]) = moto.vpc().await;
    moto.add_s3_endpoint(&vpc).await;
    moto.rig.account.state().subnets = vec![bare.leak()];
    moto.rig.account.state().zone = "usw2-az4";
    moto.rig.account.state().instances = vec![headwarden_sim::Instance::running(2)];
    moto.rig.account.state().report("RollingBack", 8, NO_CAPACITY);
    let expected = [
        "not offered in usw2-az4 (us-west-2d)",
        &format!("251 free addresses in {other}"),
        "health-agent-fault",
    ];
    assert_says(&moto.check_simulated_cluster().await["incidents"], &expected);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_request_passes_preflight_once_motos_network_is_mended() {
    let moto = Moto::start().await;
    let (vpc, [bare, other]) = moto.vpc().await;
    let group = moto
        .ec2(
            &format!("CreateSecurityGroup&GroupName=efa&GroupDescription=efa&VpcId={vpc}"),
            "groupId",
        )
        .await;
    let mut request = crate::preflight::request();
    request["VpcConfig"] = json!({ "SecurityGroupIds": [group], "Subnets": [bare] });
    let flaws = ["no-route-to-s3", "type-not-offered", "efa-rule-missing", "efa-rule-missing"];
    moto.rig.assert_flaws(&request, "", &flaws).await;

    moto.add_s3_endpoint(&vpc).await;
    for way in ["Ingress", "Egress"] {
        let rule =
            format!("IpPermissions.1.IpProtocol=-1&IpPermissions.1.Groups.1.GroupId={group}");
        moto.ec2(&format!("AuthorizeSecurityGroup{way}&GroupId={group}&{rule}"), "return").await;
    }
    request["VpcConfig"]["Subnets"] = json!([other]);
    moto.rig.assert_flaws(&request, "", &["no-route-to-internet?"]).await;

    request["InstanceGroups"][1]["InstanceType"] = json!("ml.p5.48xlarge");
    moto.rig.assert_flaws(&request, "", &["subnet-full", "no-route-to-internet?"]).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_notice_reaches_a_subscriber_of_the_topic_and_a_missing_topic_is_told() {
    let mut moto = Moto::start().await;
    let form = [("content-type", "application/x-www-form-urlencoded")];
    let arn = |service, name| format!("arn:aws:{service}:us-west-2:123456789012:{name}");
    let queue = json!({ "QueueName": "inbox", "QueueUrl": format!("{}/123456789012/inbox", moto.rig.endpoint) });
    let sqs =
        |operation| [("x-amz-target", operation), ("content-type", "application/x-amz-json-1.0")];
    moto.post("sqs", &sqs("AmazonSQS.CreateQueue"), queue.to_string()).await;
    let subscribe = format!(
        "Subscribe&TopicArn={}&Protocol=sqs&Endpoint={}",
        arn("sns", "oncall"),
        arn("sqs", "inbox")
    );
    for action in ["CreateTopic&Name=oncall", &subscribe] {
        moto.post("sns", &form, format!("Version=2010-03-31&Action={action}")).await;
    }
    let channels = ["oncall", "typo"]
        .map(|name| format!("[notify.{name}]\nkind = 'sns'\ntopic = '{}'\n", arn("sns", name)));
    let config = moto.rig.path("config.toml");
    std::fs::write(&config, std::fs::read_to_string(&config).unwrap() + &channels.concat())
        .unwrap();
    moto.rig.start().await;

    let tested = moto.rig.run("notify test").await;
    let said = crate::rig::text(&tested.stdout);
    assert!(
        tested.status.code() == Some(1)
            && said.starts_with("SENT to oncall (sns)\nDELIVERY FAILS to typo"),
        "{said}"
    );
    let received = moto.post("sqs", &sqs("AmazonSQS.ReceiveMessage"), queue.to_string()).await;
    assert!(
        received.contains("TEST ml-cluster") && received.contains("$ headwarden status"),
        "{received}"
    );
}
