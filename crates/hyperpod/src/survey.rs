use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::join;
use headwarden_decide::activity::{RETENTION, note_placement};
use headwarden_decide::capacity::{Need, counsel, errand, offered_where, overview};
use headwarden_model::{
    Activity, Advice, Capacity, Cloud, ClusterRef, Errand, Fault, Fleet, Group, GroupOutlook,
    InstanceType, Survey, VpcId,
};
use jiff::Timestamp;

/// Looks up everything that an errand asks for, side by side.
pub async fn survey(
    cloud: &dyn Cloud,
    region: &str,
    cluster: Option<&ClusterRef>,
    errand: &Errand,
) -> Survey {
    let place = async |(group, instance)| {
        let zone = cloud.zone_of(cluster?, instance).await.transpose()?;
        Some((Clone::clone(group), zone))
    };
    let (offerings, adapters, mut plans, placements, network) = join!(
        each(&errand.types, |it| cloud.capacity(region, it)),
        each(&errand.types, |it| cloud.adapters(region, it)),
        each(&errand.plans, |arn| cloud.training_plan(region, arn)),
        join_all(errand.witnesses.iter().map(place)),
        network(cloud, region, errand),
    );
    let zones = offerings.values().flatten().next().map_or(&[][..], |capacity| &capacity.zones);
    for plan in plans.values_mut().flatten().filter(|plan| plan.zones.is_empty()) {
        let named = zones
            .iter()
            .filter(|zone| zone.name.as_ref().is_some_and(|name| plan.zone_names.contains(name)));
        plan.zones = named.map(|zone| zone.id.clone()).collect();
    }
    let placements = placements.into_iter().flatten().collect();
    Survey { offerings, adapters, plans, placements, ..network }
}

async fn each<'a, K: Clone + Ord, F: Future>(
    keys: &'a BTreeSet<K>,
    look_up: impl Fn(&'a K) -> F,
) -> BTreeMap<K, F::Output> {
    keys.iter().cloned().zip(join_all(keys.iter().map(look_up)).await).collect()
}

async fn network(cloud: &dyn Cloud, region: &str, errand: &Errand) -> Survey {
    let ids = Vec::from_iter(errand.subnets.iter().cloned());
    // A filter with no values would match everything.
    let named = if ids.is_empty() { Ok(Vec::new()) } else { cloud.subnets(region, &ids).await };
    let vpcs: BTreeSet<&VpcId> = named.iter().flatten().map(|subnet| &subnet.vpc).collect();
    let vpcs = Vec::from_iter(vpcs.into_iter().cloned());
    if vpcs.is_empty() {
        return Survey { subnets: named, ..Survey::default() };
    }
    let (subnets, route_tables, s3_endpoints) = join!(
        cloud.subnets_in(region, &vpcs),
        cloud.route_tables(region, &vpcs),
        cloud.s3_endpoints(region, &vpcs),
    );
    Survey { subnets, route_tables, s3_endpoints, ..Survey::default() }
}

/// Where a type is offered, and what that means for a cluster's groups.
pub struct Outlook {
    pub capacity: Capacity,
    pub groups: Vec<GroupOutlook>,
    pub advice: Vec<Advice>,
}

/// `wanted` has groups as they were before a rollback. If the cluster cannot be read, the zones
/// alone are the answer.
pub async fn outlook(
    cloud: &dyn Cloud,
    region: &str,
    reference: Option<&ClusterRef>,
    instance_type: &InstanceType,
    wanted: &[Group],
) -> Result<Outlook, Fault> {
    let described = match reference {
        Some(it) => Some(join!(cloud.cluster(region, &it.name), cloud.instances(it, false))),
        None => None,
    };
    let Some((Ok((described, mut cluster)), instances)) = described else {
        let capacity = cloud.capacity(region, instance_type).await?;
        let mut advice = overview(&capacity);
        advice.extend(
            described.and_then(|(cluster, _)| cluster.err()).as_ref().map(Advice::left_out),
        );
        return Ok(Outlook { capacity, groups: Vec::new(), advice });
    };

    let fleet = Fleet::of(instances.unwrap_or_default());
    for group in &mut cluster.groups {
        group.target = wanted
            .iter()
            .filter(|old| old.name == group.name)
            .fold(group.target, |most, old| most.max(old.target));
    }
    let activity = if cluster.setup.is_continuous {
        placement(cloud, &described).await
    } else {
        Ok(Activity::default())
    };
    let needs = Need::of_type(region, &cluster, instance_type, activity.as_ref().ok());
    let mut errand = errand(&needs, Some(&fleet));
    errand.types.insert(instance_type.clone());
    let survey = survey(cloud, region, reference, &errand).await;
    let capacity = survey.offerings[instance_type].clone()?;

    let (mut groups, mut advice) = (Vec::new(), offered_where(&capacity));
    for need in &needs {
        let counsel = counsel(need, &survey);
        groups.push(need.outlook(&survey, &capacity, counsel.standing));
        let summary =
            counsel.summary.map(|it| Advice::say(format!("For {}, {it}.", need.group.name)));
        for new in summary.into_iter().chain(counsel.advice) {
            if !advice.contains(&new) {
                advice.push(new);
            }
        }
    }
    advice.extend(activity.as_ref().err().map(Advice::left_out));
    Ok(Outlook { capacity, groups, advice })
}

/// Each launch names its subnet and its reservation, so the newest page of events will do.
async fn placement(cloud: &dyn Cloud, cluster: &ClusterRef) -> Result<Activity, Fault> {
    let events = cloud.cluster_events(cluster, Timestamp::now() - RETENTION, None).await?.items;
    let mut activity = Activity::default();
    events.iter().rev().for_each(|event| note_placement(&mut activity, event));
    Ok(activity)
}
