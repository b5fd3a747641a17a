//! Every decision that headwarden makes, as a pure function of the [`World`](headwarden_model::World).
//!
//! The [`checks`] find problems, the [`ledger`] turns them into incidents, the [`runbooks`] make
//! plans, and [`policy`] says which plans run unasked.

pub mod activity;
pub mod capacity;
pub mod checks;
pub mod cluster;
pub mod detections;
mod fit;
mod guards;
pub mod jobs;
pub mod ledger;
pub mod network;
pub mod pending;
pub mod policy;
pub mod runbooks;
#[cfg(test)]
mod scene;
pub mod words;

pub use fit::fits_inventory;
