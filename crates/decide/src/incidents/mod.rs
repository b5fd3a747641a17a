//! Follows problems over time, and says who is told of them.

pub(crate) mod heads;
pub mod health;
pub mod ledger;
pub mod notices;
