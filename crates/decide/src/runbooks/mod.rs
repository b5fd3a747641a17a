//! Recoveries. Given the world, each yields a plan; none of them acts.

mod restart_controller;
mod restore_accounting;
mod restore_slurm_conf;
mod suggest_zones;
#[cfg(test)]
mod tests;

use headwarden_model::{Action, Edit, Guard, Mode, Plan, Request, Runbook, Step, Version, World};
use headwarden_slurm_conf::{ACCOUNTING, Config, MAIN, Snapshot, with_include, with_nodes_from};

use crate::guards::{self, Ask};

/// A request whose parameters are wrong. It says which, and what was expected.
#[derive(Debug, PartialEq, Eq)]
pub struct BadParams(pub String);

pub struct Definition {
    pub about: &'static str,
    pub params: &'static [&'static str],
    pub default_mode: Mode,
    pub only_reads: bool,
    plan: fn(&World, &mut Draft) -> Result<(), BadParams>,
}

pub fn definition(runbook: Runbook) -> &'static Definition {
    match runbook {
        Runbook::RestoreSlurmConf => &restore_slurm_conf::DEFINITION,
        Runbook::RestoreAccounting => &restore_accounting::DEFINITION,
        Runbook::RestartController => &restart_controller::DEFINITION,
        Runbook::SuggestZones => &suggest_zones::DEFINITION,
    }
}

/// What `request` would do now. A dry run is this plan, not committed.
pub fn plan(world: &World, request: &Request, mode: Mode) -> Result<Plan, BadParams> {
    let Request { runbook, params } = request;
    let definition = definition(*runbook);
    if let Some(key) = params.keys().find(|key| !definition.params.contains(&key.as_str())) {
        let known = if definition.params.is_empty() {
            "none".to_owned()
        } else {
            definition.params.join(", ")
        };
        return Err(BadParams(format!("{runbook} has no parameter {key:?}; it takes {known}")));
    }

    let mut draft = Draft(Plan {
        format: Plan::FORMAT,
        request: request.clone(),
        summary: definition.about.to_owned(),
        guards: Vec::new(),
        steps: Vec::new(),
        notes: Vec::new(),
        diff: None,
        needs_approval: false,
        then: None,
    });
    if mode == Mode::Off {
        draft.guard(
            Ask::strict("mode")
                .fail(format!("{runbook} is off, by the configuration or --observe-only")),
        );
    }
    if world.repairing && !definition.only_reads {
        draft.guard(Ask::strict("one-at-a-time").fail("another run is changing this node"));
    }
    (definition.plan)(world, &mut draft)?;
    if draft.0.changes_something() {
        draft.guard(guards::primary(world));
    }
    Ok(draft.0)
}

/// `current` after `edit`. `model` is the version that the edit names.
pub fn edited(edit: &Edit, current: &Snapshot, model: Option<&Version>) -> Snapshot {
    let (file, model) = (current.bytes(MAIN), model.map(|version| version.snapshot.bytes(MAIN)));
    let main = match (edit, model) {
        (Edit::Complete { .. }, Some(settings)) => with_nodes_from(settings, file),
        (Edit::Complete { .. }, None) if Config::starting_at(current, ACCOUNTING).is_empty() => {
            file.to_vec()
        }
        _ => with_include(file, ACCOUNTING, model.unwrap_or_default()),
    };
    current.with(MAIN, main)
}

/// A plan being written.
struct Draft(Plan);

impl Draft {
    fn summary(&mut self, summary: impl Into<String>) {
        self.0.summary = summary.into();
    }

    fn guard(&mut self, guard: Guard) {
        self.0.guards.push(guard);
    }

    fn step(&mut self, title: impl Into<String>, action: Action) {
        self.0.steps.push(Step { title: title.into(), action });
    }

    fn note(&mut self, note: impl Into<String>) {
        self.0.notes.push(note.into());
    }

    /// Ends the plan at a guard that leaves nothing to plan with.
    fn stop(&mut self, guard: Guard) -> Result<(), BadParams> {
        self.guard(guard);
        Ok(())
    }

    fn nothing_to_do(&mut self, why: &str) -> Result<(), BadParams> {
        self.summary(format!("Nothing to do: {why}."));
        Ok(())
    }
}
