-- What probes and tests have shown of each node, as of the last one. Earlier probes are events.
CREATE TABLE node_health (
    id   INTEGER PRIMARY KEY AUTOINCREMENT,
    node TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
