//! The running daemon: sources fill a [`World`], reviews turn it into incidents, and the desk
//! turns incidents and requests into runs for the executor.

mod actions;
mod alerts;
mod announce;
mod backup;
mod cancellation;
mod care;
mod conf_check;
mod config;
mod controls;
mod courier;
mod desk;
mod executor;
mod handover;
mod history;
mod job_views;
mod jobs;
mod journal;
mod node_events;
mod nodes;
mod one_pass;
mod policy;
mod poll;
mod recorder;
mod report;
mod review;
mod revocations;
mod sources;
mod suspects;
mod tokens;
mod upkeep;
mod views;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use headwarden_decide::health::is_blind;
use headwarden_decide::ledger::Ledger;
use headwarden_decide::notices::Told;
use headwarden_diagnose::Rules;
use headwarden_model::{
    Cloud, Fault, Host, Incident, IncidentId, NamedToken, Outputs, Port, RELAPSE_WINDOW, RunId,
    RunbookName, Site, Slurm, Source, VariantArray, World,
};
use headwarden_store::backup::INCOMING;
use headwarden_store::{Store, corrupt_files};
use jiff::Timestamp;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use backup::{adopt_backup, create_backup, stage_backup};
pub use config::Config;
pub use desk::Caller;
pub use handover::Handover;

/// How long a stop waits for a run. One that takes longer is resumed by the next start.
const STOP_GRACE: Duration = Duration::from_secs(10);

/// With both graces, it fits in the unit's TimeoutStopSec.
const LAST_BACKUP: Duration = Duration::from_secs(8);

/// Why the daemon did not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    /// The world is no longer as the caller saw it.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] headwarden_store::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// The outside world.
pub struct Edges {
    pub host: Arc<dyn Host>,
    pub slurm: Arc<dyn Slurm>,
    /// `None` if AWS is never to be called.
    pub cloud: Option<Arc<dyn Cloud>>,
    pub outputs: Arc<dyn Outputs>,
}

pub struct Daemon {
    config: Config,
    store: Store,
    edges: Edges,
    world: watch::Sender<World>,
    rules: watch::Sender<Arc<Rules>>,
    board: watch::Sender<Board>,
    clocks: BTreeMap<Source, poll::Clock>,
    ledger: Mutex<Ledger>,
    /// Held from reading the runs to storing a decision about them. Taken before `ledger`.
    desk: Mutex<()>,
    /// Held from reading the controls or the tokens to storing new ones. Taken after `ledger`.
    controls: Mutex<()>,
    /// Taken after `controls`.
    told: Mutex<Told>,
    threads: OnceLock<handover::Threads>,
    /// Held from reading the suspects to storing new ones.
    suspecting: Mutex<()>,
    /// Taken last.
    unstored: Mutex<recorder::Unstored>,
    post: courier::Post,
    /// Held while a report is made, which reads much of the store.
    reporting: Mutex<()>,
    /// Room for the alerts that are being served, in bytes.
    alerting: Semaphore,
    tokens: watch::Sender<Vec<NamedToken>>,
    /// The running runs that someone has cancelled.
    called_off: watch::Sender<BTreeMap<RunId, cancellation::Cancellation>>,
    runs: TaskTracker,
    /// Runs that only wait break off at this, and the rest at `stop`.
    stopping: CancellationToken,
    stop: CancellationToken,
}

/// What the last review concluded. It is in memory, so the status outlives a broken database.
#[derive(Clone, Debug)]
struct Board {
    open: Arc<[Arc<Incident>]>,
    /// What keeps users from working, and has no open incident to say so.
    impediments: Arc<[String]>,
    held_back: BTreeMap<IncidentId, (RunbookName, String)>,
    store_fault: Option<Fault>,
    /// Why the end of a run is not stored yet.
    journal_fault: Option<Fault>,
    reviewed: Instant,
}

impl Daemon {
    /// Picks up where the last daemon on this store left off, and starts watching.
    pub async fn start(
        config: Config,
        site: Site,
        store: Store,
        edges: Edges,
        handover: Handover,
    ) -> Result<Arc<Self>> {
        backup::take_over(&store).await?;
        let daemon = Self::new(config, site, store, edges).await?;
        daemon.drop_revoked_tokens()?;
        daemon.note_beginning().await?;
        daemon.inherit(handover).await?;
        sources::start(&daemon).await?;
        daemon.resume_runs().await?;
        daemon.spawn(daemon.clone().keep_reviewing());
        daemon.spawn(daemon.clone().keep_applying_policy());
        daemon.spawn(daemon.clone().keep_pruning());
        daemon.spawn(daemon.clone().mind_corrupt_files());
        daemon.spawn(daemon.clone().mind_secrets());
        daemon.start_notifying();
        Ok(daemon)
    }

