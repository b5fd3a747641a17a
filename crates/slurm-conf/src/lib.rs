//! slurm.conf as Slurm reads it, without losing a byte, and Slurm's host lists.
//!
//! A [`Snapshot`] is the bytes of a config directory and a [`Config`] is what they mean.
//! Nothing here touches the disk.

mod accounting;
mod closures;
mod config;
mod diff;
mod edit;
pub mod hostlist;
mod keys;
mod line;
mod loss;
mod private_copy;
mod records;
mod refusal;
mod snapshot;
mod topology;
mod trial;
mod untested;

pub use accounting::{Registered, accounting_fault, needs_registered};
pub use closures::closures;
pub use config::{Config, Node, Partition};
pub use diff::diff;
pub use edit::{with_addresses, with_include, with_nodes_from};
pub use loss::{Loss, losses};
pub use private_copy::{client_copy, flat_copy, srun_copy};
pub use records::{Record, Records};
pub use refusal::plainly_wrong;
pub use snapshot::{File, Snapshot};
pub use topology::{TOPOLOGY_FILES, topology_fault};
pub use trial::{TRIAL_LINKS, trial_copy};
pub use untested::{Lookups, Untested, untested};

/// The main file's name inside a [`Snapshot`], whatever it is called on disk.
pub const MAIN: &str = "slurm.conf";

/// The file in which HyperPod's lifecycle scripts put the accounting settings.
pub const ACCOUNTING: &str = "accounting.conf";
