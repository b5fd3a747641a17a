use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;

use futures::{StreamExt, TryStreamExt};
use headwarden_model::diagnosis::Blame;
use headwarden_model::job::{Attempt, JobRecord, JobRef, JobStatus, RunInBrief};
use headwarden_model::{Cause, NodeName};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, QueryBuilder};

use crate::{Result, Store, Transaction, Window, time, unreadable};

/// As the indexes spell them.
const STATE: &str = "iif(json_valid(body), body ->> '$.job.status.state', NULL)";
const UID: &str = "iif(json_valid(body), body ->> '$.job.status.user.uid', NULL)";

const TOP: &str = "$.diagnosis.findings[0]";
const CAUSE: &str = "coalesce(body ->> '$.diagnosis.findings[0].cause', 'unknown')";

#[derive(Debug, Default)]
pub struct JobFilter {
    pub only_failed: bool,
    /// Only the tasks of this array.
    pub array: Option<u64>,
    /// The only user whose jobs the caller may see.
    pub uid: Option<u32>,
    pub user: Option<String>,
    pub cause: Option<Cause>,
    /// Only those that had one of these, unless there are none.
    pub nodes: BTreeSet<NodeName>,
    pub each_task: bool,
}

impl JobFilter {
    /// The tasks of an array differ in their causes and nodes.
    pub fn is_of_tasks(&self) -> bool {
        self.each_task || self.array.is_some() || self.cause.is_some() || !self.nodes.is_empty()
    }
}

