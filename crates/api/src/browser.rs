//! Keeps other web pages from using an operator's browser against the daemon.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::Response;

use crate::Problem;

/// With no trusted types, the browser itself refuses to make markup of a string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// The names that requests may address the daemon by.
pub struct Names(pub Vec<String>);

impl Names {
    pub fn vet(&self, is_tcp: bool, method: &Method, headers: &HeaderMap) -> Result<(), Problem> {
        let refuse = |why| Err(Problem::new(StatusCode::FORBIDDEN, why));
        let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
        // SSH can forward a port to the socket. A page can change its browser's languages, but not omit them.
        let may_be_a_browser = is_tcp || headers.contains_key(header::ACCEPT_LANGUAGE);
        if may_be_a_browser && !host.as_ref().is_some_and(|host| self.is_ours(host.host())) {
            return refuse("the Host header is not a name of this daemon; add it to http.hosts");
        }
        if !method.is_safe() && self.is_from_elsewhere(host.as_ref(), headers) {
            return refuse(
                "another site's page may change nothing; if it is a proxy's, add its name to http.hosts",
            );
        }
        Ok(())
    }

    fn has(&self, host: &str) -> bool {
        self.0.iter().any(|name| name.eq_ignore_ascii_case(host))
    }

    /// A web page can point a name of its own at loopback, but it cannot be served from an address.
    fn is_ours(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.eq_ignore_ascii_case("localhost")
            || self.has(host)
    }

    /// Browsers say where a request is from only to localhost and over TLS. Otherwise its origin tells.
    fn is_from_elsewhere(&self, host: Option<&Authority>, headers: &HeaderMap) -> bool {
        if let Some(site) = headers.get("sec-fetch-site") {
            return site != "same-origin" && site != "none";
        }
        headers.get(header::ORIGIN).is_some_and(|origin| {
            let origin = Uri::try_from(origin.as_bytes()).unwrap_or_default();
            !origin.authority().is_some_and(|it| Some(it) == host || self.has(it.host()))
        })
    }
}

/// Nothing that we send may be framed, kept, or taken for another type.
pub async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
