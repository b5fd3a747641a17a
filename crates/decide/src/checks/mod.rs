//! What is wrong right now.
//!
//! A check answers with all the problems that it knows of, which resolves its other incidents,
//! or with [`Blind`], which leaves them as they are.

mod access;
mod accounting;
pub(crate) mod availability;
mod check;
mod completing;
mod conf;
mod controller_errors;
mod disks;
mod drift;
mod hardware;
mod job_hardware;
mod jobs;
mod nodes;
mod own;
mod probes;
mod prolog;
mod proposals;
mod provisioning;
mod recoveries;
mod report;
mod services;
mod shared_cause;
mod state;
mod suspicions;
#[cfg(test)]
mod tests;
mod upcoming;

use headwarden_model::Subject;
use headwarden_model::incident::{Incident, Problem};
use headwarden_model::world::{Blind, World};

pub use self::check::{Check, Evidence, Scope};
pub use self::job_hardware::BLAMED as JOB_HARDWARE;
pub use self::own::HISTORY_NOT_LOADED;
pub use self::provisioning::earlier_failures;
use self::report::Report;
pub use self::services::is_undecided;
pub use self::upcoming::unknown_dates;

/// By the name of the check. One that is blind has none.
pub type Verdicts = [(&'static str, Verdict)];

/// In the order in which they run.
pub const ALL: &[Check] = &[
    conf::MISSING,
    conf::INVALID,
    conf::SETTINGS_LOST,
    conf::TOPOLOGY,
    conf::HAZARD,
    services::MUNGE,
    services::CONTROLLER,
    services::STANDBY,
    state::UNSAVED,
    controller_errors::LASTING,
    services::AGENT,
    accounting::INCLUDE,
    accounting::SERVICE,
    accounting::QUEUE,
    completing::STUCK,
    nodes::OUT_OF_SERVICE,
    availability::NODES_OUT,
    availability::PARTITIONS,
    controller_errors::STALE_NODES,
    jobs::ON_CPU,
    jobs::STALLED,
    jobs::SLOW,
    jobs::NEAR_ITS_LIMIT,
    disks::FILLING,
    disks::SHARED,
    provisioning::FAILED,
    recoveries::UNDER_WAY,
    hardware::FAULTY,
    probes::FAILED,
    probes::FAILED_BEFORE,
    job_hardware::BLAMED,
    shared_cause::ACROSS_USERS,
    suspicions::WORTH_TESTING,
    upcoming::PLAN_ENDING,
    upcoming::PATCHING,
    drift::PARTITIONS,
    access::LOST,
    own::BACKUP,
    own::EARLIER_HISTORY,
    own::PORT,
    own::SECRETS,
    own::DATABASE,
    own::BREAKER,
    own::SETTINGS,
];

/// The verdict of each check that is not blind.
pub fn run(world: &World) -> Vec<(&'static str, Verdict)> {
    let mut verdicts = Vec::new();
    for check in ALL {
        if let Ok(verdict) = check.run(world, &verdicts) {
            verdicts.push((check.name, verdict));
        }
    }
    verdicts
}

/// The check that found an incident.
pub fn behind(incident: &Incident) -> &'static Check {
    ALL.iter().find(|check| check.name == incident.check).unwrap_or(&check::UNKNOWN)
}

fn verdict_of<'a>(check: &Check, verdicts: &'a Verdicts) -> Result<&'a Verdict, Blind> {
    let found = verdicts.iter().find(|(name, _)| *name == check.name);
    found.map(|(_, verdict)| verdict).ok_or(Blind)
}

#[derive(Debug, Default)]
pub struct Verdict {
    pub problems: Vec<Problem>,
    /// Subjects that it is blind to, though not to the rest.
    pub unsure: Vec<Subject>,
}

const CLEAR: Result<Verdict, Blind> = Ok(Verdict { problems: Vec::new(), unsure: Vec::new() });

/// A run passes through states that would look like new problems, or like an early cure.
fn unless_repairing(world: &World) -> Result<(), Blind> {
    if world.repairing { Err(Blind) } else { Ok(()) }
}
