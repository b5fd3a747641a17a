//! Bounds the database by age, by rows and by size. Of what is still in use, only the oldest unsent notices are dropped.

use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use crate::{Result, Store};

/// A run's journal must not wait long for the writer.
const ROWS_PER_TRANSACTION: u32 = 2000;

/// While the file is too large every cap shrinks, which first trims the table that is nearest to its own.
const SHRINK: f64 = 0.85;
const LEAST_SHARE: f64 = 0.001;

struct Table {
    name: &'static str,
    /// The rows that are no longer in use.
    spent: &'static str,
    /// What a row's age is counted from, if it has one.
    time: &'static str,
    /// A span of ids.
    cap: u32,
}

const TABLES: [Table; 9] = [
    Table { name: "outbox", spent: "true", time: "NULL", cap: 20_000 },
    Table { name: "events", spent: "true", time: "time", cap: 2_000_000 },
    Table { name: "incidents", spent: "NOT holds", time: "ended_at", cap: 50_000 },
    // A job takes one id as it starts and another as it ends.
    Table { name: "jobs", spent: "ended IS NOT NULL", time: "ended", cap: 400_000 },
    Table { name: "runs", spent: "finished", time: "created_at", cap: 50_000 },
    // It has a row for each node's name, so only age matters.
    Table { name: "node_health", spent: "true", time: "time", cap: u32::MAX },
    Table {
        name: "tenures",
        spent: "id NOT IN (SELECT max(id) FROM tenures GROUP BY node)",
        time: "NULL",
        cap: 20_000,
    },
    Table {
        name: "conf_changes",
        spent: "id < (SELECT max(id) FROM conf_changes WHERE kind != 'served')",
        time: "time",
        cap: 1_000,
    },
    Table {
        name: "conf_versions",
        spent: "id NOT IN (
            SELECT version FROM conf_marks UNION SELECT version FROM conf_changes
            UNION SELECT previous FROM conf_changes WHERE previous IS NOT NULL
        )",
        time: "coalesce(loaded_at, seen_at)",
        cap: 1_000,
    },
];

impl Store {
    /// Drops what is from `before`, and then the oldest of the rest until the file fits.
    pub async fn prune(&self, before: Timestamp, max_bytes: u64) -> Result<()> {
        // On a full disk this fails, and the rest may yet make room.
        let packed = self.pack_plain_blobs().await;
        let mut share = 1.0;
        loop {
            let mut dropped = 0;
            for table in &TABLES {
                dropped += self.trim(table, before, (f64::from(table.cap) * share) as u32).await?;
            }
            if dropped > 0 {
                self.drop_orphans().await?;
            }
            share *= SHRINK;
            if self.bytes("page_count - freelist_count").await? <= max_bytes || share < LEAST_SHARE
            {
                return self.give_back().await.and(packed);
            }
        }
    }

    async fn trim(&self, table: &Table, before: Timestamp, keep: u32) -> Result<u64> {
        let Table { name, spent, time, .. } = table;
        let statement = format!(
            "DELETE FROM {name}
             WHERE id IN (SELECT id FROM {name} WHERE {spent} ORDER BY id LIMIT {ROWS_PER_TRANSACTION})
               AND (+{time} < ? OR +id <= (SELECT max(id) FROM {name}) - ?)"
        );
        let mut total = 0;
        loop {
            let query = sqlx::query(AssertSqlSafe(&*statement));
            let query = query.bind(before.as_microsecond()).bind(keep);
            match query.execute(&self.writer).await?.rows_affected() {
                0 => return Ok(total),
                dropped => total += dropped,
            }
        }
    }

