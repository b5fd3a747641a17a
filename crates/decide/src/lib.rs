//! Every decision that headwarden makes, as a pure function of the [`World`](headwarden_model::World).
//!
//! The [`checks`] find problems, the [`ledger`] turns them into incidents, the [`runbooks`] make
//! plans, [`policy`] says which plans run unasked, and [`notices`] who is told.

#[cfg(test)]
mod accidents;
pub mod activity;
pub mod breaker;
pub mod capacity;
pub mod checks;
pub mod cluster;
pub mod detections;
mod fit;
pub mod fixes;
mod guards;
mod heads;
pub mod health;
pub mod jobs;
pub mod ledger;
pub mod logged;
pub mod network;
pub mod notices;
pub mod pending;
pub mod policy;
pub mod progress;
pub mod reasons;
mod reload;
pub mod report;
pub mod runbooks;
#[cfg(test)]
mod scene;
pub mod suspects;
mod vet;
pub mod words;

pub use fit::fits_inventory;
pub use guards::held_by_us;
pub use vet::vet;
