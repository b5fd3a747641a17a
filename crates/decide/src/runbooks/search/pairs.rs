//! What the tests in pairs say of each node, and which pairs to try next.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::NodeName;
use headwarden_model::run::Score;

use super::ENOUGH_PEERS;

/// A pair is slow below this share of its peers' bandwidth. That is halfway between a sound pair
/// and one that is 10% slow, and five times the 1% by which runs vary.
const SLOW_PERCENT: u64 = 95;

/// So many sound nodes must confirm a suspect.
const WITNESSES: usize = 2;

/// With no better partner in sight after so many, more would tell nothing.
const BLIND_TRIES: usize = 3;

/// Among fewer nodes than this, a few slow ones can be in every pair of a round.
const A_CROWD: usize = 2 * ENOUGH_PEERS;

pub(super) struct Pairs<'a> {
    /// Each node's partners, with how the two did.
    trials: BTreeMap<&'a NodeName, Vec<(&'a NodeName, &'a Score)>>,
    /// The median of each node's best bandwidth, which the many trials of a suspect cannot drag down.
    pub usual: u64,
    fastest: u64,
}

fn best(trials: &[(&NodeName, &Score)]) -> Option<u64> {
    let bandwidth = |(_, score): &(_, &Score)| match score {
        Score::Bandwidth(it) => Some(u64::from(*it)),
        _ => None,
    };
    trials.iter().filter_map(bandwidth).max()
}

impl<'a> Pairs<'a> {
    pub fn of(all: Vec<([&'a NodeName; 2], &'a Score)>, earlier_bandwidth: Option<u32>) -> Self {
        let mut trials = BTreeMap::<_, Vec<_>>::new();
        for ([a, b], score) in all {
            trials.entry(a).or_default().push((b, score));
            trials.entry(b).or_default().push((a, score));
        }
        let mut bests = Vec::from_iter(trials.values().filter_map(|it| best(it)));
        bests.sort_unstable();
        let [usual, fastest] =
            [bests.get(bests.len() / 2), bests.last()].map(|it| it.copied().unwrap_or(0));
        Self { trials, usual: usual.max(earlier_bandwidth.unwrap_or(0).into()), fastest }
    }

    fn trials(&self, node: &NodeName) -> &[(&'a NodeName, &'a Score)] {
        self.trials.get(node).map_or(&[], Vec::as_slice)
    }

    /// `None` if the test could not tell.
    fn is_good(&self, score: &Score) -> Option<bool> {
        match score {
            Score::Passed => Some(true),
            Score::Bandwidth(it) => Some(u64::from(*it) * 100 >= self.usual * SLOW_PERCENT),
            Score::Failed(_) => Some(false),
            Score::Unknown(_) => None,
        }
    }

    fn has_had(&self, node: &NodeName, verdict: Option<bool>) -> bool {
        self.trials(node).iter().any(|(_, score)| self.is_good(score) == verdict)
    }

    pub fn is_sound(&self, node: &NodeName) -> bool {
        self.has_had(node, Some(true))
    }

    fn is_fast(&self, node: &NodeName) -> bool {
        best(self.trials(node)).is_none_or(|it| it * 100 >= self.fastest * SLOW_PERCENT)
    }

    pub fn only_spoils(&self, node: &NodeName) -> bool {
        self.has_had(node, Some(false)) && !self.is_sound(node)
    }

    pub fn why_bad(&self, node: &NodeName) -> Option<String> {
        let is_witness = |(partner, score): &&(&NodeName, &Score)| {
            self.is_good(score) == Some(false) && self.is_sound(partner)
        };
        let witnesses = Vec::from_iter(self.trials(node).iter().filter(is_witness));
        let (_, score) = witnesses.get(WITNESSES - 1).filter(|_| !self.is_sound(node))?;
        Some(match score {
            Score::Bandwidth(it) => {
                format!(
                    "with sound partners it reaches {}% of its peers' bandwidth",
                    u64::from(*it) * 100 / self.usual
                )
            }
            _ => "the network test fails on it with sound partners".to_owned(),
        })
    }

    pub fn why_undecided(&self, node: &NodeName) -> String {
        match self.trials(node).last() {
            None => "it had no partner for the network test".to_owned(),
            Some((_, Score::Unknown(why))) => why.clone(),
            Some(_) => {
                "it was in a bad pair, and there were not two sound nodes to try it with".to_owned()
            }
        }
    }

    /// `held` are the nodes that can be used now. Each is in one pair at most.
    pub fn next_round(&self, held: &[&'a NodeName]) -> Vec<[&'a NodeName; 2]> {
        let (sound, others): (Vec<_>, Vec<_>) =
            held.iter().copied().partition(|it| self.is_sound(it));
        let could_not_run = |node: &NodeName| {
            self.trials(node).iter().filter(|(_, it)| self.is_good(it).is_none()).count()
        };
        let is_open = |node: &&NodeName| {
            let is_hopeless = sound.is_empty() && self.trials(node).len() >= BLIND_TRIES;
            self.why_bad(node).is_none() && could_not_run(node) < WITNESSES && !is_hopeless
        };
        let (new, suspects): (Vec<_>, Vec<_>) =
            others.into_iter().filter(is_open).partition(|node| self.trials(node).is_empty());

        let mut round = Round { pairs: self, taken: BTreeSet::new(), chosen: Vec::new() };
        round.join(&suspects, &sound);
        round.join(&new, &new);
        round.join(&new, &sound);
        // With too few sound ones to go round, two suspects may yet clear each other.
        let unsure = [&suspects[..], &new].concat();
        round.join(&unsure, &unsure);
        // Each slow node slows its partner too, and so they can pass for the usual until they meet a fast one.
        let (fast, mut doubtful): (Vec<_>, Vec<_>) =
            sound.iter().copied().partition(|it| self.is_fast(it));
        doubtful.retain(|node| !self.trials(node).iter().any(|(partner, _)| self.is_fast(partner)));
        round.join(&doubtful, &fast);
        if self.trials.len() < A_CROWD {
            doubtful = sound.clone();
        }
        doubtful.retain(|node| self.trials(node).len() < BLIND_TRIES);
        round.join(&doubtful, &doubtful);
        round.chosen
    }
}

struct Round<'a, 'b> {
    pairs: &'b Pairs<'a>,
    taken: BTreeSet<&'a NodeName>,
    chosen: Vec<[&'a NodeName; 2]>,
}

impl<'a> Round<'a, '_> {
    /// Gives each of `nodes` that is still free a partner that it has not had.
    fn join(&mut self, nodes: &[&'a NodeName], partners: &[&'a NodeName]) {
        for &node in nodes {
            let has_met = |other: &NodeName| {
                self.pairs.trials(node).iter().any(|(partner, _)| *partner == other)
            };
            let is_free = |other: &&NodeName| {
                *other != node && !self.taken.contains(other) && !has_met(other)
            };
            if let Some(partner) =
                partners.iter().copied().find(is_free).filter(|_| !self.taken.contains(node))
            {
                self.taken.extend([node, partner]);
                self.chosen.push([node, partner]);
            }
        }
    }
}
