//! The status for Prometheus. No label is a node, a job or any other name that comes and goes.

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use headwarden_model::diagnosis::Blame;
use headwarden_model::incident::{Health, Severity};
use headwarden_model::run::RunState;
use headwarden_model::{SubjectKind, VariantArray};
use headwarden_wire::{Audience, SourceState, Status};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::Problem;
use crate::access::Viewer;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes() -> Routes {
    Routes::new().routes(routes!(metrics))
}

/// The status, for Prometheus.
#[utoipa::path(
    get, path = "/metrics",
    responses((status = OK, body = String, content_type = "application/openmetrics-text"))
)]
async fn metrics(State(daemon): Shared, viewer: Viewer) -> Result<impl IntoResponse, Problem> {
    let (mut status, mut text) = (daemon.queries.status(Audience::Anonymous).await, String::new());
    let of_a_job = SubjectKind::Job.to_string();
    status.incidents.retain(|it| !viewer.hidden.jobs || it.subject.kind != of_a_job);
    let shown = viewer.status(status.clone()).await;
    let mut all = gauges(&status, &shown, viewer.hidden.nodes, daemon.incidents.is_blind());
    let last_hour = status.time - jiff::SignedDuration::from_hours(1);
    if !viewer.hidden.jobs
        && let Ok(blames) = daemon.store().blames(last_hour).await
    {
        let counts = Blame::VARIANTS.iter().map(|it| (*it, 0)).chain(blames);
        let help = "Jobs that failed in the last hour, by whose failure it was";
        all.add(
            "failed_jobs",
            help,
            ["blame"],
            counts.map(|(blame, count)| ([blame.to_string()], count)),
        );
    }
    if !viewer.hidden.jobs
        && let Ok(lost) = daemon.queries.lost_today().await
    {
        let help =
            "GPU time that the failed jobs of the last day have lost, for the causes that have any";
        let seconds =
            lost.into_iter().map(|(cause, hours)| ([cause.to_string()], (hours * 3600.0) as i64));
        all.add("lost_gpu_seconds", help, ["cause"], seconds);
    }
    encode(&mut text, &all.registry)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, OPENMETRICS)], text))
}

struct Gauges {
    registry: Registry,
    cluster: String,
}

impl Gauges {
    /// Samples with the same labels are added up.
    fn add<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
        samples: impl IntoIterator<Item = ([String; N], i64)>,
    ) {
        let family = Family::<Vec<(&str, String)>, Gauge>::default();
        for (values, value) in samples {
            let pairs = [("cluster", self.cluster.clone())]
                .into_iter()
                .chain(labels.into_iter().zip(values));
            // The encoder writes values as they are, and these come from files that people write.
            let pairs = pairs.map(|(label, value)| {
                (label, value.replace(|c: char| c.is_control() || "\"\\".contains(c), "_"))
            });
            family.get_or_create(&pairs.collect()).inc_by(value);
        }
        self.registry.register(name, help, family);
    }

    fn one(&mut self, name: &str, help: &str, value: impl Into<i64>) {
        self.add(name, help, [], [([], value.into())]);
    }
}

/// Alerts rest on how many incidents and runs there are, so those count even where they are not `shown`.
fn gauges(status: &Status, shown: &Status, hides_nodes: bool, is_blind: bool) -> Gauges {
    let mut all = Gauges {
        registry: Registry::with_prefix("headwarden"),
        cluster: status.cluster.clone().unwrap_or_else(|| "unknown".to_owned()),
    };
    all.add(
        "build",
        "Always 1",
        ["version", "simulated"],
        [([status.version.clone(), status.simulated.to_string()], 1)],
    );
    let health = Health::VARIANTS
        .iter()
        .map(|health| ([health.to_string()], i64::from(*health == status.health)));
    all.add("health", "1 for the state that the cluster is in", ["state"], health);
    all.one("blind", "1 while Slurm could fail without that being seen and recorded", is_blind);

    let none = Severity::VARIANTS.iter().map(|severity| ([severity.to_string()], 0));
    all.add(
        "incidents",
        "Open incidents",
        ["severity"],
        none.chain(status.incidents.iter().map(|it| ([it.severity.to_string()], 1))),
    );
    let causes = shown.incidents.iter().map(|it| ([it.cause.clone(), it.severity.to_string()], 1));
    all.add(
        "incidents_by_cause",
        "Open incidents, for the causes that have any",
        ["cause", "severity"],
        causes,
    );

    let on = || status.sources.iter().filter(|source| source.state != SourceState::Off);
    all.add(
        "source_up",
        "1 while a source can be read",
        ["source"],
        on().map(|it| ([it.name.clone()], i64::from(it.state == SourceState::Ok))),
    );
    let read = on().filter_map(|it| Some(([it.name.clone()], it.read_at?.as_second())));
    all.add("source_read_timestamp_seconds", "When a source was last read", ["source"], read);

    let nodes = shown.nodes.iter().flat_map(|it| {
        [("in-service", it.in_service), ("out-of-service", it.total - it.in_service)]
    });
    all.add(
        "nodes",
        "Slurm's nodes, while they can be read",
        ["state"],
        nodes.map(|(state, n)| ([state.to_owned()], n as i64)),
    );
    let held = (!hides_nodes).then_some(([], status.held_nodes.len() as i64));
    all.add("held_nodes", "The nodes that headwarden keeps out of service", [], held);
    let instances = status
        .hyperpod
        .iter()
        .flat_map(|it| [("current", it.current_count), ("target", it.target_count)]);
    all.add(
        "instances",
        "HyperPod's instances, while they can be read",
        ["kind"],
        instances.map(|(kind, n)| ([kind.to_owned()], n.into())),
    );

    let runs = [RunState::WaitingApproval, RunState::Running].map(|state| {
        ([state.to_string()], status.runs.iter().filter(|run| run.state == state).count() as i64)
    });
    all.add("runs", "Unfinished runs", ["state"], runs);
    all.one("breaker_tripped", "1 until the breaker is reset", status.breaker.tripped);
    all.one(
        "maintenance",
        "1 during maintenance of the whole cluster",
        status.maintenance.iter().any(|it| it.nodes.is_empty()),
    );
    let channels = || {
        status.deliveries.iter().map(|it| {
            ([if it.kind == "heartbeat" { it.kind.clone() } else { it.channel.clone() }], it)
        })
    };
    all.add(
        "delivery_queued",
        "Notices that a channel has yet to take",
        ["channel"],
        channels().map(|(name, it)| (name, it.queued.into())),
    );
    all.add(
        "delivery_failing",
        "1 while a channel fails",
        ["channel"],
        channels().map(|(name, it)| (name, it.failing_since.is_some().into())),
    );
    all
}
