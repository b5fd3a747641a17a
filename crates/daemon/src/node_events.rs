//! Reads back the events that the source `nodes` has stored.

use headwarden_model::{Event, Node, NodeFault, NodeState, Reason, State};

pub const RETURNED: &str = "is back in service";
pub const LEFT: &str = "left Slurm";
pub const BY_SLURM: &str = ", set by Slurm";

/// Every node of a large cluster going down, twice.
pub const MAX_NODE_EVENTS: u32 = 10_000;

pub fn is_return(event: &Event) -> bool {
    event.summary.ends_with(RETURNED)
}

/// The states that an event names.
fn state_in(event: &Event) -> Option<&str> {
    let state = event.summary.strip_prefix(&event.subject.id)?.strip_prefix(" is ")?;
    Some(state.strip_suffix(BY_SLURM).unwrap_or(state))
}

/// The node as an event shows it, with nothing yet made of its reason.
pub fn node_in(event: &Event) -> Node {
    let is_slurms = event.summary.ends_with(BY_SLURM);
    let reason =
        event.detail.as_ref().map(|text| Reason { is_slurms, ..Reason::new(text.reveal()) });
    Node { state: state_in(event).unwrap_or_default().into(), reason, ..Node::default() }
}

pub enum Change {
    OutOfService,
    InService,
    Left,
}

/// What an event makes of its node.
pub fn change_in(event: &Event) -> Option<Change> {
    match state_in(event) {
        Some(state) if NodeState::from(state).has(State::OUT_OF_SERVICE) => {
            Some(Change::OutOfService)
        }
        Some(_) => Some(Change::InService),
        None => event.summary.ends_with(LEFT).then_some(Change::Left),
    }
}

/// The fault that an event reports, if it does.
pub fn fault_in(event: Event) -> Option<NodeFault> {
    let state = state_in(&event)?.to_owned();
    let is_fault = NodeState::from(&*state)
        .has(State::DOWN | State::DRAIN | State::FAIL | State::NOT_RESPONDING);
    is_fault.then(|| NodeFault {
        node: event.subject.id.into(),
        at: event.time,
        state,
        reason: event.detail,
    })
}
