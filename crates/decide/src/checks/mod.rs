//! What is wrong right now.
//!
//! A check answers with all the problems that it knows of, which resolves its other incidents,
//! or with [`Blind`], which leaves them as they are.

mod access;
mod accounting;
pub(crate) mod availability;
mod completing;
mod conf;
mod controller_errors;
mod disks;
mod hardware;
mod job_hardware;
mod jobs;
pub(crate) mod nodes;
mod own;
mod prolog;
mod provisioning;
mod recoveries;
mod remedies;
mod report;
mod scaling;
mod services;
mod state;
#[cfg(test)]
mod tests;

use headwarden_model::{Blind, Problem, Severity, Subject, World};

pub(crate) use completing::is_stuck;
pub use completing::stuck_jobs;
pub(crate) use disks::is_full;
pub(crate) use hardware::faulty_instances;
pub use hardware::is_listed;
pub use job_hardware::NAME as JOB_HARDWARE;
pub use own::HISTORY_NOT_LOADED;
pub use provisioning::{StreamWanted, earlier_failures, errand, streams_wanted, types_wanted};
pub(crate) use recoveries::in_flight;
pub use services::is_undecided;
pub(crate) use services::{PATIENCE, died_on};

use self::report::Report;

pub struct Check {
    /// Stored with each incident, so it must not change.
    pub name: &'static str,
    pub run: fn(&World) -> Result<Verdict, Blind>,
}

pub const ALL: &[Check] = &[
    Check { name: "conf-missing", run: conf::missing },
    Check { name: "conf-invalid", run: conf::invalid },
    Check { name: "conf-settings", run: conf::settings_lost },
    Check { name: "conf-topology", run: conf::topology },
    Check { name: "conf-hazard", run: conf::hazard },
    Check { name: "munge", run: services::munge },
    Check { name: "controller", run: services::controller },
    Check { name: state::NAME, run: state::unsaved },
    Check { name: "controller-errors", run: controller_errors::lasting },
    Check { name: "agent", run: services::agent },
    Check { name: "accounting-include", run: accounting::include },
    Check { name: "accounting-service", run: accounting::service },
    Check { name: "accounting-queue", run: accounting::queue },
    Check { name: "completing", run: completing::stuck },
    Check { name: nodes::NAME, run: nodes::out_of_service },
    Check { name: availability::NODES_OUT, run: availability::nodes_out },
    Check { name: "partitions", run: availability::partitions },
    Check { name: "node-config", run: controller_errors::stale_nodes },
    Check { name: job_hardware::NAME, run: job_hardware::blamed },
    Check { name: "job-on-cpu", run: jobs::on_cpu },
    Check { name: "job-stalled", run: jobs::stalled },
    Check { name: "job-time-limit", run: jobs::near_its_limit },
    Check { name: "disks", run: disks::filling },
    Check { name: "shared-disks", run: disks::shared },
    Check { name: "provisioning", run: provisioning::failed },
    Check { name: "recoveries", run: recoveries::under_way },
    Check { name: "hardware", run: hardware::faulty },
    Check { name: "aws-access", run: access::lost },
    Check { name: "backup", run: own::backup },
    Check { name: "earlier-history", run: own::earlier_history },
    Check { name: "port", run: own::port },
    Check { name: "secrets", run: own::secrets },
    Check { name: "database", run: own::database },
    Check { name: "breaker", run: own::breaker },
];

pub(crate) fn is_of_a_job(check: &str) -> bool {
    check.starts_with("job-")
}

/// Jobs write their own output, can get a line into slurmctld.log, and through the nodes' role can write to CloudWatch.
pub(crate) fn rests_on_logs(check: &str) -> bool {
    is_of_a_job(check)
        || ["provisioning", "hardware", "controller-errors", "node-config"].contains(&check)
}

/// Why new instances are failing, if they are.
pub(crate) fn provisioning_failure(world: &World) -> Result<Option<Problem>, Blind> {
    let problems = provisioning::failed(world)?.problems;
    Ok(problems.into_iter().find(|problem| problem.severity > Severity::Info))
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
