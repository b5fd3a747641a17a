//! The tests that a run may choose as it goes, and the limits that its approval binds to.

use std::time::Duration;

use headwarden_slurm_conf::hostlist;
use serde::{Deserialize, Serialize};

use crate::{NodeName, words};

/// A run chooses nothing but these tests, and only on the nodes of its plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestLimits {
    pub strategy: Strategy,
    /// Those of a bisection.
    pub tests: Vec<Test>,
    /// How many tests it may take in all.
    pub rounds: usize,
    /// From the start of the first test to the end of the last.
    pub time: Duration,
}

/// How the next test is chosen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Nodes that fail together are split in halves, until those that fail are alone.
    Bisect,
    Search(Search),
}

/// Nodes are held in batches, and tested alone and in pairs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Search {
    /// The most nodes that it holds at once.
    pub batch: usize,
    pub alone: Option<NodeTest>,
    pub in_pairs: NodeTest,
    /// In MB/s, what the peers reached of a node that has been found slow. It must reach that to be cleared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_bandwidth: Option<u32>,
    /// The nodes that have failed a test which this search does not repeat.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cannot_clear: Vec<NodeName>,
}

/// A test that loads a node, and so runs only on one that is held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeTest {
    Dcgm {
        level: u8,
    },
    AllReduce,
    /// In place of DCGM's diagnostic.
    SiteGpu {
        argv: Vec<String>,
    },
    /// In place of `all_reduce_perf`.
    SiteNetwork {
        argv: Vec<String>,
    },
}

impl Search {
    pub fn dcgm_level(&self) -> Option<u8> {
        match self.alone {
            Some(NodeTest::Dcgm { level }) => Some(level),
            _ => None,
        }
    }
}

impl NodeTest {
    /// How many nodes or pairs are tested at once. Each takes an srun and its descriptors.
    pub const AT_ONCE: usize = 64;

    /// About twice what it takes on 8 GPUs.
    pub fn time_limit(&self) -> Duration {
        let minutes = match self {
            Self::Dcgm { level: ..=1 } | Self::AllReduce => 3,
            Self::Dcgm { level: 2 } | Self::SiteNetwork { .. } => 20,
            Self::Dcgm { .. } | Self::SiteGpu { .. } => 45,
        };
        Duration::from_secs(60 * minutes)
    }
}

/// How one node or one pair did in a test. The reasons are in our own words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Score {
    Passed,
    /// It worked, at this bus bandwidth in MB/s.
    Bandwidth(u32),
    Failed(String),
    Unknown(String),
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
