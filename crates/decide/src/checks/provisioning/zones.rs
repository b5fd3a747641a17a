//! Which groups a capacity failure is about, and the advice for them.

use std::collections::BTreeSet;

use headwarden_model::{
    Advice, Cause, ClusterStatus, Errand, Group, InstanceType, Runbook, Standing, Survey, World,
};

use super::failure::{Failure, failures};
use super::{Report, When};
use crate::capacity::{self, Need, counsel};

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
    let mut errand = capacity::errand(&needs, world.fleet.last());
    errand.types.extend(types_wanted(world));
    errand
}

fn named_types(failure: &Failure) -> BTreeSet<InstanceType> {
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
fn types(world: &World, failure: &Failure) -> BTreeSet<InstanceType> {
    let named = named_types(failure);
    if !named.is_empty() {
        return named;
    }
    let of_groups = needs(world, failure).into_iter().map(|need| need.instance_type.clone());
    let instances = failure.instances().filter_map(|id| world.fleet.last()?.instances.get(id));
    of_groups.chain(instances.filter_map(|instance| instance.instance_type.clone())).collect()
}

/// The groups that the failure may be about. A message seldom names one.
fn needs<'a>(world: &'a World, failure: &Failure<'a>) -> Vec<Need<'a>> {
    let Some((watch, reference)) = world.cluster.last().zip(world.hyperpod()) else {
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
            activity: world.activity.last(),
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

pub(super) fn advise(world: &World, failure: &Failure, mut report: Report) -> Report {
    let (mut needs, unread) = (needs(world, failure), Survey::default());
    let survey = world.survey.fresh().unwrap_or(&unread);
    // A type that the zone lacks has certainly failed. Otherwise it is the scarce kind that runs out.
    let is_certain = |need: &Need| counsel(need, survey).standing == Standing::NotOffered;
    let is_scarce = |need: &Need| need.instance_type.is_accelerated();
    for is_it in [&is_certain as &dyn Fn(&Need) -> bool, &is_scarce] {
        if needs.iter().any(is_it) {
            needs.retain(is_it);
            break;
        }
    }

    let is_plain = matches!(needs[..], [need] if need.has_failed || is_certain(&need));
    if !is_plain && named_types(failure).is_empty() {
        let command = format!("headwarden capacity TYPE --cluster {}", world.whole_cluster().id);
        report = report.try_this(
            "SageMaker does not say which type it could not get. Ask about the one that you meant.",
            command,
        );
    }
    for need in &needs {
        let counsel = counsel(&Need { has_failed: is_plain, ..*need }, survey);
        if is_plain && counsel.standing != Standing::Unknown {
            report.0.advice.clear();
        }
        if let Some(summary) = counsel.summary.filter(|_| is_plain) {
            report.0.summary = summary;
        }
        report = report.advise(counsel.advice);
    }
    if !needs.is_empty() && needs.iter().all(Need::is_reserved) {
        return report;
    }
    let types = match needs.is_empty() {
        true => types(world, failure),
        false => needs.iter().map(|need| need.instance_type.clone()).collect(),
    };
    types.iter().fold(report, |report, it| with_lookup(world, report, it, needs.is_empty()))
}

fn with_lookup(
    world: &World,
    report: Report,
    instance_type: &InstanceType,
    is_groupless: bool,
) -> Report {
    let report = report.fixed_by(Runbook::SuggestZones.with("type", instance_type));
    let command =
        format!("headwarden capacity {instance_type} --cluster {}", world.whole_cluster().id);
    let sight = &world.survey.sight;
    match world.survey.fresh().ok().and_then(|survey| survey.offerings.get(instance_type)) {
        Some(Ok(capacity)) if is_groupless => report.advise(capacity::overview(capacity)),
        Some(_) => report,
        None => match sight.fault().filter(|_| !sight.is_off()) {
            Some(fault) => report.try_this(format!("No zones to suggest: {fault}."), command),
            None => report.try_this("See where it is offered.", command),
        },
    }
}

pub(super) fn advise_on_quota(world: &World, failure: &Failure, report: Report) -> Report {
    let region = world.hyperpod().map(|cluster| &cluster.region);
    let look_up = |instance_type| {
        let query = format!("Quotas[?QuotaName=='ml.{instance_type} for cluster usage']");
        let command = format!(
            "aws service-quotas list-service-quotas --service-code sagemaker --region {} --query \"{query}\"",
            region?
        );
        Some(Advice::run("See the limit, and the code with which to ask for more.", command))
    };
    report.advise(named_types(failure).into_iter().filter_map(look_up))
}
