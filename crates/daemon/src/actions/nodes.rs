//! The steps that work on compute nodes. [`progress`] says where each node stands.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_decide::progress::{self, Standing};
use headwarden_model::{
    Captured, Fault, FaultKind, NodeName, NodeUpdate, RECOVERY_BATCH, Remedy, Route, Run, Target,
    World,
};
use headwarden_slurm_conf::hostlist::compress;
use tokio::time::{Instant, sleep};

use super::{Halt, RETRY};
use crate::Daemon;
use crate::sources::via;

/// In a long wait, a node that is absent or odd once is not lost.
const STRIKES: usize = 3;

/// A node that has just been resumed is silent for a moment.
const WORTH_SHOWING: Duration = Duration::from_secs(5);

/// How long what comes up at the very last moment is waited out. It leaves the step time to ask.
const LAST_LOOK: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Hold,
    HandOver,
    HandOverAgain,
    Return(Remedy),
    Release,
}

/// How a step waits for its nodes.
#[derive(Clone, Copy)]
enum Wait {
    /// It looks again at once, until the step's time is up.
    Brief,
    /// The same, and leaves out those that are not ready by then.
    Until(Instant),
    /// It lives on the daemon's own polls, and leaves out those that are not ready by then.
    Long(Instant),
}

/// Each reason once, with its nodes.
pub(crate) fn left_out(run: &Run) -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    run.left_out.iter().for_each(|(node, why)| by_reason.entry(why).or_default().push(node));
    by_reason
        .iter()
        .map(|(why, nodes)| format!("{} is left out, since {why}", compress(nodes)))
        .collect::<Vec<_>>()
        .join("; ")
}

/// The nodes that are left, or else the `halt` that says why there are none.
fn remaining(run: &Run, halt: fn(Fault) -> Halt) -> Result<String, Halt> {
    Some(compress(run.targets().map(|target| &target.node)))
        .filter(|nodes| !nodes.is_empty())
        .ok_or_else(|| halt(Fault::unreachable(left_out(run))))
}

fn names(targets: &[Target]) -> Vec<NodeName> {
    targets.iter().map(|target| target.node.clone()).collect()
}

impl Daemon {
    pub(super) async fn hold(
        &self,
        run: &mut Run,
        note: &str,
        obstacle: &mut Fault,
    ) -> Result<String, Halt> {
        let ready = self.survey(run, Stage::Hold, Wait::Brief, obstacle).await;
        remaining(run, Halt::Refused)?;
        self.update(&ready, NodeUpdate::Drain { reason: &run.reason(note) }).await?;
        self.require_done(run, Stage::Hold, obstacle).await?;
        Ok(format!("drained {}", remaining(run, Halt::Failed)?))
    }

    pub(super) async fn await_turn(
        &self,
        run: &mut Run,
        deadline: Instant,
        obstacle: &mut Fault,
    ) -> Result<String, Halt> {
        self.survey(run, Stage::HandOver, Wait::Long(deadline), obstacle).await;
        let halt = if Instant::now() < deadline { Halt::CalledOff } else { Halt::Expired };
        Ok(format!("no job is on {}", remaining(run, halt)?))
    }

    pub(super) async fn recover(
        &self,
        run: &mut Run,
        remedy: Remedy,
        route: Route,
        resumed: bool,
        obstacle: &mut Fault,
    ) -> Result<String, Halt> {
        if resumed && route == Route::Api {
            return Err(Halt::Unsure(Fault::unreachable(
                "the daemon stopped while asking SageMaker, which may have accepted",
            )));
        }
        let (stage, deadline) = (
            if resumed { Stage::HandOverAgain } else { Stage::HandOver },
            Instant::now() + LAST_LOOK,
        );
        let id = run.id;
        let ready = tokio::select! {
            biased;
            halt = self.cancellation(id) => return Err(halt),
            ready = self.survey(run, stage, Wait::Until(deadline), obstacle) => ready,
        };
        remaining(run, if Instant::now() < deadline { Halt::CalledOff } else { Halt::Expired })?;
        match route {
            Route::Api => self.ask_sagemaker(run, remedy, &ready).await?,
            Route::Slurm => {
                self.update(&ready, NodeUpdate::HandOver(remedy)).await.map_err(Halt::Unsure)?;
                self.require_done(run, Stage::HandOverAgain, obstacle).await?;
            }
        }
        Ok(format!("HyperPod has been asked to {remedy} {}", remaining(run, Halt::Failed)?))
    }

