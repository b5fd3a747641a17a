//! The routes that change runs, incidents and the baseline.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use headwarden_daemon::Daemon;
use headwarden_model::{Asker, IncidentId, RunId};
use headwarden_wire::Audience::Trusted;
use headwarden_wire::{self as wire, Approval, Reasoned, RunRequest};

use crate::access::{Operator, Reader, Trigger};
use crate::error::{Problem, Reply};
use crate::extract::{Body, Id};

type Shared = State<Arc<Daemon>>;

pub async fn run(
    State(daemon): Shared,
    Trigger(caller): Trigger,
    Reader(audience): Reader,
    Id(runbook): Id<String>,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Reply<wire::Run> {
    let invalid = || Problem::bad_request("Idempotency-Key: expected 1 to 255 ASCII characters");
    let key = headers.get("idempotency-key").map(|key| {
        key.to_str().ok().filter(|key| (1..=255).contains(&key.len())).ok_or_else(invalid)
    });
    if caller.asker == Asker::Machine && !request.force.is_empty() {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "force: a trigger token may not force a guard",
        ));
    }
    Ok(Json(wire::Run::new(
        &daemon.request(runbook, request, &caller, key.transpose()?).await?,
        audience,
    )))
}

/// An alert is a machine's word, whichever token it comes with.
pub async fn alertmanager(
    State(daemon): Shared,
    Trigger(caller): Trigger,
    Body(group): Body<wire::AlertGroup>,
) -> Reply<wire::Page<wire::AlertReply>> {
    Ok(Json(wire::Page::whole(daemon.alerts(&group.alerts, &caller.name).await?)))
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

pub async fn acknowledge(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(id): Id<IncidentId>,
    Body(body): Body<Reasoned>,
) -> Reply<wire::Incident> {
    let incident = daemon.acknowledge(id, &who, body.reason.as_deref()).await?;
    Ok(Json(daemon.show_incident(&incident, Trusted)))
}

pub async fn silence(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(id): Id<IncidentId>,
    Body(body): Body<wire::Silence>,
) -> Reply<wire::Incident> {
    let incident = daemon.silence(id, &body.length, &who, body.reason.as_deref()).await?;
    Ok(Json(daemon.show_incident(&incident, Trusted)))
}

pub async fn note(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(id): Id<IncidentId>,
    Body(body): Body<wire::NewNote>,
) -> Reply<wire::Incident> {
    Ok(Json(daemon.show_incident(&daemon.add_note(id, &who, &body.text).await?, Trusted)))
}

pub async fn accept_conf(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<Reasoned>,
) -> Reply<wire::ConfVersion> {
    let id = daemon.accept_conf(&who, body.reason.as_deref()).await?;
    Ok(Json(wire::ConfVersion { files: None, ..daemon.version(id, Trusted).await? }))
}
