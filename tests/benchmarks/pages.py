"""Whether a page of a list costs more as the history grows."""

import sqlite3
import statistics
import time
from contextlib import closing

from cluster import names
from lab import Lab, report, until

LIMIT = 20
DAYS = 300

# Half are of nodes, a quarter of jobs that mention a node, and the rest are the head's. They are evenly spread in time.
FILL = """
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT :count)
INSERT INTO events (time, source, subject_kind, subject_id, summary, detail)
SELECT :start + i * :step,
       iif(i % 2 = 0, 'nodes', iif(i % 4 = 1, 'job-history', 'controller-log')),
       iif(i % 2 = 0, 'node', iif(i % 4 = 1, 'job', 'head')),
       iif(i % 2 = 0, (SELECT name FROM names WHERE rowid = 1 + i / 2 % :nodes), iif(i % 4 = 1, i, 'head')),
       'something happened to it', 'with about as much detail as a line of a log usually has'
FROM n"""
MENTION = """
INSERT INTO mentions SELECT name, time, id FROM events JOIN names ON names.rowid = 1 + id / 4 % :nodes
WHERE source = 'job-history'"""


def fill(lab: Lab, count: int) -> None:
    lab.start_daemon()
    lab.sh("systemctl stop headwarden")
    span, nodes = DAYS * 86_400 * 10**6, names(lab)
    values = {
        "count": count,
        "start": int(time.time() * 1e6) - span,
        "step": span // count,
        "nodes": len(nodes),
    }
    with closing(sqlite3.connect(lab.disk / "var/lib/headwarden/headwarden.db")) as connection, connection:
        connection.executescript("""PRAGMA cache_size = -1000000; CREATE TEMP TABLE names (name);
            DELETE FROM events; DELETE FROM event_hours; DELETE FROM mentions""")
        connection.executemany("INSERT INTO names VALUES (?)", zip(nodes))
        connection.execute(FILL, values)
        connection.execute(MENTION, values)
    lab.sh("systemctl start headwarden")
    until("every source", lambda: not lab.blind_sources())
    time.sleep(5)


def timed(lab: Lab) -> dict[str, float]:
    node = names(lab)[100]
    middle = int(lab.get("events?limit=1")["items"][0]["id"]) // 2
    second = lab.get(f"nodes/{node}/timeline?limit=5")["next"]
    paths = {
        "events": "events?",
        "events from the middle": f"events?cursor={middle}&",
        "events of a source": "events?source=job-history&",
        "events of a silent source": "events?source=health-logs&",
        "events of a node": f"events?subject={node}&",
        "events of a busy subject and a silent source": "events?subject=head&source=nodes&",
        "events since a day": "events?since=1d&",
        "events since a day, past the last page": f"events?since=1d&cursor={middle}&",
        "a node's timeline": f"nodes/{node}/timeline?",
        "its second page": f"nodes/{node}/timeline?cursor={second}&",
        "incidents": "incidents?state=all&",
        "runs": "runs?",
        "jobs": "jobs?",
        "nodes": "nodes?",
    }
    return {
        name: statistics.median(lab.seconds_for(f"{path}limit={LIMIT}") * 1000 for _ in range(200))
        for name, path in paths.items()
    }


def pages(lab: Lab) -> None:
    fill(lab, 200_000)
    few = timed(lab)
    fill(lab, 2_000_000)
    for name, many in timed(lab).items():
        found = f"{few[name]:.2f} ms with 200,000 events and {many:.2f} ms with 2 million"
        report(name, found, "twice", many <= 2 * few[name])
    print("the database:", lab.sh("du -h /var/lib/headwarden/headwarden.db | cut -f1"))
