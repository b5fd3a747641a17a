//! Whether users can run work.

use super::*;

const ALL: [&str; 3] = ["n1", "n2", "n3"];

fn drained(nodes: usize, of: usize) -> World {
    healthy().fleet_of(of).nodes(1..=nodes, "idle+drain", "who knows")
}

#[test]
fn a_few_nodes_with_an_unknown_reason_are_nobodys_business_and_more_are() {
    let (ticket, page) =
        (["ticket slurm.nodes-out many-nodes-out"], ["page slurm.nodes-out many-nodes-out"]);
    for (nodes, of, expected) in [
        (1, 3, &[][..]),
        (2, 6, &[]),
        (8, 400, &[]),
        (9, 400, &ticket),
        (3, 12, &ticket),
        (2, 4, &page),
        (3, 3, &page),
    ] {
        check(drained(nodes, of), expected);
    }
    let problems = check(drained(3, 3), &page);
    assert_eq!(problems[0].summary, "3 of 3 nodes can take no job");
    assert_eq!(problems[0].evidence, [Captured::new("3 nodes: who knows")]);
}

#[test]
fn reasons_that_add_up_to_half_page_once() {
    let world = healthy().fleet_of(6).node("n1", "down", "Not responding").node(
        "n2",
        "drain",
        "Prolog error",
    );
    let tickets = ["ticket slurm.node-down not-responding", "ticket slurm.prolog prolog-failed"];
    check(world.clone(), &tickets);
    check(
        world.node("n3", "drain", "a fan"),
        &[tickets[0], tickets[1], "page slurm.nodes-out many-nodes-out"],
    );
}

#[test]
fn nodes_that_are_silent_or_in_a_state_that_we_do_not_know_cannot_work() {
    for state in ["idle+not_responding", "unknown", "hibernating"] {
        check(healthy().nodes(1..=3, state, ""), &["page slurm.nodes-out many-nodes-out"]);
    }
}

#[test]
fn maintenance_and_powered_down_nodes_do_not_count() {
    check(drained(3, 3).maintenance(&[]), &[]);
    check(drained(3, 4).maintenance(&["n1", "n2"]), &[]);
    check(healthy().nodes(1..=3, "idle+drain+maintenance", "who knows"), &[]);
    let asleep = "idle+cloud+powered_down";
    check(healthy().nodes(1..=3, asleep, "").partition("dev", "down", &ALL), &[]);
    check(drained(3, 3).nodes(4..=100, asleep, ""), &["page slurm.nodes-out many-nodes-out"]);
}

#[test]
fn hyperpod_recovering_most_nodes_is_not_ok_and_no_page() {
    check(
        healthy().nodes(1..=2, "fail", "Action:Replace"),
        &["info slurm.node-down hyperpod-recovery", "ticket slurm.nodes-out many-nodes-out"],
    );
}

#[test]
fn a_closed_partition_is_a_ticket_and_a_page_if_it_strands_half_the_nodes() {
    let (ticket, page) =
        ("ticket slurm.partition partition-closed", "page slurm.partition partition-closed");
    for state in ["inactive", "down", "drain", "new-word"] {
        check(healthy().partition("dev", state, &ALL), &[page]);
        check(healthy().partition("ops", state, &["n1"]), &[ticket]);
    }
    check(
        healthy().partition("dev", "down", &ALL).partition("ops", "down", &["n1"]),
        &[page, ticket],
    );
    check(healthy().partition("hyperpod-system-maintenance", "down", &["n1"]), &[]);
}

#[test]
fn a_partition_whose_nodes_are_all_out_is_told_of_once() {
    let ops = |world: World| world.partition("ops", "up", &["n1"]);
    check(ops(drained(1, 3)), &["ticket slurm.partition partition-without-nodes"]);
    check(
        ops(healthy().node("n1", "down", "Not responding")),
        &["ticket slurm.node-down not-responding"],
    );
}

#[test]
fn nodes_that_have_only_just_fallen_silent_make_health_unknown() {
    let silent = |seconds| {
        let since = Some(Timestamp::UNIX_EPOCH - SignedDuration::from_secs(seconds));
        let world = healthy().nodes(1..=3, "unknown", "");
        ALL.iter().fold(world, |world, name| world.edit_node(name, |it| it.silent_since = since))
    };
    check(silent(44), &["blind: nodes-out partitions"]);
    assert_eq!(crate::incidents::health::health(&silent(44), &[], &[]), Health::Unknown);
    check(silent(45), &["page slurm.nodes-out many-nodes-out"]);
}

#[test]
fn a_cluster_with_no_node_in_a_partition_pages() {
    let leave = |world: World, name: &&str| world.edit_node(name, |it| it.partitions.clear());
    check(ALL[1..].iter().fold(healthy(), leave), &[]);
    check(ALL.iter().fold(healthy(), leave), &["page slurm.partition no-partition"]);
}
