//! What a release stored must open whole in every later one.
//!
//! Each file in `released/` is a daemon's database on the simulator, dumped as SQL. Add one with each migration
//! or change to stored JSON, and never edit one.

use std::path::Path;

use headwarden_model::conf::ConfChange;
use headwarden_model::run::RunState;
use headwarden_model::{EventKind, RunId};
use headwarden_store::{Damage, EventFilter, Window, set_aside};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use crate::rig::Rig;

async fn load(dump: &str, database: &Path) -> sqlx::Result<()> {
    let options =
        SqliteConnectOptions::new().filename(database).create_if_missing(true).foreign_keys(false);
    let mut connection = options.connect().await?;
    sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut connection).await?;
    connection.close().await
}

#[test]
fn every_released_format_opens_with_all_that_it_holds() {
    let dumps: Vec<_> =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runs/released"))
            .unwrap()
            .collect();
    assert!(!dumps.is_empty());
    for dump in dumps {
        let dump = std::fs::read_to_string(dump.unwrap().path()).unwrap();
        let rows = |table: &str| dump.matches(&format!("INSERT INTO \"{table}\"")).count();
        let mut rig = Rig::unstarted(3, "");
        std::fs::create_dir(rig.state_dir()).unwrap();

        tokio::runtime::Runtime::new().unwrap().block_on(async {
            load(&dump, &rig.state_dir().join("headwarden.db")).await.unwrap();
            let (store, all) = (rig.open_store().await, Window::newest(1000));
            assert_eq!(
                store.events(all, &EventFilter::default()).await.unwrap().len(),
                rows("events")
            );
            assert_eq!(store.incidents(all, false).await.unwrap().len(), rows("incidents"));
            assert_eq!(store.runs(all).await.unwrap().len(), rows("runs"));
            assert_eq!(store.jobs(all, false).await.unwrap().len(), rows("jobs"));
            assert_eq!(store.queued("chat", 0, 1000).await.unwrap().len(), rows("outbox"));
            assert_eq!(store.tenures().await.unwrap().len(), rows("tenures"));
            assert_eq!(store.node_health().await.unwrap().len(), rows("node_health"));
            let (controls, tokens) =
                (store.controls().await.unwrap(), store.tokens().await.unwrap());
            assert_eq!(
                usize::from(!controls.maintenance.is_empty()) + usize::from(!tokens.is_empty()),
                rows("controls")
            );
            let versions = store.versions(all).await.unwrap();
            assert_eq!(versions.len(), rows("conf_versions"));
            for version in versions {
                let digest = &store.version(version.id).await.unwrap().unwrap().digest;
                assert!(dump.contains(digest), "the digest's recipe has changed");
            }
            for incident in store.recent_incidents(jiff::Timestamp::MAX).await.unwrap() {
                assert!(
                    headwarden_decide::checks::ALL.iter().any(|check| check.name == incident.check)
                );
            }
        });
        // Starting reads every cursor.
        rig.start();
    }
}

#[test]
fn what_is_saved_from_a_damaged_database_of_an_earlier_release_has_its_versions_and_jobs() {
    let (rig, dump) = (Rig::unstarted(3, ""), include_str!("released/0005.sql"));
    let rows = |table: &str| dump.matches(&format!("INSERT INTO \"{table}\"")).count();
    std::fs::create_dir(rig.state_dir()).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        load(dump, &rig.state_dir().join("headwarden.db")).await.unwrap();
        set_aside(&rig.state_dir(), Damage::File).await.unwrap();
        let (store, all) = (rig.open_store().await, Window::newest(1000));
        assert_eq!(store.versions(all).await.unwrap().len(), rows("conf_versions"));
        assert_eq!(store.jobs(all, false).await.unwrap().len(), rows("jobs"));
    });
}

/// The config history, oldest first, of a database that `statements` have changed.
fn conf_history(dump: &str, statements: &str) -> String {
    let rig = Rig::unstarted(3, "");
    std::fs::create_dir(rig.state_dir()).expect("the directory");
    tokio::runtime::Runtime::new().expect("a runtime").block_on(async {
        let database = rig.state_dir().join("headwarden.db");
        load(&format!("{dump}{statements}"), &database).await.expect("the dump");
        let changes = rig.open_store().await.changes(Window::newest(100)).await;
        let entries = changes.expect("the changes").into_iter().rev().map(|stored| {
            let ConfChange { kind, version, previous, diff, .. } = stored.change;
            let previous = previous.map(|id| id.to_string()).unwrap_or_default();
            let has_diff = diff.is_some_and(|diff| diff.reveal().starts_with("--- a/slurm.conf"));
            format!("{kind} {previous}>{version}{}", if has_diff { " diff" } else { "" })
        });
        Vec::from_iter(entries).join(", ")
    })
}

