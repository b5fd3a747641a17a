//! Events, incidents, runs, config versions, controls, the outbox and cursors in SQLite.
//!
//! Reads go through the [`Store`]. Writes go through a [`Transaction`], of which there is one at a time.

pub mod backup;
mod controls;
mod cursors;
mod events;
mod incidents;
mod jobs;
mod open;
mod outbox;
mod page;
mod retention;
mod runs;
mod tenures;
mod versions;

use std::fs::File;
use std::sync::Arc;

use jiff::Timestamp;
use sqlx::{Sqlite, SqlitePool};

pub use events::EventFilter;
pub use open::OpenError;
pub use page::Window;
pub use versions::{Mark, VersionSummary};

#[derive(Debug, thiserror::Error)]
#[error("the database cannot be used: {0}")]
pub struct Error(#[from] sqlx::Error);

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
    _lock: Option<Arc<File>>,
}

/// Changes that are stored together or not at all. Dropping it stores none.
pub struct Transaction(sqlx::Transaction<'static, Sqlite>);

impl Store {
    pub async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction(self.writer.begin_with("BEGIN IMMEDIATE").await?))
    }

    /// Folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error(sqlx::Error::Decode(error.into()))
}

fn time(microseconds: i64) -> Result<Timestamp> {
    Timestamp::from_microsecond(microseconds).map_err(unreadable)
}
