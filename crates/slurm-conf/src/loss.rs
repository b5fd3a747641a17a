use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt;

use crate::Config;
use crate::config::hosts;

/// Something that one config has and a later one lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    Include(String),
    Partition(String),
    Key(String),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Include(path) => write!(f, "Include {path}"),
            Self::Partition(name) => write!(f, "PartitionName={name}"),
            Self::Key(key) => write!(f, "{key}"),
        }
    }
}

/// What `after` drops from `before`. Changed values and removed nodes are ordinary edits.
pub fn losses(before: &Config, after: &Config) -> Vec<Loss> {
    let includes: Vec<_> =
        before.includes().iter().filter(|path| !after.includes_file(path)).collect();

    let kept: BTreeSet<_> =
        after.partitions().into_iter().map(|partition| partition.name).collect();
    let removed_nodes = LazyCell::new(|| &before.node_names() - &after.node_names());
    // Deleting an instance group takes its partition along, and that is no accident.
    let went_with_its_nodes = |list: &str| {
        !list.is_empty() && hosts(list).iter().all(|node| removed_nodes.contains(node))
    };
    let partitions = before.partitions().into_iter().filter(|partition| {
        !kept.contains(&partition.name) && !went_with_its_nodes(&partition.nodes)
    });

    let mut seen: BTreeSet<_> =
        after.settings().filter_map(|(_, line)| line.key()).map(str::to_lowercase).collect();
    // A lost include already stands for the keys inside it.
    let keys = before
        .settings()
        .filter(|(file, _)| !includes.iter().any(|lost| lost == file))
        .filter_map(|(_, line)| line.key())
        .filter(|key| seen.insert(key.to_lowercase()));

    (includes.iter().map(|path| Loss::Include(path.to_string())))
        .chain(partitions.map(|partition| Loss::Partition(partition.name)))
        .chain(keys.map(|key| Loss::Key(key.to_owned())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MAIN, Snapshot};

    fn lost(before: &str, after: &str) -> Vec<String> {
        let read = |main| Config::new(&Snapshot::from_iter([(MAIN, main), ("a.conf", "Inner=1")]));
        losses(&read(before), &read(after)).iter().map(Loss::to_string).collect()
    }

    #[test]
    fn dropped_includes_partitions_and_keys_are_losses() {
        let before = "Prolog=/p\nInclude a.conf\nNodeName=n1\nPartitionName=ops Nodes=n1";
        assert_eq!(lost(before, "NodeName=n1"), ["Include a.conf", "PartitionName=ops", "Prolog"]);
    }

    #[test]
    fn scaling_down_and_changing_a_value_lose_nothing() {
        let before = "KillWait=30\nNodeName=n[1-2]\nPartitionName=p5 Nodes=n2";
        assert!(lost(before, "killwait=60\nNodeName=n1").is_empty());
    }
}
