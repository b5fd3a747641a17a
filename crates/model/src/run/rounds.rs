//! The tests that a run may choose as it goes, and the limits that its approval binds to.

use std::time::Duration;

use headwarden_slurm_conf::hostlist;
use serde::{Deserialize, Serialize};

use crate::{NodeName, words};

/// A run chooses nothing but these tests, and only on the nodes of its plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestLimits {
    pub strategy: Strategy,
    pub tests: Vec<Test>,
    /// How many tests it may take in all.
    pub rounds: usize,
    /// From the start of the first test to the end of the last.
    pub time: Duration,
}

words! {
    /// How the next test is chosen.
    pub enum Strategy {
        /// Nodes that fail together are split in halves, until those that fail are alone.
        Bisect,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    /// A site's check, which is tried until it succeeds or its time is up.
    Command {
        /// Each argument in pieces, between which the host list goes.
        words: Vec<Vec<String>>,
        timeout: Duration,
    },
}

impl Test {
    pub fn argv(&self, nodes: &[NodeName]) -> Vec<String> {
        let (Self::Command { words, .. }, nodes) = (self, hostlist::compress(nodes));
        words.iter().map(|pieces| pieces.join(&nodes)).collect()
    }
}

words! {
    /// What a step that came to its end has found.
    pub enum StepResult {
        Done,
        Passed,
        Failed,
    }
}
