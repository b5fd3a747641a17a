//! What each scope of token may do.

use reqwest::Method;

use crate::api::send;
use crate::rig::{Rig, items, text, words};

const DRAIN: &str = "/v1/runbooks/drain-node/runs";
const ZONES: &str = "/v1/runbooks/suggest-zones/runs";

async fn token(rig: &Rig, scope: &str) -> String {
    text(&rig.run(&format!("token create {scope}r --scope {scope}")).await.stdout).trim().to_owned()
}

#[tokio::test]
async fn each_scope_may_do_its_own_part_and_no_more() {
    let mut rig = Rig::started().await;
    let tokens =
        [token(&rig, "read").await, token(&rig, "trigger").await, token(&rig, "operate").await];
    rig.kill().await;
    rig.start().await;
    for (method, path, body, expected) in [
        (Method::GET, "/v1/conf/diff", "", [200, 403, 200]),
        (Method::GET, "/v1/tokens", "", [403, 403, 200]),
        (Method::POST, ZONES, r#"{"params": {"type": "g5.xlarge"}}"#, [403, 200, 200]),
        (Method::POST, DRAIN, r#"{"params": {"node": "a"}, "force": ["held"]}"#, [403, 403, 200]),
        (
            Method::POST,
            "/v1/hooks/alertmanager",
            r#"{"version": "4", "alerts": []}"#,
            [403, 200, 200],
        ),
        (Method::POST, "/v1/runs/99/approve", "", [403, 403, 404]),
        (Method::POST, "/v1/runs/99/cancel", "", [403, 403, 404]),
        (Method::POST, "/v1/incidents/99/ack", "", [403, 403, 404]),
        (Method::POST, "/v1/maintenance", r#"{"for": "1h", "reason": "PLANTED"}"#, [403, 403, 200]),
        (Method::POST, "/v1/breaker/reset", "", [403, 403, 200]),
        (Method::POST, "/v1/tokens", r#"{"name": "more", "scope": "operate"}"#, [403, 403, 200]),
        (Method::POST, "/v1/notify/test", "", [403, 403, 404]),
    ] {
        for (token, expected) in tokens.iter().zip(expected) {
            assert_eq!(
                send(rig.anonymous(method.clone(), path).bearer_auth(token).body(body)).await.0,
                expected,
                "{path}"
            );
        }
    }
    for (token, sees) in tokens.iter().zip([true, false, true]) {
        let (_, status) = send(rig.anonymous(Method::GET, "/v1/status").bearer_auth(token)).await;
        assert_eq!(status.to_string().contains("PLANTED"), sees);
    }

    assert!(rig.run("token revoke operater").await.status.success());
    assert_eq!(send(rig.anonymous(Method::GET, "/v1/status").bearer_auth(&tokens[2])).await.0, 401);
    let listed = rig.json("token list").await;
    assert_eq!(
        Vec::from_iter(items(&listed["items"]).map(|it| words(it, ["name", "secret"]))),
        ["readr null", "triggerr null", "more null"]
    );
}

#[tokio::test]
async fn a_triggers_keys_are_its_own() {
    let rig = Rig::started().await;
    let trigger = token(&rig, "trigger").await;
    let body = |size| format!(r#"{{"params": {{"type": "g5.{size}"}}}}"#);
    let (_, theirs) =
        send(rig.operator(Method::POST, ZONES).header("idempotency-key", "k").body(body("xlarge")))
            .await;
    let ours = || {
        send(
            rig.anonymous(Method::POST, ZONES)
                .bearer_auth(&trigger)
                .header("idempotency-key", "k")
                .body(body("2xlarge")),
        )
    };
    let (first, again) = (ours().await.1, ours().await.1);
    assert_eq!(
        [theirs, first, again].map(|run| words(&run, ["id", "requested_by"])),
        ["run-1 token", "run-2 token triggerr", "run-2 token triggerr"]
    );
}

#[tokio::test]
async fn a_bad_field_is_named() {
    let rig = Rig::started().await;
    for (path, body, field) in [
        (DRAIN, r#"{"params": {"node": "a;reboot"}}"#, "node:"),
        (DRAIN, r#"{"params": {"node": "a", "nod": "a"}}"#, "\"nod\""),
        (DRAIN, r#"{"params": {"node": ["a"]}}"#, "params.node"),
        ("/v1/runbooks/start-service/runs", r#"{"params": {"unit": "sshd"}}"#, "unit:"),
        ("/v1/runbooks/rollback-slurm-conf/runs", r#"{"params": {"version": "77"}}"#, "version:"),
        ("/v1/maintenance", r#"{"for": "a while", "reason": "x"}"#, "for:"),
        ("/v1/maintenance", r#"{"for": "1h"}"#, "reason:"),
        ("/v1/maintenance", r#"{"for": "1h", "reason": "x", "nodes": "a b;c"}"#, "nodes:"),
        ("/v1/tokens", r#"{"name": "a: b", "scope": "read"}"#, "name:"),
        ("/v1/hooks/alertmanager", r#"{"alerts": [{"status": "firing"}]}"#, "alerts[0]"),
    ] {
        let (status, problem) = send(rig.operator(Method::POST, path).body(body)).await;
        assert!(status == 400 && words(&problem, ["detail"]).contains(field), "{body}: {problem}");
    }
    assert_eq!(items(&rig.json("runs").await["items"]).count(), 0);
}

#[tokio::test]
async fn the_status_shows_what_people_have_said_and_switched() {
    let rig = Rig::started().await;
    rig.fail_instance(1);
    let id = words(&rig.until_incident("lifecycle.script", "").await, ["id"]);
    for command in [
        &format!("ack {id}"),
        &format!("silence {id} --for 2h"),
        &format!("note {id} asked-support"),
        "maintenance start --for 1h --reason patching",
    ] {
        assert!(rig.run(command).await.status.success(), "{command}");
    }
    let screen = text(&rig.run("status").await.stdout);
    for expected in [
        "MAINTENANCE of the cluster",
        ": patching",
        "taken on by",
        "silenced for 1h 59m",
        ": asked-support",
    ] {
        assert!(screen.contains(expected), "{expected}: {screen}");
    }
    assert!(text(&rig.run("maintenance end").await.stdout).contains(&id));
}
