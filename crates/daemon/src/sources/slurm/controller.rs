//! Whether the controller answers, and which version it runs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::conf::{ConfDir, Version};
use headwarden_model::host::{Service, Unit};
use headwarden_model::slurm::{Controller, Loaded, NoAnswer, NoAnswerReason, Ran};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, Fault, VersionId};
use headwarden_store::Window;
use tokio::time::Instant;

use super::silence::Stopwatch;
use crate::error::store_fault;
use crate::sources::{Poller, Sources, client_config};

/// A controller that runs something older is asked for its text instead.
const VERSIONS_TO_TRY: u32 = 8;

#[derive(Default)]
pub struct Controllers {
    /// The stamp that the controller had when the loaded version was recognised.
    recognised: Option<String>,
    /// The versions that are known not to be what it runs under this stamp.
    ruled_out: (String, BTreeSet<VersionId>),
    ran: Ran,
    silence: Stopwatch,
}

impl Poller for Controllers {
    type Value = Controller;
    const SOURCE: Source = Source::Controller;
    const NEEDS: &[Source] = &[Source::Units, Source::SlurmConf];

    fn slot(world: &mut World) -> &mut Observation<Controller> {
        &mut world.controller
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll / if self.silence.is_running() { 5 } else { 1 }
    }

    fn change_key(controller: &Controller) -> String {
        controller.answer.as_ref().map_or_else(
            |silence| format!("{:?}", silence.answer.reason),
            |loaded| loaded.stamp.clone(),
        )
    }

    fn repeats(last: &Controller, now: &Controller) -> bool {
        let runs = |it: &Controller| {
            Some((it.answer.clone().ok()?, it.ran.version()?.id, it.asked_for_conf))
        };
        runs(now).is_some_and(|now| Some(now) == runs(last))
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Controller, Fault> {
        let asked = Instant::now();
        let is_missing = matches!(sources.world().slurm_conf.fresh(), Ok(ConfDir::Missing));
        let mut answer = ask(sources, is_missing).await?;
        let mut has_reloaded = false;
        if let Ok(Loaded { stamp, .. }) = answer.clone() {
            let is_new = self.recognised.as_ref() != Some(&stamp);
            // Should the search fail, the old version must not pass for what it runs.
            self.ran = Ran::Unrecognised;
            let found = self.recognise(sources, &stamp, is_missing).await?;
            // The search can be slow, and the controller may have died or reloaded during it.
            if is_new {
                answer = ask(sources, is_missing).await?;
                has_reloaded = answer.as_ref().is_ok_and(|loaded| loaded.stamp != stamp);
            }
            if has_reloaded {
                sources.wake(Self::SOURCE);
            } else if let Some(version) = found {
                self.ran = Ran::Version(version);
            }
        }
        Ok(Controller {
            answer: self.silence.time(answer, asked),
            ran: self.ran.clone(),
            asked_for_conf: is_missing && !has_reloaded,
        })
    }
}

async fn ask(sources: &Sources, is_missing: bool) -> Result<Result<Loaded, NoAnswer>, Fault> {
    let world = sources.world();
    match client_config(&world) {
        Ok(conf) => sources.edges.slurm.controller(conf).await,
        Err(_) if is_missing => first_contact(sources, &world).await,
        Err(fault) => Err(fault),
    }
}

impl Controllers {
    pub fn new(recognised: Option<String>) -> Self {
        Self { recognised, ..Self::default() }
    }

    async fn recognise(
        &mut self,
        sources: &Sources,
        stamp: &str,
        is_missing: bool,
    ) -> Result<Option<Arc<Version>>, Fault> {
        if self.recognised.as_deref() == Some(stamp)
            && let Some(loaded) = sources.world().history.loaded
        {
            return Ok(Some(loaded));
        }
        if self.ruled_out.0 != stamp {
            self.ruled_out = (stamp.to_owned(), BTreeSet::new());
            // An edit that was loaded at once may not have been stored yet.
            sources.refresh(Source::SlurmConf).await;
        }

        let mut found = self.among_stored(sources).await?;
        if found.is_none() && is_missing {
            found = served(sources)
                .await
                .inspect_err(|fault| tracing::debug!("{}", fault.in_full()))
                .ok();
        }
        // What cannot be stored is recognised again, and the controller is seen meanwhile.
        if let Some(version) = &found
            && sources.conf_history.saw_loaded(version, stamp).await.is_ok()
        {
            self.recognised = Some(stamp.to_owned());
        }
        Ok(found)
    }

    async fn among_stored(&mut self, sources: &Sources) -> Result<Option<Arc<Version>>, Fault> {
        let history = sources.world().history;
        let recent =
            sources.store.versions(Window::newest(VERSIONS_TO_TRY)).await.map_err(store_fault)?;
        let marked = Vec::from_iter(
            [history.latest, history.loaded, history.baseline].into_iter().flatten(),
        );
        for id in marked.iter().map(|version| version.id).chain(recent.iter().map(|it| it.id)) {
            if self.ruled_out.1.contains(&id) {
                continue;
            }
            // A large one is worth sharing.
            let version = match marked.iter().find(|version| version.id == id) {
                Some(held) => Some(held.clone()),
                None => sources.store.undamaged_version(id).await.map_err(store_fault)?,
            };
            let Some(version) = version else { continue };
            if sources.edges.slurm.runs(&version.snapshot).await? {
                return Ok(Some(version));
            }
            self.ruled_out.1.insert(id);
        }
        Ok(None)
    }
}

/// The controller's own text, stored as a version once its hash has confirmed it.
async fn served(sources: &Sources) -> Result<Arc<Version>, Fault> {
    let files = sources
        .edges
        .slurm
        .fetch_conf(sources.world().usable_conf().map(|version| &**version))
        .await?;
    let snapshot = sources.edges.host.read_conf(&files).await?;
    if !sources.edges.slurm.runs(&snapshot).await? {
        return Err(Fault::unreachable("what the controller served is not what it runs"));
    }
    sources.conf_history.saw_served(snapshot).await.map_err(store_fault)
}

/// With no file and no history, only the controller itself can say how to reach it.
async fn first_contact(
    sources: &Sources,
    world: &World,
) -> Result<Result<Loaded, NoAnswer>, Fault> {
    let no_answer = |detail: String| {
        Ok(Err(NoAnswer { reason: NoAnswerReason::Other, detail: Captured::new(detail) }))
    };
    if world.unit(Service::Slurmctld).is_some_and(Unit::is_down) {
        return no_answer("its unit is not running".to_owned());
    }
    match served(sources).await {
        Ok(version) => sources.edges.slurm.controller(&version).await,
        Err(fault) => no_answer(fault.in_full()),
    }
}
