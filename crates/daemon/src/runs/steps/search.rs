//! The steps of `test-nodes`.

use std::cmp::Reverse;
use std::time::Duration;

use futures::{StreamExt, stream};
use headwarden_decide::facts::probes::failing;
use headwarden_decide::runbooks::progress::why_lost;
use headwarden_decide::runbooks::search::{FAILED_PROBE, Outcome, outcomes, usual_bandwidth};
use headwarden_model::node::{Occasion, ProbeVerdict, TESTING, Tested, hold_reason};
use headwarden_model::run::{Action, NodeTest, Run, Score, StepState};
use headwarden_model::slurm::{Access, Launch, NodeUpdate};
use headwarden_model::world::World;
use headwarden_model::{Fault, NodeName};
use headwarden_probe::{score, test_script};
use headwarden_slurm_conf::hostlist::compress;
use jiff::Timestamp;
use tokio::time::sleep;

use super::survey::{Stage, Wait, names};
use super::{Halt, Output, RETRY, Steps};
use crate::sources::client_config;

/// The node ends a test on time. This is for srun, and for a Prolog.
const MARGIN: Duration = Duration::from_secs(45);

/// A test on a node looks each second whether its srun is still there.
const TIME_TO_DIE: Duration = Duration::from_secs(3);

const MAX_LINES: usize = 12;

/// How a group did, and what it printed that a person would want to read.
type Scored = (Score, String);

impl Steps {
    pub(super) async fn borrow(
        &self,
        run: &mut Run,
        nodes: &[NodeName],
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let ready = names(&self.survey(run, Stage::Borrow, Wait::Brief, waiting_for).await);
        // With no person's name in it, so that an incident may propose what follows.
        self.update(&ready, NodeUpdate::Drain { reason: &hold_reason(run.id, None, TESTING) })
            .await?;
        self.require_done(run, Stage::Borrow, waiting_for).await?;
        // A job may have started on one just before the drain.
        let (lost, held): (Vec<_>, Vec<_>) =
            nodes.iter().cloned().partition(|it| run.left_out.contains_key(it));
        self.let_go(run, &lost).await?;
        Ok(if held.is_empty() {
            "none is free".to_owned()
        } else {
            format!("{} can be tested", compress(held))
        })
    }

    pub(super) async fn round(
        &self,
        run: &mut Run,
        test: &NodeTest,
        groups: &[Vec<NodeName>],
    ) -> Output {
        let trials = Vec::from_iter(
            groups
                .iter()
                .enumerate()
                .map(|(index, group)| async move { (index, self.trial(test, group).await) }),
        );
        let mut ended: Vec<_> =
            stream::iter(trials).buffer_unordered(NodeTest::AT_ONCE).collect().await;
        ended.sort_by_key(|(index, _)| *index);
        let mut scored = Vec::new();
        for (_, outcome) in ended {
            scored.push(outcome.unwrap_or_else(|(node, why)| {
                run.left_out.insert(node, why.to_owned());
                (Score::Unknown("a node of the test was taken away".to_owned()), String::new())
            }));
        }
        let text = describe(groups, &scored);
        Output::scored(scored.into_iter().map(|(score, _)| score).collect(), text)
    }

    /// The error is a node that is no longer the run's to load. Its test is ended at once.
    async fn trial(
        &self,
        test: &NodeTest,
        group: &[NodeName],
    ) -> Result<Scored, (NodeName, &'static str)> {
        let lost = |world: &World| {
            group.iter().find_map(|node| Some((node.clone(), why_lost(world, node)?)))
        };
        let world = self.nodes_and_jobs().await;
        let mut changes = self.world.subscribe();
        let until_lost = async {
            loop {
                if let Some(lost) = lost(&self.world.get()) {
                    return lost;
                }
                let _ = changes.changed().await;
            }
        };
        tokio::select! {
            biased;
            lost = until_lost => Err(lost),
            scored = self.launch(&world, test, group) => Ok(scored.unwrap_or_else(|fault| {
                (Score::Unknown("the test could not be started".to_owned()), fault.in_full())
            })),
        }
    }

    async fn launch(
        &self,
        world: &World,
        test: &NodeTest,
        nodes: &[NodeName],
    ) -> Result<Scored, Fault> {
        let (script, timeout) = (test_script(test), test.time_limit() + MARGIN);
        let launch = Launch {
            access: &Access::Direct,
            nodes,
            script: &script,
            parcel: &[],
            timeout,
            is_parallel: nodes.len() > 1,
        };
        let launched = self.edges.slurm.launch(client_config(world)?, launch).await?;
        let printed: Option<Vec<_>> =
            nodes.iter().map(|node| launched.printed.get(node).map(|it| &**it)).collect();
        let printed = printed.ok_or_else(|| {
            Fault::failed("slurmd did not start it").quoting(&launched.complaints)
        })?;
        Ok(score(test, &printed))
    }

    /// Waits until both can be read.
    async fn nodes_and_jobs(&self) -> World {
        loop {
            self.sources.refresh_nodes().await;
            let world = self.world.get();
            if world.nodes.fresh().is_ok() && world.jobs.fresh().is_ok() {
                return world;
            }
            sleep(RETRY * 4).await;
        }
    }

