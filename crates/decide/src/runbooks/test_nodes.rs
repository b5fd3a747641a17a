//! `test-nodes`. The plan sets the limits, and [`search`] chooses each step within them.

use std::collections::BTreeSet;

use headwarden_model::run::{Guard, Mode, NodeTest, Search, Strategy, TestLimits};
use headwarden_model::world::World;
use headwarden_model::{Asker, Cause, NodeName};
use headwarden_slurm_conf::hostlist::compress;

use super::search::{self, ENOUGH_PEERS, PAIR_ROUNDS};
use super::{BadParams, Definition, Draft, Reach};
use crate::facts::holds::{held_by_us, most_held};
use crate::facts::jobs::jobs_on;
use crate::guards::{self, GuardSpec};
use crate::hyperpod::deep_check;
use crate::words::{count, list, span};

pub const DEFINITION: Definition = Definition {
    about: "Find the bad node among idle or drained ones, by testing them alone and in pairs.",
    params: &["node", "batch", "level"],
    required: &["node"],
    default_mode: Mode::Ask,
    works_on: Reach::Nodes,
    plan,
};

/// Level 1 loads nothing, and level 3 takes a quarter of an hour.
const USUAL_LEVEL: u8 = 2;

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let level =
        draft.param("level").map_or(Some(USUAL_LEVEL), |it| it.parse().ok().filter(|it| *it <= 3));
    let level = level.ok_or_else(|| {
        BadParams("level: expected DCGM's level from 1 to 3, or 0 for none".to_owned())
    })?;
    let asked_batch = match draft.param("batch").as_deref() {
        None => None,
        Some("all") => Some(usize::MAX),
        Some(given) => {
            let wrong =
                || BadParams(format!("batch: expected a number from {ENOUGH_PEERS} up, or all"));
            Some(given.parse().ok().filter(|it| *it >= ENOUGH_PEERS).ok_or_else(wrong)?)
        }
    };
    if !draft.select_targets(world, "node", |_| true)? {
        return Ok(());
    }
    require_one_type(world, draft)?;

    let all = draft.plan.targets.len();
    let others = held_by_us(world).into_iter().filter(|name| !draft.plan.has(name)).count();
    let room = most_held(world).saturating_sub(others);
    let batch = asked_batch.unwrap_or(room.max(ENOUGH_PEERS)).min(all);
    draft.guard(fleet(batch, room));
    draft.guard(jobs(world, draft));
    let is_reserved =
        draft.plan.nodes().any(|name| world.node(name).is_some_and(|it| it.is_reserved()));
    if let Some(held) = draft.plan.guards.iter_mut().find(|it| it.name == "held" && !is_reserved) {
        // Their reasons stay, so a person need not force this.
        held.blocks &= draft.asker == Asker::Machine;
    }

    let policy = &world.policy.probes;
    let alone =
        policy.gpu_test.clone().map_or(NodeTest::Dcgm { level }, |argv| NodeTest::SiteGpu { argv });
    let in_pairs = policy
        .network_test
        .clone()
        .map_or(NodeTest::AllReduce, |argv| NodeTest::SiteNetwork { argv });
    let mut search = Search {
        batch,
        alone: (level > 0).then_some(alone),
        in_pairs,
        earlier_bandwidth: None,
        cannot_clear: Vec::new(),
    };
    heed_earlier_failures(world, draft, &mut search);
    draft.summary(format!("Test {}, {batch} at a time.", draft.nodes()));
    let limits = limits(search.clone(), all);
    describe(world, draft, &search, &limits);
    draft.plan.limits = Some(limits);
    let first = search::next(&draft.plan, &[], &Default::default());
    draft.plan.steps.extend(first);
    Ok(())
}

/// Only the test that found a fault can show that it is gone.
fn heed_earlier_failures(world: &World, draft: &Draft, search: &mut Search) {
    for node in draft.plan.nodes() {
        let tested = world.health_of(node).and_then(|health| health.tested.as_ref());
        let Some((tested, fault)) = tested.and_then(|it| Some((it, it.fault.as_ref()?))) else {
            continue;
        };
        let is_repeated = if fault.cause == Cause::NetFabric {
            search.earlier_bandwidth = search.earlier_bandwidth.max(tested.usual_bandwidth);
            draft.plan.targets.len() > 1
        } else {
            search.alone.is_some()
                && search.dcgm_level().is_none_or(|level| Some(level) >= tested.dcgm_level)
        };
        search.cannot_clear.extend((!is_repeated).then(|| node.clone()));
    }
}

