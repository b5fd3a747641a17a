use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ZoneId;

/// An instance type as EC2 spells it. With SageMaker's `ml.` left on, EC2 finds it nowhere.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstanceType(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an instance type; write it like ml.g5.12xlarge or g5.12xlarge")]
pub struct BadInstanceType(String);

impl FromStr for InstanceType {
    type Err = BadInstanceType;

    fn from_str(given: &str) -> Result<Self, BadInstanceType> {
        let lower = given.trim().to_ascii_lowercase();
        let name = lower.strip_prefix("ml.").unwrap_or(&lower);
        let is_word = |part: &str| {
            (1..=32).contains(&part.len())
                && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
        };
        match name.split_once('.') {
            Some((family, size)) if is_word(family) && is_word(size) => Ok(Self(name.to_owned())),
            _ => Err(BadInstanceType(given.to_owned())),
        }
    }
}

impl InstanceType {
    /// It has GPUs, Trainium or Inferentia.
    pub fn is_accelerated(&self) -> bool {
        ["p", "g", "trn", "inf"].iter().any(|family| self.0.starts_with(family))
    }

    /// How many GPUs it has, also for the G types, of whose other devices nothing is known.
    pub fn gpus(&self) -> usize {
        match self.0.split_once('.') {
            Some(("g4dn" | "g5" | "g6" | "g6e", size)) => match size {
                "12xlarge" | "24xlarge" => 4,
                "48xlarge" => 8,
                _ => 1,
            },
            _ => self.devices().gpus,
        }
    }

    /// What every instance of it has. All is 0 for a type that is not listed.
    pub fn devices(&self) -> Devices {
        let (gpus, nvlinks, efa, neuron) = match &*self.0 {
            "p4d.24xlarge" | "p4de.24xlarge" => (8, 12, 4, 0),
            "p5.48xlarge" | "p5e.48xlarge" => (8, 18, 32, 0),
            "p5en.48xlarge" => (8, 18, 16, 0),
            "p6-b200.48xlarge" => (8, 0, 8, 0),
            "p6-b300.48xlarge" => (8, 0, 16, 0),
            "trn1.32xlarge" | "trn1n.32xlarge" | "trn2.48xlarge" => (0, 0, 0, 16),
            _ => (0, 0, 0, 0),
        };
        Devices { gpus, nvlinks, efa, neuron }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Devices {
    pub gpus: usize,
    /// Of each GPU.
    pub nvlinks: usize,
    pub efa: usize,
    pub neuron: usize,
}

impl fmt::Display for InstanceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    pub id: ZoneId,
    /// What this account calls it; unknown if the zones may not be listed.
    pub name: Option<String>,
    pub offered: bool,
}

/// Where a type is sold in a region, which says nothing about where any is free.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub instance_type: InstanceType,
    pub region: String,
    pub zones: Vec<Zone>,
}

impl Capacity {
    pub fn is_offered_in(&self, zone: &ZoneId) -> bool {
        self.zones.iter().any(|each| each.id == *zone && each.offered)
    }

    /// A zone's id, with this account's name for it.
    pub fn label(&self, zone: &ZoneId) -> String {
        match self.zones.iter().find(|each| each.id == *zone).and_then(|each| each.name.as_ref()) {
            Some(name) => format!("{zone} ({name})"),
            None => zone.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_type_is_the_same_type() {
        for given in ["ml.g5.12xlarge", "g5.12xlarge", "G5.12XLARGE", " ML.G5.12xlarge\n"] {
            assert_eq!(given.parse::<InstanceType>().unwrap().to_string(), "g5.12xlarge");
        }
    }

    #[test]
    fn what_ec2_would_take_for_a_wildcard_is_refused() {
        for given in ["", "g5", "ml.g5", "g5.*", "g5.12xlarge.x", "g5.?xlarge"] {
            assert!(given.parse::<InstanceType>().is_err(), "{given}");
        }
    }
}
