use axum::Json;
use axum::extract::State;
use headwarden_model::{JobRecord, JobRef};
use headwarden_wire::{self as wire, Page};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::access::Viewer;
use crate::error::Reply;
use crate::extract::{Id, Options};
use crate::paging::Paging;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(jobs)).routes(routes!(job))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct JobOptions {
    #[serde(default)]
    #[param(required = false)]
    failed: bool,
}

/// The recorded jobs.
#[utoipa::path(
    get, path = "/v1/jobs",
    params(Paging, JobOptions),
    responses((status = OK, body = Page<wire::Job>))
)]
async fn jobs(
    State(daemon): Shared,
    viewer: Viewer,
    Options(paging): Options<Paging>,
    Options(options): Options<JobOptions>,
) -> Reply<Page<wire::Job>> {
    let rows = daemon.store().jobs(paging.window()?, options.failed).await?;
    let show = |(_, record): (i64, JobRecord)| daemon.show_job(&record, viewer.of(&record));
    paging.page(rows, |(row, _)| row.to_string(), show).map(Json)
}

/// The record of one job, such as `12` or `12_3`.
#[utoipa::path(
    get, path = "/v1/jobs/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = wire::Job))
)]
async fn job(State(daemon): Shared, viewer: Viewer, Id(id): Id<JobRef>) -> Reply<wire::Job> {
    Ok(Json(daemon.job(&id, |record| viewer.of(record)).await?))
}
