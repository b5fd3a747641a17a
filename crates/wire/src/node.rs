use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    /// Slurm's state with its flags, such as `idle+cloud+drain`.
    pub state: String,
    pub in_service: bool,
    pub reason: Option<String>,
    pub reason_by: Option<String>,
    pub reason_at: Option<Timestamp>,
    pub address: Option<String>,
    pub instance_id: Option<String>,
    pub instance_type: Option<String>,
    pub instance_status: Option<String>,
    pub group: Option<String>,
    /// Slurm cannot be read now, and this is how the node last was.
    pub stale: bool,
}
