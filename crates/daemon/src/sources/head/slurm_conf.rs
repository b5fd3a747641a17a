use std::sync::Arc;
use std::time::Duration;

use headwarden_model::conf::{ConfDir, Origin, Version};
use headwarden_model::host::SETTLE;
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, EventKind, Fault, VersionId};
use headwarden_slurm_conf::{MAIN, Snapshot};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::sources::{Poller, Sources};

const GLANCE: Duration = Duration::from_millis(50);

/// A file that is written in place is whole again well within this.
const WRITE_TIME: Duration = Duration::from_millis(100);

const MAX_GLANCES: usize = 200;

#[derive(Default)]
pub struct Conf {
    /// Slurm's verdict on the last version that it was asked about, with that version's digest.
    verdict: Option<(String, Option<Captured>)>,
    /// Whether slurm.conf was there, as the history last heard.
    recorded_presence: Option<bool>,
}

impl Poller for Conf {
    type Value = ConfDir;
    const SOURCE: Source = Source::SlurmConf;
    const NEEDS: &[Source] = &[];

    fn slot(world: &mut World) -> &mut Observation<ConfDir> {
        &mut world.slurm_conf
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn change_key(dir: &ConfDir) -> String {
        match dir {
            ConfDir::Present { version, .. } => format!("{} {}", version.id, version.digest),
            ConfDir::Missing => "missing".to_owned(),
        }
    }

    fn repeats(last: &ConfDir, now: &ConfDir) -> bool {
        let is_sound = |dir: &ConfDir| matches!(dir, ConfDir::Present { rejected: None, .. });
        is_sound(last) && is_sound(now) && Self::change_key(last) == Self::change_key(now)
    }

    async fn poll(&mut self, sources: &Sources) -> Result<ConfDir, Fault> {
        let version = version_on_disk(sources).await?;
        let is_present = version.is_some();
        let is_unstored = version.as_ref().is_some_and(|it| it.id == VersionId::UNSTORED);
        // What cannot be recorded is tried again at the next poll, and the file is judged meanwhile.
        if self.recorded_presence != Some(is_present) && !is_unstored {
            let recorded = sources.conf_history.saw_presence(is_present).await;
            self.recorded_presence = recorded.ok().map(|()| is_present);
        }
        let Some(version) = version else { return Ok(ConfDir::Missing) };

        if self.verdict.as_ref().is_none_or(|(digest, _)| *digest != version.digest) {
            // If Slurm cannot be asked, the controller's source says so, and this is tried again.
            let verdict = sources.edges.slurm.parse(&version.snapshot).await.ok();
            self.verdict = verdict.map(|verdict| (version.digest.clone(), verdict.err()));
        }
        Ok(ConfDir::Present {
            version,
            rejected: self.verdict.clone().and_then(|(_, rejected)| rejected),
        })
    }
}

/// `None` if slurm.conf is missing.
async fn version_on_disk(sources: &Sources) -> Result<Option<Arc<Version>>, Fault> {
    let snapshot = sources.conf_on_disk().await?;
    Ok(match sources.world().slurm_conf.last() {
        Some(ConfDir::Missing) if snapshot.main().is_none() => None,
        Some(ConfDir::Present { version, .. }) if version.snapshot == snapshot => {
            Some(match version.id {
                VersionId::UNSTORED => {
                    sources.conf_history.saw_on_disk(snapshot).await.unwrap_or(version.clone())
                }
                _ => version.clone(),
            })
        }
        _ => match settled(sources, snapshot).await? {
            snapshot if snapshot.main().is_none() => None,
            snapshot => Some(stored_if_possible(sources, snapshot).await),
        },
    })
}

/// A full disk is just when an editor spoils the file, so one that cannot be stored is still judged.
async fn stored_if_possible(sources: &Sources, snapshot: Snapshot) -> Arc<Version> {
    match sources.conf_history.saw_on_disk(snapshot.clone()).await {
        Ok(version) => version,
        Err(error) => {
            let summary = format!("the config on disk could not be stored at once: {error}");
            let _ = sources
                .recorder
                .record(&[sources.world.own_event(EventKind::SourceFailed, summary)])
                .await;
            Version::new(VersionId::UNSTORED, Origin::Disk, Timestamp::now(), snapshot).into()
        }
    }
}

/// The directory once it has stopped changing. Saving a file can leave it missing or empty for a moment.
pub async fn settled(sources: &Sources, mut snapshot: Snapshot) -> Result<Snapshot, Fault> {
    let mut since = Instant::now();
    for _ in 0..MAX_GLANCES {
        sleep(GLANCE).await;
        let looked = Instant::now();
        let again = sources.conf_on_disk().await?;
        if again != snapshot {
            (snapshot, since) = (again, Instant::now());
        } else if looked - since
            >= if snapshot.bytes(MAIN).is_empty() { SETTLE } else { WRITE_TIME }
        {
            return Ok(snapshot);
        }
    }
    Err(Fault::unreachable("the config directory keeps changing"))
}
