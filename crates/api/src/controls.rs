//! The routes of maintenance, the breaker, tokens and notification channels.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use headwarden_daemon::Daemon;
use headwarden_wire::Audience::Trusted;
use headwarden_wire::{self as wire, Page, Reasoned};

use crate::access::{Operator, Reader};
use crate::error::{Problem, Reply};
use crate::extract::{Body, Id};

type Shared = State<Arc<Daemon>>;

pub async fn maintenance(
    State(daemon): Shared,
    Reader(audience): Reader,
) -> Json<Page<wire::Maintenance>> {
    Json(Page::whole(daemon.maintenance(audience)))
}

pub async fn start_maintenance(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<wire::MaintenanceStart>,
) -> Reply<wire::Maintenance> {
    Ok(Json(wire::Maintenance::new(&daemon.start_maintenance(body, &who).await?, Trusted)))
}

pub async fn end_maintenance(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<wire::MaintenanceEnd>,
) -> Reply<wire::MaintenanceReport> {
    let ended = daemon.end_maintenance(body.nodes.as_deref(), &who).await?;
    let ended = ended.iter().map(|it| wire::Maintenance::new(it, Trusted)).collect();
    Ok(Json(wire::MaintenanceReport { ended, incidents: daemon.status(Trusted).await.incidents }))
}

pub async fn breaker(State(daemon): Shared, Reader(audience): Reader) -> Reply<wire::Breaker> {
    Ok(Json(daemon.breaker(audience).await?))
}

pub async fn reset_breaker(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<Reasoned>,
) -> Reply<wire::Breaker> {
    daemon.reset_breaker(&who, body.reason.as_deref()).await?;
    Ok(Json(daemon.breaker(Trusted).await?))
}

pub async fn tokens(State(daemon): Shared, _: Operator) -> Json<Page<wire::Token>> {
    Json(Page::whole(daemon.tokens().into_iter().map(Into::into)))
}

pub async fn create_token(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<wire::NewToken>,
) -> Reply<wire::Token> {
    let scope = body
        .scope
        .ok_or_else(|| Problem::bad_request("scope: expected read, trigger or operate"))?;
    let (token, secret) = daemon.create_token(&body.name, scope, &who).await?;
    Ok(Json(wire::Token { secret: Some(secret), ..token.into() }))
}

pub async fn revoke_token(
    State(daemon): Shared,
    Operator(who): Operator,
    Id(name): Id<String>,
) -> Reply<wire::Token> {
    Ok(Json(daemon.revoke_token(&name, &who).await?.into()))
}

pub async fn test_channels(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<wire::NotifyTest>,
) -> Reply<Page<wire::Delivery>> {
    Ok(Json(Page::whole(daemon.test_channels(body.channel.as_deref(), &who).await?)))
}
