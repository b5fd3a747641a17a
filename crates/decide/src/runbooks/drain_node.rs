use headwarden_model::{Action, Guard, Holder, Mode, Node, World};

use super::{BadParams, Definition, Draft, Reach};
use crate::guards::{self, JOBS};

pub const DEFINITION: Definition = Definition {
    about: "Keep new jobs off nodes, and let the running ones finish.",
    params: &["node", "reason"],
    default_mode: Mode::Ask,
    works_on: Reach::Nodes,
    plan,
};

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let note = draft.reason()?.unwrap_or_else(|| "drained".to_owned());
    // Draining again would only erase why it was drained.
    let is_done =
        |node: &Node| node.has("drain") && matches!(node.holder(), Holder::Us(_) | Holder::Slurm);
    if !draft.aim(world, "node", |node| !is_done(node))? {
        return draft.nothing_to_do("they are drained already");
    }
    let jobs = guards::jobs_in_the_way(world, &draft.plan, |jobs| {
        JOBS.pass(format!("{jobs} will run on undisturbed"))
    });
    draft.guard(Guard { blocks: false, ..jobs });
    draft.guard(guards::fleet(world, &draft.plan));
    let nodes = draft.nodes();
    draft.summary(format!("Drain {nodes}."));
    draft.step(format!("Drain {nodes}, and check that Slurm shows it"), Action::Hold { note });
    Ok(())
}
