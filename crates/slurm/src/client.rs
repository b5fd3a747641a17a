use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use headwarden_host::{Command, Exit, Output, Runner};
use headwarden_model::conf::Version;
use headwarden_model::job::JobRef;
use headwarden_model::node::{Nodes, State};
use headwarden_model::slurm::{
    Job, JobUpdate, Launch, Launched, Loaded, NoAnswer, NodeUpdate, Outcome, Slurm, Start,
};
use headwarden_model::{Captured, Fault, NodeName};
use headwarden_slurm_conf::{
    Config, MAIN, Registered, Snapshot, accounting_fault, client_copy, flat_copy, hostlist,
    needs_registered, plainly_wrong,
};
use jiff::Timestamp;

use crate::output::{end_mark, understood};
use crate::scratch::Scratch;
use crate::{nodes, parse, trial};

/// Slurm's own MessageTimeout is 10 s by default.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);

/// Slurm gives up first, since its message says more than ours.
const MARGIN: Duration = Duration::from_secs(5);

/// Slurm warns of a MessageTimeout above this.
const MOST_PATIENCE: Duration = Duration::from_secs(100);

/// With TLS, the clients of Slurm 25.11 need it.
pub(crate) const CERTIFICATE: &str = "ca_cert.pem";

/// Where Slurm is on this machine.
#[derive(Clone, Debug)]
pub struct Install {
    /// Holds `bin/` and `sbin/`. Without one, programs are found on `PATH`.
    pub prefix: Option<PathBuf>,
    pub slurm_conf: PathBuf,
    pub hostname: String,
    /// For private configs. Slurm's user must be able to enter it.
    pub scratch_dir: PathBuf,
}

impl Install {
    pub(crate) fn program(&self, folder: &str, name: &str) -> PathBuf {
        self.prefix.as_ref().map_or_else(|| name.into(), |prefix| prefix.join(folder).join(name))
    }

    pub(crate) fn daemon(&self, name: &str) -> PathBuf {
        self.program("sbin", name)
    }
}

pub struct SlurmClient {
    pub(crate) install: Install,
    pub(crate) runner: Arc<dyn Runner>,
    /// The clients' config, with the digest of the version that it was cut from.
    slim: Mutex<Option<(String, Arc<Scratch>)>>,
}

impl SlurmClient {
    pub fn new(install: Install, runner: Arc<dyn Runner>) -> Self {
        Self { install, runner, slim: Mutex::default() }
    }

    pub(crate) fn command(&self, words: &[&str]) -> Command {
        let (program, args) = words.split_first().unwrap_or((&"", &[]));
        Command::new(self.install.program("bin", program), args.iter().copied(), TIMEOUT)
            .env("SLURM_TIME_FORMAT", "%s")
            // The zone that it has anyway. Unset, glibc looks at the file again for each time that is printed.
            .env("TZ", ":/etc/localtime")
    }

    /// Runs a client on a private copy of `snapshot`.
    async fn on(&self, snapshot: &Snapshot, command: Command) -> Result<Output, Fault> {
        let scratch = Scratch::new(&self.install.scratch_dir, snapshot)?;
        scratch.link(&self.install.slurm_conf, CERTIFICATE);
        self.runner.run(command.env("SLURM_CONF", scratch.main())).await
    }

