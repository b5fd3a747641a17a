//! Cluster events, health reports, reboots and replacements.

use headwarden_sim::story::{FAILED_SCRIPT, SCRIPTS_FAILED};
use headwarden_sim::{Instance, Mischief, instance_id, minutes_ago};
use serde_json::Value;

use crate::check::assert_says;
use crate::rig::{Rig, items, until, words};

/// As real clusters say it. The guide has "IG".
const IN_GROUP: &str = "in Cluster ml-cluster and InstanceGroup worker-group-1";
const NONE_FREE: &str = "We currently do not have sufficient capacity to launch new ml.g5.12xlarge instances. Please try again.";

impl Rig {
    pub async fn continuous() -> Self {
        let rig = Self::new().await;
        rig.account.state().is_continuous = true;
        rig
    }

    pub fn event(
        &self,
        minutes: i64,
        node: Option<usize>,
        description: &str,
        failure: Option<&str>,
    ) {
        self.account.state().event(minutes_ago(minutes), node, description, failure);
    }

    /// The two events in which SageMaker tells of one launch that found no capacity.
    pub fn fail_launch(&self, minutes: i64) {
        self.event(
            minutes,
            None,
            &format!("Failed to provision EC2 Instance {IN_GROUP}"),
            Some(NONE_FREE),
        );
        self.event(minutes, None, &format!("Instance creation {IN_GROUP} failed"), None);
    }

    fn detect(&self, minutes: i64, node: usize, condition: &str, reason: &str, xid: u32) {
        let report = serde_json::json!({
            "level": "info",
            "msg": "NPD caught event: %v",
            "details": { "message": format!("Node condition {condition} is now: True, reason: {reason}, message: \"NVRM: Xid (PCI:0000:b9:00): {xid}, pid=<unknown>\"") },
            "HealthMonitoringAgentDetectionEvent": "HealthEvent",
        });
        let stream = format!("SagemakerHealthMonitoringAgent/worker-group-1/{}", instance_id(node));
        self.account.state().log_to(&stream, minutes_ago(minutes), "a line that reports nothing");
        self.account.state().log_to(&stream, minutes_ago(minutes), &report.to_string());
    }
}

#[tokio::test]
async fn launches_that_fail_in_a_loop_are_one_incident_that_ends_with_the_shortfall() {
    let mut rig = Rig::continuous().await;
    rig.account.state().target = 8;
    (1..60).for_each(|minutes| rig.fail_launch(minutes));
    let expected = "ticket aws.capacity no-capacity worker-group-1 cannot launch instances: g5.12xlarge is offered in usw2-az1 (us-west-2b), but there was none free";
    rig.check_and_watch(1, &[expected]).await;
    rig.until_read_again("cluster-events").await;
    assert_eq!(
        rig.account.state().count("DescribeClusterEvent"),
        4,
        "each form once, for check and for the daemon"
    );
    let stored = rig.json("events --source cluster-events --limit 1000").await;
    assert_eq!(items(&stored["items"]).count(), 2 * 59 + 1);

    rig.account.state().target = 3;
    rig.until_no_incident().await;
    assert_eq!(rig.check(0, &[]).await["earlier_failures"][0]["cause"], "aws.capacity");
}

#[tokio::test]
async fn without_their_reasons_the_events_still_show_that_launches_fail() {
    let rig = Rig::continuous().await;
    rig.account.state().target = 8;
    rig.fail_launch(2);
    rig.misbehave("DescribeClusterEvent", Mischief::Deny);
    let expected = "ticket hyperpod.provisioning instance-not-launched worker-group-1 cannot launch instances: an instance could not be launched";
    assert_says(&rig.check(1, &[expected]).await["incidents"], &["DescribeClusterEvent is denied"]);
}

#[tokio::test]
async fn a_group_that_misses_its_min_count_keeps_its_cause_and_its_old_target() {
    let mut rig = Rig::continuous().await;
    rig.account.state().target = 8;
    rig.account.state().min_count = Some(6);
    rig.fail_launch(2);
    rig.start().await;
    rig.until_incident("aws.capacity", "cannot launch").await;
    rig.account.state().target = 3;
    rig.until_incident("aws.capacity", "could not grow from 3 to 8").await;
    rig.stop().await;
    rig.start().await;
    rig.until_read_again("cluster-events").await;
    assert_says(&rig.json("status").await["incidents"], &["could not grow from 3 to 8"]);
}

#[tokio::test]
async fn a_failed_replacement_is_traced_to_the_script_of_an_instance_that_is_gone() {
    let mut rig = Rig::continuous().await;
    rig.account.state().instances.pop();
    rig.write_log(9, 12, &FAILED_SCRIPT);
    let description = format!(
        "Instance {} creation failed as part of instance replacement {IN_GROUP}",
        instance_id(9)
    );
    rig.event(10, Some(9), &description, Some(SCRIPTS_FAILED));
    let expected = "page lifecycle.packages apt-locked 1 instance failed to provision: the script lost a race for the package manager's lock";
    rig.check_and_watch(1, &[expected]).await;
}

