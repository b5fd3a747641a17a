use headwarden_sim::story::FAILED_SCRIPT;
use headwarden_sim::{Mischief, instance_id};

use crate::rig::{Rig, items, until, words};

impl Rig {
    /// Writes a line that is stamped this many minutes ago.
    fn log(&self, node: usize, minutes_ago: i64, message: &str) {
        self.account.state().log(node, headwarden_sim::minutes_ago(minutes_ago), message);
    }

    async fn stored_lines(&self) -> Vec<String> {
        let events = self.json("events --source lifecycle-logs --limit 5000").await;
        let mut lines: Vec<_> =
            items(&events["items"]).map(|event| words(event, ["detail"])).collect();
        lines.sort();
        lines
    }

    /// Waits for the lines, and then for further scans that could double them.
    async fn assert_stored_once(&self, expected: &[impl AsRef<str>]) {
        until("every line", async || {
            (self.stored_lines().await.len() >= expected.len()).then_some(())
        })
        .await;
        self.until_read_again("lifecycle-logs").await;
        assert_eq!(
            self.stored_lines().await,
            expected.iter().map(AsRef::as_ref).collect::<Vec<_>>()
        );
    }
}

#[tokio::test]
async fn paging_and_kills_lose_and_double_nothing() {
    let mut rig = Rig::new().await;
    rig.account.state().page_size = 3;
    rig.misbehave("FilterLogEvents", Mischief::EmptyPages);
    let lines: Vec<_> = (0..60).map(|n| format!("line {n:03}")).collect();
    lines.iter().for_each(|line| rig.log(1, 60, line));

    for pages in [5, 20, 11] {
        rig.start().await;
        rig.until_called_again("FilterLogEvents", pages).await;
        rig.kill().await;
    }
    rig.start().await;
    rig.assert_stored_once(&lines).await;
}

#[tokio::test]
async fn late_events_arrive_and_duplicates_do_not() {
    let mut rig = Rig::started().await;
    rig.log(1, 0, "a: on time");
    rig.assert_stored_once(&["a: on time"]).await;

    rig.log(1, 8, "b: late");
    rig.log(1, -60, "c: from a fast clock");
    rig.log(1, 0, "d: said twice");
    rig.log(1, 0, "d: said twice");
    let delivered_again = rig.account.state().logs[0].clone();
    rig.account.state().logs.push(delivered_again);
    let mut expected =
        vec!["a: on time", "b: late", "c: from a fast clock", "d: said twice", "d: said twice"];
    rig.assert_stored_once(&expected).await;

    rig.stop().await;
    rig.log(2, 13 * 24 * 60, "e: as late as CloudWatch allows");
    rig.start().await;
    expected.push("e: as late as CloudWatch allows");
    rig.assert_stored_once(&expected).await;
}

#[tokio::test]
async fn a_scan_that_is_cut_short_is_made_again() {
    let mut rig = Rig::new().await;
    rig.account.state().page_size = 1;
    ["a", "b", "c"].iter().for_each(|line| rig.log(1, 24 * 60, line));
    rig.misbehave("FilterLogEvents", Mischief::RepeatToken);
    rig.start().await;
    for mischief in [Mischief::RepeatToken, Mischief::Throttle] {
        rig.misbehave("FilterLogEvents", mischief);
        rig.until_called_again("FilterLogEvents", 4).await;
        rig.until_source("lifecycle-logs", "unreachable").await;
        assert_eq!(rig.stored_lines().await, ["a"]);
    }
    rig.behave();
    rig.assert_stored_once(&["a", "b", "c"]).await;
}

#[tokio::test]
async fn a_late_line_turns_a_failed_script_into_its_cause() {
    let rig = Rig::started().await;
    let is_cause = |line: &&&str| line.starts_with("E: ");
    for node in [2, 3] {
        rig.write_log(node, 3, &FAILED_SCRIPT[..2]);
        FAILED_SCRIPT[2..]
            .iter()
            .filter(|line| !is_cause(line))
            .for_each(|line| rig.log(node, 1, line));
        rig.fail_instance(node);
    }
    rig.until_incident("lifecycle.script", "CalledProcessError").await;

    FAILED_SCRIPT.iter().filter(is_cause).for_each(|line| rig.log(2, 2, line));
    let incident = rig.until_incident("lifecycle.packages", &instance_id(3)).await;
    assert!(words(&incident, ["summary"]).starts_with("2 instances failed"));
    assert_eq!(rig.incidents().await, ["lifecycle.packages apt-locked null"]);
    assert!(rig.stored_lines().await.contains(&"+ export REGISTRY_TOKEN=***".to_owned()));

    for node in [2, 3] {
        rig.log(node, 0, "[SageMaker] The lifecycle scripts succeeded.");
        rig.account.state().instances[node - 1].status = "Running";
    }
    until("the repair", async || {
        rig.incidents().await.iter().all(|incident| incident.ends_with("repaired")).then_some(())
    })
    .await;
}
