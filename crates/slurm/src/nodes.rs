//! Nodes as sinfo and scontrol print them. `None` always means "not understood".

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use headwarden_model::node::{Node, Nodes, Reason};
use headwarden_model::slurm::Start;
use headwarden_model::{Captured, NodeName};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;

use crate::parse::{time_of, word};

/// The `sinfo --Format` that [`listed`] reads.
///
/// A reason can hold anything, newlines too, so it comes last and `end` closes it. `end` must be
/// new for each call, so that no reason can contain it.
pub fn format(end: &str) -> String {
    format!(
        "PartitionName:|,Available:|,NodeList:|,StateComplete:|,User:|,TimeStamp:|,Reason:{end}"
    )
}

/// A record has the like nodes of one partition, so a node is in as many records as partitions.
pub fn listed(sinfo: &str, end: &str) -> Option<Nodes> {
    let mut nodes = Nodes::new();
    let mut rest = sinfo.trim_start();
    while !rest.is_empty() {
        let (record, tail) = rest.split_once(end)?;
        rest = tail.trim_start();
        let [partition, availability, list, state, user, time, reason] =
            record.splitn(7, '|').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        if list.is_empty() && state.eq_ignore_ascii_case("n/a") {
            continue;
        }
        let reason = (reason != "none" && !reason.is_empty()).then(|| given(reason, user, time));
        let node = node(state, reason)?;
        // Nodes that were alike before this record go on sharing one value.
        let mut shared = HashMap::new();
        for name in hostlist::expand(list).ok().filter(|names| !names.is_empty())? {
            let name = NodeName::from(name);
            let earlier = nodes.get(&name).cloned();
            let (joined, _) =
                shared.entry(earlier.as_ref().map(Arc::as_ptr)).or_insert_with(|| {
                    let mut joined = earlier.as_deref().unwrap_or(&node).clone();
                    joined.partitions.insert(partition.to_owned(), availability.to_lowercase());
                    // The earlier value is kept, so that no other can get its address.
                    (Arc::new(joined), earlier)
                });
            nodes.insert(name, joined.clone());
        }
        if nodes.len() > hostlist::MAX_HOSTS {
            return None;
        }
    }
    Some(nodes)
}

/// From `scontrol show node`. Of a reason with several lines, it takes the first.
pub fn in_no_partition(text: &str) -> Option<Nodes> {
    let records = text.split("\n\n").filter_map(|record| record.trim().strip_prefix("NodeName="));
    let mut records = records.peekable();
    if records.peek().is_none() && !text.starts_with("No nodes") {
        return None;
    }
    let field = |record: &'_ str, key: &str| {
        record.lines().find_map(|line| Some(line.trim().strip_prefix(key)?.to_owned()))
    };
    let read = |record: &str| {
        let reason = field(record, "Reason=").map(|line| {
            let signed = line.strip_suffix(']').and_then(|line| line.rsplit_once(" ["));
            match signed.and_then(|(text, signature)| Some((text, signature.rsplit_once('@')?))) {
                Some((text, (user, time))) => given(text, user, time),
                None => Reason::new(&line),
            }
        });
        let state = field(record, "State=")?;
        let node = node(state.split(' ').next()?, reason)?;
        Some((record.split_whitespace().next()?.into(), Arc::new(node)))
    };
    let alone = records.filter(|record| field(record, "Partitions=").is_none());
    alone.take(hostlist::MAX_HOSTS).map(read).collect()
}

/// From `scontrol show node`, where these times come before any free text.
pub fn start_times(text: &str, of: Start) -> BTreeMap<NodeName, Timestamp> {
    let key = match of {
        Start::Boot => "BootTime",
        Start::Slurmd => "SlurmdStartTime",
    };
    let started = |record| Some((word(record, "NodeName")?.into(), time_of(word(record, key)?)?));
    text.split("\n\n").filter_map(started).collect()
}

fn node(state: &str, reason: Option<Reason>) -> Option<Node> {
    (!state.trim().is_empty()).then(|| Node { state: state.into(), reason, ..Node::default() })
}

fn given(reason: &str, user: &str, time: &str) -> Reason {
    let user = (user != "Unknown").then(|| Captured::new(user));
    Reason { user, at: time_of(time), ..Reason::new(reason) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_cannot_forge_a_node() {
        let text = "dev|up|n3|idle+drain|root|1798203136|bad \"x\" State=IDLE\n\
            dev|up|n1|down|root|1|forged~e~\ndev|up|n[1-2]|idle+cloud|Unknown|Unknown|none~e~\n";
        let nodes = listed(text, "~e~").unwrap();
        let labels: Vec<_> = nodes.values().map(|node| node.state.to_string()).collect();
        assert_eq!(labels, ["idle+cloud", "idle+cloud", "idle+drain"]);
        let reason = nodes[&"n3".into()].reason.as_ref().unwrap();
        assert!(reason.text.reveal().ends_with("forged"));
        assert_eq!(reason.at.unwrap().as_second(), 1_798_203_136);
    }

    #[test]
    fn a_node_has_each_of_its_partitions_and_like_nodes_share_a_value() {
        let text = "dev|up|n[1-3]|idle|Unknown|Unknown|none~e~\nempty|up||n/a|Unknown|Unknown|none~e~\n\
            ops|inactive|n[2-3]|idle|Unknown|Unknown|none~e~\n";
        let nodes = Vec::from_iter(listed(text, "~e~").unwrap().into_values());
        assert_eq!(Vec::from_iter(nodes.iter().map(|node| node.partitions.len())), [1, 2, 2]);
        assert_eq!(nodes[2].partitions["ops"], "inactive");
        assert!(Arc::ptr_eq(&nodes[1], &nodes[2]));
    }

    #[test]
    fn scontrol_gives_the_nodes_that_are_in_no_partition() {
        let text = "NodeName=n1 Arch=x86_64\n   State=IDLE ThreadsPerCore=1\n   Partitions=dev \n\n\
            NodeName=n2 Arch=x86_64\n   State=IDLE+FAIL ThreadsPerCore=1\n   \n   Reason=Action:Replace [root@7]\n\n";
        let nodes = in_no_partition(text).unwrap();
        let [(name, node)] = Vec::from_iter(&nodes)[..] else { panic!("{nodes:?}") };
        assert_eq!((name.as_ref(), node.state.to_string().as_str()), ("n2", "idle+fail"));
        assert!(node.belongs_to_hyperpod());
        assert_eq!(node.reason.as_ref().unwrap().at, time_of("7"));
    }

    #[test]
    fn output_that_is_not_understood_is_not_an_empty_cluster() {
        assert_eq!(listed("sinfo: error: Invalid node format specification\n", "~e~"), None);
        assert_eq!(listed("dev|up|n1||root|1|none~e~\n", "~e~"), None);
        assert_eq!(in_no_partition("<html>"), None);
    }
}
