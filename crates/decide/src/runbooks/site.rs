//! The site's own runbooks.

use std::time::Duration;

use headwarden_model::RunbookName;
use headwarden_model::incident::{Problem, Severity};
use headwarden_model::run::{
    Action, CommandKind, Param, Params, Request, SiteRunbook, SiteStep, Strategy, Test, TestLimits,
    fill,
};
use headwarden_model::world::World;
use headwarden_slurm_conf::hostlist;

use super::{BadParams, Draft};
use crate::guards::{self, JOBS};
use crate::words::{list, span};

/// Enough to find one bad node among the most that a run can have, or two among 256.
const MAX_ROUNDS: usize = 32;
const TIME_TO_BISECT: Duration = Duration::from_secs(3600);

pub fn nodes_param(runbook: &SiteRunbook) -> Option<&String> {
    runbook.params.iter().find(|(_, param)| matches!(param, Param::Nodes {})).map(|(key, _)| key)
}

pub(super) fn default(param: &Param) -> Option<String> {
    match param {
        Param::Nodes {} => None,
        Param::Integer { default, .. } => default.map(|number| number.to_string()),
        Param::Choice { default, .. } | Param::Word { default } => default.clone(),
    }
}

/// The value as a command is given it, or what was expected instead.
fn accept(param: &Param, value: String) -> Result<String, String> {
    match param {
        Param::Nodes {} => Ok(value),
        Param::Integer { min, max, .. } => {
            let range = min.unwrap_or(0)..=max.unwrap_or(i64::MAX);
            let number = value.parse().ok().filter(|number| range.contains(number));
            let most = max.map_or("up".to_owned(), |max| format!("to {max}"));
            number
                .map(|number| number.to_string())
                .ok_or(format!("expected a whole number from {} {most}", range.start()))
        }
        Param::Choice { values, .. } if values.contains(&value) => Ok(value),
        Param::Choice { values, .. } => Err(format!("expected one of {}", list(values))),
        Param::Word { .. } if hostlist::is_name(&value) => Ok(value),
        Param::Word { .. } => {
            Err("expected letters, digits and -_. that start with a letter or digit".to_owned())
        }
    }
}

/// Finds what is wrong with a file when it is read, rather than when it is needed.
pub fn check_site_runbook(name: &RunbookName, runbook: &SiteRunbook) -> Result<(), String> {
    let require = |holds: bool, why: &str| if holds { Ok(()) } else { Err(why.to_owned()) };
    require(name.built_in().is_none(), "a built-in runbook has that name")?;
    require(hostlist::is_name(name.as_ref()), "its name may hold only letters, digits and -_.")?;
    require(!runbook.steps.is_empty(), "steps: there must be at least one")?;
    let node_lists = runbook.params.values().filter(|param| matches!(param, Param::Nodes {}));
    require(node_lists.count() <= 1, "params: only one may have the type nodes")?;
    for (key, param) in &runbook.params {
        let given = default(param)
            .map(|value| accept(param, value))
            .transpose()
            .map_err(|why| format!("params.{key}.default: {why}"))?;
        let is_supplied =
            given.is_some() || runbook.causes.is_empty() || nodes_param(runbook) == Some(key);
        require(
            is_supplied,
            &format!("params.{key}: an incident cannot supply it, so it needs a default"),
        )?;
    }
    require(runbook.steps.iter().all(|step| !step.bisect), "steps: only verify can have bisect")?;
    let names_the_nodes = |word: &String| {
        let others =
            |key: &str| (nodes_param(runbook).is_none_or(|nodes| nodes != key)).then_some("");
        fill(word, others).is_err()
    };
    require(
        !runbook.verify.bisect || runbook.verify.run.iter().any(names_the_nodes),
        "verify: bisect needs a parameter of the type nodes, named in its run",
    )?;
    let labels = (1..)
        .map(|number| format!("step {number}"))
        .take(runbook.steps.len())
        .chain(["verify".to_owned()]);
    for (label, step) in labels.zip(runbook.steps.iter().chain([&runbook.verify])) {
        let is_fixed = step
            .run
            .first()
            .is_some_and(|program| program.starts_with('/') && !program.contains("{{"));
        require(is_fixed, &format!("{label}: run must start with a program's full path"))?;
        for word in &step.run {
            fill(word, |key| runbook.params.contains_key(key).then_some(""))
                .map_err(|key| format!("{label}: there is no parameter {key:?}"))?;
        }
    }
    Ok(())
}

