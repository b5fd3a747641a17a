use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::{
    SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};

use crate::Store;
use crate::backup::{DATABASE, take_incoming};

pub(crate) static MIGRATIONS: Migrator = sqlx::migrate!("../../migrations");

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another headwarden is already running on {}", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} was written by a newer headwarden (schema {version}) and has not been touched; \
         install that release again, or move the file away to start without its history",
        path.display()
    )]
    Newer { path: PathBuf, version: i64 },
    #[error("cannot open {}: {reason}", path.display())]
    Unusable { path: PathBuf, reason: String },
}

impl Store {
    /// Opens or creates `headwarden.db` in `dir`, and keeps other daemons out until it is dropped.
    pub async fn open(dir: &Path) -> Result<Self, OpenError> {
        let path = dir.join(DATABASE);
        let unusable = |error: &dyn std::fmt::Display| OpenError::Unusable {
            path: path.clone(),
            reason: error.to_string(),
        };

        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .map_err(|error| unusable(&error))?;
        let lock = private_file(&dir.join("lock")).map_err(|error| unusable(&error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(dir.to_owned()),
            TryLockError::Error(error) => unusable(&error),
        })?;
        take_incoming(dir).map_err(|error| unusable(&error))?;
        // SQLite gives its log the mode of this file.
        let is_new = private_file(&path)
            .and_then(|file| file.metadata())
            .map_err(|error| unusable(&error))?
            .len()
            == 0;

        let options = SqliteConnectOptions::new().filename(&path);
        let mut writing = options
            .clone()
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        // It must come before the first table. Later it would write to a file that we may yet refuse.
        if is_new {
            writing = writing.auto_vacuum(SqliteAutoVacuum::Incremental);
        }
        let writer = SqlitePoolOptions::new()
            .max_connections(1)
            .connect_with(writing)
            .await
            .map_err(|e| unusable(&e))?;
        MIGRATIONS.run(&writer).await.map_err(|error| match error {
            MigrateError::VersionMissing(version) => {
                OpenError::Newer { path: path.clone(), version }
            }
            other => unusable(&other),
        })?;
        let readers =
            SqlitePoolOptions::new().max_connections(3).connect_lazy_with(options.read_only(true));
        Ok(Self { writer, readers, _lock: Some(Arc::new(lock)) })
    }

    /// For another process than the daemon. It takes no lock, migrates nothing and cannot write.
    pub async fn open_to_read(dir: &Path) -> Result<Self, OpenError> {
        let path = dir.join(DATABASE);
        let options = SqliteConnectOptions::new().filename(&path).read_only(true);
        let readers = SqlitePoolOptions::new().max_connections(1).connect_with(options).await;
        let readers = readers.map_err(|it| OpenError::Unusable { path, reason: it.to_string() })?;
        Ok(Self { writer: readers.clone(), readers, _lock: None })
    }

    /// A store that is gone when it is dropped. It has one connection, so a read waits for a transaction.
    pub async fn in_memory() -> crate::Result<Self> {
        let pool =
            SqlitePoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
        // A ping that is cut short would cost the connection, and the database with it.
        let writer = pool.test_before_acquire(false).connect("sqlite::memory:").await?;
        MIGRATIONS.run(&writer).await.map_err(sqlx::Error::from)?;
        Ok(Self { readers: writer.clone(), writer, _lock: None })
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_database_is_durable_and_can_shrink() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).await.unwrap();
        let query = "SELECT * FROM pragma_journal_mode, pragma_synchronous, pragma_auto_vacuum";
        let settings: (String, u8, u8) =
            sqlx::query_as(query).fetch_one(&store.writer).await.unwrap();
        assert_eq!(settings, ("wal".to_owned(), 2, 2), "WAL, FULL and INCREMENTAL");
    }
}
