//! The HTTP API, on TCP and on a Unix socket. docs/api.md describes it.

mod access;
mod controls;
mod error;
mod extract;
mod metrics;
mod read;
mod stream;
mod token;
mod write;

use std::fs::Permissions;
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use headwarden_daemon::Daemon;
use tokio::net::{TcpListener, UnixListener, UnixStream};

use access::{Gate, Peer};
use error::Problem;
pub use token::Token;

const MAX_BODY_BYTES: usize = 64 << 10;

/// One group may hold an alert for every node.
const MAX_ALERTS_BYTES: usize = 4 << 20;

/// Both listeners, bound and not yet answering.
pub struct Listeners {
    tcp: TcpListener,
    unix: UnixListener,
    socket: SocketFile,
}

struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

impl Listeners {
    pub async fn bind(address: SocketAddr, socket: &Path) -> io::Result<Self> {
        let on = |place: &dyn std::fmt::Display, error: io::Error| {
            io::Error::new(error.kind(), format!("cannot listen on {place}: {error}"))
        };
        let tcp = TcpListener::bind(address).await.map_err(|error| on(&address, error))?;
        let unix = bind_socket(socket).await.map_err(|error| on(&socket.display(), error))?;
        Ok(Self { tcp, unix, socket: SocketFile(socket.to_owned()) })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    /// Answers until it is dropped. `hosts` are the names that requests may address it by.
    pub async fn serve(
        self,
        daemon: Arc<Daemon>,
        token: Token,
        hosts: Vec<String>,
    ) -> io::Result<()> {
        let Self { tcp, unix, socket: _socket } = self;
        let gate = middleware::from_fn_with_state(
            Arc::new(Gate { token, hosts, daemon: daemon.clone() }),
            access::admit,
        );
        let app =
            routes().layer(gate).with_state(daemon).into_make_service_with_connect_info::<Peer>();
        tokio::try_join!(
            axum::serve(tcp, app.clone()).into_future(),
            axum::serve(unix, app).into_future()
        )
        .map(drop)
    }
}

async fn bind_socket(path: &Path) -> io::Result<UnixListener> {
    if UnixStream::connect(path).await.is_ok() {
        return Err(io::Error::new(io::ErrorKind::AddrInUse, "another daemon is listening there"));
    }
    // A daemon that was killed leaves its socket behind.
    let _ = std::fs::remove_file(path);
    let listener = UnixListener::bind(path)?;
    // Anyone may connect. What they may do follows from their uid.
    std::fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok(listener)
}

fn routes() -> Router<Arc<Daemon>> {
    Router::new()
        .route("/healthz", get(read::health))
        .route("/metrics", get(metrics::metrics))
        .route("/v1/status", get(read::status))
        .route("/v1/incidents", get(read::incidents))
        .route("/v1/incidents/{id}", get(read::incident))
        .route("/v1/incidents/{id}/dismiss", post(write::dismiss))
        .route("/v1/incidents/{id}/ack", post(write::acknowledge))
        .route("/v1/incidents/{id}/silence", post(write::silence))
        .route("/v1/incidents/{id}/notes", post(write::note))
        .route("/v1/events", get(read::events))
        .route("/v1/events/stream", get(stream::events))
        .route("/v1/events/{id}", get(read::event))
        .route("/v1/jobs", get(read::jobs))
        .route("/v1/jobs/{id}", get(read::job))
        .route("/v1/nodes", get(read::nodes))
        .route("/v1/nodes/{id}", get(read::node))
        .route("/v1/runbooks", get(read::runbooks))
        .route("/v1/runbooks/{name}", get(read::runbook))
        .route("/v1/runbooks/{name}/runs", post(write::run))
        .route("/v1/runs", get(read::runs))
        .route("/v1/runs/{id}", get(read::run))
        .route("/v1/runs/{id}/approve", post(write::approve))
        .route("/v1/runs/{id}/cancel", post(write::cancel))
        .route("/v1/conf/versions", get(read::versions))
        .route("/v1/conf/versions/{id}", get(read::version))
        .route("/v1/conf/diff", get(read::conf_diff))
        .route("/v1/conf/accept", post(write::accept_conf))
        .route(
            "/v1/hooks/alertmanager",
            post(write::alertmanager).layer(DefaultBodyLimit::max(MAX_ALERTS_BYTES)),
        )
        .route("/v1/maintenance", get(controls::maintenance).post(controls::start_maintenance))
        .route("/v1/maintenance/end", post(controls::end_maintenance))
        .route("/v1/breaker", get(controls::breaker))
        .route("/v1/breaker/reset", post(controls::reset_breaker))
        .route("/v1/tokens", get(controls::tokens).post(controls::create_token))
        .route("/v1/tokens/{name}/revoke", post(controls::revoke_token))
        .route("/v1/notify/test", post(controls::test_channels))
        .fallback(async || Problem::not_found("there is no such route; start at /v1/status"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}
