//! The other end of the SDK's HTTP: SageMaker, CloudWatch Logs and EC2 on one loopback port.

mod answers;

use std::collections::BTreeMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::{instance_id, lock};

/// Serves until it is dropped.
pub struct Account {
    endpoint: String,
    state: Arc<Mutex<AccountState>>,
    server: JoinHandle<io::Result<()>>,
}

#[derive(Debug)]
pub struct AccountState {
    pub status: &'static str,
    pub failure_message: &'static str,
    /// The worker group's TargetCount. Its CurrentCount follows from `instances`.
    pub target: usize,
    pub instances: Vec<Instance>,
    pub logs: Vec<LogEvent>,
    /// The most items in one page, whatever the caller asks for.
    pub page_size: usize,
    /// By operation, such as `DescribeCluster`.
    pub mischief: BTreeMap<&'static str, Mischief>,
    /// How often each operation has been called.
    pub calls: BTreeMap<String, usize>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub status: &'static str,
    pub message: &'static str,
}

#[derive(Clone, Debug)]
pub struct LogEvent {
    pub id: usize,
    pub instance: String,
    pub time: Timestamp,
    pub message: String,
}

/// A way in which AWS is known to answer badly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mischief {
    Deny,
    Throttle,
    Hang,
    /// An empty page, with a token, before each page that has items.
    EmptyPages,
    /// The first page, with the same token, for ever.
    RepeatToken,
    /// A successful reply with no fields.
    Nothing,
}

impl AccountState {
    /// Adds a line to an instance's lifecycle stream. `time` may be long past, as for a late write.
    pub fn log(&mut self, instance: &str, time: Timestamp, message: &str) {
        self.logs.push(LogEvent {
            id: self.logs.len(),
            instance: instance.to_owned(),
            time,
            message: message.to_owned(),
        });
    }
}

impl Account {
    /// A cluster in service with this many workers.
    pub async fn start(workers: usize) -> io::Result<Self> {
        let running = |node| Instance { id: instance_id(node), status: "Running", message: "" };
        let state = Arc::new(Mutex::new(AccountState {
            status: "InService",
            failure_message: "",
            target: workers,
            instances: (1..=workers).map(running).collect(),
            logs: Vec::new(),
            page_size: 100,
            mischief: BTreeMap::new(),
            calls: BTreeMap::new(),
        }));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let app = Router::new().fallback(answer).with_state(state.clone());
        Ok(Self { endpoint, state, server: tokio::spawn(axum::serve(listener, app).into_future()) })
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    pub fn state(&self) -> MutexGuard<'_, AccountState> {
        lock(&self.state)
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn answer(
    State(state): State<Arc<Mutex<AccountState>>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    // The JSON services name the operation in a header, and EC2 in its form.
    let target =
        headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.rsplit('.').next());
    let request: Value = match target {
        Some(_) => serde_json::from_str(&body).unwrap_or_default(),
        None => form_urlencoded::parse(body.as_bytes())
            .map(|(key, value)| (key, json!(value)))
            .collect(),
    };
    let operation = target.or(request["Action"].as_str()).unwrap_or_default();
    let error = |json_code: &str, ec2_code: &str| {
        let body = match target {
            Some(_) => json!({ "__type": json_code, "Message": format!("simulated {json_code}") })
                .to_string(),
            None => format!(
                "<Response><Errors><Error><Code>{ec2_code}</Code><Message>simulated</Message></Error></Errors></Response>"
            ),
        };
        (StatusCode::BAD_REQUEST, body).into_response()
    };

    let mischief = {
        let mut state = lock(&state);
        *state.calls.entry(operation.to_owned()).or_default() += 1;
        state.mischief.get(operation).copied()
    };
    match mischief {
        Some(Mischief::Deny) => error("AccessDeniedException", "UnauthorizedOperation"),
        Some(Mischief::Throttle) => error("ThrottlingException", "RequestLimitExceeded"),
        Some(Mischief::Hang) => std::future::pending().await,
        Some(Mischief::Nothing) => "{}".into_response(),
        _ => answers::answer(&lock(&state), operation, &request, mischief)
            .map_or_else(|code| error(code, code), String::into_response),
    }
}
