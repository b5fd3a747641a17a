use std::time::Duration;

use headwarden_daemon::Caller;
use headwarden_model::RunId;
use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook;
use headwarden_wire::Audience;
use jiff::Timestamp;
use serde_json::json;

use crate::rig::{Rig, on};

/// Ends the daemon while the approved run is inside the command that starts with `words`.
fn crash_at(rig: &mut Rig, id: RunId, words: &str) {
    rig.hold_at(words, || drop(rig.approve(id)));
    rig.crash();
    rig.head.hang(&[]);
}

fn stale_and_dead() -> (Rig, RunId) {
    let mut rig = Rig::new();
    rig.crash();
    rig.head.resize(4).expect("the inventory");
    rig.head.stop("slurmctld");
    rig.head.start("slurmd").expect("the deletion");
    rig.start();
    let id = rig.waiting("Merge");
    (rig, id)
}

#[test]
fn level_3_is_finished_after_a_crash_at_any_of_its_commands() {
    for words in ["systemctl stop -- slurmd", "systemctl restart", "systemd-run"] {
        let (mut rig, id) = stale_and_dead();
        crash_at(&mut rig, id, words);
        rig.start();
        let next = rig.until_run(id, Succeeded).followed_by.expect(words);
        rig.until_run(next, Succeeded);
        assert_eq!(rig.head.jobs(), [1, 2], "{words}");
        assert_eq!(rig.conf().unwrap().matches("NodeName=").count(), 4, "{words}");
    }
}

#[test]
fn a_reconfigure_whose_outcome_is_unknown_is_not_repeated() {
    let mut rig = Rig::new();
    rig.head.lose_accounting().unwrap();
    let id = rig.waiting("Reconfigure");
    crash_at(&mut rig, id, "scontrol reconfigure");
    rig.start();
    rig.until_run(id, NeedsOperator);
    rig.waiting("Reconfigure");
    assert_eq!(rig.head.count("scontrol reconfigure"), 1);
    assert_eq!(rig.conf().unwrap().matches("Include").count(), 1);
}

#[test]
fn a_run_past_its_deadline_is_not_resumed_and_the_agents_bare_file_is_not_started() {
    let (mut rig, id) = stale_and_dead();
    crash_at(&mut rig, id, "systemd-run");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = rig.open_store().await;
        let mut run = store.run(id).await.unwrap().unwrap();
        run.journal.last_mut().unwrap().deadline = Timestamp::UNIX_EPOCH;
        let mut transaction = store.begin().await.unwrap();
        transaction.save_run(&run).await.unwrap();
        transaction.commit().await.unwrap();
    });
    rig.start();
    rig.until_run(id, NeedsOperator);

    let start = rig.call(async |daemon| {
        daemon
            .runs
            .request(
                headwarden_model::run::Runbook::RestartController,
                Default::default(),
                &Caller::person("operator"),
                None,
            )
            .await
    });
    assert!(start.unwrap().result.unwrap().starts_with("guard settings"));
    assert_eq!(rig.head.jobs(), [1, 2]);
}

#[test]
fn a_cancelled_reboot_stays_cancelled_though_the_daemon_dies_before_the_run_has_ended() {
    let mut rig = Rig::new();
    rig.head.start_job(7, 3);
    let id = rig.ask(&Caller::person("ann"), on(Runbook::RebootNode, &[3])).unwrap().id;
    rig.until_it_says(id, "still has 1 job");
    rig.sql("CREATE TRIGGER no_end BEFORE UPDATE ON runs WHEN NEW.finished BEGIN SELECT RAISE(ABORT, 'no'); END");
    rig.call(async |daemon| {
        let is_stuck = async {
            while !json!(daemon.queries.status(Audience::Trusted).await)
                .to_string()
                .contains("is not recorded")
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::select! {
            _ = daemon.runs.cancel(id, "bob", None) => panic!("the run's end was stored"),
            () = is_stuck => {}
        }
    });
    rig.crash();
    rig.sql("DROP TRIGGER no_end");
    rig.head.end_job(7, "COMPLETED", 0, "").unwrap();
    rig.start();
    assert!(rig.finish(id).result.unwrap().contains("cancelled by bob"));
    assert!(rig.head.reason(3).unwrap().starts_with("headwarden:"));
}

#[test]
fn a_run_whose_end_cannot_be_stored_does_not_keep_the_daemon_from_starting() {
    let (mut rig, id) = stale_and_dead();
    crash_at(&mut rig, id, "systemctl restart");
    rig.config.observe_only = true;
    rig.sql(
        "CREATE TRIGGER no_room BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END",
    );
    rig.start();
    rig.incident("slurm-conf-deleted");
    rig.sql("DROP TRIGGER no_room");
    rig.until_run(id, NeedsOperator);
}
