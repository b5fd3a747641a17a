use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::{
    Blind, Cause, ClusterFailure, ClusterStatus, FailedAttempt, Finding, Fleet, GroupName,
    InstanceId, InstanceStatus, InstanceType, Lifecycle, Owner, Request, Runbook, Severity, World,
};
use jiff::SignedDuration;

use super::{CLEAR, Report, Verdict};
use crate::capacity;
use crate::words::count;

/// Launching and provisioning an instance takes 15 to 30 minutes.
const STALLED: SignedDuration = SignedDuration::from_mins(45);

/// One reason that provisioning failed, from however many sources.
struct Failure<'a> {
    finding: &'a Finding,
    instances: BTreeMap<&'a InstanceId, &'a GroupName>,
    /// Set if this is why the cluster's last operation failed.
    of_cluster: Option<&'a ClusterFailure>,
}

/// The cluster or its instances failed to provision: one problem for each root cause.
pub fn failed(world: &World) -> Result<Verdict, Blind> {
    match &failures(world)?[..] {
        [] => short(world),
        failures => Ok(failures.iter().map(|failure| report(world, failure)).collect()),
    }
}

/// The types that a capacity failure is about, for which zones should be looked up.
pub fn types_wanted(world: &World) -> BTreeSet<InstanceType> {
    failures(world).unwrap_or_default().iter().flat_map(|failure| types(world, failure)).collect()
}

fn failures(world: &World) -> Result<Vec<Failure<'_>>, Blind> {
    let of_cluster = world.cluster.if_granted()?.and_then(|watch| watch.failure.as_ref());
    let fleet = world.fleet.if_granted()?;
    let lifecycle = world.lifecycle.if_granted()?;

    // An instance's log says more than its status message, so it comes second and wins.
    let mut by_instance = BTreeMap::new();
    for (id, finding) in fleet.iter().flat_map(|fleet| &fleet.failures) {
        let instance = fleet.and_then(|fleet| fleet.instances.get(id));
        by_instance.extend(instance.map(|instance| (id, (&instance.group, finding))));
    }
    if let Some(lifecycle) = lifecycle {
        let standing = lifecycle
            .failed
            .iter()
            .filter(|(id, attempt)| stands(id, attempt, lifecycle, fleet, of_cluster));
        by_instance.extend(standing.map(|(id, attempt)| (id, (&attempt.group, &attempt.finding))));
    }

    let mut by_rule: BTreeMap<&str, Failure> = BTreeMap::new();
    let new = |finding| Failure { finding, instances: BTreeMap::new(), of_cluster: None };
    for (id, (group, finding)) in by_instance {
        by_rule.entry(&finding.rule).or_insert_with(|| new(finding)).instances.insert(id, group);
    }
    if let Some(ClusterFailure { finding, .. }) = of_cluster {
        by_rule.entry(&finding.rule).or_insert_with(|| new(finding)).of_cluster = of_cluster;
    }

    // "The scripts failed" is folded under the reason that they did, once a log has given one.
    let from_logs = |failure: &Failure| {
        lifecycle.is_some_and(|lifecycle| {
            failure.instances.keys().any(|id| lifecycle.failed.contains_key(*id))
        })
    };
    let (symptoms, mut causes): (Vec<_>, Vec<_>) =
        by_rule.into_values().partition(|failure| failure.finding.symptom);
    for symptom in symptoms {
        match causes
            .iter_mut()
            .filter(|cause| from_logs(cause))
            .max_by_key(|cause| cause.instances.len())
        {
            Some(cause) => {
                cause.instances.extend(symptom.instances);
                cause.of_cluster = cause.of_cluster.or(symptom.of_cluster);
            }
            None => causes.push(symptom),
        }
    }
    Ok(causes)
}

/// Whether a failed attempt still matters. Its stream outlives the instance.
fn stands(
    id: &InstanceId,
    attempt: &FailedAttempt,
    lifecycle: &Lifecycle,
    fleet: Option<&Fleet>,
    of_cluster: Option<&ClusterFailure>,
) -> bool {
    let group_recovered =
        lifecycle.last_success.get(&attempt.group).is_some_and(|at| *at > attempt.at);
    let failed_the_cluster = of_cluster
        .is_some_and(|failure| failure.finding.symptom && (!group_recovered || names(failure, id)));
    match fleet.map(|fleet| fleet.instances.get(id)) {
        Some(Some(instance)) => instance.status != InstanceStatus::Running || failed_the_cluster,
        Some(None) => failed_the_cluster,
        None => failed_the_cluster || !group_recovered,
    }
}

fn names(failure: &ClusterFailure, instance: &InstanceId) -> bool {
    failure.finding.evidence.reveal().contains(instance.as_ref())
}

