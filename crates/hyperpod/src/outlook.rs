use futures::join;
use headwarden_decide::hyperpod::activity::{RETENTION, note_placement};
use headwarden_decide::hyperpod::capacity::{Need, counsel, errand, offered_where, overview};
use headwarden_model::hyperpod::{
    Activity, Capacity, Cloud, ClusterRef, Fleet, Group, GroupOutlook, InstanceType,
};
use headwarden_model::{Advice, Fault};
use jiff::Timestamp;

use crate::survey;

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
