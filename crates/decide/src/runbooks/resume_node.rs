use headwarden_model::node::Node;
use headwarden_model::run::{Action, Mode};
use headwarden_model::world::World;

use super::{BadParams, Definition, Draft, Reach};
use crate::guards;

pub const DEFINITION: Definition = Definition {
    about: "Return healthy nodes to service.",
    params: &["node"],
    required: &["node"],
    default_mode: Mode::Ask,
    works_on: Reach::Nodes,
    plan,
};

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    if !draft.select_targets(world, "node", Node::is_out_of_service)? {
        return draft.nothing_to_do("they are in service");
    }
    draft.guard(guards::healthy(world, &draft.plan, draft.asker));
    draft.guard(guards::proven(world, &draft.plan, draft.asker));
    let nodes = draft.nodes();
    draft.summary(format!("Return {nodes} to service."));
    draft.step(
        format!("Resume {nodes} after a probe, and check that slurmd answers"),
        Action::Release,
    );
    Ok(())
}
