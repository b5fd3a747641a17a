//! The daemon's own pollers and checks, run once on a store in memory. It changes nothing.

use std::time::Duration;

use headwarden_decide::checks::{earlier_failures, is_undecided, unknown_dates};
use headwarden_model::{Fault, SightState, Site, Source, StreamReading, VariantArray, World};
use headwarden_store::Store;
use headwarden_wire::{self as wire, Audience};
use jiff::SignedDuration;
use tokio::time::timeout;

use crate::{Config, Daemon, Edges, Result, sources};

/// Longer than one call to AWS may take, so that its fault is the one that is shown.
pub(crate) const DEADLINE: Duration = Duration::from_secs(40);

/// A daemon that is silent is reported after 15 s, and one that dies meanwhile takes another try.
const TIME_TO_DECIDE: Duration = Duration::from_secs(30);

impl Daemon {
    pub async fn check_once(mut config: Config, site: Site, edges: Edges) -> Result<wire::Status> {
        // Nobody will be here to see a hold-down end.
        config.incidents.hold_down = SignedDuration::ZERO;
        let site = Site { is_one_pass: true, ..site };
        let daemon = Self::new(config, site, Store::in_memory().await?, edges).await?;
        sources::start(&daemon).await?;

        let _ = timeout(DEADLINE, daemon.first_readings(Source::VARIANTS)).await;
        let mut world = daemon.world.subscribe();
        let _ = timeout(TIME_TO_DECIDE, world.wait_for(|world| !is_undecided(world))).await;
        daemon.world.send_modify(give_up_on_the_rest);
        daemon.review().await;
        let verdict = daemon.verdict().await;
        daemon.stop.cancel();
        Ok(verdict)
    }

    async fn verdict(&self) -> wire::Status {
        let (mut status, world) = (self.status(Audience::Trusted).await, self.world());
        status.sources.retain(|source| source.name != "store");
        let earlier = earlier_failures(&world);
        status.earlier_failures =
            earlier.iter().map(|it| wire::Earlier::new(it, Audience::Trusted)).collect();
        // The daemon's ids must not be mistaken for these.
        for (number, incident) in (1..).zip(&mut status.incidents) {
            incident.id = format!("check-{number}");
        }
        let readings = world.streams.last().into_iter().flat_map(|all| all.values());
        status.streams_read = Some(readings.filter(|it| **it != StreamReading::Missing).count());
        status.notes = notes(&world);
        status
    }
}

/// The checks go on without a source that has failed, but wait for one that is still being read.
fn give_up_on_the_rest(world: &mut World) {
    for source in Source::VARIANTS {
        let sight = world.sight_mut(*source);
        if matches!(sight.state, SightState::NotYetRead | SightState::Overdue) {
            let fault =
                Fault::unreachable(format!("there was no answer in {} s", DEADLINE.as_secs()));
            sight.state = SightState::Failed { fault, lasted: DEADLINE };
        }
    }
}

fn notes(world: &World) -> Vec<String> {
    let is_eks = world.cluster.last().is_some_and(|watch| watch.cluster.setup.is_eks);
    let slurm = match &world.site.remote {
        Some(_) if is_eks => {
            Some("EKS orchestrates this cluster, so the Slurm checks do not apply.")
        }
        Some(_) => Some("This is not the cluster's head node, so Slurm was not checked."),
        None => None,
    };
    let partial = world.lifecycle.last().is_some_and(|logs| logs.is_partial);
    let partial =
        partial.then_some("The search of the lifecycle logs stopped before it reached the oldest.");
    let groups = world.cluster.last().into_iter().flat_map(|watch| &watch.cluster.groups);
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
