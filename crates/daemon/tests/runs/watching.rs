use headwarden_wire::SourceState;

use crate::rig::{Rig, until};

#[test]
fn an_answer_from_before_the_controller_stopped_does_not_resolve_its_incident() {
    let mut rig = Rig::new();
    rig.crash();
    rig.head.edit_conf(|text| format!("KillWait=9\n{text}")).unwrap();
    rig.head.start("slurmctld").unwrap();
    rig.head.start("slurmd").unwrap();
    rig.head.hang(&["fetch"]);
    rig.start();
    until("the fetch", || (rig.head.count("fetch") > 0).then_some(()));
    rig.head.stop("slurmctld");
    let find =
        || rig.status().incidents.into_iter().find(|incident| incident.rule == "slurmctld-down");
    let opened = until("the incident", find);
    rig.head.hang(&[]);

    // It was seen to run something else, so even a version that fits is not written unasked.
    rig.waiting("Write version 1");
    assert_eq!(find().map(|incident| incident.id), Some(opened.id));
}

#[test]
fn a_hung_command_stalls_only_its_own_source_and_is_not_run_again_meanwhile() {
    let rig = Rig::new();
    rig.hold_at("sacctmgr", || {});
    let before = rig.head.count("sacctmgr");
    rig.head.stop("sagemaker-cluster-agent");
    until("the incident", || {
        rig.status().incidents.into_iter().find(|incident| incident.rule == "agent-down")
    });
    rig.let_it_poll();
    assert_eq!(rig.head.count("sacctmgr"), before);
}

#[test]
fn an_unchanged_cluster_writes_no_events() {
    let rig = Rig::new();
    let events = || {
        rig.call(async |daemon| {
            daemon.store().events(headwarden_store::Window::newest(100), &Default::default()).await
        })
        .unwrap()
    };
    rig.head.hold_node(3, "idle+drain", "a fan");
    until("its event", || {
        events().into_iter().find(|(_, event)| event.summary.ends_with("is drain"))
    });
    rig.let_it_poll();
    let before = events();
    rig.let_it_poll();
    assert_eq!(events(), before);
}

#[test]
fn what_is_seen_while_nothing_can_be_written_is_shown_at_once_and_stored_later() {
    let rig = Rig::new();
    rig.let_it_poll();
    let tables = ["events", "incidents", "jobs", "cursors", "conf_versions"];
    let refuse = |table| {
        format!(
            "CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'no room'); END;"
        )
    };
    rig.sql(&tables.map(refuse).concat());
    rig.head.hold_node(3, "idle+drain", "Kill task failed");
    rig.head.end_job(2, "FAILED", 1, "CUDA out of memory").unwrap();
    rig.head.edit_conf(|text| format!("NoSuchKey=1\n{text}")).unwrap();
    rig.incident("kill-task-failed");
    rig.incident("slurm-conf-rejected");
    rig.let_it_poll();
    let failing = || {
        let sources = rig.status().sources.into_iter();
        Vec::from_iter(sources.filter(|it| it.state == SourceState::Unreachable).map(|it| it.name))
    };
    assert_eq!(failing(), ["store"]);

    rig.sql(&tables.map(|table| format!("DROP TRIGGER no_{table};")).concat());
    let times = |words: &str| {
        let all = headwarden_store::Window::newest(100);
        let events = rig.call(async |daemon| daemon.store().events(all, &Default::default()).await);
        events.unwrap().iter().filter(|(_, event)| event.summary.contains(words)).count()
    };
    until("the store", || {
        (failing().is_empty() && times("version 2 is on disk") > 0).then_some(())
    });
    rig.let_it_poll();
    assert_eq!([" is drain", "job 2 ", "version 2 is on disk"].map(times), [1, 1, 1]);
}
