BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'initial','2026-12-29 09:00:52',1,X'0D75DAF8DD24F8B6B229570642A0B46FF93049707B908C69C20A1A5518EF3F067DD4167ED49121F379404E2355892104',10446123);
INSERT INTO "_sqlx_migrations" VALUES(2,'jobs','2026-12-29 09:00:52',1,X'C7F150F3AC07DA0996EB821C2DE02CFDE34D140C78AB5BA16B93CC3A3D653A6AB4BC4677028A2D5E455A2B514F6AC6F1',3844842);
INSERT INTO "_sqlx_migrations" VALUES(3,'controls','2026-12-29 09:00:52',1,X'935DC8D6AFF491B9A62AE3A945964833A1F54ED1E6D808CF973747A4643C4FFAB7BBEB4152727B1E350BD94CE260DD84',2382884);
INSERT INTO "_sqlx_migrations" VALUES(4,'hardware','2026-12-29 09:00:52',1,X'147A3FD0ABDFD8507611A4011A87DD7A5EC3473611F7D73E830147B25195E322FA9CD0129C64695190815DB569566762',2740945);
INSERT INTO "_sqlx_migrations" VALUES(5,'event pages','2026-12-29 09:00:52',1,X'04E74CD6FC43D57AABC8106553175BAD5F07C5D12E60A8C3755FA2396B0173977BD1FF67EB0D63EDF5D4D6DE5C706941',6578457);
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;
INSERT INTO "conf_blobs" VALUES('1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',X'23204143434F554E54494E470A4163636F756E74696E6753746F72616765547970653D6163636F756E74696E675F73746F726167652F736C75726D6462640A4163636F756E74696E6753746F72616765486F73743D31302E312E302E340A');
INSERT INTO "conf_blobs" VALUES('d0fc6ff9eaf91b7b71f21f602f26848bac49636d088d6ff8aa1470e87d0e3310',X'2320736C75726D2E636F6E662066696C652067656E657261746564206279204157530A436C75737465724E616D653D6D6C2D636C75737465720A536C75726D63746C64486F73743D69702D31302D312D302D342831302E312E302E34290A536C75726D557365723D736C75726D0A5374617465536176654C6F636174696F6E3D222F746D702F2E746D706D75743656712F73706F6F6C220A536C75726D63746C644C6F6746696C653D222F746D702F2E746D706D75743656712F6C6F672F736C75726D63746C642E6C6F67220A536C75726D63746C64506172616D65746572733D656E61626C655F636F6E6669676C6573730A0A23204143434F554E54494E470A496E636C756465206163636F756E74696E672E636F6E660A0A506172746974696F6E4E616D653D6465627567204E6F6465733D69702D31302D312D312D31310A506172746974696F6E4E616D653D646576204E6F6465733D414C4C2044656661756C743D594553204D617854696D653D494E46494E4954452053746174653D55500A4E6F64654E616D653D69702D31302D312D312D3131204E6F6465416464723D31302E312E312E313120435055733D34380A4E6F64654E616D653D69702D31302D312D312D3132204E6F6465416464723D31302E312E312E313220435055733D34380A4E6F64654E616D653D69702D31302D312D312D3133204E6F6465416464723D31302E312E312E313320435055733D3438');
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
INSERT INTO "conf_files" VALUES(1,'slurm.conf','d0fc6ff9eaf91b7b71f21f602f26848bac49636d088d6ff8aa1470e87d0e3310',420,0,0,NULL);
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
INSERT INTO "conf_versions" VALUES(1,'0cfaddefe0852674a1d75059e66b2f330cf54e8c4c2573751a3d98b7b5b0f588','disk',1798534852976529,1798534853033791);
CREATE TABLE controls (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "cursors" VALUES('retention-clock','"2026-12-29T09:00:52.928372351Z"');
INSERT INTO "cursors" VALUES('controller','"0x0cfaddef@1"');
INSERT INTO "cursors" VALUES('controller-log','{"position":{"offset":0,"tail":[]},"log":{"fatal":null}}');
INSERT INTO "cursors" VALUES('job-history','{"swept_to":"2026-12-29T09:00:53.03970939Z"}');
INSERT INTO "cursors" VALUES('nodes','{"ip-10-1-1-13":["drain","headwarden: run-1 by ann: held for HyperPod to reboot"]}');
INSERT INTO "cursors" VALUES('cancellations','{"1":{"by":"bob","reason":null}}');
CREATE TABLE event_hours (
    hour  INTEGER PRIMARY KEY,
    first INTEGER NOT NULL
) STRICT;
INSERT INTO "event_hours" VALUES(499593,1);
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
INSERT INTO "events" VALUES(1,1798534852925102,'headwarden',NULL,'incident','inc-1','inc-1 opened: starting slurmd.service on this node would delete slurm.conf',NULL);
INSERT INTO "events" VALUES(2,1798534852978558,'slurm-conf',NULL,'version','1','version 1 is on disk',NULL);
INSERT INTO "events" VALUES(3,1798534853034749,'slurm-conf',NULL,'version','1','the controller has loaded version 1',NULL);
INSERT INTO "events" VALUES(4,1798534853095092,'headwarden',NULL,'run','run-1','run-1 reboot-node started for ann',NULL);
INSERT INTO "events" VALUES(5,1798534853163989,'nodes',NULL,'node','ip-10-1-1-13','ip-10-1-1-13 is drain','headwarden: run-1 by ann: held for HyperPod to reboot');
INSERT INTO "events" VALUES(6,1798534853175823,'headwarden',NULL,'incident','inc-2','inc-2 opened: 1 node drained by a run, for a reboot or replacement',NULL);
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
INSERT INTO "incidents" VALUES(1,NULL,1,'{"id":1,"check":"conf-hazard","problem":{"cause":"slurm.config-at-risk","rule":"unit-deletes-slurm-conf","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"info","owner":"operator","summary":"starting slurmd.service on this node would delete slurm.conf","evidence":["/bin/rm -f /head/etc/slurm.conf"],"advice":[{"text":"Keep it from starting.","command":"headwarden runbook run protect-head"}],"fix":{"runbook":"protect-head","params":{}}},"since":"2026-12-29T09:00:52.924798431Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[]}}');
INSERT INTO "incidents" VALUES(2,NULL,1,'{"id":2,"check":"nodes","problem":{"cause":"slurm.node-down","rule":"held-for-a-run","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":["ip-10-1-1-13"],"instances":[],"severity":"info","owner":"operator","summary":"1 node drained by a run, for a reboot or replacement","evidence":["headwarden: run-1 by ann: held for HyperPod to reboot"],"advice":[{"text":"The run returns them to service. Resuming them by hand calls it off.","command":"sinfo -R"}],"fix":null},"since":"2026-12-29T09:00:53.175303226Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[]}}');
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
INSERT INTO "jobs" VALUES(1,1,1798534852000000,'1','1',NULL,0,'{"job":{"status":{"attempt":{"id":1,"submitted":"2026-12-29T09:00:52Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-29T09:00:52Z","end":null},"label":"1","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-11","restarts":null,"time_limit":null,"comment":null,"request":{"partitions":["debug"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-11","work_dir":"/head/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
INSERT INTO "jobs" VALUES(2,2,1798534852000000,'2','2',NULL,0,'{"job":{"status":{"attempt":{"id":2,"submitted":"2026-12-29T09:00:52Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-29T09:00:52Z","end":null},"label":"2","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-12","restarts":null,"time_limit":null,"comment":null,"request":{"partitions":["dev"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-12","work_dir":"/head/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
CREATE TABLE mentions (
    node  TEXT NOT NULL,
    time  INTEGER NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (node, time, event)
) STRICT, WITHOUT ROWID;
INSERT INTO "mentions" VALUES('ip-10-1-1-13',1798534853095092,4);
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
INSERT INTO "runs" VALUES(1,'reboot-node',NULL,1798534853093155,0,NULL,'{"id":1,"plan":{"format":2,"request":{"runbook":"reboot-node","params":{"node":"ip-10-1-1-13"}},"summary":"Reboot ip-10-1-1-13.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had reboot-node 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"route","verdict":"pass","detail":"through the reason Action:Reboot, which needs no IAM permission","evidence":null,"blocks":false,"forceable":false},{"name":"jobs","verdict":"pass","detail":"it waits for 1 job to end, whatever is forced","evidence":"job 7 of ubuntu on ip-10-1-1-13 has no time limit","blocks":false,"forceable":true},{"name":"fleet","verdict":"pass","detail":"headwarden would hold 1 node, of 1 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Drain ip-10-1-1-13","action":{"do":"hold","note":"held for HyperPod to reboot"}},{"title":"Wait up to 24h for the jobs there to end","action":{"do":"await-turn","remedy":"reboot","patience":{"secs":86400,"nanos":0}}},{"title":"Set state=fail reason=Action:Reboot","action":{"do":"recover","remedy":"reboot","route":"slurm"}},{"title":"Wait for a new boot time and an answer from slurmd","action":{"do":"await-return","remedy":"reboot"}},{"title":"Return ip-10-1-1-13 to service, and check it","action":{"do":"release"}}],"notes":[],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-13","instance":"i-00000000000000003","hold":null}]},"state":"running","incident":null,"requested_by":"ann","approved_by":null,"forced":[],"created_at":"2026-12-29T09:00:53.093155694Z","finished_at":null,"journal":[{"state":"succeeded","started_at":"2026-12-29T09:00:53.118088843Z","deadline":"2026-12-29T09:02:23.118088843Z","finished_at":"2026-12-29T09:00:53.176666568Z","output":"drained ip-10-1-1-13"},{"state":"running","started_at":"2026-12-29T09:00:53.185771421Z","deadline":"2026-12-30T09:00:53.185771421Z","finished_at":null,"output":"ip-10-1-1-13 still has 1 job"}],"result":null,"followed_by":null,"triggered":false}');
CREATE TABLE tenures (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    node       TEXT NOT NULL,
    instance   TEXT NOT NULL,
    address    TEXT NOT NULL,
    group_name TEXT NOT NULL,
    since      INTEGER NOT NULL
) STRICT;
INSERT INTO "tenures" VALUES(1,'ip-10-1-1-11','i-00000000000000001','10.1.1.11','worker-group-1',1798534853040721);
INSERT INTO "tenures" VALUES(2,'ip-10-1-1-12','i-00000000000000002','10.1.1.12','worker-group-1',1798534853040721);
INSERT INTO "tenures" VALUES(3,'ip-10-1-1-13','i-00000000000000003','10.1.1.13','worker-group-1',1798534853040721);
CREATE UNIQUE INDEX events_by_key ON events (source, key) WHERE key IS NOT NULL;
CREATE INDEX events_by_time ON events (time);
CREATE INDEX events_by_subject ON events (subject_id, id);
CREATE INDEX incidents_holding ON incidents (id) WHERE holds;
CREATE INDEX runs_unfinished ON runs (id) WHERE NOT finished;
CREATE INDEX runs_by_incident ON runs (incident, id);
CREATE INDEX conf_files_by_blob ON conf_files (blob);
CREATE INDEX jobs_by_family ON jobs (family, label);
CREATE INDEX jobs_running ON jobs (id) WHERE ended IS NULL;
CREATE INDEX events_of_nodes ON events (time) WHERE source = 'nodes';
CREATE INDEX request_keys_by_run ON request_keys (run);
CREATE INDEX outbox_by_channel ON outbox (channel, id);
CREATE INDEX tenures_by_node ON tenures (node, id);
CREATE INDEX events_by_source ON events (source, id);
CREATE INDEX events_by_subject_and_source ON events (subject_id, source);
CREATE INDEX events_in_timelines ON events (subject_id, time) WHERE summary != subject_id || ' logged';
CREATE TRIGGER event_hours_follow AFTER INSERT ON events BEGIN
    INSERT OR IGNORE INTO event_hours VALUES (NEW.time / 3600000000, NEW.id);
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',2);
INSERT INTO "sqlite_sequence" VALUES('events',6);
INSERT INTO "sqlite_sequence" VALUES('conf_versions',1);
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
INSERT INTO "sqlite_sequence" VALUES('tenures',3);
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
