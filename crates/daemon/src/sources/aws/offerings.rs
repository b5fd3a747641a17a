use std::time::Duration;

use headwarden_decide::facts::provisioning::needs::errand;
use headwarden_hyperpod::survey;
use headwarden_model::Fault;
use headwarden_model::hyperpod::{Errand, Survey};
use headwarden_model::world::{Observation, Source, World};
use tokio::time::Instant;

use crate::sources::{Poller, Sources};

/// Someone who follows the advice makes a subnet, and the advice should then name it.
const POLLS_UNTIL_STALE: u32 = 10;

/// Surveys the zones and subnets for the groups that have failed to get instances.
#[derive(Default)]
pub struct Surveys(Option<(Errand, Instant, Survey)>);

impl Poller for Surveys {
    type Value = Survey;
    const SOURCE: Source = Source::Offerings;
    const NEEDS: &[Source] =
        &[Source::Sagemaker, Source::SagemakerNodes, Source::ClusterEvents, Source::LifecycleLogs];

    fn slot(world: &mut World) -> &mut Observation<Survey> {
        &mut world.offerings
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().aws_poll * 2
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Survey, Fault> {
        let ((cloud, cluster), errand) = (sources.aws()?, errand(&sources.world()));
        if errand.types.is_empty() {
            return Err(Fault::off("read only after a capacity failure"));
        }
        let lifetime = self.interval(sources) * POLLS_UNTIL_STALE;
        if let Some((_, _, known)) =
            self.0.as_ref().filter(|(done, at, _)| *done == errand && at.elapsed() < lifetime)
        {
            return Ok(known.clone());
        }
        let survey = survey(cloud, &cluster.region, Some(&cluster), &errand).await;
        let is_in_vain = survey.plans.is_empty() && survey.offerings.values().all(Result::is_err);
        match survey.faults().first().filter(|_| is_in_vain) {
            Some(fault) => Err(Fault::clone(fault)),
            None => Ok(self.0.insert((errand, Instant::now(), survey.clone())).2.clone()),
        }
    }
}
