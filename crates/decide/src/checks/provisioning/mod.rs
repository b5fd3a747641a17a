//! What to say of a cluster or of instances that failed to come up.

mod scripts;
#[cfg(test)]
mod tests;
mod zones;

use headwarden_model::hyperpod::{ClusterRef, ClusterStatus};
use headwarden_model::incident::{Owner, Problem, Severity};
use headwarden_model::world::{Blind, World};
use headwarden_model::{Advice, Cause};

use super::{Check, Evidence, Report, Verdict};
use crate::facts::provisioning::failure::{Failure, failures};
use crate::facts::provisioning::shortfall::{Shortfall, shortfall};
use crate::facts::provisioning::suspects::When;
use crate::facts::provisioning::{SOURCES, headline, standing_failures};
use crate::words::list;

/// One problem for each root cause, and one for the groups that are short with no known cause.
///
/// What one source shows is reported although another is blind, but then nothing is resolved.
pub const FAILED: Check = Check::new("provisioning", Evidence::Logs, failed);

fn failed(world: &World) -> Result<Verdict, Blind> {
    let failures = standing_failures(world)?;
    let shortfall = shortfall(world, &failures);
    let is_unsure = shortfall.is_err() || SOURCES.iter().any(|it| world.status(*it).is_lost());
    let short = shortfall.ok().flatten().map(|it| report_shortfall(world, &it));
    let reports = failures.iter().map(|failure| report(world, failure)).chain(short);
    Ok(Verdict {
        unsure: Vec::from_iter(is_unsure.then(|| world.whole_cluster())),
        ..reports.collect()
    })
}

/// What failed lately and is over, such as the operation whose FailureMessage is left over.
pub fn earlier_failures(world: &World) -> Vec<Problem> {
    let standing = failures(world, When::Now);
    let mut earlier = failures(world, When::Lately);
    earlier.retain(|it| standing.iter().all(|live| live.finding.rule != it.finding.rule));
    let show = |failure| Problem { fix: None, ..report(world, failure).severity(Severity::Info).0 };
    earlier.iter().map(show).collect()
}

fn report(world: &World, failure: &Failure) -> Report {
    let finding = failure.finding;
    let mut report = Report::of(finding, world.whole_cluster(), &finding.summary);
    report.0.instances = failure.instances().cloned().collect();
    report.0.instances.sort();
    report = match finding.cause {
        Cause::AwsCapacity => zones::advise(world, failure, report),
        Cause::AwsQuota => zones::advise_on_quota(world, failure, report),
        _ => scripts::advise(world, failure, report),
    };
    report = report.evidence(failure.what_sagemaker_said());
    report.0.summary = headline(failure, &report.0.summary);
    let has_failed =
        world.sagemaker.last().is_some_and(|it| it.cluster.status == ClusterStatus::Failed);
    if let wanted @ [_, _, ..] = failure.wanted()
        && !has_failed
    {
        let sizes = wanted.iter().map(|group| format!("{} in {}", group.target, group.name));
        report = report.say(format!("The operation asked for {}.", list(sizes)));
    }
    let reasons_fault = world.cluster_events.last().and_then(|it| it.reasons_fault.as_ref());
    if let Some(fault) = reasons_fault.filter(|_| finding.symptom) {
        report = report.advise([Advice::left_out(fault)]);
    }
    if has_failed { report.severity(Severity::Page) } else { report }
}

fn report_shortfall(world: &World, shortfall: &Shortfall) -> Report {
    let (cause, rule) = match shortfall {
        Shortfall::ClusterFailed => (Cause::HyperpodProvisioning, "cluster-failed"),
        Shortfall::Degraded(_) => (Cause::HyperpodScaling, "group-degraded"),
        _ => (Cause::HyperpodScaling, "below-target"),
    };
    let report = Report::new(cause, rule, world.whole_cluster(), shortfall.summary());
    match (shortfall, world.hyperpod().filter(|_| world.site.is_one_pass)) {
        (Shortfall::ClusterFailed, _) => report.severity(Severity::Page),
        _ if shortfall.is_under_way() => report.severity(Severity::Info).owner(Owner::Hyperpod),
        (_, Some(ClusterRef { name, region, .. })) => report.try_this(
            "See what state each instance is in.",
            format!("aws sagemaker list-cluster-nodes --cluster-name {name} --region {region}"),
        ),
        (_, None) => report.try_this(
            "See what the instances last did.",
            "headwarden events --source sagemaker-nodes",
        ),
    }
}
