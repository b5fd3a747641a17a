use headwarden_model as model;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capacity {
    pub instance_type: String,
    pub region: String,
    pub zones: Vec<Zone>,
    pub advice: Vec<crate::Advice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Zone {
    pub id: String,
    pub name: Option<String>,
    pub offered: bool,
}

impl Capacity {
    pub fn new(capacity: model::Capacity, advice: Vec<String>) -> Self {
        let zone = |zone: model::Zone| Zone {
            id: zone.id.to_string(),
            name: zone.name,
            offered: zone.offered,
        };
        Self {
            instance_type: capacity.instance_type.to_string(),
            region: capacity.region,
            zones: capacity.zones.into_iter().map(zone).collect(),
            advice: advice.into_iter().map(|text| crate::Advice { text, command: None }).collect(),
        }
    }
}