/// Nodes are judged against each other.
fn require_one_type(world: &World, draft: &Draft) -> Result<(), BadParams> {
    let members = world.members_of(draft.plan.nodes());
    let types = BTreeSet::from_iter(members.values().filter_map(|it| it.instance_type.as_ref()));
    match types.len() {
        ..=1 => Ok(()),
        _ => Err(BadParams(format!(
            "node: they are of the types {}; test one type at a time",
            list(types)
        ))),
    }
}

fn fleet(batch: usize, room: usize) -> Guard {
    let guard = GuardSpec::forceable("fleet");
    let detail = format!(
        "it holds up to {} at once, and the budget has room for {room}",
        count(batch, "node")
    );
    match batch {
        _ if batch <= room => guard.pass(detail),
        ..=ENOUGH_PEERS => guard.ask(format!(
            "{detail}; a batch has at least {ENOUGH_PEERS}, so that each pair has a peer"
        )),
        _ => guard.fail(detail),
    }
}

/// Jobs come and go, so the plan keeps their nodes, and the run passes over those that have one at their turn.
fn jobs(world: &World, draft: &Draft) -> Guard {
    let guard = GuardSpec::strict("jobs");
    let jobs = jobs_on(world, |name| draft.plan.has(name)).unwrap_or_default();
    let busy: BTreeSet<&NodeName> =
        jobs.iter().flat_map(|job| &job.nodes).filter(|it| draft.plan.has(it)).collect();
    let verdict =
        guards::jobs_in_the_way(world, &draft.plan, |jobs| {
            match busy.len() == draft.plan.targets.len() {
                true => guard
                    .fail(format!("none is free of {jobs}; drain-node keeps new jobs off them")),
                false => guard
                    .pass(format!("it passes over {} while {jobs} may run there", compress(&busy))),
            }
        });
    Guard { forceable: false, ..verdict }
}

pub(super) fn limits(search: Search, nodes: usize) -> TestLimits {
    // Bad nodes stay held, so later batches may be smaller.
    let batches =
        nodes.div_ceil(search.batch.div_ceil(2).max(1)).min(nodes.saturating_sub(search.batch) + 1);
    let waves = search.batch.div_ceil(NodeTest::AT_ONCE) as u32;
    let alone = search.alone.as_ref().map(NodeTest::time_limit).unwrap_or_default();
    let each = (alone + search.in_pairs.time_limit() * PAIR_ROUNDS as u32) * waves;
    let (rounds, time) = (batches * (1 + PAIR_ROUNDS), each * batches as u32);
    TestLimits { strategy: Strategy::Search(search), tests: Vec::new(), rounds, time }
}

fn describe(world: &World, draft: &mut Draft, search: &Search, limits: &TestLimits) {
    let TestLimits { rounds, time, .. } = *limits;
    let alone = search
        .alone
        .as_ref()
        .map(|it| format!("{} on each node, then ", search::name(it)))
        .unwrap_or_default();
    draft.note(format!(
        "Each batch gets {alone}{} in pairs: up to {rounds} rounds in all, within {}.",
        search::name(&search.in_pairs),
        span(time.try_into().unwrap_or_default())
    ));
    draft.note(
        "Sound nodes are left as they were found, in service or drained. Bad ones stay held. One that an earlier test left held is resumed if it now passes.",
    );
    if !search.cannot_clear.is_empty() {
        draft.note(format!(
            "It cannot clear {}, since it does not repeat the test that was failed there. That takes the same level, and for the network a partner.",
            compress(&search.cannot_clear)
        ));
    }
    if world.running_conf().is_some_and(|conf| conf.config.get("Prolog").is_some()) {
        draft.note("slurmd runs your Prolog before each test, and never your Epilog, since a test is no job.");
    }
    if draft.plan.targets.len() < 3 {
        draft.note(
            "With fewer than 3 nodes, it cannot tell which has a bad network card. Add sound ones.",
        );
    }
    if let Some(command) = deep_check::command(world, draft.plan.nodes()) {
        draft.note(format!(
            "If it finds nothing and jobs go on failing, or these tools are missing, HyperPod's deep health check is next: {command}"
        ));
    }
}