#[tokio::test]
async fn a_failure_of_something_else_stands_while_it_is_recent_and_unsettled() {
    let mut rig = Rig::continuous().await;
    let failed =
        "Failed to complete UpdateClusterSoftware for IG worker-group-1 in Cluster ml-cluster.";
    rig.event(3000, None, failed, None);
    rig.event(2, None, "3 node(s) lost orchestration-ready status.", None);
    rig.check(0, &[]).await;
    rig.event(5, None, failed, None);
    rig.check_and_watch(
        1,
        &["ticket hyperpod.provisioning patching-failed worker-group-1: patching failed"],
    )
    .await;
    rig.event(
        0,
        None,
        "UpdateClusterSoftware completed successfully for IG worker-group-1 in Cluster ml-cluster.",
        None,
    );
    rig.until_no_incident().await;
}

const IN_FLIGHT: &str =
    "info hyperpod.recovery instance-recovering 1 instance being rebooted or replaced by HyperPod";
const OVERDUE: &str =
    "ticket hyperpod.recovery instance-overdue 1 instance overdue from a reboot or replacement";

#[tokio::test]
async fn a_replacement_in_the_events_is_information_until_it_is_overdue() {
    let begun = format!(
        "Instance {} is starting as part of instance replacement {IN_GROUP}",
        instance_id(3)
    );
    for (minutes, code, expected) in [(10, 0, IN_FLIGHT), (100, 1, OVERDUE)] {
        let mut rig = Rig::continuous().await;
        rig.account.state().instances.pop();
        rig.event(minutes, Some(3), &begun, None);
        rig.check_and_watch(code, &[expected]).await;
        rig.account.state().instances.push(Instance::running(4));
        rig.until_no_incident().await;
    }
}

#[tokio::test]
async fn without_events_a_replacement_shows_in_the_node_list() {
    let rig = Rig::new().await;
    for (minutes, code, expected) in [(10, 0, IN_FLIGHT), (100, 1, OVERDUE)] {
        rig.account.state().instances[2] =
            Instance { status: "Pending", launched: minutes_ago(minutes), ..Instance::running(4) };
        rig.check(code, &[expected]).await;
    }
    assert_eq!(rig.account.state().count("ListClusterEvents"), 0);
}

#[tokio::test]
async fn a_fault_that_the_agent_found_is_hyperpods_until_it_neglects_it() {
    let mut rig = Rig::new().await;
    rig.detect(5, 1, "NvidiaErrorReboot", "XidUserAppError", 31);
    rig.detect(5, 2, "NvidiaErrorTerminate", "XidHardwareFailure", 74);
    let fault = "gpu.hardware xid-nvlink on 1 instance, an NVLink failed (Xid 74, or 144 to 150)";
    rig.check(0, &[&format!("info {fault}")]).await;

    rig.detect(120, 3, "NvidiaErrorTerminate", "XidHardwareFailure", 74);
    let both = format!("ticket {}", fault.replace("1 instance", "2 instances"));
    assert_says(
        &rig.check_and_watch(1, &[&both]).await,
        &["was to replace it, and has not", "SagemakerHealthMonitoringAgent$252F"],
    );
    let nodes = words(&rig.until_incident("gpu.hardware", "ip-10").await, ["nodes"]);
    assert!(nodes.contains("ip-10-1-1-12") && nodes.contains("ip-10-1-1-13"), "{nodes}");
    assert_eq!(items(&rig.json("events --source health-logs").await["items"]).count(), 3);

    rig.account.state().instances.splice(1.., [4, 5].map(Instance::running));
    rig.until_no_incident().await;
}

#[tokio::test]
async fn a_fault_that_names_no_remedy_stands_behind_empty_pages_until_its_instance_is_gone() {
    let mut rig = Rig::new().await;
    let stream =
        |node| format!("SagemakerHealthMonitoringAgent/worker-group-1/{}", instance_id(node));
    let report = r#"{"msg":"DCGM Policy Violation found ","condition: ":"XID Error","data: ":{"ErrNum":79},"HealthMonitoringAgentDetectionEvent":"HealthEvent"}"#;
    rig.account.state().log_to(&stream(2), minutes_ago(600), report);
    (0..12).for_each(|_| rig.account.state().log_to(&stream(1), minutes_ago(5), "all is well"));
    rig.account.state().page_size = 1;
    let expected =
        "ticket gpu.hardware xid-off-the-bus on 1 instance, a GPU fell off the bus (Xid 79)";
    assert_says(&rig.check_and_watch(1, &[expected]).await, &["was to replace it, and has not"]);
    rig.account.state().instances[1] = Instance::running(4);
    rig.until_no_incident().await;
}

#[tokio::test]
async fn a_fault_that_needs_a_reboot_ends_with_one_and_not_with_age() {
    let rig = Rig::continuous().await;
    rig.detect(300, 1, "NvidiaErrorReboot", "XidHardwareFailure", 79);
    let expected =
        "ticket gpu.hardware xid-off-the-bus on 1 instance, a GPU fell off the bus (Xid 79)";
    assert_says(&rig.check(1, &[expected]).await, &["shows that it has"]);
    rig.event(
        290,
        Some(1),
        &format!("Instance {} reboot {IN_GROUP} completed successfully", instance_id(1)),
        None,
    );
    rig.check(0, &[]).await;
}

