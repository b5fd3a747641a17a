//! Which groups and instance types a capacity failure is about.

use std::collections::BTreeSet;

use headwarden_model::Cause;
use headwarden_model::hyperpod::{ClusterStatus, Errand, Group, InstanceType};
use headwarden_model::world::World;

use super::failure::{Failure, failures};
use super::suspects::When;
use crate::hyperpod::capacity::{self, Need};

fn of_capacity(world: &World) -> Vec<Failure<'_>> {
    let mut failures = failures(world, When::in_question(world));
    failures.retain(|failure| failure.finding.cause == Cause::AwsCapacity);
    failures
}

/// The types that the cluster has failed to get.
pub fn types_wanted(world: &World) -> BTreeSet<InstanceType> {
    of_capacity(world).iter().flat_map(|failure| types(world, failure)).collect()
}

/// What must be looked up to advise on them.
pub fn errand(world: &World) -> Errand {
    let needs: Vec<_> =
        of_capacity(world).iter().flat_map(|failure| needs(world, failure)).collect();
    let mut errand = capacity::errand(&needs, world.sagemaker_nodes.last());
    errand.types.extend(types_wanted(world));
    errand
}

pub fn named_types(failure: &Failure) -> BTreeSet<InstanceType> {
    let words = failure
        .finding
        .evidence
        .reveal()
        .split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c));
    words
        .filter(|word| word.starts_with("ml."))
        .filter_map(|word| word.trim_end_matches('.').parse().ok())
        .collect()
}

/// The types that the message names; else those of the groups and instances that fell short.
pub fn types(world: &World, failure: &Failure) -> BTreeSet<InstanceType> {
    let named = named_types(failure);
    if !named.is_empty() {
        return named;
    }
    let of_groups = needs(world, failure).into_iter().map(|need| need.instance_type.clone());
    let instances =
        failure.instances().filter_map(|id| world.sagemaker_nodes.last()?.instances.get(id));
    of_groups.chain(instances.filter_map(|instance| instance.instance_type.clone())).collect()
}

/// The groups that the failure may be about. A message seldom names one.
pub fn needs<'a>(world: &'a World, failure: &Failure<'a>) -> Vec<Need<'a>> {
    let Some((watch, reference)) = world.sagemaker.last().zip(world.hyperpod()) else {
        return Vec::new();
    };
    let (cluster, named) = (&watch.cluster, named_types(failure));
    let is_said_to_be_reserved = ["capacity AZ", "CapacityReservation"]
        .iter()
        .any(|it| failure.finding.evidence.reveal().contains(it));
    let as_wanted = |group: &'a Group| {
        failure.wanted().iter().find(|old| old.name == group.name).unwrap_or(group)
    };
    let needs_of = |groups: Vec<&'a Group>, has_failed| -> Vec<Need<'a>> {
        let each = groups
            .into_iter()
            .map(as_wanted)
            .flat_map(|group| group.types().map(move |it| (group, it)));
        let need = |(group, instance_type)| Need {
            region: &reference.region,
            cluster,
            group,
            instance_type,
            activity: world.cluster_events.last(),
            has_failed,
            is_said_to_be_reserved,
        };
        each.filter(|(_, it)| named.is_empty() || named.contains(it)).map(need).collect()
    };
    let (failed, short) =
        (failure.groups.iter().filter_map(|name| cluster.group(name)), failure.wanted().iter());
    // A group with no target is what is left of a new one that was rolled back.
    let emptied = cluster.groups.iter().filter(|group| group.target == 0);
    let was_never_up = cluster.status == ClusterStatus::Failed;
    let any = cluster.groups.iter().filter(|group| was_never_up || !group.is_controller());
    let leads = [
        (failed.collect(), true),
        (short.collect(), true),
        (emptied.collect(), true),
        (any.collect(), was_never_up || !named.is_empty()),
    ];
    let mut found = leads.into_iter().map(|(groups, has_failed)| needs_of(groups, has_failed));
    found.find(|needs| !needs.is_empty()).unwrap_or_default()
}
