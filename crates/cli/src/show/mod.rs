//! Answers as text for a person. Every string from the daemon passes through [`text::clean`].

mod check;
mod diagnosis;
mod incident;
mod job;
mod lists;
mod run;
mod status;
pub mod text;

pub use check::{capacity, check, clusters, preflight};
pub use diagnosis::log_report;
pub use incident::{incident, incidents};
pub use job::{job, jobs};
pub use lists::{conf_diff, event, event_line, events, node, nodes, runbooks, versions};
pub use run::{plan, run, run_ending, runs, step};
pub use status::status;
