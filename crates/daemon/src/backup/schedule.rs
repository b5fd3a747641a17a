//! The scheduled backup. As a source it has its own clock, shows in the status, and stalls nothing else.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::incident::Care;
use headwarden_model::run::{Controls as ControlState, POLICY, Run, RunState};
use headwarden_model::world::{EarlierHistory, Observation, Source, World};
use headwarden_model::{Fault, NamedToken, RunId, VersionId};
use headwarden_store::Window;
use headwarden_store::backup::PARTIAL;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::BEGUN;
use super::files::{BackupFiles, KEPT, cluster_of, label, local_copy, newest_first};
use crate::controls::Controls;
use crate::error::store_fault;
use crate::runs::Runs;
use crate::shared::{Live, Shared};
use crate::sources::{Poller, Sources};
use crate::tokens::{Tokens, revocations};

/// A change is backed up at once, and a stream of them no more often than this.
const LEAST_PAUSE: Duration = Duration::from_secs(60);

/// Older than any copy that is still being made.
const ABANDONED: Duration = Duration::from_secs(3600);

/// A database that is older has a history of its own, which only a person may give up.
const YOUNG: SignedDuration = SignedDuration::from_hours(24);

/// What is worth a backup as soon as it changes.
#[derive(PartialEq)]
struct Essentials {
    versions: [Option<VersionId>; 3],
    controls: Arc<ControlState>,
    tokens: Vec<NamedToken>,
    runs: Vec<(RunId, RunState)>,
    /// What people have said of the incidents that hold.
    care: Vec<Care>,
}

pub struct Settings {
    pub state_dir: PathBuf,
    pub dir: Option<PathBuf>,
    pub every: Duration,
    /// How often the directory is listed.
    pub poll: Duration,
}

pub struct Schedule {
    settings: Live<Settings>,
    shared: Shared,
    controls: Arc<Controls>,
    tokens: Arc<Tokens>,
    runs: Arc<Runs>,
    cluster: Option<String>,
    last: Option<(Instant, Essentials)>,
    /// Why the earlier history could not be taken when it was first seen.
    load_fault: Option<Fault>,
}

impl Poller for Schedule {
    type Value = Option<EarlierHistory>;
    const SOURCE: Source = Source::Backup;
    const NEEDS: &[Source] = &[Source::SlurmConf, Source::Controller];

    fn slot(world: &mut World) -> &mut Observation<Self::Value> {
        &mut world.backup
    }

    /// Most readings only list the directory, over which a mount may have appeared.
    fn interval(&self, _: &Sources) -> Duration {
        let settings = self.settings.get();
        settings.every.min(settings.poll)
    }

    fn repeats(last: &Self::Value, now: &Self::Value) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Self::Value, Fault> {
        sources.first_readings(&[Source::Inventory]).await;
        let (settings, world) = (self.settings.get(), self.shared.world.get());
        let host = &*self.shared.edges.host;
        let is_hyperpod = !world.inventory.status.is_off();
        let dir = self.files(&settings).directory(&world.site.root_dir, is_hyperpod).await?;
        let cluster = match &self.cluster {
            Some(cluster) => cluster.clone(),
            None => self.cluster.insert(cluster_of(host).await?).clone(),
        };
        let names = host.backups(&dir).await?;
        self.tokens.void(&revocations::among(&names)).await?;
        revocations::copy_out(host, &settings.state_dir, &dir, &names).await?;

        // A daemon that started with no history must not push out the backups that it failed to find.
        let mark = format!(".{}.db", self.database_id().await?);
        let (ours, mut earlier): (Vec<_>, Vec<_>) =
            newest_first(&names, &cluster).into_iter().partition(|name| name.contains(&mark));
        let begun: Option<Timestamp> =
            self.shared.store.cursor(BEGUN).await.map_err(store_fault)?.flatten();
        let is_earlier = |name: &String| begun.is_some_and(|at| *name < name_at(&cluster, at, ""));
        earlier.retain(|name| name.ends_with(".db") && is_earlier(name));

        let unloaded = match begun {
            Some(begun) => self.take_earlier(&dir, &earlier, begun, ours.is_empty()).await?,
            None => None,
        };

        let (every, essentials) = (settings.every, self.essentials());
        let is_due = self.last.as_ref().is_none_or(|(at, then)| {
            let is_owed = ours.is_empty() || *then != essentials;
            at.elapsed() >= if is_owed { every.min(LEAST_PAUSE) } else { every }
        });
        if is_due || self.shared.tasks.stopping.is_cancelled() {
            self.back_up(&dir, cluster, &mark, &ours).await?;
            self.last = Some((Instant::now(), essentials));
        }
        Ok(unloaded)
    }
}

impl Schedule {
    pub fn new(
        shared: &Shared,
        settings: Live<Settings>,
        controls: Arc<Controls>,
        tokens: Arc<Tokens>,
        runs: Arc<Runs>,
    ) -> Self {
        let shared = shared.clone();
        Self {
            settings,
            shared,
            controls,
            tokens,
            runs,
            cluster: None,
            last: None,
            load_fault: None,
        }
    }

