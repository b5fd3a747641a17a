//! Each node of an incident is news of its own.

use super::*;

#[test]
fn new_nodes_are_news_and_those_of_one_hold_down_share_a_notice() {
    let mut watch = Watch::new();
    assert_eq!(watch.live(5, down(10)), ["ticket incident-opened"]);
    let trickle = [11, 12, 13].map(|nodes| watch.step(30, &down(nodes))).concat();
    assert_eq!(trickle, []);
    assert_eq!(watch.live(10, down(13)), ["ticket incident-grew"]);
    assert_eq!([watch.live(1, down(14)), watch.live(10, down(13))].concat(), NOTHING);
    assert_eq!(watch.live(5, down(50)), ["page incident-grew"]);
}

#[test]
fn an_acknowledgement_covers_its_own_nodes_until_it_gets_worse() {
    let mut watch = Watch::new();
    watch.live(5, down(1));
    watch.amend(1, Incident::acknowledge);
    assert_eq!(watch.live(60, down(1)), ["ticket incident-acknowledged"]);
    assert_eq!(watch.live(5, down(2)), ["ticket incident-grew"]);
    assert!(!watch.ledger.open()[0].is_acknowledged(watch.now));
    watch.amend(1, Incident::acknowledge);
    assert_eq!(watch.live(5, down(2)), ["ticket incident-acknowledged"]);
    let shrunk = healthy().nodes(1..=2, "down", "Not responding");
    assert_eq!(watch.live(5, shrunk), ["page incident-grew"]);
}

#[test]
fn a_silence_covers_only_its_own_nodes() {
    let mut watch = Watch::new();
    watch.live(1, down(1));
    watch.amend(1, |it, by| it.silence(by.clone(), by.at + SignedDuration::from_hours(9)));
    assert_eq!(watch.live(30, down(1)), NOTHING);
    assert_eq!(watch.live(5, down(2)), ["ticket incident-opened"]);
}

#[test]
fn a_dismissal_covers_only_its_own_nodes_and_only_while_they_stay_out() {
    let mut watch = Watch::new();
    watch.live(5, down(1));
    watch.amend(1, Incident::dismiss);
    assert_eq!(watch.live(30, down(1)), ["ticket incident-resolved"]);
    assert_eq!(watch.health(down(1)), Health::Ok);
    assert_eq!(watch.live(5, down(2)), ["ticket incident-opened"]);
    assert_eq!(watch.open(), ["not-responding n2"]);
    assert_eq!(watch.ledger.open()[0].problem.summary, "1 node not responding");

    watch.live(5, down(2).node("n1", "idle", ""));
    assert_eq!(watch.live(5, down(2)), ["ticket incident-grew"]);
    assert_eq!(watch.open(), ["not-responding n[1-2]"]);
}

#[test]
fn no_dismissal_makes_a_cluster_ok_on_which_nobody_can_work() {
    let all_drained = healthy().nodes(1..=3, "idle+drain", "who knows");
    let taken_over = healthy().with(|world| {
        change(&mut world.controller, |it| it.answer.as_mut().unwrap().host = "backup".into())
    });
    let unwritable =
        healthy().with(|world| change(&mut world.state_dir, |it| it.is_unwritable = true));
    let sole_node_dead = down(1).partition("ops", "up", &["n1"]);
    for world in [down(100), down(25), all_drained, taken_over, unwritable, sole_node_dead] {
        let mut watch = Watch::new();
        watch.live(5, world.clone());
        let rule = watch.open().concat();
        watch.amend(1, Incident::dismiss);
        assert_eq!(watch.live(30, world.clone()).len(), 1, "{rule}: only its end is sent");
        assert_eq!((watch.open(), watch.health(world)), (vec![], Health::Degraded), "{rule}");
    }
}

#[test]
fn a_partition_that_is_closed_on_purpose_does_not_count_or_hide_the_next() {
    let old = || healthy().fleet_of(8).partition("old", "inactive", &["n1", "n2"]);
    let mut watch = Watch::new();
    assert_eq!(watch.live(5, old()), ["ticket incident-opened"]);
    watch.amend(1, Incident::dismiss);
    watch.live(5, old());
    assert_eq!(watch.health(old()), Health::Ok);
    let names = ["n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8"];
    assert_eq!(watch.live(5, old().partition("dev", "down", &names)), ["page incident-opened"]);
}

#[test]
fn what_was_said_of_an_incident_that_was_stored_without_its_nodes_covers_them() {
    for word in [Incident::acknowledge, Incident::dismiss] {
        let mut watch = Watch::new();
        watch.live(5, down(2));
        watch.amend(1, word);
        watch.live(5, down(2));
        watch.stored.values_mut().for_each(|incident| incident.nodes.clear());
        watch.restart();
        assert_eq!(watch.live(30, down(2)), NOTHING);
        assert_eq!(watch.live(5, down(3)).len(), 1);
    }
}

#[test]
fn a_node_that_is_given_another_reason_is_sent_again_and_the_first_cause_stays() {
    let mut watch = Watch::new();
    watch.live(5, down(0).node("n1", "drain", "Kill task failed"));
    let lost_gpu = down(0).node("n1", "drain", "GPU 3 is lost").known_as("n1", Cause::GpuHardware);
    assert_eq!(watch.live(5, lost_gpu), ["ticket incident-resolved", "ticket incident-opened"]);
    let causes =
        watch.stored.values().map(|it| (it.problem.cause, it.end.map(|end| end.resolution)));
    assert_eq!(
        Vec::from_iter(causes),
        [(Cause::SlurmKillTaskFailed, Some(Resolution::Superseded)), (Cause::GpuHardware, None)]
    );
}

#[test]
fn a_dead_node_that_is_resumed_is_not_repaired_until_it_answers() {
    let mut watch = Watch::new();
    watch.live(5, down(1));
    assert_eq!(watch.live(5, down(0).node("n1", "idle+not_responding", "")), NOTHING);
    assert_eq!(watch.live(5, down(1)), NOTHING);
    assert_eq!(watch.live(1, down(0)), ["ticket incident-resolved"]);
}

#[test]
fn with_room_for_one_reboot_a_new_node_does_not_take_the_place_of_the_one_proposed() {
    let (mut watch, killed) =
        (Watch::new(), |nodes| healthy().fleet_of(8).nodes(nodes, "drain", "Kill task failed"));
    watch.live(1, killed(2..=2));
    watch.live(1, killed(1..=2));
    assert_eq!(watch.ledger.open()[0].problem.fix, Some(Runbook::RebootNode.with("node", "n2")));
}
