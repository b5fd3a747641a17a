//! Nodes that a job's output blames for a GPU hardware error.
//!
//! Any user can print such a line, so this never pages, no guard reads it, and its drain always asks.

use headwarden_model::node::Suspect;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Captured, NodeName, SubjectKind};

use super::{Check, Evidence, Report, Verdict, proposals};
use crate::facts::suspects::within_the_cap;
use crate::words::list;

pub const BLAMED: Check = Check::new("job-hardware", Evidence::JobOutput, blamed);

fn blamed(world: &World) -> Result<Verdict, Blind> {
    let (tickets, _) = within_the_cap(&world.suspects);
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
        let mut report = Report::new(finding.cause, "job-reports-gpu-fault", SubjectKind::Node.called(node), summary)
            .evidence([&finding.evidence])
            .evidence(&Vec::from_iter(claims.iter().map(source)))
            .say("A job wrote this, and nothing has confirmed it. \"nvidia-smi -q\" and dmesg on the node can.");
        report.0.nodes = vec![node.clone()];
        proposals::for_suspect(world, report)
            .say("It ends when the node is resumed or replaced. If the node is sound, dismiss it.")
    };
    Ok(tickets.into_iter().map(report).collect())
}
