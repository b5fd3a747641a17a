//! Joins a node's changes of state into outages, each with one cause.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::{Cause, NodeName};
use jiff::{SignedDuration, Timestamp};

use super::tolls::{Tolls, hours};
use crate::facts::faults::is_hardware;

/// HyperPod takes a node out within minutes of a health report, and a person who is paged within this.
const REACTION: SignedDuration = SignedDuration::from_mins(30);

/// When more nodes than this go out within [`TOGETHER`], the fault is the network's or the head's.
const FEW: usize = 3;

/// Slurm's default `SlurmdTimeout`.
const TOGETHER: SignedDuration = SignedDuration::from_mins(5);

/// A node, and from when to when a fault of its own kept it out of service.
pub type Fault = (NodeName, Timestamp, Timestamp);

pub struct Outages {
    since: Timestamp,
    now: Timestamp,
    reports: BTreeMap<NodeName, Vec<(Timestamp, Cause)>>,
    open: BTreeMap<NodeName, (Timestamp, Option<Cause>)>,
    tolls: Tolls,
    faults: Vec<Fault>,
    crashes: Vec<Fault>,
}

/// A faulty GPU is why a node was replaced, and says more than that it was.
fn depth(cause: Option<Cause>) -> u8 {
    match cause {
        None => 0,
        Some(Cause::HyperpodRecovery) => 1,
        Some(cause) => 2 + u8::from(is_hardware(cause)),
    }
}

fn deeper(first: Option<Cause>, second: Option<Cause>) -> Option<Cause> {
    if depth(second) > depth(first) { second } else { first }
}

impl Outages {
    pub fn new(since: Timestamp, now: Timestamp) -> Self {
        let (reports, open, tolls, faults, crashes) = Default::default();
        Self { since, now, reports, open, tolls, faults, crashes }
    }

    pub fn explain(&mut self, node: &NodeName, at: Timestamp, cause: Cause) {
        self.reports.entry(node.clone()).or_default().push((at, cause));
    }

    pub fn begin(&mut self, node: &NodeName, at: Timestamp, cause: Option<Cause>) {
        let (_, known) = self.open.entry(node.clone()).or_insert((at, None));
        *known = deeper(*known, cause);
    }

    pub fn end(&mut self, node: &NodeName, end: Timestamp, is_repaired: bool) {
        let Some((start, cause)) = self.open.remove(node).filter(|_| end >= self.since) else {
            return;
        };
        let mut reports = self.reports.get(node).into_iter().flatten();
        let report = reports.find(|(at, _)| start.duration_since(*at) < REACTION && *at <= end);
        let cause = deeper(cause, report.map(|(_, cause)| *cause));
        let repair = is_repaired.then(|| end.duration_since(start));
        self.tolls.add(cause, hours(start.max(self.since), end), repair);
        match cause.filter(|_| start >= self.since) {
            Some(cause) if is_hardware(cause) => self.faults.push((node.clone(), start, end)),
            Some(Cause::HyperpodRecovery) | None => {}
            Some(_) => self.crashes.push((node.clone(), start, end)),
        }
    }

    /// With the tolls come the faults of nodes' hardware, and then their other outages that were theirs alone.
    pub fn finish(
        mut self,
        is_present: impl Fn(&NodeName) -> bool,
    ) -> (Tolls, Vec<Fault>, Vec<Fault>) {
        let lasting: Vec<_> = self.open.keys().filter(|node| is_present(node)).cloned().collect();
        for node in lasting {
            self.end(&node, self.now, false);
        }
        let mut starts: Vec<_> =
            self.crashes.iter().map(|(node, start, _)| (*start, node.clone())).collect();
        starts.sort();
        self.crashes.retain(|(_, start, _)| {
            let before =
                |margin| starts.partition_point(|(at, _)| at.duration_since(*start) < margin);
            // A node that flaps is one node, however often it goes.
            let mut nodes = BTreeSet::new();
            starts[before(-TOGETHER)..before(TOGETHER)].iter().all(|(_, node)| {
                nodes.insert(node);
                nodes.len() <= FEW
            })
        });
        (self.tolls, self.faults, self.crashes)
    }
}
