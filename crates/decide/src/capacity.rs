//! What to do when an instance type cannot be had.

use headwarden_model::{Capacity, Zone};

/// Sentences for a person. None claims that capacity is free, since no API tells.
pub fn advice(capacity: &Capacity) -> Vec<String> {
    let Capacity { instance_type, region, zones } = capacity;
    let (offered, others): (Vec<_>, Vec<_>) = zones.iter().partition(|zone| zone.offered);
    if offered.is_empty() {
        return vec![format!(
            "{instance_type} is offered in no zone of {region}. Choose another type or region."
        )];
    }
    let mut advice = vec![format!("{instance_type} is offered in {}.", list(&offered))];
    if !others.is_empty() {
        advice.push(format!(
            "It is not offered in {}, so a subnet there can never launch it.",
            list(&others)
        ));
    }
    advice.push(
        "Offered does not mean free: try again later, or try another of those zones.".to_owned(),
    );
    advice.push(
        "Moving takes a new instance group with OverrideVpcConfig, and EFA does not cross zones."
            .to_owned(),
    );
    advice
}

fn list(zones: &[&Zone]) -> String {
    let show = |zone: &&Zone| match &zone.name {
        Some(name) => format!("{} ({name})", zone.id),
        None => zone.id.to_string(),
    };
    zones.iter().map(show).collect::<Vec<_>>().join(", ")
}
