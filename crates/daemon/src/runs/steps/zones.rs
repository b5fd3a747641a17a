//! The step that asks AWS where an instance type is offered.

use headwarden_hyperpod::outlook;
use headwarden_model::hyperpod::InstanceType;

use super::Halt;
use crate::runs::steps::Steps;

impl Steps {
    pub(super) async fn look_up_zones(&self, instance_type: &InstanceType) -> Result<String, Halt> {
        let (cloud, cluster) = self.sources.aws().map_err(Halt::Refused)?;
        let failure = self.world.get().sagemaker.last().and_then(|watch| watch.failure.clone());
        let wanted = failure.map(|failure| failure.wanted).unwrap_or_default();
        let outlook =
            outlook(cloud, &cluster.region, Some(&cluster), instance_type, &wanted).await?;
        let lines =
            outlook.advice.into_iter().flat_map(|it| [Some(it.text), it.command, it.snippet]);
        Ok(lines.flatten().collect::<Vec<_>>().join("\n"))
    }
}
