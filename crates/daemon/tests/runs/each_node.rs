//! An incident's runs and words, node by node.

use headwarden_model::incident::Severity;
use headwarden_model::run::Run;
use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook::*;
use headwarden_model::{Asker, RunId};
use headwarden_sim::node_name;
use headwarden_wire::{Audience, RunRequest};
use jiff::Timestamp;

use crate::rig::{Rig, on, until};

const ECC: &str = "RuntimeError: CUDA error: uncorrectable ECC error encountered";

fn nodes_of(run: &Run) -> String {
    run.plan.request.params["node"].clone()
}

fn waiting(rig: &Rig) -> Vec<Run> {
    rig.runs().into_iter().filter(|run| run.state == WaitingApproval).collect()
}

#[test]
fn a_site_runbook_acts_once_on_each_node_even_across_a_restart() {
    let mut rig = Rig::configured(12, "");
    rig.add_runbook("clean", crate::site::FILE);
    // Node 2 has a job, which blocks the runbook there and must block it nowhere else.
    rig.head.hold_node(2, "allocated+drain", "Prolog error");
    for (id, node) in (1..).zip(3..=5) {
        rig.head.hold_node(node, "idle+drain", "Prolog error");
        assert_eq!(nodes_of(&rig.until_run(RunId(id), Succeeded)), node_name(node));
        rig.restart();
    }
    rig.let_it_poll();
    assert_eq!((rig.runs().len(), rig.head.count("/bin/clean")), (3, 3));
    let served = rig
        .incident("prolog-failed")
        .affected
        .into_iter()
        .map(|it| it.served.get("clean").cloned());
    let expected = [None, Some("run-1"), Some("run-2"), Some("run-3")];
    assert_eq!(
        Vec::from_iter(served.into_iter().collect::<std::collections::BTreeSet<_>>()),
        expected.map(|it| it.map(str::to_owned))
    );
}

#[test]
fn a_reboot_that_waits_for_a_job_holds_up_no_other_node_and_the_cause_is_kept() {
    let rig = Rig::configured(12, "budgets.held_percent = 50");
    rig.head.hold_node(2, "allocated+drain", "Kill task failed");
    let first = rig.waiting("Drain");
    rig.approve(first).unwrap();
    rig.until_it_says(first, "still has 1 job");

    rig.head.hold_node(3, "idle+drain", "Kill task failed");
    let second = rig.waiting(&node_name(3));
    rig.approve(second).unwrap();
    assert_eq!((rig.finish(second).state, rig.head.handovers(2)), (Succeeded, 0));
    rig.head.end_job(2, "COMPLETED", 0, "").unwrap();
    rig.finish(first);

    let report = rig
        .call(async |daemon| daemon.queries.report(Timestamp::UNIX_EPOCH, Timestamp::MAX).await)
        .unwrap();
    let incidents =
        report.incidents.iter().filter(|it| it.repaired > 0).map(|it| it.cause.as_deref());
    assert_eq!(Vec::from_iter(incidents), [Some("slurm.kill-task-failed")]);
}

#[test]
fn a_busy_node_and_an_idle_one_get_a_run_each_and_a_no_stands_for_its_own_node() {
    let rig = Rig::configured(12, "budgets.held_percent = 50");
    rig.head.hold_node(2, "allocated+drain", "Kill task failed");
    rig.head.hold_node(3, "idle+drain", "Kill task failed");
    until("two runs", || (waiting(&rig).len() == 2).then_some(()));

    let id = rig.waiting(&node_name(3));
    let cancelled =
        rig.call(async |daemon| daemon.runs.cancel(id, "ann", Some("it is mine")).await).unwrap();
    let shown = headwarden_wire::Run::new(&cancelled, Audience::Trusted);
    assert_eq!(shown.cancellation_reason.unwrap(), "it is mine");
    rig.head.hold_node(4, "idle+drain", "Kill task failed");
    rig.waiting(&node_name(4));
    rig.let_it_poll();
    assert_eq!(Vec::from_iter(waiting(&rig).iter().map(nodes_of)), [2, 4].map(node_name));
}

