use headwarden_model::Asker;
use headwarden_model::node::{Holder, Node, State};
use headwarden_model::run::{Action, Guard, Mode};
use headwarden_model::world::World;

use super::{BadParams, Definition, Draft, Reach};
use crate::guards::{self, JOBS};

pub const DEFINITION: Definition = Definition {
    about: "Keep new jobs off nodes, and let the running ones finish.",
    params: &["node", "reason"],
    required: &["node"],
    default_mode: Mode::Ask,
    works_on: Reach::Nodes,
    plan,
};

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let reason = draft.reason()?;
    // A person's drain must keep machines off the node. Any other would only erase why it was drained.
    let by_machine = draft.requester == Asker::Machine;
    let is_done = |node: &Node| match node.holder() {
        _ if node.is_held_for_tests() => false,
        Holder::Us(Asker::Person) => node.has(State::DRAIN),
        Holder::Us(Asker::Machine) | Holder::Slurm => node.has(State::DRAIN) && by_machine,
        _ => false,
    };
    if !draft.select_targets(world, "node", |node| !is_done(node))? {
        return draft.nothing_to_do("they are drained already");
    }
    let jobs = guards::jobs_in_the_way(world, &draft.plan, |jobs| {
        JOBS.pass(format!("{jobs} will run on undisturbed"))
    });
    draft.guard(Guard { blocks: false, ..jobs });
    draft.guard(guards::fleet(world, &draft.plan));
    let nodes = draft.nodes();
    draft.summary(format!(
        "Drain {nodes}{}.",
        reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default()
    ));
    let note = reason.unwrap_or_else(|| "drained".to_owned());
    draft.step(format!("Drain {nodes}, and check that Slurm shows it"), Action::Hold { note });
    Ok(())
}
