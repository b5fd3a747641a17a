use headwarden_model::incident::Health;
use headwarden_model::world::{ReadState, SourceStatus};
use headwarden_model::{self as model, FaultKind};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Audience, Breaker, Delivery, Drained, Earlier, Incident, Maintenance, Run};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub cluster: Option<String>,
    pub simulated: bool,
    pub health: Health,
    pub time: Timestamp,
    pub version: String,
    pub observe_only: bool,
    /// Captured text was left out, because the caller is anonymous.
    pub redacted: bool,
    pub nodes: Option<NodeCounts>,
    pub hyperpod: Option<HyperPod>,
    pub sources: Vec<Source>,
    /// The open ones, the worst first.
    pub incidents: Vec<Incident>,
    /// Those that wait for approval or are running, in the order of their incidents.
    pub runs: Vec<Run>,
    #[serde(default)]
    pub maintenance: Vec<Maintenance>,
    #[serde(default)]
    pub breaker: Breaker,
    /// The nodes that headwarden keeps out of service.
    #[serde(default)]
    pub held_nodes: Vec<String>,
    /// The nodes that are out of service for a reason that no rule knows, which may be a person's.
    #[serde(default)]
    pub drained: Vec<Drained>,
    /// What keeps users from running work, where no open incident says so.
    #[serde(default)]
    pub impediments: Vec<String>,
    #[serde(default)]
    pub deliveries: Vec<Delivery>,
    /// From `check` alone: what a FailureMessage that is left over was about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_failures: Vec<Earlier>,
    /// From `check` alone: how many lifecycle streams were read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub streams_read: Option<usize>,
    /// The runbook files and alert rules that cannot work, and from `check` what it could not look at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeCounts {
    pub total: usize,
    pub in_service: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct HyperPod {
    pub status: String,
    pub current_count: u32,
    pub target_count: u32,
    #[serde(default)]
    pub orchestrator: String,
}

/// What `check` prints when it has no cluster to look at.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Clusters {
    pub region: String,
    pub clusters: Vec<ListedCluster>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedCluster {
    pub name: String,
    pub arn: String,
    pub status: String,
    pub created_at: Option<Timestamp>,
}

impl From<model::hyperpod::ListedCluster> for ListedCluster {
    fn from(listed: model::hyperpod::ListedCluster) -> Self {
        Self {
            arn: listed.cluster.arn(),
            name: listed.cluster.name,
            status: listed.status.to_string(),
            created_at: listed.created,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SourceState {
    Ok,
    Stale,
    Denied,
    Unreachable,
    Off,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Source {
    pub name: String,
    pub state: SourceState,
    pub detail: Option<String>,
    pub evidence: Option<String>,
    pub read_at: Option<Timestamp>,
}

impl Source {
    pub fn new(name: impl ToString, status: &SourceStatus, audience: Audience) -> Self {
        let (state, detail) = match &status.state {
            ReadState::Fresh => (SourceState::Ok, None),
            ReadState::NotYetRead => (SourceState::Stale, Some("not read yet")),
            ReadState::Overdue => (SourceState::Stale, Some("a reading is overdue")),
            ReadState::Behind(lag) => (SourceState::Stale, Some(lag.as_str())),
            ReadState::Failed { fault: model::Fault { kind, message, .. }, .. } => {
                let state = match kind {
                    FaultKind::Denied => SourceState::Denied,
                    FaultKind::Unreachable | FaultKind::Missing | FaultKind::Failed => {
                        SourceState::Unreachable
                    }
                    FaultKind::Off => SourceState::Off,
                };
                (state, Some(message.as_str()))
            }
        };
        Self {
            name: name.to_string(),
            state,
            detail: detail.map(str::to_owned),
            evidence: status.fault().and_then(|fault| audience.show(&fault.detail)),
            read_at: status.read_at,
        }
    }
}
