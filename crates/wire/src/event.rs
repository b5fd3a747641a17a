use headwarden_model as model;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::Audience;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Subject {
    pub kind: String,
    pub id: String,
}

impl From<&model::Subject> for Subject {
    fn from(subject: &model::Subject) -> Self {
        Self { kind: subject.kind.to_string(), id: subject.id.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub id: String,
    pub time: Timestamp,
    /// Such as `node-troubled`.
    #[serde(default)]
    pub kind: String,
    /// Those of its kind, such as `state`.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub fields: Map<String, Value>,
    pub source: String,
    pub subject: Subject,
    pub summary: String,
    pub detail: Option<String>,
}

impl Event {
    pub fn new(id: model::EventId, event: &model::Event, audience: Audience) -> Self {
        let mut fields = json!(event.kind).as_object().cloned().unwrap_or_default();
        let kind = fields.remove("kind").unwrap_or_default();
        Self {
            kind: kind.as_str().unwrap_or_default().to_owned(),
            fields,
            id: id.to_string(),
            time: event.time,
            source: event.source.clone(),
            subject: (&event.subject).into(),
            summary: event.summary.clone(),
            detail: audience.show(&event.detail),
        }
    }
}
