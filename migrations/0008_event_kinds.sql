-- An event's kind and fields, as JSON.
ALTER TABLE events ADD COLUMN declared TEXT;

-- The same, or for an earlier event what its wording shows. It is computed, so that no row has to be rewritten.
ALTER TABLE events ADD COLUMN kind TEXT GENERATED ALWAYS AS (coalesce(declared, CASE
    WHEN summary = subject_id || ' logged' THEN '{"kind":"script-logged"}'
    WHEN source != 'nodes' THEN NULL
    WHEN summary = subject_id || ' is back in service' THEN '{"kind":"node-returned"}'
    WHEN summary = subject_id || ' joined Slurm' THEN '{"kind":"node-joined"}'
    WHEN summary = subject_id || ' left Slurm' THEN '{"kind":"node-left"}'
    WHEN instr(summary, subject_id || ' is ') = 1 THEN
        '{"kind":"node-troubled","state":"' || replace(substr(summary, length(subject_id) + 5), ', set by Slurm', '')
        || '","by_slurm":' || iif(instr(summary, ', set by Slurm'), 'true', 'false') || '}'
END)) VIRTUAL;

DROP INDEX events_in_timelines;
CREATE INDEX events_in_timelines ON events (subject_id, time) WHERE kind IS NOT '{"kind":"script-logged"}';

UPDATE runs SET body = json_set(body, '$.was_outdated', json('true'))
WHERE iif(json_valid(body), body ->> 'result', NULL) = 'the plan has changed';
