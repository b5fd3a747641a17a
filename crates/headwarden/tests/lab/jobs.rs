//! Real jobs: failed, running and waiting.

use serde_json::{Value, json};

use crate::lab::{CONF, Lab, words};

const QUICK: &str = "[slurm]\npoll = '1s'\n[jobs]\npoll = '300ms'\nstalled_after = '4s'\nlong = '10m'\nwarn_before = '15m'";
const OOM: &str = "echo torch.OutOfMemoryError: CUDA out of memory.";
const ON_CPU: &str = "echo WARNING: No GPU/TPU found, falling back to CPU.";
const FIRST: &str = "ip-127-1-1-11";
const SECOND: &str = "ip-127-1-1-12";

/// Jobs are scheduled at once, and a node holds several.
pub fn lab(setup: &str) -> Lab {
    let lab = Lab::boot();
    lab.sh(&format!(
        "sed -i 's/^PartitionName=dev.*/SchedulerParameters=batch_sched_delay=0,sched_interval=1\\nDefMemPerNode=10\\n& OverSubscribe=FORCE:8/' {CONF}
         {setup}
         systemctl restart slurmctld compute@{FIRST} compute@{SECOND}"
    ));
    lab.until_works("[ $(sinfo -h -t idle -o %D) = 2 ]");
    lab.configure(QUICK);
    lab
}

impl Lab {
    /// Submits a script as the user `ubuntu`, from that user's home.
    pub fn sbatch(&self, options: &str, script: &str) -> String {
        self.sh(&format!("cd /fsx/ubuntu; runuser -u ubuntu -- sbatch --parsable {options} <<'END'\n#!/bin/bash\n{script}\nEND"))
    }

    pub fn until_state(&self, job: &str, state: &str) {
        self.until_works(&format!("[ $(squeue -h -t all -j {job} -o %T | sort -u) = {state} ]"));
    }

    /// The exit status and JSON of a command that `user` runs.
    pub fn as_user(&self, user: &str, args: &str) -> (i32, Value) {
        let output = self.attempt(&format!("runuser -u {user} -- headwarden --json {args}"));
        (
            output.status.code().unwrap_or(-1),
            serde_json::from_slice(&output.stdout).unwrap_or_default(),
        )
    }

    /// The daemon's record, once the job has ended.
    pub fn record(&self, job: &str) -> Value {
        let has_ended = |record: &Value| !record["ended_at"].is_null();
        self.until(&format!("a record of job {job}"), || {
            Some(self.as_user("root", &format!("jobs {job}")).1).filter(has_ended)
        })
    }

    pub fn job_events(&self) -> Vec<String> {
        self.list("events --source job-history")
            .iter()
            .map(|event| words(event, ["summary"]))
            .collect()
    }
}

