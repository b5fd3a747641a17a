//! How `test-nodes` finds bad nodes. It goes only by the journal, so a crash chooses the same again.
//!
//! Each batch is borrowed, tested alone, tested in pairs and given back. A node is sound once it
//! has been in a good pair, and bad once it has spoilt pairs with two nodes that are sound.

mod pairs;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use headwarden_model::NodeName;
use headwarden_model::node::ProbeFinding;
use headwarden_model::run::{Action, NodeTest, Plan, Run, RunState, Step, StepRecord};
use headwarden_slurm_conf::hostlist::compress;

use self::tally::Tally;
use crate::words::count;

/// Two pairs, so that each has a peer, and a suspect has two others to be tried with.
pub const ENOUGH_PEERS: usize = 4;

/// Of one batch. Three do, unless many of its nodes are bad.
pub const PAIR_ROUNDS: usize = 6;

/// The rule of a node that the probe after its tests has failed.
pub const FAILED_PROBE: &str = "failed-probe";

type LeftOut = BTreeMap<NodeName, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Sound,
    Bad(ProbeFinding),
    Unknown(String),
}

pub fn name(test: &NodeTest) -> String {
    match test {
        NodeTest::Dcgm { level } => format!("DCGM's diagnostic of level {level}"),
        NodeTest::AllReduce => "all_reduce_perf".to_owned(),
        NodeTest::SiteGpu { .. } => "the site's GPU test".to_owned(),
        NodeTest::SiteNetwork { .. } => "the site's network test".to_owned(),
    }
}

/// For a run that is between two steps. `None` once it is over.
pub fn next(plan: &Plan, journal: &[StepRecord], left_out: &LeftOut) -> Option<Step> {
    let (search, tally) = (plan.search()?, Tally::of(plan, journal, left_out));
    let may_go_on = tally.is_within_limits(plan.limits.as_ref()?);
    let round = |test: &NodeTest, groups: Vec<Vec<NodeName>>, noun| {
        let title = format!("Run {} on {}", name(test), count(groups.len(), noun));
        (may_go_on && !groups.is_empty())
            .then(|| Step { title, action: Action::Round { test: test.clone(), groups } })
    };
    let untested = tally.untested_alone().map(|node| vec![node.clone()]).collect();
    let alone = search.alone.as_ref().and_then(|test| round(test, untested, "node"));
    if let Some(step) = alone.or_else(|| round(&search.in_pairs, tally.next_pairs(), "pair")) {
        return Some(step);
    }

    let outcomes = tally.outcomes();
    let is_bad = |node: &&NodeName| matches!(outcomes.get(*node), Some(Outcome::Bad(_)));
    let room = search.batch.saturating_sub(outcomes.keys().filter(is_bad).count());
    let waiting = Vec::from_iter(tally.waiting());
    // A bad node keeps its place in the budget.
    let goes_on = may_go_on
        && !tally.has_most_failing()
        && !waiting.is_empty()
        && room >= search.batch.min(3);
    // Sound nodes stay as partners for a batch that would be too small without them.
    let partners = if goes_on { ENOUGH_PEERS.min(room).saturating_sub(waiting.len()) } else { 0 };
    let sound = tally.held().filter(|node| outcomes.get(*node) == Some(&Outcome::Sound));
    let kept = Vec::from_iter(sound.take(partners));
    let nodes =
        Vec::from_iter(tally.held().filter(|node| !is_bad(node) && !kept.contains(node)).cloned());
    if !nodes.is_empty() {
        let title = format!("Probe {}, and give back those that do not fail", compress(&nodes));
        return Some(Step { title, action: Action::GiveBack { nodes } });
    }
    goes_on.then(|| {
        let nodes = Vec::from_iter(waiting.into_iter().take(room - kept.len()).cloned());
        Step {
            title: format!("Hold {} for tests", compress(&nodes)),
            action: Action::Borrow { nodes },
        }
    })
}

/// Of each node that it has borrowed so far.
pub fn outcomes(run: &Run) -> BTreeMap<NodeName, Outcome> {
    Tally::of(&run.plan, &run.journal, &run.left_out).outcomes()
}

/// In MB/s, what its nodes were judged against.
pub fn usual_bandwidth(run: &Run) -> Option<u32> {
    Tally::of(&run.plan, &run.journal, &run.left_out).usual_bandwidth()
}

/// A search that has named the bad nodes has succeeded.
pub fn conclusion(run: &Run) -> (RunState, String) {
    let tally = Tally::of(&run.plan, &run.journal, &run.left_out);
    let (outcomes, mut lines) = (tally.outcomes(), BTreeMap::<_, Vec<_>>::new());
    let has_no_peer = run.plan.targets.len() < 3
        && run.plan.search().is_some_and(|it| it.earlier_bandwidth.is_none());
    let is_in_time = run.plan.limits.as_ref().is_some_and(|it| tally.is_within_limits(it));
    for node in run.plan.nodes() {
        let line = match (outcomes.get(node), run.left_out.get(node)) {
            (Some(Outcome::Bad(fault)), _) => (0, format!("bad ({})", fault.summary)),
            (Some(Outcome::Sound), _) if has_no_peer => {
                (3, "no fault found (too few to compare bandwidth)".to_owned())
            }
            (Some(Outcome::Sound), _) => (3, "sound".to_owned()),
            (_, Some(why)) => (2, format!("not tested ({why})")),
            (Some(Outcome::Unknown(why)), None) => (1, format!("not cleared ({why})")),
            (None, None) if tally.has_most_failing() => (2, "not tested".to_owned()),
            (None, None) if is_in_time => (
                2,
                "not tested (bad nodes filled the batch; start another run for these)".to_owned(),
            ),
            (None, None) => {
                (2, "not tested (the run had used up its rounds or its time)".to_owned())
            }
        };
        lines.entry(line).or_default().push(node);
    }
    let has_told = lines.keys().all(|(rank, _)| matches!(rank, 0 | 3));
    let lines = lines.iter().map(|((_, verdict), nodes)| format!("{verdict}: {}", compress(nodes)));
    (
        if has_told { RunState::Succeeded } else { RunState::Failed },
        Vec::from_iter(lines).join("; "),
    )
}
