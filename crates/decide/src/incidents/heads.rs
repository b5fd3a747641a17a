//! Which of several heads tells of what.
//!
//! The heads cannot see each other's daemons. So the primary tells of all that it finds, and a standby of
//! what the primary cannot see. While a standby acts, both may tell of one fault, under one key.

use headwarden_model::incident::Incident;
use headwarden_model::world::World;

use crate::checks::{self, Scope};
use crate::facts::controller::stands_by_for;

pub(crate) fn is_own(incident: &Incident) -> bool {
    checks::behind(incident).scope == Scope::ThisHead
}

pub(crate) fn is_left_to_the_primary(world: &World, incident: &Incident) -> bool {
    checks::behind(incident).scope == Scope::Cluster && stands_by_for(world).is_some()
}

pub(crate) fn standing_by(world: &World) -> Option<String> {
    let primary = stands_by_for(world)?;
    Some(format!(
        "This head stands by. It repairs nothing, and {primary} sends the cluster's notices."
    ))
}
