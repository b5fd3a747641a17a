//! The routes that anyone may call.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use headwarden_daemon::Daemon;
use headwarden_model::{EventId, IncidentId, JobRecord, JobRef, RunId, VersionId};
use headwarden_store::EventFilter;
use headwarden_wire::{self as wire, Page};
use serde::Deserialize;

use crate::access::{Reader, TrustedReader, Viewer};
use crate::error::{Problem, Reply};
use crate::extract::{Id, Options, Paging, field};

type Shared = State<Arc<Daemon>>;

pub async fn health(State(daemon): Shared) -> Result<&'static str, Problem> {
    daemon.is_alive().then_some("ok\n").ok_or_else(|| {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the checks have stopped running")
    })
}

pub async fn status(State(daemon): Shared, Reader(audience): Reader) -> Json<wire::Status> {
    Json(daemon.status(audience).await)
}

#[derive(Deserialize)]
pub struct IncidentOptions {
    #[serde(default)]
    state: Which,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Which {
    #[default]
    Open,
    All,
}

pub async fn incidents(
    State(daemon): Shared,
    Reader(audience): Reader,
    Options(paging): Options<Paging>,
    Options(options): Options<IncidentOptions>,
) -> Reply<Page<wire::Incident>> {
    let rows = daemon.store().incidents(paging.window()?, options.state == Which::Open).await?;
    paging
        .page(
            rows,
            |incident| incident.id.0.to_string(),
            |incident| daemon.show_incident(&incident, audience),
        )
        .map(Json)
}

pub async fn incident(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(id): Id<IncidentId>,
) -> Reply<wire::Incident> {
    let incident = daemon
        .store()
        .incident(id)
        .await?
        .ok_or_else(|| Problem::not_found(format!("there is no incident {id}")))?;
    Ok(Json(daemon.show_incident(&incident, audience)))
}

#[derive(Deserialize)]
pub struct EventOptions {
    source: Option<String>,
    subject: Option<String>,
    after: Option<String>,
}

impl EventOptions {
    pub fn filter(self) -> Result<EventFilter, Problem> {
        Ok(EventFilter {
            source: self.source,
            subject: self.subject,
            after: field("after", self.after.as_deref())?,
        })
    }
}

pub async fn events(
    State(daemon): Shared,
    Reader(audience): Reader,
    Options(paging): Options<Paging>,
    Options(options): Options<EventOptions>,
) -> Reply<Page<wire::Event>> {
    let filter = options.filter()?;
    let rows = daemon.store().events(paging.window()?, &filter).await?;
    paging
        .page(rows, |(id, _)| id.to_string(), |(id, event)| wire::Event::new(id, &event, audience))
        .map(Json)
}

pub async fn event(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(id): Id<EventId>,
) -> Reply<wire::Event> {
    let (_, event) = daemon
        .store()
        .event(id)
        .await?
        .ok_or_else(|| Problem::not_found(format!("there is no event {id}")))?;
    Ok(Json(wire::Event::new(id, &event, audience)))
}

#[derive(Deserialize)]
pub struct JobOptions {
    #[serde(default)]
    failed: bool,
}

pub async fn jobs(
    State(daemon): Shared,
    viewer: Viewer,
    Options(paging): Options<Paging>,
    Options(options): Options<JobOptions>,
) -> Reply<Page<wire::Job>> {
    let rows = daemon.store().jobs(paging.window()?, options.failed).await?;
    let show = |(_, record): (i64, JobRecord)| daemon.show_job(&record, viewer.of(&record));
    paging.page(rows, |(row, _)| row.to_string(), show).map(Json)
}

pub async fn job(State(daemon): Shared, viewer: Viewer, Id(id): Id<JobRef>) -> Reply<wire::Job> {
    Ok(Json(daemon.job(&id, |record| viewer.of(record)).await?))
}

pub async fn nodes(
    State(daemon): Shared,
    Reader(audience): Reader,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::Node>> {
    let (mut rows, since) = (daemon.nodes(audience)?, paging.since()?);
    rows.retain(|node| Some(&node.name) > paging.cursor.as_ref() && node.reason_at >= since);
    paging.page(rows, |node| node.name.clone(), |node| node).map(Json)
}

pub async fn node(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(id): Id<String>,
) -> Reply<wire::Node> {
    let is_it = |node: &wire::Node| {
        [Some(&node.name), node.address.as_ref(), node.instance_id.as_ref()].contains(&Some(&id))
    };
    let node = daemon.nodes(audience)?.into_iter().find(is_it);
    node.map(Json).ok_or_else(|| {
        Problem::not_found(format!("no node has the name, address or instance id {id:?}"))
    })
}

pub async fn runbooks(
    State(daemon): Shared,
    Reader(audience): Reader,
) -> Json<Page<wire::Runbook>> {
    Json(Page::whole(daemon.runbooks(audience)))
}

pub async fn runbook(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(name): Id<String>,
) -> Reply<wire::Runbook> {
    Ok(Json(daemon.runbook(&name.into(), audience)?))
}

pub async fn runs(
    State(daemon): Shared,
    Reader(audience): Reader,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::Run>> {
    let rows = daemon.store().runs(paging.window()?).await?;
    paging.page(rows, |run| run.id.0.to_string(), |run| wire::Run::new(&run, audience)).map(Json)
}

pub async fn run(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(id): Id<RunId>,
) -> Reply<wire::Run> {
    Ok(Json(wire::Run::new(&daemon.run(id).await?, audience)))
}

pub async fn versions(
    State(daemon): Shared,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::ConfVersion>> {
    let rows = daemon.store().versions(paging.window()?).await?;
    paging
        .page(rows, |version| version.id.to_string(), |version| daemon.show_version(&version))
        .map(Json)
}

pub async fn version(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(id): Id<VersionId>,
) -> Reply<wire::ConfVersion> {
    Ok(Json(daemon.version(id, audience).await?))
}

#[derive(Deserialize)]
pub struct DiffOptions {
    from: Option<String>,
    to: Option<String>,
}

/// A diff is nothing but captured text, so it is not for anonymous callers at all.
pub async fn conf_diff(
    State(daemon): Shared,
    _: TrustedReader,
    Options(options): Options<DiffOptions>,
) -> Reply<wire::ConfDiff> {
    Ok(Json(
        daemon
            .conf_diff(field("from", options.from.as_deref())?, field("to", options.to.as_deref())?)
            .await?,
    ))
}
