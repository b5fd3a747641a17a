//! The jobs, and what they write.

pub mod history;
pub mod output;
pub mod queue;
pub mod records;

mod steps;
