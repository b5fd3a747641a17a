//! Copies of the database, and how one takes its place.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{ConnectOptions, Connection};

use crate::open::{MIGRATIONS, options};
use crate::{Result, Store, Transaction};

pub const DATABASE: &str = "headwarden.db";

/// A copy by this name in the state directory becomes the database when that is next opened.
pub const INCOMING: &str = "incoming.db";

/// Starts the name of a copy that is being made.
pub const PARTIAL: &str = "partial-";

const LABEL: &str = "backup";

/// More ids than are given out between a backup and the loss of its disk. Nodes' reasons and pagers still hold those.
const ID_GAP: i64 = 1000;

/// What a copy says of itself. It stays in the database until the daemon has voided what the copy left unfinished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub cluster: String,
    pub made_at: Timestamp,
    /// The hashes of the tokens that had been revoked by then.
    #[serde(default)]
    pub revoked: BTreeSet<String>,
}

/// Copies the database in `dir` as of one moment, into a file that is empty. A daemon may be writing to it meanwhile.
pub async fn copy(dir: &Path, to: &Path, label: &Label) -> Result<()> {
    let mut source = options(&dir.join(DATABASE)).read_only(true).connect().await?;
    sqlx::query("VACUUM INTO ?").bind(to.to_string_lossy()).execute(&mut source).await?;
    source.close().await?;
    // This commit also syncs the file, which VACUUM does not.
    let mut copy = options(to).connect().await?;
    let query = sqlx::query("INSERT OR REPLACE INTO cursors (name, value) VALUES (?, ?)");
    query.bind(LABEL).bind(Json(label)).execute(&mut copy).await?;
    Ok(copy.close().await?)
}

/// The label of a copy that is whole and that this release can open, or else why it is not one.
pub async fn inspect(copy: &Path) -> std::result::Result<Label, String> {
    let read = async {
        let mut copy = options(copy).read_only(true).immutable(true).connect().await?;
        let verdict: String =
            sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut copy).await?;
        let version: i64 = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations")
            .fetch_one(&mut copy)
            .await?;
        let query = sqlx::query_scalar("SELECT value FROM cursors WHERE name = ?").bind(LABEL);
        let label: Option<Json<Label>> = query.fetch_optional(&mut copy).await?;
        copy.close().await.map(|()| (verdict, version, label))
    };
    match read.await {
        Err(error) => Err(format!("it is damaged, or is no backup: {error}")),
        Ok((verdict, ..)) if verdict != "ok" => Err("it is damaged".to_owned()),
        Ok((_, version, _)) if !MIGRATIONS.version_exists(version) => {
            Err("a newer headwarden made it".to_owned())
        }
        Ok((.., label)) => label
            .map(|Json(label)| label)
            .ok_or("it was not made by \"headwarden backup create\"".to_owned()),
    }
}

/// The hashes of those tokens in a copy that the events of the database in `dir` show to be revoked since.
pub async fn revoked_since(dir: &Path, copy: &Path, label: &Label) -> Result<Vec<String>> {
    let mut current = options(&dir.join(DATABASE)).read_only(true).connect().await?;
    sqlx::query("ATTACH ? AS copy").bind(copy.to_string_lossy()).execute(&mut current).await?;
    let query = sqlx::query_scalar(
        "SELECT token.value ->> 'sha256'
         FROM main.events, copy.controls, json_each(copy.controls.value) AS token
         WHERE copy.controls.name = 'tokens' AND source = 'headwarden' AND time >= ?
           AND summary GLOB '* revoked the token ' || (token.value ->> 'name')",
    );
    let hashes = query.bind(label.made_at.as_microsecond()).fetch_all(&mut current).await?;
    Ok(current.close().await.map(|()| hashes)?)
}

/// Where the database goes when the copy that is now incoming replaces it. The same after a crash half way.
pub fn place_of_replaced(dir: &Path) -> io::Result<PathBuf> {
    let incoming = dir.join(INCOMING).metadata()?;
    Ok(dir.join(format!("replaced-{}.{}.db", incoming.mtime(), incoming.mtime_nsec())))
}

/// Called under the directory's lock, with the database closed.
pub(crate) fn take_incoming(dir: &Path) -> io::Result<()> {
    let Ok(aside) = place_of_replaced(dir) else { return Ok(()) };
    move_database(dir, &aside)?;
    fs::rename(dir.join(INCOMING), dir.join(DATABASE))?;
    fs::File::open(dir)?.sync_all()
}

/// With its log, which SQLite would otherwise apply to the next database.
pub(crate) fn move_database(dir: &Path, to: &Path) -> io::Result<()> {
    for ending in ["-wal", "-shm", ""] {
        let from = dir.join(format!("{DATABASE}{ending}"));
        match fs::rename(from, format!("{}{ending}", to.display())) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Only its owner can enter it.
pub fn create_state_dir(dir: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

impl Store {
    /// Set while this database is a copy that no daemon has taken over yet.
    pub async fn label(&self) -> Result<Option<Label>> {
        self.cursor(LABEL).await
    }
}

impl Transaction {
    /// Drops the label and the unsent notices, and skips the ids that the lost database may have given out.
    pub async fn take_over_copy(&mut self) -> Result<()> {
        sqlx::query("DELETE FROM cursors WHERE name = ?").bind(LABEL).execute(&mut *self.0).await?;
        sqlx::query("DELETE FROM outbox").execute(&mut *self.0).await?;
        let counters = "INSERT INTO sqlite_sequence SELECT column1, 0 FROM (VALUES ('runs'), ('incidents'), ('events'))
            WHERE column1 NOT IN (SELECT name FROM sqlite_sequence)";
        sqlx::query(counters).execute(&mut *self.0).await?;
        let skip = sqlx::query(
            "UPDATE sqlite_sequence SET seq = seq + ? WHERE name IN ('runs', 'incidents', 'events')",
        );
        skip.bind(ID_GAP).execute(&mut *self.0).await?;
        Ok(())
    }
}
