//! Jobs by the ten thousand.

use headwarden_model::job::{JobRef, JobState};
use headwarden_sim::node_name;
use headwarden_store::{EventFilter, JobFilter, Window};
use headwarden_wire::{Audience, Job, Source, SourceState};

use crate::rig::{Rig, until};

const LISTING: &str = "squeue --noheader --all --states=all";
const DETAILS: &str = "squeue --noheader --all --states=all --jobs";

fn job(rig: &Rig, id: u64) -> Option<Job> {
    let id = JobRef::from(id);
    rig.call(async |daemon| daemon.queries.job(&id, None, |_| Audience::Trusted).await).ok()
}

fn history(rig: &Rig) -> Source {
    rig.status().sources.into_iter().find(|it| it.name == "job-history").expect("the source")
}

fn lag(rig: &Rig) -> Option<String> {
    history(rig).detail.filter(|it| it != "a reading is overdue")
}

#[test]
fn jobs_that_never_started_cost_no_command_and_delay_no_failure() {
    let rig = Rig::new();
    rig.hold_at(LISTING, || {});
    rig.head.cancel_waiting(100..20_100);
    rig.head.start_job(30_000, 3);
    rig.head.end_job(30_000, "FAILED", 1, "CUDA out of memory").unwrap();
    let before = rig.head.count(DETAILS);
    rig.head.hang(&[]);

    assert_eq!(until("the record", || job(&rig, 30_000)).diagnosis.cause.unwrap(), "gpu.oom");
    let listings = rig.head.count(LISTING);
    until("more polls", || (rig.head.count(LISTING) > listings + 2).then_some(()));
    // A poll asks for details once at most, so the first one that saw it recorded it.
    assert_eq!(rig.head.count(DETAILS) - before, 1);
    assert_eq!(lag(&rig), None);
}

#[test]
fn a_history_that_is_behind_says_so_and_its_checks_go_on() {
    let rig = Rig::new();
    rig.head.start_job(50, 3);
    std::fs::write(rig.head.output_of(50), "step 1\n").unwrap();
    until("the running job", || job(&rig, 50));
    rig.hold_at(DETAILS, || rig.head.fail_array(100, 600, &[3]));
    // The first poll goes on, and the second hangs as it asks for its first task.
    rig.head.hang(&[&format!("{DETAILS}=350,")]);

    // On a busy machine the first poll is overdue before it ends, and then gets as long again.
    until("a stale history", || (history(&rig).state == SourceState::Stale).then_some(()));
    assert_eq!(until("the lag", || lag(&rig)), "it is behind: it has yet to record 350 jobs");
    std::fs::write(rig.head.output_of(50), "step 1\nNo GPU/TPU found, falling back to CPU.\n")
        .unwrap();
    until("an incident", || rig.incidents().into_iter().find(|it| it.cause == "gpu.unavailable"));

    rig.head.hang(&[]);
    for id in [350, 599, 699] {
        until("the next tasks", || job(&rig, id));
    }
    until("the end of the lag", || (history(&rig).state == SourceState::Ok).then_some(()));
    assert_eq!(job(&rig, 100).unwrap().tasks[&JobState::Failed], 600);
}

#[test]
fn an_array_is_counted_whole_and_is_one_entry_everywhere() {
    const TASKS: u64 = 2100;
    let rig = Rig::new();
    rig.head.start_job(50, 3);
    rig.head.end_job(50, "FAILED", 1, "").unwrap();
    until("the lone job", || job(&rig, 50));
    rig.head.fail_array(100, TASKS, &[2, 3]);
    let is_whole = |job: &Job| job.tasks.get(&JobState::Failed) == Some(&TASKS);
    // Each poll's share has its own time, so that a slow machine is not taken for a stuck daemon.
    for task in (0..TASKS).step_by(250).chain([TASKS - 1]) {
        until("the next tasks", || job(&rig, 100 + task));
    }
    assert_eq!(job(&rig, 100).filter(is_whole).unwrap().id, "100_1");

    rig.call(async |daemon| {
        let (store, all) = (daemon.store(), Window::newest(10_000));
        let list = store
            .job_list(all, &JobFilter { only_failed: true, ..JobFilter::default() })
            .await
            .unwrap();
        assert_eq!(Vec::from_iter(list.iter().map(|(_, it)| it.job.family())), ["100", "50"]);
        let entry = daemon.queries.job_or_array(&list[0].1, Audience::Trusted).await.unwrap();
        assert!(entry.id == "100" && is_whole(&entry), "{entry:?}");
        assert_eq!(
            store
                .job_list(
                    all,
                    &JobFilter { only_failed: true, array: Some(100), ..JobFilter::default() }
                )
                .await
                .unwrap()
                .len() as u64,
            TASKS
        );

        let filter = EventFilter { source: Some("job-history".into()), ..EventFilter::default() };
        assert_eq!(store.events(all, &filter).await.unwrap().len(), 2);
        for (node, expected) in [(1, &[][..]), (2, &["100"]), (3, &["100", "50"])] {
            let mut story = daemon.queries.timeline(&node_name(node), all).await.unwrap();
            story.retain(|(_, event)| event.source == "job-history");
            assert_eq!(Vec::from_iter(story.iter().map(|(_, it)| &it.subject.id)), expected);
        }
    });
}
