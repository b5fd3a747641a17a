//! A node's story and the report, from what the daemon saw happen.

use headwarden_daemon::Error;
use headwarden_model::run::Runbook::ReplaceNode;
use headwarden_sim::node_name;
use headwarden_store::Window;
use headwarden_wire::{Audience, Holder, NodeInFull, Report};
use jiff::Timestamp;

use crate::rig::{Rig, on, until};

const LOST_GPU: &str = "NVRM: Xid (PCI:0000:b9:00): 79, GPU has fallen off the bus.";

fn node(rig: &Rig, known_as: &str) -> Result<NodeInFull, Error> {
    rig.call(async |daemon| daemon.queries.node(known_as, Audience::Trusted).await)
}

/// Oldest first.
fn timeline(rig: &Rig, known_as: &str) -> Vec<String> {
    let events =
        rig.call(async |daemon| daemon.queries.timeline(known_as, Window::newest(100)).await);
    events.expect("the timeline").into_iter().rev().map(|(_, event)| event.summary).collect()
}

fn report(rig: &Rig) -> Report {
    rig.call(async |daemon| daemon.queries.report(Timestamp::UNIX_EPOCH, Timestamp::MAX).await)
        .expect("the report")
}

fn until_told(rig: &Rig, node: usize, words: &str) {
    until(words, || timeline(rig, &node_name(node)).into_iter().find(|it| it.contains(words)));
}

fn replace(rig: &Rig, node: usize) {
    rig.finish(rig.run(on(ReplaceNode, &[node])).id);
    until_told(rig, node, "in place of");
}

#[test]
fn one_timeline_runs_through_a_replacement_under_any_of_the_nodes_names() {
    let mut rig = Rig::new();
    let (name, old) = (node_name(3), rig.head.instance(3));
    rig.head.start_wide_job(7, [1, 3]);
    rig.head.end_job(7, "FAILED", 1, "CUDA out of memory").unwrap();
    until_told(&rig, 3, "job 7");
    replace(&rig, 3);
    rig.restart();
    rig.head.hold_node(3, "idle+drain", "fan noise");
    let held = until("the hold", || {
        node(&rig, &name).ok().filter(|it| it.node.reason.is_some() && it.ssm_target.is_some())
    });
    rig.let_it_poll();

    let new = rig.head.instance(3);
    assert_eq!(
        (held.node.holder, held.node.reason.unwrap()),
        (Some(Holder::Person), "fan noise".into())
    );
    assert_eq!(
        held.ssm_target.unwrap(),
        format!("sagemaker-cluster:abcd1234efgh_worker-group-1-{new}")
    );
    assert_eq!(held.log_stream.unwrap(), format!("LifecycleConfig/worker-group-1/{new}"));
    let tenures = held.instances.iter().map(|it| (&it.instance_id, it.until.is_some()));
    assert_eq!(Vec::from_iter(tenures), [(&old, true), (&new, false)]);

    let story = timeline(&rig, &name);
    let place = |words| story.iter().position(|it| it.contains(words)).expect(words);
    let places = ["job 7", "replace-node", "in place of"].map(place);
    assert!(places.is_sorted() && story.last().unwrap().contains("drain"), "{story:#?}");
    for alias in [&old, &new, "10.1.1.13"] {
        assert_eq!(timeline(&rig, alias), story, "{alias}");
    }
    assert!(!timeline(&rig, &node_name(2)).concat().contains("job 7"));
    assert!(matches!(node(&rig, "ip-10-1-1-99"), Err(Error::NotFound(_))));
}

#[test]
fn a_node_that_keeps_failing_is_reported_until_it_is_replaced() {
    let rig = Rig::new();
    for round in 1..=2 {
        rig.head.hold_node(3, "idle+drain", LOST_GPU);
        until("the outage", || report(&rig).outages.pop().filter(|it| it.count == round));
        rig.head.resume_node(3);
        until("the repair", || report(&rig).outages.pop().filter(|it| it.repaired == round));
        // Signs within an hour of each other are one fault.
        rig.sql("UPDATE events SET time = time - 86400000000; UPDATE tenures SET since = since - 86400000000");
    }
    rig.head.start_wide_job(7, [1, 2]);
    rig.head.end_job(7, "FAILED", 1, "CUDA out of memory").unwrap();
    let found = until("the job", || Some(report(&rig)).filter(|it| !it.failed_jobs.is_empty()));

    let causes = [&found.outages, &found.failed_jobs].map(|it| it[0].cause.as_deref());
    assert_eq!(causes, [Some("gpu.hardware"), Some("gpu.oom")]);
    let offenders = found.offenders.iter().map(|it| (it.node.clone(), it.hardware_faults));
    assert_eq!(Vec::from_iter(offenders), [(node_name(3), 2)]);

    replace(&rig, 3);
    assert_eq!(report(&rig).offenders.len(), 0);
}

#[test]
fn the_map_tells_holders_apart_for_a_caller_who_is_shown_no_reasons() {
    let rig = Rig::new();
    rig.head.hold_node(2, "idle+drain", "a fan");
    rig.head.hold_node(3, "idle+drain", "Kill task failed");
    rig.let_it_poll();
    let map = rig.call(async |daemon| daemon.queries.node_map(Audience::Anonymous)).unwrap();
    let held = map.rows.into_iter().filter_map(|row| Some((row.holder?, row.nodes, row.reason)));
    let expected = [(Holder::Slurm, node_name(3), None), (Holder::Person, node_name(2), None)];
    assert_eq!(Vec::from_iter(held), expected);
}
