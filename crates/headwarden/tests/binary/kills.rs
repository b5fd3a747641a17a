//! SIGKILL at random moments, while logs grow and a client writes and reads.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use tokio::time::{sleep, timeout};

use crate::rig::{Rig, items, until, words};

#[derive(Default)]
struct Witness {
    asked: usize,
    acknowledged: Vec<String>,
    read: BTreeMap<String, Value>,
}

impl Witness {
    async fn take_a_turn(&mut self, client: &reqwest::Client) -> reqwest::Result<()> {
        self.asked += 1;
        let reason = format!("request {}", self.asked);
        let request = client.post("http://localhost/v1/maintenance");
        request.json(&json!({ "for": "1h", "reason": reason })).send().await?.error_for_status()?;
        self.acknowledged.push(reason);
        let page: Value =
            client.get("http://localhost/v1/events?limit=20").send().await?.json().await?;
        for event in items(&page["items"]) {
            assert_eq!(self.read.entry(words(event, ["id"])).or_insert(event.clone()), event);
        }
        Ok(())
    }
}

#[tokio::test]
async fn nothing_that_was_acknowledged_or_read_is_lost_or_doubled() {
    kill_repeatedly(20).await;
}

#[tokio::test]
#[ignore = "tests/run --long"]
async fn long_series_of_kills_loses_and_doubles_nothing() {
    kill_repeatedly(200).await;
}

async fn kill_repeatedly(kills: usize) {
    let (mut rig, mut random) = (Rig::started().await, fastrand::Rng::with_seed(1));
    rig.until_source("controller-log", "ok").await;
    let mut log = std::fs::File::options()
        .append(true)
        .open(rig.path("log/slurmctld.log"))
        .expect("a file of the test");
    let (client, mut witness, mut lines) = (rig.on_socket(), Witness::default(), 0);
    for _ in 0..kills {
        // One in four is killed while it starts.
        if random.u8(..4) > 0 {
            until("an answer", async || witness.take_a_turn(&client).await.ok()).await;
        }
        for _ in 0..3 {
            lines += 1;
            writeln!(log, "[x] error: line {lines}").expect("a file of the test");
            rig.account.state().log(1, jiff::Timestamp::now(), &format!("output {lines}"));
        }
        let load = async {
            loop {
                let _ = witness.take_a_turn(&client).await;
                sleep(Duration::from_millis(10)).await;
            }
        };
        let _ = timeout(Duration::from_millis(random.u64(..400)), load).await;
        rig.kill().await;
        rig.spawn();
    }

    until("an answer", async || witness.take_a_turn(&client).await.ok()).await;
    rig.until_source("controller-log", "ok").await;
    rig.until_source("lifecycle-logs", "ok").await;
    let events = rig.events().await;
    let mut times = BTreeMap::<_, usize>::new();
    events
        .iter()
        .filter_map(|it| it["detail"].as_str())
        .for_each(|it| *times.entry(it).or_default() += 1);
    let outputs = (1..=lines).map(|n| format!("output {n}"));
    for detail in outputs.chain(witness.acknowledged.clone()) {
        assert_eq!(times.get(&*detail), Some(&1), "{detail}");
    }
    // Past 50 errors in one reading, the rest are counted.
    let counted = events.iter().filter_map(|it| {
        it["summary"]
            .as_str()?
            .strip_prefix("slurmctld logged ")?
            .split(' ')
            .next()?
            .parse::<usize>()
            .ok()
    });
    let logged = (1..=lines).filter_map(|n| times.get(&*format!("error: line {n}")));
    assert_eq!(
        logged.inspect(|times| assert_eq!(**times, 1)).count() + counted.sum::<usize>(),
        lines
    );
    let stored: BTreeMap<_, _> = events.iter().map(|it| (words(it, ["id"]), it)).collect();
    assert!(witness.read.iter().all(|(id, event)| stored.get(id) == Some(&event)));
    println!(
        "{} acknowledged, {} read, {lines} lines",
        witness.acknowledged.len(),
        witness.read.len()
    );

    rig.kill().await;
    assert_eq!(headwarden_store::corrupt_files(&rig.path("state")).len(), 0);
    let mut database =
        SqliteConnection::connect(&rig.path("state/headwarden.db").to_string_lossy())
            .await
            .expect("a file of the test");
    let check = sqlx::query_scalar::<_, String>("PRAGMA integrity_check");
    assert_eq!(check.fetch_one(&mut database).await.expect("a file of the test"), "ok");
}
