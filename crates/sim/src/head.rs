//! The head node: its files, its units, and what its controller has loaded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use headwarden_slurm_conf::{ACCOUNTING, Config, MAIN, Snapshot};
use serde_json::json;
use tokio::sync::Notify;

use crate::jobs::Job;
use crate::srun::Machines;
use crate::{CLUSTER, CLUSTER_ARN, GROUP, HOSTNAME, address, instance_id, lock, node_name};

const AGENT: &str = "sagemaker-cluster-agent";
const INCLUDE: &str = "Include accounting.conf\n";

pub struct Head {
    dir: PathBuf,
    pub(crate) state: Mutex<State>,
    units_changed: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    /// Whether each installed unit is active.
    pub units: BTreeMap<String, bool>,
    pub loaded: Snapshot,
    /// Counts the controller's starts and reconfigures.
    pub loads: u32,
    pub jobs: BTreeMap<u64, Job>,
    /// The state and reason of each node that is not simply working.
    pub held: BTreeMap<String, (String, String)>,
    /// When each was given its reason.
    pub held_at: BTreeMap<String, i64>,
    /// Commands that start with one of these never return.
    pub stuck: BTreeSet<String>,
    /// Those of the words that a command has hung on.
    pub holding: BTreeSet<String>,
    /// These take effect first, and then never return.
    pub stuck_after: BTreeSet<String>,
    /// These fail, and have no effect.
    pub failing: BTreeSet<String>,
    /// How often each node has been replaced.
    pub replaced: BTreeMap<usize, usize>,
    pub booted: BTreeMap<String, i64>,
    pub reserved: BTreeSet<String>,
    pub is_disarmed: bool,
    /// The controller runs and does not answer.
    pub is_hung: bool,
    /// What a command did that a careful operator never would.
    pub harm: Vec<String>,
    /// Each node that was handed to HyperPod, as often as it was.
    pub handed_over: Vec<String>,
    pub ran: Vec<String>,
    pub nodes: usize,
    pub machines: Machines,
}

impl State {
    pub fn is_active(&self, unit: &str) -> bool {
        self.units.get(unit) == Some(&true)
    }

    pub fn running(&self) -> impl Iterator<Item = (&u64, &Job)> {
        self.jobs.iter().filter(|(_, job)| job.ending.is_none())
    }

    pub fn is_busy(&self, node: &str) -> bool {
        self.running().any(|(_, job)| job.nodes.contains(node))
    }

    /// Like the real controller, it ends the jobs whose node or partition is gone.
    pub fn load(&mut self, snapshot: Snapshot) {
        let config = Config::new(&snapshot);
        let (nodes, partitions) = (config.node_names(), config.partitions());
        let is_lost = |job: &Job| {
            !job.nodes.is_subset(&nodes) || partitions.iter().all(|p| p.name != job.partition)
        };
        let lost =
            self.jobs.extract_if(.., |_, job| is_lost(job)).filter(|(_, job)| job.ending.is_none());
        self.harm.extend(lost.map(|(id, _)| format!("job {id} was ended by a new config")));
        self.loaded = snapshot;
        self.loads += 1;
    }
}

impl Head {
    /// Lays out a healthy head in `dir`, with a job in the default partition and one in an operator's.
    pub fn new(dir: &Path, nodes: usize) -> io::Result<Self> {
        let head =
            Self { dir: dir.to_owned(), state: Mutex::default(), units_changed: Notify::new() };
        for folder in ["etc", "spool", "log", "fsx"] {
            fs::create_dir_all(dir.join(folder))?;
        }
        fs::write(dir.join("log/slurmctld.log"), "")?;
        fs::write(
            dir.join("etc").join(ACCOUNTING),
            "# ACCOUNTING\nAccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=10.1.0.4\n",
        )?;
        head.resize(nodes)?;
        head.run_agent()?;
        let ours = format!(
            "# ACCOUNTING\n{INCLUDE}\nPartitionName=debug Nodes={}\nPartitionName=dev",
            node_name(1)
        );
        head.edit_conf(|text| text.replace("PartitionName=dev", &ours))?;

        let mut state = lock(&head.state);
        let running = ["slurmctld", "slurmdbd", "munge", "mariadb", AGENT]
            .map(|unit| (unit.to_owned(), true));
        state.units = running.into_iter().chain([("slurmd".to_owned(), false)]).collect();
        state.jobs = [(1, Job::new("debug", 1)), (2, Job::new("dev", 2))].into();
        state.load(read_dir(&head.slurm_conf()));
        drop(state);
        Ok(head)
    }

    pub fn slurm_conf(&self) -> PathBuf {
        self.dir.join("etc").join(MAIN)
    }

    pub(crate) fn work_dir(&self) -> PathBuf {
        self.dir.join("fsx")
    }

    pub fn resource_config(&self) -> PathBuf {
        self.dir.join("resource_config.json")
    }

    /// The instance that a node has now.
    pub fn instance(&self, node: usize) -> String {
        instance_id(node + 0x10_0000 * lock(&self.state).replaced.get(&node).unwrap_or(&0))
    }

    /// Changes the inventory, as a scaling operation does before the agent catches up.
    pub fn resize(&self, nodes: usize) -> io::Result<()> {
        lock(&self.state).nodes = nodes;
        let instance_id = |node| self.instance(node);
        let instance = |id, address| json!({ "InstanceId": id, "CustomerIpAddress": address });
        let workers: Vec<_> =
            (1..=nodes).map(|node| instance(instance_id(node), address(node))).collect();
        let file = json!({
            "ClusterConfig": { "ClusterArn": CLUSTER_ARN, "ClusterName": CLUSTER },
            "InstanceGroups": [
                { "Name": crate::CONTROLLERS, "InstanceType": "ml.m5.2xlarge", "Instances": [instance(instance_id(0), "10.1.0.4".to_owned())] },
                { "Name": GROUP, "InstanceType": "ml.g5.12xlarge", "Instances": workers },
            ],
        });
        fs::write(self.resource_config(), file.to_string())
    }

