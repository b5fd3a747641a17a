use headwarden_daemon::{Caller, Error};
use headwarden_model::RunId;
use headwarden_model::incident::Health;
use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook;
use headwarden_wire::RunRequest;

use crate::rig::{Rig, until};

fn lost_accounting() -> (Rig, RunId) {
    let rig = Rig::new();
    rig.head.lose_accounting().expect("the edit");
    let id = rig.waiting("Reconfigure");
    (rig, id)
}

#[test]
fn with_aws_denied_the_head_is_healthy_and_still_recovers() {
    let rig = Rig::new();
    let before = rig.conf();
    until("health", || (rig.status().health == Health::Ok).then_some(()));
    rig.head.start("slurmd").unwrap();
    rig.until_run(RunId(1), Succeeded);
    assert_eq!((rig.conf(), rig.head.jobs()), (before, vec![1, 2]));
}

#[test]
fn an_approval_does_not_cover_a_plan_that_has_changed() {
    let (rig, id) = lost_accounting();
    rig.head.edit_conf(|text| format!("# a note\n{text}")).unwrap();
    assert!(matches!(rig.approve(id), Err(Error::Conflict(_))));
    rig.until_run(id, Expired);
    assert_eq!(rig.head.count("scontrol reconfigure"), 0);

    let next = rig.waiting("Reconfigure");
    rig.approve(next).unwrap();
    assert_eq!(rig.until_run(next, Succeeded).approved_by.as_deref(), Some("operator"));
}

#[test]
fn an_approval_checks_the_guards_again() {
    let (rig, id) = lost_accounting();
    rig.head.hold_node(3, "idle+fail", "Action:Replace");
    assert_eq!(
        rig.approve(id).unwrap().result.unwrap(),
        "guard hyperpod: HyperPod is recovering 1 node"
    );

    let forced = RunRequest { force: vec!["hyperpod".into()], ..RunRequest::default() };
    let run = rig
        .call(async |daemon| {
            daemon
                .runs
                .request(Runbook::RestoreAccounting, forced, &Caller::person("operator"), None)
                .await
        })
        .unwrap();
    assert_eq!(rig.until_run(run.id, Succeeded).forced, ["hyperpod"]);
}

#[test]
fn slurmdbd_dying_during_validation_stops_the_reconfigure() {
    let (rig, id) = lost_accounting();
    rig.hold_at("systemd-run", || drop(rig.approve(id)));
    rig.head.stop("slurmdbd");
    rig.head.hang(&[]);
    assert_eq!(rig.until_run(id, Failed).result.unwrap(), "step 2: slurmdbd has stopped answering");
    assert_eq!(rig.head.count("scontrol reconfigure"), 0);
}

#[test]
fn an_edit_during_validation_is_not_overwritten_and_no_second_run_starts() {
    let (rig, id) = lost_accounting();
    rig.hold_at("systemd-run", || drop(rig.approve(id)));
    let second = rig.call(async |daemon| {
        daemon
            .runs
            .request(
                Runbook::RestartController,
                RunRequest::default(),
                &Caller::person("other"),
                None,
            )
            .await
    });
    assert!(second.unwrap().result.unwrap().starts_with("guard one-at-a-time"));

    rig.head.edit_conf(|text| format!("KillWait=9\n{text}")).unwrap();
    let theirs = rig.conf();
    rig.head.hang(&[]);
    rig.until_run(id, Failed);
    assert_eq!(rig.conf(), theirs);
}

#[test]
fn a_cancelled_run_is_not_proposed_again() {
    let (rig, id) = lost_accounting();
    rig.call(async |daemon| daemon.runs.cancel(id, "operator", None).await).unwrap();
    rig.let_it_poll();
    assert_eq!(rig.runs().last().map(|run| (run.id, run.state)), Some((id, Cancelled)));
    assert!(matches!(rig.approve(id), Err(Error::Conflict(_))));
}

#[test]
fn the_budget_of_unattended_runs_survives_a_restart() {
    let mut rig = Rig::new();
    for n in 1..=5 {
        rig.head.start("slurmd").unwrap();
        rig.until_run(RunId(n), Succeeded);
    }
    rig.crash();
    rig.start();
    rig.head.start("slurmd").unwrap();
    rig.waiting("Write version 1");
    assert_eq!(rig.conf(), None);
}

#[test]
fn observing_only_changes_nothing_and_says_why() {
    let mut rig = Rig::new();
    rig.crash();
    rig.config.observe_only = true;
    rig.start();
    rig.head.start("slurmd").unwrap();
    until("the reason", || {
        rig.status()
            .incidents
            .into_iter()
            .filter_map(|incident| incident.held_back)
            .find(|why| why.contains("is off"))
    });
    let run = rig.call(async |daemon| {
        daemon
            .runs
            .request(
                Runbook::RestoreSlurmConf,
                RunRequest::default(),
                &Caller::person("operator"),
                None,
            )
            .await
    });
    assert_eq!((run.unwrap().state, rig.conf()), (Refused, None));
}
