//! Stores what probes and tests have found: each node's record, and events for its story.

use std::collections::BTreeMap;
use std::sync::Arc;

use headwarden_decide::probes::{Taken, note_failed_gpus, record};
use headwarden_decide::words::count;
use headwarden_model::node::{FailedGpu, NodeHealth, Occasion, Probe, ProbeVerdict, Tested};
use headwarden_model::run::Target;
use headwarden_model::world::World;
use headwarden_model::{Captured, Event, EventKind, NodeName, SubjectKind};
use headwarden_store::Batch;

use super::Probes;

pub(super) const FAILED_GPUS: &str = "failed-gpus";

impl Probes {
    pub(super) async fn keep(&self, taken: Vec<(NodeName, Taken)>) {
        let mut failed_gpus = self.failed_gpus.lock().await;
        let (world, mut batch) = (self.world.get(), Batch::default());
        for (node, taken) in taken {
            let health = record(world.node_health.get(&node).map(|it| &**it), taken, &failed_gpus);
            batch.node_health.insert(node, Arc::new(health));
        }
        batch.events = events(&world, &batch.node_health);
        self.store(batch, &mut failed_gpus).await;
    }

    pub(crate) async fn keep_tests(&self, results: Vec<(&Target, Tested)>) {
        let mut failed_gpus = self.failed_gpus.lock().await;
        let (world, mut batch) = (self.world.get(), Batch::default());
        for (Target { node, instance, .. }, tested) in results {
            let earlier = world.node_health.get(node).filter(|it| it.instance == *instance);
            let earlier = earlier.map(|it| NodeHealth::clone(it)).unwrap_or_default();
            let health = NodeHealth { instance: instance.clone(), tested: Some(tested), ..earlier };
            batch.node_health.insert(node.clone(), Arc::new(health));
        }
        self.store(batch, &mut failed_gpus).await;
    }

    async fn store(&self, mut batch: Batch, failed_gpus: &mut Vec<FailedGpu>) {
        let (now, changed) = (jiff::Timestamp::now(), batch.node_health.clone());
        let noted = changed.values().filter(|health| note_failed_gpus(failed_gpus, health, now));
        if noted.count() > 0 {
            batch
                .append(Batch::default().with_cursor(FAILED_GPUS, failed_gpus).unwrap_or_default());
        }
        // A guard must see it even if the store cannot take it.
        let _ = self.recorder.keep(batch).await;
        self.world.update(|world| Arc::make_mut(&mut world.node_health).extend(changed));
    }
}

/// Nodes with the same result share an event. A routine probe that finds nothing new has none.
fn events(world: &World, records: &BTreeMap<NodeName, Arc<NodeHealth>>) -> Vec<Event> {
    let mut alike = BTreeMap::<_, (&Probe, Vec<&NodeName>)>::new();
    for (node, probe) in records.iter().filter_map(|(node, it)| Some((node, it.latest.as_ref()?))) {
        let before = world.node_health.get(node).and_then(|it| it.latest.as_ref());
        let is_routine = matches!(probe.occasion, Occasion::Recheck | Occasion::Sweep);
        if !is_routine || before.is_none_or(|it| it.headline() != probe.headline()) {
            alike.entry(detail(probe)).or_insert((probe, Vec::new())).1.push(node);
        }
    }
    let event = |(detail, (probe, nodes)): (String, (&Probe, Vec<&NodeName>))| {
        let (subject, who, mentions) = match nodes[..] {
            [node] => (SubjectKind::Node.called(node), node.to_string(), Vec::new()),
            _ => (world.whole_cluster(), count(nodes.len(), "node"), nodes),
        };
        let summary = format!("a probe of {who} {}: {}", why(probe.occasion), result(probe));
        Event::new(
            EventKind::NodeProbed { verdict: probe.verdict().to_string() },
            probe.at,
            "probes",
            subject,
            summary,
        )
        .quoting((!detail.is_empty()).then(|| Captured::new(detail)))
        .mentioning(mentions.into_iter().cloned())
    };
    alike.into_iter().map(event).collect()
}

fn why(occasion: Occasion) -> &'static str {
    match occasion {
        Occasion::Request => "on request",
        Occasion::JobFailed => "after a job's death",
        Occasion::JobHung => "while a job hung",
        Occasion::JobSlow => "while a job was slow",
        Occasion::Drained => "after a drain",
        Occasion::Returned => "after a return to service",
        Occasion::BeforeResume => "before a resume",
        Occasion::BeforeRecovery => "before a reboot or replacement",
        Occasion::Recheck => "after an earlier failure",
        Occasion::Sweep => "in a sweep",
    }
}

fn result(probe: &Probe) -> String {
    match probe.findings.is_empty() && !probe.as_job_user {
        true => probe.verdict().to_string(),
        false => format!("{}; {}", probe.verdict(), probe.headline()),
    }
}

/// All that a reboot or replacement would erase.
fn detail(probe: &Probe) -> String {
    let mut lines =
        Vec::from_iter(probe.as_job_user.then(|| "taken as the user of a job".to_owned()));
    for finding in &probe.findings {
        lines.push(format!("{} {}: {}", finding.weight, finding.cause, finding.summary));
        lines.extend(
            finding
                .evidence
                .iter()
                .flat_map(|it| it.reveal().lines())
                .map(|line| format!("  {line}")),
        );
    }
    let is_of_trouble = probe.verdict() != ProbeVerdict::Pass
        || matches!(probe.occasion, Occasion::Drained | Occasion::BeforeRecovery);
    let errors =
        probe.slurmd_errors.iter().filter(|_| is_of_trouble).flat_map(|it| it.reveal().lines());
    lines.extend(errors.map(|line| format!("slurmd: {line}")));
    lines.join("\n")
}
