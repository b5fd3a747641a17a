use axum::Json;
use axum::extract::State;
use headwarden_model::VersionId;
use headwarden_wire::Audience::Trusted;
use headwarden_wire::{self as wire, Page, Reasoned};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::access::{Operator, Reader, TrustedReader};
use crate::error::Reply;
use crate::extract::{Body, Id, Options, field};
use crate::paging::Paging;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(conf_history))
        .routes(routes!(versions))
        .routes(routes!(version))
        .routes(routes!(conf_diff))
        .routes(routes!(accept_conf))
}

/// Every change of the config directory, with its diff.
#[utoipa::path(
    get, path = "/v1/conf/history",
    params(Paging),
    responses((status = OK, body = Page<wire::ConfChange>))
)]
async fn conf_history(
    State(daemon): Shared,
    Reader(audience): Reader,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::ConfChange>> {
    let rows = daemon.store().changes(paging.window()?).await?;
    paging
        .page(rows, |row| row.id.to_string(), |row| daemon.queries.show_change(row, audience))
        .map(Json)
}

/// The stored versions of the config directory, each once.
#[utoipa::path(
    get, path = "/v1/conf/versions",
    params(Paging),
    responses((status = OK, body = Page<wire::ConfVersion>))
)]
async fn versions(
    State(daemon): Shared,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::ConfVersion>> {
    let rows = daemon.store().versions(paging.window()?).await?;
    paging
        .page(
            rows,
            |version| version.id.to_string(),
            |version| daemon.queries.show_version(&version),
        )
        .map(Json)
}

/// One version, with its files.
#[utoipa::path(
    get, path = "/v1/conf/versions/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = wire::ConfVersion))
)]
async fn version(
    State(daemon): Shared,
    Reader(audience): Reader,
    Id(id): Id<VersionId>,
) -> Reply<wire::ConfVersion> {
    Ok(Json(daemon.queries.version(id, audience).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DiffOptions {
    from: Option<String>,
    to: Option<String>,
}

/// Compares two versions.
///
/// A diff is nothing but captured text, so it is not for anonymous callers at all.
#[utoipa::path(
    get, path = "/v1/conf/diff",
    params(DiffOptions),
    security(("token" = [])),
    responses((status = OK, body = wire::ConfDiff))
)]
async fn conf_diff(
    State(daemon): Shared,
    _: TrustedReader,
    Options(options): Options<DiffOptions>,
) -> Reply<wire::ConfDiff> {
    let (from, to) = (field("from", options.from.as_deref())?, field("to", options.to.as_deref())?);
    let (from, to) = daemon.queries.versions_to_compare(from, to).await?;
    Ok(Json(daemon.queries.conf_diff(from, to).await?))
}

/// Makes the version on disk the baseline.
#[utoipa::path(
    post, path = "/v1/conf/accept",
    request_body = Option<Reasoned>,
    responses((status = OK, body = wire::ConfVersion))
)]
async fn accept_conf(
    State(daemon): Shared,
    Operator(who): Operator,
    Body(body): Body<Reasoned>,
) -> Reply<wire::ConfVersion> {
    let id = daemon.controls.accept_conf(&who, body.reason.as_deref()).await?;
    Ok(Json(wire::ConfVersion { files: None, ..daemon.queries.version(id, Trusted).await? }))
}
