//! The scheduled backup. As a source it has its own clock, shows in the status, and stalls nothing else.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::{
    Care, Controls, EarlierHistory, Fault, NamedToken, Observation, POLICY, Run, RunId, RunState,
    Source, VersionId, World,
};
use headwarden_store::Window;
use headwarden_store::backup::PARTIAL;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::backup::{
    BEGUN, KEPT, backup_dir, cluster_of, fetch_first_good, label, local_copy, newest_first,
};
use crate::poll::Poller;
use crate::{Daemon, revocations, store_fault};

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
    controls: Arc<Controls>,
    tokens: Vec<NamedToken>,
    runs: Vec<(RunId, RunState)>,
    /// What people have said of the incidents that hold.
    care: Vec<Care>,
}

impl Essentials {
    fn of(daemon: &Daemon) -> Self {
        let World { history, controls, runs, incidents, .. } = daemon.world();
        let versions = [history.latest, history.loaded, history.baseline].map(|it| Some(it?.id));
        let runs = runs.iter().map(|run| (run.id, run.state)).collect();
        let care = incidents.iter().map(|it| it.care.clone()).filter(|it| *it != Care::default());
        Self { versions, controls, tokens: daemon.tokens(), runs, care: care.collect() }
    }
}

#[derive(Default)]
pub struct Backups {
    cluster: Option<String>,
    last: Option<(Instant, Essentials)>,
    /// Why the earlier history could not be taken when it was first seen.
    load_fault: Option<Fault>,
}

impl Poller for Backups {
    type Value = Option<EarlierHistory>;
    const SOURCE: Source = Source::Backup;

    fn slot(world: &mut World) -> &mut Observation<Self::Value> {
        &mut world.backup
    }

    /// Most readings only list the directory, over which a mount may have appeared.
    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.backup.every.min(daemon.config.slurm.poll)
    }

    fn repeats(last: &Self::Value, now: &Self::Value) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Self::Value, Fault> {
        daemon.first_readings(&[Source::Inventory]).await;
        let (host, world) = (&*daemon.edges.host, daemon.world());
        let is_hyperpod = !world.inventory.sight.is_off();
        let dir = backup_dir(&daemon.config, host, &world.site.root_dir, is_hyperpod).await?;
        let cluster = match &self.cluster {
            Some(cluster) => cluster.clone(),
            None => self.cluster.insert(cluster_of(host).await?).clone(),
        };
        let names = host.backups(&dir).await?;
        daemon.revoke(&revocations::among(&names)).await?;
        revocations::copy_out(host, &daemon.config.paths.state_dir, &dir, &names).await?;

        // A daemon that started with no history must not push out the backups that it failed to find.
        let mark = format!(".{}.db", database_id(daemon).await?);
        let (ours, mut earlier): (Vec<_>, Vec<_>) =
            newest_first(&names, &cluster).into_iter().partition(|name| name.contains(&mark));
        let begun: Option<Timestamp> =
            daemon.store.cursor(BEGUN).await.map_err(store_fault)?.flatten();
        let is_earlier = |name: &String| begun.is_some_and(|at| *name < name_at(&cluster, at, ""));
        earlier.retain(|name| name.ends_with(".db") && is_earlier(name));

        let unloaded = match begun {
            Some(begun) => {
                self.take_earlier(daemon, &dir, &earlier, begun, ours.is_empty()).await?
            }
            None => None,
        };

        let (every, essentials) = (daemon.config.backup.every, Essentials::of(daemon));
        let is_due = self.last.as_ref().is_none_or(|(at, then)| {
            let is_owed = ours.is_empty() || *then != essentials;
            at.elapsed() >= if is_owed { every.min(LEAST_PAUSE) } else { every }
        });
        if is_due || daemon.stopping.is_cancelled() {
            back_up(daemon, &dir, cluster, &mark, &ours).await?;
            self.last = Some((Instant::now(), essentials));
        }
        Ok(unloaded)
    }
}

