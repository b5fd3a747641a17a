use anstyle::{AnsiColor, Style};

use headwarden_wire::{ConfDiff, ConfVersion, Event, Runbook};
use jiff::Timestamp;

use super::text::{FAINT, ago, block, clean, clock, paint, quote, shorten, table};

/// Its summary, and the start of its detail unless that is a diff.
pub fn gist(event: &Event) -> String {
    let detail = event.detail.as_deref().filter(|detail| !detail.starts_with("--- "));
    let detail = detail.map(|detail| format!(": {}", shorten(detail, 200))).unwrap_or_default();
    format!("{}{detail}", event.summary)
}

pub fn event_line(event: &Event) -> String {
    let stamp = format!("{} {:>5} {:15}", clock(event.time), event.id, event.source);
    format!("{} {}\n", paint(FAINT, &stamp), clean(&gist(event)))
}

/// The newest last, as in any log.
pub fn events(events: &[Event]) -> String {
    if events.is_empty() {
        "No events.\n".to_owned()
    } else {
        events.iter().rev().map(event_line).collect()
    }
}

pub fn event(event: &Event) -> String {
    event_line(&Event { detail: None, ..event.clone() })
        + &quote("  ", event.detail.as_deref().unwrap_or_default())
}

pub fn runbooks(runbooks: &[Runbook]) -> String {
    let row = |runbook: &Runbook| {
        let params: String = runbook
            .params
            .iter()
            .map(|param| {
                if runbook.required.contains(param) {
                    format!(" {param}=...")
                } else {
                    format!(" [{param}=...]")
                }
            })
            .collect();
        [format!("{}{params}", runbook.name), runbook.mode.to_string(), runbook.about.clone()]
    };
    table(["RUNBOOK", "MODE", "WHAT"], runbooks.iter().map(row), "No runbooks.")
        + &runbooks
            .iter()
            .filter_map(|it| {
                Some(
                    block("", &format!("\n{}.toml:", it.name))
                        + &quote("  ", it.evidence.as_ref()?),
                )
            })
            .collect::<String>()
}

pub fn versions(versions: &[ConfVersion], now: Timestamp) -> String {
    let row = |version: &ConfVersion| {
        let roles = [
            (version.current, "on disk"),
            (version.running, "running"),
            (version.baseline, "baseline"),
        ];
        [
            version.id.clone(),
            ago(version.seen_at, now),
            version.origin.to_string(),
            version.loaded_at.map_or("never".to_owned(), |at| ago(at, now)),
            roles
                .into_iter()
                .filter_map(|(has, role)| has.then_some(role))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    };
    table(
        ["VERSION", "FIRST SEEN", "FROM", "LOADED", "NOW"],
        versions.iter().map(row),
        "No versions.",
    )
}

pub fn diff(indent: &str, diff: &str) -> String {
    let style = |line: &str| match line.chars().next() {
        Some('+') => AnsiColor::Green.on_default(),
        Some('-') => AnsiColor::Red.on_default(),
        _ => Style::new(),
    };
    diff.lines().map(|line| format!("{indent}{}\n", paint(style(line), line))).collect()
}

pub fn conf_diff(change: &ConfDiff) -> String {
    match change.diff.is_empty() {
        true => block("", &format!("Versions {} and {} do not differ.", change.from, change.to)),
        false => {
            block("", &format!("From version {} to version {}", change.from, change.to))
                + &diff("", &change.diff)
        }
    }
}
