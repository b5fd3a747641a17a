//! What the API shows of the config directory's changes.

use headwarden_model::VersionId;
use headwarden_store::StoredChange;
use headwarden_wire::{self as wire, Audience};

use crate::{Daemon, Error, Result};

impl Daemon {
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
        let history = self.world().history;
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
