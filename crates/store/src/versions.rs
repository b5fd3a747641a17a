use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use headwarden_model::VersionId;
use headwarden_model::conf::{History, Origin, Version};
use headwarden_slurm_conf::{File, Snapshot};
use jiff::Timestamp;

use crate::{Error, Result, Store, Transaction, Window, blobs, time, unreadable};

/// A role that one version has at a time; see [`History`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Latest,
    Loaded,
    Baseline,
}

/// A version without its files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionSummary {
    pub id: VersionId,
    pub origin: Origin,
    pub seen_at: Timestamp,
    /// When the controller was last seen to take it up.
    pub loaded_at: Option<Timestamp>,
}

impl Transaction {
    /// The version with these contents, stored now if it is new, and mended if it was damaged.
    pub async fn add_version(
        &mut self,
        snapshot: Snapshot,
        origin: Origin,
        now: Timestamp,
    ) -> Result<Version> {
        for (name, file) in &snapshot.files {
            blobs::write(&mut self.0, name, &file.digest(), &file.bytes).await?;
        }
        let digest = snapshot.digest();
        let query = sqlx::query_as(
            "SELECT id, origin, seen_at, loaded_at FROM conf_versions WHERE digest = ?",
        );
        if let Some(row) = query.bind(&digest).fetch_optional(&mut *self.0).await? {
            let VersionSummary { id, origin, seen_at, .. } = summary(row)?;
            return Ok(Version::new(id, origin, seen_at, snapshot));
        }

        let query =
            sqlx::query("INSERT INTO conf_versions (digest, origin, seen_at) VALUES (?, ?, ?)");
        let inserted = query
            .bind(&digest)
            .bind(origin.to_string())
            .bind(now.as_microsecond())
            .execute(&mut *self.0)
            .await?;
        let id = VersionId(inserted.last_insert_rowid());
        for (name, file) in &snapshot.files {
            sqlx::query("INSERT INTO conf_files (version, name, blob, mode, uid, gid, link) VALUES (?, ?, ?, ?, ?, ?, ?)")
                .bind(id.0)
                .bind(name)
                .bind(file.digest())
                .bind(file.mode)
                .bind(file.uid)
                .bind(file.gid)
                .bind(file.link.as_deref().map(|link| link.to_string_lossy()))
                .execute(&mut *self.0)
                .await?;
        }
        Ok(Version::new(id, origin, now, snapshot))
    }

    pub async fn mark(&mut self, mark: Mark, id: VersionId, now: Timestamp) -> Result<()> {
        let query = sqlx::query("INSERT OR REPLACE INTO conf_marks (name, version) VALUES (?, ?)");
        query.bind(mark.to_string()).bind(id.0).execute(&mut *self.0).await?;
        if mark == Mark::Loaded {
            let query = sqlx::query("UPDATE conf_versions SET loaded_at = ? WHERE id = ?");
            query.bind(now.as_microsecond()).bind(id.0).execute(&mut *self.0).await?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn version(&self, id: VersionId) -> Result<Option<Arc<Version>>> {
        match self.undamaged_version(id).await? {
            None if self.version_summary(id).await?.is_some() => {
                Err(Error(io::Error::other(format!("version {id} is damaged")).into()))
            }
            version => Ok(version),
        }
    }

    /// A damaged version counts as none, for those who can do without it.
    pub async fn undamaged_version(&self, id: VersionId) -> Result<Option<Arc<Version>>> {
        // In one transaction, so that pruning cannot take a part of it.
        let mut db = self.readers.begin().await?;
        let query =
            sqlx::query_as("SELECT id, origin, seen_at, loaded_at FROM conf_versions WHERE id = ?");
        let Some(row) = query.bind(id.0).fetch_optional(&mut *db).await? else { return Ok(None) };
        let VersionSummary { origin, seen_at, .. } = summary(row)?;

        let query = sqlx::query_as(
            "SELECT name, blob, mode, uid, gid, link FROM conf_files WHERE version = ?",
        );
        let rows: Vec<(_, String, _, _, _, Option<String>)> =
            query.bind(id.0).fetch_all(&mut *db).await?;
        let mut files = BTreeMap::new();
        for (name, blob, mode, uid, gid, link) in rows {
            let Some(bytes) = blobs::read(&mut db, &blob).await? else { return Ok(None) };
            files.insert(name, File { bytes, mode, uid, gid, link: link.map(PathBuf::from) });
        }
        Ok(Some(Arc::new(Version::new(id, origin, seen_at, Snapshot { files }))))
    }

    pub async fn version_summary(&self, id: VersionId) -> Result<Option<VersionSummary>> {
        let query =
            sqlx::query_as("SELECT id, origin, seen_at, loaded_at FROM conf_versions WHERE id = ?");
        query.bind(id.0).fetch_optional(&self.readers).await?.map(summary).transpose()
    }

    pub async fn versions(&self, window: Window) -> Result<Vec<VersionSummary>> {
        let query = sqlx::query_as(
            "SELECT id, origin, seen_at, loaded_at FROM conf_versions WHERE id < ? AND seen_at >= ? ORDER BY id DESC LIMIT ?",
        );
        let rows = query
            .bind(window.upper_id())
            .bind(window.earliest())
            .bind(window.limit)
            .fetch_all(&self.readers)
            .await?;
        rows.into_iter().map(summary).collect()
    }

    pub async fn history(&self) -> Result<History> {
        let mut marked: Vec<Option<Arc<Version>>> = Vec::new();
        for mark in [Mark::Baseline, Mark::Loaded, Mark::Latest] {
            let query = sqlx::query_scalar("SELECT version FROM conf_marks WHERE name = ?")
                .bind(mark.to_string());
            let id = query.fetch_optional(&self.readers).await?.map(VersionId);
            // The three are usually one version, and a large one is worth sharing.
            marked.push(
                match (id, marked.iter().flatten().find(|version| Some(version.id) == id)) {
                    (Some(id), None) => self.undamaged_version(id).await?,
                    (_, shared) => shared.cloned(),
                },
            );
        }
        let mut next = || marked.pop().flatten();
        Ok(History { latest: next(), loaded: next(), baseline: next(), named: None })
    }
}

pub(crate) fn summary(
    (id, origin, seen_at, loaded_at): (i64, String, i64, Option<i64>),
) -> Result<VersionSummary> {
    Ok(VersionSummary {
        id: VersionId(id),
        origin: origin.parse().map_err(unreadable)?,
        seen_at: time(seen_at)?,
        loaded_at: loaded_at.map(time).transpose()?,
    })
}
