use headwarden_model::{Captured, Event, EventId, InstanceId, NodeName, Source, Subject};
use jiff::Timestamp;
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;
use sqlx::{QueryBuilder, Row};

use crate::{Result, Store, Transaction, Window, time, unreadable};

#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    pub source: Option<String>,
    pub subject: Option<String>,
    /// Only those stored after this one.
    pub after: Option<EventId>,
}

impl Transaction {
    /// `false` if an event with its key is already stored.
    pub async fn add_event(&mut self, event: &Event) -> Result<bool> {
        let inserted = sqlx::query(
            "INSERT INTO events (time, source, key, subject_kind, subject_id, summary, detail)
             SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 WHERE NOT EXISTS (SELECT 1 FROM events WHERE source = ?2 AND key = ?3)",
        )
        .bind(event.time.as_microsecond())
        .bind(&event.source)
        .bind(&event.key)
        .bind(event.subject.kind.to_string())
        .bind(&event.subject.id)
        .bind(&event.summary)
        .bind(event.detail.as_ref().map(Captured::reveal))
        .execute(&mut *self.0)
        .await?;
        let is_new = inserted.rows_affected() == 1;
        if is_new && !event.mentions.is_empty() {
            sqlx::query("INSERT OR IGNORE INTO mentions SELECT value, ? FROM json_each(?)")
                .bind(inserted.last_insert_rowid())
                .bind(Json(&event.mentions))
                .execute(&mut *self.0)
                .await?;
        }
        Ok(is_new)
    }
}

impl Store {
    pub async fn event(&self, id: EventId) -> Result<Option<(EventId, Event)>> {
        let row = sqlx::query("SELECT * FROM events WHERE id = ?")
            .bind(id.0)
            .fetch_optional(&self.readers)
            .await?;
        row.as_ref().map(read).transpose()
    }

    /// In the order in which they were stored, so that a late event never hides behind a cursor.
    pub async fn events(
        &self,
        window: Window,
        filter: &EventFilter,
    ) -> Result<Vec<(EventId, Event)>> {
        let mut query = QueryBuilder::new("SELECT * FROM events WHERE id < ");
        query.push_bind(window.upper_id());
        query.push(" AND id > ").push_bind(filter.after.map_or(0, |id| id.0));
        if window.since.is_some() {
            query.push(" AND time >= ").push_bind(window.earliest());
        }
        if let Some(source) = &filter.source {
            query.push(" AND source = ").push_bind(source);
        }
        if let Some(subject) = &filter.subject {
            query.push(" AND subject_id = ").push_bind(subject);
        }
        query.push(" ORDER BY id DESC LIMIT ").push_bind(window.limit);
        query.build().fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    /// When the oldest event that is kept was stored, near enough.
    pub async fn first_event_time(&self) -> Result<Option<Timestamp>> {
        let query = sqlx::query_scalar("SELECT time FROM events ORDER BY id LIMIT 1");
        query.fetch_optional(&self.readers).await?.map(time).transpose()
    }

    /// The next `limit` of one source's events after this id, oldest first.
    pub async fn events_of(
        &self,
        source: Source,
        after: EventId,
        limit: u32,
    ) -> Result<Vec<(EventId, Event)>> {
        let query =
            sqlx::query("SELECT * FROM events WHERE source = ? AND id > ? ORDER BY id LIMIT ?");
        let query = query.bind(source.to_string()).bind(after.0).bind(limit);
        query.fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    /// The events of a node and of these instances, the latest in time first.
    ///
    /// Of a lifecycle log it has the start and the end, and not each line.
    pub async fn timeline(
        &self,
        node: &NodeName,
        instances: &[InstanceId],
        window: Window,
    ) -> Result<Vec<(EventId, Event)>> {
        let query = sqlx::query(
            "SELECT * FROM events WHERE id IN (
                 SELECT id FROM events WHERE subject_id = ?1 AND subject_kind = 'node'
                 UNION ALL SELECT event FROM mentions WHERE node = ?1
                 UNION ALL SELECT events.id FROM json_each(?2) CROSS JOIN events ON subject_id = value
                     WHERE summary != subject_id || ' logged')
             AND +time >= ?3 AND (?4 IS NULL OR (+time, id) < (SELECT time, id FROM events WHERE id = ?4))
             ORDER BY +time DESC, id DESC LIMIT ?5",
        )
        .bind(node.as_ref())
        .bind(Json(instances))
        .bind(window.earliest())
        .bind(window.before)
        .bind(window.limit);
        query.fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    /// What the nodes source said between two times, up to `limit` of the latest.
    pub async fn node_events(
        &self,
        from: Timestamp,
        to: Timestamp,
        limit: u32,
    ) -> Result<Vec<Event>> {
        let rows = sqlx::query(
            "SELECT * FROM events INDEXED BY events_of_nodes
             WHERE source = 'nodes' AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT ?",
        )
        .bind(from.as_microsecond())
        .bind(to.as_microsecond())
        .bind(limit)
        .fetch_all(&self.readers)
        .await?;
        rows.iter().rev().map(|row| Ok(read(row)?.1)).collect()
    }

    /// The last `limit` events of an instance's lifecycle log up to `end`, as they were written.
    pub async fn lifecycle_log(
        &self,
        instance: &InstanceId,
        end: Timestamp,
        limit: u32,
    ) -> Result<String> {
        let mut events: Vec<String> = sqlx::query_scalar(
            "SELECT detail FROM events INDEXED BY events_by_subject
             WHERE subject_id = ? AND source = ? AND time <= ? AND detail IS NOT NULL
             ORDER BY time DESC, id DESC LIMIT ?",
        )
        .bind(instance.as_ref())
        .bind(Source::LifecycleLogs.to_string())
        .bind(end.as_microsecond())
        .bind(limit)
        .fetch_all(&self.readers)
        .await?;
        events.reverse();
        Ok(events.join("\n"))
    }
}

fn read(row: &SqliteRow) -> Result<(EventId, Event)> {
    let kind = row.try_get::<&str, _>("subject_kind")?.parse().map_err(unreadable)?;
    let event = Event {
        time: time(row.try_get("time")?)?,
        source: row.try_get("source")?,
        key: row.try_get("key")?,
        subject: Subject { kind, id: row.try_get("subject_id")? },
        summary: row.try_get("summary")?,
        detail: row.try_get::<Option<&str>, _>("detail")?.map(Captured::whole),
        mentions: Vec::new(),
    };
    Ok((EventId(row.try_get("id")?), event))
}
