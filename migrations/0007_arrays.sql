-- Counts an array's tasks, and finds whose a job is, without reading each record.
-- A query must repeat an expression letter for letter to use its index.
CREATE INDEX jobs_in_brief ON jobs (
    family, submitted, job_id, label,
    iif(json_valid(body), body ->> '$.job.status.state', NULL),
    iif(json_valid(body), body ->> '$.job.status.user.uid', NULL)
);
CREATE INDEX jobs_by_user ON jobs (iif(json_valid(body), body ->> '$.job.status.user.uid', NULL));

-- Finds whether an array has a later task, which stands for it in the list of jobs.
CREATE INDEX jobs_by_outcome ON jobs (family, failed);
DROP INDEX jobs_by_family;
