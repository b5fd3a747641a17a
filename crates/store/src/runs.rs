use headwarden_model::{IncidentId, Run, RunId, Runbook};
use jiff::Timestamp;
use sqlx::Sqlite;
use sqlx::query::QueryScalar;
use sqlx::sqlite::SqliteArguments;
use sqlx::types::Json;

use crate::{Result, Store, Transaction, Window};

impl Transaction {
    /// Stores a new run, and gives it its id.
    pub async fn add_run(&mut self, run: &mut Run, idempotency_key: Option<&str>) -> Result<()> {
        let inserted = sqlx::query(
            "INSERT INTO runs (runbook, incident, created_at, finished, idempotency_key, body) VALUES (?, ?, ?, 0, ?, '')",
        )
        .bind(run.plan.request.runbook.to_string())
        .bind(run.incident.map(|id| id.0))
        .bind(run.created_at.as_microsecond())
        .bind(idempotency_key)
        .execute(&mut *self.0)
        .await?;
        run.id = RunId(inserted.last_insert_rowid());
        self.save_run(run).await
    }

    pub async fn save_run(&mut self, run: &Run) -> Result<()> {
        let query = sqlx::query("UPDATE runs SET finished = ?, body = ? WHERE id = ?");
        query
            .bind(run.state.is_final())
            .bind(Json(run))
            .bind(run.id.0)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }
}

impl Store {
    async fn select_runs(
        &self,
        query: QueryScalar<'_, Sqlite, Json<Run>, SqliteArguments>,
    ) -> Result<Vec<Run>> {
        Ok(query.fetch_all(&self.readers).await?.into_iter().map(|Json(run)| run).collect())
    }

    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self
            .select_runs(sqlx::query_scalar("SELECT body FROM runs WHERE id = ?").bind(id.0))
            .await?
            .pop())
    }

    pub async fn run_with_key(&self, idempotency_key: &str) -> Result<Option<Run>> {
        let query = sqlx::query_scalar("SELECT body FROM runs WHERE idempotency_key = ?");
        Ok(self.select_runs(query.bind(idempotency_key)).await?.pop())
    }

    pub async fn last_run_for(&self, incident: IncidentId) -> Result<Option<Run>> {
        let query =
            sqlx::query_scalar("SELECT body FROM runs WHERE incident = ? ORDER BY id DESC LIMIT 1");
        Ok(self.select_runs(query.bind(incident.0)).await?.pop())
    }

    pub async fn runs(&self, window: Window) -> Result<Vec<Run>> {
        let query = sqlx::query_scalar(
            "SELECT body FROM runs WHERE id < ? AND created_at >= ? ORDER BY id DESC LIMIT ?",
        );
        self.select_runs(query.bind(window.upper_id()).bind(window.earliest()).bind(window.limit))
            .await
    }

    pub async fn runs_of(&self, runbook: Runbook, since: Timestamp) -> Result<Vec<Run>> {
        let query =
            sqlx::query_scalar("SELECT body FROM runs WHERE runbook = ? AND created_at >= ?");
        self.select_runs(query.bind(runbook.to_string()).bind(since.as_microsecond())).await
    }

    /// Those that wait or run, oldest first.
    pub async fn unfinished_runs(&self) -> Result<Vec<Run>> {
        self.select_runs(sqlx::query_scalar("SELECT body FROM runs WHERE NOT finished ORDER BY id"))
            .await
    }
}
