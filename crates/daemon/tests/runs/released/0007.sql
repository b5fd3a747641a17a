BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'initial','2026-12-31 03:26:17',1,X'0D75DAF8DD24F8B6B229570642A0B46FF93049707B908C69C20A1A5518EF3F067DD4167ED49121F379404E2355892104',3173398);
INSERT INTO "_sqlx_migrations" VALUES(2,'jobs','2026-12-31 03:26:17',1,X'C7F150F3AC07DA0996EB821C2DE02CFDE34D140C78AB5BA16B93CC3A3D653A6AB4BC4677028A2D5E455A2B514F6AC6F1',2229910);
INSERT INTO "_sqlx_migrations" VALUES(3,'controls','2026-12-31 03:26:17',1,X'935DC8D6AFF491B9A62AE3A945964833A1F54ED1E6D808CF973747A4643C4FFAB7BBEB4152727B1E350BD94CE260DD84',1387642);
INSERT INTO "_sqlx_migrations" VALUES(4,'hardware','2026-12-31 03:26:17',1,X'147A3FD0ABDFD8507611A4011A87DD7A5EC3473611F7D73E830147B25195E322FA9CD0129C64695190815DB569566762',1497706);
INSERT INTO "_sqlx_migrations" VALUES(5,'event pages','2026-12-31 03:26:17',1,X'04E74CD6FC43D57AABC8106553175BAD5F07C5D12E60A8C3755FA2396B0173977BD1FF67EB0D63EDF5D4D6DE5C706941',1395103);
INSERT INTO "_sqlx_migrations" VALUES(6,'conf changes','2026-12-31 03:26:17',1,X'1FB408301211299BD1C517FBA8A740C9DA222BAD8F5DE6CAE7A303CB49213F49B17293F2E1B7030C703E74FADD77EC6D',3816318);
INSERT INTO "_sqlx_migrations" VALUES(7,'arrays','2026-12-31 03:26:17',1,X'2D2DF6A76AC760642BBB9D9B5DB8EFA14B034DA32193E069AB06A5F63BBA3B6F12010C188E916E67E22B6000A99D47AF',2115248);
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
, packed INTEGER NOT NULL DEFAULT 0, base TEXT REFERENCES conf_blobs) STRICT;
INSERT INTO "conf_blobs" VALUES('1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',X'789C65CB310A80201400D0DD5304EDA6D0EA200ED562433687A948501AFA1DBA7D43D0E2FAE0B50D17625EA59AE480B831B10438825F2026ED9D7A6EC7F4AF5BFEB8CB674997DD6D3DC6988151822926B8472F3EAE2152',1,NULL);
INSERT INTO "conf_blobs" VALUES('a779d9b74aca5ab59d75e528dc114c2e34dcf10b4d05d0d0150e4774ca92556d',X'789C7DD05D6B83301406E0FBFC8AB0DE6C177EB5F6E32617E2DA4E70AE6065EC6AA4E65484688A8965FDF78BE9BA1532241008BCCFC939678225EFBBC62D457BC4C79A03AEA0858E2A60F870C1D17B8E62DE4B055D461B200D77CAEB13E5832B15672F422A529F9CC07702C777C2C7C07703D777C3A76BA690D011F30BCA952E9CD333A4A2A4AA162D79F05473F25C7D6D3717D6779E3C09C11FFEAAA7A2DAE8B6EC201795276F2957BFEED08E76BA5BDDA524D0D20387CF61BEBAE2202542131CC5F15B91ED936C8B92560FC400D3B2147DABEAB632BB4048D750F5D0A3199CC1A1AF702618C8DF59F509ACD8F92714A5297E8623EDB9221FEB1CBFD2AF7DAD1349B649B264BFC66617A4D8A1216FF07D5D532562AC23669BFA0438DE159284AB7FC1D406D35130B3C16C1484360847C1DC06F351B0B0C162142C6DB01C052B1BAC6EE01B7C47EF30',1,NULL);
INSERT INTO "conf_blobs" VALUES('42e27c239ca2bdcbefa43819a6875b966bdd0a879ea3abc757548ea8f00e70fc',X'789C7DD04D6BC2301807F07B3E45D0CB76E89BD6971D72289DBAB2AE136A919D466C6209A48D34A9CC6FBF34CE4DC8288140E0FFCBF3328692776DED96A239C223E31456B4A12D5694C0C30546FB1CC4BC938AB619AE29AAB9535E9F20EF5DA93879115221767202DF091CDF091F02DF0D5CDF0D1FAF9942D216992AE09571BEC74CA127902B5D23C7679A8A122B261A34F2547DF25C7D6DD617D2B59E3C09C1477F855251AD758776908BCA93B794AB5F77688B5BDDB86E5822DAE003A79FFDA8ACE2544A00C6308AE3F722DB25D906248D9E8D5088CB52748D624D65D60280FE43B1BE47B303420F5D053341A8FC1D5B9FC08A9D7F42519AC2677AC41D57E86395C337FCB5633A9164EB244B762B6876818A2DE8F306DFFF6B7E8908699159AC3E018CB78544E1F25F30B1C164104C6D301D04A10DC24130B3C16C10CC6D301F040B1B2C06C1D206CB1BF806A147F2D1',1,NULL);
CREATE TABLE conf_changes (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    time     INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    version  INTEGER NOT NULL REFERENCES conf_versions,
    -- The version that was on disk before, if that is known. An earlier release may have dropped it.
    previous INTEGER,
    diff     TEXT
) STRICT;
INSERT INTO "conf_changes" VALUES(1,1798687577413175,'found',1,NULL,NULL);
INSERT INTO "conf_changes" VALUES(2,1798687577769482,'edited',2,1,'--- a/slurm.conf
+++ b/slurm.conf
@@ -2,6 +2,7 @@
 ClusterName=ml-cluster
 SlurmctldHost=ip-10-1-0-4(10.1.0.4)
 SlurmUser=slurm
+KillWait=9
 StateSaveLocation="/tmp/.tmpGFydur/spool"
 SlurmctldLogFile="/tmp/.tmpGFydur/log/slurmctld.log"
 SlurmctldParameters=enable_configless');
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
INSERT INTO "conf_files" VALUES(1,'slurm.conf','a779d9b74aca5ab59d75e528dc114c2e34dcf10b4d05d0d0150e4774ca92556d',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(2,'accounting.conf','1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',420,0,0,NULL);
INSERT INTO "conf_files" VALUES(2,'slurm.conf','42e27c239ca2bdcbefa43819a6875b966bdd0a879ea3abc757548ea8f00e70fc',420,0,0,NULL);
CREATE TABLE conf_marks (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL REFERENCES conf_versions
) STRICT;
INSERT INTO "conf_marks" VALUES('loaded',1);
INSERT INTO "conf_marks" VALUES('baseline',1);
INSERT INTO "conf_marks" VALUES('latest',2);
CREATE TABLE conf_versions (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    TEXT NOT NULL UNIQUE,
    origin    TEXT NOT NULL,
    seen_at   INTEGER NOT NULL,
    loaded_at INTEGER
) STRICT;
INSERT INTO "conf_versions" VALUES(1,'3a4aff28cd24009190772f588f346a88ffd261a365bb74bf5249d065f0d8b636','disk',1798687577409251,1798687577441941);
INSERT INTO "conf_versions" VALUES(2,'a065719d84e69277d71213e0bb49f31c348fd343b72bccd631984fb90d29b611','disk',1798687577767180,NULL);
CREATE TABLE controls (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "cursors" VALUES('begun-empty','"2026-12-31T03:26:17.295197015Z"');
INSERT INTO "cursors" VALUES('retention-clock','"2026-12-31T03:26:17.310200095Z"');
INSERT INTO "cursors" VALUES('controller','"0x3a4aff28@1"');
INSERT INTO "cursors" VALUES('slurmdbd.private-data','{"jobs":false,"nodes":false,"partitions":false,"events":false}');
INSERT INTO "cursors" VALUES('job-history','{"swept_to":"2026-12-31T03:26:17.447271938Z"}');
INSERT INTO "cursors" VALUES('nodes','{"ip-10-1-1-14":["down","Not responding"],"ip-10-1-1-15":["drain","NHC: check_site: no"]}');
INSERT INTO "cursors" VALUES('suspects','[{"node":"ip-10-1-1-13","instance":"i-00000000000000003","uid":0,"user_name":"ubuntu","jobs":["10"],"finding":{"cause":"gpu.hardware","rule":"uncorrectable-ecc","symptom":false,"summary":"a GPU''s memory has an error that it cannot correct","advice":"The job is not at fault; resume it from a checkpoint on other nodes. Drain the node that printed this, look for Xid 48, 94 or 95 in its dmesg, and reboot or replace it.","evidence":"RuntimeError: CUDA error: uncorrectable ECC error encountered"},"dismissed_at":null}]');
INSERT INTO "cursors" VALUES('controller-log','{"position":{"offset":97,"tail":[91,50,48,50,54,45,49,50,45,51,49,84,48,51,58,50,54,58,51,48,93,32,101,114,114,111,114,58,32,67,97,110,39,116,32,115,97,118,101,32,115,116,97,116,101,44,32,99,114,101,97,116,101,32,102,105,108,101,32,106,111,98,95,115,116,97,116,101,46,110,101,119,32,101,114,114,111,114,32,80,101,114,109,105,115,115,105,111,110,32,100,101,110,105,101,100,10]},"log":{"fatal":null,"started_at":null,"errors":{"state-not-saved":{"finding":{"cause":"slurm.state","rule":"state-not-saved","symptom":false,"summary":"the controller cannot write to StateSaveLocation","advice":"Do not restart slurmctld, since it would lose what it could not save. The end of the error gives the reason. Check \"df -h\" and \"df -i\" for StateSaveLocation, that it is mounted read-write, and that Slurm''s user owns all of it.","evidence":"error: Can''t save state, create file job_state.new error Permission denied"},"nodes":{},"nameless":{"first":"2026-12-31T03:26:30Z","last":"2026-12-31T03:26:30Z"},"came_through_head":false}}}}');
INSERT INTO "cursors" VALUES('notices','{"incidents":{"1":{"severity":"info","size":0,"is_acknowledged":false,"nodes":[]},"2":{"severity":"ticket","size":1,"is_acknowledged":true,"nodes":["ip-10-1-1-14"]},"5":{"severity":"ticket","size":1,"is_acknowledged":false,"nodes":["ip-10-1-1-13"]},"6":{"severity":"ticket","size":0,"is_acknowledged":false,"nodes":[]}},"approvals":{}}');
CREATE TABLE event_hours (
    hour  INTEGER PRIMARY KEY,
    first INTEGER NOT NULL
) STRICT;
INSERT INTO "event_hours" VALUES(499635,1);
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
INSERT INTO "events" VALUES(1,1798687577309188,'headwarden',NULL,'incident','inc-1','inc-1 opened: starting slurmd.service on this node would delete slurm.conf',NULL);
INSERT INTO "events" VALUES(2,1798687577413269,'slurm-conf',NULL,'version','1','version 1 is on disk',NULL);
INSERT INTO "events" VALUES(3,1798687577442307,'slurm-conf',NULL,'version','1','the controller has loaded version 1',NULL);
INSERT INTO "events" VALUES(4,1798687577769544,'slurm-conf',NULL,'version','2','version 2 is on disk','--- a/slurm.conf
+++ b/slurm.conf
@@ -2,6 +2,7 @@
 ClusterName=ml-cluster
 SlurmctldHost=ip-10-1-0-4(10.1.0.4)
 SlurmUser=slurm
+KillWait=9
 StateSaveLocation="/tmp/.tmpGFydur/spool"
 SlurmctldLogFile="/tmp/.tmpGFydur/log/slurmctld.log"
 SlurmctldParameters=enable_configless');
INSERT INTO "events" VALUES(5,1798687578899884,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is down','Not responding');
INSERT INTO "events" VALUES(6,1798687578908438,'headwarden',NULL,'incident','inc-2','inc-2 opened: 1 node not responding',NULL);
INSERT INTO "events" VALUES(7,1798687578915453,'headwarden',NULL,'head','ip-10-1-0-4','delivery to chat fails: it cannot be reached','Connection refused (os error 111)');
INSERT INTO "events" VALUES(8,1798687580255032,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is back in service',NULL);
INSERT INTO "events" VALUES(9,1798687580262070,'headwarden',NULL,'incident','inc-2','inc-2 resolved (repaired): 1 node not responding',NULL);
INSERT INTO "events" VALUES(10,1798687581609224,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is down','Not responding');
INSERT INTO "events" VALUES(11,1798687581615031,'headwarden',NULL,'incident','inc-2','inc-2 is back: 1 node not responding',NULL);
INSERT INTO "events" VALUES(12,1798687582963373,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is back in service',NULL);
INSERT INTO "events" VALUES(13,1798687582967876,'headwarden',NULL,'incident','inc-2','inc-2 resolved (repaired): 1 node not responding',NULL);
INSERT INTO "events" VALUES(14,1798687584313634,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is down','Not responding');
INSERT INTO "events" VALUES(15,1798687584320390,'headwarden',NULL,'incident','inc-2','inc-2 is back: 1 node not responding; it flaps, and has happened 3 times',NULL);
INSERT INTO "events" VALUES(16,1798687585671629,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is back in service',NULL);
INSERT INTO "events" VALUES(17,1798687587027848,'nodes',NULL,'node','ip-10-1-1-14','ip-10-1-1-14 is down','Not responding');
INSERT INTO "events" VALUES(18,1798687588164388,'headwarden',NULL,'incident','inc-2','inc-2 was acknowledged by operator: 1 node not responding; it flaps, and has happened 4 times','looking');
INSERT INTO "events" VALUES(19,1798687588167634,'headwarden',NULL,'incident','inc-2','inc-2 was silenced by operator until 2026-12-31T04:26:28Z: 1 node not responding; it flaps, and has happened 4 times','quiet');
INSERT INTO "events" VALUES(20,1798687588384000,'nodes',NULL,'node','ip-10-1-1-15','ip-10-1-1-15 is drain','Prolog error');
INSERT INTO "events" VALUES(21,1798687588390685,'headwarden',NULL,'incident','inc-3','inc-3 opened: 1 node drained by a failing prolog or epilog',NULL);
INSERT INTO "events" VALUES(22,1798687588417907,'headwarden',NULL,'run','run-1','run-1 clean started for policy',NULL);
INSERT INTO "events" VALUES(23,1798687588440386,'headwarden',NULL,'run','run-1','run-1 clean succeeded: every step is done',NULL);
INSERT INTO "events" VALUES(24,1798687590686663,'nodes',NULL,'node','ip-10-1-1-15','ip-10-1-1-15 is drain','NHC: check_site: no');
INSERT INTO "events" VALUES(25,1798687590695893,'headwarden',NULL,'incident','inc-3','inc-3 resolved (superseded): 1 node drained by a failing prolog or epilog',NULL);
INSERT INTO "events" VALUES(26,1798687590695908,'headwarden',NULL,'incident','inc-4','inc-4 opened: 1 node drained by a health check',NULL);
INSERT INTO "events" VALUES(27,1798687590716819,'headwarden',NULL,'incident','inc-4','inc-4 was dismissed by operator: 1 node drained by a health check','known');
INSERT INTO "events" VALUES(28,1798687590000000,'job-history','10/1798687590','job','10','job 10 of ubuntu failed after 0s: a GPU''s memory has an error that it cannot correct (gpu.hardware); on ip-10-1-1-13','/tmp/.tmpGFydur/fsx/slurm-10.out:1: RuntimeError: CUDA error: uncorrectable ECC error encountered');
INSERT INTO "events" VALUES(29,1798687590761295,'headwarden',NULL,'incident','inc-5','inc-5 opened: a job''s output says of ip-10-1-1-13 that a GPU''s memory has an error that it cannot correct',NULL);
INSERT INTO "events" VALUES(30,1798687590775067,'headwarden',NULL,'run','run-2','run-2 drain-node waits for approval',NULL);
INSERT INTO "events" VALUES(31,1798687590785877,'headwarden',NULL,'run','run-2','run-2 drain-node cancelled: cancelled by operator','no');
INSERT INTO "events" VALUES(32,1798687590000000,'controller-log',NULL,'head','ip-10-1-0-4','slurmctld logged an error','error: Can''t save state, create file job_state.new error Permission denied');
INSERT INTO "events" VALUES(33,1798687590836084,'headwarden',NULL,'incident','inc-6','inc-6 opened: slurmctld fails to write to StateSaveLocation, so a restart would lose jobs',NULL);
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
INSERT INTO "incidents" VALUES(1,NULL,1,'{"id":1,"check":"conf-hazard","problem":{"cause":"slurm.config-at-risk","rule":"unit-deletes-slurm-conf","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"info","owner":"operator","summary":"starting slurmd.service on this node would delete slurm.conf","evidence":["/bin/rm -f /tmp/.tmpGFydur/etc/slurm.conf"],"advice":[{"text":"Keep it from starting.","command":"headwarden runbook run protect-head"}],"fix":{"runbook":"protect-head","params":{}}},"since":"2026-12-31T03:26:17.308889328Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":null}}');
INSERT INTO "incidents" VALUES(2,NULL,1,'{"id":2,"check":"nodes","problem":{"cause":"slurm.node-down","rule":"not-responding","subject":{"kind":"cluster","id":"ml-cluster"},"condition":"not responding","nodes":["ip-10-1-1-14"],"instances":[],"severity":"ticket","owner":"operator","summary":"1 node not responding","evidence":["Not responding"],"advice":[{"text":"From your own machine, see what slurmd says on ip-10-1-1-14.","command":"aws ssm start-session --region us-west-2 --target sagemaker-cluster:abcd1234efgh_worker-group-1-i-00000000000000004 --document-name AWS-StartNonInteractiveCommand --parameters ''{\"command\":[\"systemctl status slurmd --no-pager --lines 50\"]}''"},{"text":"Check slurmd, memory and disk on them. They return by themselves once slurmd registers.","command":"sinfo -R"}],"fix":null},"since":"2026-12-31T03:26:18.907571514Z","pages_at":null,"end":null,"holds":true,"care":{"ack":[{"by":"operator","at":"2026-12-31T03:26:28.164353515Z","text":"looking"},"ticket"],"silenced_until":"2026-12-31T04:26:28.167506561Z","notes":[],"silence":{"by":"operator","at":"2026-12-31T03:26:28.167565629Z","text":"quiet"},"dismissal":null},"recurrence":{"cleared_at":null,"relapsed_at":"2026-12-31T03:26:24.319597155Z","returns":3,"longest_gap":"PT1.357586021S"},"nodes":{"ip-10-1-1-14":{"since":"2026-12-31T03:26:24.319597155Z","recurrence":{"cleared_at":null,"relapsed_at":"2026-12-31T03:26:24.319597155Z","returns":3,"longest_gap":"PT1.357586021S"},"is_acknowledged":true,"silenced_until":"2026-12-31T04:26:28.167506561Z"}}}');
INSERT INTO "incidents" VALUES(3,1798687590694861,0,'{"id":3,"check":"nodes","problem":{"cause":"slurm.prolog","rule":"prolog-failed","subject":{"kind":"cluster","id":"ml-cluster"},"condition":"drained by a failing prolog or epilog","nodes":["ip-10-1-1-15"],"instances":[],"severity":"ticket","owner":"operator","summary":"1 node drained by a failing prolog or epilog","evidence":["Prolog error"],"advice":[{"text":"slurmd.log on them has the script''s exit status. Mend the script before resuming.","command":"sinfo -R"}],"fix":null},"since":"2026-12-31T03:26:28.389216982Z","pages_at":null,"end":{"at":"2026-12-31T03:26:30.694861183Z","resolution":"superseded"},"holds":false,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":null},"recurrence":{"cleared_at":"2026-12-31T03:26:30.694861183Z","relapsed_at":null,"returns":0,"longest_gap":"PT0S"},"nodes":{"ip-10-1-1-15":{"since":"2026-12-31T03:26:28.389216982Z","recurrence":{"cleared_at":"2026-12-31T03:26:30.694861183Z","relapsed_at":null,"returns":0,"longest_gap":"PT0S"},"served":{"clean":1}}}}');
INSERT INTO "incidents" VALUES(4,1798687590716795,1,'{"id":4,"check":"nodes","problem":{"cause":"slurm.health-check","rule":"health-check-failed","subject":{"kind":"cluster","id":"ml-cluster"},"variant":"NHC check_site no","condition":"drained by a health check","nodes":["ip-10-1-1-15"],"instances":[],"severity":"ticket","owner":"operator","summary":"1 node drained by a health check","evidence":["NHC: check_site: no"],"advice":[{"text":"The reason says which check failed. Mend that, and resume them unless the script does so itself.","command":"sinfo -R"}],"fix":null},"since":"2026-12-31T03:26:30.694861183Z","pages_at":null,"end":{"at":"2026-12-31T03:26:30.716795893Z","resolution":"dismissed"},"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":{"by":"operator","at":"2026-12-31T03:26:30.716795893Z","text":"known"}},"nodes":{"ip-10-1-1-15":{"since":"2026-12-31T03:26:30.694861183Z","is_dismissed":true}}}');
INSERT INTO "incidents" VALUES(5,NULL,1,'{"id":5,"check":"job-hardware","problem":{"cause":"gpu.hardware","rule":"job-reports-gpu-fault","subject":{"kind":"node","id":"ip-10-1-1-13"},"nodes":["ip-10-1-1-13"],"instances":[],"severity":"ticket","owner":"operator","summary":"a job''s output says of ip-10-1-1-13 that a GPU''s memory has an error that it cannot correct","evidence":["RuntimeError: CUDA error: uncorrectable ECC error encountered","From the output of ubuntu''s job 10"],"advice":[{"text":"A job wrote this, and nothing has confirmed it. \"nvidia-smi -q\" and dmesg on the node can.","command":null},{"text":"Keep new jobs off it meanwhile.","command":"headwarden runbook run drain-node node=ip-10-1-1-13 reason=gpu.hardware"},{"text":"It ends when the node is resumed or replaced. If the node is sound, dismiss it.","command":null}],"fix":{"runbook":"drain-node","params":{"node":"ip-10-1-1-13","reason":"gpu.hardware"}}},"since":"2026-12-31T03:26:30.760291924Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":null},"nodes":{"ip-10-1-1-13":{"since":"2026-12-31T03:26:30.760291924Z","served":{"drain-node":2}}}}');
INSERT INTO "incidents" VALUES(6,NULL,1,'{"id":6,"check":"state","problem":{"cause":"slurm.state","rule":"state-not-saved","subject":{"kind":"head","id":"ip-10-1-0-4"},"nodes":[],"instances":[],"severity":"ticket","owner":"operator","summary":"slurmctld fails to write to StateSaveLocation, so a restart would lose jobs","evidence":["error: Can''t save state, create file job_state.new error Permission denied"],"advice":[{"text":"Do not restart or reconfigure slurmctld. Check that the directory is there, is mounted for writing, and belongs to SlurmUser with all that is in it.","command":"scontrol show config | grep -E ''StateSaveLocation|SlurmUser''"}],"fix":null},"since":"2026-12-31T03:26:30.835045929Z","pages_at":null,"end":null,"holds":true,"care":{"ack":null,"silenced_until":null,"notes":[],"silence":null,"dismissal":null}}');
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
INSERT INTO "jobs" VALUES(1,1,1798687577000000,'1','1',NULL,0,'{"job":{"status":{"attempt":{"id":1,"submitted":"2026-12-31T03:26:17Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-31T03:26:17Z","end":null},"label":"1","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-11","restarts":null,"time_limit":null,"comment":null,"launch_failed":false,"request":{"partitions":["debug"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"tasks":null,"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-11","work_dir":"/tmp/.tmpGFydur/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
INSERT INTO "jobs" VALUES(2,2,1798687577000000,'2','2',NULL,0,'{"job":{"status":{"attempt":{"id":2,"submitted":"2026-12-31T03:26:17Z"},"state":"running","user":{"uid":0,"gid":0},"start":"2026-12-31T03:26:17Z","end":null},"label":"2","name":"train","user_name":"ubuntu","reason":null,"exit_code":0,"signal":0,"nodes":"ip-10-1-1-12","restarts":null,"time_limit":null,"comment":null,"launch_failed":false,"request":{"partitions":["dev"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"tasks":null,"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-12","work_dir":"/tmp/.tmpGFydur/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[],"harmless":[]},"output":[],"node_faults":[]}');
INSERT INTO "jobs" VALUES(3,10,1798687590000000,'10','10',1798687590000000,1,'{"job":{"status":{"attempt":{"id":10,"submitted":"2026-12-31T03:26:30Z"},"state":"failed","user":{"uid":0,"gid":0},"start":"2026-12-31T03:26:30Z","end":"2026-12-31T03:26:30Z"},"label":"10","name":"train","user_name":"ubuntu","reason":null,"exit_code":1,"signal":0,"nodes":"ip-10-1-1-13","restarts":null,"time_limit":null,"comment":null,"launch_failed":false,"request":{"partitions":["dev"],"account":null,"qos":null,"total":{},"each_node":{"cpus":0,"memory_mib":0,"gpus":0},"tasks":null,"any_gpu":false,"features":null,"required_nodes":[],"dependency":null,"reservation":null},"batch":{"host":"ip-10-1-1-13","work_dir":"/tmp/.tmpGFydur/fsx","stdout":null,"stderr":null,"is_guess":false}},"diagnosis":{"findings":[{"cause":"gpu.hardware","rule":"uncorrectable-ecc","role":"root","summary":{"general":"a GPU''s memory has an error that it cannot correct","specific":"a GPU''s memory has an error that it cannot correct"},"advice":{"general":"The job is not at fault; resume it from a checkpoint on other nodes. Drain the node that printed this, look for Xid 48, 94 or 95 in its dmesg, and reboot or replace it.","specific":"The job is not at fault; resume it from a checkpoint on other nodes. Drain the node that printed this, look for Xid 48, 94 or 95 in its dmesg, and reboot or replace it."},"read_next":null,"outlived":false,"count":1,"ranks":[],"hosts":[],"evidence":[{"file":"/tmp/.tmpGFydur/fsx/slurm-10.out","line":1,"text":"RuntimeError: CUDA error: uncorrectable ECC error encountered"}]},{"cause":"job.exception","rule":"launcher-failed","role":"consequence","summary":{"general":"a process failed, and this log does not say why","specific":"a process failed, and this log does not say why"},"advice":{"general":"The launcher only reports the exit. With torchrun, put @record on the main function, or use --tee 3, to keep each rank''s own error.","specific":"The launcher only reports the exit. With torchrun, put @record on the main function, or use --tee 3, to keep each rank''s own error."},"read_next":{"general":"the standard error of the rank or task that failed first","specific":"the standard error of the rank or task that failed first"},"outlived":false,"count":1,"ranks":[],"hosts":[],"evidence":[{"file":"Slurm","line":null,"text":"JobState=FAILED ExitCode=1:0"}]}],"harmless":[]},"output":[{"path":"/tmp/.tmpGFydur/fsx/slurm-10.out","state":{"Ok":{"inode":10010679,"size":61,"modified":"2026-12-31T03:26:30Z","read_to":61,"lines":0}}}],"node_faults":[],"faulty_nodes":["ip-10-1-1-13"]}');
CREATE TABLE mentions (
    node  TEXT NOT NULL,
    time  INTEGER NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (node, time, event)
) STRICT, WITHOUT ROWID;
INSERT INTO "mentions" VALUES('ip-10-1-1-13',1798687590000000,28);
INSERT INTO "mentions" VALUES('ip-10-1-1-13',1798687590775067,30);
INSERT INTO "mentions" VALUES('ip-10-1-1-13',1798687590785877,31);
INSERT INTO "mentions" VALUES('ip-10-1-1-15',1798687588417907,22);
INSERT INTO "mentions" VALUES('ip-10-1-1-15',1798687588440386,23);
CREATE TABLE outbox (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    channel   TEXT NOT NULL,
    queued_at INTEGER NOT NULL,
    body      TEXT NOT NULL
) STRICT;
INSERT INTO "outbox" VALUES(1,'chat',1798687578910560,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:18.910560747Z","thread":"inc-2-1798687578","is_over":false,"overrides_ack":false,"summary":"inc-2: 1 node not responding","cause":"slurm.node-down","incident":2,"run":null,"nodes":"ip-10-1-1-14","evidence":["Not responding"],"is_job_text":false,"advice":"From your own machine, see what slurmd says on ip-10-1-1-14.","command":"aws ssm start-session --region us-west-2 --target sagemaker-cluster:abcd1234efgh_worker-group-1-i-00000000000000004 --document-name AWS-StartNonInteractiveCommand --parameters ''{\"command\":[\"systemctl status slurmd --no-pager --lines 50\"]}''"}');
INSERT INTO "outbox" VALUES(2,'chat',1798687580264853,'{"kind":"incident-resolved","severity":"ticket","at":"2026-12-31T03:26:20.264853427Z","thread":"inc-2-1798687578","is_over":true,"overrides_ack":false,"summary":"inc-2 is repaired after 1s: 1 node not responding","cause":"slurm.node-down","incident":2,"run":null,"nodes":"ip-10-1-1-14","evidence":[],"is_job_text":false,"advice":null,"command":null}');
INSERT INTO "outbox" VALUES(3,'chat',1798687581617085,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:21.617085793Z","thread":"inc-2-1798687578","is_over":false,"overrides_ack":false,"summary":"inc-2: 1 node not responding","cause":"slurm.node-down","incident":2,"run":null,"nodes":"ip-10-1-1-14","evidence":["Not responding"],"is_job_text":false,"advice":"From your own machine, see what slurmd says on ip-10-1-1-14.","command":"aws ssm start-session --region us-west-2 --target sagemaker-cluster:abcd1234efgh_worker-group-1-i-00000000000000004 --document-name AWS-StartNonInteractiveCommand --parameters ''{\"command\":[\"systemctl status slurmd --no-pager --lines 50\"]}''"}');
INSERT INTO "outbox" VALUES(4,'chat',1798687582969922,'{"kind":"incident-resolved","severity":"ticket","at":"2026-12-31T03:26:22.969922003Z","thread":"inc-2-1798687578","is_over":true,"overrides_ack":false,"summary":"inc-2 is repaired after 4s: 1 node not responding","cause":"slurm.node-down","incident":2,"run":null,"nodes":"ip-10-1-1-14","evidence":[],"is_job_text":false,"advice":null,"command":null}');
INSERT INTO "outbox" VALUES(5,'chat',1798687584322596,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:24.322596633Z","thread":"inc-2-1798687578","is_over":false,"overrides_ack":false,"summary":"inc-2: 1 node not responding; it flaps, and has happened 3 times","cause":"slurm.node-down","incident":2,"run":null,"nodes":"ip-10-1-1-14","evidence":["Not responding"],"is_job_text":false,"advice":"From your own machine, see what slurmd says on ip-10-1-1-14.","command":"aws ssm start-session --region us-west-2 --target sagemaker-cluster:abcd1234efgh_worker-group-1-i-00000000000000004 --document-name AWS-StartNonInteractiveCommand --parameters ''{\"command\":[\"systemctl status slurmd --no-pager --lines 50\"]}''"}');
INSERT INTO "outbox" VALUES(6,'chat',1798687588167690,'{"kind":"incident-acknowledged","severity":"ticket","at":"2026-12-31T03:26:28.167690036Z","thread":"inc-2-1798687578","is_over":false,"overrides_ack":false,"summary":"operator has taken on inc-2: 1 node not responding","cause":"slurm.node-down","incident":2,"run":null,"nodes":"ip-10-1-1-14","evidence":[],"is_job_text":false,"advice":null,"command":null}');
INSERT INTO "outbox" VALUES(7,'chat',1798687588393324,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:28.39332408Z","thread":"inc-3-1798687588","is_over":false,"overrides_ack":false,"summary":"inc-3: 1 node drained by a failing prolog or epilog","cause":"slurm.prolog","incident":3,"run":null,"nodes":"ip-10-1-1-15","evidence":["Prolog error"],"is_job_text":false,"advice":"slurmd.log on them has the script''s exit status. Mend the script before resuming.","command":"sinfo -R"}');
INSERT INTO "outbox" VALUES(8,'chat',1798687588440386,'{"kind":"run-finished","severity":"ticket","at":"2026-12-31T03:26:28.440386726Z","thread":"run-1-1798687588","is_over":true,"overrides_ack":false,"summary":"run-1 clean succeeded: every step is done. Clean up.","cause":null,"incident":3,"run":1,"nodes":"ip-10-1-1-15","evidence":[],"is_job_text":false,"advice":null,"command":"headwarden runs run-1"}');
INSERT INTO "outbox" VALUES(9,'chat',1798687590698837,'{"kind":"incident-resolved","severity":"ticket","at":"2026-12-31T03:26:30.69883735Z","thread":"inc-3-1798687588","is_over":true,"overrides_ack":false,"summary":"inc-3 is not repaired, and another incident or a maintenance now covers it after 2s: 1 node drained by a failing prolog or epilog","cause":"slurm.prolog","incident":3,"run":null,"nodes":"ip-10-1-1-15","evidence":[],"is_job_text":false,"advice":null,"command":null}');
INSERT INTO "outbox" VALUES(10,'chat',1798687590698837,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:30.69883735Z","thread":"inc-4-1798687590","is_over":false,"overrides_ack":false,"summary":"inc-4: 1 node drained by a health check","cause":"slurm.health-check","incident":4,"run":null,"nodes":"ip-10-1-1-15","evidence":["NHC: check_site: no"],"is_job_text":false,"advice":"The reason says which check failed. Mend that, and resume them unless the script does so itself.","command":"sinfo -R"}');
INSERT INTO "outbox" VALUES(11,'chat',1798687590719236,'{"kind":"incident-resolved","severity":"ticket","at":"2026-12-31T03:26:30.719236201Z","thread":"inc-4-1798687590","is_over":true,"overrides_ack":false,"summary":"inc-4 was dismissed after 0s: 1 node drained by a health check","cause":"slurm.health-check","incident":4,"run":null,"nodes":"ip-10-1-1-15","evidence":[],"is_job_text":false,"advice":null,"command":null}');
INSERT INTO "outbox" VALUES(12,'chat',1798687590763000,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:30.763000929Z","thread":"inc-5-1798687590","is_over":false,"overrides_ack":false,"summary":"inc-5: a job''s output says of ip-10-1-1-13 that a GPU''s memory has an error that it cannot correct","cause":"gpu.hardware","incident":5,"run":null,"nodes":"ip-10-1-1-13","evidence":[],"is_job_text":true,"advice":"Keep new jobs off it meanwhile.","command":"headwarden runbook run drain-node node=ip-10-1-1-13 reason=gpu.hardware"}');
INSERT INTO "outbox" VALUES(13,'chat',1798687590778870,'{"kind":"approval-needed","severity":"ticket","at":"2026-12-31T03:26:30.778870497Z","thread":"run-2-1798687590","is_over":false,"overrides_ack":false,"summary":"run-2 drain-node waits for approval: Drain ip-10-1-1-13: gpu.hardware.","cause":"gpu.hardware","incident":5,"run":2,"nodes":"ip-10-1-1-13","evidence":[],"is_job_text":false,"advice":"Asked for by policy. \"headwarden runs run-2\" shows the plan.","command":"headwarden approve run-2"}');
INSERT INTO "outbox" VALUES(14,'chat',1798687590785877,'{"kind":"approval-withdrawn","severity":"ticket","at":"2026-12-31T03:26:30.785877284Z","thread":"run-2-1798687590","is_over":true,"overrides_ack":false,"summary":"run-2 drain-node cancelled: cancelled by operator. Drain ip-10-1-1-13: gpu.hardware.","cause":null,"incident":5,"run":2,"nodes":"ip-10-1-1-13","evidence":[],"is_job_text":false,"advice":null,"command":"headwarden runs run-2"}');
INSERT INTO "outbox" VALUES(15,'chat',1798687590837766,'{"kind":"incident-opened","severity":"ticket","at":"2026-12-31T03:26:30.83776623Z","thread":"inc-6-1798687590","is_over":false,"overrides_ack":false,"summary":"inc-6: slurmctld fails to write to StateSaveLocation, so a restart would lose jobs","cause":"slurm.state","incident":6,"run":null,"nodes":"","evidence":["error: Can''t save state, create file job_state.new error Permission denied"],"is_job_text":false,"advice":"Do not restart or reconfigure slurmctld. Check that the directory is there, is mounted for writing, and belongs to SlurmUser with all that is in it.","command":"scontrol show config | grep -E ''StateSaveLocation|SlurmUser''"}');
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
INSERT INTO "runs" VALUES(1,'clean',3,1798687588417855,1,NULL,'{"id":1,"plan":{"format":2,"request":{"runbook":"clean","params":{"node":"ip-10-1-1-15"}},"summary":"Clean up.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had clean 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"no job runs on them","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true},{"name":"budget","verdict":"pass","detail":"it has started by itself 0 times in 10m, of 5 allowed","evidence":null,"blocks":false,"forceable":false},{"name":"repeat","verdict":"pass","detail":"this has not been done in the last day","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Run /bin/clean","action":{"do":"command","argv":["/bin/clean","ip-10-1-1-15"],"timeout":{"secs":60,"nanos":0},"kind":"once"}},{"title":"Check with /bin/check","action":{"do":"command","argv":["/bin/check"],"timeout":{"secs":1,"nanos":0},"kind":"verify"}}],"notes":[],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-15","instance":"i-00000000000000005","hold":null}]},"state":"succeeded","incident":3,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-31T03:26:28.41785545Z","finished_at":"2026-12-31T03:26:28.440378824Z","journal":[{"state":"succeeded","started_at":"2026-12-31T03:26:28.421037311Z","deadline":"2026-12-31T03:27:58.421037311Z","finished_at":"2026-12-31T03:26:28.424512105Z","output":"simulated"},{"state":"succeeded","started_at":"2026-12-31T03:26:28.425714019Z","deadline":"2026-12-31T03:26:29.425714019Z","finished_at":"2026-12-31T03:26:28.427202462Z","output":"simulated"}],"result":"every step is done","followed_by":null,"triggered":false}');
INSERT INTO "runs" VALUES(2,'drain-node',5,1798687590775057,1,NULL,'{"id":2,"plan":{"format":2,"request":{"runbook":"drain-node","params":{"node":"ip-10-1-1-13","reason":"gpu.hardware"}},"summary":"Drain ip-10-1-1-13: gpu.hardware.","guards":[{"name":"one-at-a-time","verdict":"pass","detail":"no other run is in the way","evidence":null,"blocks":false,"forceable":false},{"name":"hyperpod","verdict":"pass","detail":"no node has an Action: reason, which stands in for SageMaker while it is not read","evidence":null,"blocks":false,"forceable":true},{"name":"held","verdict":"pass","detail":"nobody else has drained or reserved them","evidence":null,"blocks":false,"forceable":true},{"name":"node-budget","verdict":"pass","detail":"none had drain-node 2 times in the last day","evidence":null,"blocks":false,"forceable":true},{"name":"jobs","verdict":"pass","detail":"no job runs on them","evidence":null,"blocks":false,"forceable":true},{"name":"fleet","verdict":"pass","detail":"headwarden would hold 1 node, of 1 allowed","evidence":null,"blocks":false,"forceable":true},{"name":"primary","verdict":"pass","detail":"this node is the acting controller","evidence":null,"blocks":false,"forceable":false},{"name":"maintenance","verdict":"pass","detail":"no maintenance is on","evidence":null,"blocks":false,"forceable":false},{"name":"patching","verdict":"unknown","detail":"SageMaker is not read, so only maintenance can tell of patching","evidence":null,"blocks":false,"forceable":false},{"name":"breaker","verdict":"pass","detail":"the breaker has not tripped","evidence":null,"blocks":false,"forceable":true},{"name":"budget","verdict":"pass","detail":"it has started by itself 0 times in 10m, of 5 allowed","evidence":null,"blocks":false,"forceable":false},{"name":"repeat","verdict":"pass","detail":"this has not been done in the last day","evidence":null,"blocks":false,"forceable":false}],"steps":[{"title":"Drain ip-10-1-1-13, and check that Slurm shows it","action":{"do":"hold","note":"gpu.hardware"}}],"notes":[],"diff":null,"needs_approval":false,"then":null,"targets":[{"node":"ip-10-1-1-13","instance":"i-00000000000000003","hold":null}]},"state":"cancelled","incident":5,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-31T03:26:30.77505779Z","finished_at":"2026-12-31T03:26:30.785863363Z","journal":[],"result":"cancelled by operator","followed_by":null,"triggered":false,"cancellation_reason":"no"}');
CREATE TABLE tenures (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    node       TEXT NOT NULL,
    instance   TEXT NOT NULL,
    address    TEXT NOT NULL,
    group_name TEXT NOT NULL,
    since      INTEGER NOT NULL
) STRICT;
INSERT INTO "tenures" VALUES(1,'ip-10-1-1-11','i-00000000000000001','10.1.1.11','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(2,'ip-10-1-1-12','i-00000000000000002','10.1.1.12','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(3,'ip-10-1-1-13','i-00000000000000003','10.1.1.13','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(4,'ip-10-1-1-14','i-00000000000000004','10.1.1.14','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(5,'ip-10-1-1-15','i-00000000000000005','10.1.1.15','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(6,'ip-10-1-1-16','i-00000000000000006','10.1.1.16','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(7,'ip-10-1-1-17','i-00000000000000007','10.1.1.17','worker-group-1',1798687577446063);
INSERT INTO "tenures" VALUES(8,'ip-10-1-1-18','i-00000000000000008','10.1.1.18','worker-group-1',1798687577446063);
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
CREATE INDEX events_in_timelines ON events (subject_id, time) WHERE summary != subject_id || ' logged';
CREATE INDEX conf_blobs_by_base ON conf_blobs (base, packed, digest);
CREATE INDEX conf_changes_by_version ON conf_changes (version);
CREATE INDEX jobs_in_brief ON jobs (
    family, submitted, job_id, label,
    iif(json_valid(body), body ->> '$.job.status.state', NULL),
    iif(json_valid(body), body ->> '$.job.status.user.uid', NULL)
);
CREATE INDEX jobs_by_user ON jobs (iif(json_valid(body), body ->> '$.job.status.user.uid', NULL));
CREATE INDEX jobs_by_outcome ON jobs (family, failed);
CREATE TRIGGER event_hours_follow AFTER INSERT ON events BEGIN
    INSERT OR IGNORE INTO event_hours VALUES (NEW.time / 3600000000, NEW.id);
END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('conf_changes',2);
INSERT INTO "sqlite_sequence" VALUES('incidents',6);
INSERT INTO "sqlite_sequence" VALUES('events',33);
INSERT INTO "sqlite_sequence" VALUES('conf_versions',2);
INSERT INTO "sqlite_sequence" VALUES('tenures',8);
INSERT INTO "sqlite_sequence" VALUES('jobs',3);
INSERT INTO "sqlite_sequence" VALUES('outbox',15);
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