#[tokio::test]
async fn a_failed_launch_outlasts_the_events_that_a_real_cluster_sends_after_it() {
    let mut rig = Rig::continuous().await;
    rig.account.state().target = 8;
    rig.event(30, None, "No provisioning_parameters.json found in LifeCycleScript S3 Path for controller group head", None);
    rig.fail_launch(9);
    rig.event(
        8,
        Some(9),
        &format!("Instance {} deletion {IN_GROUP} completed successfully", instance_id(9)),
        None,
    );
    rig.event(
        7,
        None,
        "Instance Group worker-group-1 scaling in Cluster ml-cluster completed successfully",
        None,
    );
    let expected = "ticket aws.capacity no-capacity worker-group-1 cannot launch instances: g5.12xlarge is offered in usw2-az1 (us-west-2b), but there was none free";
    rig.check_and_watch(1, &[expected]).await;
}

#[tokio::test]
async fn a_failed_change_of_the_accounting_database_has_its_cause() {
    let rig = Rig::continuous().await;
    rig.event(
        3,
        None,
        "Accounting database update failed in Cluster ml-cluster",
        Some("EXTERNAL_DB_AUTH_FAILED"),
    );
    let status = rig.json(crate::check::CHECK).await;
    assert_eq!(
        words(&status["incidents"][0], ["severity", "cause", "rule"]),
        "ticket slurm.accounting database-login"
    );
}

#[tokio::test]
async fn with_recovery_off_a_fault_is_the_operators_at_once() {
    let rig = Rig::new().await;
    rig.account.state().recovers = false;
    let report = r#"{"level":"error","msg":"Encountered FaultyInstance. Replace the Instance. Region: us-west-2"}"#;
    rig.account.state().log_to(
        &format!("DeepHealthCheckResults/{}", instance_id(2)),
        minutes_ago(1),
        report,
    );
    let status = rig.json(crate::check::CHECK).await;
    assert_eq!(
        words(&status["incidents"][0], ["severity", "cause", "rule"]),
        "ticket gpu.hardware health-check-failed"
    );
    assert_says(&status["incidents"][0], &["NodeRecovery is None", &instance_id(2)]);
}

#[tokio::test]
async fn a_steady_daemons_calls_grow_only_with_the_pages_of_the_node_list() {
    let mut rig = Rig::continuous().await;
    rig.account.state().instances = (1..=450).map(Instance::running).collect();
    rig.account.state().target = 450;
    rig.start().await;
    for source in ["sagemaker-nodes", "cluster-events", "lifecycle-logs"] {
        rig.until_read_again(source).await;
    }
    let operations = Vec::from_iter(rig.account.state().calls.keys().cloned());
    assert_eq!(
        operations,
        ["DescribeCluster", "FilterLogEvents", "ListClusterEvents", "ListClusterNodes"]
    );
}

#[tokio::test]
async fn reports_of_hung_jobs_and_of_the_accounting_database_are_events_and_are_stored_once() {
    let mut rig = Rig::started().await;
    let (hangs, database) =
        ("SageMakerHangJobDetectionEvents/head/i-1", "SageMakerAccountingDatabaseEvents/head/i-1");
    for (stream, line) in [
        (hangs, r#"{"event_type":"HANG_DETECTED","job_id":"42","node":"ip-10-1-1-11"}"#),
        (hangs, r#"{"event_type":"HANG_ACTION_TAKEN","job_id":"42","action":"requeue"}"#),
        (hangs, r#"{"event_type":"CONFIG_ERROR","job_id":"$(id)"}"#),
        (hangs, "not JSON"),
        (database, "EXTERNAL_DB_AUTH_FAILED: access denied"),
        (database, "connected"),
    ] {
        rig.account.state().log_to(stream, minutes_ago(1), line);
    }
    let expected = [
        "cluster HyperPod cannot use the hang rules of a job",
        "cluster HyperPod has reported on the accounting database",
        "cluster HyperPod's hang detection has reported on a job",
        "cluster the accounting database refuses Slurm's user",
        "job HyperPod has found job 42 hung",
        "job HyperPod has requeued job 42, which hung",
    ];
    let stored = async |rig: &Rig| {
        let events = rig.json("events --source controller-streams").await;
        let told =
            |it: &Value| format!("{} {}", words(&it["subject"], ["kind"]), words(it, ["summary"]));
        let mut all = Vec::from_iter(items(&events["items"]).map(told));
        all.sort();
        all
    };
    until("the events", async || (stored(&rig).await.len() >= expected.len()).then_some(())).await;
    rig.stop().await;
    rig.start().await;
    rig.until_source("controller-streams", "ok").await;
    assert_eq!(stored(&rig).await, expected);
    assert_eq!(rig.incidents().await, [""; 0]);
}
