use headwarden_model::IncidentId;
use headwarden_model::incident::Notice;
use sqlx::types::Json;

use crate::{Result, Store, Transaction};

impl Transaction {
    pub async fn queue(&mut self, channel: &str, notice: &Notice) -> Result<()> {
        let query = sqlx::query("INSERT INTO outbox (channel, queued_at, body) VALUES (?, ?, ?)");
        query
            .bind(channel)
            .bind(notice.at.as_microsecond())
            .bind(Json(notice))
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn unqueue(&mut self, channel: &str, up_to: i64) -> Result<()> {
        sqlx::query("DELETE FROM outbox WHERE channel = ? AND id <= ?")
            .bind(channel)
            .bind(up_to)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }
}

impl Store {
    /// The oldest first, each with its id.
    pub async fn queued(
        &self,
        channel: &str,
        after: i64,
        limit: u32,
    ) -> Result<Vec<(i64, Notice)>> {
        let query = sqlx::query_as(
            "SELECT id, body FROM outbox WHERE channel = ? AND id > ? ORDER BY id LIMIT ?",
        );
        let rows = query.bind(channel).bind(after).bind(limit).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(id, Json(notice))| (id, notice)).collect())
    }

    /// The incidents that some channel has yet to hear of.
    pub async fn incidents_in_outbox(&self) -> Result<Vec<IncidentId>> {
        let query = sqlx::query_scalar(
            "SELECT DISTINCT body ->> 'incident' FROM outbox WHERE body ->> 'kind' IN ('incident-opened', 'incident-grew')",
        );
        Ok(query.fetch_all(&self.readers).await?.into_iter().map(IncidentId).collect())
    }

    pub async fn queue_length(&self, channel: &str) -> Result<u32> {
        let query = sqlx::query_scalar("SELECT count(*) FROM outbox WHERE channel = ?");
        Ok(query.bind(channel).fetch_one(&self.readers).await?)
    }
}