    /// Written once for each version, so that Slurm can still be seen if its disk fills up.
    fn slim(&self, client_config: &Version) -> Result<Arc<Scratch>, Fault> {
        let mut kept = self.slim.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, slim)) =
            kept.as_ref().filter(|(of, it)| *of == client_config.digest && it.exists())
        {
            return Ok(slim.clone());
        }
        let files = Snapshot::from_iter([(
            MAIN,
            client_copy(&client_config.config, &client_config.snapshot),
        )]);
        let slim = Arc::new(Scratch::new(&self.install.scratch_dir, &files)?);
        slim.link(&self.install.slurm_conf, CERTIFICATE);
        Ok(kept.insert((client_config.digest.clone(), slim)).1.clone())
    }

    pub(crate) async fn ask(
        &self,
        client_config: &Version,
        words: &[&str],
    ) -> Result<Output, Fault> {
        self.ask_with(Some(client_config), self.command(words)).await
    }

    /// Runs a client on just enough of `client_config` to reach the daemons, or else as our user's shell would.
    pub(crate) async fn ask_with(
        &self,
        client_config: Option<&Version>,
        mut command: Command,
    ) -> Result<Output, Fault> {
        if let Some(client_config) = client_config {
            let slim = self.slim(client_config)?;
            let patience =
                client_config.config.get("MessageTimeout").and_then(|it| it.parse().ok());
            let patience = patience.map(|seconds| Duration::from_secs(seconds).min(MOST_PATIENCE));
            command.timeout = command.timeout.max(patience.unwrap_or_default() + MARGIN);
            return self.runner.run(command.env("SLURM_CONF", slim.main())).await;
        }
        // A login node may have no file, and ask the controller for one.
        if self.install.slurm_conf.exists() {
            command = command.env("SLURM_CONF", self.install.slurm_conf.to_string_lossy());
        }
        let inherited = ["SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET", "LD_LIBRARY_PATH"];
        command.env.extend(
            inherited.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))),
        );
        self.runner.run(command).await
    }

    /// Runs a client on the real file, as a user would.
    async fn as_user(&self, words: &[&str], timeout: Duration) -> Result<String, Fault> {
        let command =
            self.command(words).env("SLURM_CONF", self.install.slurm_conf.to_string_lossy());
        self.runner.run(Command { timeout, ..command }).await?.checked(words[0])
    }

    pub(crate) async fn read_as_user<T>(
        &self,
        words: &[&str],
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Fault> {
        understood(words[0], self.ask_with(None, self.command(words)).await?, parse)
    }

    pub(crate) async fn read_nodes(&self, client_config: Option<&Version>) -> Result<Nodes, Fault> {
        let end = end_mark()?;
        let sinfo = ["sinfo", "--noheader", "--all", "--Format", &nodes::format(&end)];
        let output = self.ask_with(client_config, self.command(&sinfo)).await?;
        // sinfo can fail and still exit with 0, and prints nothing for a cluster that has no nodes.
        let has_complained = output.stderr.contains("error:");
        understood("sinfo", output, |text| {
            nodes::listed(text, &end).filter(|nodes| !(nodes.is_empty() && has_complained))
        })
    }

    async fn list_jobs(&self, client_config: &Version, words: &[&str]) -> Result<Vec<Job>, Fault> {
        understood(words[0], self.ask(client_config, words).await?, parse::jobs)
    }
}

#[async_trait]
impl Slurm for SlurmClient {
    async fn controller(&self, client_config: &Version) -> Result<Result<Loaded, NoAnswer>, Fault> {
        // A ping gives up on a stopped controller at once, where other calls retry for 9 s.
        let ping = self.ask(client_config, &["scontrol", "ping"]).await?;
        let Some(host) = parse::acting_host(&ping.stdout) else {
            return match ping.exit == Exit::TimedOut || ping.stdout.contains(" is DOWN") {
                true => Ok(Err(parse::no_answer(&ping.text()))),
                false => {
                    Err(Fault::unreachable("scontrol ping gave no verdict").quoting(ping.text()))
                }
            };
        };
        let shown = self.ask(client_config, &["scontrol", "show", "config"]).await?;
        if shown.exit != Exit::Success {
            return Ok(Err(parse::no_answer(&shown.stderr)));
        }
        understood("scontrol show config", shown, |text| parse::loaded(host, text)).map(Ok)
    }

    async fn slurmdbd(&self, client_config: &Version) -> Result<Result<(), NoAnswer>, Fault> {
        // Unlike `sacctmgr ping`, this exists before 24.11 and reaches the database.
        let output = self
            .ask(
                client_config,
                &["sacctmgr", "--noheader", "--parsable2", "list", "cluster", "format=cluster"],
            )
            .await?;
        Ok(if output.exit == Exit::Success {
            Ok(())
        } else {
            Err(parse::no_answer(&output.text()))
        })
    }

    async fn nodes(&self, client_config: &Version) -> Result<Nodes, Fault> {
        let mut listed = self.read_nodes(Some(client_config)).await?;
        // sinfo leaves out the nodes that are in no partition. scontrol has them, and costs far more.
        let lacks_one =
            client_config.config.nodes().iter().any(|it| !listed.contains_key(&(&it.name).into()));
        let may_be_dynamic = client_config.config.get("MaxNodeCount").is_some();
        if lacks_one || may_be_dynamic {
            let output = self.ask(client_config, &["scontrol", "--all", "show", "node"]).await?;
            listed.extend(understood("scontrol show node", output, nodes::in_no_partition)?);
        }
        Ok(listed)
    }

