//! Runs Slurm's commands and parses what they print.

mod client;
mod jobs;
mod launch;
mod node_faults;
mod nodes;
mod output;
mod parse;
mod private_data;
mod queue;
mod records;
mod scratch;
mod steps;
mod trial;

pub use client::{Install, SlurmClient};
