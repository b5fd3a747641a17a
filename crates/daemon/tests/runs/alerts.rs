use headwarden_daemon::{Error, Result};
use headwarden_model::RunId;
use headwarden_model::RunState::*;
use headwarden_wire::AlertOutcome::{self, *};
use serde_json::json;

use crate::rig::Rig;

fn rig(mode: &str) -> Rig {
    let rule = "[[alerts]]\nmatch = { alertname = 'GpuLost' }\nrunbook = 'drain-node'\nparams = { node = '{{instance}}' }";
    Rig::configured(3, &format!("runbooks.drain-node.mode = '{mode}'\n{rule}"))
}

/// Each alert is its status, name, instance and start.
fn send(rig: &Rig, alerts: &[[&str; 4]]) -> Result<Vec<AlertOutcome>> {
    let alert = |[status, name, instance, start]: &[&str; 4]| {
        let alert = json!({ "status": status, "labels": { "alertname": name, "instance": instance }, "startsAt": start });
        serde_json::from_value(alert).expect("an alert")
    };
    let alerts: Vec<_> = alerts.iter().map(alert).collect();
    Ok(rig
        .call(async |daemon| daemon.alerts(&alerts, "token am").await)?
        .iter()
        .map(|reply| reply.outcome)
        .collect())
}

const FIRING: [&str; 4] = ["firing", "GpuLost", "10.1.1.13:9400", "monday"];

#[test]
fn a_repeat_starts_nothing_even_after_a_restart_and_what_a_person_undid_asks() {
    let mut rig = rig("auto");
    assert_eq!(send(&rig, &[FIRING, ["firing", "Other", "", ""]]).unwrap(), [Requested, Unmatched]);
    assert_eq!(rig.until_run(RunId(1), Succeeded).requested_by, "alert GpuLost from token am");
    rig.head.resume_node(3);
    rig.restart();
    assert_eq!(send(&rig, &[FIRING]).unwrap(), [Repeated]);
    assert_eq!(
        send(&rig, &[["firing", "GpuLost", "10.1.1.13:9400", "tuesday"]]).unwrap(),
        [Requested]
    );
    assert_eq!((rig.waiting("Drain"), rig.head.reason(3)), (RunId(2), None));
}

#[test]
fn an_alert_goes_by_the_mode_and_its_resolution_withdraws_the_waiting_run() {
    let (asking, off) = (rig("ask"), rig("off"));
    send(&asking, &[FIRING]).unwrap();
    let id = asking.waiting("Drain");
    assert_eq!(
        send(&asking, &[["resolved", "GpuLost", "10.1.1.13:9400", "monday"]]).unwrap(),
        [Resolved]
    );
    asking.until_run(id, Cancelled);
    send(&off, &[FIRING]).unwrap();
    off.until_run(RunId(1), Refused);
    assert_eq!(asking.head.count("scontrol update") + off.head.count("scontrol update"), 0);
}

#[test]
fn a_waiting_run_expires() {
    let rig = rig("ask");
    send(&rig, &[FIRING]).unwrap();
    rig.sql("UPDATE runs SET body = json_set(body, '$.created_at', '2020-01-01T00:00:00Z')");
    rig.until_run(RunId(1), Expired);
}

#[test]
fn a_bad_label_is_named_and_holds_up_no_other_alert() {
    let rig = rig("auto");
    let Err(Error::Invalid(why)) = send(&rig, &[["firing", "GpuLost", "a;reboot", ""], FIRING])
    else {
        panic!("it was accepted")
    };
    assert_eq!(why, "alerts[0]: node: \"a;reboot\" is not a node's name");
    rig.until_run(RunId(1), Succeeded);
}

#[test]
fn an_alert_that_comes_while_the_controller_restarts_is_not_lost() {
    let rig = rig("auto");
    rig.head.stop("slurmctld");
    assert!(matches!(send(&rig, &[FIRING]), Err(Error::Unavailable(_))));
    rig.head.start("slurmctld").unwrap();
    assert_eq!(send(&rig, &[FIRING]).unwrap(), [Requested]);
    crate::rig::until("the drain", || rig.head.reason(3));
}

#[test]
fn an_alert_outlives_the_resolution_of_another_that_shared_its_run() {
    let (rig, other) = (rig("ask"), ["firing", "GpuLost", "ip-10-1-1-13", "monday"]);
    send(&rig, &[FIRING, other]).unwrap();
    assert_eq!(rig.runs().len(), 1);
    assert_eq!(
        send(&rig, &[["resolved", "GpuLost", "10.1.1.13:9400", "monday"], other]).unwrap(),
        [Resolved, Requested]
    );
    assert_eq!(rig.waiting("Drain"), RunId(2));
}
