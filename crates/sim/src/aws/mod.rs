//! The other end of the SDK's HTTP: SageMaker, CloudWatch Logs and EC2 on one loopback port.

mod ec2;
mod logs;
mod sagemaker;
mod state;

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub use self::state::*;
use crate::lock;

/// Bounds the memory of a demo that is left running.
const MAX_CALLS_KEPT: usize = 100_000;

/// The body of a reply, or an error code.
type Answer<T> = Result<T, &'static str>;

/// Serves until it is dropped.
pub struct Account {
    endpoint: String,
    state: Arc<Mutex<AccountState>>,
    server: JoinHandle<io::Result<()>>,
}

impl Account {
    /// A cluster in service with this many workers.
    pub async fn start(workers: usize) -> io::Result<Self> {
        let state = Arc::new(Mutex::new(AccountState::new(workers)));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let app = Router::new().fallback(serve).with_state(state.clone());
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

struct Call<'a> {
    operation: &'a str,
    request: &'a Value,
    mischief: Option<Mischief>,
    page_size: usize,
}

impl Call<'_> {
    fn text(&self, field: &str) -> Option<&str> {
        self.request[field].as_str()
    }

    /// One page of at most `most` items, and the token of the next.
    ///
    /// A token is the offset, behind an `e` where an empty page has already been given for it.
    fn page<'a, T>(&self, items: &'a [T], token: &str, most: usize) -> (&'a [T], Option<String>) {
        let token = self.text(token).unwrap_or("0");
        let start = match self.mischief {
            Some(Mischief::EmptyPages) if !token.starts_with('e') => {
                return (&[], Some(format!("e{token}")));
            }
            Some(Mischief::RepeatToken) => 0,
            _ => token.trim_start_matches('e').parse().unwrap_or(0).min(items.len()),
        };
        let end = items.len().min(start + most.min(self.page_size));
        (&items[start..end], (end < items.len()).then(|| end.to_string()))
    }
}

/// AWS leaves out a field that has no value.
fn without_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(without_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(without_nulls),
        _ => {}
    }
}

fn answer(state: &mut AccountState, service: &str, call: &Call) -> Answer<String> {
    let as_json = |mut reply: Value| {
        without_nulls(&mut reply);
        reply.to_string()
    };
    let reply = match service {
        "sagemaker" => sagemaker::answer(state, call).map(as_json),
        "logs" => logs::answer(state, call).map(as_json),
        _ => ec2::answer(state, call),
    }?;
    if let Some(transcript) = &mut state.transcript {
        let Call { operation, request, .. } = call;
        transcript.insert(json!({ "service": service, "operation": operation, "request": request, "reply": reply }).to_string());
    }
    Ok(reply)
}

async fn serve(
    State(state): State<Arc<Mutex<AccountState>>>,
    headers: HeaderMap,
    body: String,
) -> Response {
    // The JSON services name the operation in a header, and EC2 in its form.
    let target =
        headers.get("x-amz-target").and_then(|target| target.to_str().ok()?.split_once('.'));
    let request: Value = match target {
        Some(_) => serde_json::from_str(&body).unwrap_or_default(),
        None => form_urlencoded::parse(body.as_bytes())
            .map(|(key, value)| (key, json!(value)))
            .collect(),
    };
    let (service, operation) = match target {
        Some(("SageMaker", operation)) => ("sagemaker", operation),
        Some((_, operation)) => ("logs", operation),
        None => ("ec2", request["Action"].as_str().unwrap_or_default()),
    };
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

    let (call, latency) = {
        let mut state = lock(&state);
        let times = state.calls.entry(operation.to_owned()).or_default();
        times.extend((times.len() < MAX_CALLS_KEPT).then(Instant::now));
        let mischief = state.mischief.get(operation).or(state.mischief.get("*")).copied();
        (Call { operation, request: &request, mischief, page_size: state.page_size }, state.latency)
    };
    tokio::time::sleep(latency).await;
    match call.mischief {
        Some(Mischief::Deny) => error("AccessDeniedException", "UnauthorizedOperation"),
        Some(Mischief::Expire) => error("ExpiredTokenException", "RequestExpired"),
        Some(Mischief::Throttle) => error("ThrottlingException", "RequestLimitExceeded"),
        Some(Mischief::Hang) => std::future::pending().await,
        Some(Mischief::Nothing) => "{}".into_response(),
        _ => answer(&mut lock(&state), service, &call)
            .map_or_else(|code| error(code, code), String::into_response),
    }
}
