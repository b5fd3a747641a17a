//! Events as they are stored, as server-sent events.

use std::convert::Infallible;

use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{StreamExt, stream};
use headwarden_daemon::Daemon;
use headwarden_model::EventId;
use headwarden_store::{EventFilter, Window};
use headwarden_wire::Audience;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use utoipa_axum::routes;

use super::events::EventOptions;
use super::{Routes, Shared};
use crate::Problem;
use crate::access::Viewer;
use crate::extract::{Options, field};

const BATCH: u32 = 500;
const PAUSE: Duration = Duration::from_millis(500);

/// The client resumes, and a token that has been revoked then stops working.
const LIFETIME: Duration = Duration::from_secs(600);

/// Apart, so that anonymous callers cannot use up the operators' share.
static ANONYMOUS: Semaphore = Semaphore::const_new(32);
static TRUSTED: Semaphore = Semaphore::const_new(32);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(event_stream))
}

/// New events as server-sent events. It ends after ten minutes, and the client resumes.
#[utoipa::path(
    get, path = "/v1/events/stream",
    params(EventOptions, ("Last-Event-ID" = Option<String>, Header, nullable = false)),
    responses((status = OK, body = String, content_type = "text/event-stream"))
)]
async fn event_stream(
    State(daemon): Shared,
    viewer: Viewer,
    Options(options): Options<EventOptions>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    let mut filter = options.filter()?;
    let resumed = field(
        "Last-Event-ID",
        headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default()),
    )?;
    // An id that is not given out yet is from a history that has been replaced.
    let newest = newest(&daemon).await?;
    let start = resumed.or(filter.after.take()).map_or(newest, |id: EventId| id.0.clamp(0, newest));
    let share = if viewer.audience == Audience::Trusted { &TRUSTED } else { &ANONYMOUS };
    let permit = share
        .try_acquire()
        .map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "too many streams are open"))?;

    let batches = stream::unfold(
        (daemon, viewer, filter, start, permit),
        |(daemon, mut viewer, filter, after, permit)| async move {
            let (rows, after) = next(&daemon, &filter, after).await.ok()?;
            viewer.refresh();
            let mut shown = Vec::new();
            for row in rows {
                let event = viewer.event(row).await;
                shown.extend(event.and_then(|it| Event::default().id(&it.id).json_data(it).ok()));
            }
            Some((stream::iter(shown), (daemon, viewer, filter, after, permit)))
        },
    );
    // With no data it is not an event, and gives the client an id to resume from even if none comes.
    let opening = stream::iter([Event::default().id(start.to_string())]);
    let events =
        opening.chain(batches.flatten()).take_until(sleep(LIFETIME)).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

async fn newest(daemon: &Daemon) -> headwarden_store::Result<i64> {
    Ok(daemon
        .store()
        .events(Window::newest(1), &EventFilter::default())
        .await?
        .pop()
        .map_or(0, |(id, _)| id.0))
}

/// Waits for ids past `after`, and returns the wanted among the next of them, oldest first, with how far it has read.
async fn next(
    daemon: &Daemon,
    filter: &EventFilter,
    after: i64,
) -> headwarden_store::Result<(Vec<(EventId, headwarden_model::Event)>, i64)> {
    loop {
        let end = newest(daemon).await?.min(after + i64::from(BATCH));
        if end > after {
            let filter = EventFilter { after: Some(EventId(after)), ..filter.clone() };
            let mut events = daemon
                .store()
                .events(Window { before: Some(end + 1), ..Window::newest(BATCH) }, &filter)
                .await?;
            events.reverse();
            return Ok((events, end));
        }
        sleep(PAUSE).await;
    }
}
