use std::collections::BTreeMap;
use std::sync::Arc;

use headwarden_model::hyperpod::Tenure;
use headwarden_model::incident::Incident;
use headwarden_model::job::JobRecord;
use headwarden_model::node::NodeHealth;
use headwarden_model::{Event, IncidentId, NodeName};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::{Result, Store, unreadable};

/// About what a row takes in memory, apart from its text.
const ROW_BYTES: usize = 200;
const JOB_BYTES: usize = 4096;

/// What has been seen, to be stored together. Unlike a transaction, it can be tried again.
#[derive(Default)]
pub struct Batch {
    pub events: Vec<Event>,
    pub jobs: Vec<JobRecord>,
    pub tenures: Vec<Tenure>,
    pub incidents: BTreeMap<IncidentId, Incident>,
    pub node_health: BTreeMap<NodeName, Arc<NodeHealth>>,
    cursors: BTreeMap<String, Box<RawValue>>,
}

impl Batch {
    pub fn of(events: impl Into<Vec<Event>>) -> Self {
        Self { events: events.into(), ..Self::default() }
    }

    pub fn with_cursor(mut self, name: impl ToString, value: &impl Serialize) -> Result<Self> {
        self.cursors.insert(name.to_string(), to_raw_value(value).map_err(unreadable)?);
        Ok(self)
    }

    pub fn append(&mut self, later: Self) {
        self.events.extend(later.events);
        self.jobs.extend(later.jobs);
        self.tenures.extend(later.tenures);
        self.incidents.extend(later.incidents);
        self.node_health.extend(later.node_health);
        self.cursors.extend(later.cursors);
    }

    pub fn is_empty(&self) -> bool {
        self.bytes() + self.incidents.len() + self.node_health.len() + self.cursors.len() == 0
    }

    /// The rough size of what adds up. The rest replaces its earlier self.
    pub fn bytes(&self) -> usize {
        let event = |event: &Event| {
            let detail = event.detail.as_ref().map_or(0, |detail| detail.reveal().len());
            ROW_BYTES + event.summary.len() + detail + event.mentions.len() * ROW_BYTES / 4
        };
        let events: usize = self.events.iter().map(event).sum();
        events + self.jobs.len() * JOB_BYTES + self.tenures.len() * ROW_BYTES
    }
}

impl Store {
    pub async fn write(&self, batch: &Batch) -> Result<()> {
        let mut transaction = self.begin().await?;
        for incident in batch.incidents.values() {
            transaction.save_incident(incident).await?;
        }
        for job in &batch.jobs {
            transaction.save_job(job).await?;
        }
        for tenure in &batch.tenures {
            transaction.add_tenure(tenure).await?;
        }
        for (node, health) in &batch.node_health {
            transaction.save_node_health(node, health).await?;
        }
        for event in &batch.events {
            transaction.add_event(event).await?;
        }
        for (name, value) in &batch.cursors {
            transaction.set_cursor(name, value).await?;
        }
        transaction.commit().await
    }
}
