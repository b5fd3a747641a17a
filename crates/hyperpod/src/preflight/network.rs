//! Whether the groups can launch in their subnets, reach S3 and talk to each other.

use std::collections::BTreeMap;

use headwarden_decide::hyperpod::capacity::is_elsewhere;
use headwarden_decide::hyperpod::network::{Reach, addresses_each, reach};
use headwarden_decide::words::list;
use headwarden_model::hyperpod::{Capacity, Flaw, Group, SecurityGroup, Subnet, Survey, VpcConfig};
use headwarden_model::{Advice, Cause, FaultKind, SecurityGroupId, SubnetId, ZoneId};

use super::Change;

/// `security_groups` is `None` if they could not be read.
pub fn flaws(
    change: &Change,
    survey: &Survey,
    security_groups: Option<&[SecurityGroup]>,
) -> Vec<Flaw> {
    let mut found = Vec::new();
    let mut demand = BTreeMap::<Vec<&SubnetId>, (u32, Vec<&Subnet>)>::new();
    for group in change.growing() {
        let subnets = subnets(change, survey, group);
        found.extend(offering(survey, group, &subnets));
        found.extend(plan(change, survey, group, &subnets));
        if group.setup.scripts.is_some() {
            found.extend(subnets.iter().filter_map(|subnet| route(survey, subnet, &subnets)));
        }
        if let Some(vpc) = change.vpc_of(group) {
            found.extend(existence(vpc, survey, security_groups));
            found.extend(
                security_groups.into_iter().flat_map(|all| firewall(survey, group, vpc, all)),
            );
        }

        let each = group
            .types()
            .map(|it| addresses_each(survey, it, group.setup.is_efa_only, change.is_eks()));
        let ids = subnets.iter().map(|subnet| &subnet.id).collect();
        let (needed, _) = demand.entry(ids).or_insert((0, subnets));
        *needed =
            needed.saturating_add(change.growth(group).saturating_mul(each.min().unwrap_or(1)));
    }
    found.extend(demand.values().filter_map(|(needed, subnets)| addresses(*needed, subnets)));

    // Groups share subnets and security groups, and so their flaws.
    let mut distinct = Vec::new();
    for flaw in found {
        if !distinct.contains(&flaw) {
            distinct.push(flaw);
        }
    }
    distinct
}

/// Those that HyperPod may pick for the group. A cluster that runs has picked its zone.
fn subnets<'a>(change: &Change, survey: &'a Survey, group: &Group) -> Vec<&'a Subnet> {
    let zone = survey.placements.get(&group.name).and_then(|zone| zone.as_ref().ok());
    let ids = change.vpc_of(group).into_iter().flat_map(|vpc| &vpc.subnets);
    ids.filter_map(|id| survey.subnet(id))
        .filter(|it| zone.is_none_or(|zone| it.zone == *zone))
        .collect()
}

fn network_flaw(rule: &'static str, summary: String, advice: impl Into<String>) -> Flaw {
    Flaw::fatal(Cause::AwsNetwork, rule, summary, advice)
}

fn existence(
    vpc: &VpcConfig,
    survey: &Survey,
    security_groups: Option<&[SecurityGroup]>,
) -> Vec<Flaw> {
    let find_group = |id: &SecurityGroupId| security_groups?.iter().find(|it| it.id == *id);
    let no_subnets =
        vpc.subnets.iter().filter(|id| survey.subnets.is_ok() && survey.subnet(id).is_none());
    let no_groups = vpc
        .security_group_ids
        .iter()
        .filter(|id| security_groups.is_some() && find_group(id).is_none());
    let absent = no_subnets
        .map(|id| ("subnet", id.as_ref()))
        .chain(no_groups.map(|id| ("security group", id.as_ref())));
    let flaw = |summary, advice| network_flaw("vpc-misconfigured", summary, advice);
    let mut flaws: Vec<_> = absent
        .map(|(kind, id)| {
            flaw(
                format!("there is no {kind} {id:?} in this account and region"),
                "Check the id, --region and --profile.",
            )
        })
        .collect();

    let of_subnets = vpc.subnets.iter().filter_map(|id| Some(&survey.subnet(id)?.vpc));
    let of_groups = vpc.security_group_ids.iter().filter_map(|id| Some(&find_group(id)?.vpc));
    let vpcs: std::collections::BTreeSet<_> = of_subnets.chain(of_groups).collect();
    if vpcs.len() > 1 {
        flaws.push(flaw(
            format!("the subnets and security groups are spread over {}", list(vpcs)),
            "They must all be in one VPC.",
        ));
    }
    if vpc.subnets.is_empty() || vpc.security_group_ids.is_empty() {
        flaws.push(flaw(
            "a VpcConfig has no subnet or no security group".to_owned(),
            "It needs one of each.",
        ));
    }
    flaws
}

