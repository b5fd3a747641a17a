//! Waits for a run's nodes. [`progress`] says where each stands.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_decide::runbooks::progress::{self, Standing};
use headwarden_model::hyperpod::Remedy;
use headwarden_model::run::{Action, Run, Target};
use headwarden_model::slurm::Start;
use headwarden_model::world::World;
use headwarden_model::{Captured, Fault, NodeName};
use tokio::time::{Instant, sleep, sleep_until};

use super::RETRY;
use crate::runs::steps::Steps;
use crate::sources::client_config;

/// In a long wait, a node that is absent or odd once is not lost.
const STRIKES: usize = 3;

/// A node that has just been resumed is silent for a moment.
const WORTH_SHOWING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Hold,
    HandOver,
    HandOverAgain,
    Return(Remedy),
    Release,
    Borrow,
}

/// How a step waits for its nodes.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    /// It looks again at once, until the step's time is up.
    Brief,
    /// The same, and leaves out those that are not ready by then.
    Until(Instant),
    /// It lives on the daemon's own polls, and leaves out those that are not ready by then.
    Long(Instant),
}

pub(super) fn names(targets: &[Target]) -> Vec<NodeName> {
    targets.iter().map(|target| target.node.clone()).collect()
}

impl Steps {
    /// Looks until no node is waited for, leaves out those that are lost, and returns those that are ready.
    pub(super) async fn survey(
        &self,
        run: &mut Run,
        stage: Stage,
        wait: Wait,
        waiting_for: &mut Fault,
    ) -> Vec<Target> {
        let started = Instant::now();
        let mut strikes = BTreeMap::<NodeName, usize>::new();
        self.sources.refresh_nodes().await;
        loop {
            let is_late = matches!(wait, Wait::Until(at) | Wait::Long(at) if Instant::now() >= at);
            let (mut ready, mut awaited) = (Vec::new(), None);
            for (target, standing) in self.standings(&self.world.get(), run, stage).await {
                let seen = strikes.remove(&target.node).unwrap_or(0) + 1;
                match standing {
                    Standing::Done => {}
                    Standing::Ready => ready.push(target),
                    Standing::Waiting(what) if is_late => {
                        run.left_out.insert(target.node, format!("time ran out ({what})"));
                    }
                    Standing::Waiting(what) => awaited = Some(what),
                    Standing::Lost(why)
                        if !matches!(wait, Wait::Long(_)) || is_late || seen >= STRIKES =>
                    {
                        run.left_out.insert(target.node, why.to_owned());
                    }
                    Standing::Lost(why) => {
                        awaited = Some(format!("{}: {why}", target.node));
                        strikes.insert(target.node, seen);
                    }
                }
            }
            let Some(what) = awaited else { return ready };
            if matches!(wait, Wait::Long(_)) || started.elapsed() > WORTH_SHOWING {
                self.show_wait(run, &what).await;
            }
            *waiting_for = Fault::failed(what);
            match wait {
                Wait::Long(deadline) => {
                    let next_poll = Instant::now() + self.settings.get().poll;
                    sleep_until(next_poll.min(deadline)).await;
                }
                Wait::Brief | Wait::Until(_) => {
                    sleep(RETRY * 2).await;
                    self.sources.refresh_nodes().await;
                }
            }
        }
    }

    /// Only for people to read, so a store that is full need not end the wait.
    pub(super) async fn show_wait(&self, run: &mut Run, what: &str) {
        let output = Some(Captured::new(what));
        if let Some(record) = run.journal.last_mut().filter(|record| record.output != output) {
            record.output = output;
            let _ = self.journal.save(run).await;
        }
    }

    async fn standings(&self, world: &World, run: &Run, stage: Stage) -> Vec<(Target, Standing)> {
        let step = run.plan.steps.iter().zip(&run.journal).next_back();
        let is_at_hand = |target: &&Target| match step.map(|(step, _)| &step.action) {
            Some(Action::Borrow { nodes }) => nodes.contains(&target.node),
            _ => true,
        };
        let targets: Vec<_> = run.targets().filter(is_at_hand).cloned().collect();
        let (is_blind, mut booted) = (world.nodes.fresh().is_err(), BTreeMap::new());
        if let (Stage::Return(_), Ok(conf), Ok(nodes)) =
            (stage, client_config(world), world.nodes.fresh())
        {
            let mut back = names(&targets);
            back.retain(|name| nodes.get(name).is_some_and(|node| !node.belongs_to_hyperpod()));
            if !back.is_empty() {
                match self.edges.slurm.start_times(conf, Start::Boot, &back).await {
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
            Stage::Borrow => progress::to_borrow(world, run, target),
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
