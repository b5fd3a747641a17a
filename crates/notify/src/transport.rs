//! Carries a message to its receiver, once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::Fault;
use headwarden_model::hyperpod::Cloud;
use jiff::Timestamp;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, header, redirect};
use tokio::sync::Mutex;

use crate::Secret;
use crate::secret::web_address;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 300;

/// No receiver may put a page off for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Undelivered {
    pub fault: Fault,
    /// The receiver objects to this message, and may well take the next.
    pub is_rejected: bool,
    /// How long the receiver asks to be left alone.
    pub retry_after: Option<Duration>,
}

impl From<Fault> for Undelivered {
    fn from(fault: Fault) -> Self {
        Self { fault, is_rejected: false, retry_after: None }
    }
}

pub struct Transport {
    cloud: Option<Arc<dyn Cloud>>,
    /// One for each scheme and host, made when first needed: loading the certificates is slow, and can fail.
    clients: Mutex<BTreeMap<String, Client>>,
}

impl Transport {
    pub fn new(cloud: Option<Arc<dyn Cloud>>) -> Self {
        Self { cloud, clients: Mutex::default() }
    }

    pub async fn get(&self, url: &Secret) -> Result<(), Undelivered> {
        finish(self.request(Method::GET, url).await?).await
    }

    /// `fill` gives the request its body and headers.
    pub(crate) async fn post(
        &self,
        url: &Secret,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<(), Undelivered> {
        finish(fill(self.request(Method::POST, url).await?)).await
    }

    pub(crate) fn cloud(&self) -> Result<&dyn Cloud, Fault> {
        self.cloud.as_deref().ok_or(Fault::off("aws.enabled is false"))
    }

    async fn request(&self, method: Method, url: &Secret) -> Result<RequestBuilder, Fault> {
        let url = web_address(&url.read().await?)
            .ok_or(Fault::unreachable("its url does not start with https:// or http://"))?;
        let mut clients = self.clients.lock().await;
        let client = match clients.entry(url.origin().ascii_serialization()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(client_for(&url)?),
        };
        Ok(client.request(method, url))
    }
}

fn client_for(url: &Url) -> Result<Client, Fault> {
    // A redirect would turn a POST into a GET, and look like a delivery.
    let mut builder = Client::builder()
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none())
        .user_agent("headwarden");
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(describe)
}

async fn finish(request: RequestBuilder) -> Result<(), Undelivered> {
    let mut response = request.send().await.map_err(describe)?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let retry_after =
        response.headers().get(header::RETRY_AFTER).and_then(|it| wait_in(it.to_str().ok()?));
    let reply = response.chunk().await.ok().flatten().unwrap_or_default();
    let reply = String::from_utf8_lossy(&reply[..reply.len().min(MAX_REPLY_BYTES)]);
    let objections =
        [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];
    Err(Undelivered {
        fault: Fault::unreachable(format!("it answers {status}")).quoting(reply),
        is_rejected: objections.contains(&status),
        retry_after,
    })
}

/// `Retry-After` is a number of seconds or a date.
fn wait_in(header: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header).ok()?;
        date.timestamp().duration_since(Timestamp::now()).try_into().ok()
    };
    header
        .trim()
        .parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(until_date)
        .map(|wait| wait.min(LONGEST_WAIT))
}

/// Without the URL, which for Slack is the secret.
fn describe(error: reqwest::Error) -> Fault {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Fault::unreachable("it cannot be reached")
        .quoting(causes.last().map(ToString::to_string).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_limit() {
        let waits = [
            "30",
            "99999",
            "Tue, 31 Dec 2999 23:59:59 GMT",
            "Thu, 01 Jan 1970 00:00:00 GMT",
            "soon",
        ];
        assert_eq!(
            waits.map(|it| wait_in(it).map(|it| it.as_secs())),
            [Some(30), Some(600), Some(600), None, None]
        );
    }
}
