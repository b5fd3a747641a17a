use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_decide::hyperpod::cluster::follow;
use headwarden_model::hyperpod::{Cluster, ClusterWatch, Group};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Event, EventKind, Fault};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::error::store_fault;
use crate::sources::{Poller, Sources};

/// A plan's end changes only when somebody extends it.
const POLLS_BETWEEN_PLANS: u32 = 10;

pub struct Clusters {
    watch: Option<ClusterWatch>,
    /// By ARN, when each training plan was asked for, and its end.
    plans: BTreeMap<String, (Instant, Result<Option<Timestamp>, Fault>)>,
}

impl Clusters {
    pub fn new(watch: Option<ClusterWatch>) -> Self {
        Self { watch, plans: BTreeMap::new() }
    }

    /// Gives each group the end of its plan. One that cannot be read keeps what was last known.
    async fn date_plans(&mut self, sources: &Sources, cluster: &mut Cluster) -> Result<(), Fault> {
        let ((cloud, reference), mut outcome) = (sources.aws()?, Ok(()));
        let lifetime = self.interval(sources) * POLLS_BETWEEN_PLANS;
        self.plans.retain(|_, (at, _)| at.elapsed() < lifetime);
        for Group { name, setup, .. } in &mut cluster.groups {
            let Some(arn) = &setup.training_plan else { continue };
            if !self.plans.contains_key(arn) {
                let plan = cloud.training_plan(&reference.region, arn).await;
                self.plans.insert(arn.clone(), (Instant::now(), plan.map(|it| it.ends_at)));
            }
            setup.plan_ends_at = self.plans[arn].1.clone().unwrap_or_else(|fault| {
                outcome = Err(fault);
                self.watch.as_ref()?.cluster.group(name)?.setup.plan_ends_at
            });
        }
        outcome
    }
}

impl Poller for Clusters {
    type Value = ClusterWatch;
    const SOURCE: Source = Source::Sagemaker;
    const NEEDS: &[Source] = &[Source::Inventory, Source::Rules];

    fn slot(world: &mut World) -> &mut Observation<ClusterWatch> {
        &mut world.sagemaker
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().aws_poll
    }

    fn change_key(watch: &ClusterWatch) -> String {
        format!("{:?}", watch.cluster)
    }

    async fn poll(&mut self, sources: &Sources) -> Result<ClusterWatch, Fault> {
        let (cloud, reference) = sources.aws()?;
        let (_, mut cluster) = cloud.cluster(&reference.region, &reference.name).await?;
        let plan_fault = self.date_plans(sources, &mut cluster).await.err();
        let world = sources.world();
        let events = changes(self.watch.as_ref().map(|watch| &watch.cluster), &cluster, &world);
        let finding = cluster
            .failure_message
            .as_ref()
            .map(|message| sources.rules().status_message(message.reveal()));
        let watch =
            ClusterWatch { plan_fault, ..follow(self.watch.as_ref(), cluster, finding, world.now) };
        if self.watch.as_ref() != Some(&watch) {
            sources
                .recorder
                .record_up_to(&events, Self::SOURCE, &watch)
                .await
                .map_err(store_fault)?;
        }
        Ok(self.watch.insert(watch).clone())
    }
}

fn changes(before: Option<&Cluster>, now: &Cluster, world: &World) -> Vec<Event> {
    let event = |summary: String| {
        Event::new(
            EventKind::ClusterChanged,
            world.now,
            Source::Sagemaker,
            world.whole_cluster(),
            summary,
        )
    };
    let mut events = Vec::new();
    if before.is_none_or(|before| before.status != now.status) {
        events.push(event(format!("the cluster is {}", now.status)));
    }
    let size = |group: &Group| (group.current, group.target);
    let is_resized = |group: &&Group| {
        before.is_some_and(|it| it.group(&group.name).map(size) != Some(size(group)))
    };
    for group in now.groups.iter().filter(is_resized) {
        events.push(event(format!(
            "{} has {} of {} instances",
            group.name, group.current, group.target
        )));
    }
    if now.failure_message.is_some()
        && before.is_none_or(|before| before.failure_message != now.failure_message)
    {
        events.push(
            event("the cluster has a FailureMessage".to_owned())
                .quoting(now.failure_message.clone()),
        );
    }
    events
}
