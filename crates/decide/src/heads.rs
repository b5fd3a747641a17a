//! Which of several heads tells of what.
//!
//! The heads cannot see each other's daemons. So the primary tells of all that it finds, and a standby of
//! what the primary cannot see. While a standby acts, both may tell of one fault, under one key.

use headwarden_model::{Incident, World};

/// The checks of what each head has for itself.
const OWN: [&str; 12] = [
    "agent",
    "aws-access",
    "backup",
    "breaker",
    "conf-hazard",
    "database",
    "disks",
    "earlier-history",
    "munge",
    "port",
    "secrets",
    "standby",
];

pub(crate) fn is_own(incident: &Incident) -> bool {
    OWN.contains(&incident.check.as_str())
}

/// The primary, if it answers and this node is one of its backups.
pub(crate) fn stands_by_for(world: &World) -> Option<&str> {
    let controllers = world.usable_conf()?.config.controllers();
    let (primary, backups) = controllers.split_first()?;
    let is_backup = !world.is_us(primary) && backups.iter().any(|host| world.is_us(host));
    let is_acting = world.answering().ok()?.host.split('.').next() == primary.split('.').next();
    (is_backup && is_acting).then_some(*primary)
}

/// A standby can lose its link to the shared slurm.conf while the primary has its own.
pub(crate) fn is_left_to_the_primary(world: &World, incident: &Incident) -> bool {
    !is_own(incident) && incident.check != "conf-missing" && stands_by_for(world).is_some()
}

pub(crate) fn standing_by(world: &World) -> Option<String> {
    let primary = stands_by_for(world)?;
    Some(format!(
        "This head stands by. It repairs nothing, and {primary} sends the cluster's notices."
    ))
}
