//! Partitions in slurm.conf that HyperPod's next update will refuse or overwrite.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::hyperpod::Group;
use headwarden_model::job::PrivateData;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Captured, Cause};
use headwarden_slurm_conf::hostlist;

use super::availability::HYPERPODS_PARTITION;
use super::{CLEAR, Check, Evidence, Report, Verdict, unless_repairing};
use crate::words::{count, list};

/// Where the nodes of a compute group go that names no partition.
const DEFAULT_PARTITION: &str = "dev";

/// A partition that no group names, or that has a node of another group.
pub const PARTITIONS: Check =
    Check::new("partition-drift", Evidence::Trusted, partitions).reveals(PrivateData::PARTITIONS);

fn partitions(world: &World) -> Result<Verdict, Blind> {
    let Some(watch) = world.sagemaker.if_granted()? else { return CLEAR };
    let cluster = &watch.cluster;
    let effect = match cluster.setup.config_strategy.as_deref() {
        Some("Managed") => "the cluster's next update will fail",
        Some("Overwrite") => {
            "the cluster's next update will undo that, and end the jobs in a partition that it drops"
        }
        _ => return CLEAR,
    };
    let is_declared = cluster.groups.iter().any(|group| !group.setup.partitions.is_empty());
    if !is_declared || cluster.setup.is_continuous || world.slurm_conf.status.is_off() {
        return CLEAR;
    }
    unless_repairing(world)?;
    let config = &world.current_conf()?.config;

    let computes = |group: &&Group| group.setup.node_type.as_deref() == Some("Compute");
    let partition_of = |group: &Group| {
        group.setup.partitions.first().map_or(DEFAULT_PARTITION, |it| it).to_owned()
    };
    let declared = BTreeMap::from_iter(
        cluster.groups.iter().filter(computes).map(|it| (&it.name, partition_of(it))),
    );
    let members = world.members_by_node();
    let drift =
        config.partitions().into_iter().filter(|it| it.name != HYPERPODS_PARTITION).filter_map(
            |partition| {
                let name = &partition.name;
                if !declared.values().any(|it| it == name) {
                    return Some(format!("partition {name} is in no group's PartitionNames"));
                }
                let listed = hostlist::expand(&partition.nodes).unwrap_or_default();
                let listed = BTreeSet::from_iter(listed.iter().map(String::as_str));
                let its_own = members
                    .iter()
                    .filter(|(node, _)| listed.contains("ALL") || listed.contains(node.as_ref()));
                let strangers = its_own
                    .map(|(_, it)| &it.group)
                    .filter(|it| declared.get(it).is_some_and(|own| own != name));
                let strangers = BTreeSet::from_iter(strangers);
                (!strangers.is_empty())
                    .then(|| format!("partition {name} has nodes of {}", list(strangers)))
            },
        );
    let drift = Vec::from_iter(drift);
    if drift.is_empty() {
        return CLEAR;
    }
    let summary = format!(
        "slurm.conf differs from HyperPod's settings in {}, so {effect}",
        count(drift.len(), "partition")
    );
    Report::new(Cause::SlurmConfigMismatch, "partition-drift", world.whole_cluster(), summary)
        .evidence([&Captured::new(drift.join("\n"))])
        .try_this(
            "Take the edit back, or set the cluster's SlurmConfigStrategy to Merge.",
            "headwarden conf history",
        )
        .alone()
}
