//! Notices when another instance comes to stand behind a node's name.

use std::collections::BTreeMap;

use headwarden_model::{Event, InstanceId, NodeName, Source, SubjectKind, Tenure, World};

use crate::Daemon;

/// The instance that each name was last seen to have.
pub struct Tenants(BTreeMap<NodeName, InstanceId>);

impl Tenants {
    pub fn new(tenures: Vec<Tenure>) -> Self {
        Self(tenures.into_iter().map(|tenure| (tenure.node, tenure.instance)).collect())
    }

    pub async fn follow(&mut self, daemon: &Daemon, world: &World) -> headwarden_store::Result<()> {
        let mut members = world.members_by_node();
        members.retain(|node, member| self.0.get(node) != Some(&member.instance));
        if members.is_empty() {
            return Ok(());
        }
        let mut transaction = daemon.store.begin().await?;
        for (node, member) in &members {
            let tenure = Tenure {
                node: node.clone(),
                instance: member.instance.clone(),
                address: member.address.clone(),
                group: member.group.clone(),
                since: world.now,
            };
            transaction.add_tenure(&tenure).await?;
            if let Some(old) = self.0.get(node) {
                let summary = format!("{node} is now {}, in place of {old}", member.instance);
                let subject = SubjectKind::Node.called(node);
                transaction
                    .add_event(&Event::new(world.now, Source::Inventory, subject, summary))
                    .await?;
            }
        }
        transaction.commit().await?;
        self.0.extend(members.into_iter().map(|(node, member)| (node, member.instance.clone())));
        Ok(())
    }
}
