use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

const HEADNODE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/lab/headnode");

pub const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub const CONF: &str = "/opt/slurm/etc/slurm.conf";

/// The one way to reconfigure. A plain `scontrol reconfigure` can leave slurmctld stopped.
pub const RECONFIGURE: &str = "/opt/lab/reconfigure";
pub const FIRST: &str = "ip-127-1-1-11";
pub const SECOND: &str = "ip-127-1-1-12";

/// A head node that is taken down when it is dropped.
pub struct Lab {
    name: String,
    /// The lab's systemd, as this machine knows it.
    pub init_pid: String,
}

fn headnode(args: &[&str]) -> Output {
    headnode_of(None, args)
}

fn headnode_of(suite: Option<&str>, args: &[&str]) -> Output {
    Command::new(HEADNODE)
        .envs(suite.map(|suite| ("LAB_SUITE", suite)))
        .args(args)
        .stdin(Stdio::null())
        .output()
        .expect("cannot run tests/lab/headnode")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

impl Lab {
    /// Two idle compute nodes, and headwarden installed but not started.
    pub fn boot() -> Self {
        Self::boot_with(None, "2", "0")
    }

    /// The Slurm of this Debian release or else of `LAB_SUITE`, and so many nodes with and without a slurmd.
    pub fn boot_with(suite: Option<&str>, live: &str, absent: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        // tests/run sets the prefix, so that it can find the labs of a test run that was killed.
        let prefix =
            std::env::var("LAB_PREFIX").unwrap_or_else(|_| format!("test-{}", std::process::id()));
        let name = format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let mut lab = Self { name, init_pid: String::new() };
        let install = ["install", &lab.name, env!("CARGO_BIN_EXE_headwarden")];
        for args in [&["up", &lab.name, live, absent][..], &install] {
            let output = headnode_of(suite, args);
            assert!(output.status.success(), "headnode {args:?}: {}", text(&output.stderr));
        }
        lab.init_pid = text(&headnode(&["pid", &lab.name]).stdout);
        lab
    }

    /// The same with the daemon running and the cluster found healthy.
    pub fn watched() -> Self {
        let lab = Self::boot();
        lab.start_daemon();
        lab
    }

    pub fn start_daemon(&self) {
        self.sh("systemctl start headwarden");
        self.until_healthy();
    }

    pub fn configure(&self, toml: &str) {
        self.sh(&format!(
            "mkdir -p /etc/headwarden; cat >/etc/headwarden/config.toml <<'END'\n{toml}\nEND"
        ));
    }

    /// Where a path of the lab is on this machine.
    pub fn path(&self, inside: &str) -> PathBuf {
        format!("{}{inside}", text(&headnode(&["root", &self.name]).stdout)).into()
    }

    /// Copies files of the repository's `deploy` to /root.
    pub fn bring(&self, files: &[&str]) {
        for file in files.iter().map(Path::new) {
            let to = self.path("/root").join(file.file_name().unwrap_or_default());
            std::fs::copy(Path::new(DEPLOY).join(file), to).expect("a file of deploy");
        }
    }

    /// As `headnode run` does it, which costs too much for a scenario that asks again and again.
    pub fn attempt(&self, script: &str) -> Output {
        Command::new("nsenter")
            .args(["--target", &self.init_pid, "--all", "--root", "--wd", "env", "-i"])
            .args([
                "PATH=/opt/slurm/bin:/usr/local/bin:/usr/sbin:/usr/bin",
                "HOME=/root",
                "LANG=C.UTF-8",
            ])
            .args(["bash", "-euo", "pipefail", "-c", script])
            .stdin(Stdio::null())
            .output()
            .expect("cannot run nsenter")
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.attempt(script);
        assert!(
            output.status.success(),
            "{script}: {}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        text(&output.stdout)
    }

    pub fn works(&self, script: &str) -> bool {
        self.attempt(script).status.success()
    }

    /// The exit status and JSON of a headwarden command.
    #[track_caller]
    pub fn cli(&self, args: &str) -> (i32, Value) {
        let output = self.attempt(&format!("headwarden --json {args}"));
        let json = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{args}: {}", text(&output.stderr)));
        (output.status.code().unwrap_or(-1), json)
    }

    /// A list, oldest first, without the hazard that every lab starts with and the run that it proposes.
    pub fn list(&self, args: &str) -> Vec<Value> {
        let is_new = |item: &&Value| {
            item["rule"] != "unit-deletes-slurm-conf" && item["runbook"] != "protect-head"
        };
        self.cli(args).1["items"]
            .as_array()
            .into_iter()
            .flatten()
            .rev()
            .filter(is_new)
            .cloned()
            .collect()
    }

    /// The exit status and result of a run.
    #[track_caller]
    pub fn run(&self, args: &str) -> (i32, String) {
        let (code, run) = self.cli(&format!("runbook run --yes {args}"));
        (code, words(&run, ["result"]))
    }

    #[track_caller]
    pub fn approve(&self, run: &Value) {
        self.sh(&format!("headwarden approve {}", words(run, ["id"])));
    }

    /// Its state and reason.
    pub fn node(&self, name: &str) -> String {
        self.sh(&format!("sinfo -h -N -p dev -n {name} -O 'StateComplete:|,Reason:'"))
    }

    /// Every incident so far, as `cause state`.
    pub fn incidents(&self) -> Vec<String> {
        self.list("incidents --all")
            .iter()
            .map(|incident| words(incident, ["cause", "state"]))
            .collect()
    }

    /// Every run so far, as `runbook state`.
    pub fn runs(&self) -> Vec<String> {
        self.list("runs").iter().map(|run| words(run, ["runbook", "state"])).collect()
    }

    #[track_caller]
    pub fn until<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = probe() {
                return found;
            }
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    #[track_caller]
    pub fn until_works(&self, script: &str) {
        self.until(script, || self.works(script).then_some(()));
    }

    #[track_caller]
    pub fn until_healthy(&self) {
        self.until_works("headwarden status");
    }

    #[track_caller]
    pub fn until_incidents(&self, expected: &[&str]) {
        self.until(&format!("{expected:?}"), || (self.incidents() == expected).then_some(()));
    }

    #[track_caller]
    pub fn until_runs(&self, expected: &[&str]) {
        self.until(&format!("{expected:?}"), || (self.runs() == expected).then_some(()));
    }

    /// The run that waits for approval, once there is one with this step.
    #[track_caller]
    pub fn waiting_run(&self, step: &str) -> Value {
        let is_it = |run: &Value| {
            run["state"] == "waiting-approval" && run["steps"].to_string().contains(step)
        };
        self.until("a waiting run", || self.list("runs").into_iter().find(is_it))
    }

    /// Each source that should be read and is not, as `name: detail`.
    pub fn failing_sources(&self) -> Vec<String> {
        let sources = self.cli("status").1["sources"].as_array().cloned().unwrap_or_default();
        let failing = sources.iter().filter(|it| it["state"] != "ok" && it["state"] != "off");
        failing.map(|it| format!("{}: {}", words(it, ["name"]), words(it, ["detail"]))).collect()
    }

    /// Mounts a FUSE file system whose server never answers, until the unit `server` is stopped.
    pub fn hang_mount(&self, dir: &str) {
        self.sh(&format!(
            "mknod /run/fuse c 10 229 || true; mount -o remount,dev /run
            systemd-run --unit=server bash -c 'exec 9<>/run/fuse
              mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other none {dir}; sleep 600'"
        ));
        self.until_works(&format!("grep {dir} /proc/mounts"));
    }

    /// Waits until the daemon has read a source twice more, so that it cannot have missed what came before.
    pub fn until_read_again(&self, source: &str) {
        let read_at = || {
            let (_, status) = self.cli("status");
            status["sources"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|each| each["name"] == source)
                .map(|each| each["read_at"].clone())
        };
        for _ in 0..2 {
            let before = read_at();
            self.until(source, || (read_at() != before).then_some(()));
        }
    }

    /// Starts a long job and returns its id once it runs.
    pub fn submit(&self, options: &str) -> String {
        let id = self.sh(&format!("cd /fsx; sbatch --parsable {options} --wrap 'sleep 3600'"));
        self.until_works(&format!("[ $(squeue -h -j {id} -o %T) = RUNNING ]"));
        id
    }

    /// A requeued job would be running again too, so its restarts count.
    #[track_caller]
    pub fn assert_undisturbed(&self, job: &str) {
        let shown = self.sh(&format!("scontrol show job {job}"));
        assert!(shown.contains("JobState=RUNNING") && shown.contains("Restarts=0"), "{shown}");
    }

    #[track_caller]
    pub fn reconfigure(&self) {
        self.sh(RECONFIGURE);
    }

    /// Pauses the daemon meanwhile, or on a slow machine it would propose a run for a state half way.
    #[track_caller]
    pub fn at_a_stroke(&self, script: &str) {
        let signal =
            |name| format!("systemctl kill --kill-whom=main --signal={name} headwarden || true");
        self.sh(&format!("{}; {script}; {}", signal("STOP"), signal("CONT")));
    }

    /// Adds the partition `ops`, as an operator would, on the first node.
    pub fn add_partition(&self) {
        self.sh(&format!("sed -i '/^PartitionName=dev/a PartitionName=ops Nodes=ip-127-1-1-11' {CONF}; {RECONFIGURE}"));
    }

    /// Grows the cluster to three nodes as HyperPod does, and starts the new one.
    pub fn grow(&self) {
        self.sh("echo 3 >/opt/lab/live; /opt/lab/inventory 3; /opt/lab/cluster-agent");
        self.sh(&format!(
            "systemctl restart slurmctld; {RECONFIGURE}; systemctl start compute@ip-127-1-1-13"
        ));
    }

    pub fn controller_pid(&self) -> String {
        self.sh("systemctl show --property=MainPID --value slurmctld")
    }

    pub fn has_accounting(&self) -> bool {
        self.works(
            "sacct >/dev/null; scontrol show config | grep '^AccountingStorageType.*slurmdbd'",
        )
    }
}

pub fn words<const N: usize>(value: &Value, fields: [&str; N]) -> String {
    fields.map(|field| value[field].as_str().unwrap_or("null")).join(" ")
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let story =
                "journalctl -q -o cat -u slurmctld -n 20; journalctl -q -o cat -u headwarden -n 60
                headwarden status; headwarden runs; true";
            eprintln!("{}", text(&headnode(&["run", &self.name, "sh", "-c", story]).stdout));
        }
        headnode(&["down", &self.name]);
    }
}