fn offering(survey: &Survey, group: &Group, subnets: &[&Subnet]) -> Option<Flaw> {
    let mut lookups = Vec::<&Capacity>::new();
    for instance_type in group.types() {
        match survey.offerings.get(instance_type)? {
            Ok(capacity) => lookups.push(capacity),
            Err(fault) if fault.kind == FaultKind::Missing => {
                let summary =
                    format!("{} asks for ml.{instance_type}, which is no known type", group.name);
                return Some(Flaw::fatal(
                    Cause::AwsCapacity,
                    "type-unknown",
                    summary,
                    "Check its spelling.",
                ));
            }
            Err(_) => return None,
        }
    }
    // A flexible group needs only one of its types.
    let has_it = |zone: &ZoneId| lookups.iter().any(|capacity| capacity.is_offered_in(zone));
    let first = lookups.first()?;
    let types = list(group.types());
    let flaw = |summary, advice: String| {
        Flaw::fatal(Cause::AwsCapacity, "type-not-offered", summary, advice)
    };
    let good: Vec<_> =
        first.zones.iter().map(|zone| &zone.id).filter(|zone| has_it(zone)).collect();
    if good.is_empty() {
        let summary = format!(
            "{types}, which {} asks for, is offered in no zone of {}",
            group.name, first.region
        );
        return Some(flaw(summary, "Choose another type or region.".to_owned()));
    }

    let bad: Vec<_> = subnets.iter().filter(|subnet| !has_it(&subnet.zone)).collect();
    let vpc = &bad.first()?.vpc;
    let places = list(
        bad.iter()
            .map(|subnet| format!("{}, the zone of {}", first.label(&subnet.zone), subnet.id)),
    );
    let is_better = |it: &&Subnet| {
        it.vpc == *vpc
            && it.is_available
            && has_it(&it.zone)
            && !matches!(reach(survey, it), Some(Reach::Nothing { .. }))
    };
    let roomiest =
        survey.subnets.iter().flatten().filter(is_better).max_by_key(|it| it.free_addresses);
    let example =
        roomiest.map(|it| format!(", such as {} in {}", it.id, it.zone)).unwrap_or_default();
    let is_certain = bad.len() == subnets.len();
    let advice = format!(
        "{}Use a subnet in {}{example}. Offered does not mean free.",
        if is_certain { "" } else { "HyperPod picks one of the subnets, and may pick that one. " },
        good.iter().map(|zone| first.label(zone)).collect::<Vec<_>>().join(" or "),
    );
    Some(
        flaw(format!("{types}, which {} asks for, is not offered in {places}", group.name), advice)
            .fatal_if(is_certain),
    )
}

fn plan(change: &Change, survey: &Survey, group: &Group, subnets: &[&Subnet]) -> Option<Flaw> {
    let zones: Vec<_> = subnets.iter().map(|subnet| subnet.zone.clone()).collect();
    let (what, is_fatal) = match survey.plans.get(group.setup.training_plan.as_ref()?)? {
        Err(fault) if fault.kind == FaultKind::Missing => {
            ("does not exist in this account and region".to_owned(), true)
        }
        Err(_) => return None,
        Ok(plan) if ["Expired", "Failed"].contains(&plan.status.as_str()) => {
            (format!("is {}", plan.status), true)
        }
        Ok(plan)
            if !plan.targets.is_empty()
                && plan.targets.iter().all(|it| it != "hyperpod-cluster") =>
        {
            (format!("is only for {}", list(&plan.targets)), true)
        }
        Ok(plan) if is_elsewhere(plan, &zones) => {
            (format!("is in {}, and its subnet in {}", list(&plan.zones), list(&zones)), true)
        }
        Ok(plan)
            if !plan.instance_types.is_empty()
                && group.types().all(|it| !plan.instance_types.contains(it)) =>
        {
            (format!("is for {}", list(&plan.instance_types)), true)
        }
        Ok(plan) if plan.status != "Active" => {
            (format!("is {}, so no instance comes before it starts", plan.status), false)
        }
        Ok(plan) => {
            let unused = plan.unused.filter(|unused| *unused < change.growth(group))?;
            (
                format!("has {unused} instances unused, and {} are needed", change.growth(group)),
                true,
            )
        }
    };
    let summary = format!("the training plan of {} {what}", group.name);
    let advice = "A plan is bound to its type, zone, size and dates. Make the group fit it.";
    Some(Flaw::fatal(Cause::AwsCapacity, "plan-does-not-fit", summary, advice).fatal_if(is_fatal))
}

