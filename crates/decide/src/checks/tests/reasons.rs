//! What a node's reason, and the controller's log, say of it.

use super::*;
use crate::runbooks::plan;

const SSHD: &str = "NHC: check_ps_service: Service sshd is not running";

fn healthy_guard(world: &World, asker: Asker) -> (GuardVerdict, bool) {
    let plan = plan(world, &Runbook::ResumeNode.with("node", "n1"), asker).unwrap();
    let guard = plan.guards.into_iter().find(|guard| guard.name == "healthy").unwrap();
    (guard.verdict, guard.blocks)
}

#[test]
fn a_health_check_gives_an_incident_for_each_reason_and_a_page_at_half() {
    let (ticket, page) = (
        "ticket slurm.health-check health-check-failed",
        "page slurm.health-check health-check-failed",
    );
    let slow = |ms| format!("NHC: check_cmd_output: took {ms} ms");
    let world = healthy().fleet_of(16).node("n1", "drain", SSHD);
    let problems = check(
        world.node("n2", "drain", &slow(7)).node("n3", "drain", &slow(91)),
        &[ticket, ticket],
    );
    assert_eq!([problems[0].nodes.len(), problems[1].nodes.len()], [2, 1]);
    assert_eq!(check(healthy().nodes(1..=3, "drain", SSHD), &[page])[0].fix, None);
}

#[test]
fn a_reason_that_a_rule_knows_gives_the_cause_and_the_hold_stays_its_owners() {
    let world = healthy().node("n1", "drain", "GPU 3 is lost").known_as("n1", Cause::GpuHardware);
    assert_eq!(check(world.clone(), &["ticket gpu.hardware known"])[0].fix, None);
    assert_eq!(healthy_guard(&world, Asker::Person), (GuardVerdict::Fail, true));
    let reboot = plan(&world, &Runbook::RebootNode.with("node", "n1"), Asker::Machine).unwrap();
    assert_eq!(reboot.blocker(&[]).unwrap().name, "held");
}

#[test]
fn a_reason_of_slurms_that_no_rule_knows_is_shown_as_it_is_and_is_no_good_news() {
    let by_slurm = |state| {
        healthy()
            .node("n1", state, "new words")
            .edit_node("n1", |it| it.reason.as_mut().unwrap().is_slurms = true)
    };
    let problems = check(by_slurm("drain"), &["ticket slurm.node-down drained-by-slurm"]);
    assert_eq!(problems[0].evidence, [Captured::new("new words")]);
    check(by_slurm("drain+invalid_reg"), &["ticket slurm.node-registration registration-refused"]);
    assert_eq!(healthy_guard(&by_slurm("drain"), Asker::Machine), (GuardVerdict::Fail, false));
    assert_eq!(healthy_guard(&by_slurm("drain"), Asker::Person), (GuardVerdict::Unknown, false));
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The controller has logged an error of this rule at second 100, which names these nodes or none.
fn logged(world: World, cause: Cause, rule: &str, names: &[&str]) -> World {
    let error = LoggedError {
        finding: finding(cause, rule, false),
        nodes: names.iter().map(|&name| (name.into(), at(100))).collect(),
        nameless: names.is_empty().then_some(Burst { first: at(100), last: at(100) }),
        came_through_head: false,
    };
    world.with(|world| {
        world.now = at(200);
        change(&mut world.controller_log, |log| log.errors.extend([(rule.to_owned(), error)]));
    })
}

#[test]
fn only_the_node_that_the_log_names_is_silent_for_its_munge_key() {
    let world = healthy().fleet_of(8).nodes(1..=2, "down+not_responding", "Not responding");
    let problems = check(
        logged(world, Cause::SlurmAuth, "munge-key-differs", &["n2", "n3"]),
        &["ticket slurm.auth munge-key-differs", "ticket slurm.node-down not-responding"],
    );
    assert_eq!((&problems[0].nodes[..], &problems[0].fix), (&["n2".into()][..], &None));
}

#[test]
fn a_node_runs_an_old_slurm_conf_until_its_slurmd_has_started_anew() {
    let stale = |second_started| {
        logged(healthy(), Cause::SlurmConfigMismatch, "config-differs", &["n1", "n2"]).with(
            |world| {
                let started = [("n1".into(), at(50)), ("n2".into(), at(second_started))];
                change(&mut world.node_details, |it| it.slurmd_started = started.into());
            },
        )
    };
    let expected = ["ticket slurm.config-mismatch config-differs"];
    assert_eq!([100, 101].map(|second| check(stale(second), &expected)[0].nodes.len()), [2, 1]);
}

#[test]
fn the_logs_word_alone_is_a_ticket_and_pages_only_once_nothing_has_been_saved() {
    let failing = |saved, now| {
        logged(healthy(), Cause::SlurmState, "state-not-saved", &[]).with(|world| {
            world.now = at(now);
            change(&mut world.state_dir, |dir| dir.saved_at = Some(at(saved)));
        })
    };
    check(failing(90, 200), &["ticket slurm.state state-not-saved"]);
    check(failing(90, 700), &["page slurm.state state-not-saved"]);
    check(failing(110, 700), &[]);
    check(
        logged(healthy(), Cause::SlurmSubmitRejected, "job-table-full", &[]),
        &["ticket slurm.submit-rejected job-table-full"],
    );
    check(logged(healthy(), Cause::SlurmAuth, "clock-skew", &[]), &[]);
}

#[test]
fn a_failed_prolog_names_the_held_jobs_and_offers_a_resume_once_something_has_changed() {
    let world = healthy().node("n1", "idle+drain", "Prolog error").with(|world| {
        change(&mut world.jobs, |jobs| jobs[0].is_held_after_failed_launch = true);
    });
    let expected = ["ticket slurm.prolog prolog-failed"];
    let problem = check(world.clone(), &expected).remove(0);
    assert_eq!((problem.evidence[1].reveal(), problem.fix), ("Held jobs: 7", None));
    let mended =
        world.with(|world| change(&mut world.node_details, |it| it.scripts_changed = Some(at(1))));
    assert_eq!(check(mended, &expected)[0].fix, Some(Runbook::ResumeNode.with("node", "n1")));
}

#[test]
fn a_reboot_of_slurms_is_a_fault_only_once_it_has_timed_out() {
    let rebooting = healthy().nodes(1..=2, "down+reboot_issued", "kernel : reboot issued");
    check(rebooting, &["ticket slurm.nodes-out many-nodes-out"]);
    let lost =
        healthy().node("n1", "down+not_responding", "kernel : reboot issued : reboot timed out");
    check(lost, &["ticket slurm.node-down not-responding"]);
}
