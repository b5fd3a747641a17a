//! The running daemon, in parts that each own their state. `wiring` puts them together.
//!
//! `sources` fill the world, `incidents` reviews it, `runs` acts on it, and `outbox` tells people.
//! A part uses only those before it in this order, which is also the order of their locks:
//! `shared`, `sources`, `incidents`, `outbox`, `controls`, `tokens`, `probes`, `runs`, `backup`, `queries`.

mod backup;
mod config;
mod controls;
mod error;
mod incidents;
mod looks;
mod outbox;
mod probes;
mod queries;
mod runs;
mod shared;
mod sources;
mod tokens;
mod upkeep;
mod wiring;

pub use self::backup::BackupFiles;
pub use self::config::Config;
pub use self::error::{Error, Result};
pub use self::runs::Caller;
pub use self::shared::Edges;
pub use self::wiring::{Daemon, Handover, Loader, check_site_files};
