use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use headwarden_slurm_conf::{ACCOUNTING, Config, Snapshot, topology_fault};
use jiff::Timestamp;

use crate::{Captured, NodeName, VersionId, words};

words! {
    /// Where a version was first found.
    pub enum Origin {
        Disk,
        Controller,
    }
}

words! {
    /// What happened to the config directory.
    pub enum ChangeKind {
        /// It held this version, and what it held before is not known.
        Found,
        Edited,
        /// It went back to a version that it had held before.
        Returned,
        /// slurm.conf went missing.
        Deleted,
        /// There was a slurm.conf again.
        Restored,
        /// Nothing: the version was read from the controller's memory.
        Served,
    }
}

/// One entry of the config history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfChange {
    pub at: Timestamp,
    pub kind: ChangeKind,
    /// The version that it brought, or for a deletion the one that lost its slurm.conf.
    pub version: VersionId,
    /// The last version on disk before it, if that is known.
    pub previous: Option<VersionId>,
    pub diff: Option<Captured>,
}

impl ConfChange {
    /// One that has no diff.
    pub fn new(kind: ChangeKind, version: VersionId, at: Timestamp) -> Self {
        Self { at, kind, version, previous: None, diff: None }
    }
}

/// One stored state of the config directory.
#[derive(Debug)]
pub struct Version {
    pub id: VersionId,
    pub origin: Origin,
    pub seen_at: Timestamp,
    pub digest: String,
    pub snapshot: Snapshot,
    pub config: Config,
    addresses: OnceLock<BTreeMap<NodeName, String>>,
    topology_fault: OnceLock<Option<&'static str>>,
}

impl Version {
    pub fn new(id: VersionId, origin: Origin, seen_at: Timestamp, snapshot: Snapshot) -> Self {
        let (digest, config) = (snapshot.digest(), Config::new(&snapshot));
        let (addresses, topology_fault) = Default::default();
        Self { id, origin, seen_at, digest, snapshot, config, addresses, topology_fault }
    }

    /// Each node's `NodeAddr`.
    pub fn addresses(&self) -> &BTreeMap<NodeName, String> {
        self.addresses.get_or_init(|| {
            let nodes = self.config.nodes().iter();
            nodes.filter_map(|node| Some(((&node.name).into(), node.address.clone()?))).collect()
        })
    }

    pub fn topology_fault(&self) -> Option<&'static str> {
        *self.topology_fault.get_or_init(|| topology_fault(&self.config, &self.snapshot))
    }

    /// The path by which it includes the directory's accounting.conf, and not a namesake elsewhere.
    pub fn accounting_include(&self) -> Option<&str> {
        let is_it = |path: &&str| {
            Path::new(path).ends_with(ACCOUNTING)
                && self.snapshot.bytes(path) == self.snapshot.bytes(ACCOUNTING)
        };
        self.config.includes().iter().map(String::as_str).find(is_it)
    }
}

/// The config directory as it is now.
#[derive(Clone, Debug)]
pub enum ConfDir {
    Present {
        version: Arc<Version>,
        /// Why Slurm cannot load it, if it cannot.
        rejected: Option<Captured>,
    },
    /// slurm.conf has been gone for longer than saving a file takes.
    Missing,
}

/// The versions that matter.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The last one on disk.
    pub latest: Option<Arc<Version>>,
    /// The last one that the controller was seen to run.
    pub loaded: Option<Arc<Version>>,
    /// The last loaded one that lost nothing, or the one that an operator accepted.
    pub baseline: Option<Arc<Version>>,
    /// The one that the request being planned names, if it is stored.
    pub named: Option<Arc<Version>>,
}
