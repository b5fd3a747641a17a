use reqwest::{Method, Response};
use serde_json::Value;

use crate::api::send;
use crate::rig::{Rig, items, text, words};

const STREAM: &str = "/v1/events/stream";

/// The events up to the first that holds `last`.
async fn read_until(mut stream: Response, last: &str) -> Vec<Value> {
    let mut all = Vec::new();
    while !(text(&all).contains(last) && all.ends_with(b"\n\n")) {
        all.extend(stream.chunk().await.expect("the stream").expect("more of it"));
    }
    text(&all)
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
        .collect()
}

#[tokio::test]
async fn a_stream_starts_with_what_is_new_and_resumes_with_nothing_lost_or_doubled() {
    let rig = Rig::started().await;
    let live =
        rig.anonymous(Method::GET, &format!("{STREAM}?source=headwarden")).send().await.unwrap();
    rig.run("maintenance start --for 1h --reason PLANTED").await;
    let seen = read_until(live, "began maintenance").await;
    assert!(
        seen.iter()
            .all(|event| event["source"] == "headwarden" && !event.to_string().contains("PLANTED"))
    );

    // More than one batch, with the client away.
    let last = words(seen.last().unwrap(), ["id"]);
    for line in 0..600 {
        rig.account.state().log(1, jiff::Timestamp::now(), &format!("line {line}"));
    }
    let stored = async || rig.json("events --source lifecycle-logs --limit 1000").await;
    crate::rig::until("the lines", async || {
        (items(&stored().await["items"]).count() >= 600).then_some(())
    })
    .await;
    rig.run("maintenance end").await;
    let resumed =
        rig.operator(Method::GET, STREAM).header("last-event-id", &last).send().await.unwrap();
    let ids: Vec<i64> = read_until(resumed, "is over")
        .await
        .iter()
        .map(|event| words(event, ["id"]).parse().unwrap())
        .collect();

    let (_, listed) =
        send(rig.operator(Method::GET, &format!("/v1/events?after={last}&limit=1000"))).await;
    let listed: Vec<i64> =
        items(&listed["items"]).rev().map(|event| words(event, ["id"]).parse().unwrap()).collect();
    assert!(ids.len() > 600 && listed.starts_with(&ids), "{ids:?}");
}

#[tokio::test]
async fn anonymous_streams_cannot_crowd_out_an_operator() {
    let rig = Rig::started().await;
    let mut open = Vec::new();
    for _ in 0..33 {
        open.push(rig.anonymous(Method::GET, STREAM).send().await.unwrap());
    }
    assert_eq!([open[31].status(), open[32].status()], [200, 429]);
    assert_eq!(rig.operator(Method::GET, STREAM).send().await.unwrap().status(), 200);
    assert_eq!(
        send(rig.operator(Method::GET, STREAM).header("last-event-id", "soon")).await.0,
        400
    );
    drop(open);
    crate::rig::until("room", async || {
        rig.anonymous(Method::GET, STREAM).send().await.ok().filter(|it| it.status() == 200)
    })
    .await;
}
