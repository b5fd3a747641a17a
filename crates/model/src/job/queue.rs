use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::NodeSize;
use crate::NodeName;

/// What decides whether a pending job can start.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub partitions: Vec<Partition>,
    pub qos: Vec<Limits>,
    pub associations: Vec<Limits>,
}

impl Queue {
    pub fn schedules_gpus(&self) -> bool {
        self.partitions
            .iter()
            .flat_map(|partition| &partition.nodes)
            .any(|group| group.size.gpus > 0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Partition {
    pub name: String,
    /// It is down or inactive, and starts no job.
    pub is_closed: bool,
    pub qos: Option<String>,
    pub max_time: Option<SignedDuration>,
    pub min_nodes: u64,
    pub max_nodes: Option<u64>,
    pub nodes: Vec<NodeGroup>,
    /// How many more it has that sinfo does not show, such as cloud nodes that are powered down.
    pub hidden_nodes: u64,
}

/// Nodes that are alike, and in one state.
#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    pub names: Vec<NodeName>,
    pub size: NodeSize,
    pub features: Vec<String>,
    pub in_service: bool,
    pub idle: bool,
}

/// A row of sacctmgr's: the columns that are set, by their headings.
pub type Limits = BTreeMap<String, String>;

/// Why a job waits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub explanation: String,
    /// Too few of the nodes that it needs are in service.
    pub lacks_nodes: bool,
    /// The limit that it hit, with its value.
    pub limit: Option<String>,
    pub nodes: Option<NodeCounts>,
    pub estimated_start: Option<jiff::Timestamp>,
    /// Set if it cannot start unless it, or the cluster, is changed.
    pub never: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeCounts {
    pub needed: u64,
    /// Those that are big enough, in whatever state.
    pub fitting: u64,
    /// Of those, the ones in service.
    pub usable: u64,
    pub idle: u64,
}

/// What Slurm's `PrivateData` hides from users, of the things that we show too.
///
/// Its other values hide accounts, users, reservations and fair-share usage, which we never show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrivateData {
    /// Those of other users.
    pub jobs: bool,
    pub nodes: bool,
    pub partitions: bool,
    /// The history of the nodes.
    pub events: bool,
}

impl PrivateData {
    pub const NONE: Self = Self { jobs: false, nodes: false, partitions: false, events: false };
    pub const NODES: Self = Self { nodes: true, ..Self::NONE };
    pub const PARTITIONS: Self = Self { partitions: true, ..Self::NONE };
    pub const ALL: Self = Self { jobs: true, nodes: true, partitions: true, events: true };

    /// Like Slurm, it looks for each word anywhere in the value, in any case.
    pub fn parse(value: &str) -> Self {
        let value = value.to_lowercase();
        let [jobs, nodes, partitions, events] = ["job", "node", "partition", "event"]
            .map(|word| value.contains(word) || value.contains("all"));
        Self { jobs, nodes, partitions, events }
    }

    /// Whether it hides any of what `revealed` names.
    pub fn hides(self, revealed: Self) -> bool {
        (self.jobs && revealed.jobs)
            || (self.nodes && revealed.nodes)
            || (self.partitions && revealed.partitions)
            || (self.events && revealed.events)
    }

    /// Hides what either hides.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self {
            jobs: self.jobs || other.jobs,
            nodes: self.nodes || other.nodes,
            partitions: self.partitions || other.partitions,
            events: self.events || other.events,
        }
    }
}

/// Reads `cpu=8,mem=1.5G,gres/gpu=2`, with memory in MiB.
pub fn resources(text: &str) -> BTreeMap<String, u64> {
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    pairs.filter_map(|(name, value)| Some((name.to_owned(), amount(value)?))).collect()
}

/// A count, or a size in MiB.
pub fn amount(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '+');
    let power =
        ["K", "M", "G", "T", "P"].iter().position(|unit| text[number.len()..].starts_with(unit));
    Some(
        (number.parse::<f64>().ok()? * 1024f64.powi(power.map_or(0, |power| power as i32 - 1)))
            as u64,
    )
}
