//! Answers as text for a person. Captured text passes through [`text::clean`].

mod check;
mod controls;
mod diagnosis;
mod incident;
mod job;
mod lists;
mod node;
mod report;
mod run;
mod status;
pub mod text;

pub use check::{capacity, check, clusters, preflight};
pub use controls::{breaker, maintenance, maintenance_report, tested, tokens};
pub use diagnosis::log_report;
pub use incident::{amended, incident, incidents};
pub use job::{job, jobs};
pub use lists::{conf_diff, event, event_line, events, runbooks, versions};
pub use node::{node, nodes, story};
pub use report::report;
pub use run::{conf_check, plan, run, run_ending, runs, step};
pub use status::status;
