//! The routes that change something.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use headwarden_daemon::Daemon;
use headwarden_model::{IncidentId, RunId};
use headwarden_wire::Audience::Trusted;
use headwarden_wire::{self as wire, Approval, Reasoned, RunRequest};

use crate::access::Operator;
use crate::error::{Problem, Reply};
use crate::extract::{Body, Id, RunbookName};

type Shared = State<Arc<Daemon>>;

pub async fn run(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(RunbookName(runbook)): Id<RunbookName>,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Reply<wire::Run> {
    let invalid = || Problem::bad_request("Idempotency-Key: expected 1 to 255 ASCII characters");
    let key = headers.get("idempotency-key").map(|key| {
        key.to_str().ok().filter(|key| (1..=255).contains(&key.len())).ok_or_else(invalid)
    });
    Ok(Json(wire::Run::new(
        &daemon.request(runbook, request, &who, key.transpose()?).await?,
        Trusted,
    )))
}

pub async fn approve(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(id): Id<RunId>,
    Body(approval): Body<Approval>,
) -> Reply<wire::Run> {
    Ok(Json(wire::Run::new(&daemon.approve(id, approval, &who).await?, Trusted)))
}

pub async fn cancel(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(id): Id<RunId>,
    Body(body): Body<Reasoned>,
) -> Reply<wire::Run> {
    Ok(Json(wire::Run::new(&daemon.cancel(id, &who, body.reason.as_deref()).await?, Trusted)))
}

pub async fn dismiss(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(id): Id<IncidentId>,
    Body(body): Body<Reasoned>,
) -> Reply<wire::Incident> {
    let incident = daemon.dismiss(id, &who, body.reason.as_deref()).await?;
    Ok(Json(daemon.show_incident(&incident, Trusted)))
}

pub async fn accept_conf(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<Reasoned>,
) -> Reply<wire::ConfVersion> {
    let id = daemon.accept_conf(&who, body.reason.as_deref()).await?;
    Ok(Json(wire::ConfVersion { files: None, ..daemon.version(id, Trusted).await? }))
}
