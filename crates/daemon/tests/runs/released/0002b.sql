BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO "_sqlx_migrations" VALUES(1,'initial','2026-12-25 19:57:55',1,X'0D75DAF8DD24F8B6B229570642A0B46FF93049707B908C69C20A1A5518EF3F067DD4167ED49121F379404E2355892104',4142067);
INSERT INTO "_sqlx_migrations" VALUES(2,'jobs','2026-12-25 19:57:55',1,X'C7F150F3AC07DA0996EB821C2DE02CFDE34D140C78AB5BA16B93CC3A3D653A6AB4BC4677028A2D5E455A2B514F6AC6F1',1756654);
CREATE TABLE conf_blobs (
    digest TEXT PRIMARY KEY,
    bytes  BLOB NOT NULL
) STRICT;
INSERT INTO "conf_blobs" VALUES('1d40542bbba30129be358b74ba4142b25fbf188eaea18f3a054494b46711ff96',X'23204143434F554E54494E470A4163636F756E74696E6753746F72616765547970653D6163636F756E74696E675F73746F726167652F736C75726D6462640A4163636F756E74696E6753746F72616765486F73743D31302E312E302E340A');
INSERT INTO "conf_blobs" VALUES('b8ca5f451b60a39e90896026bef9ef89b7da46b9a36654e4da22c21a1bf033f0',X'2320736C75726D2E636F6E662066696C652067656E657261746564206279204157530A436C75737465724E616D653D6D6C2D636C75737465720A536C75726D63746C64486F73743D69702D31302D312D302D342831302E312E302E34290A536C75726D557365723D736C75726D0A5374617465536176654C6F636174696F6E3D222F746D702F2E746D706F377437724A2F73706F6F6C220A536C75726D63746C644C6F6746696C653D222F746D702F2E746D706F377437724A2F6C6F672F736C75726D63746C642E6C6F67220A536C75726D63746C64506172616D65746572733D656E61626C655F636F6E6669676C6573730A0A23204143434F554E54494E470A496E636C756465206163636F756E74696E672E636F6E660A0A506172746974696F6E4E616D653D6465627567204E6F6465733D69702D31302D312D312D31310A506172746974696F6E4E616D653D646576204E6F6465733D414C4C2044656661756C743D594553204D617854696D653D494E46494E4954452053746174653D55500A4E6F64654E616D653D69702D31302D312D312D3131204E6F6465416464723D31302E312E312E313120435055733D34380A4E6F64654E616D653D69702D31302D312D312D3132204E6F6465416464723D31302E312E312E313220435055733D34380A4E6F64654E616D653D69702D31302D312D312D3133204E6F6465416464723D31302E312E312E313320435055733D3438');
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
INSERT INTO "conf_files" VALUES(1,'slurm.conf','b8ca5f451b60a39e90896026bef9ef89b7da46b9a36654e4da22c21a1bf033f0',420,0,0,NULL);
CREATE TABLE conf_marks (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL REFERENCES conf_versions
) STRICT;
INSERT INTO "conf_marks" VALUES('latest',1);
CREATE TABLE conf_versions (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    TEXT NOT NULL UNIQUE,
    origin    TEXT NOT NULL,
    seen_at   INTEGER NOT NULL,
    loaded_at INTEGER
) STRICT;
INSERT INTO "conf_versions" VALUES(1,'6bd2413bb0280b05e01618986b47742c74232b7eb296356a41cecb9ac8aedf34','disk',1798228675575125,NULL);
CREATE TABLE cursors (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;
INSERT INTO "cursors" VALUES('sagemaker.has-worked','true');
INSERT INTO "cursors" VALUES('sagemaker-nodes','{"i-00000000000000001":{"id":"i-00000000000000001","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null,"launched":"2026-12-18T19:57:55.361Z"},"i-00000000000000002":{"id":"i-00000000000000002","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null,"launched":"2026-12-18T19:57:55.361Z"},"i-00000000000000003":{"id":"i-00000000000000003","group":"worker-group-1","instance_type":"g5.12xlarge","status":"Running","message":null,"launched":"2026-12-18T19:57:55.361Z"}}');
INSERT INTO "cursors" VALUES('sagemaker-nodes.has-worked','true');
INSERT INTO "cursors" VALUES('lifecycle-logs','{"scanned_to":"2026-12-25T19:57:55.548059112Z","lifecycle":{"failed":{"i-00000000000000009":{"group":"worker-group-1","at":"2026-12-25T19:45:55.362Z","finding":{"cause":"lifecycle.packages","rule":"apt-locked","symptom":false,"summary":"the script lost a race for the package manager''s lock","advice":"Give apt-get \"-o DPkg::Lock::Timeout=300\" in the script, upload it to S3, and try again. On a new instance, unattended-upgrades holds the lock for minutes.","evidence":"E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)"},"script":"./mount_fsx.sh","is_unfinished":false,"earlier_failures":0,"then_succeeded":false}},"last_success":{},"unfinished":{"i-0000000000000000a":["worker-group-1","2026-12-25T19:54:55.362Z"]}}}');
INSERT INTO "cursors" VALUES('lifecycle-logs.has-worked','true');
INSERT INTO "cursors" VALUES('controller-log','{"position":{"offset":0,"tail":[]},"log":{"fatal":null}}');
INSERT INTO "cursors" VALUES('cluster-events.has-worked','true');
INSERT INTO "cursors" VALUES('health-logs.has-worked','true');
INSERT INTO "cursors" VALUES('offerings.has-worked','true');
INSERT INTO "cursors" VALUES('sagemaker','{"cluster":{"status":"InService","failure_message":null,"groups":[{"name":"controller-machine","instance_type":"m5.2xlarge","current":1,"target":1,"state":"Steady","setup":{"least":0,"node_type":null,"flexible_types":[],"role":"arn:aws:iam::123456789012:role/ml-cluster","scripts":{"SourceS3Uri":"s3://sagemaker-ml-cluster/lifecycle","OnCreate":"on_create.sh"},"training_plan":null,"training_plan_status":null,"vpc":null,"is_efa_only":false,"failed_patching":null,"rest":{"InstanceStorageConfigs":[{"EbsVolumeConfig":{"VolumeSizeInGB":500}}],"ThreadsPerCore":1}}},{"name":"worker-group-1","instance_type":"g5.12xlarge","current":3,"target":3,"state":"Steady","setup":{"least":6,"node_type":null,"flexible_types":[],"role":"arn:aws:iam::123456789012:role/ml-cluster","scripts":{"SourceS3Uri":"s3://sagemaker-ml-cluster/lifecycle","OnCreate":"on_create.sh"},"training_plan":null,"training_plan_status":null,"vpc":null,"is_efa_only":false,"failed_patching":null,"rest":{"InstanceStorageConfigs":[{"EbsVolumeConfig":{"VolumeSizeInGB":500}}],"ThreadsPerCore":1}}}],"setup":{"created":"2026-01-01T00:00:00Z","vpc":{"SecurityGroupIds":["sg-0a"],"Subnets":["subnet-0a4"]},"is_eks":false,"is_continuous":true,"recovery_is_off":false}},"resized_at":"2026-12-25T19:57:56.05162226Z","was_seen_resizing":true,"failure":{"finding":{"cause":"hyperpod.scaling","rule":"rolled-back","symptom":true,"summary":"its target was lowered before it reached its MinCount","advice":"SageMaker gave no reason. If you gave up on it yourself, dismiss this.","evidence":""},"wanted":[{"name":"worker-group-1","instance_type":"g5.12xlarge","current":3,"target":8,"state":"Steady","setup":{"least":6,"node_type":null,"flexible_types":[],"role":"arn:aws:iam::123456789012:role/ml-cluster","scripts":{"SourceS3Uri":"s3://sagemaker-ml-cluster/lifecycle","OnCreate":"on_create.sh"},"training_plan":null,"training_plan_status":null,"vpc":null,"is_efa_only":false,"failed_patching":null,"rest":{"InstanceStorageConfigs":[{"EbsVolumeConfig":{"VolumeSizeInGB":500}}],"ThreadsPerCore":1}}}],"retried":false,"is_presumed":false,"seen_at":"2026-12-25T19:57:56.05162226Z"}}');
INSERT INTO "cursors" VALUES('health-logs','{"read_to":"2026-12-25T19:57:57.735645476Z","detections":[{"instance":"i-00000000000000002","stream":"SagemakerHealthMonitoringAgent/worker-group-1/i-00000000000000002","at":"2026-12-25T19:52:55.362Z","remedy":"replace","is_followed":false,"finding":{"cause":"gpu.hardware","rule":"xid-nvlink","symptom":false,"summary":"an NVLink failed (Xid 74, or 144 to 150)","advice":"The job is not at fault. Reboot the node; if the link fails again, replace it. On HyperPod, \"scontrol update node=NAME state=fail reason=Action:Replace\" has it done once its jobs end.","evidence":"{\"HealthMonitoringAgentDetectionEvent\":\"HealthEvent\",\"details\":{\"message\":\"Node condition NvidiaErrorTerminate is now: True, reason: XidHardwareFailure, message: \\\"NVRM: Xid (PCI:0000:b9:00): 74, pid=<unknown>\\\"\"},\"level\":\"info\",\"msg\":\"NPD caught event: %v\"}"}}]}');
INSERT INTO "cursors" VALUES('cluster-events','{"read_to":"2026-12-25T19:57:58.061748212Z","activity":{"failures":[{"what":{"topic":"launch","group":"worker-group-1","instance":null,"at":"2026-12-25T19:55:55.361Z"},"event":"00000000-0000-4000-8000-000000000003","form":"Instance creation in Cluster","finding":{"cause":"hyperpod.provisioning","rule":"instance-not-launched","symptom":true,"summary":"an instance could not be launched","advice":"The usual reasons are capacity, a full subnet and the lifecycle script.","evidence":"Instance creation in Cluster ml-cluster and IG worker-group-1 failed"},"is_explained":true,"is_live":true},{"what":{"topic":"launch","group":"worker-group-1","instance":null,"at":"2026-12-25T19:55:55.361Z"},"event":"00000000-0000-4000-8000-000000000002","form":"Failed to provision EC2","finding":{"cause":"aws.capacity","rule":"no-capacity","symptom":false,"summary":"AWS has no capacity for the instance type in the cluster''s zone","advice":"The type is either not offered in that zone or sold out there.","evidence":"We currently do not have sufficient capacity to launch new ml.g5.12xlarge instances. Please try again."},"is_explained":true,"is_live":true}],"under_way":[{"topic":"replacement","group":"worker-group-1","instance":"i-00000000000000002","at":"2026-12-25T19:53:55.361Z"}],"last_progress":{"worker-group-1":"2026-12-25T19:53:55.361Z"},"last_launch":{},"reserved":{"worker-group-1":false},"subnets":{"worker-group-1":"subnet-0a4"}}}');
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
INSERT INTO "events" VALUES(1,1798228675464508,'headwarden',NULL,'source','units','units: cannot run systemctl: No such file or directory (os error 2)',NULL);
INSERT INTO "events" VALUES(2,1798228675543873,'sagemaker',NULL,'cluster','ml-cluster','the cluster is InService',NULL);
INSERT INTO "events" VALUES(3,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/2','instance','i-00000000000000009','i-00000000000000009 started its lifecycle script','[SageMaker] Downloading lifecycle scripts');
INSERT INTO "events" VALUES(4,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/3','instance','i-00000000000000009','i-00000000000000009 logged','Execute script: ./mount_fsx.sh');
INSERT INTO "events" VALUES(5,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/4','instance','i-00000000000000009','i-00000000000000009 logged','+ export REGISTRY_TOKEN=***');
INSERT INTO "events" VALUES(6,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/5','instance','i-00000000000000009','i-00000000000000009 logged','+ apt-get install -y lustre-client-modules-aws');
INSERT INTO "events" VALUES(7,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/6','instance','i-00000000000000009','i-00000000000000009 logged','E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)');
INSERT INTO "events" VALUES(8,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/7','instance','i-00000000000000009','i-00000000000000009 logged','subprocess.CalledProcessError: Command ''[''sudo'', ''bash'', ''./mount_fsx.sh'']'' returned non-zero exit status 100.');
INSERT INTO "events" VALUES(9,1798227955362000,'lifecycle-logs','abcd1234efgh/i-00000000000000009/8','instance','i-00000000000000009','i-00000000000000009 failed its lifecycle script','[SageMaker] The lifecycle scripts failed.');
INSERT INTO "events" VALUES(10,1798228495362000,'lifecycle-logs','abcd1234efgh/i-0000000000000000a/9','instance','i-0000000000000000a','i-0000000000000000a started its lifecycle script','[SageMaker] Downloading lifecycle scripts');
INSERT INTO "events" VALUES(11,1798228495362000,'lifecycle-logs','abcd1234efgh/i-0000000000000000a/10','instance','i-0000000000000000a','i-0000000000000000a logged','Execute script: ./mount_fsx.sh');
INSERT INTO "events" VALUES(12,1798228675576575,'slurm-conf',NULL,'version','1','version 1 is on disk',NULL);
INSERT INTO "events" VALUES(13,1798228675584098,'headwarden',NULL,'source','controller','controller: cannot run /opt/slurm/bin/scontrol: No such file or directory (os error 2)',NULL);
INSERT INTO "events" VALUES(14,1798228675584766,'headwarden',NULL,'source','nodes','nodes: the controller does not answer',NULL);
INSERT INTO "events" VALUES(15,1798228675587459,'headwarden',NULL,'source','slurmdbd','slurmdbd: cannot run /opt/slurm/bin/sacctmgr: No such file or directory (os error 2)',NULL);
INSERT INTO "events" VALUES(16,1798228675587682,'headwarden',NULL,'source','job-history','job-history: the controller does not answer',NULL);
INSERT INTO "events" VALUES(17,1798228675588539,'headwarden',NULL,'source','jobs','jobs: the controller does not answer',NULL);
INSERT INTO "events" VALUES(18,1798228135361000,'cluster-events','00000000-0000-4000-8000-000000000000','cluster','ml-cluster','launch in worker-group-1: noted','Found Subnet subnet-0a4 in AZ usw2-az4 with SecurityGroupIds sg-0a for IG worker-group-1 in Cluster ml-cluster');
INSERT INTO "events" VALUES(19,1798228135361000,'cluster-events','00000000-0000-4000-8000-000000000001','cluster','ml-cluster','launch in worker-group-1: noted','No CapacityReservation found for Cluster ml-cluster and IG worker-group-1, using on-demand pool');
INSERT INTO "events" VALUES(20,1798228435361000,'cluster-events','00000000-0000-4000-8000-000000000004','instance','i-00000000000000002','replacement of i-00000000000000002 in worker-group-1: started','Instance i-00000000000000002 is starting as part of instance replacement in Cluster ml-cluster and IG worker-group-1');
INSERT INTO "events" VALUES(21,1798228555361000,'cluster-events','00000000-0000-4000-8000-000000000002','cluster','ml-cluster','launch in worker-group-1: failed','Failed to provision EC2 Instance in Cluster ml-cluster and IG worker-group-1');
INSERT INTO "events" VALUES(22,1798228555361000,'cluster-events','00000000-0000-4000-8000-000000000003','cluster','ml-cluster','launch in worker-group-1: failed','Instance creation in Cluster ml-cluster and IG worker-group-1 failed');
INSERT INTO "events" VALUES(23,1798228555361000,'cluster-events','00000000-0000-4000-8000-000000000002/reason','cluster','ml-cluster','launch failed: AWS has no capacity for the instance type in the cluster''s zone','We currently do not have sufficient capacity to launch new ml.g5.12xlarge instances. Please try again.');
INSERT INTO "events" VALUES(24,1798228675703274,'headwarden',NULL,'incident','inc-1','inc-1 opened: 1 instance being rebooted or replaced by HyperPod',NULL);
INSERT INTO "events" VALUES(25,1798228675707686,'headwarden',NULL,'incident','inc-2','inc-2 opened: 1 instance failed to provision: the script lost a race for the package manager''s lock',NULL);
INSERT INTO "events" VALUES(26,1798228675707789,'headwarden',NULL,'incident','inc-3','inc-3 opened: worker-group-1 cannot launch instances: AWS has no capacity for the instance type in the cluster''s zone',NULL);
INSERT INTO "events" VALUES(27,1798228675714150,'headwarden',NULL,'run','run-1','run-1 suggest-zones started for policy',NULL);
INSERT INTO "events" VALUES(28,1798228375362000,'health-logs','abcd1234efgh/1','instance','i-00000000000000002','a health report: an NVLink failed (Xid 74, or 144 to 150)','{"HealthMonitoringAgentDetectionEvent":"HealthEvent","details":{"message":"Node condition NvidiaErrorTerminate is now: True, reason: XidHardwareFailure, message: \"NVRM: Xid (PCI:0000:b9:00): 74, pid=<unknown>\""},"level":"info","msg":"NPD caught event: %v"}');
INSERT INTO "events" VALUES(29,1798228675817058,'headwarden',NULL,'incident','inc-4','inc-4 opened: on 1 instance, an NVLink failed (Xid 74, or 144 to 150)',NULL);
INSERT INTO "events" VALUES(30,1798228676051622,'sagemaker',NULL,'cluster','ml-cluster','worker-group-1 has 3 of 3 instances',NULL);
INSERT INTO "events" VALUES(31,1798228676081392,'headwarden',NULL,'run','run-1','run-1 suggest-zones succeeded: every step is done',NULL);
CREATE TABLE incidents (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    ended_at INTEGER,
    holds    INTEGER NOT NULL,
    body     TEXT NOT NULL
) STRICT;
INSERT INTO "incidents" VALUES(1,NULL,1,'{"id":1,"check":"recoveries","problem":{"cause":"hyperpod.recovery","rule":"instance-recovering","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":[],"instances":["i-00000000000000002"],"severity":"info","owner":"hyperpod","summary":"1 instance being rebooted or replaced by HyperPod","evidence":[],"advice":[{"text":"Leave them alone: changing their state can stall the recovery. A replacement takes 20 to 30 minutes.","command":null}],"fix":null},"since":"2026-12-25T19:57:55.70285242Z","pages_at":null,"end":null,"holds":true}');
INSERT INTO "incidents" VALUES(2,NULL,1,'{"id":2,"check":"provisioning","problem":{"cause":"lifecycle.packages","rule":"apt-locked","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":[],"instances":["i-00000000000000009"],"severity":"page","owner":"operator","summary":"worker-group-1 could not grow from 3 to 8: the script lost a race for the package manager''s lock","evidence":["E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2211 (unattended-upgr)"],"advice":[{"text":"Give apt-get \"-o DPkg::Lock::Timeout=300\" in the script, upload it to S3, and try again. On a new instance, unattended-upgrades holds the lock for minutes.","command":null},{"text":"On i-00000000000000009 in worker-group-1, on_create.sh failed. The scripts are in s3://sagemaker-ml-cluster/lifecycle.","specific":"On i-00000000000000009 in worker-group-1, ./mount_fsx.sh failed. The scripts are in s3://sagemaker-ml-cluster/lifecycle.","command":null},{"text":"Read the script''s output.","command":"headwarden events --subject i-00000000000000009","link":"https://us-west-2.console.aws.amazon.com/cloudwatch/home?region=us-west-2#logsV2:log-groups/log-group/$252Faws$252Fsagemaker$252FClusters$252Fml-cluster$252Fabcd1234efgh/log-events/LifecycleConfig$252Fworker-group-1$252Fi-00000000000000009"},{"text":"No script of that group has succeeded since. Until it is mended, every node that is replaced will fail the same way.","command":null}],"fix":null},"since":"2026-12-25T19:57:55.70666013Z","pages_at":"2026-12-25T19:59:55.70666013Z","end":null,"holds":true}');
INSERT INTO "incidents" VALUES(3,NULL,1,'{"id":3,"check":"provisioning","problem":{"cause":"aws.capacity","rule":"no-capacity","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":[],"instances":[],"severity":"ticket","owner":"operator","summary":"worker-group-1 cannot launch instances: g5.12xlarge is not offered in usw2-az4 (us-west-2d)","evidence":["We currently do not have sufficient capacity to launch new ml.g5.12xlarge instances. Please try again."],"advice":[{"text":"worker-group-1 launches in usw2-az4 (us-west-2d), which does not have g5.12xlarge, so trying again cannot help.","command":null},{"text":"HyperPod found no reservation for it, and used the on-demand pool. If you have one, use a subnet in that zone and no other.","command":null},{"text":"Other zones to try, the best first: usw2-az3 (us-west-2c) with 8000 free addresses in subnet-0a3; usw2-az1 (us-west-2b) with 4000 free addresses in subnet-0a1; usw2-az2 (us-west-2a) with 200 free addresses in subnet-0a2. Offered does not mean free.","command":null},{"text":"A group''s zone cannot be changed. To use subnet-0a3, add this group to the others in your update-cluster file, and its name to worker_groups in provisioning_parameters.json:","command":null,"snippet":"{\n  \"InstanceGroupName\": \"worker-group-1-az3\",\n  \"InstanceType\": \"ml.g5.12xlarge\",\n  \"InstanceCount\": 3,\n  \"OverrideVpcConfig\": {\n    \"SecurityGroupIds\": [\n      \"sg-0a\"\n    ],\n    \"Subnets\": [\n      \"subnet-0a3\"\n    ]\n  },\n  \"LifeCycleConfig\": {\n    \"SourceS3Uri\": \"s3://sagemaker-ml-cluster/lifecycle\",\n    \"OnCreate\": \"on_create.sh\"\n  },\n  \"ExecutionRole\": \"arn:aws:iam::123456789012:role/ml-cluster\",\n  \"InstanceStorageConfigs\": [\n    {\n      \"EbsVolumeConfig\": {\n        \"VolumeSizeInGB\": 500\n      }\n    }\n  ],\n  \"ThreadsPerCore\": 1\n}"},{"text":"EFA does not cross zones, so no job can span it and the nodes in usw2-az4. FSx in another zone is slower, and that traffic is charged for.","command":null}],"fix":{"runbook":"suggest-zones","params":{"type":"g5.12xlarge"}}},"since":"2026-12-25T19:57:55.70666013Z","pages_at":null,"end":null,"holds":true}');
INSERT INTO "incidents" VALUES(4,NULL,1,'{"id":4,"check":"hardware","problem":{"cause":"gpu.hardware","rule":"xid-nvlink","subject":{"kind":"cluster","id":"ml-cluster"},"nodes":["ip-10-1-1-12"],"instances":["i-00000000000000002"],"severity":"info","owner":"hyperpod","summary":"on 1 instance, an NVLink failed (Xid 74, or 144 to 150)","evidence":["{\"HealthMonitoringAgentDetectionEvent\":\"HealthEvent\",\"details\":{\"message\":\"Node condition NvidiaErrorTerminate is now: True, reason: XidHardwareFailure, message: \\\"NVRM: Xid (PCI:0000:b9:00): 74, pid=<unknown>\\\"\"},\"level\":\"info\",\"msg\":\"NPD caught event: %v\"}"],"advice":[{"text":"HyperPod is to replace it. Asking for that as well can race it.","command":null,"link":"https://us-west-2.console.aws.amazon.com/cloudwatch/home?region=us-west-2#logsV2:log-groups/log-group/$252Faws$252Fsagemaker$252FClusters$252Fml-cluster$252Fabcd1234efgh/log-events/SagemakerHealthMonitoringAgent$252Fworker-group-1$252Fi-00000000000000002"}],"fix":null},"since":"2026-12-25T19:57:55.815841028Z","pages_at":null,"end":null,"holds":true}');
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
CREATE TABLE runs (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    runbook         TEXT NOT NULL,
    incident        INTEGER,
    created_at      INTEGER NOT NULL,
    finished        INTEGER NOT NULL,
    idempotency_key TEXT UNIQUE,
    body            TEXT NOT NULL
) STRICT;
INSERT INTO "runs" VALUES(1,'suggest-zones',3,1798228675713445,1,NULL,'{"id":1,"plan":{"format":1,"request":{"runbook":"suggest-zones","params":{"type":"g5.12xlarge"}},"summary":"List the zones in which an instance type is offered.","guards":[],"steps":[{"title":"Look up where g5.12xlarge is offered","action":{"do":"look-up-zones","instance_type":"g5.12xlarge"}}],"notes":[],"diff":null,"needs_approval":false,"then":null},"state":"succeeded","incident":3,"requested_by":"policy","approved_by":null,"forced":[],"created_at":"2026-12-25T19:57:55.713445764Z","finished_at":"2026-12-25T19:57:56.080784613Z","journal":[{"state":"succeeded","started_at":"2026-12-25T19:57:55.716009481Z","deadline":"2026-12-25T19:58:55.716009481Z","finished_at":"2026-12-25T19:57:56.074908284Z","output":"g5.12xlarge is offered in usw2-az1 (us-west-2b), usw2-az2 (us-west-2a), usw2-az3 (us-west-2c).\nIt is not offered in usw2-az4 (us-west-2d), so a subnet there can never launch it.\nFor worker-group-1, g5.12xlarge is not offered in usw2-az4 (us-west-2d).\nworker-group-1 launches in usw2-az4 (us-west-2d), which does not have g5.12xlarge, so trying again cannot help.\nHyperPod found no reservation for it, and used the on-demand pool. If you have one, use a subnet in that zone and no other.\nOther zones to try, the best first: usw2-az3 (us-west-2c) with 8000 free addresses in subnet-0a3; usw2-az1 (us-west-2b) with 4000 free addresses in subnet-0a1; usw2-az2 (us-west-2a) with 200 free addresses in subnet-0a2. Offered does not mean free.\nA group''s zone cannot be changed. To use subnet-0a3, add this group to the others in your update-cluster file, and its name to worker_groups in provisioning_parameters.json:\n{\n  \"InstanceGroupName\": \"worker-group-1-az3\",\n  \"InstanceType\": \"ml.g5.12xlarge\",\n  \"InstanceCount\": 8,\n  \"OverrideVpcConfig\": {\n    \"SecurityGroupIds\": [\n      \"sg-0a\"\n    ],\n    \"Subnets\": [\n      \"subnet-0a3\"\n    ]\n  },\n  \"LifeCycleConfig\": {\n    \"SourceS3Uri\": \"s3://sagemaker-ml-cluster/lifecycle\",\n    \"OnCreate\": \"on_create.sh\"\n  },\n  \"ExecutionRole\": \"arn:aws:iam::123456789012:role/ml-cluster\",\n  \"InstanceStorageConfigs\": [\n    {\n      \"EbsVolumeConfig\": {\n        \"VolumeSizeInGB\": 500\n      }\n    }\n  ],\n  \"ThreadsPerCore\": 1\n}\nEFA does not cross zones, so no job can span it and the nodes in usw2-az4. FSx in another zone is slower, and that traffic is charged for."}],"result":"every step is done","followed_by":null}');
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',31);
INSERT INTO "sqlite_sequence" VALUES('conf_versions',1);
INSERT INTO "sqlite_sequence" VALUES('incidents',4);
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
