//! What became of the config directory, in order.

use headwarden_model::conf::{ChangeKind, ConfChange};
use headwarden_model::{Captured, VersionId};
use sqlx::SqliteExecutor;

use crate::versions::summary;
use crate::{Result, Store, Transaction, VersionSummary, Window, time, unreadable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredChange {
    pub id: i64,
    pub change: ConfChange,
    pub version: VersionSummary,
    /// No later change brought the same version, and this one is no deletion.
    pub is_its_last_arrival: bool,
}

/// What the changes so far say of the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDisk {
    Unknown,
    Version(VersionId),
    Deleted,
}

async fn on_disk(db: impl SqliteExecutor<'_>) -> Result<OnDisk> {
    let query = sqlx::query_as(
        "SELECT kind = 'deleted', version FROM conf_changes WHERE kind != 'served' ORDER BY id DESC LIMIT 1",
    );
    Ok(match query.fetch_optional(db).await? {
        None => OnDisk::Unknown,
        Some((false, version)) => OnDisk::Version(VersionId(version)),
        Some((true, _)) => OnDisk::Deleted,
    })
}

impl Transaction {
    pub async fn add_change(&mut self, change: &ConfChange) -> Result<()> {
        sqlx::query(
            "INSERT INTO conf_changes (time, kind, version, previous, diff) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(change.at.as_microsecond())
        .bind(change.kind.to_string())
        .bind(change.version.0)
        .bind(change.previous.map(|id| id.0))
        .bind(change.diff.as_ref().map(Captured::reveal))
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }

    pub async fn on_disk(&mut self) -> Result<OnDisk> {
        on_disk(&mut *self.0).await
    }

    /// The kinds of the changes that this version is in.
    pub async fn kinds_of_change(&mut self, version: VersionId) -> Result<Vec<ChangeKind>> {
        let query = sqlx::query_scalar("SELECT DISTINCT kind FROM conf_changes WHERE version = ?");
        let kinds: Vec<String> = query.bind(version.0).fetch_all(&mut *self.0).await?;
        kinds.iter().map(|kind| kind.parse().map_err(unreadable)).collect()
    }
}

impl Store {
    pub async fn on_disk(&self) -> Result<OnDisk> {
        on_disk(&self.readers).await
    }

    pub async fn changes(&self, window: Window) -> Result<Vec<StoredChange>> {
        let rows: Vec<(_, _, String, Option<_>, Option<String>, _, _, _, _, _)> = sqlx::query_as(
            "SELECT change.id, time, kind, previous, diff,
                 change.id IS (SELECT max(id) FROM conf_changes WHERE version = change.version AND kind != 'deleted'),
                 version, origin, seen_at, loaded_at
             FROM conf_changes AS change JOIN conf_versions ON conf_versions.id = version
             WHERE change.id < ? AND time >= ? ORDER BY change.id DESC LIMIT ?",
        )
        .bind(window.upper_id())
        .bind(window.earliest())
        .bind(window.limit)
        .fetch_all(&self.readers)
        .await?;

        let mut changes = Vec::new();
        for (id, at, kind, previous, diff, is_its_last_arrival, version, origin, seen, loaded) in
            rows
        {
            let version = summary((version, origin, seen, loaded))?;
            let change = ConfChange {
                at: time(at)?,
                kind: kind.parse().map_err(unreadable)?,
                version: version.id,
                previous: previous.map(VersionId),
                diff: diff.map(Captured::whole),
            };
            changes.push(StoredChange { id, change, version, is_its_last_arrival });
        }
        Ok(changes)
    }

    /// The version that `version` last replaced on disk, if it is still stored.
    pub async fn replaced_by(&self, version: VersionId) -> Result<Option<VersionId>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM conf_versions WHERE id = (
                 SELECT previous FROM conf_changes
                 WHERE version = ?1 AND kind NOT IN ('deleted', 'served') AND previous IS NOT ?1
                 ORDER BY id DESC LIMIT 1
             )",
        );
        Ok(query.bind(version.0).fetch_optional(&self.readers).await?.map(VersionId))
    }

    /// Whether `to` came after `from`, with no return to an older version in between.
    pub async fn is_edited_from(&self, from: VersionId, to: VersionId) -> Result<bool> {
        let query = sqlx::query_scalar(
            "WITH arrivals AS (SELECT * FROM conf_changes WHERE kind != 'deleted' AND previous IS NOT version)
             SELECT first < last AND NOT EXISTS (
                 SELECT 1 FROM arrivals WHERE id > first AND id <= last AND (kind = 'returned' OR previous > version)
             ) FROM (
                 SELECT (SELECT coalesce(max(id), 0) FROM arrivals WHERE version = ?) AS first,
                        (SELECT coalesce(max(id), 0) FROM arrivals WHERE version = ?) AS last
             )",
        );
        Ok(query.bind(from.0).bind(to.0).fetch_one(&self.readers).await?)
    }
}