    pub fn edit_conf(&self, edit: impl FnOnce(String) -> String) -> io::Result<()> {
        fs::write(self.slurm_conf(), edit(fs::read_to_string(self.slurm_conf())?))
    }

    /// Someone drops the accounting include and reconfigures.
    pub fn lose_accounting(&self) -> io::Result<()> {
        self.edit_conf(|text| text.replace(INCLUDE, ""))?;
        self.reconfigure();
        Ok(())
    }

    /// Starts or restarts a unit, with what that does on a HyperPod head.
    pub fn start(&self, unit: &str) -> io::Result<()> {
        match unit {
            "slurmd" if lock(&self.state).is_disarmed => {
                return Err(io::Error::other("Assertion failed on job for slurmd.service."));
            }
            "slurmd" => drop(fs::remove_file(self.slurm_conf())),
            AGENT => self.run_agent()?,
            // Its unit has a ConditionPathExists, so the start is skipped without an error.
            "slurmctld" if !self.slurm_conf().exists() => return Ok(()),
            "slurmctld" => {
                let mut state = lock(&self.state);
                state.is_hung = false;
                state.jobs.retain(|_, job| !job.is_completing());
                state.load(read_dir(&self.slurm_conf()));
            }
            _ => {}
        }
        self.set_active(unit, true);
        Ok(())
    }

    pub fn stop(&self, unit: &str) {
        self.set_active(unit, false);
    }

    fn set_active(&self, unit: &str, active: bool) {
        lock(&self.state).units.entry(unit.to_owned()).and_modify(|state| *state = active);
        self.units_changed.notify_one();
    }

    /// Stands in for systemd's signals. Never returns.
    pub async fn watch_units(&self, changed: impl Fn()) {
        loop {
            self.units_changed.notified().await;
            changed();
        }
    }

    /// Someone loads the files as they are.
    pub fn reconfigure(&self) {
        lock(&self.state).load(read_dir(&self.slurm_conf()));
    }

    pub fn is_active(&self, unit: &str) -> bool {
        lock(&self.state).is_active(unit)
    }

    /// slurmctld stops answering until it is restarted.
    pub fn freeze_controller(&self) {
        lock(&self.state).is_hung = true;
    }

    /// The jobs that were ended and the holds that were overwritten.
    pub fn harm(&self) -> Vec<String> {
        lock(&self.state).harm.clone()
    }

    /// Makes the commands that start with `words` fail, until this is called again.
    pub fn fail(&self, words: &[&str]) {
        lock(&self.state).failing = words.iter().map(|&words| words.to_owned()).collect();
    }

    /// Like [`Head::hang`], but each takes effect first.
    pub fn hang_after(&self, words: &[&str]) {
        lock(&self.state).stuck_after = words.iter().map(|&words| words.to_owned()).collect();
    }

    /// Makes the commands that start with `words` hang, until this is called again.
    pub fn hang(&self, words: &[&str]) {
        let mut state = lock(&self.state);
        state.stuck = words.iter().map(|&words| words.to_owned()).collect();
        state.holding.clear();
    }

    /// Whether a command has hung on these words of [`Head::hang`].
    pub fn is_holding(&self, words: &str) -> bool {
        lock(&self.state).holding.contains(words)
    }

    /// How many commands so far started with `words`.
    pub fn count(&self, words: &str) -> usize {
        lock(&self.state).ran.iter().filter(|line| line.starts_with(words)).count()
    }

    pub fn jobs(&self) -> Vec<u64> {
        lock(&self.state).running().map(|(id, _)| *id).collect()
    }

    /// Rewrites the node lines. With no file it starts from a template that has no operator's edit.
    fn run_agent(&self) -> io::Result<()> {
        let dir = self.dir.display();
        let template = format!(
            "# slurm.conf file generated by AWS\nClusterName={CLUSTER}\nSlurmctldHost={HOSTNAME}(10.1.0.4)\nSlurmUser=slurm\n\
             StateSaveLocation=\"{dir}/spool\"\nSlurmctldLogFile=\"{dir}/log/slurmctld.log\"\nSlurmctldParameters=enable_configless\n\n\
             PartitionName=dev Nodes=ALL Default=YES MaxTime=INFINITE State=UP\n"
        );
        let text = fs::read_to_string(self.slurm_conf()).unwrap_or(template);
        let kept = text.lines().filter(|line| !line.starts_with("NodeName=")).map(str::to_owned);
        let nodes = (1..=lock(&self.state).nodes)
            .map(|n| format!("NodeName={} NodeAddr={} CPUs=48", node_name(n), address(n)));
        fs::write(self.slurm_conf(), kept.chain(nodes).collect::<Vec<_>>().join("\n"))
    }
}

/// `main` and the files that it includes, which is all that a controller loads.
pub(crate) fn read_dir(main: &Path) -> Snapshot {
    let read = |name: &str| Some((name.to_owned(), fs::read(main.with_file_name(name)).ok()?));
    let alone = Snapshot::from_iter(read(MAIN));
    let includes = Config::new(&alone).includes().to_vec();
    includes.iter().map(String::as_str).chain([MAIN]).filter_map(read).collect()
}
