//! Notices when another instance comes to stand behind a node's name.

use std::collections::BTreeMap;

use headwarden_model::hyperpod::Tenure;
use headwarden_model::world::{Source, World};
use headwarden_model::{Event, EventKind, InstanceId, NodeName, SubjectKind};
use headwarden_store::Batch;

use crate::sources::Sources;

/// The instance that each name was last seen to have.
pub struct Tenants(BTreeMap<NodeName, InstanceId>);

impl Tenants {
    pub fn new(tenures: Vec<Tenure>) -> Self {
        Self(tenures.into_iter().map(|tenure| (tenure.node, tenure.instance)).collect())
    }

    /// What cannot be kept is noticed again the next time.
    pub async fn follow(&mut self, sources: &Sources, world: &World) {
        let (mut batch, mut members) = (Batch::default(), world.members_by_node());
        members.retain(|node, member| self.0.get(node) != Some(&member.instance));
        for (node, member) in &members {
            batch.tenures.push(Tenure {
                node: node.clone(),
                instance: member.instance.clone(),
                address: member.address.clone(),
                group: member.group.clone(),
                since: world.now,
            });
            if let Some(old) = self.0.get(node) {
                let summary = format!("{node} is now {}, in place of {old}", member.instance);
                let subject = SubjectKind::Node.called(node);
                let kind =
                    EventKind::NodeReplaced { old: old.clone(), new: member.instance.clone() };
                batch.events.push(Event::new(kind, world.now, Source::Inventory, subject, summary));
            }
        }
        if sources.recorder.keep(batch).await.is_ok() {
            self.0.extend(members.into_iter().map(|(node, it)| (node, it.instance.clone())));
        }
    }
}
