//! What follows from the world, for both checks and guards. Nothing here reports or forbids.

pub(crate) mod controller;
pub mod controller_log;
pub(crate) mod faults;
pub mod hangs;
pub mod holds;
pub mod inventory;
pub mod jobs;
pub(crate) mod launches;
pub mod probes;
pub mod provisioning;
pub mod reasons;
pub(crate) mod recoveries;
pub(crate) mod reload;
pub mod suspects;
