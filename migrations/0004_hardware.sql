-- Which instance has stood behind each node's name, from when it was first seen there.
CREATE TABLE tenures (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    node       TEXT NOT NULL,
    instance   TEXT NOT NULL,
    address    TEXT NOT NULL,
    group_name TEXT NOT NULL,
    since      INTEGER NOT NULL
) STRICT;
CREATE INDEX tenures_by_node ON tenures (node, id);

-- The nodes that an event concerns although its subject is something else, such as a job.
CREATE TABLE mentions (
    node  TEXT NOT NULL,
    time  INTEGER NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (node, time, event)
) STRICT, WITHOUT ROWID;

CREATE INDEX events_by_source ON events (source, id);
