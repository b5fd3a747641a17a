//! `reboot-node` and `replace-node`, which differ only in what HyperPod is asked for.

use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::AWAITING;
use headwarden_model::run::{Action, Mode, Route};
use headwarden_model::world::World;
use headwarden_model::{MONTH, parse_span};

use super::{BadParams, Definition, Draft, Reach};
use crate::guards::{self, JOBS};

pub const REBOOT: Definition = Definition {
    about: "Have HyperPod reboot nodes once their jobs have ended.",
    params: &["node", "reason", "via", "wait"],
    required: &["node"],
    default_mode: Mode::Ask,
    works_on: Reach::Nodes,
    plan: |world, draft| plan(world, draft, Remedy::Reboot),
};

pub const REPLACE: Definition = Definition {
    about: "Have HyperPod replace nodes once their jobs have ended, which erases their volumes.",
    plan: |world, draft| plan(world, draft, Remedy::Replace),
    ..REBOOT
};

fn plan(world: &World, draft: &mut Draft, remedy: Remedy) -> Result<(), BadParams> {
    let reason = draft.reason()?.map(|reason| format!(": {reason}")).unwrap_or_default();
    let wait = draft.param("wait").unwrap_or("24h".into());
    let patience = parse_span(&wait, MONTH).map_err(|why| BadParams(format!("wait: {why}")))?;
    let route = match draft.param("via") {
        Some(given) => {
            given.parse().map_err(|_| BadParams("via: expected slurm or api".to_owned()))?
        }
        None if world.sagemaker.last().is_some_and(|watch| watch.cluster.setup.recovery_is_off) => {
            Route::Api
        }
        None => Route::Slurm,
    };
    if !draft.select_targets(world, "node", |_| true)? {
        return Ok(());
    }

    let nodes = draft.nodes();
    draft.guard(guards::route(world, &draft.plan, remedy, route));
    draft.guard(guards::jobs_in_the_way(world, &draft.plan, |jobs| {
        JOBS.pass(format!("it waits for {jobs} to end, whatever is forced"))
    }));
    draft.guard(guards::fleet(world, &draft.plan));
    draft.guard(guards::probed_on_return());
    draft.summary(format!("Reboot {nodes}{reason}."));
    if remedy == Remedy::Replace {
        draft.guard(guards::replacements(world, draft.plan.nodes(), None));
        draft.guard(guards::provisioning(world));
        draft.summary(format!("Replace {nodes}{reason}."));
        draft.note("A replacement erases the root volume and every other volume of the node. Copy off what you need first.");
    }

    let ask = match route {
        Route::Slurm => format!("Set state=fail reason={}", remedy.reason()),
        Route::Api => format!("Ask SageMaker's batch API to {remedy} {nodes}, once"),
    };
    draft.step(
        format!("Drain {nodes}"),
        Action::Hold { note: format!("{AWAITING} {remedy}{reason}") },
    );
    draft.step(
        format!("Wait up to {patience:#} for the jobs there to end"),
        Action::AwaitTurn { remedy, patience: patience.unsigned_abs() },
    );
    draft.step(ask, Action::Recover { remedy, route });
    draft
        .step("Wait for a new boot time and an answer from slurmd", Action::AwaitReturn { remedy });
    draft.step(format!("Return {nodes} to service, and check it"), Action::Release);
    Ok(())
}