    /// A node that cannot be probed goes back too. It was in service, and "could not tell" drains nothing.
    pub(super) async fn give_back(&self, run: &Run, nodes: &[NodeName]) -> Result<Output, Halt> {
        let probes = self.probes.probe(nodes.to_vec(), Occasion::BeforeResume).await;
        let (world, outcomes) = (self.world.get(), outcomes(run));
        let mut failing = failing(&world);
        // What most of them have and no reboot mends, such as a file server that hangs, is no fault of theirs.
        let is_shared =
            |node: &&NodeName| failing.get(node).is_some_and(|fault| fault.remedy.is_none());
        let sharing = Vec::from_iter(nodes.iter().filter(is_shared));
        if sharing.len() > 1 && sharing.len() * 2 > nodes.len() {
            failing.retain(|node, _| !sharing.contains(node));
        }
        let score = |node: &NodeName| {
            let has_failed =
                probes.get(node).is_some_and(|it| it.trusted_verdict() == ProbeVerdict::Fail);
            // An earlier search may have found it bad, and this one has not cleared it.
            let stands = has_failed || outcomes.get(node) != Some(&Outcome::Sound);
            failing
                .get(node)
                .filter(|_| stands)
                .map_or(Score::Passed, |fault| Score::Failed(fault.summary.clone()))
        };
        let scores = Vec::from_iter(nodes.iter().map(score));
        let free = nodes.iter().zip(&scores).filter(|(_, score)| **score == Score::Passed);
        let free = Vec::from_iter(free.map(|(node, _)| node.clone()));
        self.let_go(run, &free).await?;

        let kept = nodes.iter().zip(&scores).filter_map(|(node, score)| match score {
            Score::Failed(why) => Some(format!("{node} is kept: {why}")),
            _ => None,
        });
        let given = (!free.is_empty()).then(|| format!("given back: {}", compress(&free)));
        let text = Vec::from_iter(given.into_iter().chain(kept)).join("\n");
        Ok(Output::scored(scores, text))
    }

    /// Resumes those of these nodes that the run itself has drained.
    async fn let_go(&self, run: &Run, nodes: &[NodeName]) -> Result<(), Fault> {
        let still_held = async || {
            let world = self.nodes_and_jobs().await;
            Vec::from_iter(
                nodes
                    .iter()
                    .filter(|it| world.node(it).is_some_and(|it| it.is_held_by(run.id)))
                    .cloned(),
            )
        };
        if nodes.is_empty() {
            return Ok(());
        }
        self.update(&still_held().await, NodeUpdate::Resume).await?;
        match compress(still_held().await) {
            held if held.is_empty() => Ok(()),
            held => Err(Fault::failed(format!(
                "Slurm accepted the change, and does not show it for {held}"
            ))),
        }
    }

    /// However a search ends, it gives back all but the bad nodes, and keeps its verdicts.
    pub async fn close_search(&self, run: &Run) {
        let last = run.plan.steps.iter().zip(&run.journal).next_back();
        if last.is_some_and(|(step, it)| {
            matches!(step.action, Action::Round { .. }) && it.state != StepState::Succeeded
        }) {
            sleep(TIME_TO_DIE).await;
        }
        let (outcomes, at) = (outcomes(run), Timestamp::now());
        let (dcgm_level, usual_bandwidth) =
            (run.plan.search().and_then(|it| it.dcgm_level()), usual_bandwidth(run));
        let tested =
            run.plan.targets.iter().filter_map(|target| match outcomes.get(&target.node)? {
                Outcome::Sound => Some((target, None)),
                // The probe's own finding stands for that, and ends when a probe passes.
                Outcome::Bad(fault) if fault.rule != FAILED_PROBE => {
                    Some((target, Some(fault.clone())))
                }
                Outcome::Bad(_) | Outcome::Unknown(_) => None,
            });
        self.probes
            .keep_tests(
                tested
                    .map(|(it, fault)| {
                        (
                            it,
                            Tested {
                                run: run.id,
                                at,
                                has_passed: fault.is_none(),
                                fault,
                                dcgm_level,
                                usual_bandwidth,
                            },
                        )
                    })
                    .collect(),
            )
            .await;

        let give_back = async {
            let world = self.nodes_and_jobs().await;
            let is_left = |node: &&NodeName| {
                world.node(node).is_some_and(|it| it.is_held_by(run.id))
                    && !matches!(outcomes.get(*node), Some(Outcome::Bad(_)))
            };
            let left = Vec::from_iter(run.plan.nodes().filter(is_left).cloned());
            // The run's result names what is still held, if this fails.
            let _ = self.give_back(run, &left).await;
        };
        let time_limit = Action::GiveBack { nodes: Vec::new() }.spec().time_limit;
        let _ = tokio::time::timeout(time_limit, give_back).await;
    }
}

/// The worst first.
fn describe(groups: &[Vec<NodeName>], scored: &[Scored]) -> String {
    let mut all =
        Vec::from_iter(groups.iter().zip(scored).filter(|(_, (score, _))| *score != Score::Passed));
    let passed = groups.len() - all.len();
    all.sort_by_key(|(_, (score, _))| match score {
        Score::Bandwidth(it) => (Reverse(false), *it),
        other => (Reverse(true), u32::from(!matches!(other, Score::Failed(_)))),
    });
    let line = |(group, (score, text)): &(&Vec<NodeName>, &Scored)| {
        let result = match score {
            Score::Bandwidth(it) => format!("{:.1} GB/s", f64::from(*it) / 1000.0),
            Score::Failed(why) | Score::Unknown(why) => why.clone(),
            Score::Passed => String::new(),
        };
        format!(
            "{}: {result}{}",
            compress(*group),
            String::from_iter(text.lines().map(|it| format!("\n  {it}")))
        )
    };
    let mut lines = Vec::from_iter(all.iter().take(MAX_LINES).map(line));
    lines.extend(
        (all.len() > MAX_LINES).then(|| format!("{} more did no worse", all.len() - MAX_LINES)),
    );
    lines.extend((passed > 0).then(|| format!("{passed} passed")));
    lines.join("\n")
}
