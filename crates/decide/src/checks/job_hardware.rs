//! Nodes that a job's output blames for a GPU hardware error.
//!
//! Any user can print such a line, so this never pages, no guard reads it, and its drain always asks.

use headwarden_model::incident::{Incident, Resolution};
use headwarden_model::node::{Probe, ProbeVerdict, Suspect};
use headwarden_model::world::{Blind, World};
use headwarden_model::{Advice, Captured, Cause, NodeName, SubjectKind};

use super::{Check, Evidence, Report, Verdict, proposals};
use crate::facts::faults::is_hardware;
use crate::facts::suspects::within_the_cap;
use crate::words::list;

pub const BLAMED: Check = Check::new("job-hardware", Evidence::JobOutput, blamed).ending(ending);

fn blamed(world: &World) -> Result<Verdict, Blind> {
    let (mut tickets, _) = within_the_cap(&world.suspects);
    // Once a probe has confirmed it, the probe's incident takes over.
    tickets.retain(|node, _| !is_confirmed(world, node));
    if !tickets.is_empty() {
        // What is proposed depends on the nodes' states.
        world.nodes.fresh()?;
    }
    let report = |(node, claims): (&NodeName, Vec<&Suspect>)| {
        let finding = &claims[0].finding;
        let summary = format!("a job's output says of {node} that {}", finding.summary);
        let source = |it: &&Suspect| {
            Captured::new(format!("From the output of {}'s job {}", it.user_name, list(&it.jobs)))
        };
        let mut report = Report::new(
            finding.cause,
            "job-reports-gpu-fault",
            SubjectKind::Node.called(node),
            summary,
        )
        .evidence([&finding.evidence])
        .evidence(&Vec::from_iter(claims.iter().map(source)))
        .advise([second_opinion(world, node)]);
        report.0.nodes = vec![node.clone()];
        proposals::for_suspect(world, report)
            .say("It ends when the node is resumed or replaced. If the node is sound, dismiss it.")
    };
    Ok(tickets.into_iter().map(report).collect())
}

fn is_confirmed(world: &World, node: &NodeName) -> bool {
    let faults = world.health_of(node).into_iter().flat_map(|health| &health.faults);
    faults.map(|fault| fault.cause).any(is_hardware)
}

fn second_opinion(world: &World, node: &NodeName) -> Advice {
    let latest = world.health_of(node).and_then(|health| health.latest.as_ref());
    let died_at =
        world.casualties.iter().rev().find(|it| it.cause == Cause::GpuHardware).map(|it| it.at);
    match latest.filter(|probe| Some(probe.at) >= died_at).map(Probe::trusted_verdict) {
        Some(ProbeVerdict::Pass) => Advice::run(
            "A job wrote this, and a probe finds nothing wrong. A test under load looks harder.",
            format!("headwarden runbook plan test-nodes node={node}"),
        ),
        _ => Advice::run(
            "A job wrote this, and nothing has confirmed it.",
            format!("headwarden probe {node}"),
        ),
    }
}

fn ending(incident: &Incident, world: &World) -> Resolution {
    let is_taken_over = incident.problem.nodes.iter().any(|node| is_confirmed(world, node));
    if is_taken_over { Resolution::Superseded } else { Resolution::Repaired }
}
