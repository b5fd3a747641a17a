//! Works out who gave each node its reason, and what the rules make of it.

use std::collections::HashMap;
use std::sync::Arc;

use headwarden_diagnose::Rules;
use headwarden_model::conf::Version;
use headwarden_model::diagnosis::Finding;
use headwarden_model::node::{Node, Nodes};
use headwarden_model::world::World;

/// Slurm records these under its own user, though a person has asked for them.
const ASKED_FOR: [&str; 3] = ["reboot ", "Reboot ASAP", "POWER_DOWN_ASAP"];

#[derive(Clone)]
struct Reading {
    finding: Option<Arc<Finding>>,
    /// slurm.conf has these words, so they are a person's whoever recorded them.
    is_configured: bool,
}

/// Remembers the last poll's reasons, since a storm gives thousands of nodes theirs for hours.
#[derive(Default)]
pub struct Reasons {
    rules: Option<Arc<Rules>>,
    known: HashMap<String, Reading>,
}

impl Reasons {
    pub fn explain(&mut self, nodes: &mut Nodes, world: &World, conf: &Version, rules: Arc<Rules>) {
        let mut known = std::mem::take(&mut self.known);
        if !self.rules.replace(rules.clone()).is_some_and(|old| Arc::ptr_eq(&old, &rules)) {
            known.clear();
        }
        // Under root, Slurm's reasons cannot be told from an administrator's.
        let slurm_user = conf.config.get("SlurmUser").filter(|user| !["root", "0"].contains(user));
        let mut explained = HashMap::<*const Node, (Arc<Node>, Arc<Node>)>::new();
        for (name, node) in nodes.iter_mut() {
            let (Some(reason), Some(words)) = (&node.reason, node.first_reason()) else { continue };
            if let Some((_, alike)) = explained.get(&Arc::as_ptr(node)) {
                *node = alike.clone();
                continue;
            }
            let reading =
                known.get(words).or(self.known.get(words)).cloned().unwrap_or_else(|| Reading {
                    finding: rules.node_reason(words).map(Arc::new),
                    is_configured: conf.config.gives_reason(words),
                });
            self.known.insert(words.to_owned(), reading.clone());

            let is_slurms = match world.node(name) {
                // Slurm appends to anyone's reason, and then records it all as its own.
                before if words != reason.text.reveal() => before.is_some_and(|before| {
                    before.first_reason() == Some(words)
                        && before.reason.as_ref().is_some_and(|it| it.is_slurms)
                }),
                _ => {
                    slurm_user.is_some_and(|user| {
                        reason.user.as_ref().is_some_and(|it| it.reveal() == user)
                    }) && !reading.is_configured
                        && !ASKED_FOR.iter().any(|start| words.starts_with(start))
                }
            };
            let mut new = Node::clone(node);
            if let Some(reason) = &mut new.reason {
                (reason.is_slurms, reason.finding) = (is_slurms, reading.finding);
            }
            let old = std::mem::replace(node, Arc::new(new));
            explained.insert(Arc::as_ptr(&old), (old, node.clone()));
        }
    }
}
