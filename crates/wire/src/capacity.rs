use headwarden_model as model;
use headwarden_model::hyperpod::Standing;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Advice, Audience};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Capacity {
    pub instance_type: String,
    pub region: String,
    pub zones: Vec<Zone>,
    /// Empty unless a cluster was named.
    #[serde(default)]
    pub groups: Vec<GroupOutlook>,
    pub advice: Vec<Advice>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Zone {
    pub id: String,
    pub name: Option<String>,
    pub offered: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GroupOutlook {
    pub name: String,
    pub standing: Standing,
    pub zones: Vec<String>,
    /// The other zones that offer the type, the best first.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub zone: String,
    pub usable_subnets: Vec<String>,
    pub free_addresses: u32,
}

impl Capacity {
    pub fn new(
        capacity: model::hyperpod::Capacity,
        groups: &[model::hyperpod::GroupOutlook],
        advice: &[model::Advice],
    ) -> Self {
        let zone = |zone: model::hyperpod::Zone| Zone {
            id: zone.id.to_string(),
            name: zone.name,
            offered: zone.offered,
        };
        let candidate = |it: &model::hyperpod::Candidate| Candidate {
            zone: it.zone.to_string(),
            usable_subnets: it.usable.iter().map(|subnet| subnet.id.to_string()).collect(),
            free_addresses: it.free_addresses(),
        };
        let group = |it: &model::hyperpod::GroupOutlook| GroupOutlook {
            name: it.group.to_string(),
            standing: it.standing,
            zones: it.zones.iter().map(ToString::to_string).collect(),
            candidates: it.candidates.iter().map(candidate).collect(),
        };
        Self {
            instance_type: capacity.instance_type.to_string(),
            region: capacity.region,
            zones: capacity.zones.into_iter().map(zone).collect(),
            groups: groups.iter().map(group).collect(),
            advice: advice.iter().map(|it| Advice::new(it, Audience::Trusted)).collect(),
        }
    }
}
