//! `test-nodes` on the simulator, which notes any test that loads a node in use.

use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook::*;
use headwarden_model::run::{Request, Run};
use headwarden_sim::{Ailment, node_name};

use crate::rig::{Rig, on, until};

const NODES: usize = 12;

fn rig(toml: &str) -> Rig {
    Rig::configured(NODES, &format!("budgets.held_percent = 50\n{toml}"))
}

fn held(rig: &Rig) -> Vec<usize> {
    (1..=NODES).filter(|node| rig.head.reason(*node).is_some()).collect()
}

fn four() -> Request {
    on(TestNodes, &[3, 4, 5, 6])
}

fn result(run: &Run) -> &str {
    run.result.as_deref().unwrap_or_default()
}

#[test]
fn it_finds_the_bad_nodes_in_batches_passes_over_a_job_and_offers_to_drain() {
    let rig = rig("");
    rig.head.afflict(4, Some(Ailment::SlowNetwork));
    rig.head.afflict(11, Some(Ailment::BadMemory));
    rig.head.hold_node(7, "idle+drain", "for a fan");
    let run = rig.finish(rig.run(on(TestNodes, &Vec::from_iter(2..=NODES))).id);
    for part in [
        "65% of its peers' bandwidth): ip-10-1-1-14",
        "bad (it fails DCGM's memory test): ip-10-1-1-21",
        "not tested (it has a job): ip-10-1-1-12",
    ] {
        assert!(result(&run).contains(part), "{}", result(&run));
    }
    assert_eq!((held(&rig), rig.head.harm()), (vec![4, 7, 11], Vec::new()));
    assert_eq!(rig.head.reason(7).as_deref(), Some("for a fan"));
    assert_eq!(
        [3, 4].map(|node| rig.node(node).test.map(|it| it.passed)),
        [Some(true), Some(false)]
    );

    let drain = rig.waiting(&format!("Drain {}", node_name(4)));
    rig.approve(drain).unwrap();
    assert_eq!(rig.finish(drain).state, Succeeded);
    let resume = rig.run(on(ResumeNode, &[4]));
    assert_eq!(
        resume.plan.blocker(&[]).map(|it| &*it.name),
        Some("probe"),
        "no probe can clear it"
    );
}

#[test]
fn its_holds_open_no_incident_and_a_cancellation_gives_them_back() {
    let rig = rig("");
    rig.hold_at("srun dcgm", || drop(rig.run(four())));
    rig.let_it_poll();
    assert_eq!((held(&rig), rig.incidents().len()), (vec![3, 4, 5, 6], 0));
    let id = rig.runs()[0].id;
    rig.call(async |daemon| daemon.runs.cancel(id, "ann", None).await).unwrap();
    assert_eq!((rig.finish(id).state, held(&rig)), (Cancelled, vec![]));
}

#[test]
fn a_node_that_someone_resumes_is_loaded_no_more() {
    let rig = rig("");
    rig.hold_at("srun dcgm", || drop(rig.run(on(TestNodes, &[3]))));
    rig.head.resume_node(3);
    let run = rig.finish(rig.runs()[0].id);
    assert!(result(&run).contains("not tested (someone has resumed it)"), "{}", result(&run));
}

#[test]
fn more_than_the_budget_at_once_is_for_a_person_to_force() {
    let (rig, mut request) = (rig(""), on(TestNodes, &Vec::from_iter(3..=NODES)));
    request.params.insert("batch".into(), "all".into());
    assert_eq!(rig.run(request).plan.blocker(&[]).map(|it| &*it.name), Some("fleet"));
}

#[test]
fn holds_that_an_observing_daemon_may_not_lift_are_reported() {
    let mut rig = rig("");
    rig.hold_at("srun dcgm", || drop(rig.run(four())));
    rig.config.observe_only = true;
    rig.restart();
    assert_eq!(rig.finish(rig.runs()[0].id).state, NeedsOperator);
    let incident =
        until("an incident", || rig.incidents().into_iter().find(|it| !it.nodes.is_empty()));
    assert_eq!((incident.nodes.len(), held(&rig).len()), (4, 4));
}

#[test]
fn only_the_test_that_found_a_fault_clears_it() {
    let rig = rig("budgets.per_node = 9");
    let search = |nodes: &[usize], level: &str| {
        let mut request = on(TestNodes, nodes);
        request.params.insert("level".into(), level.into());
        rig.finish(rig.run(request).id);
        held(&rig)
    };
    rig.head.afflict(3, Some(Ailment::SlowNetwork));
    rig.head.afflict(4, Some(Ailment::BadMemory));
    assert_eq!(search(&[3, 4, 5, 6, 7], "2"), [3, 4]);
    rig.head.afflict(4, None);
    for (nodes, level) in [(&[3][..], "2"), (&[3, 5], "2"), (&[4, 5, 6], "0"), (&[4], "1")] {
        assert_eq!(search(nodes, level), [3, 4], "{nodes:?} at level {level}");
    }
    rig.head.afflict(3, None);
    assert_eq!((search(&[4], "3"), search(&[3, 5], "0")), (vec![3], vec![]));
}

#[test]
fn a_check_of_the_sites_that_fails_everywhere_keeps_no_node_held() {
    let rig = rig("");
    std::fs::create_dir(&rig.config.paths.probes_dir).unwrap();
    std::fs::write(
        rig.config.paths.probes_dir.join("all.toml"),
        "summary = 'no'\nrun = ['/bin/false']",
    )
    .unwrap();
    assert_eq!((rig.finish(rig.run(four()).id).state, held(&rig)), (Succeeded, vec![]));
    assert_eq!(rig.incident("site-all").nodes.len(), 4);
}
