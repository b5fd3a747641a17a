//! What holds the daemon back: its limits, maintenance and the breaker.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Mode;
use crate::job::JobLimits;
use crate::{Captured, NodeName, RunId, RunbookName};

/// Runs older than this count against no budget.
pub const MEMORY: SignedDuration = SignedDuration::from_hours(24);

/// The `[budgets]` of the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    /// Runs of one runbook on one node within [`MEMORY`].
    pub per_node: usize,
    pub replacements: usize,
    pub held: Option<usize>,
    #[serde(deserialize_with = "percentage")]
    pub held_percent: f64,
    /// The failures within an hour that trip the breaker.
    #[serde(deserialize_with = "at_least_one")]
    pub failures: usize,
}

impl Default for Budgets {
    fn default() -> Self {
        // A fault that outlasts two reboots is not one that a third will mend.

        Self { per_node: 2, replacements: 2, held: None, held_percent: 5.0, failures: 3 }
    }
}

impl Budgets {
    /// A percentage alone would let a small cluster hold no node at all.
    pub fn most_held(&self, fleet: usize) -> usize {
        let share = (fleet as f64 * self.held_percent / 100.0) as usize;
        share.max(1).min(self.held.unwrap_or(usize::MAX))
    }
}

fn at_least_one<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let given = usize::deserialize(deserializer).ok().filter(|it| *it > 0);
    given.ok_or_else(|| serde::de::Error::custom("expected a whole number from 1 up"))
}

fn percentage<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let given = f64::deserialize(deserializer).ok().filter(|it| (0.0..=100.0).contains(it));
    given.ok_or_else(|| serde::de::Error::custom("expected a number from 0 to 100"))
}

/// How the configuration has the runbooks behave.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub modes: BTreeMap<RunbookName, Mode>,
    /// How often each may start by itself in ten minutes.
    pub starts: BTreeMap<RunbookName, usize>,
    pub budgets: Budgets,
    pub observe_only: bool,
    /// How long a job may be completing before it is stuck.
    pub stuck_after: SignedDuration,
    pub jobs: JobLimits,
    pub probes: ProbePolicy,
}

/// When and how compute nodes are probed and tested.
#[derive(Clone, Debug, Default)]
pub struct ProbePolicy {
    pub automatic: bool,
    pub sweep_every: Option<SignedDuration>,
    /// The site says that its Prolog may run beside a job, and without its Epilog.
    pub prolog_is_harmless: bool,
    pub gpu_test: Option<Vec<String>>,
    pub network_test: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Controls {
    pub maintenance: Vec<Maintenance>,
    pub breaker: Breaker,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maintenance {
    pub by: String,
    pub reason: Captured,
    pub since: Timestamp,
    pub until: Timestamp,
    /// With none, it is of the whole cluster.
    pub nodes: Vec<NodeName>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breaker {
    pub tripped_at: Option<Timestamp>,
    /// The failures that tripped it.
    pub runs: Vec<RunId>,
    /// Earlier failures are forgiven.
    pub reset_at: Option<Timestamp>,
}

impl Controls {
    /// The longest maintenance that is on, and covers the whole cluster or this node.
    pub fn maintenance_of(&self, node: Option<&NodeName>, now: Timestamp) -> Option<&Maintenance> {
        let covers = |it: &Maintenance| {
            it.nodes.is_empty() || node.is_some_and(|node| it.nodes.contains(node))
        };
        self.maintenance.iter().filter(|it| now < it.until && covers(it)).max_by_key(|it| it.until)
    }

    /// Whether trouble with these nodes, or with none the head, is to be expected now.
    pub fn excuses(&self, nodes: &[NodeName], now: Timestamp) -> bool {
        match nodes {
            [] => self.maintenance_of(None, now).is_some(),
            nodes => nodes.iter().all(|node| self.maintenance_of(Some(node), now).is_some()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_of_count_and_percentage_holds_and_the_percentage_allows_one() {
        let budgets = Budgets::default();
        assert_eq!([2, 39, 40, 256].map(|fleet| budgets.most_held(fleet)), [1, 1, 2, 12]);
        assert_eq!(Budgets { held: Some(4), ..budgets }.most_held(256), 4);
    }
}