    async fn reserved(&self, client_config: &Version) -> Result<Vec<(NodeName, State)>, Fault> {
        let output =
            self.ask(client_config, &["scontrol", "--oneliner", "show", "reservation"]).await?;
        understood("scontrol show reservation", output, parse::reserved)
    }

    async fn start_times(
        &self,
        client_config: &Version,
        of: Start,
        nodes: &[NodeName],
    ) -> Result<BTreeMap<NodeName, Timestamp>, Fault> {
        let output = self
            .ask(client_config, &["scontrol", "show", "node", &hostlist::compress(nodes)])
            .await?;
        Ok(nodes::start_times(&output.checked("scontrol show node")?, of))
    }

    async fn update_job(
        &self,
        client_config: &Version,
        job: &JobRef,
        update: JobUpdate<'_>,
    ) -> Result<(), Fault> {
        let words = match update {
            JobUpdate::RequeueAndHold => format!("scontrol requeuehold {job}"),
            JobUpdate::Exclude(nodes) => {
                format!("scontrol update JobId={job} ExcNodeList={}", hostlist::compress(nodes))
            }
            JobUpdate::Release => format!("scontrol release {job}"),
        };
        self.ask(client_config, &Vec::from_iter(words.split(' ')))
            .await?
            .checked("scontrol")
            .map(drop)
    }

    async fn update_nodes(
        &self,
        client_config: &Version,
        nodes: &[NodeName],
        update: NodeUpdate<'_>,
    ) -> Result<(), Fault> {
        let (state, reason) = match update {
            NodeUpdate::Drain { reason } => ("state=drain", Some(reason)),
            NodeUpdate::HandOver(remedy) => ("state=fail", Some(remedy.reason())),
            NodeUpdate::Resume => ("state=resume", None),
        };
        let names = format!("nodename={}", hostlist::compress(nodes));
        let reason = reason.map(|reason| format!("reason={reason}"));
        let words = ["scontrol", "update", &names, state].into_iter().chain(reason.as_deref());
        self.ask(client_config, &Vec::from_iter(words)).await?.checked("scontrol update").map(drop)
    }

    async fn launch(&self, client_config: &Version, launch: Launch<'_>) -> Result<Launched, Fault> {
        self.srun(client_config, launch).await
    }

    async fn backlog(&self, client_config: &Version) -> Result<u64, Fault> {
        understood("sdiag", self.ask(client_config, &["sdiag"]).await?, parse::backlog)
    }

    async fn jobs(&self, client_config: &Version) -> Result<Vec<Job>, Fault> {
        self.list_jobs(client_config, &["squeue", "--noheader", "--all", parse::JOB_FORMAT]).await
    }

    async fn accounted_jobs(&self, client_config: &Version) -> Result<Vec<Job>, Fault> {
        let (states, format) = (
            "--state=running,suspended,pending",
            "--format=JobIDRaw,Partition,NodeList,State,User,End",
        );
        self.list_jobs(
            client_config,
            &["sacct", "--noheader", "--parsable2", "--allusers", "--allocations", states, format],
        )
        .await
    }

    async fn runs(&self, snapshot: &Snapshot) -> Result<bool, Fault> {
        if self.parse(snapshot).await?.is_err() {
            return Ok(false);
        }
        understood(
            "scontrol show config",
            self.on(snapshot, self.command(&["scontrol", "show", "config"])).await?,
            parse::hash_matches,
        )
    }

    async fn fetch_conf(&self, client_config: Option<&Version>) -> Result<Snapshot, Fault> {
        const READY: &str = "headwarden-is-ready";
        let port = client_config
            .and_then(|client_config| client_config.config.get("SlurmctldPort")?.split('-').next());
        let server = format!("{}:{}", self.install.hostname, port.unwrap_or("6817"));
        // scontrol fetches the files into memory as it starts, and then complains of the word,
        // or sooner of an include that it was not served, which is then read from the disk.
        let command = self
            .command(&["scontrol"])
            .env("SLURM_CONF_SERVER", server)
            .until(&[READY, "cannot stat file"]);
        let served =
            Snapshot::from_iter(self.runner.memory_files(command, &format!("{READY}\n")).await?);
        match served.main() {
            Some(_) => Ok(served),
            None => Err(Fault::unreachable("the controller did not serve its config")),
        }
    }

