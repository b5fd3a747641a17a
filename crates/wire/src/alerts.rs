//! Alertmanager's webhook.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What Alertmanager sends. It has many more fields, which do not matter here.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct AlertGroup {
    pub alerts: Vec<Alert>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub status: AlertStatus,
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub starts_at: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertStatus {
    Firing,
    Resolved,
}

/// What became of one alert.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AlertReply {
    pub outcome: AlertOutcome,
    pub run: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertOutcome {
    /// It has a run, which may be waiting or refused.
    Requested,
    Repeated,
    Resolved,
    Unmatched,
}
