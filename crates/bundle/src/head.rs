//! The head node's files, the ends of its logs, and what its commands print.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use headwarden_host::{Command, Exit, Layout, LocalHost, Runner};
use headwarden_model::Fault;
use headwarden_model::host::Host;
use headwarden_slurm_conf::{Config, MAIN, Snapshot};

use crate::Bundle;

const LOG_BYTES: u64 = 2 << 20;

/// Slurm's clients give up on a hung controller after 10 s.
const TIMEOUT: Duration = Duration::from_secs(15);

/// By name, never by folder: HyperPod keeps the database's password in logs beside these.
const HYPERPOD_LOGS: [&str; 5] = [
    "var/log/provision/provisioning.log",
    "var/log/aws/clusters/sagemaker-cluster-agent.log",
    "var/log/aws/clusters/sagemaker-host-agent.log",
    "var/log/aws/clusters/sagemaker-autoresume.log",
    "var/log/aws/clusters/sagemaker-deep-health-check.log",
];

/// None of them prints a job's name, script or environment.
const SLURM_COMMANDS: [(&str, &[&str]); 6] = [
    ("ping", &["scontrol", "ping"]),
    ("config", &["scontrol", "show", "config"]),
    ("sinfo", &["sinfo", "--all", "--long"]),
    ("reasons", &["sinfo", "--all", "--list-reasons", "--format=%H %u %T %N %E"]),
    ("squeue", &["squeue", "--all", "--format=%i %P %T %M %D %R"]),
    ("sdiag", &["sdiag"]),
];

pub struct Head {
    pub root_dir: PathBuf,
    pub layout: Layout,
    pub slurm_prefix: Option<PathBuf>,
    pub runner: Arc<dyn Runner>,
}

impl Bundle {
    pub async fn add_head(&mut self, head: &Head) {
        let host = LocalHost::new(head.layout.clone(), head.runner.clone());
        let snapshot = host.read_conf(&Snapshot::default()).await;
        self.add_conf(&snapshot);
        let conf = Config::new(&snapshot.unwrap_or_default());
        let dbd =
            host.tail(&head.layout.slurm_conf.with_file_name("slurmdbd.conf"), LOG_BYTES).await;
        let dbd = Config::new(&Snapshot::from_iter(dbd.map(|text| (MAIN, text))));
        self.hide(dbd.get("StoragePass").map(str::to_owned));

        let usual = |name| head.root_dir.join("var/log/slurm").join(name);
        let logs = [
            conf.get("SlurmctldLogFile").map_or(usual("slurmctld.log"), PathBuf::from),
            dbd.get("LogFile").map_or(usual("slurmdbd.log"), PathBuf::from),
        ];
        let logs = logs.into_iter().chain(HYPERPOD_LOGS.map(|log| head.root_dir.join(log)));
        let inventory = &head.layout.resource_config;
        let inventory =
            [inventory.clone(), inventory.with_file_name("provisioning_parameters.json")];
        let files = logs.map(|path| ("logs", path)).chain(inventory.map(|path| ("hyperpod", path)));
        let read = async |(folder, path): (&str, PathBuf)| {
            (format!("{folder}/{}", file_name(&path)), host.tail(&path, LOG_BYTES).await)
        };
        let run =
            async |(name, command)| (format!("commands/{name}.txt"), printed(head, command).await);

        let (files, outputs) =
            tokio::join!(join_all(files.map(read)), join_all(commands(head).into_iter().map(run)));
        for (name, text) in files.into_iter().chain(outputs) {
            self.add_text(&name, text);
        }
    }

    fn add_conf(&mut self, snapshot: &Result<Snapshot, Fault>) {
        if !snapshot.as_ref().is_ok_and(|it| it.main().is_some()) {
            let why = snapshot.as_ref().err().map_or("it does not exist", |fault| &fault.message);
            self.add(&format!("slurm/{MAIN}"), Err(why.to_owned()));
        }
        for (name, file) in snapshot.iter().flat_map(|it| &it.files) {
            // An include may lead out of the directory, and a name in an archive must not.
            let name = format!("slurm/{}", name.replace('/', "_"));
            self.add(&name, Ok(crate::Content::Text(String::from_utf8_lossy(&file.bytes).into())));
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn commands(head: &Head) -> Vec<(&'static str, Command)> {
    let units: Vec<_> = head.layout.units.values().flatten().map(String::as_str).collect();
    let units = [&units[..], &["headwarden"]].concat();
    let status = ["status", "--no-pager", "--full", "--lines=0", "--"].iter().chain(&units);
    let journal = ["--no-pager", "--utc", "--output=short-iso", "--lines=5000"].map(str::to_owned);
    // The journal cannot tell the unit of a line whose process died before it was read.
    let daemons = ["slurmctld", "slurmdbd", "munged", "mariadbd", "mysqld"];
    let by_name = journal.iter().cloned().chain(daemons.map(|name| format!("--identifier={name}")));
    let journal = journal.iter().cloned().chain(units.iter().map(|unit| format!("--unit={unit}")));
    let mut commands = vec![
        ("units", Command::new("systemctl", status.copied(), TIMEOUT)),
        ("journal", Command::new("journalctl", journal, TIMEOUT)),
        ("journal-by-name", Command::new("journalctl", by_name, TIMEOUT)),
        ("disks", Command::new("df", ["--local", "--human-readable"], TIMEOUT)),
        ("memory", Command::new("free", ["--human"], TIMEOUT)),
        ("kernel", Command::new("uname", ["--all"], TIMEOUT)),
    ];
    let bin = head.slurm_prefix.as_ref().map(|prefix| prefix.join("bin")).unwrap_or_default();
    for (name, words) in SLURM_COMMANDS {
        let command = Command::new(bin.join(words[0]), words[1..].iter().copied(), TIMEOUT);
        commands.push((name, command.env("SLURM_CONF", head.layout.slurm_conf.to_string_lossy())));
    }
    commands
}

/// How a command fails is as much use as its answer.
async fn printed(head: &Head, command: Command) -> Result<String, Fault> {
    let line = format!("$ {} {}\n", command.name(), command.args.join(" "));
    let output = head.runner.run(command).await?;
    let end = if output.exit == Exit::TimedOut { "(it gave no answer in time)\n" } else { "" };
    Ok(line + &output.text() + end)
}
