use std::collections::BTreeMap;
use std::sync::Arc;

use headwarden_model::NodeName;
use headwarden_model::node::NodeHealth;
use jiff::Timestamp;
use sqlx::types::Json;

use crate::{Result, Store, Transaction};

impl Transaction {
    pub async fn save_node_health(&mut self, node: &NodeName, health: &NodeHealth) -> Result<()> {
        sqlx::query(
            "INSERT INTO node_health (node, time, body) VALUES (?, ?, ?)
             ON CONFLICT (node) DO UPDATE SET time = excluded.time, body = excluded.body",
        )
        .bind(node.as_ref())
        .bind(Timestamp::now().as_microsecond())
        .bind(Json(health))
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }
}

impl Store {
    pub async fn node_health(&self) -> Result<BTreeMap<NodeName, Arc<NodeHealth>>> {
        let rows: Vec<(String, Json<NodeHealth>)> =
            sqlx::query_as("SELECT node, body FROM node_health").fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(node, Json(health))| (node.into(), Arc::new(health))).collect())
    }
}
