use headwarden_model::hyperpod::BadInstanceType;
use headwarden_model::run::{Action, Mode};
use headwarden_model::world::World;

use super::{BadParams, Definition, Draft, Reach};
use crate::facts::provisioning::needs::types_wanted;

pub const DEFINITION: Definition = Definition {
    about: "List the zones in which an instance type is offered.",
    params: &["type"],
    required: &[],
    default_mode: Mode::Auto,
    works_on: Reach::Nothing,
    plan,
};

fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let types = match draft.plan.request.params.get("type") {
        Some(given) => {
            [given.parse().map_err(|error: BadInstanceType| BadParams(format!("type: {error}")))?]
                .into()
        }
        None => types_wanted(world),
    };
    if types.is_empty() {
        return Err(BadParams(
            "no capacity failure names a type; give one, as in type=ml.g5.12xlarge".to_owned(),
        ));
    }
    for instance_type in types {
        draft.step(
            format!("Look up where {instance_type} is offered"),
            Action::LookUpZones { instance_type },
        );
    }
    Ok(())
}
