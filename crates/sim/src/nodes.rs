//! The compute nodes: their states in Slurm, and what HyperPod does to them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use headwarden_host::Output;
use headwarden_slurm_conf::{Config, hostlist};
use jiff::Timestamp;

use crate::commands::{failed, printed};
use crate::head::State;
use crate::{Head, lock, node_name};

impl Head {
    pub fn hold_node(&self, node: usize, state: &str, reason: &str) {
        hold(&mut lock(&self.state), node_name(node), state, reason);
    }

    pub fn resume_node(&self, node: usize) {
        lock(&self.state).held.remove(&node_name(node));
    }

    pub fn reserve_node(&self, node: usize) {
        lock(&self.state).reserved.insert(node_name(node));
    }

    /// Why it is out of service, if it is.
    pub fn reason(&self, node: usize) -> Option<String> {
        lock(&self.state).held.get(&node_name(node)).map(|(_, reason)| reason.clone())
    }

    /// How often a command has given it an `Action:` reason.
    pub fn handovers(&self, node: usize) -> usize {
        lock(&self.state).handed_over.iter().filter(|name| **name == node_name(node)).count()
    }

    /// It boots anew, and keeps its state in Slurm. `is_replaced` gives it a new instance.
    pub fn boot_node(&self, node: usize, is_replaced: bool) -> io::Result<()> {
        let mut state = lock(&self.state);
        let name = node_name(node);
        let lost: Vec<_> = state
            .running()
            .filter(|(_, job)| job.nodes.contains(&name))
            .map(|(id, _)| format!("job {id} was ended by a boot"))
            .collect();
        state.harm.extend(lost);
        state.machines.boot(&name, is_replaced);
        state.booted.insert(name, Timestamp::now().as_second());
        *state.replaced.entry(node).or_default() += usize::from(is_replaced);
        let nodes = state.nodes;
        drop(state);
        if is_replaced { self.resize(nodes) } else { Ok(()) }
    }

    /// HyperPod recovers and resumes each node that has an `Action:` reason and no job.
    pub fn recover_nodes(&self) -> io::Result<()> {
        let nodes = lock(&self.state).nodes;
        for node in 1..=nodes {
            let is_idle = || !lock(&self.state).is_busy(&node_name(node));
            if let Some(reason) =
                self.reason(node).filter(|reason| reason.starts_with("Action:") && is_idle())
            {
                self.boot_node(node, reason == "Action:Replace")?;
                self.resume_node(node);
            }
        }
        Ok(())
    }

    pub(crate) fn has_nodes_to_recover(&self) -> bool {
        let state = lock(&self.state);
        state
            .held
            .iter()
            .any(|(node, (_, reason))| reason.starts_with("Action:") && !state.is_busy(node))
    }
}

fn hold(state: &mut State, node: String, words: &str, reason: &str) {
    state.held_at.insert(node.clone(), Timestamp::now().as_second());
    state.held.insert(node, (words.to_owned(), reason.to_owned()));
}

/// `scontrol update`, whose words are `nodename=`, `state=` and perhaps `reason=`.
pub(crate) fn update(state: &mut State, words: &[&str]) -> Output {
    let value = |key| words.iter().find_map(|word| word.strip_prefix(key)).unwrap_or_default();
    for node in hostlist::expand(value("nodename=")).unwrap_or_default() {
        let old = state.held.remove(&node);
        let is_anothers =
            |reason: &String| reason.starts_with("Action:") || reason.starts_with("person:");
        state.harm.extend(
            old.iter()
                .filter(|(_, reason)| is_anothers(reason))
                .map(|(_, reason)| format!("{reason:?} on {node} was overwritten")),
        );
        match value("state=") {
            "resume" if old.is_none() => {
                return failed("slurm_update error", "Invalid node state specified");
            }
            "resume" => {}
            flag => {
                state.handed_over.extend((flag == "fail").then(|| node.clone()));
                let base = if state.is_busy(&node) { "allocated" } else { "idle" };
                hold(state, node, &format!("{base}+{flag}"), value("reason="));
            }
        }
    }
    printed("")
}

pub(crate) fn show(state: &State, list: &str) -> String {
    let record = |node: String| {
        format!("NodeName={node} \n   BootTime={}\n\n", state.booted.get(&node).unwrap_or(&1))
    };
    hostlist::expand(list).unwrap_or_default().into_iter().map(record).collect()
}

pub(crate) fn reservations(state: &State) -> String {
    match hostlist::compress(&state.reserved) {
        nodes if nodes.is_empty() => "No reservations in the system\n".to_owned(),
        nodes => format!("ReservationName=root_1 Nodes={nodes} State=ACTIVE\n"),
    }
}

/// A node's state, and its reason with the time of that.
fn standing<'a>(state: &'a State, node: &str) -> (&'a str, Option<(i64, &'a str)>) {
    match state.held.get(node) {
        Some((words, reason)) => (words, Some((state.held_at[node], reason))),
        None if state.is_busy(node) => ("allocated", None),
        None => ("idle", None),
    }
}

/// Each partition with its nodes.
fn partitions(config: &Config) -> Vec<(String, BTreeSet<String>)> {
    let members = |list: &str| match list {
        "ALL" => config.node_names(),
        list => hostlist::expand(list).unwrap_or_default().into_iter().collect(),
    };
    config.partitions().into_iter().map(|it| (it.name, members(&it.nodes))).collect()
}

pub(crate) fn sinfo(state: &State, end: &str) -> String {
    let mut text = String::new();
    for (partition, nodes) in partitions(&Config::new(&state.loaded)) {
        let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for node in nodes {
            let columns = match standing(state, &node) {
                (words, Some((at, reason))) => format!("{words}|root|{at}|{reason}"),
                (words, None) => format!("{words}|Unknown|Unknown|none"),
            };
            groups.entry(columns).or_default().push(node);
        }
        for (columns, nodes) in groups {
            text += &format!("{partition}|up|{}|{columns}{end}\n", hostlist::compress(nodes));
        }
    }
    text
}

/// `scontrol show node`, for every node.
pub(crate) fn show_all(state: &State) -> String {
    let config = Config::new(&state.loaded);
    let partitions = partitions(&config);
    let record = |node: String| {
        let (words, reason) = standing(state, &node);
        let mut text = format!("NodeName={node} \n   State={} \n", words.to_uppercase());
        let partition = partitions.iter().find(|(_, nodes)| nodes.contains(&node));
        text.extend(partition.map(|(name, _)| format!("   Partitions={name} \n")));
        text.extend(reason.map(|(at, reason)| format!("   Reason={reason} [root@{at}]\n")));
        text + "\n"
    };
    config.node_names().into_iter().map(record).collect()
}