fn report(world: &World, failure: &Failure) -> Report {
    let Failure { finding, instances, of_cluster } = failure;
    let wanted = of_cluster.map_or(&[][..], |failure| &failure.wanted);
    let what = match (wanted, instances.len()) {
        ([group], _) => {
            format!("{} could not grow from {} to {}", group.name, group.current, group.target)
        }
        (_, 0) => "the cluster's last operation failed".to_owned(),
        (_, n) => format!("{} failed to provision", count(n, "instance")),
    };
    let mut report =
        Report::of(finding, world.whole_cluster(), format!("{what}: {}", finding.summary))
            .evidence(of_cluster.map(|failure| &failure.finding.evidence));
    report.0.instances = instances.keys().map(|id| (*id).clone()).collect();

    if world.cluster.last().is_some_and(|watch| watch.cluster.status == ClusterStatus::Failed) {
        report = report.severity(Severity::Page);
    }
    let logged = instances
        .keys()
        .find(|id| world.lifecycle.last().is_some_and(|logs| logs.failed.contains_key(**id)));
    if let Some(id) = logged {
        report = report
            .try_this("Read the script's output.", format!("headwarden events --subject {id}"));
    }
    if finding.cause == Cause::AwsCapacity && wanted.iter().any(|group| group.has_training_plan) {
        return report.say("The group has a training plan, which is bound to one zone: check the subnet's zone and the plan's status, and do not move it.");
    }
    types(world, failure)
        .into_iter()
        .fold(report, |report, instance_type| with_zones(world, report, &instance_type))
}

fn with_zones(world: &World, report: Report, instance_type: &InstanceType) -> Report {
    let command = format!("headwarden capacity {instance_type}");
    let params = [("type".to_owned(), instance_type.to_string())].into();
    let report = report.fixed_by(Request { runbook: Runbook::SuggestZones, params });
    let lookup = world.offerings.last().and_then(|offerings| offerings.get(instance_type));
    match lookup.map(Result::as_ref).or(world
        .offerings
        .sight
        .fault()
        .filter(|_| !world.offerings.sight.is_off())
        .map(Err))
    {
        Some(Ok(capacity)) => capacity::advice(capacity).into_iter().fold(report, Report::say),
        Some(Err(fault)) => report.try_this(format!("No zones to suggest: {fault}."), command),
        None => report.try_this("See where it is offered.", command),
    }
}

/// The type that the message names; else those of the groups and instances that fell short.
fn types(world: &World, failure: &Failure) -> BTreeSet<InstanceType> {
    if failure.finding.cause != Cause::AwsCapacity {
        return BTreeSet::new();
    }
    let words = failure
        .finding
        .evidence
        .reveal()
        .split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c));
    let named: BTreeSet<_> = words
        .filter(|word| word.starts_with("ml."))
        .filter_map(|word| word.trim_end_matches('.').parse().ok())
        .collect();
    if !named.is_empty() {
        return named;
    }
    let groups = failure
        .of_cluster
        .iter()
        .flat_map(|failure| &failure.wanted)
        .map(|group| &group.instance_type);
    let instances =
        failure.instances.keys().filter_map(|id| world.fleet.last()?.instances.get(*id));
    groups.chain(instances.map(|instance| &instance.instance_type)).flatten().cloned().collect()
}

/// The cluster has fewer instances than it should, and no failure says why.
fn short(world: &World) -> Result<Verdict, Blind> {
    if world.cluster.if_granted()?.is_none() {
        return CLEAR;
    }
    let watch = world.cluster.fresh()?;
    let short: Vec<_> = watch.cluster.groups.iter().filter(|group| group.is_short()).collect();
    if short.is_empty() && watch.cluster.status != ClusterStatus::Failed {
        return CLEAR;
    }

    let sizes: Vec<_> =
        short.iter().map(|g| format!("{} has {} of {}", g.name, g.current, g.target)).collect();
    let report = |summary| {
        Report::new(Cause::HyperpodScaling, "below-target", world.whole_cluster(), summary)
    };
    if watch.cluster.status == ClusterStatus::Failed {
        let summary = "the cluster's status is Failed, and SageMaker gives no reason";
        Report::new(Cause::HyperpodProvisioning, "cluster-failed", world.whole_cluster(), summary)
            .severity(Severity::Page)
    } else if world.now.duration_since(watch.resized_at) < STALLED {
        report(format!("scaling up: {}", sizes.join(", ")))
            .severity(Severity::Info)
            .owner(Owner::Hyperpod)
    } else {
        report(format!("scaling has stalled: {}", sizes.join(", "))).try_this(
            "See what the new instances last did.",
            "headwarden events --source sagemaker-nodes",
        )
    }
    .alone()
}
