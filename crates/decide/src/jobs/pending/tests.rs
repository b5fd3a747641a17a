use headwarden_model::Captured;
use headwarden_model::job::{JobState, Limits, NodeSize, resources};

use super::*;

fn row(cells: &[(&str, &str)]) -> Limits {
    cells.iter().map(|(column, value)| ((*column).to_owned(), (*value).to_owned())).collect()
}

/// Three nodes with 8 GPUs, of which one is down, and one without.
fn queue() -> Queue {
    let group = |names: &[&str], gpus, in_service| NodeGroup {
        names: names.iter().map(|name| (*name).into()).collect(),
        size: NodeSize { cpus: 96, memory_mib: 1000, gpus },
        features: vec!["efa".into()],
        in_service,
        idle: false,
    };
    Queue {
        partitions: vec![Partition {
            name: "dev".into(),
            max_time: Some(SignedDuration::from_hours(2)),
            nodes: vec![
                group(&["n1", "n2"], 8, true),
                group(&["n3"], 8, false),
                group(&["c1"], 0, true),
            ],
            ..Partition::default()
        }],
        qos: vec![row(&[
            ("Name", "normal"),
            ("MaxTRESPU", "gres/gpu=16"),
            ("MaxWall", "01:00:00"),
        ])],
        associations: vec![
            row(&[("Account", "ml"), ("User", "ann")]),
            row(&[("Account", "ml"), ("ParentName", "lab")]),
            row(&[("Account", "lab"), ("GrpTRES", "node=2")]),
        ],
    }
}

fn wait(reason: &str, nodes: u64, edit: impl FnOnce(&mut JobDetails)) -> Wait {
    let mut job =
        JobDetails { reason: Some(Captured::new(reason)), ..JobDetails::example(7, "/".as_ref()) };
    job.status.state = JobState::Pending;
    job.request = JobRequest {
        partitions: vec!["dev".into()],
        account: Some("ml".into()),
        qos: Some("normal".into()),
        total: resources(&format!("node={nodes},gres/gpu={}", 8 * nodes)),
        each_node: NodeSize { gpus: 8, ..NodeSize::default() },
        ..JobRequest::default()
    };
    edit(&mut job);
    explain(&job, &queue(), Timestamp::now())
}

#[test]
fn nodes_that_are_down_delay_a_job_and_nodes_that_do_not_exist_end_its_hopes() {
    let delayed = wait("Resources", 3, |_| {});
    assert_eq!(delayed.nodes, Some(NodeCounts { needed: 3, fitting: 3, usable: 2, idle: 0 }));
    assert!(delayed.never.is_none() && delayed.explanation.contains("out of service"));
    assert!(
        wait("Resources", 4, |_| {}).never.unwrap().contains("has 3 nodes that it would fit on")
    );

    let with = |features: &str| {
        wait("Priority", 1, |job| job.request.features = Some(Captured::new(features)))
    };
    assert_eq!(
        ["ib|efa", "[a*1&b*1]", "efa&ib"].map(|features| with(features).never.is_some()),
        [false, false, true]
    );
}

#[test]
fn a_node_or_reservation_that_a_job_asked_for_and_waits_for_is_named() {
    let on = |nodes: [&str; 2]| {
        let name = |job: &mut JobDetails| job.request.required_nodes = nodes.map(Into::into).into();
        wait("Resources", 2, name).explanation
    };
    assert!(on(["n1", "n3"]).ends_with("--nodelist names what is out of service: n3."));
    assert!(!on(["n1", "n2"]).contains("out of service"));

    let reserve = |job: &mut JobDetails| job.request.reservation = Some(Captured::new("sweep"));
    assert!(wait("Reservation", 1, reserve).explanation.ends_with("It asked for sweep."));
    assert!(!wait("Priority", 1, reserve).explanation.contains("sweep"));
}