#[test]
fn the_config_history_of_an_earlier_release_is_as_true_as_what_it_kept() {
    let (first, last) = (include_str!("released/0005c.sql"), include_str!("released/0005.sql"));
    assert_eq!(conf_history(last, ""), "found >1, deleted >1, restored 1>1, edited 1>2 diff");
    for (statements, expected) in [
        ("", "found >1, deleted >1, restored 1>1, edited 1>2 diff, returned 2>1 diff"),
        (
            "DELETE FROM incidents; DELETE FROM events WHERE id < 35",
            "found >1, found >2, returned >1 diff",
        ),
        (
            "DELETE FROM incidents; DELETE FROM conf_files WHERE version = 2; DELETE FROM conf_versions WHERE id = 2",
            "found >1, returned 2>1 diff",
        ),
        (
            "UPDATE incidents SET ended_at = (SELECT time + 1 FROM events WHERE id = 31) WHERE id = 3",
            "found >1, deleted >1, restored 1>2 diff, returned 2>1 diff",
        ),
        (
            "DELETE FROM events; UPDATE conf_versions SET origin = 'controller' WHERE id = 2; UPDATE incidents SET body = '{'",
            "found >1, served >2",
        ),
    ] {
        assert_eq!(conf_history(first, statements), expected, "{statements}");
    }
}

/// A daemon that is about to start on a released database, which `statements` have brought up to this moment.
fn upgrading(dump: &str, statements: &str) -> Rig {
    let rig = Rig::unstarted(3, "runbooks.protect-head.mode = 'ask'");
    std::fs::create_dir(rig.state_dir()).expect("the directory");
    let (dump, database) = (format!("{dump}{statements}"), rig.state_dir().join("headwarden.db"));
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    runtime.block_on(load(&dump, &database)).expect("the dump");
    rig
}

#[test]
fn a_run_that_waited_under_the_last_release_can_be_approved() {
    let young = "UPDATE runs SET body = json_set(body, '$.created_at', strftime('%FT%TZ'))";
    let mut rig = upgrading(include_str!("released/0005.sql"), young);
    rig.start();
    rig.let_it_poll();
    rig.approve(RunId(1)).unwrap();
    assert_eq!(rig.finish(RunId(1)).state, RunState::Succeeded);
    assert!(rig.head.start("slurmd").is_err());
}

#[test]
fn a_reboot_that_was_running_under_the_last_release_goes_on() {
    let in_time = "DELETE FROM cursors WHERE name = 'cancellations';
        UPDATE runs SET body = json_set(body, '$.journal[1].deadline', strftime('%FT%TZ', 'now', '1 hour'))";
    let mut rig = upgrading(include_str!("released/0005b.sql"), in_time);
    rig.head.hold_node(3, "idle+drain", "headwarden: run-1 by ann: held for HyperPod to reboot");
    rig.start();
    assert_eq!(rig.finish(RunId(1)).state, RunState::Succeeded);
    assert_eq!((rig.head.handovers(3), rig.head.reason(3)), (1, None));
}

#[test]
fn earlier_events_get_the_kinds_that_the_report_and_timelines_go_by() {
    let troubled =
        |state: &str, by_slurm| EventKind::NodeTroubled { state: state.into(), by_slurm };
    let cases = [
        ("nodes", "n1 is down+drain, set by Slurm", troubled("down+drain", true)),
        ("nodes", "n1 is fail", troubled("fail", false)),
        ("nodes", "n1 is back in service", EventKind::NodeReturned),
        ("nodes", "n1 joined Slurm", EventKind::NodeJoined),
        ("nodes", "n1 left Slurm", EventKind::NodeLeft),
        ("lifecycle-logs", "n1 logged", EventKind::ScriptLogged),
        ("inventory", "n1 is now i-2, in place of i-1", EventKind::Unclassified),
    ];
    let insert = |(source, summary, _): &(_, _, _)| {
        format!(
            "INSERT INTO events (time, source, subject_kind, subject_id, summary) VALUES (1, '{source}', 'node', 'n1', '{summary}');"
        )
    };
    let rig =
        upgrading(include_str!("released/0005.sql"), &String::from_iter(cases.iter().map(insert)));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (store, all) = (rig.open_store().await, Window::newest(100));
        let of_n1 = EventFilter { subject: Some("n1".into()), ..EventFilter::default() };
        let events = store.events(all, &of_n1).await.unwrap();
        let kinds = Vec::from_iter(events.into_iter().rev().map(|(_, event)| event.kind));
        assert_eq!(kinds, cases.map(|(.., kind)| kind));
        let timeline = store.timeline(&"n1".into(), &[], all).await.unwrap();
        assert_eq!(timeline.len(), kinds.len() - 1, "all but the line of a log");
    });
}
