//! Recoveries. Given the world, each yields a plan; none of them acts.

mod catalog;
mod drain_node;
mod next;
pub mod progress;
mod protect_head;
mod recover_node;
mod restart_controller;
mod restart_job;
mod restore_accounting;
mod restore_slurm_conf;
mod resume_node;
mod rollback_slurm_conf;
pub mod search;
mod site;
mod start_service;
mod suggest_zones;
mod targets;
mod test_nodes;
#[cfg(test)]
mod tests;

use headwarden_model::Asker;
use headwarden_model::conf::Version;
use headwarden_model::run::{
    Action, Edit, Guard, GuardVerdict, Mode, Plan, Request, Runbook, Step,
};
use headwarden_model::world::World;
use headwarden_slurm_conf::{ACCOUNTING, Config, MAIN, Snapshot, with_include, with_nodes_from};

pub use catalog::{Entry, catalog, entry};
pub use next::{Next, next};
pub use rollback_slurm_conf::rolled_back;
pub use site::check_site_runbook;
pub(crate) use site::{nodes_param, site_fixes};
pub use targets::{find_nodes, plain_reason};

use crate::guards::{self, GuardSpec, ONE_AT_A_TIME};
use crate::words::list;

/// A request whose parameters are wrong. It says which, and what was expected.
#[derive(Debug, PartialEq, Eq)]
pub struct BadParams(pub String);

pub struct Definition {
    pub about: &'static str,
    pub params: &'static [&'static str],
    /// Those of the parameters that have no default.
    pub required: &'static [&'static str],
    pub default_mode: Mode,
    pub works_on: Reach,
    plan: fn(&World, &mut Draft) -> Result<(), BadParams>,
}

/// What a runbook may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Nothing,
    Head,
    /// The head's unit files, which Slurm does not read.
    UnitFiles,
    Nodes,
    Job,
}

pub fn definition(runbook: Runbook) -> &'static Definition {
    match runbook {
        Runbook::RestoreSlurmConf => &restore_slurm_conf::DEFINITION,
        Runbook::RestoreAccounting => &restore_accounting::DEFINITION,
        Runbook::RestartController => &restart_controller::DEFINITION,
        Runbook::SuggestZones => &suggest_zones::DEFINITION,
        Runbook::RollbackSlurmConf => &rollback_slurm_conf::DEFINITION,
        Runbook::StartService => &start_service::DEFINITION,
        Runbook::ProtectHead => &protect_head::DEFINITION,
        Runbook::DrainNode => &drain_node::DEFINITION,
        Runbook::ResumeNode => &resume_node::DEFINITION,
        Runbook::RebootNode => &recover_node::REBOOT,
        Runbook::ReplaceNode => &recover_node::REPLACE,
        Runbook::TestNodes => &test_nodes::DEFINITION,
        Runbook::RestartJob => &restart_job::DEFINITION,
    }
}

/// What `request` would do now. A dry run is this plan, not committed.
pub fn plan(world: &World, request: &Request, asker: Asker) -> Result<Plan, BadParams> {
    plan_for(world, request, asker, asker)
}

/// The changes are those that `requester` asked for, and the guards are those that hold for `asker`.
///
/// They differ when a person approves what a machine has asked for.
pub fn plan_for(
    world: &World,
    request: &Request,
    requester: Asker,
    asker: Asker,
) -> Result<Plan, BadParams> {
    let Request { runbook, params } = request;
    let entry =
        entry(world, runbook).ok_or_else(|| BadParams(format!("there is no runbook {runbook}")))?;
    if let Some(fault) = &entry.fault {
        return Err(BadParams(fault.message.clone()));
    }
    if let Some(key) = params.keys().find(|key| !entry.params.contains(key)) {
        let known = if entry.params.is_empty() { "none".to_owned() } else { list(&entry.params) };
        return Err(BadParams(format!("{runbook} has no parameter {key:?}; it takes {known}")));
    }

    let plan = Plan {
        request: request.clone(),
        summary: entry.about,
        guards: Vec::new(),
        steps: Vec::new(),
        notes: Vec::new(),
        diff: None,
        needs_approval: false,
        then: None,
        targets: Vec::new(),
        limits: None,
    };
    let mut draft = Draft { plan, requester, asker, mode: entry.mode };
    if entry.mode == Mode::Off {
        draft.guard(
            GuardSpec::strict("mode")
                .fail(format!("{runbook} is off, by the configuration or --observe-only")),
        );
    }
    // Half way through another repair the head may look as if there were nothing to do.
    if world.repairing && matches!(entry.works_on, Reach::Head | Reach::UnitFiles) {
        draft.guard(ONE_AT_A_TIME.fail("another run is changing this node"));
    }
    match runbook.built_in() {
        Some(runbook) => (definition(runbook).plan)(world, &mut draft)?,
        None => site::plan(world, &mut draft)?,
    }
    Ok(braked(world, draft.plan, asker, entry.starts))
}

