//! What the API shows. None of it asks Slurm or AWS anything.

use headwarden_decide::health::{health, notes};
use headwarden_decide::held_by_us;
use headwarden_decide::reasons::held_by_people;
use headwarden_decide::runbooks::catalog;
use headwarden_model::{
    ConfDir, Health, Incident, RunbookName, Sight, SightState, Source, VariantArray, VersionId,
    World,
};
use headwarden_slurm_conf::diff;
use headwarden_store::VersionSummary;
use headwarden_wire::{self as wire, Audience};

use crate::{Daemon, Error, Result, store_fault};

impl Daemon {
    pub async fn status(&self, audience: Audience) -> wire::Status {
        let runs = self.store.unfinished_runs().await.map_err(store_fault);
        let (world, board) = (self.world(), self.board.borrow().clone());

        let mut unfinished = runs.clone().unwrap_or_default();
        unfinished.sort_by_key(|run| {
            board.open.iter().position(|incident| Some(incident.id) == run.incident)
        });
        let store_fault =
            board.store_fault.or(board.journal_fault).or(runs.as_ref().err().cloned());
        let health = match health(&world, &board.open, &board.impediments) {
            Health::Ok if store_fault.is_some() => Health::Unknown,
            health => health,
        };
        let state = store_fault.map_or(SightState::Fresh, |fault| SightState::Failed {
            fault,
            lasted: Default::default(),
        });
        let sources = Source::VARIANTS
            .iter()
            .map(|source| wire::Source::new(source, world.sight(*source), audience));
        wire::Status {
            cluster: world.cluster_name().map(str::to_owned),
            simulated: world.site.simulated,
            health,
            time: world.now,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            observe_only: self.config.observe_only,
            redacted: audience == Audience::Anonymous,
            nodes: world.nodes.fresh().ok().map(|nodes| wire::NodeCounts {
                total: nodes.len(),
                in_service: nodes.values().filter(|node| !node.is_out_of_service()).count(),
            }),
            hyperpod: world.cluster.fresh().ok().map(|watch| wire::HyperPod {
                status: watch.cluster.status.to_string(),
                current_count: watch.cluster.groups.iter().map(|group| group.current).sum(),
                target_count: watch.cluster.groups.iter().map(|group| group.target).sum(),
                orchestrator: if watch.cluster.setup.is_eks { "eks" } else { "slurm" }.to_owned(),
            }),
            sources: sources
                .chain([wire::Source::new("store", &Sight { state, ..Sight::default() }, audience)])
                .collect(),
            incidents: board
                .open
                .iter()
                .map(|incident| self.show_incident(incident, audience))
                .collect(),
            runs: unfinished.iter().map(|run| wire::Run::new(run, audience)).collect(),
            maintenance: self.maintenance(audience),
            breaker: self.breaker_in_brief(),
            held_nodes: held_by_us(&world).iter().map(ToString::to_string).collect(),
            drained: wire::Drained::all(held_by_people(&world), audience),
            deliveries: self.deliveries(audience).await,
            earlier_failures: Vec::new(),
            streams_read: None,
            impediments: board.impediments.to_vec(),
            notes: world
                .runbooks
                .last()
                .into_iter()
                .flatten()
                .filter_map(|(_, it)| Some(it.as_ref().err()?.message.clone()))
                .chain(self.broken_alert_rules(&world))
                .chain(notes(&world))
                .chain(no_backups(&world))
                .collect(),
        }
    }

    pub fn show_incident(&self, incident: &Incident, audience: Audience) -> wire::Incident {
        let (runbook, why) = self.board.borrow().held_back.get(&incident.id).cloned().unzip();
        let mut shown = wire::Incident::new(incident, why, audience);
        shown.runbook = runbook.map(|name| name.to_string()).or(shown.runbook);
        shown
    }

    pub fn maintenance(&self, audience: Audience) -> Vec<wire::Maintenance> {
        let world = self.world();
        let current = world.controls.maintenance.iter().filter(|it| world.now < it.until);
        current.map(|it| wire::Maintenance::new(it, audience)).collect()
    }

    fn breaker_in_brief(&self) -> wire::Breaker {
        let tripped_at = self.world().controls.breaker.tripped_at;
        wire::Breaker {
            tripped: tripped_at.is_some(),
            tripped_at,
            limit: self.config.budgets.failures,
            runs: Vec::new(),
        }
    }

    pub async fn breaker(&self, audience: Audience) -> Result<wire::Breaker> {
        let mut shown = self.breaker_in_brief();
        for id in &self.world().controls.breaker.runs {
            shown.runs.extend(self.store.run(*id).await?.map(|run| wire::Run::new(&run, audience)));
        }
        Ok(shown)
    }

    pub fn runbooks(&self, audience: Audience) -> Vec<wire::Runbook> {
        let shown = catalog(&self.world()).into_iter().map(|entry| wire::Runbook {
            name: entry.name.to_string(),
            about: entry.about,
            mode: entry.mode,
            params: entry.params,
            required: entry.required,
            evidence: entry.fault.and_then(|fault| audience.show(&fault.detail)),
        });
        shown.collect()
    }

    pub fn runbook(&self, name: &RunbookName, audience: Audience) -> Result<wire::Runbook> {
        self.runbooks(audience)
            .into_iter()
            .find(|it| it.name == name.as_ref())
            .ok_or_else(|| self.no_runbook(name))
    }

    pub fn show_version(&self, version: &VersionSummary) -> wire::ConfVersion {
        let (world, id) = (self.world(), version.id);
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
}

/// Only HyperPod wipes the disk as a matter of course.
fn no_backups(world: &World) -> Option<String> {
    let sight = &world.backup.sight;
    let matters = world.hyperpod().is_some() && !world.site.simulated && sight.is_off();
    let why = sight.fault().filter(|_| matters)?;
    Some(format!("No backup is made, so patching would wipe the history: {why}."))
}

fn no_version(id: VersionId) -> Error {
    Error::NotFound(format!("there is no version {id}; see \"headwarden conf history\""))
}