    async fn ask_sagemaker(
        &self,
        run: &mut Run,
        remedy: Remedy,
        targets: &[Target],
    ) -> Result<(), Halt> {
        let (cloud, cluster) = self.aws()?;
        for (index, batch) in targets.chunks(RECOVERY_BATCH).enumerate() {
            let instances: Vec<_> =
                batch.iter().filter_map(|target| target.instance.clone()).collect();
            let refusals = cloud.recover(&cluster, remedy, &instances).await.map_err(|fault| {
                match fault.kind {
                    FaultKind::Denied if index == 0 => Halt::Failed(fault),
                    _ => Halt::Unsure(fault),
                }
            })?;
            run.left_out.extend(batch.iter().filter_map(|target| {
                Some((
                    target.node.clone(),
                    format!("SageMaker answered {}", refusals.get(target.instance.as_ref()?)?),
                ))
            }));
        }
        Ok(())
    }

    pub(super) async fn await_return(
        &self,
        run: &mut Run,
        remedy: Remedy,
        deadline: Instant,
        obstacle: &mut Fault,
    ) -> Result<String, Halt> {
        self.survey(run, Stage::Return(remedy), Wait::Long(deadline), obstacle).await;
        let halt = if Instant::now() < deadline { Halt::Failed } else { Halt::Unsure };
        Ok(format!("Slurm shows a new boot time for {}", remaining(run, halt)?))
    }

    pub(super) async fn release(
        &self,
        run: &mut Run,
        obstacle: &mut Fault,
    ) -> Result<String, Halt> {
        let ready = self.survey(run, Stage::Release, Wait::Brief, obstacle).await;
        remaining(run, Halt::Refused)?;
        self.update(&ready, NodeUpdate::Resume).await?;
        self.require_done(run, Stage::Release, obstacle).await?;
        Ok(format!("in service and responding: {}", remaining(run, Halt::Failed)?))
    }

    /// For the result of a run that did not succeed.
    pub(crate) fn still_drained(&self, run: &Run) -> String {
        let world = self.world();
        let nodes = world.nodes.last().into_iter().flatten();
        match compress(nodes.filter(|(_, node)| node.is_held_by(run)).map(|(name, _)| name)) {
            held if held.is_empty() => held,
            held => format!("; {held} stays drained until resume-node"),
        }
    }

    async fn update(&self, targets: &[Target], update: NodeUpdate<'_>) -> Result<(), Fault> {
        match targets {
            [] => Ok(()),
            _ => self.edges.slurm.update_nodes(via(&self.world())?, &names(targets), update).await,
        }
    }

    async fn require_done(
        &self,
        run: &mut Run,
        stage: Stage,
        obstacle: &mut Fault,
    ) -> Result<(), Halt> {
        match &self.survey(run, stage, Wait::Brief, obstacle).await[..] {
            [] => Ok(()),
            unchanged => Err(Fault::unreachable(format!(
                "Slurm accepted the change, and does not show it for {}",
                compress(names(unchanged))
            ))
            .into()),
        }
    }

