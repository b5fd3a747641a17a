//! The advice for a capacity failure.

use headwarden_model::Advice;
use headwarden_model::hyperpod::{InstanceType, Standing, Survey};
use headwarden_model::run::Runbook;
use headwarden_model::world::World;

use super::Report;
use crate::facts::provisioning::failure::Failure;
use crate::facts::provisioning::needs::{named_types, needs, types};
use crate::hyperpod::capacity::{self, Need, counsel};

pub(super) fn advise(world: &World, failure: &Failure, mut report: Report) -> Report {
    let (mut needs, unread) = (needs(world, failure), Survey::default());
    let survey = world.offerings.fresh().unwrap_or(&unread);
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
    let status = &world.offerings.status;
    match world.offerings.fresh().ok().and_then(|survey| survey.offerings.get(instance_type)) {
        Some(Ok(capacity)) if is_groupless => report.advise(capacity::overview(capacity)),
        Some(_) => report,
        None => match status.fault().filter(|_| !status.is_off()) {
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
