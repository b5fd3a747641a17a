use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sqlx::SqlitePool;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::sqlite::{
    SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};

use crate::backup::{DATABASE, create_state_dir, take_incoming};
use crate::{Error, Store};

const MAX_IDLE_LOG_BYTES: u32 = 8 << 20;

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
    #[error("cannot open {}: {}", path.display(), error.reason())]
    Unusable { path: PathBuf, error: Error },
}

impl OpenError {
    fn of(dir: &Path, error: impl Into<sqlx::Error>) -> Self {
        Self::Unusable { path: dir.join(DATABASE), error: Error(error.into()) }
    }
}

impl Store {
    fn new(writer: SqlitePool, readers: SqlitePool) -> Self {
        Self { writer, readers, _lock: None, alarms_checked: Arc::default(), stands_in: None }
    }

    /// Opens or creates `headwarden.db` in `dir`, and keeps other daemons out until it is dropped.
    pub async fn open(dir: &Path) -> Result<Self, OpenError> {
        let (path, unusable) = (dir.join(DATABASE), |error: io::Error| OpenError::of(dir, error));
        create_state_dir(dir).map_err(unusable)?;
        let lock = private_file(&dir.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(dir.to_owned()),
            TryLockError::Error(error) => unusable(error),
        })?;
        take_incoming(dir).map_err(unusable)?;
        // SQLite gives its log the mode of this file.
        let is_new = private_file(&path).and_then(|it| it.metadata()).map_err(unusable)?.len() == 0;

        let options = options(&path);
        let mut writing = options
            .clone()
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", MAX_IDLE_LOG_BYTES.to_string());
        // It must come before the first table. Later it would write to a file that we may yet refuse.
        if is_new {
            writing = writing.auto_vacuum(SqliteAutoVacuum::Incremental);
        }
        let writer = lasting(1).connect_with(writing).await.map_err(|it| OpenError::of(dir, it))?;
        if let Err(error) = MIGRATIONS.run(&writer).await {
            writer.close().await;
            return Err(match error {
                MigrateError::VersionMissing(version) => OpenError::Newer { path, version },
                MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                    OpenError::of(dir, error)
                }
                other => OpenError::of(dir, other),
            });
        }
        let readers = lasting(3).connect_lazy_with(options.read_only(true));
        Ok(Self { _lock: Some(Arc::new(lock)), ..Self::new(writer, readers) })
    }

    /// For another process than the daemon. It takes no lock, migrates nothing and cannot write.
    pub async fn open_to_read(dir: &Path) -> Result<Self, OpenError> {
        let options = options(&dir.join(DATABASE)).read_only(true);
        let readers =
            lasting(1).connect_with(options).await.map_err(|it| OpenError::of(dir, it))?;
        Ok(Self::new(readers.clone(), readers))
    }

    /// A store that is gone when it is dropped. It has one connection, so a read waits for a transaction.
    pub async fn in_memory() -> crate::Result<Self> {
        let writer = lasting(1).connect("sqlite::memory:").await?;
        MIGRATIONS.run(&writer).await.map_err(sqlx::Error::from)?;
        Ok(Self::new(writer.clone(), writer))
    }

    /// An empty store that refuses every write, to go on watching with while the real one cannot be opened.
    pub async fn stand_in(why: &OpenError) -> crate::Result<Self> {
        Ok(Self { stands_in: Some(why.to_string()), ..Self::in_memory().await? })
    }

    pub fn is_stand_in(&self) -> bool {
        self.stands_in.is_some()
    }
}

pub(crate) fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        // Under its unit the daemon can write to none of the directories that SQLite keeps temporary files in.
        .pragma("temp_store", "memory")
        // Each connection would keep 2 MB of what the kernel keeps too.
        .pragma("cache_size", "-512")
}

/// Connections that stay open: on a full disk, the log that the last one removes cannot be made again.
fn lasting(connections: u32) -> SqlitePoolOptions {
    let pool = SqlitePoolOptions::new().max_connections(connections);
    // A ping that is cut short would cost the connection.
    pool.idle_timeout(None).max_lifetime(None).test_before_acquire(false)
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
