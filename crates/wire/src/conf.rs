use std::collections::BTreeMap;

use headwarden_model::conf::{ChangeKind, Origin};
use headwarden_model::incident::Health;
use headwarden_model::run::GuardVerdict;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConfVersion {
    pub id: String,
    pub origin: Origin,
    pub seen_at: Timestamp,
    pub loaded_at: Option<Timestamp>,
    /// It is on disk now.
    pub current: bool,
    /// The controller runs it now.
    pub running: bool,
    pub baseline: bool,
    /// The contents by file name: only when one version is asked for, and not for anonymous callers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<BTreeMap<String, String>>,
}

/// One change of the config directory, with the version that it brought or, for a deletion, took away.
///
/// Only a version's last arrival is ever `current`, `running` or `baseline`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConfChange {
    /// The change's own number. `id` is the version's.
    pub change: String,
    pub at: Timestamp,
    pub kind: ChangeKind,
    /// The last version on disk before it, if that is known.
    pub previous: Option<String>,
    /// Against what was there before, cut at 16 KiB. Not for anonymous callers.
    pub diff: Option<String>,
    #[serde(flatten)]
    pub version: ConfVersion,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConfDiff {
    pub from: String,
    pub to: String,
    pub diff: String,
}

/// What `conf check` prints.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConfCheck {
    pub file: String,
    /// One that fails and does not block is a warning.
    pub guards: Vec<crate::Guard>,
}

impl ConfCheck {
    pub fn health(&self) -> Health {
        let has =
            |verdict| self.guards.iter().any(|guard| guard.blocks && guard.verdict == verdict);
        match (has(GuardVerdict::Fail), has(GuardVerdict::Unknown)) {
            (true, _) => Health::Failing,
            (false, true) => Health::Unknown,
            (false, false) => Health::Ok,
        }
    }
}
