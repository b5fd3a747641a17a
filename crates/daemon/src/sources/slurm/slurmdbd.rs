//! Whether slurmdbd answers, and what it hides from users.

use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::conf::Version;
use headwarden_model::slurm::Slurmdbd;
use headwarden_model::world::{Observation, Source, World};
use headwarden_slurm_conf::{ACCOUNTING, Config};
use headwarden_store::Batch;
use tokio::time::Instant;

use super::silence::Stopwatch;
use crate::sources::{Poller, Sources, client_config};

/// What slurmdbd hides is stored, so that it is known while slurmdbd is down.
pub const PRIVATE_DATA: &str = "slurmdbd.private-data";

#[derive(Default)]
pub struct Accounting(Stopwatch);

impl Poller for Accounting {
    type Value = Slurmdbd;
    const SOURCE: Source = Source::Slurmdbd;
    const NEEDS: &[Source] = &[Source::Units, Source::SlurmConf, Source::Controller];

    fn slot(world: &mut World) -> &mut Observation<Slurmdbd> {
        &mut world.slurmdbd
    }

    fn interval(&self, sources: &Sources) -> Duration {
        // Its unit is active a moment before it listens.
        let poll = sources.settings.get().slurm_poll;
        if self.0.is_running() { poll / 5 } else { poll * 3 }
    }

    fn change_key(answer: &Slurmdbd) -> String {
        answer.is_ok().to_string()
    }

    fn repeats(last: &Slurmdbd, now: &Slurmdbd) -> bool {
        last.is_ok() && now.is_ok()
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Slurmdbd, Fault> {
        let world = sources.world();
        let conf = client_config(&world)?;
        // A lost include is no reason to stop asking, but a commented-out one is.
        let is_lost = || {
            !conf.config.mentions(ACCOUNTING)
                && Config::starting_at(&conf.snapshot, ACCOUNTING).uses_slurmdbd()
        };
        if !conf.config.uses_slurmdbd() && !is_lost() {
            return Err(Fault::off("accounting does not use slurmdbd"));
        }
        let asked = Instant::now();
        let answer = self.0.time(sources.edges.slurm.slurmdbd(conf).await?, asked);
        if answer.is_ok() && !world.site.is_one_pass {
            note_private_data(sources, conf).await;
        }
        Ok(answer)
    }
}

/// Asks slurmdbd, since its file may be on another machine.
async fn note_private_data(sources: &Sources, conf: &Version) {
    let private = match sources.edges.slurm.private_in_accounting(conf).await {
        Ok(private) => private,
        Err(fault) => return tracing::warn!("cannot read slurmdbd's PrivateData: {fault}"),
    };
    if sources.world().private_in_accounting != Some(private)
        && let Ok(batch) = Batch::default().with_cursor(PRIVATE_DATA, &private)
    {
        sources.world.update(|world| world.private_in_accounting = Some(private));
        let _ = sources.recorder.keep(batch).await;
    }
}
