use headwarden_sim::Mischief;
use headwarden_sim::story::FAILED_SCRIPT;
use jiff::Timestamp;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::rig::{Rig, headwarden, items, text, words};

pub fn http() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().expect("a client")
}

impl Rig {
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url))
    }

    pub fn operator(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(
            std::fs::read_to_string(self.path("state/token")).expect("the token").trim(),
        )
    }
}

pub async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.expect("a response");
    let status = response.status();
    let kind = if status.is_success() { "application/json" } else { "application/problem+json" };
    assert_eq!(response.headers()["content-type"], kind);
    (status.as_u16(), response.json().await.expect("JSON"))
}

const ZONES: &str = "/v1/runbooks/suggest-zones/runs";
const G5: &str = r#"{"params": {"type": "g5.12xlarge"}}"#;

#[tokio::test]
async fn changing_anything_takes_the_token() {
    let rig = Rig::started().await;
    for path in [
        ZONES,
        "/v1/runs/1/approve",
        "/v1/runs/1/cancel",
        "/v1/incidents/1/dismiss",
        "/v1/conf/accept",
        "/v1/incidents/1/ack",
        "/v1/incidents/1/silence",
        "/v1/incidents/1/notes",
        "/v1/hooks/alertmanager",
        "/v1/maintenance",
        "/v1/maintenance/end",
        "/v1/breaker/reset",
        "/v1/tokens",
        "/v1/notify/test",
        "/v1/later",
    ] {
        assert_eq!(
            send(rig.anonymous(Method::POST, path).header("x-headwarden-user", "root").body(G5))
                .await
                .0,
            401,
            "{path}"
        );
        assert_eq!(
            send(rig.anonymous(Method::POST, path).bearer_auth("wrong").body(G5)).await.0,
            401,
            "{path}"
        );
    }
    assert_eq!(items(&rig.json("runs").await["items"]).count(), 0);
    let (status, run) = send(rig.operator(Method::POST, ZONES).body(G5)).await;
    assert_eq!((status, words(&run, ["id", "requested_by"])), (200, "run-1 token".into()));
}

#[tokio::test]
async fn a_foreign_host_name_is_refused() {
    let rig = Rig::started().await;
    for (host, expected) in [
        ("localhost:8080", 200),
        ("[::1]", 200),
        ("rebound.example", 403),
        ("localhost.example:1", 403),
    ] {
        assert_eq!(
            send(rig.anonymous(Method::GET, "/v1/status").header("host", host)).await.0,
            expected,
            "{host}"
        );
    }
    assert!(rig.anonymous(Method::GET, "/healthz").send().await.unwrap().status().is_success());
}

#[tokio::test]
async fn an_anonymous_caller_gets_no_captured_text_in_any_field() {
    let rig = Rig::started().await;
    std::fs::write(rig.path("log/slurmctld.log"), "[x] error: PLANTED\n").unwrap();
    std::fs::write(
        rig.path("etc/slurm.conf"),
        "SlurmctldHost=a\nSlurmctldLogFile=/PLANTED\nInclude PLANTED",
    )
    .unwrap();
    for line in FAILED_SCRIPT {
        rig.account.state().log(1, Timestamp::now(), &format!("{line} PLANTED"));
    }
    rig.fail_instance(1);
    rig.account.state().report("Failed", 3, "PLANTED");
    for cause in ["lifecycle.packages", "hyperpod.provisioning", "slurm.config-invalid"] {
        rig.until_incident(cause, "PLANTED").await;
    }
    assert_eq!(rig.run("runbook run restore-accounting --yes").await.status.code(), Some(3));

    for path in [
        "status",
        "incidents?state=all",
        "events?limit=1000",
        "runs",
        "runs/1",
        "conf/versions/2",
        "conf/diff",
    ] {
        let path = format!("/v1/{path}");
        assert!(
            send(rig.operator(Method::GET, &path)).await.1.to_string().contains("PLANTED"),
            "{path}"
        );
        let (_, seen) = send(rig.anonymous(Method::GET, &path)).await;
        assert!(!seen.to_string().contains("PLANTED"), "{path}: {seen}");
    }
}

