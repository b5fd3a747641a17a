use headwarden_sim::story::{NO_CAPACITY, SCRIPTS_FAILED};
use headwarden_sim::{Instance, Mischief, instance_id};

use crate::rig::{Rig, items, until, words};

impl Rig {
    async fn cluster_becomes(&self, status: &'static str, target: usize, message: &'static str) {
        self.account.state().report(status, target, message);
        self.until_read_again("sagemaker").await;
    }

    pub fn misbehave(&self, operation: &'static str, mischief: Mischief) {
        self.account.state().mischief.insert(operation, mischief);
    }

    pub fn behave(&self) {
        self.account.state().mischief.clear();
    }

    pub fn fail_instance(&self, node: usize) {
        self.account.state().instances[node - 1] = Instance::failed(node, SCRIPTS_FAILED);
    }
}

#[tokio::test]
async fn a_rollback_is_one_incident_with_zones_that_outlives_a_restart() {
    let mut rig = Rig::started().await;
    rig.account.state().move_to_bare_zone();
    rig.cluster_becomes("Updating", 8, "").await;
    assert_eq!(rig.until_incident("hyperpod.scaling", "3 of 8").await["severity"], "info");
    rig.cluster_becomes("RollingBack", 8, NO_CAPACITY).await;
    rig.cluster_becomes("InService", 3, NO_CAPACITY).await;

    let incident = rig.until_incident("aws.capacity", "not offered in usw2-az4 (us-west-2d)").await;
    assert!(
        words(&incident, ["severity", "summary"])
            .starts_with("ticket worker-group-1 could not grow from 3 to 8")
    );
    assert_eq!(incident["evidence"][0], NO_CAPACITY);
    until("its run", async || {
        (rig.json("runs").await["items"][0]["state"] == "succeeded").then_some(())
    })
    .await;

    rig.stop().await;
    rig.start().await;
    rig.until_source("offerings", "ok").await;
    assert_eq!(rig.incidents().await, ["aws.capacity no-capacity null"]);
    assert_eq!(items(&rig.json("runs").await["items"]).count(), 1);

    rig.cluster_becomes("Updating", 2, NO_CAPACITY).await;
    rig.cluster_becomes("InService", 2, NO_CAPACITY).await;
    rig.until_incidents(&["aws.capacity no-capacity repaired"]).await;
}

#[tokio::test]
async fn a_message_from_an_old_rollback_is_only_an_event() {
    let mut rig = Rig::new().await;
    rig.account.state().report("InService", 3, NO_CAPACITY);
    rig.start().await;
    rig.until_source("lifecycle-logs", "ok").await;
    rig.until_read_again("sagemaker").await;
    assert_eq!(rig.incidents().await, [""; 0]);
    assert_eq!(rig.json("events --source sagemaker").await["items"][0]["detail"], NO_CAPACITY);
}

#[tokio::test]
async fn a_failed_cluster_waits_out_the_hold_down_and_can_be_dismissed() {
    let rig = Rig::started().await;
    rig.cluster_becomes("Failed", 3, "Something that no rule knows").await;
    let incident = rig.until_incident("hyperpod.provisioning", "no rule knows").await;
    assert!(incident["pages_at"].is_string());

    assert!(
        rig.run(&format!("dismiss {} --reason known", words(&incident, ["id"])))
            .await
            .status
            .success()
    );
    rig.until_read_again("sagemaker").await;
    assert_eq!(rig.incidents().await, ["hyperpod.provisioning unrecognised-message dismissed"]);
}

