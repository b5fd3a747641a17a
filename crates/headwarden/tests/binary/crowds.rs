//! Clients that are slow, idle, too large or too many.

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::api::send;
use crate::rig::{Rig, text};

impl Rig {
    async fn say(&self, words: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.url["http://".len()..]).await.expect("the port");
        stream.write_all(words.as_bytes()).await.expect("room");
        stream
    }

    fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.pid())).expect("the process").count()
    }
}

/// All that comes before the daemon hangs up.
async fn answer(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes).await;
    text(&bytes)
}

#[tokio::test]
async fn no_crowd_starves_the_pollers_or_locks_an_operator_out() {
    let rig = Rig::started().await;
    let mut stream = rig.operator(Method::GET, "/v1/events/stream").send().await.unwrap();
    let (before, mut crowd, mut flood) = (rig.descriptors(), Vec::new(), JoinSet::new());
    for words in [
        "",
        "GET /v1/status HTTP/1.1\r\nHost: loc",
        "GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "GET /v1/events/stream HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ] {
        for _ in 0..120 {
            crowd.push(rig.say(words).await);
        }
    }
    for _ in 0..40 {
        let request = rig.anonymous(Method::GET, "/v1/events?limit=1000");
        flood.spawn(async move {
            while let Some(again) = request.try_clone() {
                let _ = again.send().await;
            }
        });
    }

    let start =
        rig.operator(Method::POST, "/v1/maintenance").body(r#"{"for": "1h", "reason": "x"}"#);
    assert_eq!(send(start).await.0, 200);
    while !text(&stream.chunk().await.unwrap().expect("an open stream")).contains("maintenance") {}
    rig.until_read_again("sagemaker").await;
    rig.until_source("store", "ok").await;
    assert!(rig.descriptors() < before + 300, "{} from {before}", rig.descriptors());
}

#[tokio::test]
async fn a_request_that_is_too_large_or_too_slow_is_turned_away() {
    let rig = Rig::started().await;
    let token = text(&rig.read("state/token"));
    let post = |length: usize, body: &str| {
        format!(
            "POST /v1/maintenance HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
             Connection: close\r\nContent-Length: {length}\r\n\r\n{body}",
            token.trim()
        )
    };
    let nodes = r#"{"for": "1h", "reason": "x", "nodes": "n[1-999999999]"}"#;
    let cases = [
        (format!("GET / HTTP/1.1\r\nX: {}", "x".repeat(33_000)), "431 Request Header"),
        (post(1 << 40, &" ".repeat(66_000)), "413 Payload"),
        (post(nodes.len(), nodes), "more than 65536 names"),
        (post(99, "{"), "408 Request Timeout"),
        ("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n".to_owned(), "200 OK"),
    ];
    let (silent, mut waiting) = (rig.say("").await, Vec::new());
    for (words, expected) in cases {
        waiting.push((rig.say(&words).await, expected));
    }
    for (stream, expected) in waiting {
        let said = answer(stream).await;
        assert!(said.contains(expected), "{expected}: {said}");
    }
    assert_eq!(answer(silent).await, "");
}
