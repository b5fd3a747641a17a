use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headwarden_daemon::{Caller, Config, Daemon, Edges, Handover, Result};
use headwarden_host::{Layout, LocalHost, default_unit_names};
use headwarden_model::RunId;
use headwarden_model::hyperpod::Cloud;
use headwarden_model::run::{Request, Run, RunState, Runbook};
use headwarden_model::world::Site;
use headwarden_sim::{HOSTNAME, Head};
use headwarden_slurm::{Install, SlurmClient};
use headwarden_store::{OpenError, Store, Window};
use headwarden_wire::{Approval, Audience, Incident, RunRequest, Status};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use tokio::runtime::Runtime;

pub struct Rig {
    pub head: Arc<Head>,
    pub config: Config,
    pub cloud: Option<Arc<dyn Cloud>>,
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
        Self::configured(3, "")
    }

    pub fn configured(nodes: usize, toml: &str) -> Self {
        let mut rig = Self::unstarted(nodes, toml);
        rig.start();
        until("every source", || rig.status().nodes);
        rig
    }

    /// protect-head is off unless `toml` names it, since its run would come before every test's own.
    pub fn unstarted(nodes: usize, toml: &str) -> Self {
        let dir = tempfile::tempdir().expect("a directory");
        let head = Arc::new(Head::new(dir.path(), nodes).expect("the head's files"));
        let off =
            if toml.contains("protect-head") { "" } else { "runbooks.protect-head.mode = 'off'" };
        let mut config = Config::parse(&format!("{off}\n{toml}")).expect("the configuration");
        config.slurm.poll = Duration::from_millis(200);
        (config.jobs.poll, config.aws.poll) = (config.slurm.poll, config.slurm.poll);
        config.paths.state_dir = dir.path().join("state");
        config.paths.rules_dir = dir.path().join("rules.d");
        config.paths.runbooks_dir = dir.path().join("runbooks.d");
        config.paths.probes_dir = dir.path().join("probes.d");
        Self { head, config, cloud: None, running: None, dir }
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir.path().join("state")
    }

    pub fn start(&mut self) {
        self.start_after(Handover::default(), false);
    }

    /// Stops it cleanly and starts the next, which on a full disk cannot open the database.
    pub fn hand_over(&mut self, is_disk_full: bool) {
        let handover = self.call(async |daemon| daemon.stop().await);
        self.crash();
        self.start_after(handover, is_disk_full);
    }

    pub fn start_after(&mut self, handover: Handover, is_disk_full: bool) {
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
            host: Arc::new(
                LocalHost::new(layout, head.clone()).gauged_by(headwarden_sim::roomy_disk),
            ),
            slurm: Arc::new(SlurmClient::new(install, head.clone())),
            cloud: self.cloud.clone(),
            outputs: Arc::new(headwarden_jobs::InProcess),
        };
        let site = Site {
            hostname: HOSTNAME.into(),
            slurm_conf: head.slurm_conf(),
            root_dir: dir.into(),
            state_dir: dir.into(),
            simulated: true,
            ..Site::default()
        };
        let runtime = Runtime::new().expect("a runtime");
        let daemon = runtime.block_on(async {
            let store = match is_disk_full {
                true => Store::stand_in(&OpenError::InUse(dir.into())).await.expect("a stand-in"),
                false => self.open_store().await,
            };
            Daemon::start(self.config.clone(), site, store, edges, handover).await
        });
        self.running = Some((daemon.expect("the daemon"), runtime));
    }

    /// Drops every task where it stands, with no chance to tidy up.
    pub fn crash(&mut self) {
        self.running = None;
    }

    pub fn restart(&mut self) {
        self.crash();
        self.start();
    }

    /// Changes the database behind the daemon's back.
    pub fn sql(&self, statements: &str) {
        let options = SqliteConnectOptions::new().filename(self.state_dir().join("headwarden.db"));
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        runtime.block_on(async {
            let mut connection = options.connect().await.expect("the database");
            sqlx::raw_sql(AssertSqlSafe(statements))
                .execute(&mut connection)
                .await
                .expect(statements);
            connection.close().await.expect("a clean close");
        });
    }

    pub fn add_runbook(&self, name: &str, text: &str) {
        let dir = &self.config.paths.runbooks_dir;
        std::fs::create_dir_all(dir).expect("the directory");
        std::fs::write(dir.join(format!("{name}.toml")), text).expect("the file");
    }

    pub fn ask(&self, caller: &Caller, request: impl Into<Request>) -> Result<Run> {
        let Request { runbook, params } = request.into();
        self.call(async |daemon| {
            daemon
                .runs
                .request(runbook, RunRequest { params, ..RunRequest::default() }, caller, None)
                .await
        })
    }

    /// As an operator.
    #[track_caller]
    pub fn run(&self, request: impl Into<Request>) -> Run {
        self.ask(&Caller::person("operator"), request).expect("a run")
    }

    /// Waits for a run's end, while the simulator plays HyperPod.
    #[track_caller]
    pub fn finish(&self, id: RunId) -> Run {
        until(&format!("the end of {id}"), || {
            self.head.recover_nodes().expect("the inventory");
            self.runs().into_iter().find(|run| run.id == id && run.state.is_final())
        })
    }

    /// Waits until a run's present step says this.
    #[track_caller]
    pub fn until_it_says(&self, id: RunId, words: &str) {
        let says = |run: &Run| {
            run.journal
                .last()
                .and_then(|step| step.output.as_ref())
                .is_some_and(|it| it.reveal().contains(words))
        };
        until(words, || self.runs().into_iter().find(|run| run.id == id && says(run)));
    }

    /// The open ones, without the hazard that every head starts with.
    pub fn incidents(&self) -> Vec<Incident> {
        self.status()
            .incidents
            .into_iter()
            .filter(|it| it.rule != "unit-deletes-slurm-conf")
            .collect()
    }

    #[track_caller]
    pub fn incident(&self, rule: &str) -> Incident {
        until(rule, || self.status().incidents.into_iter().find(|it| it.rule == rule))
    }

    pub async fn open_store(&self) -> Store {
        Store::open(&self.state_dir()).await.expect("the store")
    }

    pub fn call<T>(&self, call: impl AsyncFnOnce(&Arc<Daemon>) -> T) -> T {
        let (daemon, runtime) = self.running.as_ref().expect("a running daemon");
        runtime.block_on(call(daemon))
    }

    pub fn status(&self) -> Status {
        self.call(async |daemon| daemon.queries.status(Audience::Trusted).await)
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        self.call(async |daemon| daemon.store().runs(Window::newest(1000)).await)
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
        self.call(async |daemon| daemon.runs.approve(id, Approval::default(), "operator").await)
    }

    /// Holds the next command that starts with `words`, and returns once `trigger` has led to it.
    pub fn hold_at(&self, words: &str, trigger: impl FnOnce()) {
        self.head.hang(&[words]);
        trigger();
        until(words, || self.head.is_holding(words).then_some(()));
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

pub fn on(runbook: Runbook, nodes: &[usize]) -> Request {
    runbook
        .on(&nodes.iter().map(|node| headwarden_sim::node_name(*node).into()).collect::<Vec<_>>())
}
