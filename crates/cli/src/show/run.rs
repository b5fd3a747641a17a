use headwarden_model::incident::Health;
use headwarden_model::run::{GuardVerdict, RunState, StepState};
use headwarden_wire::{ConfCheck, Guard, Run, Step};
use jiff::Timestamp;

use super::conf::diff;
use super::text::{BAD, GOOD, STRONG, WARN, ago, block, clean, command, paint, quote, table};

pub fn plan(run: &Run) -> String {
    let steps = run.steps.iter().enumerate().map(|(index, step)| {
        block("  ", &format!("{}. {}", index + 1, step.title)) + &argv("     ", step)
    });
    describe(run, steps.collect())
}

fn argv(indent: &str, step: &Step) -> String {
    step.command.as_ref().map(|words| block(indent, &format!("{words:?}"))).unwrap_or_default()
}

pub fn conf_check(check: &ConfCheck) -> String {
    let verdict = match check.health() {
        Health::Failing | Health::Degraded => paint(BAD, "must not be loaded"),
        Health::Unknown => paint(WARN, "could not be checked in full"),
        Health::Ok => paint(GOOD, "can be loaded"),
    };
    format!(
        "{} {verdict}\n{}",
        paint(STRONG, &check.file),
        check.guards.iter().map(guard).collect::<String>()
    )
}

pub fn run(run: &Run, now: Timestamp) -> String {
    let approver =
        run.approved_by.as_ref().map(|who| format!(", approved by {who}")).unwrap_or_default();
    let mut text = describe(
        run,
        run.steps.iter().enumerate().map(|(index, each)| step(index, each)).collect(),
    );
    text += &format!(
        "\nAsked for by {}, {}.\n",
        clean(&format!("{}{approver}", run.requested_by)),
        ago(run.created_at, now)
    );
    for (what, reason) in
        [("approval", &run.approval_reason), ("cancellation", &run.cancellation_reason)]
    {
        text.extend(
            reason.iter().map(|reason| block("", &format!("Reason for the {what}: {reason}"))),
        );
    }
    text + &run_ending(run)
}

fn describe(run: &Run, mut steps: String) -> String {
    if let Some(next) = &run.then {
        let id = run.followed_by.as_deref().unwrap_or("a run of its own");
        steps += &block("  ", &format!("Then {next}, as {id}."));
    }
    let mut text = format!("{}: {}\n", paint(STRONG, &run.runbook), clean(&run.summary));
    for (title, section) in [
        ("Guards", run.guards.iter().map(guard).collect()),
        ("Steps", steps),
        ("Change", run.diff.as_deref().map(|text| diff("  ", text)).unwrap_or_default()),
        ("Note", run.notes.iter().map(|note| block("  ", note)).collect()),
    ] {
        if !section.is_empty() {
            text += &format!("\n{title}\n{section}");
        }
    }
    text
}

fn guard(guard: &Guard) -> String {
    let (style, word) = match guard.verdict {
        _ if guard.forced => (WARN, "forced"),
        GuardVerdict::Pass => (GOOD, "pass"),
        GuardVerdict::Fail if guard.blocks => (BAD, "fail"),
        GuardVerdict::Fail => (WARN, "warn"),
        GuardVerdict::Unknown => (if guard.blocks { BAD } else { WARN }, "unknown"),
    };
    let hint = match guard.blocks && !guard.forced {
        true if guard.forceable => format!(" (--force {} overrides this)", guard.name),
        _ => String::new(),
    };
    let line = format!(
        "  {} {}\n",
        paint(style, &format!("{word:7}")),
        clean(&format!("{}: {}{hint}", guard.name, guard.detail))
    );
    line + &guard.evidence.as_deref().map(|text| quote("          ", text)).unwrap_or_default()
}

pub fn step(index: usize, step: &Step) -> String {
    let (style, word) = match step.state {
        StepState::Pending => (anstyle::Style::new(), "-"),
        StepState::Running => (WARN, "running"),
        StepState::Succeeded => (GOOD, "done"),
        StepState::Failed => (BAD, "failed"),
    };
    let line =
        format!("  {} {}. {}\n", paint(style, &format!("{word:7}")), index + 1, clean(&step.title));
    line + &argv("          ", step)
        + &step.output.as_deref().map(|text| quote("          ", text)).unwrap_or_default()
}

/// How it ended, or what to type while it has not.
pub fn run_ending(run: &Run) -> String {
    let id = run.id.as_deref().unwrap_or_default();
    let style = match run.state {
        RunState::Succeeded => GOOD,
        RunState::Failed | RunState::Refused | RunState::NeedsOperator => BAD,
        _ => WARN,
    };
    let result = run.result.as_ref().map(|result| format!(": {result}")).unwrap_or_default();
    let line =
        format!("{} {}{}\n", clean(id), paint(style, &run.state.to_string()), clean(&result));
    match run.state {
        RunState::WaitingApproval => line + &command("", &format!("headwarden approve {id}")),
        RunState::Running => line + &command("", &format!("headwarden runs {id}")),
        _ => line,
    }
}

pub fn runs(runs: &[Run], now: Timestamp) -> String {
    let row = |run: &Run| {
        [
            run.id.clone().unwrap_or_default(),
            run.runbook.clone(),
            run.state.to_string(),
            ago(run.created_at, now),
            run.approved_by.as_ref().unwrap_or(&run.requested_by).clone(),
            run.result
                .as_ref()
                .filter(|_| run.state != RunState::Succeeded)
                .unwrap_or(&run.summary)
                .clone(),
        ]
    };
    table(["ID", "RUNBOOK", "STATE", "ASKED", "BY", "WHAT"], runs.iter().map(row), "No runs.")
}
