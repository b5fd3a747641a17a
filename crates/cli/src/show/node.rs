use std::collections::BTreeMap;

use headwarden_slurm_conf::hostlist;
use headwarden_wire::{Holder, Node, NodeInFull, NodeStory, Tenure};
use jiff::Timestamp;

use super::event::gist;
use super::incident::heading;
use super::text::{FAINT, STRONG, ago, clean, clock, command, paint, shorten, table};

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

pub fn node(full: &NodeInFull, now: Timestamp) -> String {
    let node = &full.node;
    let holder = node.holder.map(|holder| match holder {
        Holder::Headwarden => "a run of headwarden's",
        Holder::Slurm => "Slurm",
        Holder::Hyperpod => "HyperPod, which is recovering it",
        Holder::Person => "a person, or another tool",
    });
    let earlier = |it: &Tenure| Some(format!("{}, until {}", it.instance_id, ago(it.until?, now)));
    let fields = [
        ("name", Some(node.name.clone())),
        ("state", Some(node.state.clone())),
        ("held by", holder.map(str::to_owned)),
        ("reason", node.reason.clone()),
        ("set by", node.reason_by.clone()),
        ("set", node.reason_at.map(|at| ago(at, now))),
        ("jobs", (!full.jobs.is_empty()).then(|| shorten(&full.jobs.join(" "), 80))),
        ("address", node.address.clone()),
        ("instance", node.instance_id.clone()),
    ]
    .into_iter()
    .chain(full.instances.iter().rev().map(|it| ("was", earlier(it))))
    .chain([
        ("type", node.instance_type.clone()),
        ("group", node.group.clone()),
        ("HyperPod", node.instance_status.clone()),
        ("log group", full.log_group.clone()),
        ("stream", full.log_stream.clone()),
    ]);
    let line =
        |label, value: &str| format!("{} {}\n", paint(FAINT, &format!("{label:9}")), clean(value));
    let mut text: String = fields.filter_map(|(label, value)| Some(line(label, &value?))).collect();
    text += staleness(Some(node));
    if let Some((region, target)) = full.region.as_ref().zip(full.ssm_target.as_ref()) {
        text +=
            &command("\n", &format!("aws ssm start-session --region {region} --target {target}"));
    }
    text += &super::probe::of_node(full, now);
    text.extend(full.incidents.iter().map(|incident| format!("\n{}", heading(incident, now))));
    text
}

pub fn story(story: &NodeStory, now: Timestamp) -> String {
    let mut text = format!("{}\n{}\n", node(&story.node, now), paint(STRONG, "Timeline"));
    if story.timeline.is_empty() {
        text += "Nothing is on record.\n";
    } else if story.timeline_is_cut {
        text += "There is more before these; see --limit and --since.\n";
    }
    for event in story.timeline.iter().rev() {
        let stamp =
            format!("{} {:>11} {:15}", clock(event.time), ago(event.time, now), event.source);
        text += &format!("{} {}\n", paint(FAINT, &stamp), clean(&gist(event)));
    }
    text
}
