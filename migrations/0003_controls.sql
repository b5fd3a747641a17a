-- Maintenance, the breaker and the named tokens, each as JSON.
CREATE TABLE controls (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- Several requests may share one run, so this takes over from runs.idempotency_key.
CREATE TABLE request_keys (
    key TEXT PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) STRICT;
CREATE INDEX request_keys_by_run ON request_keys (run);
INSERT INTO request_keys SELECT idempotency_key, id FROM runs WHERE idempotency_key IS NOT NULL;

-- Notices that a channel has yet to accept. `body` is the notice as JSON.
CREATE TABLE outbox (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    channel   TEXT NOT NULL,
    queued_at INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_channel ON outbox (channel, id);
