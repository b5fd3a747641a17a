//! Slurm's daemons and nodes.

pub mod accounting_queue;
pub mod controller;
pub mod controller_log;
pub mod node_details;
pub mod nodes;
mod reasons;
mod silence;
pub mod slurmdbd;
pub mod tenures;
