//! Where a node differs from the others of its kind.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::Cause::{self, GpuDriver, GpuHardware, NetFabric, SlurmNodeRegistration};
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{Hardware, ProbeFinding};

use crate::Reading;
use crate::looks::mounts;

type Count = fn(&Hardware) -> usize;

const COUNTED: [(Count, Cause, &str, &str); 4] = [
    (|it| it.gpus.len(), GpuHardware, "gpu-missing", "GPUs"),
    (|it| it.nvlinks, GpuHardware, "nvlink-down", "live NVLinks on a GPU"),
    (|it| it.efa_devices, NetFabric, "efa-missing", "EFA devices"),
    (|it| it.neuron_devices, GpuHardware, "neuron-missing", "Neuron devices"),
];

/// What most nodes of one kind have.
pub struct Norm {
    counts: [usize; COUNTED.len()],
    traits: BTreeMap<String, String>,
    mounts: Vec<String>,
}

/// The values that more than half of `all` nodes have, and at least two.
fn usual<T: Ord>(values: impl Iterator<Item = T>, all: usize) -> impl Iterator<Item = T> {
    let mut votes = BTreeMap::<T, usize>::new();
    values.for_each(|value| *votes.entry(value).or_default() += 1);
    votes
        .into_iter()
        .filter(move |(_, votes)| *votes >= 2 && votes * 2 > all)
        .map(|(value, _)| value)
}

impl Norm {
    /// Only a mount that the head has too is one that every node needs. Others come and go with users.
    pub fn of(peers: &[&Hardware], heads_mounts: &BTreeSet<String>) -> Self {
        let (all, peers) = (peers.len(), peers.iter());
        let traits = usual(peers.clone().flat_map(|it| &it.traits), all);
        let mounts = usual(peers.clone().flat_map(|it| &it.shared_mounts), all);
        Self {
            counts: COUNTED.map(|(count, ..)| {
                usual(peers.clone().map(|it| count(it)), all).next().unwrap_or(0)
            }),
            traits: traits.map(|(name, value)| (name.clone(), value.clone())).collect(),
            mounts: mounts.filter(|it| heads_mounts.contains(*it)).cloned().collect(),
        }
    }

    pub fn compare(&self, reading: &mut Reading) {
        let Reading { findings, hardware, if_gpus_are_usual, .. } = reading;
        if self.counts[0] > 0 {
            findings.append(if_gpus_are_usual);
        }
        for ((count, cause, rule, what), usual) in COUNTED.into_iter().zip(self.counts) {
            let is_told = findings.iter().any(|it| it.cause == cause && it.remedy.is_some());
            // With none at all, it may not be meant to have any.
            if (1..usual).contains(&count(hardware)) && !is_told {
                let summary =
                    format!("it has {} {what}, and its peers have {usual}", count(hardware));
                findings.push(ProbeFinding::fail(cause, rule, summary).mended_by(Remedy::Reboot));
            }
        }
        for (name, usual) in &self.traits {
            if let Some(own) = hardware.traits.get(name).filter(|own| *own != usual) {
                let cause = if name.starts_with("GPU") { GpuDriver } else { SlurmNodeRegistration };
                let summary = format!("its {name} is {own}, and its peers have {usual}");
                findings.push(ProbeFinding::note(cause, "differs-from-peers", summary));
            }
        }
        // A mount table that was not seen, or fstab, has said so already.
        if findings.iter().all(|it| {
            it.cause != Cause::StorageMount || !["not-seen", "mount-missing"].contains(&&*it.rule)
        }) {
            let lacking = self.mounts.iter().filter(|it| !hardware.shared_mounts.contains(*it));
            findings.extend(lacking.map(|point| mounts::missing(point, "its peers have it")));
        }
    }
}
