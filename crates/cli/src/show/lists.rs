use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};
use headwarden_slurm_conf::hostlist;
use headwarden_wire::{ConfDiff, ConfVersion, Event, Node, Runbook};
use jiff::Timestamp;

use super::text::{FAINT, ago, block, clean, clock, paint, quote, shorten, table};

pub fn event_line(event: &Event) -> String {
    let detail = event.detail.as_deref().filter(|detail| !detail.starts_with("--- "));
    let detail = detail.map(|detail| format!(": {}", shorten(detail, 200))).unwrap_or_default();
    let stamp = format!("{} {:>5} {:15}", clock(event.time), event.id, event.source);
    format!("{} {}\n", paint(FAINT, &stamp), clean(&format!("{}{detail}", event.summary)))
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

/// Like nodes share a row, and those out of service come first.
pub fn nodes(nodes: &[Node], _: Timestamp) -> String {
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        groups
            .entry((node.in_service, &node.state, &node.group, &node.reason))
            .or_default()
            .push(&node.name);
    }
    let rows = groups.into_iter().map(|((_, state, group, reason), names)| {
        let reason = shorten(reason.as_deref().unwrap_or_default(), 60);
        [
            state.clone(),
            names.len().to_string(),
            group.clone().unwrap_or_default(),
            reason,
            hostlist::compress(names),
        ]
    });
    table(["STATE", "COUNT", "GROUP", "REASON", "NODES"], rows, "No nodes.")
        + staleness(nodes.first())
}

fn staleness(node: Option<&Node>) -> &'static str {
    if node.is_some_and(|node| node.stale) {
        "Slurm cannot be read now; this is the last that was known.\n"
    } else {
        ""
    }
}

pub fn node(node: &Node, now: Timestamp) -> String {
    let fields = [
        ("name", Some(node.name.clone())),
        ("state", Some(node.state.clone())),
        ("reason", node.reason.clone()),
        ("set by", node.reason_by.clone()),
        ("set", node.reason_at.map(|at| ago(at, now))),
        ("address", node.address.clone()),
        ("instance", node.instance_id.clone()),
        ("type", node.instance_type.clone()),
        ("group", node.group.clone()),
        ("HyperPod", node.instance_status.clone()),
    ];
    let lines = fields
        .into_iter()
        .filter_map(|(label, value)| Some(format!("{label:9} {}\n", clean(&value?))));
    lines.collect::<String>() + staleness(Some(node))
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
