//! What the head's commands print. A lab test compares this text with real Slurm's.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use headwarden_host::{Command, Exit, Output, Runner};
use headwarden_model::Fault;
use headwarden_slurm_conf::{Config, Snapshot, hostlist};

use crate::head::{State, read_dir};
use crate::jobs::Job;
use crate::{CLUSTER, HOSTNAME, Head, lock, nodes, srun};

const NO_MUNGE: &str = "error: Munge encode failed: Failed to access \"/run/munge/munge.socket.2\": \
    No such file or directory (Did you start munged?)";

/// The most commands that are remembered, so that a demo can run for days.
const MEMORY: usize = 10_000;

pub(crate) fn printed(stdout: impl Into<String>) -> Output {
    Output { exit: Exit::Success, stdout: stdout.into(), stderr: String::new() }
}

pub(crate) fn failed(program: &str, message: &str) -> Output {
    Output { exit: Exit::Failure, stdout: String::new(), stderr: format!("{program}: {message}\n") }
}

impl Head {
    /// Notes a command, and waits for as long as it is made to hang.
    async fn begin(&self, line: &str) {
        {
            let mut state = lock(&self.state);
            if state.ran.len() < MEMORY {
                state.ran.push(line.to_owned());
            }
        }
        self.linger(line, |state| &state.stuck).await;
    }

    async fn linger(&self, line: &str, stuck: fn(&State) -> &BTreeSet<String>) {
        let is_held = || {
            let mut state = lock(&self.state);
            let words = stuck(&state).iter().find(|words| line.starts_with(*words)).cloned();
            state.holding.extend(words.clone());
            words.is_some()
        };
        while is_held() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn answer(&self, command: &Command, words: &[&str]) -> Option<Output> {
        let env =
            |wanted| command.env.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
        Some(match (words, env("SLURM_CONF")) {
            (["systemd-run", .., "-f", path], _) => trial(&Config::new(&read_dir(Path::new(path)))),
            (["srun", ..], _) => srun::run(&mut lock(&self.state), command),
            ([program, ..], Some(conf)) if !program.starts_with("system") => {
                let output = client(&mut lock(&self.state), words, read_dir(Path::new(conf)));
                let option = |name| words.iter().find_map(|word| word.strip_prefix(name));
                let filter = option("--jobs=");
                if let (Exit::Success, Some(ids), Some(delimiter)) =
                    (output.exit, filter, option("--delimiter="))
                    && words.contains(&"--allocations")
                {
                    return Some(printed(self.sacct(option("--format=")?, delimiter, ids)));
                }
                match env("SQUEUE_FORMAT2").filter(|_| output.exit == Exit::Success) {
                    Some(format) => printed(self.squeue(format, filter)),
                    None => output,
                }
            }
            _ => self.systemd(words)?,
        })
    }
}

#[async_trait]
impl Runner for Head {
    async fn run(&self, command: Command) -> Result<Output, Fault> {
        let words: Vec<_> =
            [command.name()].into_iter().chain(command.args.iter().map(String::as_str)).collect();
        // A command that systemd runs is known by its own words.
        let own = words.iter().position(|word| *word == "--").filter(|_| words[0] == "systemd-run");
        let mut line = words[own.map_or(0, |at| at + 1)..].join(" ");
        // And an srun by its script, as in `srun probe`.
        if words[0] == "srun" {
            line.insert_str("srun".len(), &format!(" {}", srun::purpose(&command)));
        }
        self.begin(&line).await;
        if lock(&self.state).failing.iter().any(|words| line.starts_with(words)) {
            return Ok(failed(words[0], "error: simulated failure"));
        }
        let output = self.answer(&command, &words);
        self.linger(&line, |state| &state.stuck_after).await;
        output.ok_or_else(|| Fault::unreachable(format!("the simulator does not know {line:?}")))
    }

