BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'initial','2026-12-31 09:56:13',1,X'0D75DAF8DD24F8B6B229570642A0B46FF93049707B908C69C20A1A5518EF3F067DD4167ED49121F379404E2355892104',7796150);
INSERT INTO "_sqlx_migrations" VALUES(2,'jobs','2026-12-31 09:56:13',1,X'C7F150F3AC07DA0996EB821C2DE02CFDE34D140C78AB5BA16B93CC3A3D653A6AB4BC4677028A2D5E455A2B514F6AC6F1',3941165);
INSERT INTO "_sqlx_migrations" VALUES(3,'controls','2026-12-31 09:56:13',1,X'935DC8D6AFF491B9A62AE3A945964833A1F54ED1E6D808CF973747A4643C4FFAB7BBEB4152727B1E350BD94CE260DD84',4394662);
INSERT INTO "_sqlx_migrations" VALUES(4,'hardware','2026-12-31 09:56:13',1,X'147A3FD0ABDFD8507611A4011A87DD7A5EC3473611F7D73E830147B25195E322FA9CD0129C64695190815DB569566762',2048628);
INSERT INTO "_sqlx_migrations" VALUES(5,'event pages','2026-12-31 09:56:13',1,X'04E74CD6FC43D57AABC8106553175BAD5F07C5D12E60A8C3755FA2396B0173977BD1FF67EB0D63EDF5D4D6DE5C706941',7547499);
INSERT INTO "_sqlx_migrations" VALUES(6,'conf changes','2026-12-31 09:56:13',1,X'1FB408301211299BD1C517FBA8A740C9DA222BAD8F5DE6CAE7A303CB49213F49B17293F2E1B7030C703E74FADD77EC6D',9219395);
INSERT INTO "_sqlx_migrations" VALUES(7,'arrays','2026-12-31 09:56:13',1,X'2D2DF6A76AC760642BBB9D9B5DB8EFA14B034DA32193E069AB06A5F63BBA3B6F12010C188E916E67E22B6000A99D47AF',4953555);
INSERT INTO "_sqlx_migrations" VALUES(8,'event kinds','2026-12-31 09:56:13',1,X'DC33BCE618A349A5381DA5C13F89701615A840BDA0957777723D247F537DF413B5F6FFBA9E9910156E9627ABE30BB855',2597778);
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
, packed INTEGER NOT NULL DEFAULT 0, base TEXT REFERENCES conf_blobs) STRICT;
INSERT INTO "conf_blobs" VALUES('1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',X'789C65CB310A80201400D0DD5304EDA6D0EA200ED562433687A948501AFA1DBA7D43D0E2FAE0B50D17625EA59AE480B831B10438825F2026ED9D7A6EC7F4AF5BFEB8CB674997DD6D3DC6988151822926B8472F3EAE2152',1,NULL);
INSERT INTO "conf_blobs" VALUES('fbd1ee733b33658c9048749dfb6f5ce87a6bab4ef1890023a6b619c21eef7d7b',X'789C7D90CD6AC3301084EF7A0A915CDA83FF921C7AD1C138496B70DC80634A4F45B6D646204BC69243FAF69595A60DB89405C1C27CA3995D622DC6A1F36B251BDC7001B805090335C070F589E3B7022562D406869C76403AE1D5D7151513571BC15E943684F75E147A91177A9B8728F4233FF4378F574DA96120EE1754186B5CD03364AAA6862B491681E9FAC0B7CF8141BABD04BA574A2C7EDD33D5EE6DACB950A836D037956FB73BE848079BD6A6D40424AD047C4CFD782B406B8496384E92D7323FA5F9334AA52DC400D3BA56A3345CB6EE1608590FC3A78CAE38836A6C71AE18E89FAE76A299ECFC2D8AB30C6FA1A1A330E47D57E003BD9CB855A4F93ECDD3D30EBB5B90F28826BD83EF7D9D4BCCD840DC35ED443839969A6C9EFE04567360F52FB09E03EB1BF0052C11AC9D',1,NULL);
CREATE TABLE conf_changes (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    time     INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    version  INTEGER NOT NULL REFERENCES conf_versions,
    -- The version that was on disk before, if that is known. An earlier release may have dropped it.
    previous INTEGER,
    diff     TEXT
) STRICT;
INSERT INTO "conf_changes" VALUES(1,1798710973973850,'found',1,NULL,NULL);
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
INSERT INTO "conf_files" VALUES(1,'accounting.conf','1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(1,'slurm.conf','fbd1ee733b33658c9048749dfb6f5ce87a6bab4ef1890023a6b619c21eef7d7b',420,0,0,NULL);
CREATE TABLE conf_marks (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL REFERENCES conf_versions
) STRICT;
INSERT INTO "conf_marks" VALUES('latest',1);
INSERT INTO "conf_marks" VALUES('loaded',1);
INSERT INTO "conf_marks" VALUES('baseline',1);
CREATE TABLE conf_versions (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    TEXT NOT NULL UNIQUE,
    origin    TEXT NOT NULL,
    seen_at   INTEGER NOT NULL,
    loaded_at INTEGER
) STRICT;
INSERT INTO "conf_versions" VALUES(1,'236c553361c593d115343bffff76e64753ed5f4e4f67cf0844d812253b00a825','disk',1798710973951715,1798710974015379);
CREATE TABLE controls (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "cursors" VALUES('begun-empty','"2026-12-31T09:56:13.840365549Z"');
INSERT INTO "cursors" VALUES('controller','"0x236c5533@1"');
INSERT INTO "cursors" VALUES('slurmdbd.private-data','{"jobs":false,"nodes":false,"partitions":false,"events":false}');
INSERT INTO "cursors" VALUES('controller-log','{"position":{"offset":0,"tail":[]},"log":{"fatal":null,"started_at":null,"errors":{}}}');
INSERT INTO "cursors" VALUES('job-history','{"swept_to":"2026-12-31T09:56:14.025551107Z"}');
INSERT INTO "cursors" VALUES('retention-clock','"2026-12-31T09:56:13.866570504Z"');
INSERT INTO "cursors" VALUES('nodes','{"ip-10-1-1-13":["down","Not responding"]}');
CREATE TABLE event_hours (
    hour  INTEGER PRIMARY KEY,
    first INTEGER NOT NULL
) STRICT;
INSERT INTO "event_hours" VALUES(499641,1);
CREATE TABLE events (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    time         INTEGER NOT NULL,
    source       TEXT NOT NULL,
    key          TEXT,
    subject_kind TEXT NOT NULL,
    subject_id   TEXT NOT NULL,
    summary      TEXT NOT NULL,
    detail       TEXT
, declared TEXT, kind TEXT GENERATED ALWAYS AS (coalesce(declared, CASE
    WHEN summary = subject_id || ' logged' THEN '{"kind":"script-logged"}'
    WHEN source != 'nodes' THEN NULL
    WHEN summary = subject_id || ' is back in service' THEN '{"kind":"node-returned"}'
    WHEN summary = subject_id || ' joined Slurm' THEN '{"kind":"node-joined"}'
    WHEN summary = subject_id || ' left Slurm' THEN '{"kind":"node-left"}'
    WHEN instr(summary, subject_id || ' is ') = 1 THEN
        '{"kind":"node-troubled","state":"' || replace(substr(summary, length(subject_id) + 5), ', set by Slurm', '')
        || '","by_slurm":' || iif(instr(summary, ', set by Slurm'), 'true', 'false') || '}'
END)) VIRTUAL) STRICT;
INSERT INTO "events" VALUES(1,1798710973865505,'headwarden',NULL,'incident','inc-1','inc-1 opened: starting slurmd.service on this node would delete slurm.conf',NULL,'{"kind":"incident-opened"}');
INSERT INTO "events" VALUES(2,1798710973974283,'slurm-conf',NULL,'version','1','version 1 is on disk',NULL,'{"kind":"conf-saved"}');
INSERT INTO "events" VALUES(3,1798710974016684,'slurm-conf',NULL,'version','1','the controller has loaded version 1',NULL,'{"kind":"conf-loaded"}');
INSERT INTO "events" VALUES(4,1798710974077397,'headwarden',NULL,'run','run-1','run-1 clean started for operator',NULL,'{"kind":"run-changed","state":"running"}');
INSERT INTO "events" VALUES(5,1798710977291692,'headwarden',NULL,'run','run-1','run-1 clean failed: it is done for the others, but ip-10-1-1-13 is left out, since it fails the check',NULL,'{"kind":"run-changed","state":"failed"}');
INSERT INTO "events" VALUES(6,1798710977510246,'nodes',NULL,'node','ip-10-1-1-13','ip-10-1-1-13 is down','Not responding','{"kind":"node-troubled","state":"down","by_slurm":false}');
INSERT INTO "events" VALUES(7,1798710977517144,'headwarden',NULL,'incident','inc-2','inc-2 opened: 1 node not responding',NULL,'{"kind":"incident-opened"}');
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
INSERT INTO "incidents" VALUES(1,NULL,1,'{"id":1,"check":"conf-hazard","problem":{"cause":"slurm.config-at-risk","rule":"unit-deletes-slurm-conf","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"info","owner":"operator","summary":"starting slurmd.service on this node would delete slurm.conf","evidence":["/bin/rm -f /tmp/.tmpMdeIDx/etc/slurm.conf"],"advice":[{"text":"Keep it from starting.","command":"headwarden runbook run protect-head"}],"fix":{"runbook":"protect-head","params":{}}},"since":"2026-12-31T09:56:13.865182291Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":null}}');
INSERT INTO "incidents" VALUES(2,NULL,1,'{"id":2,"check":"nodes","problem":{"cause":"slurm.node-down","rule":"not-responding","subject":{"kind":"cluster","id":"ml-cluster"},"condition":"not responding","nodes":["ip-10-1-1-13"],"instances":[],"severity":"ticket","owner":"operator","summary":"1 node not responding","evidence":["Not responding"],"advice":[{"text":"From your own machine, see what slurmd says on ip-10-1-1-13.","command":"aws ssm start-session --region us-west-2 --target sagemaker-cluster:abcd1234efgh_worker-group-1-i-00000000000000003 --document-name AWS-StartNonInteractiveCommand --parameters ''{\"command\":[\"systemctl status slurmd --no-pager --lines 50\"]}''"},{"text":"Check slurmd, memory and disk on them. They return by themselves once slurmd registers.","command":"sinfo -R"}],"fix":null},"since":"2026-12-31T09:56:17.51609806Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":null},"nodes":{"ip-10-1-1-13":{"since":"2026-12-31T09:56:17.51609806Z"}}}');
CREATE TABLE jobs (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id    INTEGER NOT NULL,
    submitted INTEGER NOT NULL,
    label     TEXT NOT NULL,
    family    TEXT NOT NULL,
    ended     INTEGER,
    failed    INTEGER NOT NULL,
    body      TEXT NOT NULL,
    UNIQUE (job_id, submitted)
) STRICT;
INSERT INTO "jobs" VALUES(1,1,1798710973000000,'1','1',NULL,0,'{"job":{"status":{"attempt":{"id":1,"submitted":"2026-12-31T09:56:13Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-31T09:56:13Z","end":null},"label":"1","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-11","restarts":null,"time_limit":null,"comment":null,"launch_failed":false,"request":{"partitions":["debug"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"tasks":null,"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-11","work_dir":"/tmp/.tmpMdeIDx/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
INSERT INTO "jobs" VALUES(2,2,1798710973000000,'2','2',NULL,0,'{"job":{"status":{"attempt":{"id":2,"submitted":"2026-12-31T09:56:13Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-31T09:56:13Z","end":null},"label":"2","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-12","restarts":null,"time_limit":null,"comment":null,"launch_failed":false,"request":{"partitions":["dev"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"tasks":null,"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-12","work_dir":"/tmp/.tmpMdeIDx/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
CREATE TABLE mentions (
    node  TEXT NOT NULL,
    time  INTEGER NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (node, time, event)
) STRICT, WITHOUT ROWID;
INSERT INTO "mentions" VALUES('ip-10-1-1-11',1798710974077397,4);
INSERT INTO "mentions" VALUES('ip-10-1-1-11',1798710977291692,5);
INSERT INTO "mentions" VALUES('ip-10-1-1-12',1798710974077397,4);
INSERT INTO "mentions" VALUES('ip-10-1-1-12',1798710977291692,5);
INSERT INTO "mentions" VALUES('ip-10-1-1-13',1798710974077397,4);
INSERT INTO "mentions" VALUES('ip-10-1-1-13',1798710977291692,5);
CREATE TABLE outbox (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    channel   TEXT NOT NULL,
    queued_at INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE TABLE request_keys (
    key TEXT PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) STRICT;
CREATE TABLE runs (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    runbook         TEXT NOT NULL,
    incident        INTEGER,
    created_at      INTEGER NOT NULL,
    finished        INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE,
    body            TEXT NOT NULL
) STRICT;
INSERT INTO "runs" VALUES(1,'clean',NULL,1798710974075214,1,NULL,'{"id":1,"plan":{"request":{"runbook":"clean","params":{"node":"ip-10-1-1-[11-13]"}},"summary":"","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had clean 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"its file says that it is safe beside the 2 jobs on them","evidence":"job 1 of ubuntu on ip-10-1-1-11 has no time limit\njob 2 of ubuntu on ip-10-1-1-12 has no time limit","blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Run /bin/clean","action":{"do":"command","argv":["/bin/clean"],"timeout":{"secs":60,"nanos":0},"kind":"once"}},{"title":"Check with /bin/check","action":{"do":"test","test":{"command":{"words":[["/bin/check"],["--on=",""]],"timeout":{"secs":1,"nanos":0}}},"nodes":["ip-10-1-1-11","ip-10-1-1-12","ip-10-1-1-13"]}},{"title":"Check ip-10-1-1-11","action":{"do":"test","test":{"command":{"words":[["/bin/check"],["--on=",""]],"timeout":{"secs":1,"nanos":0}}},"nodes":["ip-10-1-1-11"]}},{"title":"Check ip-10-1-1-[12-13]","action":{"do":"test","test":{"command":{"words":[["/bin/check"],["--on=",""]],"timeout":{"secs":1,"nanos":0}}},"nodes":["ip-10-1-1-12","ip-10-1-1-13"]}},{"title":"Check ip-10-1-1-12","action":{"do":"test","test":{"command":{"words":[["/bin/check"],["--on=",""]],"timeout":{"secs":1,"nanos":0}}},"nodes":["ip-10-1-1-12"]}},{"title":"Check ip-10-1-1-13","action":{"do":"test","test":{"command":{"words":[["/bin/check"],["--on=",""]],"timeout":{"secs":1,"nanos":0}}},"nodes":["ip-10-1-1-13"]}}],"notes":["If the check fails, it is run on halves of these nodes to find those that fail: up to 5 checks, within 1h 0m."],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-11","instance":"i-00000000000000001","hold":null},{"node":"ip-10-1-1-12","instance":"i-00000000000000002","hold":null},{"node":"ip-10-1-1-13","instance":"i-00000000000000003","hold":null}],"limits":{"strategy":"bisect","tests":[{"command":{"words":[["/bin/check"],["--on=",""]],"timeout":{"secs":1,"nanos":0}}}],"rounds":5,"time":{"secs":3600,"nanos":0}}},"state":"failed","incident":null,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-31T09:56:14.075214055Z","finished_at":"2026-12-31T09:56:17.291680968Z","journal":[{"state":"succeeded","started_at":"2026-12-31T09:56:14.086466075Z","deadline":"2026-12-31T09:57:44.086466075Z","finished_at":"2026-12-31T09:56:14.094638332Z","output":"simulated","result":"done"},{"state":"succeeded","started_at":"2026-12-31T09:56:14.099450086Z","deadline":"2026-12-31T09:56:45.099450086Z","finished_at":"2026-12-31T09:56:15.107004208Z","output":"the command failed: systemd-run: error: simulated failure","result":"failed"},{"state":"succeeded","started_at":"2026-12-31T09:56:15.114539789Z","deadline":"2026-12-31T09:56:46.114539789Z","finished_at":"2026-12-31T09:56:15.140986224Z","output":"simulated","result":"passed"},{"state":"succeeded","started_at":"2026-12-31T09:56:15.147264849Z","deadline":"2026-12-31T09:56:46.147264849Z","finished_at":"2026-12-31T09:56:16.233720969Z","output":"the command failed: systemd-run: error: simulated failure","result":"failed"},{"state":"succeeded","started_at":"2026-12-31T09:56:16.238799531Z","deadline":"2026-12-31T09:56:47.238799531Z","finished_at":"2026-12-31T09:56:16.250180964Z","output":"simulated","result":"passed"},{"state":"succeeded","started_at":"2026-12-31T09:56:16.257367964Z","deadline":"2026-12-31T09:56:47.257367964Z","finished_at":"2026-12-31T09:56:17.276140697Z","output":"the command failed: systemd-run: error: simulated failure","result":"failed"}],"result":"it is done for the others, but ip-10-1-1-13 is left out, since it fails the check","followed_by":null,"triggered":false,"left_out":{"ip-10-1-1-13":"it fails the check"}}');
CREATE TABLE tenures (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    node       TEXT NOT NULL,
    instance   TEXT NOT NULL,
    address    TEXT NOT NULL,
    group_name TEXT NOT NULL,
    since      INTEGER NOT NULL
) STRICT;
INSERT INTO "tenures" VALUES(1,'ip-10-1-1-11','i-00000000000000001','10.1.1.11','worker-group-1',1798710974021330);
INSERT INTO "tenures" VALUES(2,'ip-10-1-1-12','i-00000000000000002','10.1.1.12','worker-group-1',1798710974021330);
INSERT INTO "tenures" VALUES(3,'ip-10-1-1-13','i-00000000000000003','10.1.1.13','worker-group-1',1798710974021330);
CREATE UNIQUE INDEX events_by_key ON events (source, key) WHERE key IS NOT NULL;
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_by_subject ON events (subject_id, id);
CREATE INDEX incidents_holding ON incidents (id) WHERE holds;
CREATE INDEX runs_unfinished ON runs (id) WHERE NOT finished;
CREATE INDEX runs_by_incident ON runs (incident, id);
CREATE INDEX conf_files_by_blob ON conf_files (blob);
CREATE INDEX jobs_running ON jobs (id) WHERE ended IS NULL;
CREATE INDEX events_of_nodes ON events (time) WHERE source = 'nodes';
CREATE INDEX request_keys_by_run ON request_keys (run);
CREATE INDEX outbox_by_channel ON outbox (channel, id);
CREATE INDEX tenures_by_node ON tenures (node, id);
CREATE INDEX events_by_source ON events (source, id);
CREATE INDEX events_by_subject_and_source ON events (subject_id, source);
CREATE INDEX conf_blobs_by_base ON conf_blobs (base, packed, digest);
CREATE INDEX conf_changes_by_version ON conf_changes (version);
CREATE INDEX jobs_in_brief ON jobs (
    family, submitted, job_id, label,
    iif(json_valid(body), body ->> '$.job.status.state', NULL),
    iif(json_valid(body), body ->> '$.job.status.user.uid', NULL)
);
CREATE INDEX jobs_by_user ON jobs (iif(json_valid(body), body ->> '$.job.status.user.uid', NULL));
CREATE INDEX jobs_by_outcome ON jobs (family, failed);
CREATE INDEX events_in_timelines ON events (subject_id, time) WHERE kind IS NOT '{"kind":"script-logged"}';
CREATE TRIGGER event_hours_follow AFTER INSERT ON events BEGIN
    INSERT OR IGNORE INTO event_hours VALUES (NEW.time / 3600000000, NEW.id);
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('conf_changes',1);
INSERT INTO "sqlite_sequence" VALUES('incidents',2);
INSERT INTO "sqlite_sequence" VALUES('events',7);
INSERT INTO "sqlite_sequence" VALUES('conf_versions',1);
INSERT INTO "sqlite_sequence" VALUES('tenures',3);
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
