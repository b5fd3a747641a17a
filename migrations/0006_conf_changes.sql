-- A packed blob is deflated. With a base, it holds only how it differs from that blob, which is packed and has no base.
-- Those that an earlier release stored are packed when the database is next pruned.
ALTER TABLE conf_blobs ADD COLUMN packed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conf_blobs ADD COLUMN base TEXT REFERENCES conf_blobs;
CREATE INDEX conf_blobs_by_base ON conf_blobs (base, packed, digest);

-- What became of the config directory, in order. A version appears once each time that it was on disk.
CREATE TABLE conf_changes (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    time     INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    version  INTEGER NOT NULL REFERENCES conf_versions,
    -- The version that was on disk before, if that is known. An earlier release may have dropped it.
    previous INTEGER,
    diff     TEXT
) STRICT;
CREATE INDEX conf_changes_by_version ON conf_changes (version);

-- The changes so far are pieced together from events, from the incidents of a missing slurm.conf,
-- and from the versions whose first event is gone.
CREATE TEMP TABLE sightings (n INTEGER PRIMARY KEY, time INTEGER, sign TEXT, version INTEGER, diff TEXT);
INSERT INTO sightings (time, sign, version, diff)
WITH
    arrivals AS MATERIALIZED (
        SELECT time, CAST(subject_id AS INTEGER) AS version, detail FROM events
        WHERE source = 'slurm-conf' AND summary = 'version ' || subject_id || ' is on disk'
    ),
    absences AS MATERIALIZED (
        SELECT CAST(unixepoch(body ->> 'since', 'subsec') * 1e6 AS INTEGER) AS since, ended_at, holds FROM incidents
        WHERE CASE WHEN json_valid(body) THEN body ->> '$.problem.rule' END = 'slurm-conf-deleted'
    )
SELECT time, 'event', version, detail FROM arrivals
UNION ALL
SELECT seen_at, 'found', id, NULL FROM conf_versions
WHERE origin = 'disk' AND NOT EXISTS (SELECT 1 FROM arrivals WHERE version = id AND time < seen_at + 10e6)
UNION ALL
SELECT since, 'deleted', NULL, NULL FROM absences WHERE since IS NOT NULL
UNION ALL
SELECT ended_at, 'back', NULL, NULL FROM absences WHERE NOT holds AND ended_at IS NOT NULL
ORDER BY 1;

INSERT INTO conf_changes (time, kind, version, previous, diff)
WITH
    steps AS (
        SELECT *,
            lag(sign) OVER (ORDER BY n) IS 'deleted' AS was_deleted,
            min(n) OVER (PARTITION BY version) < n AS was_seen,
            max(iif(version IS NULL, NULL, n)) OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last
        FROM sightings
    ),
    changes AS (
        SELECT step.time,
            CASE
                WHEN step.sign = 'deleted' THEN iif(step.was_deleted, NULL, 'deleted')
                WHEN step.was_deleted THEN 'restored'
                WHEN step.sign = 'back' THEN NULL
                WHEN step.diff IS NULL THEN 'found'
                WHEN step.was_seen THEN 'returned'
                ELSE 'edited'
            END AS kind,
            coalesce(step.version, last.version) AS version,
            -- Where events are gone, a return to an older version may have come in between.
            iif(step.sign = 'back' OR step.sign = 'event' AND last.sign = 'event', last.version, NULL) AS previous,
            iif(step.sign = 'back', '', step.diff) AS diff
        FROM steps AS step LEFT JOIN sightings AS last ON last.n = step.last
    )
SELECT * FROM changes WHERE kind IS NOT NULL AND version IN (SELECT id FROM conf_versions)
UNION ALL
SELECT seen_at, 'served', id, NULL, NULL FROM conf_versions WHERE origin = 'controller'
ORDER BY 1;

DROP TABLE sightings;
