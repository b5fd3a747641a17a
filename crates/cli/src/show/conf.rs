use anstyle::{AnsiColor, Style};
use headwarden_wire::{ConfDiff, ConfVersion};
use jiff::Timestamp;

use super::text::{ago, block, paint, table};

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
