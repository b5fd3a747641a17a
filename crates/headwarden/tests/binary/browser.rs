//! What another site's page can make an operator's browser send.

use reqwest::{Client, Method};

use crate::api::send;
use crate::rig::Rig;

#[tokio::test]
async fn another_sites_page_changes_nothing_even_with_the_token() {
    let rig = Rig::started().await;
    for (header, value, expected) in [
        ("sec-fetch-site", "cross-site", 403),
        ("sec-fetch-site", "same-site", 403),
        ("origin", "http://elsewhere.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "same-origin", 200),
        ("origin", &rig.url, 200),
    ] {
        let request = rig.operator(Method::POST, "/v1/breaker/reset").header(header, value);
        assert_eq!(send(request).await.0, expected, "{header}: {value}");
    }
}

#[tokio::test]
async fn a_port_that_is_forwarded_to_the_socket_is_guarded_too() {
    let rig = Rig::started().await;
    let client = Client::builder().unix_socket(rig.path("run/api.sock")).tls_certs_only([]);
    let client = client.build().unwrap();
    let reset = |host: &str, site| {
        let request = client.post(format!("http://{host}/v1/breaker/reset"));
        send(request.header("accept-language", "en").header("sec-fetch-site", site))
    };
    assert_eq!(reset("localhost:7311", "same-origin").await.0, 200);
    assert_eq!(reset("localhost:7311", "cross-site").await.0, 403);
    assert_eq!(reset("rebound.example:7311", "same-origin").await.0, 403);
}

#[tokio::test]
async fn nothing_that_is_served_can_be_framed_kept_or_read_from_elsewhere() {
    let rig = Rig::started().await;
    for path in ["/", "/page/main.js", "/v1/status", "/v1/nodes/none", "/none"] {
        let request = rig.anonymous(Method::GET, path).header("origin", "http://elsewhere.example");
        let response = request.send().await.unwrap();
        let header = |name| response.headers().get(name).and_then(|it| it.to_str().ok());
        assert!(header("content-security-policy").unwrap().contains("frame-ancestors 'none'"));
        assert_eq!(
            ["x-content-type-options", "cache-control", "access-control-allow-origin"].map(header),
            [Some("nosniff"), Some("no-store"), None],
            "{path}"
        );
        let rebound = rig.anonymous(Method::GET, path).header("host", "rebound.example");
        assert_eq!(send(rebound).await.0, 403, "{path}");
    }
}
