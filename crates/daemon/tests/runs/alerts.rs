use headwarden_daemon::{Error, Result};
use headwarden_model::RunId;
use headwarden_model::run::RunState::*;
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
        .call(async |daemon| daemon.runs.take_alerts(&alerts, "token am").await)?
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
fn an_approval_that_meets_an_unknown_guard_leaves_the_run_waiting() {
    let rig = rig("ask");
    send(&rig, &[FIRING]).unwrap();
    let id = rig.waiting("Drain");
    rig.head.fail(&["sinfo"]);
    let Err(Error::Unavailable(why)) = rig.approve(id) else { panic!("it did not wait") };
    assert_eq!(why, "guard nodes: Slurm's nodes cannot be read; run-1 still waits, so try again");
    rig.head.fail(&[]);
    rig.approve(id).unwrap();
    rig.until_run(id, Succeeded);
}

#[test]
fn an_alert_asks_again_if_its_run_was_outdated_by_the_time_of_the_approval() {
    let rig = Rig::configured(
        3,
        "budgets.held_percent = 100\n[[alerts]]\nmatch.alertname = 'GpuLost'\n\
        runbook = 'drain-node'\nparams.node = 'ip-10-1-1-[12-13]'",
    );
    rig.head.hold_node(3, "idle+drain", "Prolog error");
    send(&rig, &[FIRING]).unwrap();
    let id = rig.waiting("Drain ip-10-1-1-12,");
    rig.head.resume_node(3);
    assert!(matches!(rig.approve(id), Err(Error::Conflict(_))));
    assert_eq!(send(&rig, &[FIRING]).unwrap(), [Requested]);
    rig.waiting("Drain ip-10-1-1-[12-13]");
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

#[test]
fn an_alert_that_outlasts_a_maintenance_is_served_after_it() {
    let rig = rig("auto");
    for nodes in [Some("ip-10-1-1-[12-13]"), None] {
        let asked = headwarden_wire::MaintenanceStart {
            length: "1h".into(),
            reason: "work".into(),
            nodes: nodes.map(Into::into),
        };
        rig.call(async |daemon| daemon.controls.start_maintenance(asked, "ann").await).unwrap();
    }
    assert_eq!(send(&rig, &[FIRING]).unwrap(), [Requested]);
    for (nodes, outcome) in [(None, Repeated), (Some("ip-10-1-1-13"), Requested)] {
        rig.call(async |daemon| daemon.controls.end_maintenance(nodes, "ann").await).unwrap();
        assert_eq!(send(&rig, &[FIRING]).unwrap(), [outcome]);
    }
    rig.until_run(RunId(2), Succeeded);
    assert_eq!(rig.status().maintenance[0].nodes, ["ip-10-1-1-12"]);
}

#[test]
fn an_odd_label_still_drains_and_a_rule_that_cannot_work_is_shown() {
    let rule = |name, runbook, params| {
        format!(
            "[[alerts]]\nmatch.alertname = '{name}'\nrunbook = '{runbook}'\nparams = {{ {params} }}\n"
        )
    };
    let rules = [
        rule("GpuLost", "drain-node", "node = 'ip-10-1-1-13', reason = '{{instance}}'"),
        rule("a", "drain", ""),
        rule("b", "drain-node", "nodes = 'x'"),
        rule("c", "drain-node", ""),
    ];
    let rig = Rig::configured(3, &format!("runbooks.drain-node.mode = 'auto'\n{}", rules.concat()));
    send(&rig, &[["firing", "GpuLost", "0000:3b\n$(x) Action:Replace", ""]]).unwrap();
    assert_eq!(
        crate::rig::until("the drain", || rig.head.reason(3)),
        "headwarden: run-1: 0000:3b__(x) Action_Replace"
    );
    let notes = rig.status().notes;
    let faults: Vec<_> = notes.iter().filter_map(|note| note.split(": ").nth(1)).collect();
    assert_eq!(
        faults,
        [
            "there is no runbook drain",
            "drain-node has no parameter nodes",
            "it lacks the parameter node"
        ]
    );
}

#[test]
fn alerts_do_not_pile_up_behind_a_slow_slurm() {
    let rig = rig("ask");
    let labels =
        json!({ "alertname": "GpuLost", "instance": FIRING[2], "note": "x".repeat(3 << 20) });
    let alert = json!({ "status": "firing", "labels": labels, "startsAt": "monday" });
    let group = [serde_json::from_value(alert).unwrap()];
    let replies = rig.call(async |daemon| {
        let send = || daemon.runs.take_alerts(&group, "token am");
        tokio::join!(biased; send(), send(), send())
    });
    assert!(matches!(replies, (Ok(_), Ok(_), Err(Error::Unavailable(_)))));
    assert_eq!(send(&rig, &[["firing", "Other", "", ""]]).unwrap(), [Unmatched]);
}
