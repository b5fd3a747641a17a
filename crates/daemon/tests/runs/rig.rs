use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headwarden_daemon::{Config, Daemon, Edges, Result};
use headwarden_host::{Layout, LocalHost, default_unit_names};
use headwarden_model::*;
use headwarden_sim::{HOSTNAME, Head};
use headwarden_slurm::{Install, SlurmClient};
use headwarden_store::{Store, Window};
use headwarden_wire::{Approval, Audience, Status};
use tokio::runtime::Runtime;

pub struct Rig {
    pub head: Arc<Head>,
    pub config: Config,
    running: Option<(Arc<Daemon>, Runtime)>,
    dir: tempfile::TempDir,
}

#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Rig {
    /// A daemon that has seen the cluster healthy.
    pub fn new() -> Self {
        let mut rig = Self::unstarted();
        rig.start();
        until("every source", || rig.status().nodes);
        rig
    }

    pub fn unstarted() -> Self {
        let dir = tempfile::tempdir().expect("a directory");
        let head = Arc::new(Head::new(dir.path(), 3).expect("the head's files"));
        let mut config = Config::default();
        config.slurm.poll = Duration::from_millis(200);
        config.jobs.poll = config.slurm.poll;
        config.paths.rules_dir = dir.path().join("rules.d");
        Self { head, config, running: None, dir }
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir.path().join("state")
    }

    pub fn start(&mut self) {
        let (head, dir) = (&self.head, self.dir.path());
        let layout = Layout {
            resource_config: head.resource_config(),
            slurm_conf: head.slurm_conf(),
            units: default_unit_names(),
        };
        let install = Install {
            prefix: None,
            slurm_conf: head.slurm_conf(),
            hostname: HOSTNAME.into(),
            scratch_dir: dir.into(),
        };
        let edges = Edges {
            host: Arc::new(LocalHost::new(layout, head.clone())),
            slurm: Arc::new(SlurmClient::new(install, head.clone())),
            cloud: None,
            outputs: Arc::new(headwarden_jobs::InProcess),
        };
        let site = Site {
            hostname: HOSTNAME.into(),
            slurm_conf: head.slurm_conf(),
            root_dir: dir.into(),
            state_dir: dir.into(),
            simulated: true,
            jobs: self.config.jobs.limits(),
            ..Site::default()
        };
        let runtime = Runtime::new().expect("a runtime");
        let daemon = runtime.block_on(async {
            Daemon::start(self.config.clone(), site, self.open_store().await, edges).await
        });
        self.running = Some((daemon.expect("the daemon"), runtime));
    }

    /// Drops every task where it stands, with no chance to tidy up.
    pub fn crash(&mut self) {
        self.running = None;
    }

    pub async fn open_store(&self) -> Store {
        Store::open(&self.state_dir()).await.expect("the store")
    }

    pub fn call<T>(&self, call: impl AsyncFnOnce(&Arc<Daemon>) -> T) -> T {
        let (daemon, runtime) = self.running.as_ref().expect("a running daemon");
        runtime.block_on(call(daemon))
    }

    pub fn status(&self) -> Status {
        self.call(async |daemon| daemon.status(Audience::Trusted).await)
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        self.call(async |daemon| daemon.store().runs(Window::newest(100)).await)
            .expect("the runs")
            .into_iter()
            .rev()
            .collect()
    }

    #[track_caller]
    pub fn until_run(&self, id: RunId, state: RunState) -> Run {
        until(&format!("{id} to be {state}"), || {
            self.runs().into_iter().find(|run| run.id == id && run.state == state)
        })
    }

    /// The waiting run that has a step with these words.
    #[track_caller]
    pub fn waiting(&self, step: &str) -> RunId {
        let is_it = |run: &Run| {
            run.state == RunState::WaitingApproval
                && run.plan.steps.iter().any(|each| each.title.contains(step))
        };
        until("a waiting run", || self.runs().into_iter().find(is_it)).id
    }

    pub fn approve(&self, id: RunId) -> Result<Run> {
        self.call(async |daemon| daemon.approve(id, Approval::default(), "operator").await)
    }

    /// Holds the next command that starts with `words`, and returns once `trigger` has led to it.
    pub fn hold_at(&self, words: &str, trigger: impl FnOnce()) {
        let before = self.head.count(words);
        self.head.hang(&[words]);
        trigger();
        until(words, || (self.head.count(words) > before).then_some(()));
    }

    /// Lets the daemon go round several times.
    pub fn let_it_poll(&self) {
        let before = self.head.count("sinfo");
        until("more polls", || (self.head.count("sinfo") > before + 5).then_some(()));
    }

    pub fn conf(&self) -> Option<String> {
        std::fs::read_to_string(self.head.slurm_conf()).ok()
    }
}
