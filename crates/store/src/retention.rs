use crate::{Result, Store};

/// Each statement drops the oldest rows past a count, and none drops anything still in use.
///
/// Counts rather than ages, so that a clock that jumps forward erases nothing.
const CAPS: [(&str, i64); 7] = [
    ("DELETE FROM outbox WHERE id <= (SELECT max(id) FROM outbox) - ?", 20_000),
    ("DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?", 2_000_000),
    ("DELETE FROM incidents WHERE NOT holds AND id <= (SELECT max(id) FROM incidents) - ?", 50_000),
    ("DELETE FROM jobs WHERE ended IS NOT NULL AND id <= (SELECT max(id) FROM jobs) - ?", 200_000),
    ("DELETE FROM runs WHERE finished AND id <= (SELECT max(id) FROM runs) - ?", 50_000),
    (
        "DELETE FROM tenures
         WHERE id NOT IN (SELECT max(id) FROM tenures GROUP BY node) AND id <= (SELECT max(id) FROM tenures) - ?",
        20_000,
    ),
    (
        "DELETE FROM conf_versions
         WHERE id NOT IN (SELECT version FROM conf_marks) AND id <= (SELECT max(id) FROM conf_versions) - ?",
        1_000,
    ),
];

impl Store {
    /// Keeps every table within its cap.
    pub async fn prune(&self) -> Result<()> {
        self.prune_to(|cap| cap).await
    }

    async fn prune_to(&self, keep: impl Fn(i64) -> i64) -> Result<()> {
        let mut transaction = self.begin().await?;
        for (statement, cap) in CAPS {
            sqlx::query(statement).bind(keep(cap)).execute(&mut *transaction.0).await?;
        }
        let tidy = "DELETE FROM conf_blobs WHERE digest NOT IN (SELECT blob FROM conf_files);
            DELETE FROM mentions WHERE event < (SELECT min(id) FROM events);
            PRAGMA incremental_vacuum";
        sqlx::raw_sql(tidy).execute(&mut *transaction.0).await?;
        transaction.commit().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn pruning_spares_what_is_still_in_use() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).await.unwrap();
        let rows = "INSERT INTO incidents VALUES (1, NULL, 1, ''), (2, 5, 0, ''), (3, 5, 0, '');
            INSERT INTO runs VALUES (1, '', 0, 0, 0, NULL, ''), (2, '', 0, 0, 1, NULL, ''), (3, '', 0, 0, 1, NULL, '');
            INSERT INTO jobs VALUES (1, 1, 0, '', '', NULL, 0, ''), (2, 2, 0, '', '', 5, 0, ''), (3, 3, 0, '', '', 5, 0, '');
            INSERT INTO events VALUES (1, 0, '', NULL, '', '', '', NULL), (2, 0, '', NULL, '', '', '', NULL);
            INSERT INTO conf_versions VALUES (1, 'a', '', 0, 0), (2, 'b', '', 0, 0), (3, 'c', '', 0, 0);
            INSERT INTO conf_blobs VALUES ('1', x''), ('2', x'');
            INSERT INTO conf_files VALUES (1, 'f', '1', 0, 0, 0, NULL), (2, 'f', '2', 0, 0, 0, NULL);
            INSERT INTO conf_marks VALUES ('baseline', 1)";
        sqlx::raw_sql(rows).execute(&store.writer).await.unwrap();
        store.prune_to(|_| 1).await.unwrap();

        let left = "SELECT (SELECT group_concat(id) FROM (SELECT id FROM incidents ORDER BY id))
            || ' ' || (SELECT group_concat(id) FROM (SELECT id FROM jobs ORDER BY id))
            || ' ' || (SELECT group_concat(id) FROM (SELECT id FROM runs ORDER BY id))
            || ' ' || (SELECT group_concat(id) FROM (SELECT id FROM conf_versions ORDER BY id))
            || ' ' || (SELECT group_concat(id) FROM events) || ' ' || (SELECT group_concat(digest) FROM conf_blobs)";
        let left: String = sqlx::query_scalar(left).fetch_one(&store.readers).await.unwrap();
        assert_eq!(left, "1,3 1,3 1,3 1,3 2 1");
    }
}
