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
    Advice, Blind, Cause, ClusterFailure, ClusterStatus, Group, Problem, Severity, Topic, World,
};

use self::failure::{Failure, failures};
pub use self::scripts::{StreamWanted, streams_wanted};
pub use self::zones::{errand, types_wanted};
use super::{Report, Verdict, scaling};
use crate::words::{count, list};

/// One problem for each root cause, and one for the groups that are short with no known cause.
pub fn failed(world: &World) -> Result<Verdict, Blind> {
    world.streams.if_granted()?;
    let failures = failures(world, standing(world))?;
    let is_explained = |group: &Group| failures.iter().any(|failure| failure.concerns(&group.name));
    let short = match scaling::short(world, is_explained) {
        Err(Blind) if !failures.is_empty() => None,
        short => short?,
    };
    Ok(failures.iter().map(|failure| report(world, failure)).chain(short).collect())
}

/// What a FailureMessage that is left over was about. It is history, and no incident.
pub fn earlier_failures(world: &World) -> Vec<Problem> {
    let earlier = failures(world, leftover(world)).unwrap_or_default().into_iter();
    let show = |failure| {
        let mut problem = report(world, &failure).severity(Severity::Info).0;
        problem.fix = None;
        problem
    };
    earlier.filter(|failure| failure.of_cluster.is_some()).map(show).collect()
}

/// The failure of the cluster's last operation, if it is still a problem.
fn standing(world: &World) -> Option<&ClusterFailure> {
    let watch = world.cluster.if_granted().ok()??;
    // Groups that are growing are not short because of a message of unknown age.
    let is_growing = |group| scaling::is_launching(world, group);
    watch
        .failure
        .as_ref()
        .filter(|it| !it.is_presumed || !watch.cluster.short_groups().all(is_growing))
}

/// Someone who asks once may be asking about it. The daemon has only stored it as an event.
fn leftover(world: &World) -> Option<&ClusterFailure> {
    let is_wanted = world.site.is_one_pass && standing(world).is_none();
    world.cluster.last()?.leftover.as_ref().filter(|_| is_wanted)
}

/// The failure that is to be explained, whether it stands or not.
fn in_question(world: &World) -> Option<&ClusterFailure> {
    standing(world).or_else(|| leftover(world))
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
    let (instances, groups) = (failure.instances().count(), failure.groups());
    let is_launch =
        failure.members.iter().any(|member| member.topic.is_none_or(Topic::brings_instances_up));
    Some(match failure.wanted() {
        [Group { name, current, target, .. }] => {
            format!("{name} could not grow from {current} to {target}")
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
