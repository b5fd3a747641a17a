use axum::Json;
use axum::extract::State;
use headwarden_model::NodeName;
use headwarden_model::node::Node;
use headwarden_wire::{self as wire, Page};
use utoipa_axum::routes;

use super::{Routes, Shared};
use crate::access::Viewer;
use crate::error::Reply;
use crate::extract::{Id, Options};
use crate::paging::Paging;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(nodes))
        .routes(routes!(node_map))
        .routes(routes!(node))
        .routes(routes!(timeline))
}

/// The nodes, in order of name. `since` is the time of a node's reason.
#[utoipa::path(
    get, path = "/v1/nodes",
    params(Paging),
    responses((status = OK, body = Page<wire::Node>))
)]
async fn nodes(
    State(daemon): Shared,
    viewer: Viewer,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::Node>> {
    viewer.may_see_nodes()?;
    let since = paging.since()?;
    let wanted = |name: &NodeName, node: &Node| {
        Some(name.as_ref()) > paging.cursor.as_deref()
            && node.reason.as_ref().and_then(|it| it.at) >= since
    };
    let rows = daemon.queries.nodes(wanted, paging.limit()? as usize + 1, viewer.audience)?;
    paging.page(rows, |node| node.name.clone(), |node| node).map(Json)
}

/// Every node in few bytes: those that are alike share a row.
#[utoipa::path(get, path = "/v1/node-map", responses((status = OK, body = wire::NodeMap)))]
async fn node_map(State(daemon): Shared, viewer: Viewer) -> Reply<wire::NodeMap> {
    viewer.may_see_nodes()?;
    Ok(Json(daemon.queries.node_map(viewer.audience)?))
}

/// One node, by a name, address or instance id that it has or had.
#[utoipa::path(
    get, path = "/v1/nodes/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = wire::NodeInFull))
)]
async fn node(
    State(daemon): Shared,
    viewer: Viewer,
    Id(id): Id<String>,
) -> Reply<wire::NodeInFull> {
    viewer.may_see_nodes()?;
    Ok(Json(viewer.node(daemon.queries.node(&id, viewer.audience).await?).await))
}

/// What has happened to a node and to each of its instances, the latest first.
#[utoipa::path(
    get, path = "/v1/nodes/{id}/timeline",
    params(("id" = String, Path), Paging),
    responses((status = OK, body = Page<wire::Event>))
)]
async fn timeline(
    State(daemon): Shared,
    viewer: Viewer,
    Id(id): Id<String>,
    Options(paging): Options<Paging>,
) -> Reply<Page<wire::Event>> {
    viewer.may_see_nodes()?;
    let fetch = |window| daemon.queries.timeline(&id, window);
    paging.sift(fetch, |(id, _)| id.0, |row| viewer.event(row)).await.map(Json)
}
