//! Where a search stands, by its journal.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::ProbeFinding;
use headwarden_model::run::{Action, Plan, Score, StepRecord, StepState, TestLimits};
use headwarden_model::{Cause, NodeName};

use super::pairs::Pairs;
use super::{FAILED_PROBE, LeftOut, Outcome, PAIR_ROUNDS};

const MOST_FAIL: &str =
    "most nodes fail, so the test or the fabric is at fault and no node is blamed";

pub(super) struct Tally<'a> {
    plan: &'a Plan,
    left_out: &'a LeftOut,
    /// The nodes that each batch added.
    batches: Vec<&'a [NodeName]>,
    /// Each with the verdict of the probe that it had then.
    given_back: BTreeMap<&'a NodeName, &'a Score>,
    alone: BTreeMap<&'a NodeName, &'a Score>,
    pairs: Pairs<'a>,
    /// Of the latest batch.
    pair_rounds: usize,
    rounds: usize,
    spent: Duration,
}

impl<'a> Tally<'a> {
    pub fn of(plan: &'a Plan, journal: &'a [StepRecord], left_out: &'a LeftOut) -> Self {
        let (mut batches, mut given_back, mut alone) =
            (Vec::new(), BTreeMap::new(), BTreeMap::new());
        let (mut trials, mut pair_rounds, mut rounds, mut spent) =
            (Vec::new(), 0, 0, Duration::ZERO);
        for (step, record) in
            plan.steps.iter().zip(journal).filter(|(_, it)| it.state == StepState::Succeeded)
        {
            match &step.action {
                Action::Borrow { nodes } => {
                    batches.push(&nodes[..]);
                    pair_rounds = 0;
                }
                Action::GiveBack { nodes } => given_back.extend(nodes.iter().zip(&record.scores)),
                Action::Round { groups, .. } => {
                    rounds += 1;
                    pair_rounds += usize::from(groups.iter().any(|group| group.len() == 2));
                    let took = record.finished_at.map(|end| end.duration_since(record.started_at));
                    spent += took.and_then(|it| it.try_into().ok()).unwrap_or_default();
                    for (group, score) in groups.iter().zip(&record.scores) {
                        match &group[..] {
                            [a, b] => trials.push(([a, b], score)),
                            group => alone.extend(group.iter().map(|node| (node, score))),
                        }
                    }
                }
                _ => {}
            }
        }
        let pairs = Pairs::of(trials, plan.search().and_then(|it| it.earlier_bandwidth));
        Self { plan, left_out, batches, given_back, alone, pairs, pair_rounds, rounds, spent }
    }

    pub fn is_within_limits(&self, limits: &TestLimits) -> bool {
        self.rounds < limits.rounds && self.spent < limits.time
    }

    pub fn usual_bandwidth(&self) -> Option<u32> {
        self.pairs.usual.try_into().ok().filter(|it| *it > 0)
    }

    fn borrowed(&self) -> impl Iterator<Item = &'a NodeName> {
        self.batches.iter().copied().flatten()
    }

    pub fn waiting(&self) -> impl Iterator<Item = &'a NodeName> {
        let borrowed = BTreeSet::from_iter(self.borrowed());
        self.plan.nodes().filter(move |node| !borrowed.contains(node))
    }

    pub fn held(&self) -> impl Iterator<Item = &'a NodeName> {
        self.borrowed()
            .filter(|node| !self.given_back.contains_key(node) && !self.left_out.contains_key(node))
    }

    pub fn untested_alone(&self) -> impl Iterator<Item = &'a NodeName> {
        self.held().filter(|node| !self.alone.contains_key(node))
    }

    fn fails_alone(&self, node: &NodeName) -> bool {
        matches!(self.alone.get(node), Some(Score::Failed(_)))
    }

    pub fn next_pairs(&self) -> Vec<Vec<NodeName>> {
        let nodes = Vec::from_iter(self.held().filter(|node| !self.fails_alone(node)));
        let is_pointless =
            self.batches.last().is_some_and(|it| self.is_most(it, |node| self.fails_alone(node)));
        if self.pair_rounds >= PAIR_ROUNDS || is_pointless {
            return Vec::new();
        }
        let pairs = self.pairs.next_round(&nodes);
        pairs.into_iter().map(|pair| Vec::from(pair.map(NodeName::clone))).collect()
    }

    /// Whether more than half of a batch, and more than one node, `fails`.
    fn is_most(&self, batch: &[NodeName], fails: impl Fn(&NodeName) -> bool) -> bool {
        let tested = Vec::from_iter(batch.iter().filter(|node| !self.left_out.contains_key(node)));
        let failing = tested.iter().filter(|node| fails(node)).count();
        // The partners that a small batch had from the last one count too.
        let least = if self.batches.first() == Some(&batch) { 0 } else { super::ENOUGH_PEERS };
        failing > 1 && failing * 2 > tested.len().max(least)
    }

    fn is_failing(&self, batch: &[NodeName]) -> bool {
        self.is_most(batch, |node| self.fails_alone(node) || self.pairs.only_spoils(node))
    }

    pub fn has_most_failing(&self) -> bool {
        self.batches.iter().any(|batch| self.is_failing(batch))
    }

    pub fn outcomes(&self) -> BTreeMap<NodeName, Outcome> {
        let mut outcomes = BTreeMap::new();
        for batch in &self.batches {
            let is_failing = self.is_failing(batch);
            outcomes
                .extend(batch.iter().map(|node| (node.clone(), self.outcome(node, is_failing))));
        }
        outcomes
    }

    fn outcome(&self, node: &NodeName, is_batch_failing: bool) -> Outcome {
        let bad = |cause, rule, why: &str| {
            Outcome::Bad(ProbeFinding::fail(cause, rule, why).mended_by(Remedy::Reboot))
        };
        let unknown = |why: &str| Outcome::Unknown(why.to_owned());
        let is_excused = self.plan.search().is_some_and(|it| it.alone.is_none());
        match (self.given_back.get(node), self.alone.get(node), self.pairs.why_bad(node)) {
            (Some(Score::Failed(why)), ..) => bad(Cause::SlurmHealthCheck, FAILED_PROBE, why),
            _ if is_batch_failing && !self.pairs.is_sound(node) && self.plan.targets.len() > 2 => {
                unknown(MOST_FAIL)
            }
            (_, Some(Score::Failed(_)), _) if is_batch_failing => unknown(MOST_FAIL),
            (_, Some(Score::Failed(why)), _) => bad(Cause::GpuHardware, "failed-gpu-test", why),
            (.., Some(why)) => bad(Cause::NetFabric, "failed-network-test", &why),
            (_, Some(Score::Unknown(why)), _) => unknown(why),
            _ if self.plan.search().is_some_and(|it| it.cannot_clear.contains(node)) => {
                unknown("the test that it failed before was not repeated")
            }
            (_, None, _) if !is_excused => unknown("its tests did not end"),
            // One node can have no pair, which the plan has said.
            _ if self.pairs.is_sound(node) || (self.plan.targets.len() == 1 && !is_excused) => {
                Outcome::Sound
            }
            _ => Outcome::Unknown(self.pairs.why_undecided(node)),
        }
    }
}
