use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Captured, NodeName, words};

words! {
    pub enum SubjectKind {
        Head,
        Cluster,
        Node,
        Instance,
        Unit,
        Disk,
        Source,
        Version,
        Incident,
        Run,
        Job,
        Partition,
    }
}

/// What an event or an incident is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    pub kind: SubjectKind,
    pub id: String,
}

impl SubjectKind {
    pub fn called(self, id: impl ToString) -> Subject {
        Subject { kind: self, id: id.to_string() }
    }
}

/// A fact that happened once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub time: Timestamp,
    pub source: String,
    /// Set where a source may deliver the same fact again; the store keeps the first.
    pub key: Option<String>,
    pub subject: Subject,
    pub summary: String,
    pub detail: Option<Captured>,
    /// The nodes whose timelines it is filed under, beside its subject's. It is not read back.
    pub mentions: Vec<NodeName>,
}

impl Event {
    pub fn new(
        time: Timestamp,
        source: impl ToString,
        subject: Subject,
        summary: impl Into<String>,
    ) -> Self {
        Self {
            time,
            source: source.to_string(),
            key: None,
            subject,
            summary: summary.into(),
            detail: None,
            mentions: Vec::new(),
        }
    }

    #[must_use]
    pub fn keyed(self, key: String) -> Self {
        Self { key: Some(key), ..self }
    }

    #[must_use]
    pub fn quoting(self, detail: impl Into<Option<Captured>>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    #[must_use]
    pub fn mentioning(self, nodes: impl IntoIterator<Item = NodeName>) -> Self {
        Self { mentions: nodes.into_iter().collect(), ..self }
    }
}
