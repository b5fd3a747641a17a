//! The status, and its parts.

use headwarden_decide::facts::holds::held_by_us;
use headwarden_decide::facts::reasons::held_by_people;
use headwarden_decide::incidents::health::{health, notes, revealed_by};
use headwarden_decide::runbooks::catalog;
use headwarden_model::incident::{Health, Incident, Note};
use headwarden_model::job::PrivateData;
use headwarden_model::world::{ReadState, Source, SourceStatus, World};
use headwarden_model::{RunbookName, VariantArray};
use headwarden_wire::{self as wire, Audience};

use crate::error::{Result, store_fault};
use crate::queries::Queries;

impl Queries {
    pub async fn status(&self, audience: Audience) -> wire::Status {
        self.status_without(PrivateData::NONE, audience).await
    }

    /// Leaves out the notes and impediments that tell of what is `hidden`.
    pub async fn status_without(&self, hidden: PrivateData, audience: Audience) -> wire::Status {
        let shown = |notes: &[Note]| {
            let visible = notes.iter().filter(|note| !hidden.hides(note.reveals));
            Vec::from_iter(visible.map(|note| note.text.clone()))
        };
        let runs = self.store.unfinished_runs().await.map_err(store_fault);
        let (world, snapshot) = (self.world.get(), self.incidents.snapshot());

        let mut unfinished = runs.clone().unwrap_or_default();
        unfinished.sort_by_key(|run| {
            snapshot.open.iter().position(|incident| Some(incident.id) == run.incident)
        });
        let store_fault =
            snapshot.store_fault.or(self.runs.journal_fault()).or(runs.as_ref().err().cloned());
        let health = match health(&world, &snapshot.open, &snapshot.impediments) {
            Health::Ok if store_fault.is_some() => Health::Unknown,
            health => health,
        };
        let state = store_fault.map_or(ReadState::Fresh, |fault| ReadState::Failed {
            fault,
            lasted: Default::default(),
        });
        let sources = Source::VARIANTS
            .iter()
            .map(|source| wire::Source::new(source, world.status(*source), audience));
        wire::Status {
            cluster: world.cluster_name().map(str::to_owned),
            simulated: world.site.simulated,
            health,
            time: world.now,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            observe_only: world.policy.observe_only,
            redacted: audience == Audience::Anonymous,
            nodes: world.nodes.fresh().ok().map(|nodes| wire::NodeCounts {
                total: nodes.len(),
                in_service: nodes.values().filter(|node| !node.is_out_of_service()).count(),
            }),
            hyperpod: world.sagemaker.fresh().ok().map(|watch| wire::HyperPod {
                status: watch.cluster.status.to_string(),
                current_count: watch.cluster.groups.iter().map(|group| group.current).sum(),
                target_count: watch.cluster.groups.iter().map(|group| group.target).sum(),
                orchestrator: if watch.cluster.setup.is_eks { "eks" } else { "slurm" }.to_owned(),
            }),
            sources: sources
                .chain([wire::Source::new(
                    "store",
                    &SourceStatus { state, ..SourceStatus::default() },
                    audience,
                )])
                .collect(),
            incidents: snapshot
                .open
                .iter()
                .map(|incident| self.show_incident(incident, audience))
                .collect(),
            runs: unfinished.iter().map(|run| wire::Run::new(run, audience)).collect(),
            maintenance: self.maintenance(audience),
            breaker: self.breaker_in_brief(),
            held_nodes: held_by_us(&world).iter().map(ToString::to_string).collect(),
            drained: wire::Drained::all(held_by_people(&world), audience),
            deliveries: self.outbox.deliveries(audience).await,
            earlier_failures: Vec::new(),
            streams_read: None,
            impediments: shown(&snapshot.impediments),
            notes: world
                .runbooks
                .last()
                .into_iter()
                .flatten()
                .filter_map(|(_, it)| Some(it.as_ref().err()?.message.clone()))
                .chain(self.runs.broken_alert_rules(&world))
                .chain(shown(&notes(&world)))
                .chain(no_backups(&world))
                .collect(),
        }
    }

    pub fn show_incident(&self, incident: &Incident, audience: Audience) -> wire::Incident {
        let (runbook, why) = self.runs.held_back(incident.id).unzip();
        let mut shown = wire::Incident::new(incident, why, audience);
        shown.reveals = revealed_by(incident);
        shown.runbook = runbook.map(|name| name.to_string()).or(shown.runbook);
        shown
    }

    pub fn maintenance(&self, audience: Audience) -> Vec<wire::Maintenance> {
        let world = self.world.get();
        let current = world.controls.maintenance.iter().filter(|it| world.now < it.until);
        current.map(|it| wire::Maintenance::new(it, audience)).collect()
    }

    fn breaker_in_brief(&self) -> wire::Breaker {
        let tripped_at = self.world.get().controls.breaker.tripped_at;
        wire::Breaker {
            tripped: tripped_at.is_some(),
            tripped_at,
            limit: self.world.borrow().policy.budgets.failures,
            runs: Vec::new(),
        }
    }

    pub async fn breaker(&self, audience: Audience) -> Result<wire::Breaker> {
        let mut shown = self.breaker_in_brief();
        for id in &self.world.get().controls.breaker.runs {
            shown.runs.extend(self.store.run(*id).await?.map(|run| wire::Run::new(&run, audience)));
        }
        Ok(shown)
    }

    pub fn runbooks(&self, audience: Audience) -> Vec<wire::Runbook> {
        let shown = catalog(&self.world.get()).into_iter().map(|entry| wire::Runbook {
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
            .ok_or_else(|| self.runs.no_runbook(name))
    }
}

/// Only HyperPod wipes the disk as a matter of course.
fn no_backups(world: &World) -> Option<String> {
    let status = &world.backup.status;
    let matters = world.hyperpod().is_some() && !world.site.simulated && status.is_off();
    let why = status.fault().filter(|_| matters)?;
    Some(format!("No backup is made, so patching would wipe the history: {why}."))
}