/// Adds the guards that every change must pass, where the runbook has none of its own by that name.
fn braked(world: &World, mut plan: Plan, asker: Asker, starts: usize) -> Plan {
    if !plan.changes_something() {
        return plan;
    }
    let mut brakes = vec![
        guards::hyperpod_undisturbed(world),
        guards::primary(world),
        guards::no_other_run(world, &plan),
        guards::maintenance(world, &plan, asker),
        guards::patching(world, asker),
        guards::breaker_closed(world, &plan, asker),
    ];
    if asker == Asker::Machine {
        brakes.extend([guards::budget(world, &plan, starts), guards::repeat(world, &plan)]);
    }
    brakes.retain(|brake| plan.guards.iter().all(|guard| guard.name != brake.name));
    plan.guards.extend(brakes);
    plan
}

/// `current` after `edit`. `model` is the version that the edit names.
pub fn edited(edit: &Edit, current: &Snapshot, model: Option<&Version>) -> Snapshot {
    let (file, model) = (current.bytes(MAIN), model.map(|version| &version.snapshot));
    let main = match (edit, model) {
        (Edit::Complete { .. }, Some(settings)) => with_nodes_from(settings, file),
        (Edit::Complete { .. }, None) if Config::starting_at(current, ACCOUNTING).is_empty() => {
            file.to_vec()
        }
        _ => with_include(file, ACCOUNTING, model.map(|it| it.bytes(MAIN)).unwrap_or_default()),
    };
    current.with(MAIN, main)
}

/// A plan being written.
struct Draft {
    plan: Plan,
    /// Only this may decide what is changed, or else an approval would see another plan.
    requester: Asker,
    /// Only this may decide how a guard answers.
    asker: Asker,
    mode: Mode,
}

impl Draft {
    fn param(&self, key: &str) -> Option<String> {
        self.plan.request.params.get(key).map(|value| value.trim().to_owned())
    }

    fn required(&self, key: &str, example: &str) -> Result<String, BadParams> {
        let missing = || BadParams(format!("{key}: it is required, as in {key}={example}"));
        self.param(key).filter(|value| !value.is_empty()).ok_or_else(missing)
    }

    fn summary(&mut self, summary: impl Into<String>) {
        self.plan.summary = summary.into();
    }

    fn guard(&mut self, guard: Guard) {
        self.plan.guards.push(guard);
    }

    fn step(&mut self, title: impl Into<String>, action: Action) {
        self.plan.steps.push(Step { title: title.into(), action });
    }

    fn validate(&mut self, digest: &str) {
        let action = Action::Validate { conf: digest.to_owned() };
        self.step("Validate slurm.conf on a throwaway controller", action);
    }

    fn note(&mut self, note: impl Into<String>) {
        self.plan.notes.push(note.into());
    }

    /// Ends the plan at a guard that leaves nothing to plan with.
    fn stop(&mut self, guard: Guard) -> Result<(), BadParams> {
        self.guard(guard);
        Ok(())
    }

    fn nothing_to_do(&mut self, why: &str) -> Result<(), BadParams> {
        if self.plan.guards.iter().all(|guard| guard.verdict != GuardVerdict::Unknown) {
            self.summary(format!("Nothing to do: {why}."));
        }
        Ok(())
    }
}