    /// Looks until no node is waited for, leaves out those that are lost, and returns those that are ready.
    async fn survey(
        &self,
        run: &mut Run,
        stage: Stage,
        wait: Wait,
        obstacle: &mut Fault,
    ) -> Vec<Target> {
        let started = Instant::now();
        let mut strikes = BTreeMap::<NodeName, usize>::new();
        self.refresh_nodes().await;
        loop {
            let is_late = matches!(wait, Wait::Until(at) | Wait::Long(at) if Instant::now() >= at);
            let (mut ready, mut waiting_for) = (Vec::new(), None);
            for (target, standing) in self.standings(&self.world(), run, stage).await {
                let seen = strikes.remove(&target.node).unwrap_or(0) + 1;
                match standing {
                    Standing::Done => {}
                    Standing::Ready => ready.push(target),
                    Standing::Waiting(what) if is_late => {
                        drop(run.left_out.insert(target.node, format!("time ran out ({what})")))
                    }
                    Standing::Waiting(what) => waiting_for = Some(what),
                    Standing::Lost(why)
                        if !matches!(wait, Wait::Long(_)) || is_late || seen >= STRIKES =>
                    {
                        drop(run.left_out.insert(target.node, why.to_owned()))
                    }
                    Standing::Lost(why) => {
                        waiting_for = Some(format!("{}: {why}", target.node));
                        strikes.insert(target.node, seen);
                    }
                }
            }
            let Some(what) = waiting_for else { return ready };
            if matches!(wait, Wait::Long(_)) || started.elapsed() > WORTH_SHOWING {
                self.show_wait(run, &what).await;
            }
            *obstacle = Fault::unreachable(what);
            match wait {
                Wait::Long(at) => {
                    sleep(self.config.slurm.poll.min(at.saturating_duration_since(Instant::now())))
                        .await
                }
                Wait::Brief | Wait::Until(_) => {
                    sleep(RETRY * 2).await;
                    self.refresh_nodes().await;
                }
            }
        }
    }

    /// Only for people to read, so a store that is full need not end the wait.
    async fn show_wait(&self, run: &mut Run, what: &str) {
        let output = Some(Captured::new(what));
        if let Some(record) = run.journal.last_mut().filter(|record| record.output != output) {
            record.output = output;
            let _ = self.save(run).await;
        }
    }

    async fn standings(&self, world: &World, run: &Run, stage: Stage) -> Vec<(Target, Standing)> {
        let targets: Vec<_> = run.targets().cloned().collect();
        let (is_blind, mut booted) = (world.nodes.fresh().is_err(), BTreeMap::new());
        if let (Stage::Return(_), Ok(via), Ok(nodes)) = (stage, via(world), world.nodes.fresh()) {
            let mut back = names(&targets);
            back.retain(|name| nodes.get(name).is_some_and(|node| !node.belongs_to_hyperpod()));
            if !back.is_empty() {
                match self.edges.slurm.boot_times(via, &back).await {
                    Ok(times) => booted = times,
                    Err(fault) => {
                        return targets
                            .into_iter()
                            .map(|target| (target, Standing::Waiting(fault.message.clone())))
                            .collect();
                    }
                }
            }
        }
        let hands_over = matches!(stage, Stage::HandOver | Stage::HandOverAgain);
        let guard = hands_over.then(|| progress::obstacle(world, run)).flatten();
        let judge = |target: &Target| match stage {
            _ if is_blind => Standing::Waiting("Slurm's nodes cannot be read".to_owned()),
            Stage::Hold => progress::to_hold(world, run, target),
            Stage::HandOver => progress::to_hand_over(world, run, target),
            Stage::HandOverAgain => progress::to_hand_over_again(world, run, target),
            Stage::Return(remedy) => {
                progress::to_return(world, run, target, remedy, booted.get(&target.node).copied())
            }
            Stage::Release => progress::to_release(world, run, target),
        };
        let standing = |target: Target| match (judge(&target), &guard) {
            (Standing::Ready, Some(guard)) => {
                (target, Standing::Waiting(format!("guard {}: {}", guard.name, guard.detail)))
            }
            (standing, _) => (target, standing),
        };
        targets.into_iter().map(standing).collect()
    }
}
