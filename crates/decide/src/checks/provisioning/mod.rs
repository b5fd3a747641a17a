//! Why the cluster, or some of its instances, failed to come up.
//!
//! Each source names [`suspects`]. They are gathered into one [`Failure`] for each root cause,
//! and advice on [`scripts`] or [`zones`] is added to that.

mod failure;
mod scripts;
mod suspects;
#[cfg(test)]
mod tests;
mod zones;

use headwarden_model::{
    Advice, Blind, Cause, ClusterStatus, Group, Problem, Severity, Source, Topic, World,
};

use self::failure::{Failure, failures};
pub use self::scripts::{SAMPLE, StreamWanted, streams_wanted};
use self::suspects::When;
pub use self::zones::{errand, types_wanted};
use super::{Report, Verdict, scaling};
use crate::words::{count, list};

/// One problem for each root cause, and one for the groups that are short with no known cause.
///
/// What one source shows is reported although another is blind, but then nothing is resolved.
pub fn failed(world: &World) -> Result<Verdict, Blind> {
    use Source::*;
    let sights =
        [Sagemaker, SagemakerNodes, ClusterEvents, LifecycleLogs].map(|it| world.sight(it));
    if sights.iter().any(|sight| sight.is_awaited()) || world.streams.sight.is_awaited() {
        return Err(Blind);
    }
    let failures = failures(world, When::Now);
    let is_explained = |group: &Group| failures.iter().any(|failure| failure.concerns(&group.name));
    let short = scaling::short(world, is_explained);
    let is_unsure = short.is_err() || sights.iter().any(|sight| sight.is_lost());
    let reports = failures.iter().map(|failure| report(world, failure)).chain(short.ok().flatten());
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
    if let Some(what) = what_failed(failure) {
        report.0.summary = format!("{what}: {}", report.0.summary);
    }
    let has_failed =
        world.cluster.last().is_some_and(|it| it.cluster.status == ClusterStatus::Failed);
    if let wanted @ [_, _, ..] = failure.wanted()
        && !has_failed
    {
        let sizes = wanted.iter().map(|group| format!("{} in {}", group.target, group.name));
        report = report.say(format!("The operation asked for {}.", list(sizes)));
    }
    let reasons_fault = world.activity.last().and_then(|it| it.reasons_fault.as_ref());
    if let Some(fault) = reasons_fault.filter(|_| finding.symptom) {
        report = report.advise([Advice::left_out(fault)]);
    }
    if has_failed { report.severity(Severity::Page) } else { report }
}

fn what_failed(failure: &Failure) -> Option<String> {
    let (instances, groups) = (failure.instances().count(), &failure.groups);
    let is_launch =
        failure.members.iter().any(|member| member.topic.is_none_or(Topic::brings_instances_up));
    Some(match failure.wanted() {
        [Group { name, current, target, .. }] => {
            format!("{name} could not grow from {current} to {target}")
        }
        _ if let Some((failed, _)) = failure.shared => {
            format!("on at least {instances} of {failed} failed instances")
        }
        _ if instances > 0 && is_launch => {
            format!("{} failed to provision", count(instances, "instance"))
        }
        _ if failure.of_cluster.is_some() => "the cluster's last operation failed".to_owned(),
        _ if groups.is_empty() => return None,
        _ if is_launch => format!("{} cannot launch instances", list(groups)),
        _ => list(groups),
    })
}
