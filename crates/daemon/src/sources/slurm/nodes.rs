use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use headwarden_decide::facts::suspects::{acquit, is_held_for_something_else};
use headwarden_diagnose::mask;
use headwarden_model::node::{Node, NodeState, Nodes, State};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, Event, EventKind, Fault, NodeName, SubjectKind};

use headwarden_store::Batch;

use super::reasons::Reasons;
use super::tenures::Tenants;
use crate::sources::{Poller, Sources, client_config, no_controller};

/// The nodes that were not simply in service, each with what was wrong and why.
type Troubled = BTreeMap<NodeName, (String, Option<Captured>)>;

pub struct NodeStates {
    troubled: Troubled,
    tenants: Tenants,
    reasons: Reasons,
    /// Those that the last poll found resumed.
    resumed: BTreeSet<NodeName>,
}

impl NodeStates {
    pub fn new(troubled: Troubled, tenants: Tenants) -> Self {
        Self { troubled, tenants, reasons: Reasons::default(), resumed: BTreeSet::new() }
    }
}

impl Poller for NodeStates {
    type Value = Nodes;
    const SOURCE: Source = Source::Nodes;
    const NEEDS: &[Source] = &[Source::Rules, Source::Units, Source::SlurmConf, Source::Controller];

    fn slot(world: &mut World) -> &mut Observation<Nodes> {
        &mut world.nodes
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn repeats(last: &Nodes, now: &Nodes) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Nodes, Fault> {
        let world = sources.world();
        world.answering().map_err(|_| no_controller())?;
        let mut nodes = sources.edges.slurm.nodes(client_config(&world)?).await?;
        for (name, flags) in sources.edges.slurm.reserved(client_config(&world)?).await? {
            nodes.entry(name).and_modify(|node| Arc::make_mut(node).state.add(flags));
        }
        self.reasons.explain(&mut nodes, &world, client_config(&world)?, sources.rules());
        note_when_busy(&mut nodes, &world);
        note_when_silent(&mut nodes, &world);

        let troubled: Troubled =
            nodes.iter().filter_map(|(name, node)| Some((name.clone(), trouble(node)?))).collect();
        let event = |kind, name: &NodeName, what: &str| {
            Event::new(
                kind,
                world.now,
                Self::SOURCE,
                SubjectKind::Node.called(name),
                format!("{name} {what}"),
            )
        };
        let mut events = Vec::new();
        for (name, now) in
            troubled.iter().filter(|(name, now)| self.troubled.get(*name) != Some(*now))
        {
            let reason = now.1.as_ref().map(|reason| Captured::new(mask(reason.reveal())));
            let by_slurm = nodes[name].reason.as_ref().is_some_and(|reason| reason.is_slurms);
            let by = if by_slurm { ", set by Slurm" } else { "" };
            let kind = EventKind::NodeTroubled { state: now.0.clone(), by_slurm };
            events.push(event(kind, name, &format!("is {}{by}", now.0)).quoting(reason));
        }
        let recovered = self
            .troubled
            .keys()
            .filter(|name| nodes.contains_key(*name) && !troubled.contains_key(*name));
        events.extend(
            recovered.map(|name| event(EventKind::NodeReturned, name, "is back in service")),
        );
        // After a start, only the troubled are remembered. Their leaving must still end their outage.
        let before: Vec<_> = match world.nodes.last() {
            Some(before) if before.keys().eq(nodes.keys()) => Vec::new(),
            Some(before) => {
                let new = nodes.keys().filter(|name| !before.contains_key(*name));
                events.extend(new.map(|name| event(EventKind::NodeJoined, name, "joined Slurm")));
                before.keys().collect()
            }
            None => self.troubled.keys().collect(),
        };
        let gone = before.into_iter().filter(|name| !nodes.contains_key(*name));
        events.extend(gone.map(|name| event(EventKind::NodeLeft, name, "left Slurm")));

        self.tenants.follow(sources, &world).await;
        // Whoever resumes a node that was drained vouches for it. One that only answers again has shown nothing.
        let was_held = |state: &str| NodeState::from(state).has(State::DRAIN | State::FAIL);
        let held =
            self.troubled.iter().filter(|(_, (state, _))| was_held(state)).map(|(name, _)| name);
        let resumed = held
            .filter(|name| nodes.get(*name).is_some_and(|node| !node.is_out_of_service()))
            .filter(|name| !world.node(name).is_some_and(is_held_for_something_else));
        // Its ticket ends a poll later, or a review would find the node still drained and nothing to explain that.
        let resumed = std::mem::replace(&mut self.resumed, resumed.cloned().collect());
        if !self.resumed.is_empty() {
            sources.wake(Self::SOURCE);
        }
        let _ = sources
            .suspects
            .keep_with(Batch::default(), |all, _, world| acquit(all, &resumed, world))
            .await;
        // The nodes must be seen even while nothing can be kept. Their events then come late.
        if events.is_empty()
            || sources.recorder.record_up_to(&events, Self::SOURCE, &troubled).await.is_ok()
        {
            self.troubled = troubled;
        }
        Ok(nodes)
    }
}

/// Remembers when each node that awaits a recovery last had a job, which Slurm does not show.
fn note_when_busy(nodes: &mut Nodes, world: &World) {
    for (name, node) in nodes.iter_mut().filter(|(_, node)| node.belongs_to_hyperpod()) {
        let before = world.node(name).and_then(|node| node.reason.as_ref()?.busy_at);
        let busy_at = node.is_busy().then_some(world.now).or(before);
        Arc::make_mut(node).reason.iter_mut().for_each(|reason| reason.busy_at = busy_at);
    }
}

/// Remembers since when each node has been silent, which Slurm shows only once it gives the node up.
fn note_when_silent(nodes: &mut Nodes, world: &World) {
    let mut dated = HashMap::new();
    for (name, node) in nodes.iter_mut().filter(|(_, node)| node.is_silent()) {
        let silent_since = world.node(name).and_then(|it| it.silent_since).or(Some(world.now));
        // A restart of the controller silences every node at once, and they go on sharing one value.
        let (new, _) = dated.entry((Arc::as_ptr(node), silent_since)).or_insert_with(|| {
            (Arc::new(Node { silent_since, ..Node::clone(node) }), node.clone())
        });
        *node = new.clone();
    }
}

/// Jobs starting and ending change a node's state all day, and are not worth an event.
fn trouble(node: &Node) -> Option<(String, Option<Captured>)> {
    let troubles =
        State::OUT_OF_SERVICE | State::MAINTENANCE | State::NOT_RESPONDING | State::REBOOTING;
    let reason = || node.reason.as_ref().map(|reason| reason.text.clone());
    node.has(troubles).then(|| (node.state.only(troubles).label(), reason()))
}