#[test]
fn nodes_that_sinfo_hides_are_not_taken_for_missing() {
    let request = JobRequest { total: resources("node=6"), ..JobRequest::default() };
    let partition = Partition { hidden_nodes: 2, ..queue().partitions.remove(0) };
    assert_eq!(
        obstacle(&JobDetails { request, ..JobDetails::example(7, "/".as_ref()) }, &partition),
        None
    );
}

#[test]
fn a_limit_is_named_with_its_value_and_is_final_only_if_the_job_alone_breaks_it() {
    for (reason, nodes, limit, is_final) in [
        ("QOSMaxGRESPerUser", 2, "MaxTRESPU=gres/gpu=16 of QOS normal", false),
        ("QOSMaxGRESPerUser", 3, "MaxTRESPU=gres/gpu=16 of QOS normal", true),
        ("QOSMaxWallDurationPerJobLimit", 1, "MaxWall=01:00:00 of QOS normal", true),
        ("AssocGrpNodeLimit", 2, "GrpTRES=node=2 of account lab", false),
        ("PartitionTimeLimit", 1, "partition dev allows 2h 0m, and the job asks for 3h 0m", true),
    ] {
        let wait = wait(reason, nodes, |job| job.time_limit = Some(SignedDuration::from_hours(3)));
        assert_eq!(
            (wait.limit.as_deref(), wait.never.is_some()),
            (Some(limit), is_final),
            "{reason}"
        );
    }
}

#[test]
fn an_estimate_a_year_away_is_none() {
    let start = |days: i64| Some(Timestamp::now() + SignedDuration::from_hours(24 * days));
    assert!(wait("Priority", 1, |job| job.status.start = start(1)).estimated_start.is_some());
    assert!(wait("Priority", 1, |job| job.status.start = start(365)).estimated_start.is_none());
}

#[test]
fn a_job_that_cannot_start_as_it_is_has_no_estimate() {
    let estimate =
        |reason, nodes, edit: fn(&mut JobDetails)| wait(reason, nodes, edit).estimated_start;
    assert!(estimate("BeginTime", 2, |_| {}).is_some());
    assert_eq!(estimate("BeginTime", 2, |job| job.is_held = true), None);
    assert_eq!(estimate("BeginTime", 3, |_| {}), None, "one of its nodes is down");
    assert_eq!(
        estimate("BeginTime", 1, |job| job.request.required_nodes = vec!["n3".into()]),
        None
    );
    for reason in [
        "launch failed requeued held",
        "launch_failure_limit_exceeded_requeued_held",
        "JobHeldUser",
        "Dependency",
        "PartitionDown",
        "Reservation sweep was deleted",
        "Job's QOS not permitted to use this partition (dev allows high not normal)",
    ] {
        assert_eq!(estimate(reason, 1, |_| {}), None, "{reason}");
    }

    let (mut closed, mut job) = (queue(), JobDetails::example(7, "/".as_ref()));
    (closed.partitions[0].is_closed, job.request.partitions) = (true, vec!["dev".into()]);
    assert_eq!(explain(&job, &closed, Timestamp::now()).estimated_start, None);
}

#[test]
fn a_hold_of_slurms_own_is_not_put_down_to_a_person() {
    for (reason, comment, expected) in [
        ("JobHeldAdmin", Some("slurm_cred_create failure, holding job."), "Slurm held it"),
        ("None", Some("slurm_cred_create failure, holding job."), "Slurm held it"),
        ("JobHeldAdmin", Some("words of a later Slurm"), "Slurm held it"),
        ("burst_buffer/lua: setup: no pool", None, "Slurm held it"),
        ("License request 'a:2' is no longer valid, holding job", None, "Slurm held it"),
        ("launch failure limit exceeded requeued held", None, "Slurm held it"),
        ("JobHeldAdmin", None, "An administrator holds it"),
        ("JobHeldUser", Some("teardown: failed"), "Its owner holds it"),
    ] {
        let hold = |job: &mut JobDetails| {
            (job.is_held, job.system_comment) = (true, comment.map(Captured::new));
        };
        let explanation = wait(reason, 1, hold).explanation;
        assert!(explanation.starts_with(expected), "{reason}: {explanation}");
    }
}
