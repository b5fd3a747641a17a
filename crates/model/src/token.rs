use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::words;

words! {
    pub enum Scope {
        Read,
        /// Starts runs under their runbook's mode, and never approves or forces.
        Trigger,
        Operate,
    }
}

/// A named token. Only the hash of its secret is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedToken {
    pub name: String,
    pub scope: Scope,
    pub sha256: String,
    pub created_by: String,
    pub created_at: Timestamp,
}
