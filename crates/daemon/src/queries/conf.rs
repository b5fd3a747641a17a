//! What the API shows of the config directory's versions and changes.

use headwarden_model::VersionId;
use headwarden_model::conf::ConfDir;
use headwarden_slurm_conf::diff;
use headwarden_store::{StoredChange, VersionSummary};
use headwarden_wire::{self as wire, Audience};

use crate::error::{Error, Result};
use crate::queries::Queries;

impl Queries {
    pub fn show_version(&self, version: &VersionSummary) -> wire::ConfVersion {
        let (world, id) = (self.world.get(), version.id);
        wire::ConfVersion {
            id: id.to_string(),
            origin: version.origin,
            seen_at: version.seen_at,
            loaded_at: version.loaded_at,
            current: matches!(world.slurm_conf.fresh(), Ok(ConfDir::Present { version, .. }) if version.id == id),
            running: world.running_conf().is_some_and(|version| version.id == id),
            baseline: world.history.baseline.is_some_and(|version| version.id == id),
            files: None,
        }
    }

    pub async fn version(&self, id: VersionId, audience: Audience) -> Result<wire::ConfVersion> {
        let (summary, version) =
            (self.store.version_summary(id).await?, self.store.version(id).await?);
        let (summary, version) = summary.zip(version).ok_or_else(|| no_version(id))?;
        let files = version
            .snapshot
            .files
            .iter()
            .map(|(name, file)| (name.clone(), String::from_utf8_lossy(&file.bytes).into()));
        Ok(wire::ConfVersion {
            files: (audience == Audience::Trusted).then(|| files.collect()),
            ..self.show_version(&summary)
        })
    }

    pub async fn conf_diff(&self, from: VersionId, to: VersionId) -> Result<wire::ConfDiff> {
        let old = self.store.version(from).await?.ok_or_else(|| no_version(from))?;
        let new = self.store.version(to).await?.ok_or_else(|| no_version(to))?;
        Ok(wire::ConfDiff {
            from: from.to_string(),
            to: to.to_string(),
            diff: diff(&old.snapshot, &new.snapshot),
        })
    }

    pub fn show_change(&self, stored: StoredChange, audience: Audience) -> wire::ConfChange {
        let StoredChange { id, change, version, is_its_last_arrival } = stored;
        let mut version = self.show_version(&version);
        if !is_its_last_arrival {
            (version.current, version.running, version.baseline) = (false, false, false);
        }
        let diff = change.diff.filter(|_| audience == Audience::Trusted);
        wire::ConfChange {
            change: id.to_string(),
            at: change.at,
            kind: change.kind,
            previous: change.previous.map(|id| id.to_string()),
            diff: diff.map(|diff| diff.reveal().to_owned()),
            version,
        }
    }

    /// `to` defaults to the latest version. `from` defaults to the baseline if `to` was edited from that,
    /// and otherwise to the version that `to` replaced, so that the diff is always of edits that were made.
    pub async fn versions_to_compare(
        &self,
        from: Option<VersionId>,
        to: Option<VersionId>,
    ) -> Result<(VersionId, VersionId)> {
        let history = self.world.get().history;
        let latest = history.latest.or(history.loaded).map(|version| version.id);
        let to = to.or(latest).ok_or_else(|| Error::NotFound("no version is stored yet".into()))?;
        let baseline = history.baseline.map(|version| version.id);
        let from = match (from, baseline) {
            (Some(from), _) => from,
            (None, Some(baseline)) if self.store.is_edited_from(baseline, to).await? => baseline,
            // A file that was there before the daemon replaced nothing, but may differ from what the controller runs.
            (None, _) => {
                let baseline = baseline.filter(|_| Some(to) == latest);
                self.store.replaced_by(to).await?.or(baseline).unwrap_or(to)
            }
        };
        Ok((from, to))
    }
}

fn no_version(id: VersionId) -> Error {
    Error::NotFound(format!("there is no version {id}; see \"headwarden conf history\""))
}
