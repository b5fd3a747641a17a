//! Running a script of ours on compute nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::NodeName;
use crate::job::User;

/// How a node is reached.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// As root, with no job. slurmd runs the site's Prolog for it, and no Epilog.
    Direct,
    /// As root, in a short job that has the node to itself.
    OwnJob { partition: String },
    /// As a step of a running job, and so as that job's user. No Prolog runs.
    InJob { job: u64, user: User },
}

pub struct Launch<'a> {
    pub access: &'a Access,
    pub nodes: &'a [NodeName],
    /// For bash, once on each node.
    pub script: &'a str,
    /// Variables that bring the script a program.
    pub parcel: &'static [(&'static str, &'static str)],
    pub timeout: Duration,
    /// The nodes' tasks are to find each other through MPI.
    pub is_parallel: bool,
}

#[derive(Debug, Default)]
pub struct Launched {
    /// What each node has printed in time. One that never began is missing.
    pub printed: BTreeMap<NodeName, String>,
    /// srun's own errors.
    pub complaints: String,
}
