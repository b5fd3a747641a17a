//! The daemon's own pollers and checks, run once on a store in memory. It changes nothing.

use std::time::Duration;

use headwarden_decide::checks::{earlier_failures, is_undecided, unknown_dates};
use headwarden_model::hyperpod::StreamReading;
use headwarden_model::world::{ReadState, Site, Source, World};
use headwarden_model::{Fault, VariantArray};
use headwarden_store::Store;
use headwarden_wire::{self as wire, Audience};
use jiff::SignedDuration;
use tokio::time::timeout;

use super::{Daemon, Handover};
use crate::config::Config;
use crate::error::Result;
use crate::shared::Edges;

/// Longer than one call to AWS may take, so that its fault is the one that is shown.
pub(super) const DEADLINE: Duration = Duration::from_secs(40);

/// A daemon that is silent is reported after 15 s, and one that dies meanwhile takes another try.
const TIME_TO_DECIDE: Duration = Duration::from_secs(30);

impl Daemon {
    pub async fn check_once(mut config: Config, site: Site, edges: Edges) -> Result<wire::Status> {
        // Nobody will be here to see a hold-down end.
        config.incidents.hold_down = SignedDuration::ZERO;
        let site = Site { is_one_pass: true, ..site };
        let daemon =
            Self::assemble(config, site, Store::in_memory().await?, edges, Handover::default())
                .await?;
        daemon.sources.start().await?;

        let no_backup = Fault::off("only the daemon uses it");
        daemon.shared.world.update(|world| world.backup.fail(no_backup, Duration::ZERO));
        let _ = timeout(DEADLINE, daemon.sources.first_readings(Source::VARIANTS)).await;
        let mut world = daemon.shared.world.subscribe();
        let _ = timeout(TIME_TO_DECIDE, world.wait_for(|world| !is_undecided(world))).await;
        daemon.shared.world.update(give_up_on_the_rest);
        daemon.incidents.review().await;
        let verdict = daemon.verdict().await;
        daemon.shared.tasks.stopped.cancel();
        Ok(verdict)
    }

    async fn verdict(&self) -> wire::Status {
        let (mut status, world) =
            (self.queries.status(Audience::Trusted).await, self.shared.world.get());
        status.sources.retain(|source| source.name != "store");
        let earlier = earlier_failures(&world);
        status.earlier_failures =
            earlier.iter().map(|it| wire::Earlier::new(it, Audience::Trusted)).collect();
        // The daemon's ids must not be mistaken for these.
        for (number, incident) in (1..).zip(&mut status.incidents) {
            incident.id = format!("check-{number}");
        }
        let readings = world.lifecycle_streams.last().into_iter().flat_map(|all| all.values());
        status.streams_read = Some(readings.filter(|it| **it != StreamReading::Missing).count());
        status.notes = notes(&world);
        status
    }
}

/// The checks go on without a source that has failed, but wait for one that is still being read.
fn give_up_on_the_rest(world: &mut World) {
    for source in Source::VARIANTS {
        let status = world.status_mut(*source);
        if matches!(status.state, ReadState::NotYetRead | ReadState::Overdue) {
            let fault =
                Fault::unreachable(format!("there was no answer in {} s", DEADLINE.as_secs()));
            status.state = ReadState::Failed { fault, lasted: DEADLINE };
        }
    }
}

fn notes(world: &World) -> Vec<String> {
    let is_eks = world.sagemaker.last().is_some_and(|watch| watch.cluster.setup.is_eks);
    let slurm = match &world.site.remote {
        Some(_) if is_eks => {
            Some("EKS orchestrates this cluster, so the Slurm checks do not apply.")
        }
        Some(_) => Some("This is not the cluster's head node, so Slurm was not checked."),
        None => None,
    };
    let partial = world.lifecycle_logs.last().is_some_and(|logs| logs.is_partial);
    let partial =
        partial.then_some("The search of the lifecycle logs stopped before it reached the oldest.");
    let groups = world.sagemaker.last().into_iter().flat_map(|watch| &watch.cluster.groups);
    let patching = groups.filter_map(|it| {
        Some(format!(
            "The last patching of {} ended as {}.",
            it.name,
            it.setup.failed_patching.as_ref()?
        ))
    });
    patching
        .chain(unknown_dates(world))
        .chain(slurm.into_iter().chain(partial).map(str::to_owned))
        .collect()
}
