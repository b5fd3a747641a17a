use headwarden_model::NamedToken;
use headwarden_model::run::Controls;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;

use crate::{Result, Store, Transaction};

impl Store {
    pub async fn controls(&self) -> Result<Controls> {
        self.control("brakes").await
    }

    pub async fn tokens(&self) -> Result<Vec<NamedToken>> {
        self.control("tokens").await
    }

    async fn control<T: DeserializeOwned + Default + Send + Unpin + 'static>(
        &self,
        name: &str,
    ) -> Result<T> {
        let query = sqlx::query_scalar("SELECT value FROM controls WHERE name = ?").bind(name);
        Ok(query.fetch_optional(&self.readers).await?.map(|Json(value)| value).unwrap_or_default())
    }
}

impl Transaction {
    pub async fn set_controls(&mut self, controls: &Controls) -> Result<()> {
        self.set_control("brakes", controls).await
    }

    pub async fn set_tokens(&mut self, tokens: &[NamedToken]) -> Result<()> {
        self.set_control("tokens", &tokens).await
    }

    async fn set_control(&mut self, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO controls (name, value) VALUES (?, ?)");
        query.bind(name).bind(Json(value)).execute(&mut *self.0).await?;
        Ok(())
    }
}
