//! The loop that every source runs in: its own clock, backoff, and being woken early.

use std::sync::Arc;
use std::time::Duration;

use headwarden_model::{
    Event, Fault, FaultKind, Observation, SightState, Site, Source, SubjectKind, VariantArray,
    World,
};
use headwarden_store::Batch;
use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::{Daemon, store_fault};

/// Longer than any one command or call may take.
const OVERDUE: Duration = Duration::from_secs(45);

/// A failing source waits up to this many intervals.
const MAX_BACKOFF: u32 = 8;

/// Keeps a storm of hints from becoming a storm of commands.
const LEAST_PAUSE: Duration = Duration::from_millis(20);

pub(crate) trait Poller: Send + 'static {
    type Value: Send + Sync;
    const SOURCE: Source;

    fn slot(world: &mut World) -> &mut Observation<Self::Value>;

    /// The wait before the next reading.
    fn interval(&self, daemon: &Daemon) -> Duration;

    fn poll(&mut self, daemon: &Daemon) -> impl Future<Output = Result<Self::Value, Fault>> + Send;

    /// The part of a reading that the sources after this one depend on.
    fn gist(_: &Self::Value) -> String {
        String::new()
    }

    /// Whether a reading says nothing that the last one did not, and so needs no review.
    fn repeats(_last: &Self::Value, _: &Self::Value) -> bool {
        false
    }

    /// What the last poll left for later ones to record, if anything.
    fn lag(&self) -> Option<String> {
        None
    }
}

/// The sources that one reads. It waits for their first reading, and is woken when their gist changes.
fn needs(source: Source) -> &'static [Source] {
    use Source::*;
    match source {
        Units => &[Rules],
        Inventory | Rules | Runbooks | UnitFiles | SlurmConf | SharedDisks => &[],
        AccountingQueue => &[Controller, Slurmdbd],
        Backup => &[SlurmConf, Controller],
        Controller => &[Units, SlurmConf],
        Slurmdbd | Disks | StateDir => &[Units, SlurmConf, Controller],
        Nodes => &[Rules, Units, SlurmConf, Controller],
        NodeDetails => &[Nodes, ControllerLog],
        ControllerLog => &[Rules, Units, SlurmConf, Controller, Nodes],
        Jobs => &[Controller, Slurmdbd],
        JobHistory => &[Rules, Controller, Slurmdbd],
        JobOutput => &[JobHistory],
        Sagemaker => &[Inventory, Rules],
        SagemakerNodes | ClusterEvents | LifecycleLogs => &[Inventory, Sagemaker],
        // It shares a quota with the lifecycle logs, which others wait for.
        HealthLogs => &[Inventory, Controller, SagemakerNodes, LifecycleLogs],
        ControllerStreams => &[Inventory, Rules, HealthLogs],
        LifecycleStreams | Offerings => &[Sagemaker, SagemakerNodes, ClusterEvents, LifecycleLogs],
    }
}

fn why_off(source: Source, site: &Site) -> Option<&'static str> {
    match source {
        Source::ControllerStreams if site.is_one_pass => Some("only the daemon uses it"),
        _ if source.is_aws() || source == Source::Rules => None,
        Source::Runbooks | Source::Backup if site.is_one_pass => Some("only the daemon uses it"),
        _ if site.remote.is_some() => Some("this is not the cluster's head node"),
        Source::JobHistory | Source::JobOutput if site.is_one_pass => {
            Some("only the daemon follows jobs; see \"headwarden job\"")
        }
        _ => None,
    }
}

#[derive(Default)]
pub(crate) struct Clock {
    wake: Notify,
    /// Counts up as each reading starts and again as it is published, so it is odd during one.
    beats: watch::Sender<u64>,
}

impl Daemon {
    /// Has a source read at once.
    pub fn wake(&self, source: Source) {
        self.clocks[&source].wake.notify_one();
    }

    /// Waits for a reading that starts after this call. One that hangs is marked overdue by then.
    pub(crate) async fn refresh(&self, source: Source) {
        let mut beats = self.clocks[&source].beats.subscribe();
        let wanted = beats.borrow().next_multiple_of(2) + 2;
        self.wake(source);
        let _ = timeout(OVERDUE, beats.wait_for(|beats| *beats >= wanted)).await;
    }

    /// Reads everything on the head node again, each source after those that it needs.
    pub(crate) async fn refresh_head(&self) {
        use Source::*;
        self.refresh_in_turn(&[
            &[Inventory, Units, SlurmConf],
            &[Controller],
            &[Slurmdbd, Nodes, ControllerLog, Disks, StateDir],
            &[Jobs],
        ])
        .await;
    }

    /// The jobs come last, since a node that is seen drained can have got no job after that.
    pub(crate) async fn refresh_nodes(&self) {
        use Source::*;
        self.refresh_in_turn(&[&[Inventory, Units, Controller], &[Nodes], &[Jobs]]).await;
    }

    async fn refresh_in_turn(&self, stages: &[&[Source]]) {
        for stage in stages {
            futures::future::join_all(stage.iter().map(|source| self.refresh(*source))).await;
        }
    }

