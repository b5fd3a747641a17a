use std::time::Duration;

use headwarden_decide::checks::errand;
use headwarden_hyperpod::survey;
use headwarden_model::{Errand, Fault, Observation, Source, Survey, World};
use tokio::time::Instant;

use crate::Daemon;
use crate::poll::Poller;

/// Someone who follows the advice makes a subnet, and the advice should then name it.
const POLLS_UNTIL_STALE: u32 = 10;

/// Surveys the zones and subnets for the groups that have failed to get instances.
#[derive(Default)]
pub struct Surveys(Option<(Errand, Instant, Survey)>);

impl Poller for Surveys {
    type Value = Survey;
    const SOURCE: Source = Source::Offerings;

    fn slot(world: &mut World) -> &mut Observation<Survey> {
        &mut world.survey
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.aws.poll * 2
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Survey, Fault> {
        let ((cloud, cluster), errand) = (daemon.aws()?, errand(&daemon.world()));
        if errand.types.is_empty() {
            return Err(Fault::off("read only after a capacity failure"));
        }
        let lifetime = self.interval(daemon) * POLLS_UNTIL_STALE;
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
