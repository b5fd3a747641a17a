use anstyle::{AnsiColor, Style};
use headwarden_model::conf::ChangeKind;
use headwarden_wire::{ConfChange, ConfDiff, ConfVersion};
use jiff::Timestamp;

use super::text::{ago, block, paint, table};

/// The history shows this much of each diff, so that one large change does not bury the others.
const MOST_DIFF_LINES: usize = 30;

fn loaded(version: &ConfVersion, now: Timestamp) -> String {
    version.loaded_at.map_or("never".to_owned(), |at| ago(at, now))
}

fn roles(version: &ConfVersion) -> String {
    let roles = [
        (version.current, "on disk"),
        (version.running, "running"),
        (version.baseline, "baseline"),
    ];
    Vec::from_iter(roles.into_iter().filter_map(|(has, role)| has.then_some(role))).join(", ")
}

pub fn version(version: &ConfVersion, now: Timestamp) -> String {
    let row = [
        version.id.clone(),
        ago(version.seen_at, now),
        version.origin.to_string(),
        loaded(version, now),
        roles(version),
    ];
    table(["VERSION", "FIRST SEEN", "FROM", "LOADED", "NOW"], [row], "")
}

/// A table of the changes, with each one's diff under its row.
pub fn conf_history(changes: &[ConfChange], now: Timestamp) -> String {
    let row = |change: &ConfChange| {
        let version = &change.version;
        [
            version.id.clone(),
            ago(change.at, now),
            what(change),
            loaded(version, now),
            roles(version),
        ]
    };
    let header = ["VERSION", "WHEN", "CHANGE", "LAST LOADED", "NOW"];
    let table = table(header, changes.iter().map(row), "No versions.");
    let diffs = [String::new()].into_iter().chain(changes.iter().map(start_of_diff));
    let is_withheld = changes.iter().any(|it| it.previous.is_some() && it.diff.is_none());
    let rows = table.lines().zip(diffs).map(|(row, diff)| format!("{row}\n{diff}"));
    String::from_iter(rows) + if is_withheld { "Use sudo to see the diffs.\n" } else { "" }
}

fn what(change: &ConfChange) -> String {
    match (change.kind, &change.previous) {
        (ChangeKind::Found, _) => "found on disk".to_owned(),
        (ChangeKind::Served, _) => "read from the controller".to_owned(),
        (ChangeKind::Deleted, _) => "slurm.conf deleted".to_owned(),
        (ChangeKind::Restored, Some(previous)) if *previous == change.version.id => {
            "restored as it was".to_owned()
        }
        (ChangeKind::Restored, Some(previous)) => format!("restored in place of {previous}"),
        (kind, Some(previous)) => format!("{kind} from {previous}"),
        (kind, None) => kind.to_string(),
    }
}

fn start_of_diff(change: &ConfChange) -> String {
    let mut lines = change.diff.as_deref().unwrap_or_default().lines();
    let start = Vec::from_iter(lines.by_ref().take(MOST_DIFF_LINES)).join("\n");
    let rest = match (lines.next(), &change.previous) {
        (None, _) => String::new(),
        (Some(_), None) => "...".to_owned(),
        (Some(_), Some(previous)) => {
            format!("... see \"headwarden conf diff {previous} {}\"", change.version.id)
        }
    };
    diff("    ", &start) + &block("    ", &rest)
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