    async fn new(config: Config, site: Site, store: Store, edges: Edges) -> Result<Arc<Self>> {
        let recent = store.recent_incidents(Timestamp::now() - RELAPSE_WINDOW).await?;
        let ledger =
            Ledger::new(recent, store.last_incident_id().await?, config.incidents.hold_down);
        let set_aside = (!site.is_one_pass).then(|| corrupt_files(&config.paths.state_dir));
        let world = World {
            site: Arc::new(site),
            corrupt_databases: set_aside.unwrap_or_default().into(),
            history: store.history().await?,
            policy: config.policy().into(),
            controls: store.controls().await?.into(),
            runs: journal::remembered(&store).await?,
            incidents: ledger.holding(),
            suspects: store.cursor(suspects::CURSOR).await?.unwrap_or_default(),
            ..World::default()
        };
        let board = Board {
            open: ledger.open().into(),
            impediments: Arc::default(),
            held_back: BTreeMap::new(),
            store_fault: None,
            journal_fault: None,
            reviewed: Instant::now(),
        };
        Ok(Arc::new(Self {
            controls: Mutex::default(),
            told: Mutex::new(store.cursor(announce::CURSOR).await?.unwrap_or_default()),
            threads: OnceLock::new(),
            post: courier::Post::new(edges.cloud.clone()),
            tokens: watch::Sender::new(store.tokens().await?),
            called_off: watch::Sender::default(),
            reporting: Mutex::default(),
            alerting: Semaphore::new(alerts::MAX_BYTES),
            stopping: CancellationToken::new(),
            config,
            store,
            edges,
            world: watch::Sender::new(world),
            rules: watch::Sender::new(Arc::new(Rules::built_in())),
            board: watch::Sender::new(board),
            clocks: Source::VARIANTS
                .iter()
                .map(|source| (*source, poll::Clock::default()))
                .collect(),
            ledger: Mutex::new(ledger),
            suspecting: Mutex::default(),
            unstored: Mutex::default(),
            desk: Mutex::default(),
            runs: TaskTracker::new(),
            stop: CancellationToken::new(),
        }))
    }

    /// Starts no more runs, lets a short one finish, and closes the store.
    pub async fn stop(&self) -> Handover {
        self.runs.close();
        self.stopping.cancel();
        if tokio::time::timeout(STOP_GRACE, self.runs.wait()).await.is_err() {
            tracing::warn!("stopping in the middle of a run; the next start will look at it");
        }
        // Patching stops the daemon and then wipes the disk. A database that is about to be replaced gets no last copy.
        if !self.config.paths.state_dir.join(INCOMING).exists() {
            let _ = tokio::time::timeout(LAST_BACKUP, self.refresh(Source::Backup)).await;
        }
        let deadline = Instant::now() + STOP_GRACE;
        let handover = tokio::time::timeout_at(deadline, self.hand_over()).await;
        self.stop.cancel();
        let _ = tokio::time::timeout_at(deadline, self.store.close()).await;
        handover.unwrap_or_default()
    }

    /// The API says how its port stands.
    pub fn note_port(&self, port: Port) {
        let port = Some(port);
        self.world.send_if_modified(|world| std::mem::replace(&mut world.port, port) != world.port);
    }

    /// Whether it is still doing its job, for systemd's watchdog and `/healthz`.
    pub fn is_alive(&self) -> bool {
        !self.stop.is_cancelled()
            && self.board.borrow().reviewed.elapsed() < Duration::from_secs(60)
    }

    /// Completes if a part of the daemon has crashed, after which only a restart helps.
    pub async fn crashed(&self) {
        self.stop.cancelled().await;
    }

    /// Whether Slurm could fail without its being seen and recorded.
    pub fn is_blind(&self) -> bool {
        !self.is_alive() || self.board.borrow().store_fault.is_some() || is_blind(&self.world())
    }

    /// A copy, so that the board is not borrowed across an await.
    fn open_incidents(&self) -> Arc<[Arc<Incident>]> {
        self.board.borrow().open.clone()
    }

    pub fn is_running_a_run(&self) -> bool {
        !self.runs.is_empty()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    fn world(&self) -> World {
        World { now: Timestamp::now(), ..self.world.borrow().clone() }
    }

    fn rules(&self) -> Arc<Rules> {
        self.rules.borrow().clone()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.supervised(task));
    }

    /// A task that panics stops the daemon, rather than leave its last reading looking fresh.
    fn supervised<F: Future<Output = ()>>(&self, task: F) -> impl Future<Output = ()> + use<F> {
        let stop = self.stop.clone();
        async move {
            let on_panic = stop.clone().drop_guard();
            stop.run_until_cancelled(task).await;
            on_panic.disarm();
        }
    }
}

fn store_fault(error: impl std::borrow::Borrow<headwarden_store::Error>) -> Fault {
    Fault::unreachable(error.borrow().to_string())
}

/// The field of a request that holds a length of time.
fn parse_length(text: &str) -> Result<jiff::SignedDuration> {
    headwarden_model::parse_span(text, headwarden_model::MONTH)
        .map_err(|why| Error::Invalid(format!("for: {why}")))
}