#[tokio::test]
async fn a_bad_request_names_its_field_and_starts_nothing() {
    let rig = Rig::started().await;
    for (path, body, status, named) in [
        (ZONES, "{", 400, "line 1"),
        (ZONES, "[]", 400, "expected a map"),
        (ZONES, r#"{"dryrun": true}"#, 400, "dryrun"),
        (ZONES, r#"{"params": {"type": 5}}"#, 400, "params.type"),
        (ZONES, r#"{"params": {"kind": "x"}}"#, 400, "kind"),
        (ZONES, r#"{"params": {"type": "g5.xlarge"}, "force": ["nosuch"]}"#, 400, "force"),
        (
            ZONES,
            r#"{"params": {"type": "g5.xlarge"}, "plan_digest": "old"}"#,
            409,
            "plan has changed",
        ),
        (ZONES, &" ".repeat(70_000), 413, "limit"),
        ("/v1/runbooks/reboot/runs", "", 404, "restore-slurm-conf"),
        ("/v1/runs/inc-1/approve", "", 404, "run-7"),
        ("/v1/status", "", 405, "method"),
    ] {
        let (got, problem) = send(rig.operator(Method::POST, path).body(body.to_owned())).await;
        assert!(
            got == status && words(&problem, ["detail"]).contains(named),
            "{path} {named}: {problem}"
        );
    }
    for query in [
        "events?limit=0",
        "events?limit=x",
        "runs?cursor=x",
        "runs?since=soon",
        "incidents?state=shut",
    ] {
        let (got, problem) = send(rig.anonymous(Method::GET, &format!("/v1/{query}"))).await;
        let field = query.split(['?', '=']).nth(1).unwrap();
        assert!(got == 400 && words(&problem, ["detail"]).contains(field), "{query}: {problem}");
    }
    assert_eq!(items(&rig.json("runs").await["items"]).count(), 0);
}

#[tokio::test]
async fn a_dry_run_stores_nothing_and_a_repeated_key_runs_once() {
    let rig = Rig::started().await;
    let (_, plan) =
        send(rig.operator(Method::POST, ZONES).body(G5.replacen('{', r#"{"dry_run": true, "#, 1)))
            .await;
    assert_eq!(plan["id"], Value::Null);

    let bound = G5.replacen('{', &format!(r#"{{"plan_digest": {}, "#, plan["plan_digest"]), 1);
    let keyed = |body: &str| {
        send(rig.operator(Method::POST, ZONES).header("idempotency-key", "k").body(body.to_owned()))
    };
    let (first, second) = tokio::join!(keyed(&bound), keyed(&bound));
    assert_eq!([&first.1["id"], &second.1["id"]], ["run-1", "run-1"]);
    assert_eq!(keyed(&G5.replace("12", "48")).await.0, 409);
    assert_eq!(items(&rig.json("runs").await["items"]).count(), 1);
}

#[tokio::test]
async fn pages_cover_a_list_once_and_follow_goes_on_from_it() {
    let rig = Rig::started().await;
    rig.misbehave("FilterLogEvents", Mischief::EmptyPages);
    let log = |n: usize| rig.account.state().log(1, Timestamp::now(), &n.to_string());
    (0..5).for_each(log);
    rig.until_read_again("lifecycle-logs").await;

    let (mut seen, mut cursor) = (Vec::new(), String::new());
    loop {
        let (_, page) = send(rig.operator(
            Method::GET,
            &format!("/v1/events?source=lifecycle-logs&since=1h&limit=2{cursor}"),
        ))
        .await;
        seen.extend(items(&page["items"]).map(|event| words(event, ["detail"])));
        let Some(next) = page["next"].as_str() else { break };
        cursor = format!("&cursor={next}");
    }
    assert_eq!(seen, ["4", "3", "2", "1", "0"]);

    let mut follow = headwarden(rig.dir.path(), &rig.endpoint);
    follow.args([
        "events",
        "--json",
        "--follow",
        "--limit=1",
        "--source=lifecycle-logs",
        "--url",
        &rig.url,
        "--token-file",
    ]);
    let mut follow =
        follow.arg(rig.path("state/token")).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    for n in 4..7 {
        let event: Value =
            serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        assert_eq!(event["detail"], n.to_string());
        log(n + 1);
    }
    drop(lines);
    log(8);
    assert!(follow.wait().await.unwrap().success(), "a closed pipe is no error");
}

#[tokio::test]
async fn log_text_reaches_the_terminal_escaped() {
    let rig = Rig::started().await;
    rig.account.state().log(1, Timestamp::now(), "\x1b]0;title\x07");
    rig.until_read_again("lifecycle-logs").await;
    assert!(text(&rig.run("events").await.stdout).contains(r"\u{1b}]0;title\u{7}"));
}