#[test]
fn a_dismissal_keeps_its_reason_and_covers_no_other_node() {
    let mut rig = Rig::configured(12, "");
    rig.head.hold_node(3, "down+not_responding", "Not responding");
    let id = rig.incident("not-responding").id.parse().unwrap();
    rig.call(async |daemon| daemon.incidents.dismiss(id, "ann", Some("it is on order")).await)
        .unwrap();
    rig.restart();
    rig.head.hold_node(2, "down+not_responding", "Not responding");
    assert_eq!(rig.incident("not-responding").nodes, [node_name(2)]);
    let old = rig.call(async |daemon| {
        daemon.queries.show_incident(&daemon.incidents.get(id).await.unwrap(), Audience::Trusted)
    });
    assert_eq!(old.dismissal.unwrap().text.unwrap(), "it is on order");
}

#[test]
fn a_sites_rule_gives_a_reason_its_cause_and_an_unknown_reason_is_only_listed() {
    let rig = Rig::configured(12, "");
    rig.head.hold_node(3, "idle+drain", "pump-watch: coolant is low");
    let listed = until("the drain", || rig.status().drained.pop());
    assert_eq!(
        (listed.nodes, listed.reason.unwrap()),
        (node_name(3), "pump-watch: coolant is low".into())
    );
    assert_eq!(rig.incidents().len(), 0);

    let rule = "[[rule]]\nid = 'coolant'\ncause = 'gpu.hardware'\npatterns = ['^pump-watch: coolant']\n\
        summary = 'its coolant is low'\nadvice = 'Call the site.'";
    std::fs::create_dir_all(&rig.config.paths.rules_dir).unwrap();
    std::fs::write(rig.config.paths.rules_dir.join("site.toml"), rule).unwrap();
    assert_eq!(rig.incident("coolant").cause, "gpu.hardware");
    assert_eq!(rig.status().drained.len(), 0);
}

fn fail_on(rig: &Rig, job: u64, node: usize) {
    rig.head.start_job(job, node);
    rig.head.end_job(job, "FAILED", 1, ECC).expect("the job's output");
    until("the record", || {
        let job = rig.call(async |daemon| {
            daemon.queries.job(&job.into(), None, |_| Audience::Trusted).await
        });
        job.ok().filter(|job| job.ended_at.is_some())
    });
}

#[test]
fn a_gpu_error_in_a_jobs_output_is_a_ticket_whose_drain_asks_and_that_fails_no_guard() {
    let mut rig =
        Rig::configured(12, "runbooks.drain-node.mode = 'auto'\nincidents.hold_down = '0s'");
    (10..14).for_each(|job| fail_on(&rig, job, 3));
    rig.restart();
    let drain = rig.waiting("Drain");
    let [ticket] = &rig.incidents()[..] else { panic!("{:?}", rig.incidents()) };
    assert_eq!(
        (&*ticket.cause, ticket.severity, &ticket.nodes[..]),
        ("gpu.hardware", Severity::Ticket, &[node_name(3)][..])
    );
    assert_eq!(rig.head.reason(3), None);

    rig.approve(drain).unwrap();
    rig.until_run(drain, Succeeded);
    rig.let_it_poll();
    assert_eq!(Vec::from_iter(rig.incidents().into_iter().map(|it| it.id)), [&*ticket.id]);
    let asked =
        RunRequest { params: on(ResumeNode, &[3]).params, dry_run: true, ..RunRequest::default() };
    let caller = headwarden_daemon::Caller { name: "token".into(), asker: Asker::Machine };
    assert!(
        rig.call(async |daemon| daemon.runs.request(ResumeNode, asked, &caller, None).await)
            .unwrap()
            .plan
            .is_routine()
    );
    let report = rig
        .call(async |daemon| daemon.queries.report(Timestamp::UNIX_EPOCH, Timestamp::MAX).await)
        .unwrap();
    assert_eq!(report.outages[0].cause.as_deref(), Some("gpu.hardware"));
    rig.finish(rig.run(on(ResumeNode, &[3])).id);
    until("its end", || rig.incidents().is_empty().then_some(()));
}

