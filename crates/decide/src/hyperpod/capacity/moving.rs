//! Which other zone to try, and how to get there.

use std::cmp::Reverse;

use headwarden_model::hyperpod::{Candidate, Capacity, Scripts, Subnet, Survey, VpcConfig};
use headwarden_model::{Advice, ZoneId};
use serde::Serialize;

use super::Need;
use crate::hyperpod::network::{Reach, reach};
use crate::words::{count, list};

/// The zones that offer the type, apart from the one that the group is known to be in. The best is first.
pub fn candidates(need: &Need, survey: &Survey, capacity: &Capacity) -> Vec<Candidate> {
    let own = need.cluster.vpc_of(need.group).into_iter().flat_map(|vpc| &vpc.subnets);
    let vpc = own.filter_map(|id| survey.subnet(id)).map(|subnet| &subnet.vpc).next();
    let is_usable = |subnet: &Subnet| {
        subnet.is_available
            && subnet.free_addresses >= need.addresses(survey)
            && !matches!(reach(survey, subnet), Some(Reach::Nothing { .. }))
    };
    let candidate = |zone: &ZoneId| {
        let subnets = survey.subnets.iter().flatten();
        let mut there: Vec<_> =
            subnets.filter(|it| it.zone == *zone && Some(&it.vpc) == vpc).collect();
        there.sort_by_key(|subnet| (Reverse(subnet.free_addresses), &subnet.id));
        let (usable, unusable) = there.into_iter().cloned().partition(is_usable);
        Candidate { zone: zone.clone(), usable, unusable }
    };
    let here = need.zones(survey);
    let lookups =
        || need.types_that_move().filter_map(|it| survey.offerings.get(it)?.as_ref().ok());
    let has_the_rest = |zone| lookups().all(|other| other.is_offered_in(zone));
    let others = capacity
        .zones
        .iter()
        .filter(|zone| zone.offered && here != [zone.id.clone()] && has_the_rest(&zone.id));
    let mut ranked: Vec<_> = others.map(|zone| candidate(&zone.id)).collect();
    ranked.sort_by_key(|it| Reverse((it.free_addresses(), it.usable.len())));
    ranked
}

pub(super) fn advice(
    need: &Need,
    survey: &Survey,
    capacity: &Capacity,
    here: &[ZoneId],
) -> Vec<Advice> {
    let ranked = candidates(need, survey, capacity);
    let Some(best) = ranked.first() else {
        let what = if need.why_recreate().is_some() { "all of the cluster's types" } else { "it" };
        let text = format!("No other zone of {} offers {what}.", capacity.region);
        return capacity
            .zones
            .iter()
            .any(|zone| zone.offered)
            .then(|| Advice::say(text))
            .into_iter()
            .collect();
    };
    let vpc = need.cluster.vpc_of(need.group);
    let describe = |it: &Candidate| {
        let label = capacity.label(&it.zone);
        match (it.usable.first(), it.unusable.len()) {
            _ if vpc.is_none() || survey.subnets.is_err() => label,
            (Some(subnet), _) => {
                format!("{label} with {} free addresses in {}", subnet.free_addresses, subnet.id)
            }
            (None, 0) => format!("{label} with no subnet yet"),
            (None, n) => {
                format!("{label} with {} too small or cut off from S3", count(n, "subnet"))
            }
        }
    };
    let mut advice = vec![Advice::say(format!(
        "Other zones to try, the best first: {}. Offered does not mean free.",
        ranked.iter().map(describe).collect::<Vec<_>>().join("; ")
    ))];

    let subnet = best.usable.first().map(|subnet| subnet.id.clone());
    let place = subnet.as_ref().map_or_else(
        || {
            format!(
                "a private subnet in {} with {} free addresses",
                capacity.label(&best.zone),
                need.addresses(survey)
            )
        },
        ToString::to_string,
    );
    let hindrance = need.why_recreate();
    match vpc.filter(|_| hindrance.is_none()) {
        Some(vpc) => {
            let subnets = vec![subnet.unwrap_or_else(|| format!("SUBNET-IN-{}", best.zone).into())];
            let roles = match need.group.setup.node_type.is_none() && !need.cluster.setup.is_eks {
                true => ", and its name to worker_groups in provisioning_parameters.json",
                false => "",
            };
            advice.push(Advice {
                snippet: new_group(need, &best.zone, VpcConfig { subnets, ..vpc.clone() }),
                ..Advice::say(format!(
                    "A group's zone cannot be changed. To use {place}, add this group to the others in your update-cluster file{roles}:"
                ))
            });
            advice.push(Advice::say(format!(
                "EFA does not cross zones, so no job can span it and the nodes in {}. FSx in another zone is slower, and that traffic is charged for.",
                if here.is_empty() { "another".to_owned() } else { list(here) }
            )));
        }
        None => advice.push(Advice::say(format!(
            "The cluster must be recreated, since {}: use {place} as the only subnet of its VpcConfig. \
             Keep every group and FSx in that zone, since EFA does not cross zones and FSx is slower and charged for across them.",
            hindrance.unwrap_or_default()
        ))),
    }
    advice
}

/// An entry of UpdateCluster's `InstanceGroups`.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct NewGroup<'a> {
    instance_group_name: String,
    instance_type: String,
    instance_count: u32,
    override_vpc_config: VpcConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    life_cycle_config: Option<&'a Scripts>,
    execution_role: &'a str,
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

fn new_group(need: &Need, zone: &ZoneId, vpc: VpcConfig) -> Option<String> {
    const LONGEST_NAME: usize = 63;
    let (old, setup) = (need.group.name.as_ref(), &need.group.setup);
    let suffix = zone.as_ref().rsplit('-').next().unwrap_or_default();
    let stem = &old[..old.floor_char_boundary(LONGEST_NAME - 1 - suffix.len())];
    let mut rest = setup.rest.clone();
    if setup.node_type.as_ref().is_some_and(|role| role == "Controller") {
        rest.insert("SlurmConfig".to_owned(), serde_json::json!({ "NodeType": "Compute" }));
    }
    let group = NewGroup {
        instance_group_name: format!("{stem}-{suffix}"),
        instance_type: format!("ml.{}", need.instance_type),
        instance_count: need.size(),
        override_vpc_config: vpc,
        life_cycle_config: setup.scripts.as_ref(),
        execution_role: setup.role.as_deref().unwrap_or("ROLE-ARN"),
        rest,
    };
    serde_json::to_string_pretty(&group).ok()
}
