//! Looks up what shows whether a node's fault has been mended. On a sound cluster it asks nothing.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use headwarden_decide::reasons::{Meaning, PROLOG_FAILED, meaning};
use headwarden_model::{Fault, NodeDetails, Observation, Source, Start, World};

use super::{no_controller, via};
use crate::Daemon;
use crate::poll::Poller;

pub struct Details;

impl Poller for Details {
    type Value = NodeDetails;
    const SOURCE: Source = Source::NodeDetails;

    fn slot(world: &mut World) -> &mut Observation<NodeDetails> {
        &mut world.node_details
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    fn repeats(last: &NodeDetails, now: &NodeDetails) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<NodeDetails, Fault> {
        let world = daemon.world();
        let after_prolog = world.nodes.last().into_iter().flatten().filter(|(_, node)| {
            matches!(meaning(node), Some(Meaning::Known(kind)) if kind.rule == PROLOG_FAILED.rule)
        });
        let after_prolog: Vec<_> = after_prolog.map(|(name, _)| name).collect();
        let errors = world.controller_log.last().into_iter().flat_map(|log| log.errors.values());
        let in_errors =
            errors.flat_map(|error| error.nodes.keys()).filter(|it| world.node(it).is_some());
        let wanted: BTreeSet<_> = in_errors.chain(after_prolog.iter().copied()).cloned().collect();
        if wanted.is_empty() {
            return Ok(NodeDetails::default());
        }

        world.answering().map_err(|_| no_controller())?;
        let (conf, wanted) = (via(&world)?, Vec::from_iter(wanted));
        let slurmd_started = daemon.edges.slurm.start_times(conf, Start::Slurmd, &wanted).await?;
        let mut scripts_changed = None;
        let scripts = ["Prolog", "Epilog"].into_iter().filter_map(|key| conf.config.get(key));
        for script in scripts.filter(|_| !after_prolog.is_empty()) {
            // The head need not have the script at all.
            let changed = daemon.edges.host.changed_at(Path::new(script)).await;
            scripts_changed = scripts_changed.max(changed.ok());
        }
        Ok(NodeDetails { slurmd_started, scripts_changed })
    }
}