    /// Loads the history from before the database was `begun` when it first comes into sight, or says why not.
    async fn take_earlier(
        &mut self,
        dir: &Path,
        earlier: &[&String],
        begun: Timestamp,
        is_first_sight: bool,
    ) -> Result<Option<EarlierHistory>, Fault> {
        let Some(newest) = earlier.first() else { return Ok(None) };
        let loss = self.loss_by_loading(begun).await?;
        if loss.is_none() && is_first_sight && self.load_fault.is_none() {
            self.load_fault = self.load(dir, earlier, begun).await.err();
        }
        let why_not_loaded = match (loss, &self.load_fault) {
            (Some(loss), _) => format!("loading that now would lose {loss}"),
            (None, Some(fault)) => fault.message.clone(),
            (None, None) => "has begun a new one".to_owned(),
        };
        Ok(Some(EarlierHistory { file: dir.join(newest), why_not_loaded }))
    }

    fn essentials(&self) -> Essentials {
        let World { history, controls, runs, incidents, .. } = self.shared.world.get();
        let versions = [history.latest, history.loaded, history.baseline].map(|it| Some(it?.id));
        let runs = runs.iter().map(|run| (run.id, run.state)).collect();
        let care = incidents.iter().map(|it| it.care.clone()).filter(|it| *it != Care::default());
        Essentials { versions, controls, tokens: self.tokens.all(), runs, care: care.collect() }
    }

    fn files<'a>(&'a self, settings: &'a Settings) -> BackupFiles<'a> {
        BackupFiles {
            state_dir: &settings.state_dir,
            dir: settings.dir.as_deref(),
            host: &*self.shared.edges.host,
        }
    }

    async fn back_up(
        &self,
        dir: &Path,
        cluster: String,
        mark: &str,
        ours: &[&String],
    ) -> Result<(), Fault> {
        let state_dir = &self.settings.get().state_dir;
        remove_abandoned(state_dir);
        let label = label(cluster, state_dir)?;
        let local = local_copy(state_dir, &label).await?;
        let (whole, partial): (Vec<_>, Vec<_>) =
            ours.iter().copied().cloned().partition(|name| name.ends_with(".db"));
        let outdated: Vec<_> = whole.into_iter().skip(KEPT - 1).chain(partial).collect();
        let name = name_at(&label.cluster, label.made_at, mark);
        self.shared.edges.host.store_backup(dir, &name, &local, &outdated).await
    }

    /// What a database that was `begun` empty has gained, and would not gain again by itself.
    async fn loss_by_loading(&self, begun: Timestamp) -> Result<Option<&'static str>, Fault> {
        let world = self.shared.world.get();
        if world.now.duration_since(begun) > YOUNG {
            return Ok(Some("more than a day of history"));
        }
        let runs = self.shared.store.runs(Window::newest(1000)).await.map_err(store_fault)?;
        // An incident proposes its run again.
        let is_lost = |run: &Run| run.has_begun() || run.requested_by != POLICY;
        let losses = [
            (self.runs.is_any_running() || runs.iter().any(is_lost), "a newer run"),
            (!world.controls.maintenance.is_empty(), "a maintenance"),
            (world.controls.breaker.tripped_at.is_some(), "the tripped breaker"),
            (!self.tokens.all().is_empty(), "a newer token"),
        ];
        Ok(losses.into_iter().find_map(|(applies, loss)| applies.then_some(loss)))
    }

    /// Stages the earlier history, which has the service start anew. It returns only if it does not.
    async fn load(&self, dir: &Path, names: &[&String], begun: Timestamp) -> Result<(), Fault> {
        let fetched = self.files(&self.settings.get()).fetch_first_good(dir, names).await?;
        let locks =
            (self.runs.freeze().await, self.controls.freeze().await, self.tokens.freeze().await);
        // The copying took time.
        let (Some(fetched), None) = (fetched, self.loss_by_loading(begun).await?) else {
            return Ok(());
        };
        fetched.stage()?;
        // Whatever was accepted from now until the new start would be lost.
        std::mem::forget(locks);
        std::future::pending().await
    }

    /// It is in the copies too, so the daemon that adopts one goes on with the same series.
    async fn database_id(&self) -> Result<String, Fault> {
        const KEY: &str = "database-id";
        if let Some(id) = self.shared.store.cursor(KEY).await.map_err(store_fault)? {
            return Ok(id);
        }
        let id = format!(
            "{:08x}",
            getrandom::u32()
                .map_err(|error| Fault::unreachable(format!("no randomness: {error}")))?
        );
        let mut transaction = self.shared.store.begin().await.map_err(store_fault)?;
        transaction.set_cursor(KEY, &id).await.map_err(store_fault)?;
        transaction.commit().await.map_err(store_fault).map(|()| id)
    }
}

fn name_at(cluster: &str, time: Timestamp, mark: &str) -> String {
    format!("{cluster}.{}{mark}", time.strftime("%Y%m%dT%H%M%S%3fZ"))
}

/// What a process that was killed while it copied has left.
fn remove_abandoned(state_dir: &Path) {
    for entry in state_dir.read_dir().into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(PARTIAL) && age > Some(ABANDONED) {
            let _ = std::fs::remove_file(entry.path())
                .or_else(|_| std::fs::remove_dir_all(entry.path()));
        }
    }
}
