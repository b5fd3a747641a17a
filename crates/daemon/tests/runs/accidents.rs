//! Accidents that other self-healing systems have had, each by the name of its report. `decide` has the rest.

use headwarden_daemon::{Caller, Config};
use headwarden_model::RunId;
use headwarden_model::run::GuardVerdict;
use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook::*;

use crate::rig::{Rig, on, until};

#[test]
fn nvsentinel_1280_a_restart_reboots_no_node_that_is_back_in_service() {
    let mut rig = Rig::new();
    rig.head.hold_node(3, "idle+drain", "Kill task failed");
    let id = rig.waiting("Action:Reboot");
    rig.crash();
    rig.head.resume_node(3);
    rig.config
        .runbooks
        .extend(Config::parse("runbooks.reboot-node.mode = 'auto'").unwrap().runbooks);
    rig.start();
    rig.until_run(id, Cancelled);
    rig.let_it_poll();
    assert_eq!((rig.runs().len(), rig.head.count("scontrol update")), (1, 0));
}

#[test]
fn nvsentinel_121_a_wait_that_is_cancelled_undone_or_runs_out_is_no_success() {
    let rig = Rig::new();
    let waiting = |wait: &str| {
        let mut request = on(RebootNode, &[2]);
        request.params.insert("wait".into(), wait.into());
        rig.run(request).id
    };
    let id = waiting("1h");
    rig.until_it_says(id, "still has 1 job");
    let cancelled = rig.call(async |daemon| daemon.runs.cancel(id, "ann", None).await).unwrap();
    assert_eq!(
        (cancelled.state, &*cancelled.result.unwrap()),
        (Cancelled, "step 2: cancelled by ann; ip-10-1-1-12 stays drained until resume-node")
    );
    rig.incident("held-by-headwarden");
    assert_eq!(rig.finish(waiting("1s")).state, Expired);

    let id = waiting("2h");
    rig.until_it_says(id, "still has 1 job");
    rig.head.resume_node(2);
    assert_eq!(
        (rig.finish(id).state, rig.head.handovers(2), rig.head.reason(2)),
        (Cancelled, 0, None)
    );
}

#[test]
fn nvsentinel_1387_a_node_that_has_left_ends_its_run() {
    let rig = Rig::new();
    let id = rig.run(on(RebootNode, &[3])).id;
    rig.until_it_says(id, "still with HyperPod");
    rig.head.resize(2).unwrap();
    rig.head.start("sagemaker-cluster-agent").unwrap();
    rig.head.reconfigure();
    assert!(rig.until_run(id, Failed).result.unwrap().ends_with("since Slurm no longer has it"));
}

#[test]
fn nvsentinel_1536_a_fault_that_arrives_during_a_repair_is_seen_to_after_it() {
    let rig = Rig::configured(5, "runbooks.reboot-node.mode = 'auto'");
    rig.head.hold_node(3, "idle+drain", "Kill task failed");
    rig.until_it_says(RunId(1), "still with HyperPod");
    rig.head.hold_node(4, "idle+drain", "Kill task failed");
    until("the fleet's budget", || rig.incidents().into_iter().find_map(|it| it.held_back));
    rig.finish(RunId(1));
    assert_eq!((rig.finish(RunId(2)).state, rig.head.handovers(4)), (Succeeded, 1));
}

#[test]
fn nvsentinel_1808_a_reboot_that_never_ends_has_a_stored_deadline() {
    let mut rig = Rig::new();
    let id = rig.run(on(RebootNode, &[3])).id;
    rig.until_it_says(id, "still with HyperPod");
    rig.crash();
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    rig.sql(&format!("UPDATE runs SET body = json_set(body, '$.journal[#-1].deadline', '{soon}')"));
    rig.start();
    rig.until_run(id, NeedsOperator);
    assert_eq!(rig.head.reason(3).unwrap(), "Action:Reboot");
}

#[test]
fn nvsentinel_022_the_breaker_latches_across_a_restart_and_queues_nothing_for_its_reset() {
    let mut rig = Rig::configured(4, "runbooks.drain-node.mode = 'auto'");
    let alert = |rig: &Rig, node| {
        rig.finish(rig.ask(&Caller::machine("token a"), on(DrainNode, &[node])).unwrap().id).state
    };
    rig.head.fail(&["scontrol update"]);
    assert_eq!([1, 2, 3].map(|node| alert(&rig, node)), [Failed; 3]);
    rig.head.fail(&[]);
    rig.restart();
    rig.incident("breaker-tripped");
    assert_eq!(alert(&rig, 4), Refused);

    rig.call(async |daemon| daemon.controls.reset_breaker("ann", None).await).unwrap();
    rig.let_it_poll();
    assert_eq!((rig.incidents().len(), rig.head.reason(4)), (0, None));
    rig.head.fail(&["scontrol update"]);
    assert_eq!((alert(&rig, 4), rig.status().breaker.tripped), (Failed, false));
}

#[test]
fn parallelcluster_node_pr_727_a_refusal_keeps_every_guards_verdict() {
    let rig = Rig::new();
    rig.head.reserve_node(3);
    rig.run(on(ReplaceNode, &[3]));
    let guards = rig.runs().remove(0).plan.guards;
    let failed: Vec<_> = guards
        .iter()
        .filter(|guard| guard.verdict == GuardVerdict::Fail)
        .map(|guard| &guard.name)
        .collect();
    assert_eq!((failed, guards.len()), (vec![&"held".to_owned()], 14));
}

#[test]
fn clustermgtd_a_restart_refills_no_nodes_budget() {
    let mut rig = Rig::new();
    for _ in 0..2 {
        assert_eq!(rig.finish(rig.run(on(RebootNode, &[3])).id).state, Succeeded);
        rig.restart();
    }
    assert!(rig.run(on(RebootNode, &[3])).result.unwrap().starts_with("guard node-budget"));
}

#[test]
fn patroni_a_pause_is_stored_keeps_watching_and_lets_a_person_act() {
    let mut rig = Rig::configured(3, "incidents.hold_down = '0s'");
    let pause = headwarden_wire::MaintenanceStart {
        length: "1h".into(),
        reason: "patching".into(),
        nodes: None,
    };
    rig.call(async |daemon| daemon.controls.start_maintenance(pause, "ann").await).unwrap();
    rig.restart();
    rig.head.start("slurmd").unwrap();
    let held = until("the reason", || {
        rig.incidents()
            .into_iter()
            .find(|it| it.held_back.as_ref().is_some_and(|why| why.contains("maintenance")))
    });
    assert_eq!((held.severity, rig.conf()), (headwarden_model::incident::Severity::Ticket, None));
    assert_eq!(rig.finish(rig.run(RestoreSlurmConf).id).state, Succeeded);
}