    async fn drop_orphans(&self) -> Result<()> {
        let orphans = "DELETE FROM conf_blobs WHERE digest NOT IN (
                SELECT blob FROM conf_files
                UNION SELECT base FROM conf_blobs WHERE base IS NOT NULL AND digest IN (SELECT blob FROM conf_files)
            );
            DELETE FROM mentions WHERE event < (SELECT coalesce(min(id), 1e18) FROM events);
            DELETE FROM event_hours WHERE hour < (SELECT min(time) FROM events) / 3600000000";
        Ok(sqlx::raw_sql(orphans).execute(&self.writer).await.map(drop)?)
    }

    /// Returns the free pages to the file system, a few at a time.
    async fn give_back(&self) -> Result<()> {
        let mut before = u64::MAX;
        loop {
            let free = self.bytes("freelist_count").await?;
            if free == 0 || free >= std::mem::replace(&mut before, free) {
                return Ok(());
            }
            sqlx::raw_sql("PRAGMA incremental_vacuum(1000)").execute(&self.writer).await?;
        }
    }

    async fn bytes(&self, pages: &'static str) -> Result<u64> {
        let query = format!(
            "SELECT ({pages}) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        );
        Ok(sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&self.writer).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In each table but the events, row 1 is in use and row 2 is not. Both are from 1970.
    const OLD: &str = "INSERT INTO incidents VALUES (1, 5, 1, ''), (2, 5, 0, '');
        INSERT INTO runs VALUES (1, '', 0, 0, 0, NULL, ''), (2, '', 0, 0, 1, NULL, '');
        INSERT INTO jobs VALUES (1, 1, 0, '', '', NULL, 0, ''), (2, 2, 0, '', '', 5, 0, '');
        INSERT INTO events (id, time, source, key, subject_kind, subject_id, summary, detail) VALUES (1, 0, '', NULL, '', '', '', NULL);
        INSERT INTO conf_versions VALUES (1, 'a', '', 0, 0), (2, 'b', '', 0, 0);
        INSERT INTO conf_blobs VALUES ('1', x'', 1, NULL), ('2', x'', 1, NULL);
        INSERT INTO conf_files VALUES (1, 'f', '1', 0, 0, 0, NULL), (2, 'f', '2', 0, 0, 0, NULL);
        INSERT INTO conf_marks VALUES ('baseline', 1);";

    /// From the year 2001.
    const NEW: &str = "INSERT INTO incidents VALUES (999, 1e15, 0, '');
        INSERT INTO runs VALUES (999, '', 0, 1e15, 1, NULL, '');
        INSERT INTO jobs VALUES (999, 3, 0, '', '', 1e15, 0, '');
        INSERT INTO events (id, time, source, key, subject_kind, subject_id, summary, detail) VALUES (9999, 1e15, '', NULL, '', '', '', NULL);
        INSERT INTO conf_versions VALUES (999, 'c', '', 0, 1e15);";

    async fn store(dir: &tempfile::TempDir, more: &'static str) -> Store {
        let store = Store::open(dir.path()).await.unwrap();
        for rows in [OLD, NEW, more] {
            sqlx::raw_sql(rows).execute(&store.writer).await.unwrap();
        }
        store
    }

    async fn left(store: &Store) -> String {
        let ids = ["incidents", "runs", "jobs", "conf_versions"]
            .map(|table| format!("(SELECT group_concat(id ORDER BY id) FROM {table})"));
        let query = format!(
            "SELECT concat_ws(' ', {}, (SELECT group_concat(digest ORDER BY digest) FROM conf_blobs), (SELECT min(id) FROM events))",
            ids.join(", ")
        );
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&store.readers).await.unwrap()
    }

    #[tokio::test]
    async fn neither_age_nor_size_drops_what_is_still_in_use() {
        let year_2000 = "2000-01-01T00:00:00Z".parse().unwrap();
        for (before, max_bytes) in [(year_2000, u64::MAX), (Timestamp::MIN, 0)] {
            let dir = tempfile::tempdir().unwrap();
            let store = store(&dir, "").await;
            store.prune(before, max_bytes).await.unwrap();
            assert_eq!(left(&store).await, "1,999 1,999 1,999 1,999 1 9999");
        }
    }

    #[tokio::test]
    async fn an_old_version_stays_while_a_kept_change_leads_to_it_or_from_it() {
        let year_2000 = "2000-01-01T00:00:00Z".parse().unwrap();
        for (changes, versions) in [
            ("(1, 0, 'edited', 2, 1, ''), (2, 1e15, 'edited', 999, 2, '')", " 1,2,999 "),
            ("(1, 1e15, 'returned', 2, 1, ''), (2, 1e15, 'edited', 999, 1, '')", " 1,2,999 "),
            ("(1, 0, 'edited', 2, 1, ''), (2, 1e15, 'edited', 999, 1, '')", " 1,999 1 "),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let store = store(&dir, "").await;
            let changes = AssertSqlSafe(format!("INSERT INTO conf_changes VALUES {changes}"));
            sqlx::raw_sql(changes).execute(&store.writer).await.unwrap();
            store.prune(year_2000, u64::MAX).await.unwrap();
            assert!(left(&store).await.contains(versions), "{}", left(&store).await);
        }
    }

    #[tokio::test]
    async fn a_flood_of_events_shrinks_to_the_size_and_costs_nothing_else() {
        let flood =
            "DELETE FROM conf_versions WHERE id = 999; DELETE FROM incidents WHERE id = 999;
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 80000)
            INSERT INTO events (id, time, source, key, subject_kind, subject_id, summary, detail) SELECT NULL, 1e15, '', NULL, '', '', '', hex(zeroblob(100)) FROM n";
        let (dir, max_bytes) = (tempfile::tempdir().unwrap(), 16 << 20);
        let store = store(&dir, flood).await;
        assert!(store.bytes("page_count").await.unwrap() > max_bytes);
        store.prune(Timestamp::MIN, max_bytes).await.unwrap();
        assert!(left(&store).await.starts_with("1,2 1,2,999 1,2,999 1,2 1,2 "));
        store.close().await;
        let size = dir.path().join("headwarden.db").metadata().unwrap().len();
        assert!((max_bytes * 3 / 4..=max_bytes).contains(&size), "{size}");
    }
}