    async fn memory_files(&self, _: Command, _: &str) -> Result<Vec<(String, Vec<u8>)>, Fault> {
        self.begin("fetch").await;
        let state = lock(&self.state);
        let serves =
            state.is_active("slurmctld") && state.is_active("munge") && !self.slurm_conf().exists();
        Ok(state
            .loaded
            .files
            .iter()
            .filter(|_| serves)
            .map(|(name, file)| (name.clone(), file.bytes.clone()))
            .collect())
    }
}

fn trial(config: &Config) -> Output {
    let nodes = config.node_names();
    let is_known = |node: &String| node == "ALL" || nodes.contains(node);
    match config.partitions().iter().find(|partition| {
        !hostlist::expand(&partition.nodes).is_ok_and(|list| list.iter().all(is_known))
    }) {
        Some(partition) => failed(
            "slurmctld",
            &format!("fatal: Invalid node names in partition {}", partition.name),
        ),
        None => {
            Output { exit: Exit::Reached, ..failed("slurmctld", "Running as primary controller") }
        }
    }
}

fn client(state: &mut State, words: &[&str], conf: Snapshot) -> Output {
    let (program, config) = (words[0], Config::new(&conf));
    let ping = |verdict| format!("Slurmctld(primary) at {HOSTNAME} is {verdict}\n");
    // squeue and sacct have different words for a job with no end.
    let jobs = |no_end: &str| -> String {
        let line = |(id, job): (&u64, &Job)| match job.ending {
            None => Some(format!(
                "{id}|{}|{}|RUNNING|ubuntu|{no_end}\n",
                job.partition,
                job.node_list()
            )),
            Some((_, _, end)) => job.is_completing().then(|| {
                format!("{id}|{}|{}|COMPLETING|ubuntu|{end}\n", job.partition, job.node_list())
            }),
        };
        state.jobs.iter().filter_map(line).collect()
    };
    let is_silent = !state.is_active("slurmctld") || state.is_hung;
    match words {
        _ if config.get("ClusterName").is_none() || config.get("NoSuchKey").is_some() => {
            failed(program, "fatal: Unable to process configuration file")
        }
        ["scontrol", "show", "hostnames", name] => printed(format!("{name}\n")),
        ["scontrol", "ping"] if is_silent => {
            Output { exit: Exit::Failure, ..printed(ping("DOWN")) }
        }
        ["scontrol", "ping"] if !state.is_active("munge") => {
            Output { stdout: ping("DOWN"), ..failed(program, NO_MUNGE) }
        }
        _ if !state.is_active("munge") => failed(program, NO_MUNGE),

        ["sacct" | "sacctmgr", ..] if !config.uses_slurmdbd() => {
            failed(program, "Slurm accounting storage is disabled")
        }
        ["sacct" | "sacctmgr", ..] if !state.is_active("slurmdbd") => {
            failed(program, "error: Sending PersistInit msg: Connection refused")
        }
        ["sacct" | "sacctmgr", ..] if !state.is_active("mariadb") => {
            failed(program, "error: Sending PersistInit msg: Unable to connect to database")
        }
        ["sacctmgr", "show", "config"] => {
            printed("SlurmDBD configuration:\nPrivateData            = none\n")
        }
        ["sacctmgr", ..] => printed(format!("{CLUSTER}\n")),
        ["sacct", ..] if words.contains(&"--parsable") => printed(""),
        ["sacct", ..] => printed(jobs("Unknown")),

        ["scontrol", "ping"] => printed(ping("UP")),
        _ if is_silent => {
            failed(program, "error: Unable to contact slurm controller (connect failure)")
        }
        ["scontrol", "show", "config"] => printed(show_config(state, &conf)),
        ["scontrol", "reconfigure"] => {
            state.load(conf);
            printed("")
        }
        ["scontrol", verb @ ("requeuehold" | "release"), id] => {
            match id.parse().ok().and_then(|id| state.jobs.get_mut(&id)) {
                Some(job) if *verb == "release" => job.release(),
                Some(job) => job.requeue_and_hold(),
                None => return failed(program, "Invalid job id specified"),
            }
            printed("")
        }
        ["scontrol", "update", rest @ ..] => nodes::update(state, rest),
        ["scontrol", "show", "node", list] => printed(nodes::show(state, list)),
        ["scontrol", "--all", "show", "node"] => printed(nodes::show_all(state)),
        ["scontrol", "--oneliner", "show", "reservation"] => printed(nodes::reservations(state)),
        ["sdiag"] => printed("DBD Agent queue size: 0\n"),
        ["squeue", ..] => printed(jobs("NONE").replace('\n', "|None    \n")),
        ["sinfo", .., format] => {
            printed(nodes::sinfo(state, format.rsplit(':').next().unwrap_or_default()))
        }
        _ => failed(program, "error: the simulator does not know these arguments"),
    }
}

fn show_config(state: &State, ours: &Snapshot) -> String {
    let hash = |snapshot: &Snapshot| snapshot.digest()[..8].to_owned();
    let verdict = match *ours == state.loaded {
        true => "Match".to_owned(),
        false => format!("Different Ours=0x{} Slurmctld=0x{}", hash(ours), hash(&state.loaded)),
    };
    let loaded = Config::new(&state.loaded);
    let storage = if loaded.uses_slurmdbd() { "accounting_storage/slurmdbd" } else { "(null)" };
    let fields = [
        ("AccountingStorageType", storage),
        ("BOOT_TIME", &state.loads.to_string()),
        ("HASH_VAL", &verdict),
        ("MaxDBDMsgs", "20008"),
        ("PrivateData", loaded.get("PrivateData").unwrap_or("none")),
    ];
    fields.iter().map(|(name, value)| format!("{name:23} = {value}\n")).collect()
}