    /// Waits until each source has been read once, or has failed to be.
    pub async fn first_readings(&self, sources: &[Source]) {
        let is_read = |world: &World, source: &Source| {
            !matches!(world.sight(*source).state, SightState::NotYetRead)
        };
        let _ = self
            .world
            .subscribe()
            .wait_for(|world| sources.iter().all(|source| is_read(world, source)))
            .await;
    }

    pub(crate) async fn start_polling<P: Poller>(self: &Arc<Self>, poller: P) -> crate::Result<()> {
        if let Some(why) = why_off(P::SOURCE, &self.world().site) {
            self.world.send_modify(|world| P::slot(world).fail(Fault::off(why), Duration::ZERO));
            return Ok(());
        }
        let has_worked = self.store.cursor(&worked_key(P::SOURCE)).await?.unwrap_or(false);
        self.world.send_modify(|world| P::slot(world).sight.has_worked = has_worked);
        self.spawn(self.clone().keep_polling(poller));
        Ok(())
    }

    async fn keep_polling<P: Poller>(self: Arc<Self>, mut poller: P) {
        self.first_readings(needs(P::SOURCE)).await;
        let clock = &self.clocks[&P::SOURCE];
        let (mut gist, mut failing_since, mut backoff) = (None, None, 1);
        loop {
            // This reading answers every hint so far.
            let _ = timeout(Duration::ZERO, clock.wake.notified()).await;
            clock.beats.send_modify(|beats| *beats += 1);
            let started = Instant::now();
            let reading = self.read(&mut poller).await;

            let new_gist = reading.as_ref().ok().map(P::gist);
            (failing_since, backoff) = match reading {
                Ok(_) => (None, 1),
                Err(_) => (failing_since.or(Some(started)), (backoff * 2).min(MAX_BACKOFF)),
            };
            let event = self.publish::<P>(
                reading,
                poller.lag(),
                failing_since.map(|since| since.elapsed()).unwrap_or_default(),
            );
            clock.beats.send_modify(|beats| *beats += 1);
            if std::mem::replace(&mut gist, new_gist) != gist {
                let after =
                    Source::VARIANTS.iter().filter(|source| needs(**source).contains(&P::SOURCE));
                after.for_each(|source| self.wake(*source));
            }
            // The status shows the same, so a store that is full loses little here.
            let _ = self.record(event.as_slice()).await;

            if P::SOURCE.is_aws() && self.world.borrow().site.is_one_pass {
                return;
            }
            sleep(LEAST_PAUSE).await;
            let _ = timeout(poller.interval(&self) * backoff, clock.wake.notified()).await;
        }
    }

    async fn read<P: Poller>(&self, poller: &mut P) -> Result<P::Value, Fault> {
        let mut reading = std::pin::pin!(poller.poll(self));
        let value = match timeout(OVERDUE, &mut reading).await {
            Ok(value) => value,
            Err(_) => {
                self.world.send_modify(|world| P::slot(world).sight.state = SightState::Overdue);
                reading.await
            }
        }?;
        // Remembered, so that access which is lost while we are stopped is still noticed.
        if P::SOURCE.is_aws() && !self.world.borrow().sight(P::SOURCE).has_worked {
            let worked = Batch::default().with_cursor(worked_key(P::SOURCE), &true);
            self.keep(worked.map_err(store_fault)?).await.map_err(store_fault)?;
        }
        Ok(value)
    }

    /// Returns an event if the source has just gone blind, or just recovered.
    fn publish<P: Poller>(
        &self,
        reading: Result<P::Value, Fault>,
        lag: Option<String>,
        failing_for: Duration,
    ) -> Option<Event> {
        let (source, now) = (P::SOURCE, Timestamp::now());
        let trouble = |fault: &Fault| (fault.kind != FaultKind::Off).then_some(fault.kind);
        let before = self.world.borrow().sight(source).fault().and_then(trouble);
        let event =
            |summary| Event::new(now, "headwarden", SubjectKind::Source.called(source), summary);
        let event = match &reading {
            Ok(_) if before.is_some() => {
                tracing::info!("{source} can be read again");
                Some(event(format!("{source} can be read again")))
            }
            Err(fault) if trouble(fault).is_some() && trouble(fault) != before => {
                tracing::warn!("{source}: {}", fault.in_full().replace(char::is_control, " "));
                Some(event(format!("{source}: {fault}")).quoting(fault.detail.clone()))
            }
            _ => None,
        };
        self.world.send_if_modified(|world| {
            let slot = P::slot(world);
            match reading {
                Ok(value) => {
                    let is_news = !slot.fresh().is_ok_and(|last| P::repeats(last, &value));
                    *slot = Observation::of(value);
                    slot.sight.read_at = Some(now);
                    if let Some(lag) = lag {
                        slot.sight.state = SightState::Behind(format!("it is behind: {lag}"));
                    }
                    is_news
                }
                Err(fault) => {
                    slot.fail(fault, failing_for);
                    true
                }
            }
        });
        event
    }
}

fn worked_key(source: Source) -> String {
    format!("{source}.has-worked")
}
