use axum::Json;
use axum::extract::State;
use headwarden_model::job::JobRef;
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
    /// Lists the tasks of this array, which is otherwise one entry.
    #[param(format = Int64, maximum = 4294967295_u32)]
    array: Option<u32>,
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
    let (window, array) = (paging.window()?, options.array.map(u64::from));
    let rows =
        daemon.store().job_list(window, options.failed, array, viewer.only_jobs_of()).await?;
    let Page { items: records, next } = paging.page(rows, |(id, _)| id.to_string(), |row| row.1)?;
    let mut items = Vec::new();
    for record in &records {
        items.push(viewer.job(match array {
            Some(_) => daemon.queries.show_job(record, viewer.of(record)),
            None => daemon.queries.job_or_array(record, viewer.of(record)).await?,
        }));
    }
    Ok(Json(Page { items, next }))
}

/// The record of one job, such as `12` or `12_3`.
#[utoipa::path(
    get, path = "/v1/jobs/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = wire::Job))
)]
async fn job(State(daemon): Shared, viewer: Viewer, Id(id): Id<JobRef>) -> Reply<wire::Job> {
    let job = daemon.queries.job(&id, viewer.only_jobs_of(), |record| viewer.of(record)).await?;
    Ok(Json(viewer.job(job)))
}
