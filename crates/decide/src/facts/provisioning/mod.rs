//! Why the cluster, or some of its instances, failed to come up.
//!
//! Each source names suspects, which are gathered into one failure for each root cause.

pub(crate) mod failure;
pub mod needs;
pub mod sample;
pub(crate) mod shortfall;
pub(crate) mod suspects;

use headwarden_model::hyperpod::{Group, Topic};
use headwarden_model::world::{Blind, Source, World};

use self::failure::{Failure, failures};
use self::shortfall::shortfall;
use self::suspects::When;
use crate::words::{count, list};

/// The sources that can tell of a failure.
pub(crate) const SOURCES: [Source; 4] =
    [Source::Sagemaker, Source::SagemakerNodes, Source::ClusterEvents, Source::LifecycleLogs];

/// The failures that stand, once every source has had its first say.
pub(crate) fn standing_failures(world: &World) -> Result<Vec<Failure<'_>>, Blind> {
    let mut sources = SOURCES.into_iter().chain([Source::LifecycleStreams]);
    if sources.any(|source| world.status(source).is_awaited()) {
        return Err(Blind);
    }
    Ok(failures(world, When::Now))
}

/// Why a new instance may not come up, if anything says so.
pub(crate) fn obstacle(world: &World) -> Result<Option<String>, Blind> {
    let failures = standing_failures(world)?;
    if let Some(failure) = failures.first() {
        return Ok(Some(headline(failure, &failure.finding.summary)));
    }
    let shortfall = shortfall(world, &failures).ok().flatten();
    Ok(shortfall.filter(|it| !it.is_under_way()).map(|it| it.summary()))
}

/// What failed, and then `why`.
pub(crate) fn headline(failure: &Failure, why: &str) -> String {
    what_failed(failure).map_or_else(|| why.to_owned(), |what| format!("{what}: {why}"))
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