#[tokio::test]
async fn access_that_was_never_granted_names_the_action_and_opens_nothing() {
    let mut rig = Rig::new().await;
    let actions = [
        ("sagemaker", "sagemaker:", "DescribeCluster"),
        ("sagemaker-nodes", "sagemaker:", "ListClusterNodes"),
        ("lifecycle-logs", "logs:", "FilterLogEvents"),
    ];
    actions.iter().for_each(|(_, _, operation)| rig.misbehave(operation, Mischief::Deny));
    rig.start().await;
    for (source, service, operation) in actions {
        let detail = words(&rig.until_source(source, "denied").await, ["detail"]);
        assert!(detail.starts_with(&format!("{service}{operation} is denied")), "{detail}");
    }
    rig.until_source("slurm-conf", "ok").await;
    assert_eq!(rig.incidents().await, [""; 0]);

    rig.behave();
    rig.until_source("sagemaker", "ok").await;
}

#[tokio::test]
async fn missing_credentials_are_a_denial() {
    let mut rig = Rig::new().await;
    let mut serve = rig.serve();
    serve.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    rig.start_with(serve).await;
    assert!(
        words(&rig.until_source("sagemaker", "denied").await, ["detail"])
            .contains("no AWS credentials")
    );
}

#[tokio::test]
async fn access_that_is_lost_while_stopped_is_an_incident() {
    let mut rig = Rig::started().await;
    rig.stop().await;
    rig.misbehave("FilterLogEvents", Mischief::Deny);
    rig.start().await;
    rig.until_incident("aws.permissions", "logs:FilterLogEvents").await;
    rig.behave();
    rig.until_incidents(&["aws.permissions access-lost repaired"]).await;
}

#[tokio::test]
async fn a_blind_source_resolves_nothing_and_stalls_no_other() {
    let rig = Rig::started().await;
    rig.cluster_becomes("RollingBack", 8, NO_CAPACITY).await;
    for (mischief, detail) in [
        (Mischief::Throttle, "is throttled"),
        (Mischief::Nothing, "without a cluster"),
        (Mischief::Hang, "timed out"),
    ] {
        rig.misbehave("DescribeCluster", mischief);
        until(detail, async || {
            words(&rig.until_source("sagemaker", "unreachable").await, ["detail"])
                .ends_with(detail)
                .then_some(())
        })
        .await;
        rig.until_read_again("lifecycle-logs").await;
        assert_eq!(rig.incidents().await, ["aws.capacity no-capacity null"]);
    }
    rig.behave();
    rig.cluster_becomes("InService", 3, "").await;
    rig.until_incidents(&["aws.capacity no-capacity repaired"]).await;
}

#[tokio::test]
async fn values_that_the_sdk_does_not_know_are_shown_as_they_came() {
    let rig = Rig::started().await;
    // They are not in botocore's model either.
    rig.account.state().transcript = None;
    rig.account.state().instances[0].status = "Teleporting";
    rig.cluster_becomes("Hibernating", 2, "").await;
    rig.until_read_again("sagemaker-nodes").await;
    assert_eq!(rig.json("status").await["hyperpod"]["status"], "Hibernating");
    assert!(
        words(&rig.json("events --source sagemaker-nodes").await["items"][0], ["summary"])
            .ends_with("is Teleporting")
    );
    assert_eq!(rig.incidents().await, [""; 0]);
}

#[tokio::test]
async fn the_node_list_is_read_past_empty_pages_and_never_taken_in_part() {
    let mut rig = Rig::new().await;
    rig.account.state().page_size = 1;
    rig.misbehave("ListClusterNodes", Mischief::EmptyPages);
    rig.fail_instance(3);
    rig.start().await;
    rig.until_incident("lifecycle.script", &instance_id(3)).await;

    rig.misbehave("ListClusterNodes", Mischief::RepeatToken);
    assert!(
        words(&rig.until_source("sagemaker-nodes", "unreachable").await, ["detail"])
            .contains("repeats")
    );
    rig.until_called_again("ListClusterNodes", 4).await;
    assert_eq!(rig.incidents().await, ["lifecycle.script lifecycle-failed null"]);

    rig.account.state().target = 2;
    rig.account.state().instances.pop();
    rig.behave();
    rig.until_incidents(&["lifecycle.script lifecycle-failed subject-gone"]).await;
}
