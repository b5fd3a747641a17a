//! Answers as text for a person. Captured text passes through [`text::clean`].

mod archive;
mod check;
mod conf;
mod controls;
mod diagnosis;
mod event;
mod goodput;
mod incident;
mod job;
mod node;
mod probe;
mod report;
mod run;
mod runbook;
mod status;
pub mod text;

pub use archive::{backup, bundle};
pub use check::{capacity, check, clusters, preflight};
pub use conf::{conf_diff, conf_history, version};
pub use controls::{breaker, maintenance, maintenance_report, tested, tokens};
pub use diagnosis::log_report;
pub use event::{event, event_line, events};
pub use incident::{amended, incident, incidents};
pub use job::{causes, job, jobs, recent_jobs};
pub use node::{node, nodes, story};
pub use probe::probes;
pub use report::report;
pub use run::{conf_check, plan, run, run_ending, runs, step};
pub use runbook::runbooks;
pub use status::status;
