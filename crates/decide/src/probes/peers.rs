//! What each node is meant to have, and which nodes are meant to be alike.

use std::collections::BTreeMap;

use headwarden_model::hyperpod::Devices;
use headwarden_model::world::World;
use headwarden_model::{InstanceId, NodeName};

pub struct Peers(BTreeMap<NodeName, Peer>);

struct Peer {
    instance: Option<InstanceId>,
    devices: Devices,
    kind: usize,
}

impl Peers {
    pub fn of(world: &World) -> Self {
        let records = world.usable_conf().map(|it| it.config.node_records()).unwrap_or_default();
        let (members, mut kinds) = (world.members_by_node(), BTreeMap::new());
        let peer = |name: &NodeName| {
            let (record, member) = (records.get(name.as_ref()), members.get(name));
            let instance_type = member.and_then(|it| it.instance_type.as_ref());
            let mut devices = instance_type.map(|it| it.devices()).unwrap_or_default();
            // Slurm counts each slice of a GPU that MIG has split, as in gpu:1g.10gb:56.
            let is_sliced =
                record.and_then(|it| it.get("Gres")).is_some_and(|gres| gres.contains("g."));
            let configured = record.filter(|_| !is_sliced).map_or(0, |it| it.gpus());
            devices.gpus = devices.gpus.max(configured.try_into().unwrap_or(0));
            devices.nvlinks *= usize::from(!is_sliced);

            let size = ["CPUs", "RealMemory", "Gres"].map(|key| record.and_then(|it| it.get(key)));
            let next = kinds.len();
            let kind = *kinds.entry((instance_type, size)).or_insert(next);
            (name.clone(), Peer { instance: member.map(|it| it.instance.clone()), devices, kind })
        };
        Self(world.nodes.last().into_iter().flat_map(|nodes| nodes.keys()).map(peer).collect())
    }

    pub fn instance(&self, node: &NodeName) -> Option<&InstanceId> {
        self.0.get(node)?.instance.as_ref()
    }

    /// By slurm.conf and by its instance type.
    pub fn devices(&self, node: &NodeName) -> Devices {
        self.0.get(node).map(|it| it.devices).unwrap_or_default()
    }

    /// The same for nodes of one type and size.
    pub fn kind(&self, node: &NodeName) -> Option<usize> {
        Some(self.0.get(node)?.kind)
    }
}
