//! Jobs that have ended and still hold their nodes.

use std::collections::BTreeSet;

use headwarden_model::Cause;
use headwarden_model::run::Runbook;
use headwarden_model::world::{Blind, World};

use super::{CLEAR, Check, Evidence, Report, Verdict, unless_repairing};
use crate::facts::jobs::stuck_jobs;
use crate::words::{count, list, span};

pub const STUCK: Check = Check::new("completing", Evidence::Trusted, stuck);

fn stuck(world: &World) -> Result<Verdict, Blind> {
    unless_repairing(world)?;
    world.answering()?;
    world.jobs.fresh()?;
    let jobs = stuck_jobs(world);
    if jobs.is_empty() {
        return CLEAR;
    }
    let ids = list(jobs.iter().take(5).map(|job| job.id));
    let summary = format!(
        "{} stuck in COMPLETING for over {}: {ids}",
        count(jobs.len(), "job"),
        span(world.policy.stuck_after)
    );
    let nodes = BTreeSet::from_iter(jobs.iter().flat_map(|job| job.nodes.clone()));
    Report::new(Cause::SlurmCompleting, "jobs-stuck-completing", world.whole_cluster(), summary)
        .try_this(
            "See which nodes have not let go. A hung epilog or mount there is the usual reason.",
            "scontrol completing",
        )
        .offer(
            "If nothing of the jobs is left on them, a restart of the controller clears them.",
            Runbook::RestartController,
        )
        .about_nodes(nodes)
        .alone()
}