fn addresses(needed: u32, subnets: &[&Subnet]) -> Option<Flaw> {
    let small: Vec<_> = subnets.iter().filter(|subnet| subnet.free_addresses < needed).collect();
    let sizes = list(small.iter().map(|it| format!("{} has {} free", it.id, it.free_addresses)));
    let summary = format!("the new instances need {needed} addresses, and {sizes}");
    let advice = "An instance takes one for each network card, 32 on a p5. A subnet cannot be resized, so use a larger one.";
    (!small.is_empty()).then(|| {
        network_flaw("subnet-full", summary, advice).fatal_if(small.len() == subnets.len())
    })
}

fn route(survey: &Survey, subnet: &Subnet, choices: &[&Subnet]) -> Option<Flaw> {
    let id = &subnet.id;
    match reach(survey, subnet)? {
        Reach::Internet => None,
        Reach::OnlyS3 => {
            let summary = format!("{id} reaches S3 and not the internet");
            let advice =
                "The stock lifecycle scripts download packages, and need a NAT gateway for that.";
            Some(network_flaw("no-route-to-internet", summary, advice).fatal_if(false))
        }
        Reach::Nothing { is_public } => {
            let summary = format!("{id} has no route to S3, where the lifecycle scripts are");
            let public = "It is a public subnet, and HyperPod's instances get no public address, so use a private one. ";
            let advice = format!(
                "{}Add a gateway endpoint for S3, or a NAT gateway, to its route table.",
                if is_public { public } else { "" }
            );
            let is_cut_off =
                |it: &&Subnet| matches!(reach(survey, it), Some(Reach::Nothing { .. }));
            Some(
                Flaw::fatal(Cause::StorageS3, "no-route-to-s3", summary, advice)
                    .fatal_if(choices.iter().all(is_cut_off)),
            )
        }
    }
}

fn firewall(survey: &Survey, group: &Group, vpc: &VpcConfig, all: &[SecurityGroup]) -> Vec<Flaw> {
    let ids = &vpc.security_group_ids;
    let attached: Vec<_> = all.iter().filter(|it| ids.contains(&it.id)).collect();
    // One that does not exist has been reported, and might have had the rules.
    let Some(first) =
        attached.first().filter(|_| ids.iter().all(|id| attached.iter().any(|it| it.id == *id)))
    else {
        return Vec::new();
    };
    let mut flaws = Vec::new();
    let has_efa =
        |it: &&_| matches!(survey.adapters.get(*it), Some(Ok(Some(adapters))) if adapters.has_efa);
    if let Some(instance_type) = group.types().find(has_efa) {
        let lets_in = attached.iter().flat_map(|it| &it.all_from).any(|peer| ids.contains(peer));
        let lets_out = attached.iter().flat_map(|it| &it.all_to).any(|peer| ids.contains(peer));
        for (is_open, way, direction) in
            [(lets_in, "in from", "ingress"), (lets_out, "out to", "egress")]
        {
            let id = &first.id;
            let summary = format!(
                "{id} does not let all traffic {way} itself, which the EFA of {instance_type} needs"
            );
            let advice = Advice::run(
                "A rule for 0.0.0.0/0 does not cover EFA. The rule must name the security group.",
                format!(
                    "aws ec2 authorize-security-group-{direction} --group-id {id} --ip-permissions 'IpProtocol=-1,UserIdGroupPairs=[{{GroupId={id}}}]'"
                ),
            );
            flaws.extend(
                (!is_open)
                    .then(|| Flaw { advice, ..network_flaw("efa-rule-missing", summary, "") }),
            );
        }
    }
    if group.setup.scripts.is_some() && !attached.iter().any(|it| it.lets_https_out) {
        let summary =
            format!("{} lets no HTTPS out to any address, so S3 cannot be reached", list(ids));
        // An interface endpoint can be allowed by its security group instead.
        let has_interface =
            survey.s3_endpoints.iter().flatten().any(|it| it.route_tables.is_none());
        flaws.push(
            Flaw::fatal(
                Cause::StorageS3,
                "https-blocked",
                summary,
                "Allow port 443 to S3's prefix list, or to 0.0.0.0/0.",
            )
            .fatal_if(!has_interface),
        );
    }
    flaws
}
