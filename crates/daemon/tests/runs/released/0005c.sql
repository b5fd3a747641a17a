BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'initial','2026-12-25 14:33:26',1,X'0D75DAF8DD24F8B6B229570642A0B46FF93049707B908C69C20A1A5518EF3F067DD4167ED49121F379404E2355892104',3501005);
INSERT INTO "_sqlx_migrations" VALUES(2,'jobs','2026-12-27 11:49:25',1,X'C7F150F3AC07DA0996EB821C2DE02CFDE34D140C78AB5BA16B93CC3A3D653A6AB4BC4677028A2D5E455A2B514F6AC6F1',1418004);
INSERT INTO "_sqlx_migrations" VALUES(3,'controls','2026-12-27 11:49:25',1,X'935DC8D6AFF491B9A62AE3A945964833A1F54ED1E6D808CF973747A4643C4FFAB7BBEB4152727B1E350BD94CE260DD84',5816404);
INSERT INTO "_sqlx_migrations" VALUES(4,'hardware','2026-12-27 11:49:25',1,X'147A3FD0ABDFD8507611A4011A87DD7A5EC3473611F7D73E830147B25195E322FA9CD0129C64695190815DB569566762',1613338);
INSERT INTO "_sqlx_migrations" VALUES(5,'event pages','2026-12-27 11:49:25',1,X'04E74CD6FC43D57AABC8106553175BAD5F07C5D12E60A8C3755FA2396B0173977BD1FF67EB0D63EDF5D4D6DE5C706941',5164251);
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;
INSERT INTO "conf_blobs" VALUES('1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',X'23204143434F554E54494E470A4163636F756E74696E6753746F72616765547970653D6163636F756E74696E675F73746F726167652F736C75726D6462640A4163636F756E74696E6753746F72616765486F73743D31302E312E302E340A');
INSERT INTO "conf_blobs" VALUES('99642452dd95eddd247bf898387786c90ed58cb4fa721a6a2a93bc474df52d7d',X'2320736C75726D2E636F6E662066696C652067656E657261746564206279204157530A436C75737465724E616D653D6D6C2D636C75737465720A536C75726D63746C64486F73743D69702D31302D312D302D342831302E312E302E34290A536C75726D557365723D736C75726D0A5374617465536176654C6F636174696F6E3D222F746D702F6865616477617264656E2D64656D6F2D302F636C75737465722F73706F6F6C220A536C75726D63746C644C6F6746696C653D222F746D702F6865616477617264656E2D64656D6F2D302F636C75737465722F6C6F672F736C75726D63746C642E6C6F67220A536C75726D63746C64506172616D65746572733D656E61626C655F636F6E6669676C6573730A0A23204143434F554E54494E470A496E636C756465206163636F756E74696E672E636F6E660A0A506172746974696F6E4E616D653D6465627567204E6F6465733D69702D31302D312D312D31310A506172746974696F6E4E616D653D646576204E6F6465733D414C4C2044656661756C743D594553204D617854696D653D494E46494E4954452053746174653D55500A4E6F64654E616D653D69702D31302D312D312D3131204E6F6465416464723D31302E312E312E313120435055733D34380A4E6F64654E616D653D69702D31302D312D312D3132204E6F6465416464723D31302E312E312E313220435055733D34380A4E6F64654E616D653D69702D31302D312D312D3133204E6F6465416464723D31302E312E312E313320435055733D34380A4E6F64654E616D653D69702D31302D312D312D3134204E6F6465416464723D31302E312E312E313420435055733D34380A4E6F64654E616D653D69702D31302D312D312D3135204E6F6465416464723D31302E312E312E313520435055733D34380A4E6F64654E616D653D69702D31302D312D312D3136204E6F6465416464723D31302E312E312E313620435055733D34380A4E6F64654E616D653D69702D31302D312D312D3137204E6F6465416464723D31302E312E312E313720435055733D34380A4E6F64654E616D653D69702D31302D312D312D3138204E6F6465416464723D31302E312E312E313820435055733D3438');
INSERT INTO "conf_blobs" VALUES('5db4c286b7f2ea4377202b39dc21c36da6e4e35e8c6a8cb835b512c0b8892e98',X'2320736C75726D2E636F6E662066696C652067656E657261746564206279204157530A436C75737465724E616D653D6D6C2D636C75737465720A536C75726D63746C64486F73743D69702D31302D312D302D342831302E312E302E34290A536C75726D557365723D736C75726D0A5374617465536176654C6F636174696F6E3D222F746D702F6865616477617264656E2D64656D6F2D302F636C75737465722F73706F6F6C220A536C75726D63746C644C6F6746696C653D222F746D702F6865616477617264656E2D64656D6F2D302F636C75737465722F6C6F672F736C75726D63746C642E6C6F67220A536C75726D63746C64506172616D65746572733D656E61626C655F636F6E6669676C6573730A0A23204143434F554E54494E470A0A506172746974696F6E4E616D653D6465627567204E6F6465733D69702D31302D312D312D31310A506172746974696F6E4E616D653D646576204E6F6465733D414C4C2044656661756C743D594553204D617854696D653D494E46494E4954452053746174653D55500A4E6F64654E616D653D69702D31302D312D312D3131204E6F6465416464723D31302E312E312E313120435055733D34380A4E6F64654E616D653D69702D31302D312D312D3132204E6F6465416464723D31302E312E312E313220435055733D34380A4E6F64654E616D653D69702D31302D312D312D3133204E6F6465416464723D31302E312E312E313320435055733D34380A4E6F64654E616D653D69702D31302D312D312D3134204E6F6465416464723D31302E312E312E313420435055733D34380A4E6F64654E616D653D69702D31302D312D312D3135204E6F6465416464723D31302E312E312E313520435055733D34380A4E6F64654E616D653D69702D31302D312D312D3136204E6F6465416464723D31302E312E312E313620435055733D34380A4E6F64654E616D653D69702D31302D312D312D3137204E6F6465416464723D31302E312E312E313720435055733D34380A4E6F64654E616D653D69702D31302D312D312D3138204E6F6465416464723D31302E312E312E313820435055733D3438');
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
INSERT INTO "conf_files" VALUES(1,'slurm.conf','99642452dd95eddd247bf898387786c90ed58cb4fa721a6a2a93bc474df52d7d',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(2,'accounting.conf','1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(2,'slurm.conf','5db4c286b7f2ea4377202b39dc21c36da6e4e35e8c6a8cb835b512c0b8892e98',420,0,0,NULL);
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
INSERT INTO "conf_versions" VALUES(1,'61487eac39b74e6ca331bb27064d8bc5d04b46d6eeeb542da2d864997dd01175','disk',1798209206184974,1798209229498307);
INSERT INTO "conf_versions" VALUES(2,'13a4d9434c24f63136d4e8d1a6387cd6d5e7fe0c345e118d1d71a1a606b375b7','disk',1798209222208674,1798209222242340);
CREATE TABLE controls (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "cursors" VALUES('sagemaker.has-worked','true');
INSERT INTO "cursors" VALUES('lifecycle-logs.has-worked','true');
INSERT INTO "cursors" VALUES('sagemaker-nodes.has-worked','true');
INSERT INTO "cursors" VALUES('controller-log','{"position":{"offset":0,"tail":[]},"log":{"fatal":null}}');
INSERT INTO "cursors" VALUES('offerings.has-worked','true');
INSERT INTO "cursors" VALUES('sagemaker-nodes','{"i-00000000000000001":{"id":"i-00000000000000001","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000002":{"id":"i-00000000000000002","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000003":{"id":"i-00000000000000003","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000004":{"id":"i-00000000000000004","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000005":{"id":"i-00000000000000005","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000006":{"id":"i-00000000000000006","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000007":{"id":"i-00000000000000007","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000008":{"id":"i-00000000000000008","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null},"i-00000000000000009":{"id":"i-00000000000000009","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Failure","message":"Lifecycle scripts did not run successfully. Please see CloudWatch logs for lifecycle script execution details."}}');
INSERT INTO "cursors" VALUES('sagemaker','{"cluster":{"status":"InService","failure_message":"We currently do not have sufficient capacity for the requested instance type(s). Please try again.","groups":[{"name":"controller-machine","instance_type":"m5.2xlarge","current":1,"target":1,"has_training_plan":false},{"name":"worker-group-1","instance_type":"g5.12xlarge","current":8,"target":9,"has_training_plan":false}]},"resized_at":"2026-12-25T14:33:34.569519077Z","failure":{"finding":{"cause":"aws.capacity","rule":"no-capacity","symptom":false,"summary":"AWS has no capacity for the instance type in the cluster''s zone","advice":"The type is either not offered in that zone or sold out there.","evidence":"We currently do not have sufficient capacity for the requested instance type(s). Please try again."},"wanted":[{"name":"worker-group-1","instance_type":"g5.12xlarge","current":8,"target":16,"has_training_plan":false}],"retried":true}}');
INSERT INTO "cursors" VALUES('lifecycle-logs','{"scanned_to":"2026-12-25T14:33:34.572886742Z","lifecycle":{"failed":{"i-00000000000000009":{"group":"worker-group-1","at":"2026-12-25T14:33:34.097Z","finding":{"cause":"lifecycle.packages","rule":"apt-locked","symptom":false,"summary":"the lifecycle script lost a race for apt''s lock","advice":"Give apt-get \"-o DPkg::Lock::Timeout=300\" in the script, upload it to S3, and try again.","evidence":"E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)"}}},"last_success":{}}}');
INSERT INTO "cursors" VALUES('controller','"0x61487eac@3"');
CREATE TABLE event_hours (
    hour  INTEGER PRIMARY KEY,
    first INTEGER NOT NULL
) STRICT;
INSERT INTO "event_hours" VALUES(499502,1);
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
INSERT INTO "events" VALUES(1,1798209206090551,'sagemaker',NULL,'cluster','ml-cluster','the cluster is InService',NULL);
INSERT INTO "events" VALUES(2,1798209206186993,'slurm-conf',NULL,'version','1','version 1 is on disk',NULL);
INSERT INTO "events" VALUES(3,1798209206219152,'slurm-conf',NULL,'version','1','the controller has loaded version 1',NULL);
INSERT INTO "events" VALUES(4,1798209208206092,'sagemaker',NULL,'cluster','ml-cluster','the cluster is Updating',NULL);
INSERT INTO "events" VALUES(5,1798209208206092,'sagemaker',NULL,'cluster','ml-cluster','worker-group-1 has 8 of 16 instances',NULL);
INSERT INTO "events" VALUES(6,1798209208208456,'headwarden',NULL,'incident','inc-1','inc-1 opened: scaling up: worker-group-1 has 8 of 16',NULL);
INSERT INTO "events" VALUES(7,1798209210323837,'sagemaker',NULL,'cluster','ml-cluster','the cluster is RollingBack',NULL);
INSERT INTO "events" VALUES(8,1798209210323837,'sagemaker',NULL,'cluster','ml-cluster','the cluster has a FailureMessage','We currently do not have sufficient capacity for the requested instance type(s). Please try again.');
INSERT INTO "events" VALUES(9,1798209210334107,'headwarden',NULL,'incident','inc-1','inc-1 is now aws.capacity: worker-group-1 could not grow from 8 to 16: AWS has no capacity for the instance type in the cluster''s zone',NULL);
INSERT INTO "events" VALUES(10,1798209210342340,'headwarden',NULL,'run','run-1','run-1 suggest-zones started for policy',NULL);
INSERT INTO "events" VALUES(11,1798209210356413,'headwarden',NULL,'run','run-1','run-1 suggest-zones succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(12,1798209212450250,'sagemaker',NULL,'cluster','ml-cluster','the cluster is InService',NULL);
INSERT INTO "events" VALUES(13,1798209212450250,'sagemaker',NULL,'cluster','ml-cluster','worker-group-1 has 8 of 8 instances',NULL);
INSERT INTO "events" VALUES(14,1798209214524198,'sagemaker-nodes',NULL,'instance','i-00000000000000009','i-00000000000000009 in worker-group-1 is Failure','Lifecycle scripts did not run successfully. Please see CloudWatch logs for lifecycle script execution details.');
INSERT INTO "events" VALUES(15,1798209214531584,'headwarden',NULL,'incident','inc-2','inc-2 opened: 1 instance failed to provision: the lifecycle script failed',NULL);
INSERT INTO "events" VALUES(16,1798209214569519,'sagemaker',NULL,'cluster','ml-cluster','worker-group-1 has 8 of 9 instances',NULL);
INSERT INTO "events" VALUES(17,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/0','instance','i-00000000000000009','i-00000000000000009 started its lifecycle script','[SageMaker] Downloading lifecycle scripts');
INSERT INTO "events" VALUES(18,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/1','instance','i-00000000000000009','i-00000000000000009 logged','Execute script: ./mount_fsx.sh');
INSERT INTO "events" VALUES(19,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/2','instance','i-00000000000000009','i-00000000000000009 logged','+ export REGISTRY_TOKEN=***');
INSERT INTO "events" VALUES(20,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/3','instance','i-00000000000000009','i-00000000000000009 logged','+ apt-get install -y lustre-client-modules-aws');
INSERT INTO "events" VALUES(21,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/4','instance','i-00000000000000009','i-00000000000000009 logged','E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)');
INSERT INTO "events" VALUES(22,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/5','instance','i-00000000000000009','i-00000000000000009 logged','subprocess.CalledProcessError: Command ''[''sudo'', ''bash'', ''./mount_fsx.sh'']'' returned non-zero exit status 100.');
INSERT INTO "events" VALUES(23,1798209214097000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/6','instance','i-00000000000000009','i-00000000000000009 failed its lifecycle script','[SageMaker] The lifecycle scripts failed.');
INSERT INTO "events" VALUES(24,1798209214598077,'headwarden',NULL,'incident','inc-2','inc-2 is now lifecycle.packages: 1 instance failed to provision: the lifecycle script lost a race for apt''s lock',NULL);
INSERT INTO "events" VALUES(25,1798209218101156,'units',NULL,'unit','slurmd','slurmd is running',NULL);
INSERT INTO "events" VALUES(26,1798209218625828,'headwarden',NULL,'incident','inc-3','inc-3 opened: /tmp/headwarden-demo-0/cluster/etc/slurm.conf is missing, so Slurm''s commands fail on this node',NULL);
INSERT INTO "events" VALUES(27,1798209218740309,'headwarden',NULL,'run','run-2','run-2 restore-slurm-conf started for policy',NULL);
INSERT INTO "events" VALUES(28,1798209218754912,'units',NULL,'unit','slurmd','slurmd is stopped',NULL);
INSERT INTO "events" VALUES(29,1798209218889992,'headwarden',NULL,'incident','inc-3','inc-3 resolved (repaired): /tmp/headwarden-demo-0/cluster/etc/slurm.conf is missing, so Slurm''s commands fail on this node',NULL);
INSERT INTO "events" VALUES(30,1798209218895221,'headwarden',NULL,'run','run-2','run-2 restore-slurm-conf succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(31,1798209222210577,'slurm-conf',NULL,'version','2','version 2 is on disk','--- a/slurm.conf
+++ b/slurm.conf
@@ -7,7 +7,6 @@
 SlurmctldParameters=enable_configless
 
 # ACCOUNTING
-Include accounting.conf
 
 PartitionName=debug Nodes=ip-10-1-1-11
 PartitionName=dev Nodes=ALL Default=YES MaxTime=INFINITE State=UP');
INSERT INTO "events" VALUES(32,1798209222214666,'headwarden',NULL,'incident','inc-4','inc-4 opened: slurm.conf does not include accounting.conf, so sacct fails and job records are lost',NULL);
INSERT INTO "events" VALUES(33,1798209222224314,'headwarden',NULL,'run','run-3','run-3 restore-accounting waits for approval',NULL);
INSERT INTO "events" VALUES(34,1798209222243242,'slurm-conf',NULL,'version','2','the controller has loaded version 2',NULL);
INSERT INTO "events" VALUES(35,1798209222254661,'headwarden',NULL,'run','run-3','run-3 restore-accounting expired: its plan is out of date',NULL);
INSERT INTO "events" VALUES(36,1798209222261544,'headwarden',NULL,'run','run-4','run-4 restore-accounting waits for approval',NULL);
INSERT INTO "events" VALUES(37,1798209229343691,'headwarden',NULL,'run','run-4','run-4 restore-accounting started for root','seen it');
INSERT INTO "events" VALUES(38,1798209229465063,'slurm-conf',NULL,'version','1','version 1 is on disk','--- a/slurm.conf
+++ b/slurm.conf
@@ -7,6 +7,7 @@
 SlurmctldParameters=enable_configless
 
 # ACCOUNTING
+Include accounting.conf
 
 PartitionName=debug Nodes=ip-10-1-1-11
 PartitionName=dev Nodes=ALL Default=YES MaxTime=INFINITE State=UP');
INSERT INTO "events" VALUES(39,1798209229499397,'slurm-conf',NULL,'version','1','the controller has loaded version 1',NULL);
INSERT INTO "events" VALUES(40,1798209229537044,'headwarden',NULL,'incident','inc-4','inc-4 resolved (repaired): slurm.conf does not include accounting.conf, so sacct fails and job records are lost',NULL);
INSERT INTO "events" VALUES(41,1798209229539851,'headwarden',NULL,'run','run-4','run-4 restore-accounting succeeded: every step is done',NULL);
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
INSERT INTO "incidents" VALUES(1,NULL,1,'{"id":1,"check":"provisioning","problem":{"cause":"aws.capacity","rule":"no-capacity","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":[],"instances":[],"severity":"ticket","owner":"operator","summary":"worker-group-1 could not grow from 8 to 16: AWS has no capacity for the instance type in the cluster''s zone","evidence":["We currently do not have sufficient capacity for the requested instance type(s). Please try again."],"advice":[{"text":"The type is either not offered in that zone or sold out there.","command":null},{"text":"g5.12xlarge is offered in usw2-az1 (us-west-2b), usw2-az2 (us-west-2a), usw2-az3 (us-west-2c).","command":null},{"text":"It is not offered in usw2-az4 (us-west-2d), so a subnet there can never launch it.","command":null},{"text":"Offered does not mean free: try again later, or try another of those zones.","command":null},{"text":"Moving takes a new instance group with OverrideVpcConfig, and EFA does not cross zones.","command":null}],"fix":{"runbook":"suggest-zones","params":{"type":"g5.12xlarge"}}},"since":"2026-12-25T14:33:28.208245548Z","pages_at":null,"end":null,"holds":true}');
INSERT INTO "incidents" VALUES(2,NULL,1,'{"id":2,"check":"provisioning","problem":{"cause":"lifecycle.packages","rule":"apt-locked","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":[],"instances":["i-00000000000000009"],"severity":"ticket","owner":"operator","summary":"1 instance failed to provision: the lifecycle script lost a race for apt''s lock","evidence":["E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)"],"advice":[{"text":"Give apt-get \"-o DPkg::Lock::Timeout=300\" in the script, upload it to S3, and try again.","command":null},{"text":"Read the script''s output.","command":"headwarden events --subject i-00000000000000009"}],"fix":null},"since":"2026-12-25T14:33:34.531062025Z","pages_at":null,"end":null,"holds":true}');
INSERT INTO "incidents" VALUES(3,1798209218889825,0,'{"id":3,"check":"conf-missing","problem":{"cause":"slurm.config-missing","rule":"slurm-conf-deleted","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"page","owner":"operator","summary":"/tmp/headwarden-demo-0/cluster/etc/slurm.conf is missing, so Slurm''s commands fail on this node","evidence":[],"advice":[{"text":"See how it would be put back.","command":"headwarden runbook plan restore-slurm-conf"},{"text":"Do not restart or reconfigure slurmctld first. Starting slurmd on a head node is what deletes the file.","command":null},{"text":"If no run is possible, write what the controller runs by hand, as root.","command":"headwarden conf show 1 > /tmp/headwarden-demo-0/cluster/etc/slurm.conf"}],"fix":{"runbook":"restore-slurm-conf","params":{}}},"since":"2026-12-25T14:33:38.625359975Z","pages_at":"2026-12-25T14:35:38.625359975Z","end":{"at":"2026-12-25T14:33:38.889825753Z","resolution":"repaired"},"holds":false}');
INSERT INTO "incidents" VALUES(4,1798209229536831,0,'{"id":4,"check":"accounting-include","problem":{"cause":"slurm.accounting","rule":"accounting-include-lost","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"ticket","owner":"operator","summary":"slurm.conf does not include accounting.conf, so sacct fails and job records are lost","evidence":[],"advice":[{"text":"Put it back and check that it works.","command":"headwarden runbook run restore-accounting"},{"text":"To run without it on purpose, keep the line in slurm.conf as \"#Include accounting.conf\".","command":null}],"fix":{"runbook":"restore-accounting","params":{}}},"since":"2026-12-25T14:33:42.213992776Z","pages_at":null,"end":{"at":"2026-12-25T14:33:49.536831046Z","resolution":"repaired"},"holds":false}');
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
CREATE TABLE mentions (
    node  TEXT NOT NULL,
    time  INTEGER NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (node, time, event)
) STRICT, WITHOUT ROWID;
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
INSERT INTO "runs" VALUES(1,'suggest-zones',1,1798209210341496,1,NULL,'{"id":1,"plan":{"format":1,"request":{"runbook":"suggest-zones","params":{"type":"g5.12xlarge"}},"summary":"List the zones in which an instance type is offered.","guards":[],"steps":[{"title":"Look up where g5.12xlarge is offered","action":{"do":"look-up-zones","instance_type":"g5.12xlarge"}}],"notes":[],"diff":null,"needs_approval":false,"then":null},"state":"succeeded","incident":1,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-25T14:33:30.341496516Z","finished_at":"2026-12-25T14:33:30.356014469Z","journal":[{"state":"succeeded","started_at":"2026-12-25T14:33:30.344510357Z","deadline":"2026-12-25T14:34:30.344510357Z","finished_at":"2026-12-25T14:33:30.354305164Z","output":"g5.12xlarge is offered in usw2-az1 (us-west-2b), usw2-az2 (us-west-2a), usw2-az3 (us-west-2c).\nIt is not offered in usw2-az4 (us-west-2d), so a subnet there can never launch it.\nOffered does not mean free: try again later, or try another of those zones.\nMoving takes a new instance group with OverrideVpcConfig, and EFA does not cross zones."}],"result":"every step is done","followed_by":null}');
INSERT INTO "runs" VALUES(2,'restore-slurm-conf',3,1798209218739541,1,NULL,'{"id":2,"plan":{"format":1,"request":{"runbook":"restore-slurm-conf","params":{}},"summary":"Level 1: put back version 1 of slurm.conf.","guards":[{"name":"origin","verdict":"pass","detail":"version 1 is what the controller runs","evidence":null,"blocks":false,"forceable":false},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Write version 1 as slurm.conf","action":{"do":"create-conf","version":1}},{"title":"Stop slurmd, which deletes the file whenever it starts","action":{"do":"stop-unit","unit":"slurmd"}},{"title":"Check that Slurm''s commands find it","action":{"do":"verify","that":"controller-answers"}}],"notes":[],"diff":null,"needs_approval":false,"then":null},"state":"succeeded","incident":3,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-25T14:33:38.7395413Z","finished_at":"2026-12-25T14:33:38.893521904Z","journal":[{"state":"succeeded","started_at":"2026-12-25T14:33:38.742795242Z","deadline":"2026-12-25T14:34:38.742795242Z","finished_at":"2026-12-25T14:33:38.750021733Z","output":"wrote slurm.conf"},{"state":"succeeded","started_at":"2026-12-25T14:33:38.751645798Z","deadline":"2026-12-25T14:35:38.751645798Z","finished_at":"2026-12-25T14:33:38.753501959Z","output":"slurmd is stopped"},{"state":"succeeded","started_at":"2026-12-25T14:33:38.754681751Z","deadline":"2026-12-25T14:35:08.754681751Z","finished_at":"2026-12-25T14:33:38.757222886Z","output":"confirmed"}],"result":"every step is done","followed_by":null}');
INSERT INTO "runs" VALUES(3,'restore-accounting',4,1798209222223599,1,NULL,'{"id":3,"plan":{"format":1,"request":{"runbook":"restore-accounting","params":{}},"summary":"Put back the lost \"Include accounting.conf\". No reconfigure is needed.","guards":[{"name":"slurmdbd","verdict":"pass","detail":"slurmdbd answers","evidence":null,"blocks":false,"forceable":false},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Validate slurm.conf with the include, then write it","action":{"do":"edit","edit":{"include-accounting":{"conf":"13a4d9434c24f63136d4e8d1a6387cd6d5e7fe0c345e118d1d71a1a606b375b7","like":1}}}},{"title":"Check that the controller and sacct use it","action":{"do":"verify","that":"accounting-works"}}],"notes":[],"diff":"--- a/slurm.conf\n+++ b/slurm.conf\n@@ -7,6 +7,7 @@\n SlurmctldParameters=enable_configless\n \n # ACCOUNTING\n+Include accounting.conf\n \n PartitionName=debug Nodes=ip-10-1-1-11\n PartitionName=dev Nodes=ALL Default=YES MaxTime=INFINITE State=UP","needs_approval":false,"then":null},"state":"expired","incident":4,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-25T14:33:42.22359945Z","finished_at":"2026-12-25T14:33:42.254026775Z","journal":[],"result":"its plan is out of date","followed_by":null}');
INSERT INTO "runs" VALUES(4,'restore-accounting',4,1798209222260827,1,NULL,'{"id":4,"plan":{"format":1,"request":{"runbook":"restore-accounting","params":{}},"summary":"Put back a lost \"Include accounting.conf\" and have the controller load it.","guards":[{"name":"slurmdbd","verdict":"pass","detail":"slurmdbd answers","evidence":null,"blocks":false,"forceable":false},{"name":"unapplied-edit","verdict":"pass","detail":"apart from accounting, the files are what the controller runs","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"the file has the nodes and partitions of all 2 jobs","evidence":null,"blocks":false,"forceable":true},{"name":"hyperpod","verdict":"pass","detail":"HyperPod is not changing the cluster","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Validate slurm.conf with the include, then write it","action":{"do":"edit","edit":{"include-accounting":{"conf":"13a4d9434c24f63136d4e8d1a6387cd6d5e7fe0c345e118d1d71a1a606b375b7","like":1}}}},{"title":"Reconfigure the controller","action":{"do":"reconfigure","conf":"61487eac39b74e6ca331bb27064d8bc5d04b46d6eeeb542da2d864997dd01175"}},{"title":"Check that the controller and sacct use it","action":{"do":"verify","that":"accounting-works"}}],"notes":[],"diff":"--- a/slurm.conf\n+++ b/slurm.conf\n@@ -7,6 +7,7 @@\n SlurmctldParameters=enable_configless\n \n # ACCOUNTING\n+Include accounting.conf\n \n PartitionName=debug Nodes=ip-10-1-1-11\n PartitionName=dev Nodes=ALL Default=YES MaxTime=INFINITE State=UP","needs_approval":false,"then":null},"state":"succeeded","incident":4,"requested_by":"policy","approved_by":"root","forced":[],"created_at":"2026-12-25T14:33:42.260827668Z","finished_at":"2026-12-25T14:33:49.538986709Z","journal":[{"state":"succeeded","started_at":"2026-12-25T14:33:49.346128414Z","deadline":"2026-12-25T14:35:19.346128414Z","finished_at":"2026-12-25T14:33:49.358652167Z","output":"a throwaway controller started on it\n--- a/slurm.conf\n+++ b/slurm.conf\n@@ -7,6 +7,7 @@\n SlurmctldParameters=enable_configless\n \n # ACCOUNTING\n+Include accounting.conf\n \n PartitionName=debug Nodes=ip-10-1-1-11\n PartitionName=dev Nodes=ALL Default=YES MaxTime=INFINITE State=UP"},{"state":"succeeded","started_at":"2026-12-25T14:33:49.360356573Z","deadline":"2026-12-25T14:35:49.360356573Z","finished_at":"2026-12-25T14:33:49.364058365Z","output":"the controller has reloaded"},{"state":"succeeded","started_at":"2026-12-25T14:33:49.365422934Z","deadline":"2026-12-25T14:35:19.365422934Z","finished_at":"2026-12-25T14:33:49.368286814Z","output":"confirmed"}],"result":"every step is done","followed_by":null}');
CREATE TABLE tenures (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    node       TEXT NOT NULL,
    instance   TEXT NOT NULL,
    address    TEXT NOT NULL,
    group_name TEXT NOT NULL,
    since      INTEGER NOT NULL
) STRICT;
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
INSERT INTO "sqlite_sequence" VALUES('events',41);
INSERT INTO "sqlite_sequence" VALUES('conf_versions',2);
INSERT INTO "sqlite_sequence" VALUES('incidents',4);
INSERT INTO "sqlite_sequence" VALUES('runs',4);
COMMIT;
