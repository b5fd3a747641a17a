//! The events of a cluster with continuous provisioning.

use std::collections::BTreeSet;
use std::time::Duration;

use headwarden_decide::hyperpod::activity::{self, RETENTION};
use headwarden_diagnose::mask;
use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::{Activity, Call, Cloud, ClusterEvent, ClusterRef};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, Event, EventKind, Fault, SubjectKind};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::pages;
use crate::error::store_fault;
use crate::sources::{Poller, Sources};

/// AWS does not say how late an event can be.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// Of one poll. Launching an instance makes about seven.
const MOST_EVENTS: usize = 4000;
const MOST_EVENTS_IN_ONE_PASS: usize = 1000;

/// Each reason takes a call, and failures that are told alike share one.
const MOST_REASONS: usize = 8;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    read_to: Option<Timestamp>,
    activity: Activity,
}

pub struct Events(pub Cursor);

impl Poller for Events {
    type Value = Activity;
    const SOURCE: Source = Source::ClusterEvents;
    const NEEDS: &[Source] = &[Source::Inventory, Source::Sagemaker];

    fn slot(world: &mut World) -> &mut Observation<Activity> {
        &mut world.cluster_events
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().aws_poll
    }

    fn change_key(activity: &Activity) -> String {
        activity.failures.iter().map(|failure| failure.finding.rule.as_str()).collect()
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Activity, Fault> {
        let ((cloud, cluster), world) = (sources.aws()?, sources.world());
        match world.sagemaker.last() {
            Some(watch) if watch.cluster.setup.is_continuous => {}
            Some(_) => {
                return Err(Fault::off("only a cluster with continuous provisioning has events"));
            }
            None => {
                let fault =
                    if world.sagemaker.status.is_lost() { Fault::unreachable } else { Fault::off };
                return Err(fault("it is not known whether the cluster has events"));
            }
        }
        let since = self.0.read_to.map_or(world.now - RETENTION, |at| at.min(world.now) - OVERLAP);
        let most = if world.site.is_one_pass { MOST_EVENTS_IN_ONE_PASS } else { MOST_EVENTS };
        let read = |token: Option<String>| {
            let cluster = &cluster;
            async move { cloud.cluster_events(cluster, since, token.as_deref()).await }
        };
        let events = pages::newest(Call::ListClusterEvents, most, read).await?;

        let (rules, mut activity) = (sources.rules(), self.0.activity.clone());
        activity::follow(&mut activity, &events, world.now, |text| rules.status_message(text));
        let mut news: Vec<_> = events.iter().rev().map(|event| stored(event, &world)).collect();
        activity.reasons_fault =
            explain(sources, cloud, &cluster, &mut activity, &mut news).await.err();

        let cursor = Cursor { read_to: Some(world.now), activity };
        if !news.is_empty() || cursor.activity.failures != self.0.activity.failures {
            sources
                .recorder
                .record_up_to(&news, Self::SOURCE, &cursor)
                .await
                .map_err(store_fault)?;
        }
        self.0 = cursor;
        Ok(self.0.activity.clone())
    }
}

fn stored(event: &ClusterEvent, world: &World) -> Event {
    let subject = event.instance.as_ref().map(|id| SubjectKind::Instance.called(id));
    let subject = subject.unwrap_or_else(|| world.whole_cluster());
    Event::new(
        EventKind::HyperpodReported,
        event.time,
        Source::ClusterEvents,
        subject,
        activity::summary(event),
    )
    .keyed(event.id.clone())
    .quoting(Captured::new(mask(event.description.reveal())))
}

/// Asks for the FailureMessage of the latest failure of each kind in each group.
async fn explain(
    sources: &Sources,
    cloud: &dyn Cloud,
    cluster: &ClusterRef,
    activity: &mut Activity,
    news: &mut Vec<Event>,
) -> Result<(), Fault> {
    let mut latest: Vec<_> = activity.failures.iter_mut().collect();
    latest.sort_by_key(|step| std::cmp::Reverse(step.what.at));
    let mut kinds = BTreeSet::new();
    latest
        .retain(|step| kinds.insert((step.what.topic, step.what.group.clone(), step.form.clone())));

    for step in latest.into_iter().filter(|step| !step.is_explained).take(MOST_REASONS) {
        let reason = cloud.event_reason(cluster, &step.event).await?;
        step.is_explained = true;
        let Some(finding) = reason.map(|it| sources.rules().status_message(it.reveal())) else {
            continue;
        };
        let summary = format!("{} failed: {}", step.what.topic, finding.summary);
        let event = Event::new(
            EventKind::HyperpodReported,
            step.what.at,
            Source::ClusterEvents,
            sources.world().whole_cluster(),
            summary,
        );
        news.push(event.keyed(format!("{}/reason", step.event)).quoting(finding.evidence.clone()));
        // A description that names its cause keeps it against a message that names none.
        step.finding = match step.finding.symptom || !finding.is_vague() {
            true => finding,
            false => Finding { evidence: finding.evidence, ..step.finding.clone() },
        };
    }
    Ok(())
}
