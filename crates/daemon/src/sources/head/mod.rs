//! The head node's own files, units and disks.

pub mod disks;
pub mod inventory;
pub mod rules;
pub mod runbooks;
pub mod shared_disks;
pub mod slurm_conf;
pub mod state_dir;
pub mod unit_files;
pub mod units;
