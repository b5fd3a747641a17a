//! A fault that comes and goes is one incident, and is sent.

use super::*;

/// So many times, `broken` for `down` seconds and then `well` for `up`.
fn flap(
    watch: &mut Watch,
    times: usize,
    (broken, down): (&World, i64),
    (well, up): (&World, i64),
) -> Vec<Notice> {
    let mut notices = Vec::new();
    for (world, seconds) in (0..times).flat_map(|_| [(broken, down), (well, up)]) {
        let step = if seconds % 10 == 0 { 10 } else { 1 };
        notices.extend((0..seconds / step).flat_map(|_| watch.step(step, world)));
    }
    notices
}

fn kinds(notices: &[Notice]) -> Vec<String> {
    notices.iter().map(|notice| format!("{} {}", notice.severity, notice.kind)).collect()
}

#[test]
fn a_controller_that_is_down_for_15_s_of_every_19_is_one_incident_that_pages() {
    let mut watch = Watch::new();
    let sent = flap(&mut watch, 12, (&healthy().controller_dead(), 15), (&healthy(), 4));
    assert_eq!(kinds(&sent), ["ticket incident-opened", "page incident-grew"]);
    assert!(sent[0].summary.contains("it flaps"), "{}", sent[0].summary);
    assert_eq!((watch.stored.len(), watch.health(healthy())), (1, Health::Failing));
    assert_eq!(watch.live(2, healthy()), ["page incident-resolved"]);
}

#[test]
fn a_few_quick_restarts_page_nobody_and_in_a_maintenance_do_not_flap() {
    let sent = flap(&mut Watch::new(), 5, (&healthy().controller_dead(), 2), (&healthy(), 120));
    assert_eq!(kinds(&sent), ["ticket incident-opened"]);

    let (mut watch, planned) = (Watch::new(), healthy().maintenance(&[]));
    flap(&mut watch, 5, (&planned.clone().controller_dead(), 2), (&planned, 120));
    assert_eq!(watch.open(), NOTHING);
}

#[test]
fn a_node_with_13_short_outages_is_one_incident_that_is_sent_once() {
    let mut watch = Watch::new();
    let sent = flap(&mut watch, 13, (&down(1), 40), (&down(0), 300));
    assert_eq!(kinds(&sent), ["ticket incident-opened"]);
    let [incident] = &watch.ledger.open()[..] else { panic!("{:?}", watch.open()) };
    assert_eq!(
        incident.summary(watch.now),
        "well for the moment, but it flaps, and has happened 13 times: 1 node not responding"
    );
    assert_eq!((watch.stored.len(), watch.open()), (1, vec!["not-responding n1".to_owned()]));
    assert_eq!(watch.live(10, down(0)), ["ticket incident-resolved"]);
}

#[test]
fn longer_outages_stop_being_sent_once_they_flap_and_a_restart_forgets_none() {
    let (mut watch, mut sent) = (Watch::new(), Vec::new());
    for _ in 0..8 {
        sent.extend(flap(&mut watch, 1, (&down(1), 300), (&down(0), 300)));
        watch.restart();
    }
    let (opened, resolved) = ("ticket incident-opened", "ticket incident-resolved");
    assert_eq!(kinds(&sent), [opened, resolved, opened, resolved, opened]);
    assert_eq!(watch.stored.len(), 1);
}

#[test]
fn a_node_that_flaps_beside_a_dead_one_is_sent_once() {
    let mut watch = Watch::new();
    watch.live(5, down(1));
    let sent = flap(&mut watch, 13, (&down(2), 40), (&down(1), 60));
    assert_eq!(kinds(&sent), ["ticket incident-grew"]);
    assert_eq!(sent[0].nodes, "n[1-2]");
}

#[test]
fn other_nodes_and_faults_far_apart_do_not_flap() {
    let mut watch = Watch::new();
    for n in 1..=3 {
        watch.live(1, down(0).nodes([n], "down", "Not responding"));
        watch.live(1, down(0));
    }
    flap(&mut watch, 2, (&down(1).node("n1", "down", UNEXPECTED_REBOOT), 30), (&down(0), 3700));
    assert_eq!(watch.stored.len(), 5);
}
