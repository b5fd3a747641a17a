//! Keeps the claims that jobs' output makes against nodes.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::diagnosis::Finding;
use headwarden_model::job::JobRecord;
use headwarden_model::node::{Holder, Node, Suspect};
use headwarden_model::run::MEMORY;
use headwarden_model::world::World;
use headwarden_model::{Cause, NodeName};
use jiff::Timestamp;

use crate::facts::reasons::meaning;

/// The tickets that one user can have open, counting those that were dismissed in the last day.
const TICKETS_PER_USER: usize = 3;

/// The claims of one user that are kept, to become tickets as the earlier ones are dealt with.
const MAX_PER_USER: usize = 32;
const MAX_KEPT: usize = 1024;
const MAX_JOBS: usize = 5;

/// Takes in what a job's output says of its own nodes.
pub fn accuse(suspects: &mut Vec<Suspect>, record: &JobRecord, world: &World) {
    let (job, uid) = (&record.job, record.job.status.user.uid);
    let mut findings = record.diagnosis.findings.iter();
    let Some(clue) = findings.find(|clue| clue.cause == Cause::GpuHardware) else { return };
    let its_own = BTreeSet::from_iter(job.node_names());
    for node in record.faulty_nodes.iter().filter(|node| its_own.contains(node)) {
        // What a job printed as it ran is read again when it fails, perhaps after a dismissal.
        if suspects.iter().any(|it| it.node == *node && it.jobs.contains(&job.label)) {
            continue;
        }
        let has_room = suspects.len() < MAX_KEPT
            && suspects.iter().filter(|it| it.uid == uid).count() < MAX_PER_USER;
        let is_same = |it: &&mut Suspect| (it.uid, &it.node, it.dismissed_at) == (uid, node, None);
        match suspects.iter_mut().find(is_same) {
            Some(known) => {
                known.jobs.push(job.label.clone());
                known.jobs.drain(..known.jobs.len().saturating_sub(MAX_JOBS));
            }
            None if has_room => suspects.push(Suspect {
                node: node.clone(),
                instance: world.member(node).map(|member| member.instance.clone()),
                uid,
                user_name: job.user_name.clone(),
                jobs: vec![job.label.clone()],
                finding: Finding::from(clue),
                dismissed_at: None,
            }),
            None => {}
        }
    }
}

pub fn dismiss(suspects: &mut [Suspect], nodes: &[NodeName], now: Timestamp) {
    for suspect in suspects.iter_mut().filter(|it| nodes.contains(&it.node)) {
        suspect.dismissed_at.get_or_insert(now);
    }
}

/// Drops the claims against nodes that have left or been replaced, or that are among those `resumed`.
/// Age alone ends none.
pub fn acquit(suspects: &mut Vec<Suspect>, resumed: &BTreeSet<NodeName>, world: &World) {
    suspects.retain(|it| match it.dismissed_at {
        Some(at) => world.now.duration_since(at) < MEMORY,
        None => {
            let has_left = world.nodes.last().is_some_and(|nodes| !nodes.contains_key(&it.node));
            let instances = it.instance.as_ref().zip(world.member(&it.node));
            let is_replaced = instances.is_some_and(|(then, now)| *then != now.instance);
            !(has_left || is_replaced || resumed.contains(&it.node))
        }
    });
}

/// Whether this node is held for a fault that says nothing of its GPUs. A script may end such a hold by itself.
pub fn is_held_for_something_else(node: &Node) -> bool {
    !matches!(node.holder(), Holder::Us(_))
        && meaning(node).is_some_and(|it| it.cause() != Cause::GpuHardware)
}

/// For each node that has a ticket the claims against it, and then the claims that are over their user's cap.
pub fn within_the_cap(suspects: &[Suspect]) -> (BTreeMap<&NodeName, Vec<&Suspect>>, Vec<&Suspect>) {
    let (mut tickets, mut over) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let mut spent = BTreeMap::<u32, usize>::new();
    for suspect in suspects {
        let count = spent.entry(suspect.uid).or_default();
        *count += 1;
        match suspect.dismissed_at {
            Some(_) => {}
            None if *count > TICKETS_PER_USER => over.push(suspect),
            None => tickets.entry(&suspect.node).or_default().push(suspect),
        }
    }
    (tickets, over)
}