#[test]
fn a_gpu_ticket_outlasts_a_health_scripts_own_drain_and_a_dismissed_drain_stays_in_sight() {
    let rig = Rig::configured(12, "");
    fail_on(&rig, 10, 3);
    let ticket = rig.incident("job-reports-gpu-fault");
    rig.head.hold_node(3, "idle+drain", "NHC: the scratch disk is dirty");
    let id = rig.incident("health-check-failed").id.parse().unwrap();
    rig.call(async |daemon| daemon.incidents.dismiss(id, "ann", None).await).unwrap();
    until("a note", || rig.status().notes.concat().contains(&node_name(3)).then_some(()));

    rig.head.resume_node(3);
    rig.let_it_poll();
    rig.let_it_poll();
    assert_eq!(Vec::from_iter(rig.incidents().into_iter().map(|it| it.id)), [ticket.id]);
}

#[test]
fn a_job_that_prints_a_gpu_error_and_hangs_opens_the_ticket_too() {
    let rig = Rig::new();
    rig.head.start_job(10, 3);
    std::fs::write(rig.head.output_of(10), format!("{ECC}\n")).unwrap();
    assert_eq!(rig.incident("job-reports-gpu-fault").nodes, [node_name(3)]);
}

#[test]
fn a_running_jobs_task_number_alone_blames_no_node() {
    let rig = Rig::configured(6, "");
    rig.head.start_wide_job(10, 3..=6);
    std::fs::write(rig.head.output_of(10), format!("1: {ECC}\n")).unwrap();
    // By the time that a later job's line is read, this one's has been.
    rig.let_it_poll();
    rig.head.start_job(11, 6);
    std::fs::write(rig.head.output_of(11), format!("{ECC}\n")).unwrap();
    assert_eq!(rig.incident("job-reports-gpu-fault").nodes, [node_name(6)]);
}

#[test]
fn one_user_opens_three_tickets_and_a_dismissal_makes_no_room_for_more() {
    let rig = Rig::configured(12, "incidents.hold_down = '0s'");
    (3..=12).for_each(|node| fail_on(&rig, 100 + node as u64, node));
    rig.let_it_poll();
    let tickets = rig.incidents();
    assert_eq!(Vec::from_iter(tickets.iter().map(|it| it.severity)), [Severity::Ticket; 3]);

    let id = tickets[0].id.parse().unwrap();
    rig.call(async |daemon| daemon.incidents.dismiss(id, "ann", None).await).unwrap();
    fail_on(&rig, 200, 3);
    rig.let_it_poll();
    assert_eq!(rig.incidents().len(), 2);
    assert!(rig.status().notes.concat().contains("over the cap on tickets: ip-10-1-1-[13,16-22]"));
}

#[test]
fn an_outage_has_the_same_cause_whatever_period_the_report_covers() {
    let rig = Rig::new();
    rig.head.hold_node(3, "fail", "Action:Replace");
    rig.incident("hyperpod-recovery");
    let (instance, day) = (rig.head.instance(3), 86_400_000_000_i64);
    let detail = "HealthMonitoringAgentDetectionEvent NvidiaErrorTerminate: Xid 79, GPU has fallen off the bus";
    let event = headwarden_model::Event::new(
        headwarden_model::EventKind::HealthReported,
        Timestamp::now(),
        headwarden_model::world::Source::HealthLogs,
        headwarden_model::SubjectKind::Instance.called(instance),
        "a fault",
    );
    let batch =
        headwarden_store::Batch::of([event.quoting(headwarden_model::Captured::new(detail))]);
    rig.call(async |daemon| daemon.store().write(&batch).await).unwrap();
    rig.sql(&format!("UPDATE events SET time = time - 2 * {day}"));
    for days in [1, 7] {
        let since = Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        let report =
            rig.call(async |daemon| daemon.queries.report(since, Timestamp::MAX).await).unwrap();
        assert_eq!(report.outages[0].cause.as_deref(), Some("gpu.hardware"), "{days}");
    }
}
