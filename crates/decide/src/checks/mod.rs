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
mod drift;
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
mod upcoming;

use headwarden_model::{Blind, Problem, Severity, Subject, World};

pub(crate) use completing::is_stuck;
pub use completing::stuck_jobs;
pub(crate) use disks::is_full;
pub(crate) use hardware::faulty_instances;
pub use job_hardware::NAME as JOB_HARDWARE;
pub use own::HISTORY_NOT_LOADED;
pub use provisioning::{
    SAMPLE, StreamWanted, earlier_failures, errand, streams_wanted, types_wanted,
};
pub(crate) use recoveries::in_flight;
pub use services::is_undecided;
pub(crate) use services::{PATIENCE, died_on};
pub use upcoming::unknown_dates;

use self::report::Report;

pub struct Check {
    /// Stored with each incident, so it must not change.
    pub name: &'static str,
    run: Run,
}

enum Run {
    Alone(fn(&World) -> Result<Verdict, Blind>),
    After(fn(&World, &Verdicts) -> Result<Verdict, Blind>),
}

impl Check {
    const fn new(name: &'static str, run: fn(&World) -> Result<Verdict, Blind>) -> Self {
        Self { name, run: Run::Alone(run) }
    }

    /// One that leaves out what the checks before it have reported.
    const fn after(
        name: &'static str,
        run: fn(&World, &Verdicts) -> Result<Verdict, Blind>,
    ) -> Self {
        Self { name, run: Run::After(run) }
    }
}

/// By the name of the check. One that is blind has none.
pub type Verdicts = [(&'static str, Verdict)];

/// Runs every check, in the order of [`ALL`].
pub fn run(world: &World) -> Vec<(&'static str, Verdict)> {
    let mut verdicts = Vec::new();
    for check in ALL {
        let verdict = match check.run {
            Run::Alone(run) => run(world),
            Run::After(run) => run(world, &verdicts),
        };
        verdicts.extend(verdict.ok().map(|verdict| (check.name, verdict)));
    }
    verdicts
}

fn verdict_of<'a>(check: &str, verdicts: &'a Verdicts) -> Result<&'a Verdict, Blind> {
    verdicts.iter().find(|(name, _)| *name == check).map(|(_, verdict)| verdict).ok_or(Blind)
}

pub const ALL: &[Check] = &[
    Check::new("conf-missing", conf::missing),
    Check::new("conf-invalid", conf::invalid),
    Check::new("conf-settings", conf::settings_lost),
    Check::new("conf-topology", conf::topology),
    Check::new("conf-hazard", conf::hazard),
    Check::new("munge", services::munge),
    Check::new("controller", services::controller),
    Check::new("standby", services::standby),
    Check::new(state::NAME, state::unsaved),
    Check::new("controller-errors", controller_errors::lasting),
    Check::new("agent", services::agent),
    Check::new("accounting-include", accounting::include),
    Check::new("accounting-service", accounting::service),
    Check::new("accounting-queue", accounting::queue),
    Check::new("completing", completing::stuck),
    Check::new(nodes::NAME, nodes::out_of_service),
    Check::after(availability::NODES_OUT, availability::nodes_out),
    Check::after("partitions", availability::partitions),
    Check::new("node-config", controller_errors::stale_nodes),
    Check::new(job_hardware::NAME, job_hardware::blamed),
    Check::new("job-on-cpu", jobs::on_cpu),
    Check::new("job-stalled", jobs::stalled),
    Check::new("job-time-limit", jobs::near_its_limit),
    Check::new("disks", disks::filling),
    Check::new("shared-disks", disks::shared),
    Check::new("provisioning", provisioning::failed),
    Check::new("recoveries", recoveries::under_way),
    Check::new("hardware", hardware::faulty),
    Check::new("plan-ending", upcoming::plan_ending),
    Check::new("patching", upcoming::patching),
    Check::new("partition-drift", drift::partitions),
    Check::new("aws-access", access::lost),
    Check::new("backup", own::backup),
    Check::new("earlier-history", own::earlier_history),
    Check::new("port", own::port),
    Check::new("secrets", own::secrets),
    Check::new("database", own::database),
    Check::new("breaker", own::breaker),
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
