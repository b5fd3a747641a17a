//! The breaker, which latches after repeated failures until a person resets it.

use headwarden_model::run::{Breaker, Request, Run, RunState, Runbook};
use headwarden_model::world::World;
use jiff::SignedDuration;

const WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// It returns a file or a node, so the breaker neither stops it nor counts its failures.
pub(crate) fn only_gives_back(request: &Request) -> bool {
    request.is(Runbook::RestoreSlurmConf) || request.is(Runbook::ResumeNode)
}

/// The breaker as it is once `ended` has tripped it, if it does.
pub fn tripped_by(ended: &Run, world: &World) -> Option<Breaker> {
    let breaker = &world.controls.breaker;
    let counts = |run: &&Run| {
        matches!(run.state, RunState::Failed | RunState::NeedsOperator)
            && run.plan.changes_something()
            && !only_gives_back(&run.plan.request)
            // It fails where it cannot tell, and has then left the nodes as they were.
            && run.plan.search().is_none()
            && run.finished_at > breaker.reset_at.max(Some(world.now - WINDOW))
    };
    let earlier = world.runs.iter().map(|run| &**run).filter(|run| run.id != ended.id);
    let runs: Vec<_> = earlier.chain([ended]).filter(counts).map(|run| run.id).collect();
    let trips = breaker.tripped_at.is_none()
        && counts(&ended)
        && runs.len() >= world.policy.budgets.failures;
    trips.then_some(Breaker { tripped_at: Some(world.now), runs, reset_at: breaker.reset_at })
}
