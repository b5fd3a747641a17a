-- With these, a page of events costs the same however many are stored.
CREATE INDEX events_by_subject_and_source ON events (subject_id, source);

-- Without the single lines of lifecycle logs.
CREATE INDEX events_in_timelines ON events (subject_id, time) WHERE summary != subject_id || ' logged';

-- The first event that was stored of each hour. Events can arrive late, so their ids are not in the order of time.
CREATE TABLE event_hours (
    hour  INTEGER PRIMARY KEY,
    first INTEGER NOT NULL
) STRICT;
INSERT INTO event_hours SELECT time / 3600000000 AS hour, min(id) FROM events GROUP BY hour;
CREATE TRIGGER event_hours_follow AFTER INSERT ON events BEGIN
    INSERT OR IGNORE INTO event_hours VALUES (NEW.time / 3600000000, NEW.id);
END;
