//! Nodes that a job's output blames. Its user wrote that output, so each is a claim and no proof.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::diagnosis::Finding;
use crate::{InstanceId, NodeName};

/// One user's claim against one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspect {
    pub node: NodeName,
    pub instance: Option<InstanceId>,
    pub uid: u32,
    pub user_name: String,
    /// The latest few jobs that blamed it.
    pub jobs: Vec<String>,
    /// What the first of them printed.
    pub finding: Finding,
    /// A dismissed claim still counts against its user for a day.
    pub dismissed_at: Option<Timestamp>,
}