impl Backups {
    /// Loads the history from before the database was `begun` when it first comes into sight, or says why not.
    async fn take_earlier(
        &mut self,
        daemon: &Daemon,
        dir: &Path,
        earlier: &[&String],
        begun: Timestamp,
        is_first_sight: bool,
    ) -> Result<Option<EarlierHistory>, Fault> {
        let Some(newest) = earlier.first() else { return Ok(None) };
        let loss = loss_by_loading(daemon, begun).await?;
        if loss.is_none() && is_first_sight && self.load_fault.is_none() {
            self.load_fault = load(daemon, dir, earlier, begun).await.err();
        }
        let why_not_loaded = match (loss, &self.load_fault) {
            (Some(loss), _) => format!("loading that now would lose {loss}"),
            (None, Some(fault)) => fault.message.clone(),
            (None, None) => "has begun a new one".to_owned(),
        };
        Ok(Some(EarlierHistory { file: dir.join(newest), why_not_loaded }))
    }
}

fn name_at(cluster: &str, time: Timestamp, mark: &str) -> String {
    format!("{cluster}.{}{mark}", time.strftime("%Y%m%dT%H%M%S%3fZ"))
}

async fn back_up(
    daemon: &Daemon,
    dir: &Path,
    cluster: String,
    mark: &str,
    ours: &[&String],
) -> Result<(), Fault> {
    let state_dir = &daemon.config.paths.state_dir;
    remove_abandoned(state_dir);
    let label = label(cluster, state_dir)?;
    let local = local_copy(state_dir, &label).await?;
    let (whole, partial): (Vec<_>, Vec<_>) =
        ours.iter().copied().cloned().partition(|name| name.ends_with(".db"));
    let outdated: Vec<_> = whole.into_iter().skip(KEPT - 1).chain(partial).collect();
    let name = name_at(&label.cluster, label.made_at, mark);
    daemon.edges.host.store_backup(dir, &name, &local, &outdated).await
}

/// What a database that was `begun` empty has gained, and would not gain again by itself.
async fn loss_by_loading(daemon: &Daemon, begun: Timestamp) -> Result<Option<&'static str>, Fault> {
    let world = daemon.world();
    if world.now.duration_since(begun) > YOUNG {
        return Ok(Some("more than a day of history"));
    }
    let runs = daemon.store.runs(Window::newest(1000)).await.map_err(store_fault)?;
    // An incident proposes its run again.
    let is_lost = |run: &Run| run.has_begun() || run.requested_by != POLICY;
    let losses = [
        (daemon.is_running_a_run() || runs.iter().any(is_lost), "a newer run"),
        (!world.controls.maintenance.is_empty(), "a maintenance"),
        (world.controls.breaker.tripped_at.is_some(), "the tripped breaker"),
        (!daemon.tokens().is_empty(), "a newer token"),
    ];
    Ok(losses.into_iter().find_map(|(applies, loss)| applies.then_some(loss)))
}

/// Stages the earlier history, which has the service start anew. It returns only if it does not.
async fn load(
    daemon: &Daemon,
    dir: &Path,
    names: &[&String],
    begun: Timestamp,
) -> Result<(), Fault> {
    let fetched = fetch_first_good(&daemon.config, &*daemon.edges.host, dir, names).await?;
    let locks = (daemon.desk.lock().await, daemon.controls.lock().await);
    // The copying took time.
    let (Some(fetched), None) = (fetched, loss_by_loading(daemon, begun).await?) else {
        return Ok(());
    };
    fetched.stage()?;
    // Whatever was accepted from now until the new start would be lost.
    std::mem::forget(locks);
    std::future::pending().await
}

/// It is in the copies too, so the daemon that adopts one goes on with the same series.
async fn database_id(daemon: &Daemon) -> Result<String, Fault> {
    const KEY: &str = "database-id";
    if let Some(id) = daemon.store.cursor(KEY).await.map_err(store_fault)? {
        return Ok(id);
    }
    let id = format!(
        "{:08x}",
        getrandom::u32().map_err(|error| Fault::unreachable(format!("no randomness: {error}")))?
    );
    let mut transaction = daemon.store.begin().await.map_err(store_fault)?;
    transaction.set_cursor(KEY, &id).await.map_err(store_fault)?;
    transaction.commit().await.map_err(store_fault).map(|()| id)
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
