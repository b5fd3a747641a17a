//! Looks up what shows whether a node's fault has been mended. On a sound cluster it asks nothing.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use headwarden_decide::facts::reasons::{Meaning, PROLOG_FAILED, meaning};
use headwarden_model::Fault;
use headwarden_model::node::NodeDetails;
use headwarden_model::slurm::Start;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources, client_config, no_controller};

pub struct Details;

impl Poller for Details {
    type Value = NodeDetails;
    const SOURCE: Source = Source::NodeDetails;
    const NEEDS: &[Source] = &[Source::Nodes, Source::ControllerLog];

    fn slot(world: &mut World) -> &mut Observation<NodeDetails> {
        &mut world.node_details
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn repeats(last: &NodeDetails, now: &NodeDetails) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<NodeDetails, Fault> {
        let world = sources.world();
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
        let (conf, wanted) = (client_config(&world)?, Vec::from_iter(wanted));
        let slurmd_started = sources.edges.slurm.start_times(conf, Start::Slurmd, &wanted).await?;
        let mut scripts_changed = None;
        let scripts = ["Prolog", "Epilog"].into_iter().filter_map(|key| conf.config.get(key));
        for script in scripts.filter(|_| !after_prolog.is_empty()) {
            // The head need not have the script at all.
            let changed = sources.edges.host.changed_at(Path::new(script)).await;
            scripts_changed = scripts_changed.max(changed.ok());
        }
        Ok(NodeDetails { slurmd_started, scripts_changed })
    }
}