impl Transaction {
    /// A run that has ended moves to the end of the history.
    pub async fn save_job(&mut self, record: &JobRecord) -> Result<()> {
        let JobStatus { attempt, state, end, .. } = record.job.status;
        sqlx::query(
            "INSERT OR REPLACE INTO jobs (job_id, submitted, label, family, ended, failed, body)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(attempt.id.cast_signed())
        .bind(attempt.submitted.as_microsecond())
        .bind(&record.job.label)
        .bind(record.job.family())
        .bind(state.has_ended().then(|| end.unwrap_or(attempt.submitted).as_microsecond()))
        .bind(state.is_failure())
        .bind(Json(record))
        .execute(&mut *self.0)
        .await?;
        Ok(())
    }
}

impl Store {
    /// Accounting gives a job that was resized a new submit time, so its end identifies it too.
    pub async fn has_ending(&self, status: &JobStatus) -> Result<bool> {
        let query = sqlx::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM jobs WHERE job_id = ? AND ended IS NOT NULL AND (submitted = ? OR ended = ?))",
        )
        .bind(status.attempt.id.cast_signed())
        .bind(status.attempt.submitted.as_microsecond())
        .bind(status.end.map(|end| end.as_microsecond()));
        Ok(query.fetch_one(&self.readers).await?)
    }

    /// The jobs that were running when they were last seen.
    pub async fn running_jobs(&self) -> Result<Vec<JobRecord>> {
        let query = sqlx::query_scalar("SELECT body FROM jobs WHERE ended IS NULL");
        Ok(query.fetch_all(&self.readers).await?.into_iter().map(|Json(record)| record).collect())
    }

    /// Every run that goes by this name: of the job, or of all the tasks of the array. With a
    /// `uid`, only that user's.
    pub async fn job_runs(&self, job: &JobRef, uid: Option<u32>) -> Result<Vec<RunInBrief>> {
        let name = job.to_string();
        let runs = format!("SELECT job_id, submitted, label, {STATE} FROM jobs");
        let is_theirs = format!("(?4 IS NULL OR {UID} = ?4)");
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "{runs} WHERE job_id = ?1 AND family != ?2 AND {is_theirs} UNION ALL
             {runs} INDEXED BY jobs_in_brief WHERE family = ?2 AND ?3 IN (family, label) AND {is_theirs}"
        )))
        .bind(name.parse::<i64>().ok())
        .bind(name.split(['_', '+']).next())
        .bind(&name)
        .bind(uid);
        let run = |(id, submitted, label, state): (i64, i64, String, String)| {
            let attempt = Attempt { id: id.cast_unsigned(), submitted: time(submitted)? };
            Ok(RunInBrief { attempt, label, state: state.parse().map_err(unreadable)? })
        };
        query.fetch_all(&self.readers).await?.into_iter().map(run).collect()
    }

    pub async fn job_record(&self, attempt: Attempt) -> Result<Option<JobRecord>> {
        let query = sqlx::query_scalar("SELECT body FROM jobs WHERE job_id = ? AND submitted = ?")
            .bind(attempt.id.cast_signed())
            .bind(attempt.submitted.as_microsecond());
        Ok(query.fetch_optional(&self.readers).await?.map(|Json(record)| record))
    }

    /// The uid of the job or array that had this name at that time. Slurm may use an id again.
    pub async fn job_owner(&self, name: &str, at: Timestamp) -> Result<Option<u32>> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT {UID} FROM jobs WHERE family = ? AND submitted <= ? ORDER BY submitted DESC LIMIT 1"
        )))
        .bind(name.split(['_', '+']).next())
        .bind(at.as_microsecond());
        Ok(query.fetch_optional(&self.readers).await?)
    }

    /// Like [`Store::jobs`], but the latest task of an array stands for it, unless the filter is about single tasks.
    pub async fn job_list(
        &self,
        window: Window,
        filter: &JobFilter,
    ) -> Result<Vec<(i64, JobRecord)>> {
        let (failed, since) = (if filter.only_failed { "1" } else { "0, 1" }, window.earliest());
        let is_wanted = format!("failed IN ({failed}) AND (ended IS NULL OR ended >= {since})");
        let mut query = QueryBuilder::new(format!(
            "SELECT id, body FROM jobs AS this WHERE {is_wanted} AND id < "
        ));
        query.push_bind(window.upper_id());
        let is_theirs = filter.uid.map(|uid| format!(" AND {UID} = {uid}")).unwrap_or_default();
        query.push(&is_theirs);
        if let Some(user) = &filter.user {
            query.push(" AND body ->> '$.job.user_name' = ").push_bind(user);
        }
        if let Some(cause) = filter.cause {
            query.push(format!(" AND failed AND {CAUSE} = '{cause}'"));
        }
        query.push(match filter.array {
            Some(array) => format!(" AND family = '{array}'"),
            None if filter.is_of_tasks() => String::new(),
            None => format!(
                " AND (instr(label, '_') = 0 OR NOT EXISTS (SELECT 1 FROM jobs INDEXED BY jobs_by_outcome
                  WHERE family = this.family AND id > this.id AND {is_wanted} {is_theirs}))"
            ),
        });
        query.push(" ORDER BY id DESC");
        // SQLite cannot read a host list.
        let is_there = |(_, Json(record)): &(i64, Json<JobRecord>)| {
            let has_one = || record.job.node_names().iter().any(|it| filter.nodes.contains(it));
            ready(filter.nodes.is_empty() || has_one())
        };
        let rows = query
            .build_query_as()
            .fetch(&self.readers)
            .try_filter(is_there)
            .take(window.limit as usize);
        Ok(rows.map_ok(|(id, Json(record))| (id, record)).try_collect().await?)
    }

    /// What the latest tasks of an array failed of in their last runs, by each task's own id.
    pub async fn task_causes(
        &self,
        array: u64,
        uid: u32,
        most: u32,
    ) -> Result<BTreeMap<u64, String>> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT job_id, {CAUSE} FROM jobs WHERE failed AND id IN
               (SELECT max(id) FROM jobs WHERE family = ? AND {UID} = ? GROUP BY job_id)
             ORDER BY id DESC LIMIT ?"
        )));
        let rows =
            query.bind(array.to_string()).bind(uid).bind(most).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().collect())
    }

    /// The nodes that the latest tasks of an array have had.
    pub async fn task_nodes(&self, array: u64, uid: u32, most: u32) -> Result<BTreeSet<NodeName>> {
        let query = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT DISTINCT body ->> '$.job.nodes' FROM jobs WHERE id IN
               (SELECT id FROM jobs INDEXED BY jobs_in_brief WHERE family = ? AND {UID} = ? ORDER BY id DESC LIMIT ?)"
        )));
        let lists: Vec<String> =
            query.bind(array.to_string()).bind(uid).bind(most).fetch_all(&self.readers).await?;
        let names = lists.iter().flat_map(|list| hostlist::expand(list).unwrap_or_default());
        Ok(names.map(Into::into).collect())
    }

    /// How many of the last 10,000 jobs have failed since then, by whose failure it was.
    pub async fn blames(&self, since: Timestamp) -> Result<Vec<(Blame, i64)>> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT iif(body ->> '{TOP}.read_next' IS NULL, {CAUSE}, 'unknown'),
               iif(body ->> '{TOP}.read_next' IS NULL, body ->> '{TOP}.blame', NULL), count(*)
             FROM jobs WHERE id > (SELECT max(id) - 10000 FROM jobs) AND failed AND ended >= ? GROUP BY 1, 2"
        )));
        let blame = |(cause, own, count): (String, Option<String>, i64)| {
            let by_cause = cause.parse::<Cause>().map_or(Blame::Unknown, Cause::blame);
            (own.and_then(|it| it.parse().ok()).unwrap_or(by_cause), count)
        };
        Ok(query
            .bind(since.as_microsecond())
            .fetch_all(&self.readers)
            .await?
            .into_iter()
            .map(blame)
            .collect())
    }

    /// With their places in the history. With `since`, those that were running at some time from then on.
    pub async fn jobs(&self, window: Window, only_failed: bool) -> Result<Vec<(i64, JobRecord)>> {
        let query = sqlx::query_as(
            "SELECT id, body FROM jobs WHERE id < ? AND (ended IS NULL OR ended >= ?) AND (failed OR NOT ?)
             ORDER BY id DESC LIMIT ?",
        )
        .bind(window.upper_id())
        .bind(window.earliest())
        .bind(only_failed)
        .bind(window.limit);
        Ok(query
            .fetch_all(&self.readers)
            .await?
            .into_iter()
            .map(|(id, Json(record))| (id, record))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_array_of_any_size_is_whole_and_a_user_can_be_kept_to_their_own_jobs() {
        let store = Store::in_memory().await.unwrap();
        let rows = r#"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 10000)
            INSERT INTO jobs SELECT NULL, 7 + i, 5, '8_' || i, '8', 9, 1,
              '{"job": {"status": {"state": "failed", "user": {"uid": 1}}}}' FROM n;
            INSERT INTO jobs VALUES (NULL, 8, 50, '8', '8', 90, 1,
              '{"job": {"status": {"state": "node-fail", "user": {"uid": 2}}}}')"#;
        sqlx::raw_sql(rows).execute(&store.writer).await.unwrap();

        for (uid, expected) in [(None, 10_001), (Some(1), 10_000), (Some(2), 1), (Some(3), 0)] {
            let runs = store.job_runs(&8.into(), uid).await.unwrap();
            assert_eq!(runs.len(), expected, "{uid:?}");
        }
        for (at, expected) in [(1, None), (9, Some(1)), (90, Some(2))] {
            assert_eq!(store.job_owner("8_3", time(at).unwrap()).await.unwrap(), expected);
        }
    }
}
