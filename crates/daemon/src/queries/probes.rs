//! What the API shows of probes.

use headwarden_decide::facts::probes::records;
use headwarden_model::NodeName;
use headwarden_wire::{self as wire, Audience};
use jiff::Timestamp;

use crate::queries::Queries;

impl Queries {
    /// The latest probe of up to `limit` nodes that are `wanted`, in order of name.
    pub fn probes(
        &self,
        wanted: impl Fn(&NodeName, Timestamp) -> bool,
        limit: usize,
        audience: Audience,
    ) -> Vec<wire::NodeProbe> {
        let world = self.world.get();
        let all = records(&world, |_| true).filter(|(name, _, health)| {
            health.latest.as_ref().is_some_and(|probe| wanted(name, probe.at))
        });
        all.filter_map(|(name, _, health)| wire::NodeProbe::new(name, health, audience))
            .take(limit)
            .collect()
    }
}
