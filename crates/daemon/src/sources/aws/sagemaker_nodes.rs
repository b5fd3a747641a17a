use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use headwarden_model::hyperpod::{Fleet, Instance, InstanceStatus};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Cause, Event, EventKind, Fault, InstanceId, SubjectKind};
use jiff::Timestamp;

use crate::error::store_fault;
use crate::sources::{Poller, Sources};

type Known = BTreeMap<InstanceId, Instance>;

pub struct Instances {
    known: Option<Known>,
    /// Paging is no snapshot, and an instance can drop out between retries: absent once is not gone.
    absent_once: BTreeSet<InstanceId>,
}

impl Instances {
    pub fn new(known: Option<Known>) -> Self {
        Self { known, absent_once: BTreeSet::new() }
    }
}

impl Poller for Instances {
    type Value = Fleet;
    const SOURCE: Source = Source::SagemakerNodes;
    const NEEDS: &[Source] = &[Source::Inventory, Source::Sagemaker];

    fn slot(world: &mut World) -> &mut Observation<Fleet> {
        &mut world.sagemaker_nodes
    }

    fn interval(&self, sources: &Sources) -> Duration {
        // The list takes a call for every 100 instances, and a change of the cluster wakes it early.
        sources.settings.get().aws_poll * 2
    }

    fn change_key(fleet: &Fleet) -> String {
        fleet.failures.keys().map(ToString::to_string).collect()
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Fleet, Fault> {
        let (cloud, cluster) = sources.aws()?;
        let is_continuous =
            sources.world().sagemaker.last().is_some_and(|it| it.cluster.setup.is_continuous);
        let mut instances = Fleet::of(cloud.instances(&cluster, is_continuous).await?).instances;
        let known = || self.known.iter().flatten();
        let absent: Known = known()
            .filter(|(id, _)| !instances.contains_key(*id) && !self.absent_once.contains(*id))
            .map(|(id, instance)| (id.clone(), instance.clone()))
            .collect();
        let absent_once = absent.keys().cloned().collect();
        instances.extend(absent);

        let event = |kind, instance: &Instance, what: String| {
            let summary = format!("{} in {} {what}", instance.id, instance.group);
            Event::new(
                kind,
                Timestamp::now(),
                Self::SOURCE,
                SubjectKind::Instance.called(&instance.id),
                summary,
            )
        };
        let is_news = |instance: &&Instance| match &self.known {
            Some(known) => known.get(&instance.id).is_none_or(|old| {
                (&old.status, &old.message) != (&instance.status, &instance.message)
            }),
            None => instance.status != InstanceStatus::Running,
        };
        let changed = instances.values().filter(is_news).map(|instance| {
            let status = instance.status.to_string();
            let what = format!("is {status}");
            event(EventKind::InstanceChanged { status }, instance, what)
                .quoting(instance.message.clone())
        });
        let gone = known().filter(|(id, _)| !instances.contains_key(*id));
        let gone = gone.map(|(_, instance)| {
            event(EventKind::InstanceLeft, instance, "has left the cluster".into())
        });
        let events: Vec<_> = changed.chain(gone).collect();
        if self.known.as_ref() != Some(&instances) {
            sources
                .recorder
                .record_up_to(&events, Self::SOURCE, &instances)
                .await
                .map_err(store_fault)?;
        }
        (self.known, self.absent_once) = (Some(instances.clone()), absent_once);

        let (rules, mut findings) = (sources.rules(), BTreeMap::new());
        let failures = instances.values().filter_map(|instance| {
            let message = instance.message.as_ref().map_or("", |message| message.reveal());
            let finding = findings.entry(message).or_insert_with(|| rules.status_message(message));
            // A message persists while HyperPod retries, and the failure stands until one works.
            let is_retrying = instance.status == InstanceStatus::Pending
                && finding.cause != Cause::HyperpodProvisioning;
            (instance.status == InstanceStatus::Failure || is_retrying)
                .then(|| (instance.id.clone(), finding.clone()))
        });
        Ok(Fleet { failures: failures.collect(), instances })
    }
}
