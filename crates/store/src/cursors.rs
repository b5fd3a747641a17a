use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;

use crate::{Result, Store, Transaction};

impl Store {
    pub async fn cursor<T: DeserializeOwned + Send + Unpin + 'static>(
        &self,
        name: &str,
    ) -> Result<Option<T>> {
        let query = sqlx::query_scalar("SELECT value FROM cursors WHERE name = ?").bind(name);
        Ok(query.fetch_optional(&self.readers).await?.map(|Json(value)| value))
    }
}

impl Transaction {
    pub async fn set_cursor(&mut self, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO cursors (name, value) VALUES (?, ?)");
        query.bind(name).bind(Json(value)).execute(&mut *self.0).await?;
        Ok(())
    }
}