#[test]
#[ignore = "needs the lab"]
fn failed_jobs_are_diagnosed_once_each_and_page_nobody() {
    let lab = lab("");
    lab.start_daemon();
    let every_pattern =
        "-J 'a b' --array=1-2 -o 'o-%x-%A-%a-%b-%j-%4J-%N-%n-%s-%t-%u-%%.out' -e 'e\\%j'";
    let array = lab
        .sbatch(every_pattern, &format!("[ $SLURM_ARRAY_TASK_ID = 1 ] && exit 0; {OOM}; exit 1"));
    let bug = lab.sbatch(
        "-J $'x\\n9|FAILED' -e bug.err",
        "echo \"KeyError: 'lr' TOKEN=hunter2\" >&2; exit 1",
    );
    let no_directory = lab.sbatch("-o /etc/out", "true");
    let fine = lab.sbatch("", OOM);
    lab.attempt("runuser -u ubuntu -- srun -J interactive false");

    let task = lab.record(&format!("{array}_2"));
    assert_eq!(words(&task, ["state", "cause", "user"]), "failed gpu.oom ubuntu");
    assert_eq!(
        (&task["findings"][0]["evidence"][0]["line"], task["nodes"].as_array().map(Vec::len)),
        (&json!(1), Some(1))
    );
    assert_eq!(
        task["output"][1],
        json!({ "path": "/fsx/ubuntu/e%j", "bytes": 0, "modified_at": task["output"][1]["modified_at"], "unread": null })
    );
    assert_eq!(lab.record(&bug)["findings"][0]["evidence"][0]["text"], "KeyError: 'lr' TOKEN=***");
    assert_eq!(lab.record(&no_directory)["findings"][0]["rule"], "output-not-opened");
    assert_eq!(words(&lab.record(&fine), ["state", "cause"]), "completed null");
    lab.until("four events", || (lab.job_events().len() >= 4).then_some(()));

    // Its owner gets the same from Slurm alone, and from the daemon. Anyone else gets no text.
    let (status, explained) = lab.as_user("ubuntu", &format!("job {array}"));
    assert_eq!((status, &explained["findings"]), (1, &task["findings"]));
    assert_eq!(explained["tasks"], json!({ "completed": 1, "failed": 1 }));
    assert_eq!(lab.as_user("ubuntu", &format!("job {fine}")).0, 0);
    assert_eq!(lab.as_user("ubuntu", &format!("jobs {bug}")).1, lab.record(&bug));
    let strangers = lab.as_user("nobody", &format!("jobs {bug}")).1;
    assert_eq!(strangers["cause"], "job.exception");
    assert!(
        !["KeyError", "bug.err", "FAILED"].iter().any(|text| strangers.to_string().contains(text)),
        "{strangers}"
    );

    lab.sh("systemctl restart headwarden; rm /fsx/ubuntu/bug.err /fsx/ubuntu/slurm-*");
    lab.until_read_again("job-history");
    assert_eq!((lab.job_events().len(), lab.incidents().len()), (4, 0), "{:?}", lab.job_events());
    assert_eq!(
        lab.as_user("ubuntu", &format!("job {bug}")).1["findings"][0]["rule"],
        "uncaught-exception"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_its_owner_requeued_and_cancelled_did_start_and_is_not_the_clusters_fault() {
    let lab = lab("");
    lab.start_daemon();
    let id = lab.sbatch("", "echo started; sleep 600");
    lab.until_works(&format!("grep started /fsx/ubuntu/slurm-{id}.out"));
    lab.sh(&format!("scontrol requeue {id}"));
    lab.until_state(&id, "PENDING");
    assert_ne!(lab.record(&id)["blame"], "cluster");
    lab.sh(&format!("scancel {id}"));
    lab.until_state(&id, "CANCELLED");
    let notes = lab.as_user("ubuntu", &format!("job {id}")).1["notes"].to_string();
    assert!(notes.contains("ended before it could start again"), "{notes}");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_the_controller_has_forgotten_is_found_in_accounting() {
    let lab = lab(&format!("sed -i '1a MinJobAge=2' {CONF}"));
    lab.start_daemon();
    lab.until_read_again("job-history");
    lab.sh("systemctl stop headwarden");
    let job = lab.sbatch("-o 'log-%j'", &format!("{OOM}; exit 1"));
    lab.until_works(&format!("! squeue -t all -j {job}"));
    assert_eq!(lab.as_user("ubuntu", &format!("job {job}")).1["cause"], "gpu.oom");
    lab.start_daemon();
    assert_eq!(lab.record(&job)["cause"], "gpu.oom");
    assert_eq!(lab.as_user("ubuntu", "job 999").0, 2);
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_loses_a_node_names_it_also_from_a_login_node() {
    let lab = lab("");
    lab.start_daemon();
    let job = lab.sbatch("-N 2 --requeue", "sleep 600");
    lab.until_works(&format!("headwarden jobs {job}"));
    lab.sh(&format!("scontrol update node={SECOND} state=down reason='NVRM: Xid (PCI:0:0): 79'"));

    let record = lab.record(&job);
    assert_eq!(words(&record, ["state", "cause"]), "node-fail gpu.hardware");
    assert_eq!(record["node_faults"][0]["node"], SECOND);

    // It has no slurm.conf and no daemon, and asks the controller for the first.
    let on_login_node = format!(
        "unshare -m sh -c 'mount -t tmpfs none /opt/slurm/etc; mount -t tmpfs none /run/headwarden
         runuser -u ubuntu -- env SLURM_CONF_SERVER=127.1.0.4 headwarden --json job {job}'"
    );
    let now: Value = serde_json::from_str(&lab.sh(&on_login_node)).unwrap();
    assert_eq!(now["state"], "pending");
    assert_eq!(
        (&now["pending"]["nodes_needed"], &now["pending"]["nodes_usable"]),
        (&json!(2), &json!(1))
    );
    assert_eq!(words(&now["earlier_runs"][0], ["state", "cause"]), "node-fail gpu.hardware");

    let named = lab.sh(&format!("sbatch --parsable -o /dev/null -w {SECOND} --wrap true"));
    let explanation = words(&lab.cli(&format!("job {named}")).1["pending"], ["explanation"]);
    assert!(explanation.ends_with(&format!("is out of service: {SECOND}.")), "{explanation}");
}

#[test]
#[ignore = "needs the lab"]
fn output_is_read_with_its_users_rights_and_only_from_a_regular_file() {
    let lab = lab(&format!(
        "groupadd team; usermod -aG team ubuntu; cd /fsx
         for file in roots teams; do ({OOM}; echo SECRET) >$file; chmod 640 $file; done; chgrp team teams
         ({OOM}) >>/etc/shadow; runuser -u ubuntu -- mkfifo ubuntu/fifo"
    ));
    lab.start_daemon();
    let swap =
        |target: &str| format!("rm out-$SLURM_JOB_ID; {target} out-$SLURM_JOB_ID; sleep 2; exit 1");
    for (options, script, unread) in [
        ("-o /etc/shadow", "true".to_owned(), "denied"),
        ("-o /fsx/roots", "true".to_owned(), "denied"),
        ("-o out-%j", swap("ln -s /fsx/roots"), "not-regular"),
        ("-o out-%j", swap("mkfifo"), "not-regular"),
        ("-o /dev/zero", "exit 1".to_owned(), "not-regular"),
    ] {
        let job = lab.sbatch(options, &script);
        for seen in [lab.record(&job), lab.cli(&format!("job {job}")).1] {
            assert_eq!(seen["output"][0]["unread"], unread, "{options} {script}");
            assert!(!seen.to_string().contains("CUDA"), "{seen}");
        }
    }
    // The user's other groups count, so the refusals above are no accident.
    assert!(lab.record(&lab.sbatch("-o /fsx/teams", "true")).to_string().contains("CUDA"));
    assert!(lab.job_events()[0].ends_with("its output could not be read"));
    lab.until_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn running_jobs_that_waste_their_nodes_are_told_so_and_left_running() {
    let lab = lab(&format!(
        "sed -i '1a GresTypes=gpu' {CONF}; sed -i '/^NodeName=/s/$/ Gres=gpu:1/' {CONF}
         echo 'Name=gpu File=/dev/null' >/opt/slurm/etc/gres.conf"
    ));
    // A probe would rightly find that these nodes have no GPU.
    lab.configure(&format!("probes.automatic = false\n{QUICK}"));
    lab.start_daemon();
    let flows = "for i in $(seq 12); do echo step $i; sleep 0.4; done; until [ -e go ]; do sleep 0.2; done; while echo more; do sleep 0.4; done";
    let on_cpu = lab.sbatch("--gres=gpu:1", &format!("{ON_CPU}; sleep 600"));
    let stalls = lab.sbatch("", flows);
    let ending = lab.sbatch("-t 12", "sleep 600");
    let left_alone = [
        lab.sbatch("", &format!("{ON_CPU}; sleep 600")),
        lab.sbatch("--comment=headwarden:stall=off", flows),
        lab.sbatch("-t 9", "sleep 600"),
    ];
    let open = || {
        let mut open: Vec<_> = (lab.list("incidents").iter())
            .map(|incident| {
                format!(
                    "{} {}",
                    words(&incident["subject"], ["id"]),
                    words(incident, ["cause", "severity", "owner"])
                )
            })
            .collect();
        open.sort();
        open
    };
    let expected = [
        format!("{on_cpu} gpu.unavailable info user"),
        format!("{stalls} job.stalled info user"),
        format!("{ending} job.time-limit info user"),
    ];
    lab.until("three incidents", || (open() == expected).then_some(()));
    assert_eq!(lab.as_user("ubuntu", &format!("job {on_cpu}")).1["cause"], "gpu.unavailable");
    assert_eq!(lab.as_user("ubuntu", &format!("job {}", left_alone[0])).0, 0);

    lab.sh("systemctl restart headwarden");
    lab.until_read_again("job-output");
    assert_eq!((open(), lab.cli("status").0), (expected.to_vec(), 0));
    for job in [&on_cpu, &stalls, &ending].into_iter().chain(&left_alone) {
        lab.assert_undisturbed(job);
    }

    lab.sh(&format!(
        "touch /fsx/ubuntu/go; scontrol update job={ending} TimeLimit=60; scancel {on_cpu}"
    ));
    lab.until("no incident", || open().is_empty().then_some(()));
    let mut ends: Vec<_> = lab
        .list("incidents --all")
        .iter()
        .map(|incident| words(incident, ["cause", "resolution"]))
        .collect();
    ends.sort();
    assert_eq!(
        ends,
        ["gpu.unavailable subject-gone", "job.stalled repaired", "job.time-limit repaired"]
    );
    assert_eq!(words(&lab.record(&on_cpu), ["state", "cause"]), "cancelled job.cancelled");
}

#[test]
#[ignore = "needs the lab"]
fn a_waiting_job_is_told_why_and_whether_waiting_will_help() {
    let lab = lab(&format!(
        "sacctmgr -i add account ml; sacctmgr -i add user ubuntu account=ml
         sacctmgr -i add qos short MaxWall=10; sacctmgr -i add qos few MaxJobsPU=1
         sacctmgr -i modify user ubuntu set qos+=short,few
         sed -i '1a AccountingStorageEnforce=limits,qos' {CONF}
         sed -i '/^PartitionName=dev/a PartitionName=brief Nodes=ALL MaxTime=5' {CONF}"
    ));
    let failed = lab.sbatch("", "exit 1");
    lab.until_state(&failed, "FAILED");
    lab.until_state(&lab.sbatch("-p brief -q few -t 5 -N 2", "sleep 600"), "RUNNING");
    for (options, reason, limit, never) in [
        ("-p brief -t 5 -N 2", "Resources", None, false),
        (
            "-p brief -t 60",
            "PartitionTimeLimit",
            Some("partition brief allows 5m, and the job asks for 1h 0m"),
            true,
        ),
        ("-q few", "QOSMaxJobsPerUserLimit", Some("MaxJobsPU=1 of QOS few"), false),
        (
            "-q short -t 60",
            "QOSMaxWallDurationPerJobLimit",
            Some("MaxWall=00:10:00 of QOS short"),
            true,
        ),
        (&format!("-d afterok:{failed}"), "DependencyNeverSatisfied", None, true),
        ("--hold --array=1-3", "JobHeldUser", None, false),
    ] {
        let job = lab.sbatch(options, "true");
        let is_judged = |(_, job): &(i32, Value)| {
            job["pending"]["reason"] == reason
                && (reason != "Resources" || job["pending"]["estimated_start"].is_string())
        };
        let (status, shown) = lab
            .until(reason, || Some(lab.as_user("ubuntu", &format!("job {job}"))).filter(is_judged));
        let pending = &shown["pending"];
        assert_eq!(
            (pending["limit"].as_str(), &pending["can_never_start"], status),
            (limit, &json!(never), never.into()),
            "{shown}"
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_hung_mount_costs_only_its_own_jobs_output_and_leaves_no_process() {
    let lab = lab("runuser -u ubuntu -- mkdir /fsx/ubuntu/remote");
    lab.start_daemon();
    let hung = lab.sbatch("-o remote/out", "sleep 600");
    lab.until_works("test -e /fsx/ubuntu/remote/out");
    lab.hang_mount("/fsx/ubuntu/remote");
    lab.sh(&format!("scancel {hung}"));
    let others = lab.sh(&format!("cd /fsx; sbatch --parsable --wrap '{OOM}; exit 1'"));

    let record = lab.record(&hung);
    assert_eq!(record["output"][0]["unread"], "no-answer");
    assert_eq!(words(&record, ["state", "cause"]), "cancelled job.cancelled");
    assert_eq!(lab.record(&others)["cause"], "gpu.oom");
    lab.until_works("! grep -las 'read-job-outpu[t]' /proc/[0-9]*/cmdline");
    lab.sh("systemctl stop server");
    lab.until_healthy();
}

#[test]
#[ignore = "needs the lab"]
fn a_job_that_times_out_on_the_cpu_is_blamed_on_its_missing_library() {
    let lab = lab("");
    lab.start_daemon();
    let on_cpu =
        lab.sbatch("-t 5", "echo \"Could not load dynamic library 'libcuda.so.1'\"; sleep 600");
    let slow = lab.sbatch("-t 5", "cat notes.txt; sleep 600");
    for job in [&on_cpu, &slow] {
        lab.until_state(job, "RUNNING");
        lab.sh(&format!("scontrol update job={job} EndTime=now+3"));
    }
    let record = lab.record(&on_cpu);
    assert_eq!(words(&record, ["state", "cause"]), "timeout gpu.unavailable");
    assert_eq!(words(&record["findings"][1], ["cause", "role"]), "job.time-limit consequence");
    assert_eq!(words(&lab.record(&slow), ["state", "cause"]), "timeout job.time-limit");
}

#[test]
#[ignore = "needs the lab"]
fn a_heterogeneous_job_fails_once_on_all_its_nodes_and_each_component_can_be_asked_for() {
    let lab = lab("sed -i 's/sched_interval=1/&,bf_interval=1/' /opt/slurm/etc/slurm.conf");
    lab.start_daemon();
    let job = lab.sbatch(&format!("-w {FIRST} : -w {SECOND}"), &format!("{OOM}; exit 1"));
    let record = lab.record(&job);
    assert_eq!(words(&record, ["id", "cause"]), format!("{job} gpu.oom"));
    assert_eq!(record["nodes"], json!([FIRST, SECOND]));
    lab.until_read_again("job-history");
    assert_eq!(lab.list("jobs --failed").len(), 1);
    assert_eq!(lab.sh("headwarden events | grep -c 'job-history.* failed'"), "1");

    let (code, part) = lab.as_user("ubuntu", &format!("job {job}+1"));
    assert_eq!((code, words(&part, ["id", "cause"])), (1, format!("{job}+1 gpu.oom")));
    assert_eq!(part["nodes"], json!([SECOND]));
    assert!(!lab.sh(&format!("headwarden job {job} || true")).contains("array"));
    assert!(
        lab.as_user("ubuntu", &format!("job {job}+2")).1["notes"]
            .to_string()
            .contains("the whole job")
    );

    lab.sh(&format!("scontrol update node={SECOND} state=drain reason=mine"));
    let waiting = lab.sbatch(&format!("-w {FIRST} : -w {SECOND}"), "true");
    let pending = &lab.as_user("ubuntu", &format!("job {waiting}")).1["pending"];
    assert!(
        pending["estimated_start"].is_null() && pending.to_string().contains(SECOND),
        "{pending}"
    );
}

#[test]
#[ignore = "needs the lab"]
fn the_files_of_steps_are_read_and_each_failure_has_an_owner() {
    let lab = lab("useradd -m -d /fsx/bob bob");
    lab.start_daemon();
    let of_ranks = lab.sbatch(
        "-N2",
        &format!("srun --output=rank-%J-%t.log bash -c 'sleep 2; [ $SLURM_PROCID = 0 ] || {OOM}; exit 1' --output x"),
    );
    let silent = lab.sbatch("-o /dev/null", "exit 1");
    let hidden = lab.sbatch("", &format!("srun bash -c '{OOM}; exit 1'; true"));
    let array = lab.sbatch(
        "--array=1-3",
        &format!("[ $SLURM_ARRAY_TASK_ID = 1 ] && {OOM} || echo KeyError: x; exit 1"),
    );
    let spread = lab.sbatch(
        "--array=1-4",
        "sleep 3; exec python3 -c \"import os; n = int(os.environ['SLURM_ARRAY_TASK_ID']); 1 / (n - 1); {}[n]\"",
    );
    let watched = lab.sbatch(
        "",
        "srun sh -c 'touch up; exec sleep 99' & until [ -e up ]; do sleep 0.1; done; kill $!; wait",
    );
    let caught = lab.sbatch("", "echo case 17 failed: IndexError: out of range");
    let full = "echo cp: No space left on device; exit 1";
    lab.sbatch("", full);
    lab.sh(&format!("cd /fsx/bob; runuser -u bob -- sbatch --wrap '{full}'"));
    lab.until_works("[ $(headwarden jobs --by-cause --json | grep -c '^ *\"[0-9_]*\",*$') = 11 ] && [ -z \"$(squeue -h)\" ]");

    for (job, expected) in [(&of_ranks, "gpu.oom user"), (&silent, "null unknown")] {
        for shown in [lab.record(job), lab.as_user("ubuntu", &format!("job {job}")).1] {
            assert_eq!(words(&shown, ["cause", "blame"]), expected, "{shown}");
        }
    }
    let notes = lab.as_user("ubuntu", &format!("job {hidden}")).1["notes"].to_string();
    assert!(notes.contains(&format!("but its step {hidden}.0 failed: a GPU ran out")), "{notes}");
    for shown in [lab.record(&array), lab.as_user("ubuntu", &format!("job {array}")).1] {
        assert_eq!(shown["task_causes"], json!({ "gpu.oom": 1, "job.exception": 2 }));
        assert_eq!(shown["cause"], "job.exception");
    }
    let notes = lab.as_user("ubuntu", &format!("job {spread}")).1["notes"].clone();
    let stopped = "the program stopped on";
    assert_eq!(
        notes,
        json!([
            format!("3 tasks, first {spread}_2: {stopped} KeyError: 2."),
            format!("Task {spread}_1: {stopped} ZeroDivisionError: division by zero."),
        ])
    );
    let entry = lab.list("jobs").into_iter().find(|it| it["id"] == spread).unwrap();
    let nodes = lab.sh(&format!("sacct -nXP -j {spread} -o NodeList | sort -u"));
    assert_eq!(entry["nodes"], json!(Vec::from_iter(nodes.lines())));
    assert!(nodes.lines().count() > 1, "{nodes}");
    let notes = lab.as_user("ubuntu", &format!("job {watched}")).1["notes"].to_string();
    assert!(notes.contains("but a step did not run to its end"), "{notes}");
    let notes = lab.as_user("ubuntu", &format!("job {caught}")).1["notes"].to_string();
    assert!(notes.contains("has an error: the program raised IndexError"), "{notes}");

    let ids = |user, args: &str| {
        Vec::from_iter(
            lab.as_user(user, args).1["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| words(it, ["id"])),
        )
    };
    assert_eq!(
        ids("ubuntu", "job")[1..],
        [&*caught, &watched, &spread, &array, &hidden, &silent, &of_ranks]
    );
    assert_eq!([ids("bob", "job").len(), ids("root", "jobs --user bob").len()], [1, 1]);
    assert_eq!(ids("root", "jobs --cause job.exception").len(), 6);
    assert!(
        ids("root", &format!("jobs --node {SECOND}")).contains(&of_ranks)
            && ids("root", "jobs --node none").is_empty()
    );
    assert!(ids("root", "jobs --node ip-127-1-1-[12-13]").contains(&of_ranks));
    lab.until_incidents(&["storage.full open"]);
    lab.sh("curl -s localhost:7311/metrics | grep 'failed_jobs{.*blame=\"cluster\"} 2$'");

    lab.sh("mkdir /etc/headwarden/rules.d; echo 'disable = 1' >/etc/headwarden/rules.d/a.toml");
    assert_eq!(lab.as_user("ubuntu", &format!("job {of_ranks}")).1["cause"], "gpu.oom");
}

#[test]
#[ignore = "needs the lab"]
fn a_job_whose_step_writes_elsewhere_stalls_when_that_file_does() {
    let lab = lab("");
    lab.start_daemon();
    lab.sbatch(
        "",
        "srun -o step.log bash -c 'while [ ! -e stop ]; do echo step; sleep 0.3; done; sleep 600'",
    );
    lab.until_works("headwarden --json jobs | grep -A1 step.log | grep -E 'bytes.: [0-9]{3}'");
    assert_eq!(lab.incidents(), [""; 0]);
    lab.sh("touch /fsx/ubuntu/stop");
    lab.until_incidents(&["job.stalled open"]);
}
