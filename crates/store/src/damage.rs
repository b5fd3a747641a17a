//! Noticing that the database is corrupt, setting it aside, and saving what can be saved.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use sqlx::sqlite::SqliteAutoVacuum;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection};

use crate::backup::{INCOMING, PARTIAL, move_database};
use crate::open::{MIGRATIONS, options};
use crate::{Error, Store};

const PREFIX: &str = "corrupt-";

/// A disk that spoils every new database must not be filled with them.
const MOST_SET_ASIDE: usize = 10;

/// Tables that mean nothing without each other, those that hold back runs first.
const GROUPS: [&[&str]; 10] = [
    &["controls"],
    &["runs", "request_keys"],
    &["conf_versions", "conf_blobs", "conf_files", "conf_marks"],
    &["conf_changes"],
    &["incidents", "outbox"],
    &["cursors"],
    &["tenures"],
    &["node_health"],
    &["jobs"],
    &["events", "mentions"],
];

/// Copying more would hold up the start for too long.
const MOST_EVENTS: u32 = 200_000;

/// Counts the errors of this process that spoke of corruption, whichever query met them.
pub(crate) static ALARMS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// SQLite finds the file corrupt. Some tables may be whole.
    File,
    /// A row is not what was written, so a copy of it would be no better.
    Rows,
}

impl Error {
    pub fn damage(&self) -> Option<Damage> {
        const CORRUPT: u32 = 11;
        const NOT_A_DATABASE: u32 = 26;
        match (&self.0, self.code()) {
            (_, Some(CORRUPT | NOT_A_DATABASE)) => Some(Damage::File),
            (sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_), _) => Some(Damage::Rows),
            _ => None,
        }
    }
}

impl Store {
    /// It reads the whole file, but only after some query has met corruption.
    pub async fn is_corrupt(&self) -> bool {
        let alarms = ALARMS.load(Ordering::Relaxed);
        if self.alarms_checked.swap(alarms, Ordering::Relaxed) == alarms {
            return false;
        }
        // A connection of the pool may remember good pages that the disk no longer has.
        let verdict = async {
            let mut connection = self.readers.connect_options().connect().await?;
            let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check(1)");
            check.fetch_one(&mut connection).await
        };
        match verdict.await {
            Ok(verdict) => verdict != "ok",
            Err(error) => Error(error).damage() == Some(Damage::File),
        }
    }
}

/// The databases in `dir` that were set aside, oldest first.
pub fn corrupt_files(dir: &Path) -> Vec<PathBuf> {
    let names = dir.read_dir().into_iter().flatten().flatten();
    let names = names.filter_map(|entry| entry.file_name().into_string().ok());
    let ours = names.filter(|name| name.starts_with(PREFIX) && name.ends_with(".db"));
    let mut files: Vec<_> = ours.map(|name| dir.join(name)).collect();
    files.sort();
    files
}

/// Renames the database, which must be closed, and leaves what is whole of it for the next opening.
pub async fn set_aside(dir: &Path, damage: Damage) -> io::Result<PathBuf> {
    if corrupt_files(dir).len() >= MOST_SET_ASIDE {
        return Err(io::Error::other(format!(
            "{MOST_SET_ASIDE} are set aside already; check the disk, and move them elsewhere"
        )));
    }
    let aside = dir.join(format!("{PREFIX}{}.db", Timestamp::now().strftime("%Y%m%dT%H%M%S%6fZ")));
    move_database(dir, &aside)?;
    if damage == Damage::File
        && let Ok(copy) = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(dir)
        && salvage(&aside, copy.path()).await.is_ok_and(|groups| groups > 0)
    {
        copy.persist_noclobber(dir.join(INCOMING))?;
    }
    fs::File::open(dir)?.sync_all().map(|()| aside)
}

/// The old database may be from before a migration that added a column.
async fn shared_columns(copy: &mut SqliteConnection, table: &str) -> sqlx::Result<String> {
    let query = sqlx::query_scalar(
        "SELECT group_concat(name) FROM pragma_table_info(?1, 'main')
         WHERE name IN (SELECT name FROM pragma_table_info(?1, 'old'))",
    );
    query.bind(table).fetch_one(copy).await
}

