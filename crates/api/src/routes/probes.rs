use axum::Json;
use axum::extract::State;
use headwarden_model::NodeName;
use headwarden_wire::{self as wire, Audience, Page};
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::access::{Operator, Viewer};
use crate::error::Reply;
use crate::extract::{Body, Options};
use crate::paging::Paging;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(probes, probe))
}

/// The latest probe of each node that has had one, in order of name.
#[utoipa::path(
    get, path = "/v1/probes",
    params(Paging),
    responses((status = OK, body = Page<wire::NodeProbe>))
)]
async fn probes(
    State(daemon): Shared,
    viewer: Viewer,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::NodeProbe>> {
    viewer.may_see_nodes()?;
    let (since, after) = (paging.since()?, paging.cursor.as_deref());
    let wanted = |name: &NodeName, time| Some(name.as_ref()) > after && Some(time) >= since;
    let rows = daemon.queries.probes(wanted, paging.limit()? as usize + 1, viewer.audience);
    paging.page(rows, |probe| probe.node.clone(), |probe| probe).map(Json)
}

/// Probes nodes now, and answers when all have answered or run out of time.
#[utoipa::path(
    post, path = "/v1/probes",
    request_body = wire::ProbeRequest,
    responses((status = OK, body = wire::ProbeReport))
)]
async fn probe(
    State(daemon): Shared,
    _: Operator,
    Body(request): Body<wire::ProbeRequest>,
) -> Reply<wire::ProbeReport> {
    let nodes = daemon.probes.request(&request.nodes).await?;
    let probes =
        daemon.queries.probes(|name, _| nodes.contains(name), nodes.len(), Audience::Trusted);
    Ok(Json(wire::ProbeReport::new(probes, nodes.len())))
}
