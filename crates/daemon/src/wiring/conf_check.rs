//! What loading a file as slurm.conf would do. It needs no daemon, and changes nothing.

use std::path::Path;

use headwarden_decide::guards::check_conf;
use headwarden_model::VersionId;
use headwarden_model::conf::{History, Origin};
use headwarden_model::host::Use;
use headwarden_model::world::{Site, Source};
use headwarden_slurm_conf::{self as conf, Lookups, MAIN, Snapshot};
use headwarden_store::{Mark, Store};
use headwarden_wire::{self as wire, Audience};
use tokio::time::timeout;

use super::one_pass::DEADLINE;
use super::{Daemon, Handover};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::shared::Edges;

impl Daemon {
    /// Without a `candidate`, it checks the file that is there.
    pub async fn check_conf(
        config: Config,
        site: Site,
        edges: Edges,
        candidate: Option<Vec<u8>>,
    ) -> Result<Vec<wire::Guard>> {
        let history = match site.simulated {
            true => History::default(),
            false => daemons_history(&config.paths.state_dir).await.unwrap_or_default(),
        };
        let store = Store::in_memory().await?;
        let baseline = copy(&history, &store).await?;
        let daemon = Self::assemble(
            config,
            Site { is_one_pass: true, ..site },
            store,
            edges,
            Handover::default(),
        )
        .await?;

        let instead = Snapshot::from_iter(candidate.map(|bytes| (MAIN, bytes)));
        let snapshot = daemon.shared.edges.host.read_conf(&instead).await;
        let snapshot = snapshot.map_err(|fault| Error::Unavailable(fault.message))?;
        if snapshot.main().is_none() {
            return Err(Error::NotFound(format!(
                "there is no {}; name the file to check",
                daemon.shared.world.get().site.slurm_conf.display()
            )));
        }
        daemon.sources.start().await?;
        let wanted = [Source::Inventory, Source::Nodes, Source::Jobs];
        let (verdict, lookups, _) = tokio::join!(
            daemon.shared.edges.slurm.validate(&snapshot),
            daemon.look_up(&snapshot),
            timeout(DEADLINE, daemon.sources.first_readings(&wanted))
        );
        let mut world = daemon.shared.world.get();
        // The baseline is named by the number that "conf diff" knows it under.
        if world.history.baseline.as_ref().map(|it| it.id) == baseline {
            world.history.baseline = history.baseline;
        }
        let guards = check_conf(&world, &snapshot, verdict, &lookups);
        daemon.shared.tasks.stopped.cancel();
        Ok(guards.iter().map(|guard| wire::Guard::new(guard, &[], Audience::Trusted)).collect())
    }

    async fn look_up(&self, snapshot: &Snapshot) -> Lookups {
        let config = conf::Config::new(snapshot);
        let mut lookups = Lookups {
            registered: self.shared.edges.slurm.registered(snapshot).await,
            ..Lookups::default()
        };
        let programs = config.programs().map(|path| (path, Use::Run));
        for (path, wanted) in programs.chain(config.logs().map(|path| (path, Use::Write))) {
            if self.shared.edges.host.permits(Path::new(path), config.slurm_user(), wanted).await
                == Ok(true)
            {
                lookups.usable.insert(path.to_owned());
            }
        }
        lookups
    }
}

/// Once slurm.conf has been edited in place, only this has what the controller loaded.
async fn daemons_history(state_dir: &Path) -> Option<History> {
    Store::open_to_read(state_dir).await.ok()?.history().await.ok()
}

/// Returns the baseline's id in `store`.
async fn copy(history: &History, store: &Store) -> Result<Option<VersionId>> {
    let (mut transaction, mut baseline) = (store.begin().await?, None);
    for (mark, version) in [(Mark::Baseline, &history.baseline), (Mark::Loaded, &history.loaded)] {
        let Some(version) = version else { continue };
        let copy = transaction
            .add_version(version.snapshot.clone(), Origin::Disk, version.seen_at)
            .await?;
        transaction.mark(mark, copy.id, version.seen_at).await?;
        baseline = baseline.or((mark == Mark::Baseline).then_some(copy.id));
    }
    transaction.commit().await?;
    Ok(baseline)
}
