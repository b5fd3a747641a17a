//! Runs Slurm's commands and parses what they print.

mod client;
mod parse;
mod scratch;
mod trial;

pub use client::{Install, SlurmClient};
