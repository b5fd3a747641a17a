use std::time::Duration;

use headwarden_decide::cluster::follow;
use headwarden_model::{Cluster, ClusterWatch, Event, Fault, Group, Observation, Source, World};

use crate::poll::Poller;
use crate::{Daemon, store_fault};

pub struct Clusters(pub Option<ClusterWatch>);

impl Poller for Clusters {
    type Value = ClusterWatch;
    const SOURCE: Source = Source::Sagemaker;

    fn slot(world: &mut World) -> &mut Observation<ClusterWatch> {
        &mut world.cluster
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.aws.poll
    }

    fn gist(watch: &ClusterWatch) -> String {
        format!("{:?}", watch.cluster)
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<ClusterWatch, Fault> {
        let (cloud, reference) = daemon.aws()?;
        let (_, cluster) = cloud.cluster(&reference.region, &reference.name).await?;
        let world = daemon.world();
        let events = changes(self.0.as_ref().map(|watch| &watch.cluster), &cluster, &world);
        let finding = cluster
            .failure_message
            .as_ref()
            .map(|message| daemon.rules().status_message(message.reveal()));
        let watch = follow(self.0.as_ref(), cluster, finding, world.now);
        if self.0.as_ref() != Some(&watch) {
            daemon.record_up_to(&events, Self::SOURCE, &watch).await.map_err(store_fault)?;
        }
        Ok(self.0.insert(watch).clone())
    }
}

fn changes(before: Option<&Cluster>, now: &Cluster, world: &World) -> Vec<Event> {
    let event =
        |summary: String| Event::new(world.now, Source::Sagemaker, world.whole_cluster(), summary);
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
