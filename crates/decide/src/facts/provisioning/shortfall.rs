//! Groups that have fewer instances than they should, when no failure says why.

use headwarden_model::hyperpod::{ClusterStatus, Group, GroupState};
use headwarden_model::world::{Blind, World};

use super::failure::Failure;
use crate::facts::launches::is_progressing;
use crate::facts::recoveries::in_flight;
use crate::words::list;

pub enum Shortfall<'a> {
    ClusterFailed,
    Patching(Vec<&'a Group>),
    Stalled(Vec<&'a Group>),
    Growing(Vec<&'a Group>),
    Degraded(Vec<&'a Group>),
}

impl Shortfall<'_> {
    /// Whether HyperPod is seeing to it.
    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Patching(_) | Self::Growing(_))
    }

    pub fn summary(&self) -> String {
        let size = |it: &&Group| format!("{} has {} of {}", it.name, it.current, it.target);
        let sizes = |groups: &[&Group]| list(groups.iter().map(size));
        match self {
            Self::ClusterFailed => {
                "the cluster's status is Failed, and SageMaker gives no reason".to_owned()
            }
            Self::Patching(groups) => format!("patching: {}", sizes(groups)),
            Self::Stalled(groups) => format!("scaling has stalled: {}", sizes(groups)),
            Self::Growing(groups) => format!("scaling up: {}", sizes(groups)),
            Self::Degraded(groups) => {
                let names = list(groups.iter().map(|group| &group.name));
                format!("SageMaker calls {names} degraded, and gives no reason")
            }
        }
    }
}

/// What these failures leave unexplained.
pub fn shortfall<'a>(
    world: &'a World,
    failures: &[Failure],
) -> Result<Option<Shortfall<'a>>, Blind> {
    if world.sagemaker.if_granted()?.is_none() {
        return Ok(None);
    }
    let watch = world.sagemaker.fresh()?;
    let (cluster, recovering) = (&watch.cluster, in_flight(world));
    let is_explained = |group: &Group| failures.iter().any(|failure| failure.concerns(&group.name));
    let unexplained = || cluster.groups.iter().filter(|group| !is_explained(group));
    let being_replaced =
        |group: &Group| recovering.iter().filter(|it| it.group == Some(&group.name)).count() as u32;

    let short: Vec<_> =
        unexplained().filter(|it| it.current + being_replaced(it) < it.target).collect();
    let stalled: Vec<_> =
        short.iter().copied().filter(|group| !is_progressing(world, watch, group)).collect();
    let unwell: Vec<_> = unexplained()
        .filter(|it| it.state == GroupState::Unwell && being_replaced(it) == 0)
        .collect();
    let has_a_reason = cluster.groups.iter().any(is_explained) || watch.failure.is_some();
    Ok(match cluster.status {
        ClusterStatus::Deleting => None,
        ClusterStatus::Failed if has_a_reason => None,
        ClusterStatus::Failed => Some(Shortfall::ClusterFailed),
        // Patching takes a group out in batches, for as long as it takes.
        _ if cluster.is_being_patched() && !short.is_empty() => Some(Shortfall::Patching(short)),
        _ if !stalled.is_empty() => Some(Shortfall::Stalled(stalled)),
        _ if !short.is_empty() => Some(Shortfall::Growing(short)),
        _ if !unwell.is_empty() => Some(Shortfall::Degraded(unwell)),
        _ => None,
    })
}