/// Returns how many of the groups could be read.
async fn salvage(from: &Path, to: &Path) -> sqlx::Result<usize> {
    let mut copy = options(to).auto_vacuum(SqliteAutoVacuum::Incremental).connect().await?;
    MIGRATIONS.run_direct(None, &mut copy, false).await?;
    let path = from.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    sqlx::query("ATTACH ? AS old").bind(format!("file:{path}?mode=ro")).execute(&mut copy).await?;

    let mut saved = 0;
    for group in GROUPS {
        let mut statements = String::new();
        for table in group {
            let wanted = match *table {
                "events" => format!("id > (SELECT max(id) FROM old.events) - {MOST_EVENTS}"),
                "mentions" => "event >= (SELECT min(id) FROM main.events)".to_owned(),
                // It vouches for a version that may be lost.
                "cursors" => "name != 'controller'".to_owned(),
                // With a condition, SQLite reads each row and does not just copy the pages.
                _ => "true".to_owned(),
            };
            let columns = shared_columns(&mut copy, table).await.unwrap_or_default();
            statements += &format!(
                "INSERT INTO main.{table} ({columns}) SELECT {columns} FROM old.{table} WHERE {wanted};"
            );
        }
        let statements = AssertSqlSafe(statements);
        let mut transaction = copy.begin().await?;
        if sqlx::raw_sql(statements).execute(&mut *transaction).await.is_ok() {
            saved += usize::from(transaction.commit().await.is_ok());
        }
    }
    // Pagers and nodes' reasons still hold the ids of what is lost.
    let counters =
        "DELETE FROM main.sqlite_sequence WHERE name IN (SELECT name FROM old.sqlite_sequence);
        INSERT INTO main.sqlite_sequence SELECT * FROM old.sqlite_sequence";
    let _ = sqlx::raw_sql(counters).execute(&mut copy).await;
    copy.close().await.map(|()| saved)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use headwarden_model::{Event, EventKind, SubjectKind};

    use super::*;
    use crate::backup::DATABASE;
    use crate::{Batch, Window};

    #[tokio::test]
    async fn a_corrupt_table_costs_only_itself_and_the_file_is_kept_as_it_was() {
        let dir = tempfile::Builder::new().prefix("odd %?# name").tempdir().unwrap();
        let (dir, event) = (
            dir.path(),
            Event::new(
                EventKind::NodeJoined,
                Timestamp::now(),
                "test",
                SubjectKind::Node.called("n"),
                "x",
            ),
        );
        let store = Store::open(dir).await.unwrap();
        store.write(&Batch::of([event.clone()]).with_cursor("kept", &7).unwrap()).await.unwrap();
        let page = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'events'";
        let offset: u64 = sqlx::query_scalar(page).fetch_one(&store.writer).await.unwrap();
        assert!(!store.is_corrupt().await);
        store.close().await;
        drop(store);
        let file = fs::File::options().write(true).open(dir.join(DATABASE)).unwrap();
        file.write_all_at(&[0xff; 64], offset).unwrap();
        let spoiled = fs::read(dir.join(DATABASE)).unwrap();

        let events =
            async |store: &Store| store.events(Window::newest(9), &Default::default()).await;
        let store = Store::open(dir).await.unwrap();
        assert_eq!(events(&store).await.unwrap_err().damage(), Some(Damage::File));
        assert!(store.is_corrupt().await);
        store.close().await;
        drop(store);
        let aside = set_aside(dir, Damage::File).await.unwrap();

        let store = Store::open(dir).await.unwrap();
        assert_eq!(store.cursor("kept").await.unwrap(), Some(7));
        store.write(&Batch::of([event])).await.unwrap();
        assert_eq!(events(&store).await.unwrap()[0].0.0, 2, "no id is given out twice");
        assert!(fs::read(&aside).unwrap() == spoiled);
        assert_eq!(corrupt_files(dir), [aside]);
    }
}
