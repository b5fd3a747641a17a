use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::{
    Captured, Event, Fault, Node, NodeFault, NodeName, Nodes, Observation, Source, SubjectKind,
    World,
};

use super::via;
use crate::poll::Poller;
use crate::{Daemon, store_fault};

/// The nodes that were not simply in service, each with what was wrong and why.
type Troubled = BTreeMap<NodeName, (String, Option<Captured>)>;

const RETURNED: &str = "is back in service";

pub struct NodeStates(pub Troubled);

impl Poller for NodeStates {
    type Value = Nodes;
    const SOURCE: Source = Source::Nodes;

    fn slot(world: &mut World) -> &mut Observation<Nodes> {
        &mut world.nodes
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Nodes, Fault> {
        let world = daemon.world();
        world.answering().map_err(|_| Fault::unreachable("the controller does not answer"))?;
        let mut nodes = daemon.edges.slurm.nodes(via(&world)?).await?;
        for name in daemon.edges.slurm.reserved(via(&world)?).await? {
            nodes
                .entry(name)
                .and_modify(|node| Arc::make_mut(node).flags.extend(["reserved".to_owned()]));
        }
        note_when_busy(&mut nodes, &world);

        let troubled: Troubled =
            nodes.iter().filter_map(|(name, node)| Some((name.clone(), trouble(node)?))).collect();
        let event = |name: &NodeName, what: &str| {
            Event::new(
                world.now,
                Self::SOURCE,
                SubjectKind::Node.called(name),
                format!("{name} {what}"),
            )
        };
        let mut events = Vec::new();
        for (name, now) in troubled.iter().filter(|(name, now)| self.0.get(*name) != Some(*now)) {
            events.push(event(name, &format!("is {}", now.0)).quoting(now.1.clone()));
        }
        let recovered =
            self.0.keys().filter(|name| nodes.contains_key(*name) && !troubled.contains_key(*name));
        events.extend(recovered.map(|name| event(name, RETURNED)));
        if let Some(before) = world.nodes.last() {
            events.extend(
                nodes
                    .keys()
                    .filter(|name| !before.contains_key(*name))
                    .map(|name| event(name, "joined Slurm")),
            );
            events.extend(
                before
                    .keys()
                    .filter(|name| !nodes.contains_key(*name))
                    .map(|name| event(name, "left Slurm")),
            );
        }

        if !events.is_empty() {
            daemon.record_up_to(&events, Self::SOURCE, &troubled).await.map_err(store_fault)?;
        }
        self.0 = troubled;
        Ok(nodes)
    }
}

/// Remembers when each node that awaits a recovery last had a job, which Slurm does not show.
fn note_when_busy(nodes: &mut Nodes, world: &World) {
    for (name, node) in nodes.iter_mut().filter(|(_, node)| node.belongs_to_hyperpod()) {
        let before = world.nodes.last().and_then(|nodes| nodes.get(name)?.reason.as_ref()?.busy_at);
        let busy_at = node.is_busy().then_some(world.now).or(before);
        Arc::make_mut(node).reason.iter_mut().for_each(|reason| reason.busy_at = busy_at);
    }
}

pub fn is_return(event: &Event) -> bool {
    event.summary.ends_with(RETURNED)
}

/// The fault that one of this source's events reports, if it does.
pub fn fault_in(event: Event) -> Option<NodeFault> {
    let state = event.summary.strip_prefix(&event.subject.id)?.strip_prefix(" is ")?;
    let is_fault =
        state.split('+').any(|word| ["down", "drain", "fail", "not_responding"].contains(&word));
    is_fault.then(|| NodeFault {
        node: event.subject.id.as_str().into(),
        at: event.time,
        state: state.to_owned(),
        reason: event.detail,
    })
}

/// Jobs starting and ending change a node's state all day, and are not worth an event.
fn trouble(node: &Node) -> Option<(String, Option<Captured>)> {
    let words = [
        "down",
        "drain",
        "fail",
        "invalid_reg",
        "maintenance",
        "not_responding",
        "reboot_requested",
        "reboot_issued",
    ];
    let label = words.into_iter().filter(|word| node.has(word)).collect::<Vec<_>>().join("+");
    (!label.is_empty()).then(|| (label, node.reason.as_ref().map(|reason| reason.text.clone())))
}
