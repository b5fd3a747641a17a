//! What to do when an instance type cannot be had. Nothing here claims that any is free, since
//! no API tells.

mod moving;
mod need;

use headwarden_model::hyperpod::{Capacity, Standing, Survey, TrainingPlan};
use headwarden_model::{Advice, ZoneId};

pub use need::{Need, errand};

use crate::words::list;

/// Where a group stands, in a few words and at length.
#[derive(Debug)]
pub struct Counsel {
    pub standing: Standing,
    /// Set where the zone is known, and says more than "no capacity".
    pub summary: Option<String>,
    pub advice: Vec<Advice>,
}

/// Where a type is offered, for someone with no cluster in mind.
pub fn overview(capacity: &Capacity) -> Vec<Advice> {
    let mut advice = offered_where(capacity);
    if capacity.zones.iter().any(|zone| zone.offered) {
        advice.extend([
            "Offered does not mean free: try again later, or try another of those zones.",
            "Moving takes a new instance group with OverrideVpcConfig, and EFA does not cross zones.",
        ].map(Advice::say));
    }
    advice
}

pub fn offered_where(capacity: &Capacity) -> Vec<Advice> {
    let Capacity { instance_type, region, zones } = capacity;
    let those = |offered| {
        list(
            zones
                .iter()
                .filter(|zone| zone.offered == offered)
                .map(|zone| capacity.label(&zone.id)),
        )
    };
    match (those(true), those(false)) {
        (offered, _) if offered.is_empty() => vec![Advice::say(format!(
            "{instance_type} is offered in no zone of {region}. Choose another type or region."
        ))],
        (offered, others) => {
            let never = (!others.is_empty()).then(|| {
                format!("It is not offered in {others}, so a subnet there can never launch it.")
            });
            let offered = format!("{instance_type} is offered in {offered}.");
            [offered].into_iter().chain(never).map(Advice::say).collect()
        }
    }
}

/// Joins a group's need with the zones, subnets and plans that the survey found.
pub fn counsel(need: &Need, survey: &Survey) -> Counsel {
    let capacity = survey.offerings.get(need.instance_type).and_then(|it| it.as_ref().ok());
    let zones = need.zones(survey);
    let mut counsel = match capacity {
        _ if need.is_reserved() => reserved(need, survey, capacity, &zones),
        Some(capacity) => on_demand(need, survey, capacity, &zones),
        None => Counsel { standing: Standing::Unknown, summary: None, advice: Vec::new() },
    };
    counsel.advice.extend(survey.faults().into_iter().map(Advice::left_out));
    counsel
}

fn on_demand(need: &Need, survey: &Survey, capacity: &Capacity, zones: &[ZoneId]) -> Counsel {
    let (instance_type, group) = (need.instance_type, &need.group.name);
    let (with, without): (Vec<_>, Vec<_>) =
        zones.iter().partition(|zone| capacity.is_offered_in(zone));
    let [with, without] =
        [with, without].map(|it| list(it.iter().map(|zone| capacity.label(zone))));
    let (standing, summary, text) = match (with.is_empty(), without.is_empty()) {
        (true, true) => (Standing::Unknown, None, format!("The zone of {group} is not known.")),
        (true, false) => (
            Standing::NotOffered,
            Some(format!("{instance_type} is not offered in {without}")),
            format!("{group} launches in {without}, which does not have {instance_type}, so trying again cannot help."),
        ),
        (false, true) if need.has_failed => (
            Standing::NoneFree,
            Some(format!("{instance_type} is offered in {with}, but there was none free")),
            "Try again later or with fewer instances, reserve some with a training plan, or try another zone.".to_owned(),
        ),
        (false, true) => (
            Standing::Offered,
            None,
            format!("{group} launches in {with}, which offers {instance_type}. No API tells whether any is free."),
        ),
        (false, false) => (
            Standing::Unknown,
            None,
            format!("HyperPod picks one of the subnets of {group}, and {instance_type} is offered in {with} but not offered in {without}."),
        ),
    };
    let mut advice = vec![Advice::say(text)];
    if capacity.zones.iter().all(|zone| !zone.offered) || zones.is_empty() {
        advice.splice(..0, offered_where(capacity));
    }
    if need.found_reservation() == Some(false) {
        advice.push(Advice::say("HyperPod found no reservation for it, and used the on-demand pool. If you have one, use a subnet in that zone and no other."));
    }
    advice.extend(moving::advice(need, survey, capacity, zones));
    Counsel { standing, summary, advice }
}

/// Reserved capacity is bound to one zone, so another zone is never the answer.
fn reserved(
    need: &Need,
    survey: &Survey,
    capacity: Option<&Capacity>,
    zones: &[ZoneId],
) -> Counsel {
    let (group, setup) = (&need.group.name, &need.group.setup);
    let label = |zones: &[ZoneId]| {
        list(zones.iter().map(|zone| capacity.map_or(zone.to_string(), |it| it.label(zone))))
    };
    let kind = if setup.training_plan.is_some() { "training plan" } else { "capacity reservation" };
    let here =
        if zones.is_empty() { String::new() } else { format!(" It launches in {}.", label(zones)) };
    let mut advice = vec![Advice::say(format!(
        "{group} has a {kind}, which is bound to one zone: check the zone and the {kind}, and do not move it to look for capacity.{here}"
    ))];

    let plan = setup.training_plan.as_ref().and_then(|arn| survey.plans.get(arn)?.as_ref().ok());
    let status = plan.map(|plan| plan.status.as_str()).or(setup.training_plan_status.as_deref());
    let summary = match (plan, status) {
        (_, Some(status)) if !status.eq_ignore_ascii_case("active") => {
            Some(format!("its training plan is {status}"))
        }
        (Some(plan), _) if is_elsewhere(plan, zones) => {
            advice.push(Advice::say(format!("It needs a subnet in {}. A group's subnets cannot be changed, so give the plan to a new group there.", label(&plan.zones))));
            Some(format!(
                "its training plan is in {}, and its subnet in {}",
                label(&plan.zones),
                label(zones)
            ))
        }
        (Some(TrainingPlan { unused: Some(unused), total: Some(total), .. }), _)
            if *unused < need.missing() =>
        {
            Some(format!("its training plan has {unused} of {total} instances unused"))
        }
        _ => None,
    };
    if let Some(name) = setup.training_plan.as_ref().and_then(|arn| arn.rsplit('/').next()) {
        advice.push(Advice::run(
            "See the plan's zone, dates and use.",
            format!(
                "aws sagemaker describe-training-plan --training-plan-name {name} --region {}",
                need.region
            ),
        ));
    }
    Counsel { standing: Standing::Reserved, summary, advice }
}

/// Whether none of `zones` is the plan's, as far as both are known.
pub fn is_elsewhere(plan: &TrainingPlan, zones: &[ZoneId]) -> bool {
    !plan.zones.is_empty()
        && !zones.is_empty()
        && zones.iter().all(|zone| !plan.zones.contains(zone))
}