/// The site's runbooks that name this problem's cause.
pub fn site_fixes(world: &World, problem: &Problem) -> Vec<Request> {
    let all = world
        .runbooks
        .last()
        .into_iter()
        .flatten()
        .filter_map(|(name, runbook)| Some((name, runbook.as_ref().ok()?)));
    let fits = all.filter(|(_, it)| {
        // Info is what needs no repair, such as HyperPod's own recovery.
        let is_wanted = it.rules.contains(&problem.rule)
            || (it.rules.is_empty() && problem.severity > Severity::Info);
        it.causes.contains(&problem.cause) && is_wanted
    });
    let request = |(name, runbook): (&RunbookName, &SiteRunbook)| match nodes_param(runbook) {
        Some(_) if problem.nodes.is_empty() => None,
        key => Some(Request {
            runbook: name.clone(),
            params: key
                .map(|key| (key.clone(), hostlist::compress(&problem.nodes)))
                .into_iter()
                .collect(),
        }),
    };
    fits.filter_map(request).collect()
}

pub(super) fn plan(world: &World, draft: &mut Draft) -> Result<(), BadParams> {
    let found =
        world.runbooks.last().and_then(|all| all.get(&draft.plan.request.runbook)?.as_ref().ok());
    let runbook = found.ok_or_else(|| BadParams("its file is gone".to_owned()))?;
    let mut values = Params::new();
    for (key, param) in &runbook.params {
        let value = draft.param(key).or_else(|| default(param)).ok_or("it is required".to_owned());
        values.insert(
            key.clone(),
            value
                .and_then(|value| accept(param, value))
                .map_err(|why| BadParams(format!("{key}: {why}")))?,
        );
    }
    if let Some(key) = nodes_param(runbook) {
        if !draft.select_targets(world, key, |_| true)? {
            return Ok(());
        }
        values.insert(key.clone(), draft.nodes());
        draft.guard(guards::jobs_in_the_way(world, &draft.plan, |jobs| {
            match runbook.safe_with_jobs {
                true => {
                    JOBS.pass(format!("its file says that it is safe beside the {jobs} on them"))
                }
                false => JOBS.fail(format!("it may harm {jobs} on them")),
            }
        }));
    }

    for step in &runbook.steps {
        let kind = if step.repeatable { CommandKind::Repeatable } else { CommandKind::Once };
        let action = Action::Command { argv: argv(step, &values)?, timeout: step.timeout, kind };
        draft.step(title(step, "Run"), action);
    }
    let verify = &runbook.verify;
    let action = match nodes_param(runbook).filter(|_| verify.bisect) {
        Some(key) => bisecting(draft, verify, key, values)?,
        None => {
            let argv = argv(verify, &values)?;
            Action::Command { argv, timeout: verify.timeout, kind: CommandKind::Verify }
        }
    };
    draft.step(title(verify, "Check with"), action);
    Ok(())
}

fn argv(step: &SiteStep, values: &Params) -> Result<Vec<String>, BadParams> {
    let filled = step.run.iter().map(|word| fill(word, |key| values.get(key).map(String::as_str)));
    filled.collect::<Result<_, _>>().map_err(|key| BadParams(format!("{key}: it is required")))
}

/// Arguments may hold secrets, and anyone may read a title.
fn title(step: &SiteStep, verb: &str) -> String {
    let given = step.title.clone().filter(|title| !title.trim().is_empty());
    given.unwrap_or_else(|| format!("{verb} {}", step.run.first().map_or("", String::as_str)))
}

/// The check of all the nodes, and the limits of the checks that may follow it.
fn bisecting(
    draft: &mut Draft,
    verify: &SiteStep,
    nodes_key: &str,
    mut values: Params,
) -> Result<Action, BadParams> {
    // No argument can hold a NUL, so one marks where the nodes go.
    values.insert(nodes_key.to_owned(), "\0".to_owned());
    let pieces = |word: &String| word.split('\0').map(str::to_owned).collect();
    let words = argv(verify, &values)?.iter().map(pieces).collect();
    let test = Test::Command { words, timeout: verify.timeout };

    let nodes = Vec::from_iter(draft.plan.nodes().cloned());
    let rounds = MAX_ROUNDS.min(2 * nodes.len() - 1);
    let time = TIME_TO_BISECT.max(verify.timeout * 4);
    if rounds > 1 {
        let within = span(time.try_into().unwrap_or_default());
        draft.note(format!(
            "If the check fails, it is run on halves of these nodes to find those that fail: up to {rounds} checks, within {within}."
        ));
    }
    draft.plan.limits =
        Some(TestLimits { strategy: Strategy::Bisect, tests: vec![test.clone()], rounds, time });
    Ok(Action::Test { test, nodes })
}