    async fn parse(&self, snapshot: &Snapshot) -> Result<Result<(), Captured>, Fault> {
        if let Some(reason) = plainly_wrong(&Config::new(snapshot)) {
            return Ok(Err(Captured::new(reason)));
        }
        // This loads the config and contacts nobody.
        let output =
            self.on(snapshot, self.command(&["scontrol", "show", "hostnames", "x"])).await?;
        if output.exit == Exit::Failure && output.stderr.contains("fatal:") {
            let scratch = self.install.scratch_dir.to_string_lossy();
            let words = output.stderr.split(' ').map(|word| match word.contains(&*scratch) {
                true => word.rsplit('/').next().unwrap_or(word),
                false => word,
            });
            return Ok(Err(Captured::new(words.collect::<Vec<_>>().join(" "))));
        }
        output.checked("scontrol").map(|_| Ok(()))
    }

    async fn validate(&self, snapshot: &Snapshot) -> Result<Result<(), Captured>, Fault> {
        let (config, mut verdict) = (Config::new(snapshot), self.parse(snapshot).await?);
        // Slurm has read an absolute include from the disk, where it may be what is to be mended.
        let has_absolute = config.includes().iter().any(|name| name.starts_with('/'));
        if verdict.is_err() && has_absolute && plainly_wrong(&config).is_none() {
            let flat = Snapshot::from_iter([(MAIN, flat_copy(&config))]);
            verdict = verdict.or(self.parse(&flat).await?);
        }
        if verdict.is_err() {
            return Ok(verdict);
        }
        match accounting_fault(&config, self.registered(snapshot).await.as_ref()) {
            Some(fault) => Ok(Err(Captured::new(fault))),
            None => trial::run(&*self.runner, &self.install, snapshot).await,
        }
    }

    async fn registered(&self, snapshot: &Snapshot) -> Option<Registered> {
        let config = Some(Config::new(snapshot)).filter(needs_registered)?;
        let slim = Snapshot::from_iter([(MAIN, client_copy(&config, snapshot))]);
        let words = ["sacctmgr", "--noheader", "--parsable2", "show", "qos", "format=name"];
        let text = self.on(&slim, self.command(&words)).await.ok()?.checked("sacctmgr").ok()?;
        Some(Registered { qos: text.lines().map(str::to_lowercase).collect() })
    }

    async fn reconfigure(&self) -> Result<(), Fault> {
        self.as_user(&["scontrol", "reconfigure"], Duration::from_secs(90)).await.map(drop)
    }

    async fn confirm(&self, outcome: Outcome) -> Result<(), Fault> {
        match outcome {
            Outcome::ConfLoads => {
                self.as_user(&["scontrol", "show", "hostnames", "x"], TIMEOUT).await.map(drop)
            }
            Outcome::ControllerAnswers => {
                self.as_user(&["squeue", "--noheader", "--format=%A"], TIMEOUT).await.map(drop)
            }
            Outcome::ConfIsLoaded => {
                let shown = self.as_user(&["scontrol", "show", "config"], TIMEOUT).await?;
                match parse::hash_matches(&shown) {
                    Some(true) => Ok(()),
                    _ => Err(Fault::unreachable("the controller runs another config")),
                }
            }
            Outcome::AccountingWorks => {
                // sacct works as soon as the file is right, so it alone proves nothing.
                let shown = self.as_user(&["scontrol", "show", "config"], TIMEOUT).await?;
                if !parse::loaded("", &shown).is_some_and(|loaded| loaded.uses_slurmdbd) {
                    return Err(Fault::unreachable("the controller runs without accounting"));
                }
                self.as_user(
                    &[
                        "sacct",
                        "--noheader",
                        "--allocations",
                        "--starttime=now",
                        "--format=JobIDRaw",
                    ],
                    TIMEOUT,
                )
                .await
                .map(drop)
            }
        }
    }
}
