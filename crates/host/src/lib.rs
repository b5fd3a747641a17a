//! The machine that headwarden runs on: commands, systemd, the config directory, disks and logs.
//!
//! Every call is bounded in time and size, and one that hangs holds up only its own kind.

mod backups;
mod conf_dir;
mod follow;
mod hazards;
mod last_words;
mod local;
mod mounts;
mod process;
mod programs;
mod rights;
mod runner;
mod systemd;
mod text;
pub mod transient;
mod trusted;
mod turns;
mod watch;
mod worker;

pub use local::{Gauge, Layout, LocalHost, statvfs};
pub use process::Processes;
pub use programs::{named_by, run_by};
pub use runner::{Command, Exit, Output, Runner};
pub use systemd::{UnitNames, default_unit_names};
pub use text::{read_bytes, read_rule_files, read_text};
pub use turns::Turns;
pub use watch::{watch_dir, watch_units};
pub use worker::{PATIENCE, Workers};
