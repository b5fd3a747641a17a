-- Released migrations are never edited. Times are microseconds since 1970, UTC.

CREATE TABLE events (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    time         INTEGER NOT NULL,
    source       TEXT NOT NULL,
    key          TEXT,
    subject_kind TEXT NOT NULL,
    subject_id   TEXT NOT NULL,
    summary      TEXT NOT NULL,
    detail       TEXT
) STRICT;
CREATE UNIQUE INDEX events_by_key ON events (source, key) WHERE key IS NOT NULL;
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_by_subject ON events (subject_id, id);

-- In incidents and runs, `body` is the whole record as JSON. The other columns find it.
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX incidents_holding ON incidents (id) WHERE holds;

CREATE TABLE runs (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    runbook         TEXT NOT NULL,
    incident        INTEGER,
    created_at      INTEGER NOT NULL,
    finished        INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE,
    body            TEXT NOT NULL
) STRICT;
CREATE INDEX runs_unfinished ON runs (id) WHERE NOT finished;
CREATE INDEX runs_by_incident ON runs (incident, id);

CREATE TABLE conf_versions (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    TEXT NOT NULL UNIQUE,
    origin    TEXT NOT NULL,
    seen_at   INTEGER NOT NULL,
    loaded_at INTEGER
) STRICT;

-- Versions share the files that they have in common.
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;

CREATE TABLE conf_files (
    version INTEGER NOT NULL REFERENCES conf_versions ON DELETE CASCADE,
    name    TEXT NOT NULL,
    blob    TEXT NOT NULL REFERENCES conf_blobs,
    mode    INTEGER NOT NULL,
    uid     INTEGER NOT NULL,
    gid     INTEGER NOT NULL,
    link    TEXT,
    PRIMARY KEY (version, name)
) STRICT;
CREATE INDEX conf_files_by_blob ON conf_files (blob);

-- Which version is the latest, the loaded one and the baseline.
CREATE TABLE conf_marks (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL REFERENCES conf_versions
) STRICT;

-- How far each source has been read, as JSON. Written in the transaction that stores its events.
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
