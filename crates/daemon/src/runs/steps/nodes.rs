//! The steps that work on compute nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_decide::probes::may_probe_unasked;
use headwarden_decide::runbooks::progress::why_unproven;
use headwarden_model::hyperpod::{RECOVERY_BATCH, Remedy};
use headwarden_model::node::Occasion;
use headwarden_model::run::{Route, Run, Target};
use headwarden_model::slurm::NodeUpdate;
use headwarden_model::{Fault, FaultKind, NodeName};
use headwarden_slurm_conf::hostlist::compress;
use tokio::time::{Instant, sleep, timeout};

use super::Halt;
use super::survey::{Stage, Wait, names};
use crate::runs::steps::Steps;
use crate::sources::client_config;

/// How long what comes up at the very last moment is waited out. It leaves the step time to ask.
const LAST_LOOK: Duration = Duration::from_secs(120);

/// slurmd can be up before the mounts and the NVLink fabric are.
const TRIES_AFTER_BOOT: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Each reason once, as in `n1 is left out, since ...`.
pub fn left_out(run: &Run, verdict: &str) -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    run.left_out.iter().for_each(|(node, why)| by_reason.entry(why).or_default().push(node));
    by_reason
        .iter()
        .map(|(why, nodes)| format!("{} {verdict}, since {why}", compress(nodes)))
        .collect::<Vec<_>>()
        .join("; ")
}

/// The nodes that are left, or else the `halt` that says why there are none.
fn remaining(run: &Run, halt: fn(Fault) -> Halt) -> Result<String, Halt> {
    Some(compress(run.targets().map(|target| &target.node)))
        .filter(|nodes| !nodes.is_empty())
        .ok_or_else(|| halt(Fault::failed(left_out(run, "is left out"))))
}

impl Steps {
    pub(super) async fn hold(
        &self,
        run: &mut Run,
        note: &str,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let ready = self.survey(run, Stage::Hold, Wait::Brief, waiting_for).await;
        remaining(run, Halt::Refused)?;
        self.update(&names(&ready), NodeUpdate::Drain { reason: &run.reason(note) }).await?;
        self.require_done(run, Stage::Hold, waiting_for).await?;
        Ok(format!("drained {}", remaining(run, Halt::Failed)?))
    }

    pub(super) async fn await_turn(
        &self,
        run: &mut Run,
        deadline: Instant,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        self.survey(run, Stage::HandOver, Wait::Long(deadline), waiting_for).await;
        let halt = if Instant::now() < deadline { Halt::CalledOff } else { Halt::Expired };
        let nodes = remaining(run, halt)?;
        if may_probe_unasked(&self.world.get()) {
            // It is only for the record, so whatever comes of it, the run goes on.
            let targets = run.targets().map(|target| target.node.clone()).collect();
            let _ = timeout(
                self.probes.timeout() * 2,
                self.probes.probe(targets, Occasion::BeforeRecovery),
            )
            .await;
        }
        Ok(format!("no job is on {nodes}"))
    }

    pub(super) async fn recover(
        &self,
        run: &mut Run,
        remedy: Remedy,
        route: Route,
        stage: Stage,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let (id, deadline) = (run.id, Instant::now() + LAST_LOOK);
        let ready = tokio::select! {
            biased;
            by = self.cancellations.wait_for(id) => return Err(Halt::Cancelled(by)),
            ready = self.survey(run, stage, Wait::Until(deadline), waiting_for) => ready,
        };
        remaining(run, if Instant::now() < deadline { Halt::CalledOff } else { Halt::Expired })?;
        match route {
            Route::Api => self.ask_sagemaker(run, remedy, &ready).await?,
            Route::Slurm => {
                self.update(&names(&ready), NodeUpdate::HandOver(remedy))
                    .await
                    .map_err(Halt::Unsure)?;
                self.require_done(run, Stage::HandOverAgain, waiting_for).await?;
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
        let (cloud, cluster) = self.sources.aws()?;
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
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        self.survey(run, Stage::Return(remedy), Wait::Long(deadline), waiting_for).await;
        let halt = if Instant::now() < deadline { Halt::Failed } else { Halt::Unsure };
        Ok(format!("Slurm shows a new boot time for {}", remaining(run, halt)?))
    }

    pub(super) async fn release(
        &self,
        run: &mut Run,
        waiting_for: &mut Fault,
    ) -> Result<String, Halt> {
        let ready = self.survey(run, Stage::Release, Wait::Brief, waiting_for).await;
        let proven = self.prove(run, names(&ready)).await;
        // Someone may have taken a node while it was probed.
        let mut ready = self.survey(run, Stage::Release, Wait::Brief, waiting_for).await;
        ready.retain(|target| proven.contains(&target.node));
        remaining(run, Halt::Refused)?;
        self.update(&names(&ready), NodeUpdate::Resume).await?;
        self.require_done(run, Stage::Release, waiting_for).await?;
        Ok(format!("in service and responding: {}", remaining(run, Halt::Failed)?))
    }

    /// Probes the nodes, leaves out those that are not to be resumed, and returns the others.
    async fn prove(&self, run: &mut Run, nodes: Vec<NodeName>) -> Vec<NodeName> {
        let mut tries_left = if run.handover().is_some() { TRIES_AFTER_BOOT } else { 1 };
        let mut unproven =
            BTreeMap::from_iter(nodes.iter().map(|node| (node.clone(), String::new())));
        while !unproven.is_empty() && tries_left > 0 {
            let probes =
                self.probes.probe(unproven.keys().cloned().collect(), Occasion::BeforeResume).await;
            unproven.retain(|node, why| {
                let no_result = || Some("its probe did not end".to_owned());
                let reason =
                    probes.get(node).map_or_else(no_result, |probe| why_unproven(run, probe));
                reason.map(|reason| *why = reason).is_some()
            });
            tries_left -= 1;
            if tries_left > 0 && !unproven.is_empty() {
                sleep(self.settings.get().poll.min(LONGEST_PAUSE)).await;
            }
        }
        let proven = nodes.into_iter().filter(|node| !unproven.contains_key(node)).collect();
        run.left_out.extend(unproven);
        proven
    }

    /// For the result of a run that did not succeed.
    pub fn still_drained(&self, run: &Run) -> String {
        let world = self.world.get();
        let nodes = world.nodes.last().into_iter().flatten();
        match compress(nodes.filter(|(_, node)| node.is_held_by(run.id)).map(|(name, _)| name)) {
            held if held.is_empty() => held,
            held => format!("; {held} stays drained until resume-node"),
        }
    }

    pub(super) async fn update(
        &self,
        nodes: &[NodeName],
        update: NodeUpdate<'_>,
    ) -> Result<(), Fault> {
        match nodes {
            [] => Ok(()),
            _ => {
                self.edges
                    .slurm
                    .update_nodes(client_config(&self.world.get())?, nodes, update)
                    .await
            }
        }
    }

    pub(super) async fn require_done(
        &self,
        run: &mut Run,
        stage: Stage,
        waiting_for: &mut Fault,
    ) -> Result<(), Halt> {
        match &self.survey(run, stage, Wait::Brief, waiting_for).await[..] {
            [] => Ok(()),
            unchanged => Err(Fault::failed(format!(
                "Slurm accepted the change, and does not show it for {}",
                compress(names(unchanged))
            ))
            .into()),
        }
    }
}
