//! What HyperPod is going to do, or is doing while the cluster stays in service.

use headwarden_sim::{Mischief, minutes_ago};
use serde_json::{Value, json};

use crate::check::{CHECK, assert_says};
use crate::rig::{Rig, items, words};

fn in_hours(hours: i64) -> i64 {
    minutes_ago(-60 * hours).as_second()
}

/// The severity and rule of each incident that `check` finds.
async fn found(rig: &Rig) -> Vec<String> {
    items(&rig.json(CHECK).await["incidents"]).map(|it| words(it, ["severity", "rule"])).collect()
}

#[tokio::test]
async fn a_training_plan_that_ends_within_a_day_is_a_ticket_until_it_is_extended() {
    let mut rig = Rig::new().await;
    rig.account.state().plan = Some(("Active", "usw2-az1"));
    for (hours, expected) in
        [(25, &[][..]), (-1, &["ticket plan-ending"]), (23, &["ticket plan-ending"])]
    {
        rig.account.state().more_of_plan = json!({ "EndTime": in_hours(hours) });
        assert_eq!(found(&rig).await, expected, "{hours}");
    }
    rig.start().await;
    rig.until_incident("aws.capacity", "the training plan of worker-group-1 ends at").await;
    rig.account.state().more_of_plan = json!({ "EndTime": in_hours(99) });
    rig.until_no_incident().await;

    rig.misbehave("DescribeTrainingPlan", Mischief::Deny);
    assert_says(&rig.json(CHECK).await["notes"], &["The end of a training plan cannot be read"]);
}

#[tokio::test]
async fn patching_is_announced_a_day_ahead_and_an_old_image_at_once() {
    let rig = Rig::new().await;
    let on = |hours| -> Value {
        json!({ "AutoPatchConfig": { "CurrentPatchSchedule": { "NextPatchDate": in_hours(hours) } } })
    };
    for (more, expected) in [
        (on(30), &[][..]),
        (on(3), &["ticket patching-scheduled"]),
        (
            json!({ "ScheduledUpdateConfig": { "ScheduleExpression": "cron(0 3 * * ? *)" } }),
            &["ticket patching-scheduled"],
        ),
        (json!({ "ImageVersionStatus": "UpdateAvailable" }), &[]),
        (json!({ "ImageVersionStatus": "SecurityUpdateRequired" }), &["info image-needs-update"]),
        (json!({ "ImageVersionStatus": "EndOfLife" }), &["ticket image-end-of-life"]),
    ] {
        rig.account.state().more_of_group = more.clone();
        assert_eq!(found(&rig).await, expected, "{more}");
    }
}

#[tokio::test]
async fn a_group_is_seen_to_be_patched_while_the_cluster_stays_in_service() {
    let rig = Rig::continuous().await;
    rig.account.state().more_of_group =
        json!({ "SoftwareUpdateStatus": "InProgress", "TargetCount": 99 });
    assert_says(&rig.json(CHECK).await["incidents"][0]["summary"], &["patching: "]);
}
