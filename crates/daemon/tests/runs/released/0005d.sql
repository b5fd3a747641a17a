BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'initial','2026-12-26 09:36:52',1,X'0D75DAF8DD24F8B6B229570642A0B46FF93049707B908C69C20A1A5518EF3F067DD4167ED49121F379404E2355892104',2648124);
INSERT INTO "_sqlx_migrations" VALUES(2,'jobs','2026-12-26 09:36:52',1,X'C7F150F3AC07DA0996EB821C2DE02CFDE34D140C78AB5BA16B93CC3A3D653A6AB4BC4677028A2D5E455A2B514F6AC6F1',1291000);
INSERT INTO "_sqlx_migrations" VALUES(3,'controls','2026-12-26 09:36:52',1,X'935DC8D6AFF491B9A62AE3A945964833A1F54ED1E6D808CF973747A4643C4FFAB7BBEB4152727B1E350BD94CE260DD84',1391889);
INSERT INTO "_sqlx_migrations" VALUES(4,'hardware','2026-12-27 11:49:25',1,X'147A3FD0ABDFD8507611A4011A87DD7A5EC3473611F7D73E830147B25195E322FA9CD0129C64695190815DB569566762',1613338);
INSERT INTO "_sqlx_migrations" VALUES(5,'event pages','2026-12-27 11:49:25',1,X'04E74CD6FC43D57AABC8106553175BAD5F07C5D12E60A8C3755FA2396B0173977BD1FF67EB0D63EDF5D4D6DE5C706941',5164251);
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;
INSERT INTO "conf_blobs" VALUES('1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',X'23204143434F554E54494E470A4163636F756E74696E6753746F72616765547970653D6163636F756E74696E675F73746F726167652F736C75726D6462640A4163636F756E74696E6753746F72616765486F73743D31302E312E302E340A');
INSERT INTO "conf_blobs" VALUES('535f01a60aecc8a813d30c4493ea682d666bc4f8033074d76fb004390654f669',X'2320736C75726D2E636F6E662066696C652067656E657261746564206279204157530A436C75737465724E616D653D6D6C2D636C75737465720A536C75726D63746C64486F73743D69702D31302D312D302D342831302E312E302E34290A536C75726D557365723D736C75726D0A5374617465536176654C6F636174696F6E3D222F7372762F2E746D705136614E67572F73706F6F6C220A536C75726D63746C644C6F6746696C653D222F7372762F2E746D705136614E67572F6C6F672F736C75726D63746C642E6C6F67220A536C75726D63746C64506172616D65746572733D656E61626C655F636F6E6669676C6573730A0A23204143434F554E54494E470A496E636C756465206163636F756E74696E672E636F6E660A0A506172746974696F6E4E616D653D6465627567204E6F6465733D69702D31302D312D312D31310A506172746974696F6E4E616D653D646576204E6F6465733D414C4C2044656661756C743D594553204D617854696D653D494E46494E4954452053746174653D55500A4E6F64654E616D653D69702D31302D312D312D3131204E6F6465416464723D31302E312E312E313120435055733D34380A4E6F64654E616D653D69702D31302D312D312D3132204E6F6465416464723D31302E312E312E313220435055733D34380A4E6F64654E616D653D69702D31302D312D312D3133204E6F6465416464723D31302E312E312E313320435055733D34380A4E6F64654E616D653D69702D31302D312D312D3134204E6F6465416464723D31302E312E312E313420435055733D3438');
INSERT INTO "conf_blobs" VALUES('0852ce4d0fcaf375a24d2fb9b87af2d66fe3cc5a7d15211dfea59a6e822a02d7',X'2320736C75726D2E636F6E662066696C652067656E657261746564206279204157530A436C75737465724E616D653D6D6C2D636C75737465720A536C75726D63746C64486F73743D69702D31302D312D302D342831302E312E302E34290A5374617465536176654C6F636174696F6E3D222F7372762F2E746D705136614E67572F73706F6F6C220A536C75726D63746C644C6F6746696C653D222F7372762F2E746D705136614E67572F6C6F672F736C75726D63746C642E6C6F67220A536C75726D63746C64506172616D65746572733D656E61626C655F636F6E6669676C6573730A0A23204143434F554E54494E470A496E636C756465206163636F756E74696E672E636F6E660A0A506172746974696F6E4E616D653D6465627567204E6F6465733D69702D31302D312D312D31310A506172746974696F6E4E616D653D646576204E6F6465733D414C4C2044656661756C743D594553204D617854696D653D494E46494E4954452053746174653D55500A4E6F64654E616D653D69702D31302D312D312D3131204E6F6465416464723D31302E312E312E313120435055733D34380A4E6F64654E616D653D69702D31302D312D312D3132204E6F6465416464723D31302E312E312E313220435055733D34380A4E6F64654E616D653D69702D31302D312D312D3133204E6F6465416464723D31302E312E312E313320435055733D34380A4E6F64654E616D653D69702D31302D312D312D3134204E6F6465416464723D31302E312E312E313420435055733D3438');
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
INSERT INTO "conf_files" VALUES(1,'slurm.conf','535f01a60aecc8a813d30c4493ea682d666bc4f8033074d76fb004390654f669',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(2,'accounting.conf','1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(2,'slurm.conf','0852ce4d0fcaf375a24d2fb9b87af2d66fe3cc5a7d15211dfea59a6e822a02d7',420,0,0,NULL);
CREATE TABLE conf_marks (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL REFERENCES conf_versions
) STRICT;
INSERT INTO "conf_marks" VALUES('loaded',1);
INSERT INTO "conf_marks" VALUES('baseline',1);
INSERT INTO "conf_marks" VALUES('latest',1);
CREATE TABLE conf_versions (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    TEXT NOT NULL UNIQUE,
    origin    TEXT NOT NULL,
    seen_at   INTEGER NOT NULL,
    loaded_at INTEGER
) STRICT;
INSERT INTO "conf_versions" VALUES(1,'dcfee9909d252a4735e414b1d0d5ca8e5d3b8b13db4c2d61e70e54963f9f4a64','disk',1798277812365984,1798277812396786);
INSERT INTO "conf_versions" VALUES(2,'3de9319f0bf4d6e6e15658ada47a5a666f2e31559563afc935d476e9cc4a3541','disk',1798277812831624,NULL);
CREATE TABLE controls (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "controls" VALUES('tokens','[{"name":"pager","scope":"trigger","sha256":"4ba2392aa18c2d5bb7d46f0bfa71400dbab056af35a73866c825b71c847a7ad9","created_by":"operator","created_at":"2026-12-26T09:36:55.174156167Z"}]');
INSERT INTO "controls" VALUES('brakes','{"maintenance":[{"by":"operator","reason":"work","since":"2026-12-26T09:36:55.177122045Z","until":"2026-12-26T10:36:55.177122045Z","nodes":["ip-10-1-1-14"]}],"breaker":{"tripped_at":"2026-12-26T09:36:53.802850107Z","runs":[8],"reset_at":null}}');
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "cursors" VALUES('controller','"0xdcfee990@1"');
INSERT INTO "cursors" VALUES('controller-log','{"position":{"offset":0,"tail":[]},"log":{"fatal":null}}');
INSERT INTO "cursors" VALUES('job-history','{"swept_to":"2026-12-26T09:36:52.40194447Z"}');
INSERT INTO "cursors" VALUES('nodes','{"ip-10-1-1-12":["drain","headwarden: run-6 by operator: held for HyperPod to reboot"]}');
INSERT INTO "cursors" VALUES('notices','{"incidents":{"1":{"severity":"info","size":0,"is_acknowledged":false},"4":{"severity":"info","size":1,"is_acknowledged":false},"5":{"severity":"ticket","size":0,"is_acknowledged":true}},"approvals":{"1":"info","7":"ticket"}}');
CREATE TABLE event_hours (
    hour  INTEGER PRIMARY KEY,
    first INTEGER NOT NULL
) STRICT;
INSERT INTO "event_hours" VALUES(499521,1);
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
INSERT INTO "events" VALUES(1,1798277812268566,'headwarden',NULL,'incident','inc-1','inc-1 opened: starting slurmd.service on this node would delete slurm.conf',NULL);
INSERT INTO "events" VALUES(2,1798277812283277,'headwarden',NULL,'run','run-1','run-1 protect-head waits for approval',NULL);
INSERT INTO "events" VALUES(3,1798277812367926,'slurm-conf',NULL,'version','1','version 1 is on disk',NULL);
INSERT INTO "events" VALUES(4,1798277812397571,'slurm-conf',NULL,'version','1','the controller has loaded version 1',NULL);
INSERT INTO "events" VALUES(5,1798277812431417,'headwarden',NULL,'run','run-2','run-2 own started for operator',NULL);
INSERT INTO "events" VALUES(6,1798277812453656,'headwarden',NULL,'run','run-2','run-2 own succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(7,1798277812459422,'headwarden',NULL,'head','ip-10-1-0-4','delivery to chat fails: it answers 503 Service Unavailable',NULL);
INSERT INTO "events" VALUES(8,1798277812486326,'headwarden',NULL,'run','run-3','run-3 replace-node started for operator',NULL);
INSERT INTO "events" VALUES(9,1798277812530504,'nodes',NULL,'node','ip-10-1-1-13','ip-10-1-1-13 is drain','headwarden: run-3 by operator: held for HyperPod to replace');
INSERT INTO "events" VALUES(10,1798277812534022,'headwarden',NULL,'incident','inc-2','inc-2 opened: 1 node drained by a run, for a reboot or replacement',NULL);
INSERT INTO "events" VALUES(11,1798277812601806,'nodes',NULL,'node','ip-10-1-1-13','ip-10-1-1-13 is back in service',NULL);
INSERT INTO "events" VALUES(12,1798277812604526,'headwarden',NULL,'incident','inc-2','inc-2 resolved (repaired): 1 node drained by a run, for a reboot or replacement',NULL);
INSERT INTO "events" VALUES(13,1798277812703289,'headwarden',NULL,'run','run-3','run-3 replace-node succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(14,1798277812833298,'slurm-conf',NULL,'version','2','version 2 is on disk','--- a/slurm.conf
+++ b/slurm.conf
@@ -1,7 +1,6 @@
 # slurm.conf file generated by AWS
 ClusterName=ml-cluster
 SlurmctldHost=ip-10-1-0-4(10.1.0.4)
-SlurmUser=slurm
 StateSaveLocation="/srv/.tmpQ6aNgW/spool"
 SlurmctldLogFile="/srv/.tmpQ6aNgW/log/slurmctld.log"
 SlurmctldParameters=enable_configless');
INSERT INTO "events" VALUES(15,1798277812835884,'headwarden',NULL,'incident','inc-3','inc-3 opened: slurm.conf has lost 1 setting since version 1',NULL);
INSERT INTO "events" VALUES(16,1798277812865971,'headwarden',NULL,'run','run-4','run-4 rollback-slurm-conf started for operator',NULL);
INSERT INTO "events" VALUES(17,1798277812984356,'slurm-conf',NULL,'version','1','version 1 is on disk','--- a/slurm.conf
+++ b/slurm.conf
@@ -1,6 +1,7 @@
 # slurm.conf file generated by AWS
 ClusterName=ml-cluster
 SlurmctldHost=ip-10-1-0-4(10.1.0.4)
+SlurmUser=slurm
 StateSaveLocation="/srv/.tmpQ6aNgW/spool"
 SlurmctldLogFile="/srv/.tmpQ6aNgW/log/slurmctld.log"
 SlurmctldParameters=enable_configless');
INSERT INTO "events" VALUES(18,1798277813016987,'headwarden',NULL,'incident','inc-3','inc-3 resolved (repaired): slurm.conf has lost 1 setting since version 1',NULL);
INSERT INTO "events" VALUES(19,1798277813018428,'headwarden',NULL,'run','run-4','run-4 rollback-slurm-conf succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(20,1798277813043018,'units',NULL,'unit','slurmdbd','slurmdbd is stopped',NULL);
INSERT INTO "events" VALUES(21,1798277813076035,'headwarden',NULL,'run','run-5','run-5 start-service started for operator',NULL);
INSERT INTO "events" VALUES(22,1798277813568719,'units',NULL,'unit','slurmdbd','slurmdbd is running',NULL);
INSERT INTO "events" VALUES(23,1798277813608204,'headwarden',NULL,'run','run-5','run-5 start-service succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(24,1798277813631554,'headwarden',NULL,'run','run-6','run-6 reboot-node started for operator',NULL);
INSERT INTO "events" VALUES(25,1798277813671967,'nodes',NULL,'node','ip-10-1-1-12','ip-10-1-1-12 is drain','headwarden: run-6 by operator: held for HyperPod to reboot');
INSERT INTO "events" VALUES(26,1798277813675989,'headwarden',NULL,'incident','inc-4','inc-4 opened: 1 node drained by a run, for a reboot or replacement',NULL);
INSERT INTO "events" VALUES(27,1798277813733233,'headwarden',NULL,'run','run-7','run-7 drain-node waits for approval',NULL);
INSERT INTO "events" VALUES(28,1798277813757657,'headwarden',NULL,'run','run-8','run-8 drain-node started for operator',NULL);
INSERT INTO "events" VALUES(29,1798277813802850,'headwarden',NULL,'run','run-8','run-8 drain-node failed: step 1: scontrol update failed',NULL);
INSERT INTO "events" VALUES(30,1798277813807039,'headwarden',NULL,'incident','inc-5','inc-5 opened: the breaker has tripped after run-8 failed, so repairs no longer start by themselves',NULL);
INSERT INTO "events" VALUES(31,1798277815164215,'headwarden',NULL,'incident','inc-5','inc-5 was acknowledged by operator: the breaker has tripped after run-8 failed, so repairs no longer start by themselves','looking');
INSERT INTO "events" VALUES(32,1798277815166561,'headwarden',NULL,'incident','inc-5','inc-5 was silenced by operator until 2026-12-26T10:36:55Z: the breaker has tripped after run-8 failed, so repairs no longer start by themselves',NULL);
INSERT INTO "events" VALUES(33,1798277815170325,'headwarden',NULL,'incident','inc-5','inc-5 has a note from operator: the breaker has tripped after run-8 failed, so repairs no longer start by themselves','a note');
INSERT INTO "events" VALUES(34,1798277815176199,'headwarden',NULL,'head','ip-10-1-0-4','operator created the trigger token pager',NULL);
INSERT INTO "events" VALUES(35,1798277815177218,'headwarden',NULL,'head','ip-10-1-0-4','operator began maintenance of ip-10-1-1-14, until 2026-12-26T10:36:55Z','work');
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
INSERT INTO "incidents" VALUES(1,NULL,1,'{"id":1,"check":"conf-hazard","problem":{"cause":"slurm.config-at-risk","rule":"unit-deletes-slurm-conf","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"info","owner":"operator","summary":"starting slurmd.service on this node would delete slurm.conf","evidence":["/bin/rm -f /srv/.tmpQ6aNgW/etc/slurm.conf"],"advice":[{"text":"Keep it from starting.","command":"headwarden runbook run protect-head"}],"fix":{"runbook":"protect-head","params":{}}},"since":"2026-12-26T09:36:52.267750735Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[]}}');
INSERT INTO "incidents" VALUES(2,1798277812604373,0,'{"id":2,"check":"nodes","problem":{"cause":"slurm.node-down","rule":"held-for-a-run","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":["ip-10-1-1-13"],"instances":[],"severity":"info","owner":"operator","summary":"1 node drained by a run, for a reboot or replacement","evidence":["headwarden: run-3 by operator: held for HyperPod to replace"],"advice":[{"text":"The run returns them to service. Resuming them by hand calls it off.","command":"sinfo -R"}],"fix":null},"since":"2026-12-26T09:36:52.53378687Z","pages_at":null,"end":{"at":"2026-12-26T09:36:52.604373123Z","resolution":"repaired"},"holds":false,"care":{"ack":null,"silenced_until":null,"notes":[]}}');
INSERT INTO "incidents" VALUES(3,1798277813016781,0,'{"id":3,"check":"conf-settings","problem":{"cause":"slurm.config-mismatch","rule":"settings-lost","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"ticket","owner":"operator","summary":"slurm.conf has lost 1 setting since version 1","evidence":["lost: SlurmUser"],"advice":[{"text":"See what changed. Loading a file without a partition ends the jobs in it.","command":"headwarden conf diff"},{"text":"If it was meant, make it the baseline.","command":"headwarden conf accept"},{"text":"If not, put the settings back.","command":"headwarden runbook run rollback-slurm-conf"}],"fix":{"runbook":"rollback-slurm-conf","params":{}}},"since":"2026-12-26T09:36:52.835463964Z","pages_at":null,"end":{"at":"2026-12-26T09:36:53.016781213Z","resolution":"repaired"},"holds":false,"care":{"ack":null,"silenced_until":null,"notes":[]}}');
INSERT INTO "incidents" VALUES(4,NULL,1,'{"id":4,"check":"nodes","problem":{"cause":"slurm.node-down","rule":"held-for-a-run","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":["ip-10-1-1-12"],"instances":[],"severity":"info","owner":"operator","summary":"1 node drained by a run, for a reboot or replacement","evidence":["headwarden: run-6 by operator: held for HyperPod to reboot"],"advice":[{"text":"The run returns them to service. Resuming them by hand calls it off.","command":"sinfo -R"}],"fix":null},"since":"2026-12-26T09:36:53.675745209Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[]}}');
INSERT INTO "incidents" VALUES(5,NULL,1,'{"id":5,"check":"breaker","problem":{"cause":"headwarden.breaker","rule":"breaker-tripped","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"ticket","owner":"operator","summary":"the breaker has tripped after run-8 failed, so repairs no longer start by themselves","evidence":[],"advice":[{"text":"See why they failed.","command":"headwarden breaker show"},{"text":"Once that is mended, reset it.","command":"headwarden breaker reset"}],"fix":null},"since":"2026-12-26T09:36:53.806873333Z","pages_at":null,"end":null,"holds":true,"care":{"ack":[{"by":"operator","at":"2026-12-26T09:36:55.164179241Z","text":"looking"},"ticket"],"silenced_until":"2026-12-26T10:36:55.166510894Z","notes":[{"by":"operator","at":"2026-12-26T09:36:55.17031178Z","text":"a note"}]}}');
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
INSERT INTO "jobs" VALUES(1,1,1798277812000000,'1','1',NULL,0,'{"job":{"status":{"attempt":{"id":1,"submitted":"2026-12-26T09:36:52Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-26T09:36:52Z","end":null},"label":"1","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-11","restarts":null,"time_limit":null,"comment":null,"request":{"partitions":["debug"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-11","work_dir":"/srv/.tmpQ6aNgW/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
INSERT INTO "jobs" VALUES(2,2,1798277812000000,'2','2',NULL,0,'{"job":{"status":{"attempt":{"id":2,"submitted":"2026-12-26T09:36:52Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-26T09:36:52Z","end":null},"label":"2","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-12","restarts":null,"time_limit":null,"comment":null,"request":{"partitions":["dev"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-12","work_dir":"/srv/.tmpQ6aNgW/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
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
INSERT INTO "outbox" VALUES(1,'chat',1798277812453656,'{"kind":"run-finished","severity":"ticket","at":"2026-12-26T09:36:52.453656395Z","thread":"run-2-1798277812","is_over":true,"summary":"run-2 own succeeded: every step is done. Ours.","cause":null,"incident":null,"run":2,"nodes":"","evidence":[],"is_job_text":false,"advice":null,"command":"headwarden runs run-2"}');
INSERT INTO "outbox" VALUES(2,'chat',1798277812703289,'{"kind":"run-finished","severity":"ticket","at":"2026-12-26T09:36:52.703289817Z","thread":"run-3-1798277812","is_over":true,"summary":"run-3 replace-node succeeded: every step is done. Replace ip-10-1-1-13.","cause":null,"incident":null,"run":3,"nodes":"ip-10-1-1-13","evidence":[],"is_job_text":false,"advice":null,"command":"headwarden runs run-3"}');
INSERT INTO "outbox" VALUES(3,'chat',1798277812838629,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-26T09:36:52.838629113Z","thread":"inc-3-1798277812","is_over":false,"summary":"inc-3: slurm.conf has lost 1 setting since version 1","cause":"slurm.config-mismatch","incident":3,"run":null,"nodes":"","evidence":["lost: SlurmUser"],"is_job_text":false,"advice":"See what changed. Loading a file without a partition ends the jobs in it.","command":"headwarden conf diff"}');
INSERT INTO "outbox" VALUES(4,'chat',1798277813018428,'{"kind":"run-finished","severity":"ticket","at":"2026-12-26T09:36:53.018428018Z","thread":"run-4-1798277812","is_over":true,"summary":"run-4 rollback-slurm-conf succeeded: every step is done. Go back to version 1.","cause":null,"incident":3,"run":4,"nodes":"","evidence":[],"is_job_text":false,"advice":null,"command":"headwarden runs run-4"}');
INSERT INTO "outbox" VALUES(5,'chat',1798277813021745,'{"kind":"incident-resolved","severity":"ticket","at":"2026-12-26T09:36:53.021745562Z","thread":"inc-3-1798277812","is_over":true,"summary":"inc-3 is repaired after 0s: slurm.conf has lost 1 setting since version 1","cause":"slurm.config-mismatch","incident":3,"run":null,"nodes":"","evidence":[],"is_job_text":false,"advice":null,"command":null}');
INSERT INTO "outbox" VALUES(6,'chat',1798277813608204,'{"kind":"run-finished","severity":"ticket","at":"2026-12-26T09:36:53.608204289Z","thread":"run-5-1798277813","is_over":true,"summary":"run-5 start-service succeeded: every step is done. Start slurmdbd.","cause":null,"incident":null,"run":5,"nodes":"","evidence":[],"is_job_text":false,"advice":null,"command":"headwarden runs run-5"}');
INSERT INTO "outbox" VALUES(7,'chat',1798277813735475,'{"kind":"approval-needed","severity":"ticket","at":"2026-12-26T09:36:53.735475059Z","thread":"run-7-1798277813","is_over":false,"summary":"run-7 drain-node waits for approval: Drain ip-10-1-1-11.","cause":null,"incident":null,"run":7,"nodes":"ip-10-1-1-11","evidence":[],"is_job_text":false,"advice":"Asked for by token pager. \"headwarden runs run-7\" shows the plan.","command":"headwarden approve run-7"}');
INSERT INTO "outbox" VALUES(8,'chat',1798277813802850,'{"kind":"run-finished","severity":"ticket","at":"2026-12-26T09:36:53.802850107Z","thread":"run-8-1798277813","is_over":false,"summary":"run-8 drain-node failed: step 1: scontrol update failed. Drain ip-10-1-1-14.","cause":null,"incident":null,"run":8,"nodes":"ip-10-1-1-14","evidence":["scontrol update failed: scontrol: error: simulated failure"],"is_job_text":false,"advice":null,"command":"headwarden runs run-8"}');
INSERT INTO "outbox" VALUES(9,'chat',1798277813808519,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-26T09:36:53.808519116Z","thread":"inc-5-1798277813","is_over":false,"summary":"inc-5: the breaker has tripped after run-8 failed, so repairs no longer start by themselves","cause":"headwarden.breaker","incident":5,"run":null,"nodes":"","evidence":[],"is_job_text":false,"advice":"See why they failed.","command":"headwarden breaker show"}');
INSERT INTO "outbox" VALUES(10,'chat',1798277815166664,'{"kind":"incident-acknowledged","severity":"ticket","at":"2026-12-26T09:36:55.166664531Z","thread":"inc-5-1798277813","is_over":false,"summary":"operator has taken on inc-5: the breaker has tripped after run-8 failed, so repairs no longer start by themselves","cause":"headwarden.breaker","incident":5,"run":null,"nodes":"","evidence":[],"is_job_text":false,"advice":null,"command":null}');
CREATE TABLE request_keys (
    key TEXT PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE
) STRICT;
INSERT INTO "request_keys" VALUES('token pager
k',7);
CREATE TABLE runs (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    runbook         TEXT NOT NULL,
    incident        INTEGER,
    created_at      INTEGER NOT NULL,
    finished        INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE,
    body            TEXT NOT NULL
) STRICT;
INSERT INTO "runs" VALUES(1,'protect-head',1,1798277812283267,0,NULL,'{"id":1,"plan":{"format":2,"request":{"runbook":"protect-head","params":{}},"summary":"Keep slurmd.service from starting. Nothing is stopped.","guards":[{"name":"units","verdict":"pass","detail":"this head runs no jobs, so it needs no slurmd","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"unknown","detail":"the nodes cannot be read, and this need not wait for a recovery","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node has the slurmctld unit","evidence":null,"blocks":false,"forceable":false},{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true},{"name":"budget","verdict":"pass","detail":"it has started by itself 0 times in 10m, of 5 allowed","evidence":null,"blocks":false,"forceable":false},{"name":"repeat","verdict":"pass","detail":"this has not been done in the last day","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Add a drop-in that fails each start, and check that systemd has loaded it","action":{"do":"disarm","units":["slurmd.service"]}}],"notes":["To undo: rm /etc/systemd/system/slurmd.service.d/zz-headwarden.conf; systemctl daemon-reload"],"diff":null,"needs_approval":false,"then":null},"state":"waiting-approval","incident":1,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:52.283267664Z","finished_at":null,"journal":[],"result":null,"followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(2,'own',NULL,1798277812430309,1,NULL,'{"id":2,"plan":{"format":2,"request":{"runbook":"own","params":{}},"summary":"Ours.","guards":[{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Run /bin/a","action":{"do":"command","argv":["/bin/a"],"timeout":{"secs":60,"nanos":0},"kind":"once"}},{"title":"Check with /bin/b","action":{"do":"command","argv":["/bin/b"],"timeout":{"secs":60,"nanos":0},"kind":"verify"}}],"notes":[],"diff":null,"needs_approval":false,"then":null},"state":"succeeded","incident":null,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:52.430309099Z","finished_at":"2026-12-26T09:36:52.453649662Z","journal":[{"state":"succeeded","started_at":"2026-12-26T09:36:52.433458879Z","deadline":"2026-12-26T09:38:22.433458879Z","finished_at":"2026-12-26T09:36:52.435848801Z","output":"simulated"},{"state":"succeeded","started_at":"2026-12-26T09:36:52.437291004Z","deadline":"2026-12-26T09:37:52.437291004Z","finished_at":"2026-12-26T09:36:52.43926719Z","output":"simulated"}],"result":"every step is done","followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(3,'replace-node',NULL,1798277812485222,1,NULL,'{"id":3,"plan":{"format":2,"request":{"runbook":"replace-node","params":{"node":"ip-10-1-1-13"}},"summary":"Replace ip-10-1-1-13.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had replace-node 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"route","verdict":"pass","detail":"through the reason Action:Replace, which needs no IAM permission","evidence":null,"blocks":false,"forceable":false},{"name":"jobs","verdict":"pass","detail":"no job runs on them","evidence":null,"blocks":false,"forceable":true},{"name":"fleet","verdict":"pass","detail":"headwarden would hold 1 node, of 4 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"replacements","verdict":"pass","detail":"1 replacement would be under way, of 2 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"provisioning","verdict":"unknown","detail":"SageMaker is not read, so failing scripts or a lack of capacity would not show","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Drain ip-10-1-1-13","action":{"do":"hold","note":"held for HyperPod to replace"}},{"title":"Wait up to 24h for the jobs there to end","action":{"do":"await-turn","remedy":"replace","patience":{"secs":86400,"nanos":0}}},{"title":"Set state=fail reason=Action:Replace","action":{"do":"recover","remedy":"replace","route":"slurm"}},{"title":"Wait for a new boot time and an answer from slurmd","action":{"do":"await-return","remedy":"replace"}},{"title":"Return ip-10-1-1-13 to service, and check it","action":{"do":"release"}}],"notes":["A replacement erases the root volume and every other volume of the node. Copy off what you need first."],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-13","instance":"i-00000000000000003","hold":null}]},"state":"succeeded","incident":null,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:52.485222972Z","finished_at":"2026-12-26T09:36:52.702581664Z","journal":[{"state":"succeeded","started_at":"2026-12-26T09:36:52.488411542Z","deadline":"2026-12-26T09:38:22.488411542Z","finished_at":"2026-12-26T09:36:52.535244882Z","output":"drained ip-10-1-1-13"},{"state":"succeeded","started_at":"2026-12-26T09:36:52.537526559Z","deadline":"2026-12-27T09:36:52.537526559Z","finished_at":"2026-12-26T09:36:52.558107343Z","output":"no job is on ip-10-1-1-13"},{"state":"succeeded","started_at":"2026-12-26T09:36:52.560388171Z","deadline":"2026-12-26T09:41:52.560388171Z","finished_at":"2026-12-26T09:36:52.605851714Z","output":"HyperPod has been asked to replace ip-10-1-1-13"},{"state":"succeeded","started_at":"2026-12-26T09:36:52.607348207Z","deadline":"2026-12-26T11:36:52.607348207Z","finished_at":"2026-12-26T09:36:52.630187566Z","output":"Slurm shows a new boot time for ip-10-1-1-13"},{"state":"succeeded","started_at":"2026-12-26T09:36:52.631708956Z","deadline":"2026-12-26T09:38:52.631708956Z","finished_at":"2026-12-26T09:36:52.678022005Z","output":"in service and responding: ip-10-1-1-13"}],"result":"every step is done","followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(4,'rollback-slurm-conf',3,1798277812864440,1,NULL,'{"id":4,"plan":{"format":2,"request":{"runbook":"rollback-slurm-conf","params":{}},"summary":"Go back to version 1.","guards":[{"name":"inventory","verdict":"pass","detail":"the file has the nodes that the cluster has","evidence":null,"blocks":false,"forceable":true},{"name":"topology","verdict":"pass","detail":"no topology is asked for and missing","evidence":null,"blocks":false,"forceable":true},{"name":"settings","verdict":"pass","detail":"nothing that the controller has loaded is lost","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"the file has the nodes and partitions of all 2 jobs","evidence":null,"blocks":false,"forceable":true},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Validate the files on a throwaway controller, then write them","action":{"do":"roll-back","from":2,"to":1,"keep_nodes":false}},{"title":"Check that the controller runs these files","action":{"do":"verify","that":"conf-is-loaded"}}],"notes":["What is on disk now stays in the history as version 2."],"diff":"--- a/slurm.conf\n+++ b/slurm.conf\n@@ -1,6 +1,7 @@\n # slurm.conf file generated by AWS\n ClusterName=ml-cluster\n SlurmctldHost=ip-10-1-0-4(10.1.0.4)\n+SlurmUser=slurm\n StateSaveLocation=\"/srv/.tmpQ6aNgW/spool\"\n SlurmctldLogFile=\"/srv/.tmpQ6aNgW/log/slurmctld.log\"\n SlurmctldParameters=enable_configless","needs_approval":false,"then":null},"state":"succeeded","incident":3,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:52.864440455Z","finished_at":"2026-12-26T09:36:53.018420964Z","journal":[{"state":"succeeded","started_at":"2026-12-26T09:36:52.868550358Z","deadline":"2026-12-26T09:38:22.868550358Z","finished_at":"2026-12-26T09:36:52.874811147Z","output":"a throwaway controller started on them; wrote slurm.conf"},{"state":"succeeded","started_at":"2026-12-26T09:36:52.876121022Z","deadline":"2026-12-26T09:38:22.876121022Z","finished_at":"2026-12-26T09:36:52.877953864Z","output":"confirmed"}],"result":"every step is done","followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(5,'start-service',NULL,1798277813074233,1,NULL,'{"id":5,"plan":{"format":2,"request":{"runbook":"start-service","params":{"unit":"slurmdbd"}},"summary":"Start slurmdbd.","guards":[{"name":"unit","verdict":"pass","detail":"it is one of the head''s own services","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Start slurmdbd, and check that it works","action":{"do":"start-service","service":"slurmdbd","unit":"slurmdbd"}}],"notes":[],"diff":null,"needs_approval":false,"then":null},"state":"succeeded","incident":null,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:53.074233782Z","finished_at":"2026-12-26T09:36:53.607970905Z","journal":[{"state":"succeeded","started_at":"2026-12-26T09:36:53.078909646Z","deadline":"2026-12-26T09:38:53.078909646Z","finished_at":"2026-12-26T09:36:53.583392977Z","output":"slurmdbd is running"}],"result":"every step is done","followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(6,'reboot-node',NULL,1798277813630273,0,NULL,'{"id":6,"plan":{"format":2,"request":{"runbook":"reboot-node","params":{"node":"ip-10-1-1-12"}},"summary":"Reboot ip-10-1-1-12.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had reboot-node 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"route","verdict":"pass","detail":"through the reason Action:Reboot, which needs no IAM permission","evidence":null,"blocks":false,"forceable":false},{"name":"jobs","verdict":"pass","detail":"it waits for 1 job to end, whatever is forced","evidence":"job 2 of ubuntu on ip-10-1-1-12 has no time limit","blocks":false,"forceable":true},{"name":"fleet","verdict":"pass","detail":"headwarden would hold 1 node, of 4 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Drain ip-10-1-1-12","action":{"do":"hold","note":"held for HyperPod to reboot"}},{"title":"Wait up to 24h for the jobs there to end","action":{"do":"await-turn","remedy":"reboot","patience":{"secs":86400,"nanos":0}}},{"title":"Set state=fail reason=Action:Reboot","action":{"do":"recover","remedy":"reboot","route":"slurm"}},{"title":"Wait for a new boot time and an answer from slurmd","action":{"do":"await-return","remedy":"reboot"}},{"title":"Return ip-10-1-1-12 to service, and check it","action":{"do":"release"}}],"notes":[],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-12","instance":"i-00000000000000002","hold":null}]},"state":"running","incident":null,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:53.630273953Z","finished_at":null,"journal":[{"state":"succeeded","started_at":"2026-12-26T09:36:53.63338317Z","deadline":"2026-12-26T09:38:23.63338317Z","finished_at":"2026-12-26T09:36:53.677559692Z","output":"drained ip-10-1-1-12"},{"state":"running","started_at":"2026-12-26T09:36:53.679041413Z","deadline":"2026-12-27T09:36:53.679041413Z","finished_at":null,"output":"ip-10-1-1-12 still has 1 job"}],"result":null,"followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(7,'drain-node',NULL,1798277813731290,0,NULL,'{"id":7,"plan":{"format":2,"request":{"runbook":"drain-node","params":{"node":"ip-10-1-1-11"}},"summary":"Drain ip-10-1-1-11.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had drain-node 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"1 job will run on undisturbed","evidence":"job 1 of ubuntu on ip-10-1-1-11 has no time limit","blocks":false,"forceable":true},{"name":"fleet","verdict":"pass","detail":"headwarden would hold 2 nodes, of 4 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true},{"name":"budget","verdict":"pass","detail":"it has started by itself 0 times in 10m, of 5 allowed","evidence":null,"blocks":false,"forceable":false},{"name":"repeat","verdict":"pass","detail":"this has not been done in the last day","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Drain ip-10-1-1-11, and check that Slurm shows it","action":{"do":"hold","note":"drained"}}],"notes":[],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-11","instance":"i-00000000000000001","hold":null}]},"state":"waiting-approval","incident":null,"requested_by":"token pager","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:53.731290742Z","finished_at":null,"journal":[],"result":null,"followed_by":null,"triggered":true}');
INSERT INTO "runs" VALUES(8,'drain-node',NULL,1798277813755796,1,NULL,'{"id":8,"plan":{"format":2,"request":{"runbook":"drain-node","params":{"node":"ip-10-1-1-14"}},"summary":"Drain ip-10-1-1-14.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had drain-node 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"no job runs on them","evidence":null,"blocks":false,"forceable":true},{"name":"fleet","verdict":"pass","detail":"headwarden would hold 2 nodes, of 4 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true}],"steps":[{"title":"Drain ip-10-1-1-14, and check that Slurm shows it","action":{"do":"hold","note":"drained"}}],"notes":[],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-14","instance":"i-00000000000000004","hold":null}]},"state":"failed","incident":null,"requested_by":"operator","approved_by":null,"forced":[],"created_at":"2026-12-26T09:36:53.755796623Z","finished_at":"2026-12-26T09:36:53.802842373Z","journal":[{"state":"failed","started_at":"2026-12-26T09:36:53.759403413Z","deadline":"2026-12-26T09:38:23.759403413Z","finished_at":"2026-12-26T09:36:53.77823956Z","output":"scontrol update failed: scontrol: error: simulated failure"}],"result":"step 1: scontrol update failed","followed_by":null,"triggered":false}');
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
INSERT INTO "sqlite_sequence" VALUES('incidents',5);
INSERT INTO "sqlite_sequence" VALUES('events',35);
INSERT INTO "sqlite_sequence" VALUES('runs',8);
INSERT INTO "sqlite_sequence" VALUES('conf_versions',2);
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
INSERT INTO "sqlite_sequence" VALUES('outbox',10);
COMMIT;
