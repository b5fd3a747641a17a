mod guards;
mod head;
mod nodes;
mod site;

use headwarden_model::run::*;
use headwarden_model::world::*;
use headwarden_model::*;

fn plan(world: &World, request: impl Into<Request>) -> Plan {
    super::plan(world, &request.into(), Asker::Person).unwrap()
}

/// A plan in one line: who may start it and its actions, or the guard that blocks it.
#[track_caller]
fn check(world: World, request: impl Into<Request>, expected: &str) -> Plan {
    let plan = plan(&world, request);
    let action = |step: &Step| match &step.action {
        Action::CreateConf { version } => format!("create-{version}"),
        Action::StopUnit { unit } => format!("stop-{unit}"),
        other => format!("{other:?}").split(' ').next().unwrap().to_lowercase(),
    };
    let words = (plan.needs_approval.then(|| "ask:".to_owned()).into_iter())
        .chain(plan.steps.iter().map(action))
        .chain(plan.then.map(|next| format!("then {next}")));
    let line = match plan.blocker(&[]) {
        Some(guard) => format!("blocked by {}", guard.name),
        None => words.collect::<Vec<_>>().join(" "),
    };
    assert_eq!(line, expected);
    plan
}
