use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::join;
use headwarden_model::VpcId;
use headwarden_model::hyperpod::{Cloud, ClusterRef, Errand, Survey};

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
