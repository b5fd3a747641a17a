//! Accepts connections, and sees to it that no crowd of them keeps an operator out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::task::{AbortHandle, JoinSet};

use crate::access::Peer;

/// For each listener. Both together leave half of the usual 1,024 descriptors to the pollers.
const MAX_CONNECTIONS: usize = 256;

const MAX_HEAD_BYTES: usize = 32 << 10;

/// For a request's head, counted from the last answer, and then again for its body.
pub const TIME_TO_ASK: Duration = Duration::from_secs(15);

/// Each request carries the one that it came on.
pub struct Connection {
    pub peer: Peer,
    is_known: AtomicBool,
}

impl Connection {
    /// Its caller is not anonymous, so it is the last to be closed.
    pub fn vouch_for(&self) {
        self.is_known.store(true, Ordering::Relaxed);
    }
}

/// Never returns. Dropping it closes every connection.
pub async fn serve<L: Listener>(mut listener: L, app: Router, peer: fn(&L::Io) -> Peer) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(TIME_TO_ASK).max_buf_size(MAX_HEAD_BYTES);
    let (mut tasks, mut open) = (JoinSet::new(), Vec::<(Arc<Connection>, AbortHandle)>::new());
    loop {
        let (stream, _) = listener.accept().await;
        while tasks.try_join_next().is_some() {}
        open.retain(|(_, task)| !task.is_finished());
        // The newcomer may be an operator, so it is the oldest stranger who goes.
        if open.len() >= MAX_CONNECTIONS {
            let stranger = open.iter().position(|(it, _)| !it.is_known.load(Ordering::Relaxed));
            open.remove(stranger.unwrap_or(0)).1.abort();
        }

        let peer = peer(&stream);
        let connection =
            Arc::new(Connection { peer, is_known: peer.operator_uid().is_some().into() });
        let (app, carried) = (TowerToHyperService::new(app.clone()), connection.clone());
        let answer = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(carried.clone());
            app.call(request)
        });
        open.push((connection, tasks.spawn(http.serve_connection(TokioIo::new(stream), answer))));
        // Its first request is read before many more are let in.
        tokio::task::yield_now().await;
    }
}
