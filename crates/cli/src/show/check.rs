//! What the commands that ask AWS have found. Nobody can ask for more, so they show it all.

use anstyle::Style;
use headwarden_model::incident::{Health, Severity};
use headwarden_wire::{Advice, Capacity, Clusters, Earlier, Flaw, Preflight, Status};
use jiff::Timestamp;

use super::incident::{severity, wrapped_advice};
use super::status::{cannot_be_read, headline};
use super::text::{
    BAD, FAINT, GOOD, STRONG, WARN, ago, block, clean, command, paint, quote, table,
};

const MOST_NAMES: usize = 4;

struct Section<'a> {
    label: String,
    summary: &'a str,
    cause: &'a str,
    rule: &'a str,
    names: &'a [String],
    evidence: &'a [String],
    advice: &'a [Advice],
}

impl Section<'_> {
    fn show(&self) -> String {
        let mut facts = vec![self.cause.to_owned(), format!("rule {}", self.rule)];
        facts.extend(self.names.iter().take(MOST_NAMES).cloned());
        if let more @ 1.. = self.names.len().saturating_sub(MOST_NAMES) {
            facts.push(format!("and {more} more"));
        }
        let mut text = format!(
            "\n{} {}\n  {}\n",
            self.label,
            paint(STRONG, self.summary),
            paint(FAINT, &facts.join(", "))
        );
        text.extend(self.evidence.iter().map(|evidence| quote("  ", evidence)));
        text.extend(self.advice.iter().map(wrapped_advice));
        text
    }
}

pub fn check(status: &Status) -> String {
    let mut text = headline(status);
    for incident in &status.incidents {
        let section = Section {
            label: severity(incident.severity),
            summary: &incident.summary,
            cause: &incident.cause,
            rule: &incident.rule,
            names: if incident.nodes.is_empty() { &incident.instances } else { &incident.nodes },
            evidence: if incident.severity > Severity::Info { &incident.evidence } else { &[] },
            advice: &incident.advice,
        };
        text += &section.show();
    }
    for Earlier { cause, rule, instances, summary, evidence, advice } in &status.earlier_failures {
        let label = paint(FAINT, "HISTORY");
        text += &Section { label, summary, cause, rule, names: instances, evidence, advice }.show();
    }
    if !status.earlier_failures.is_empty() {
        text += "\nHISTORY is what an earlier operation left behind. It does not count towards the cluster's health.\n";
    }
    text += &cannot_be_read(status);
    if !status.notes.is_empty() {
        text += &format!("\n{}", block("", &status.notes.join("\n")));
    }
    text
}

pub fn clusters(list: &Clusters) -> String {
    let now = Timestamp::now();
    let rows = list.clusters.iter().map(|it| {
        [
            it.name.clone(),
            it.status.clone(),
            it.created_at.map(|at| ago(at, now)).unwrap_or_default(),
        ]
    });
    let none = format!("This account has no HyperPod clusters in {}.", clean(&list.region));
    let text = table(["CLUSTER", "STATUS", "CREATED"], rows, &none);
    match list.clusters.iter().max_by_key(|it| it.status != "InService") {
        Some(it) => format!(
            "{text}\n{}",
            command(
                "",
                &format!("headwarden check --cluster {} --region {}", it.name, list.region)
            )
        ),
        None => text,
    }
}

pub fn capacity(capacity: &Capacity) -> String {
    let rows = capacity.zones.iter().map(|zone| {
        let name = zone.name.clone().unwrap_or("?".into());
        [zone.id.clone(), name, if zone.offered { "yes" } else { "no" }.to_owned()]
    });
    let zones = table(["ZONE ID", "NAME IN THIS ACCOUNT", "OFFERED"], rows, "No zones.");
    format!("{zones}{}", capacity.advice.iter().map(wrapped_advice).collect::<String>())
}

pub fn preflight(found: &Preflight) -> String {
    let (style, verdict) = match found.health() {
        Health::Failing | Health::Degraded => (BAD, "WOULD FAIL"),
        Health::Unknown => (WARN, "COULD NOT BE FULLY CHECKED"),
        Health::Ok => (GOOD, "PASSES THESE CHECKS"),
    };
    let what = match (&found.cluster, found.update) {
        (Some(name), true) => format!("Updating {name}"),
        (Some(name), false) => format!("The request for {name}"),
        (None, _) => "The request".to_owned(),
    };
    let show = |flaws: &[Flaw], style: Style, label| -> String {
        let show = |Flaw { cause, rule, summary, advice }: &Flaw| {
            Section {
                label: paint(style, label),
                summary,
                cause,
                rule,
                names: &[],
                evidence: &[],
                advice,
            }
            .show()
        };
        flaws.iter().map(show).collect()
    };
    let mut text = format!("{} {}\n", paint(STRONG, &what), paint(style, verdict));
    text += &show(&found.findings, BAD, "FAILS");
    text += &show(&found.warnings, WARN, "WARNING");
    for (title, lines) in [("Cannot be read", &found.unread), ("Not checked", &found.skipped)] {
        if !lines.is_empty() {
            text += &format!("\n{}\n{}", paint(STRONG, title), block("  ", &lines.join("\n")));
        }
    }
    text
}
