use headwarden_model::IncidentId;
use headwarden_model::incident::Incident;
use jiff::Timestamp;
use sqlx::types::Json;

use crate::{Result, Store, Transaction, Window};

impl Transaction {
    pub async fn save_incident(&mut self, incident: &Incident) -> Result<()> {
        sqlx::query(
            "INSERT OR REPLACE INTO incidents (id, ended_at, holds, body) VALUES (?, ?, ?, ?)",
        )
        .bind(incident.id.0)
        .bind(incident.end.map(|end| end.at.as_microsecond()))
        .bind(incident.holds)
        .bind(Json(incident))
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }
}

impl Store {
    pub async fn incident(&self, id: IncidentId) -> Result<Option<Incident>> {
        let query = sqlx::query_scalar("SELECT body FROM incidents WHERE id = ?").bind(id.0);
        Ok(query.fetch_optional(&self.readers).await?.map(|Json(incident)| incident))
    }

    /// With `since`, those that were open at some time from then on.
    pub async fn incidents(&self, window: Window, only_open: bool) -> Result<Vec<Incident>> {
        let rows = sqlx::query_scalar(
            "SELECT body FROM incidents WHERE id < ? AND (ended_at IS NULL OR (NOT ? AND ended_at >= ?))
             ORDER BY id DESC LIMIT ?",
        )
        .bind(window.upper_id())
        .bind(only_open)
        .bind(window.earliest())
        .bind(window.limit)
        .fetch_all(&self.readers)
        .await?;
        Ok(rows.into_iter().map(|Json(incident)| incident).collect())
    }

    /// Those whose problem held when it was last checked, and those that have ended since a time.
    pub async fn recent_incidents(&self, since: Timestamp) -> Result<Vec<Incident>> {
        let rows = sqlx::query_scalar(
            "SELECT body FROM incidents WHERE holds OR ended_at >= ? ORDER BY id",
        )
        .bind(since.as_microsecond())
        .fetch_all(&self.readers)
        .await?;
        Ok(rows.into_iter().map(|Json(incident)| incident).collect())
    }

    /// The highest id ever given out, even if that incident has since been pruned.
    pub async fn last_incident_id(&self) -> Result<IncidentId> {
        let query = sqlx::query_scalar("SELECT seq FROM sqlite_sequence WHERE name = 'incidents'");
        Ok(IncidentId(query.fetch_optional(&self.readers).await?.unwrap_or(0)))
    }
}
