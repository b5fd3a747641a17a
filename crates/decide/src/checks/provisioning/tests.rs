use headwarden_model::diagnosis::*;
use headwarden_model::hyperpod::*;
use headwarden_model::world::*;
use headwarden_model::*;
use jiff::SignedDuration;

use crate::checks::tests::check;
use crate::facts::provisioning::sample::streams_wanted;
use crate::scene::*;

fn scripts_failed() -> Finding {
    finding(Cause::LifecycleScript, "lifecycle-failed", true)
}

fn apt_locked() -> Finding {
    finding(Cause::LifecyclePackages, "apt-locked", false)
}

fn script(name: &str, finding: Finding) -> ScriptFailure {
    let script = Some(Captured::new(name));
    ScriptFailure {
        finding,
        script,
        is_unfinished: false,
        earlier_failures: 0,
        then_succeeded: false,
    }
}

/// `gpu` is growing from 2 to 8, and this is the cluster's failure.
fn scaling(failure: Option<Finding>) -> World {
    healthy().with(|world| {
        let mut cluster = cluster(ClusterStatus::Updating, 2, 8);
        cluster.failure_message = failure.as_ref().map(|finding| finding.evidence.clone());
        let before = crate::hyperpod::cluster::follow(
            None,
            Cluster { failure_message: None, ..cluster.clone() },
            None,
            world.now,
        );
        world.sagemaker = Observation::of(crate::hyperpod::cluster::follow(
            Some(&before),
            cluster,
            failure,
            world.now,
        ));
    })
}

trait Logged: Scene {
    /// These instances' attempts failed.
    fn failed(self, group: &str, numbers: std::ops::Range<u32>, failure: ScriptFailure) -> Self {
        self.with(|world| {
            let mut lifecycle = world.lifecycle_logs.last().cloned().unwrap_or_default();
            let attempt = FailedAttempt { group: group.into(), at: world.now, failure };
            lifecycle.failed.extend(numbers.map(|n| (format!("i-{n:03}").into(), attempt.clone())));
            world.lifecycle_logs = Observation::of(lifecycle);
        })
    }

    /// SageMaker lists this instance of `gpu` as failed.
    fn listed(self, id: &str, finding: Finding) -> Self {
        self.with(|world| {
            let mut fleet = world.sagemaker_nodes.last().cloned().unwrap_or_default();
            let (status, group) = (InstanceStatus::Failure, "gpu".into());
            let instance = Instance {
                id: id.into(),
                group,
                instance_type: None,
                status,
                message: None,
                launched: None,
            };
            fleet.instances.insert(id.into(), instance);
            fleet.failures.insert(id.into(), finding);
            world.sagemaker_nodes = Observation::of(fleet);
        })
    }
}

impl Logged for World {}

#[test]
fn scaling_is_information_until_it_stalls() {
    check(scaling(None), &["info hyperpod.scaling below-target"]);
    check(
        scaling(None).with(|world| world.now += SignedDuration::from_hours(1)),
        &["ticket hyperpod.scaling below-target"],
    );
}

#[test]
fn a_group_that_sagemaker_calls_degraded_is_a_ticket() {
    let world = scaling(None).with(|world| {
        change(&mut world.sagemaker, |watch| {
            (watch.cluster.groups[0].target, watch.cluster.groups[0].state) =
                (2, GroupState::Unwell);
        })
    });
    check(world, &["ticket hyperpod.scaling group-degraded"]);
}

#[test]
fn a_capacity_failure_asks_for_the_zones_of_the_group_that_fell_short() {
    let world = scaling(Some(finding(Cause::AwsCapacity, "no-capacity", false)));
    let problems = check(world, &["ticket aws.capacity no-capacity"]);
    assert_eq!(problems[0].fix.as_ref().unwrap().params["type"], "g5.12xlarge");
}

#[test]
fn many_failed_scripts_and_the_clusters_message_are_one_problem() {
    let world = scaling(Some(scripts_failed())).failed("gpu", 0..200, script("a.sh", apt_locked()));
    assert_eq!(check(world, &["page lifecycle.packages apt-locked"])[0].instances.len(), 200);
}

#[test]
fn an_unexplained_failure_is_put_down_to_a_known_cause_only_in_the_same_script() {
    let known =
        || scaling(Some(scripts_failed())).failed("gpu", 0..5, script("a.sh", apt_locked()));
    check(
        known().failed("gpu", 5..6, script("a.sh", scripts_failed())),
        &["page lifecycle.packages apt-locked"],
    );
    check(
        known().failed("gpu", 5..6, script("b.sh", scripts_failed())),
        &["page lifecycle.packages apt-locked", "page lifecycle.script lifecycle-failed"],
    );
}

#[test]
fn a_timeout_or_a_failed_efa_check_is_not_put_down_to_another_instances_script() {
    let world = scaling(Some(scripts_failed()))
        .failed("gpu", 0..1, script("a.sh", apt_locked()))
        .listed("i-8", finding(Cause::LifecycleTimeout, "timed-out", false))
        .listed("i-9", finding(Cause::AwsNetwork, "efa", false));
    let read: Vec<_> = streams_wanted(&world).into_iter().map(|it| it.instance).collect();
    assert_eq!(read, ["i-8".into()]);
    check(
        world,
        &[
            "page lifecycle.packages apt-locked",
            "ticket aws.network efa",
            "ticket lifecycle.timeout timed-out",
        ],
    );
}

#[test]
fn a_message_that_names_its_cause_keeps_its_advice_although_there_is_no_log() {
    let world = scaling(Some(finding(Cause::LifecycleScript, "parameters-missing", false)))
        .with(|world| world.lifecycle_logs = Observation::of(Lifecycle::default()));
    let problems = check(world, &["ticket lifecycle.script parameters-missing"]);
    assert_eq!(problems[0].advice, [Advice::say("parameters-missing")]);
}

#[test]
fn no_log_is_called_missing_before_the_search_has_ended() {
    for is_partial in [false, true] {
        let world = scaling(Some(scripts_failed())).with(|world| {
            world.lifecycle_logs = Observation::of(Lifecycle { is_partial, ..Lifecycle::default() })
        });
        let problems = check(world, &["ticket lifecycle.script lifecycle-failed"]);
        assert_eq!(problems[0].summary.ends_with("left no log"), !is_partial);
    }
}

#[test]
fn a_small_group_is_sampled_beside_a_large_one() {
    let world = scaling(Some(scripts_failed()))
        .failed("gpu", 0..200, script("a.sh", scripts_failed()))
        .failed("login", 200..202, script("a.sh", scripts_failed()))
        .with(|world| change(&mut world.lifecycle_logs, |lifecycle| lifecycle.is_skimmed = true));
    let wanted = streams_wanted(&world);
    assert_eq!(
        (wanted.len(), wanted.iter().filter(|it| it.groups == ["login".into()]).count()),
        (16, 2)
    );
}

#[test]
fn an_attempt_from_weeks_before_is_not_blamed_for_a_failure_that_left_no_log() {
    let world = scaling(Some(scripts_failed()))
        .failed("gpu", 0..1, script("a.sh", apt_locked()))
        .with(|world| {
            let long_ago = world.now - SignedDuration::from_hours(300);
            world.sagemaker_nodes = Observation::of(Fleet::default());
            change(&mut world.lifecycle_logs, |lifecycle| {
                lifecycle.failed.values_mut().for_each(|attempt| attempt.at = long_ago);
                lifecycle.unfinished.insert("i-9".into(), ("gpu".into(), long_ago));
            });
        });
    let problems = check(world, &["ticket lifecycle.script lifecycle-failed"]);
    assert!(problems[0].summary.ends_with("left no log"));
}

#[test]
fn a_source_that_is_lost_resolves_nothing_and_hides_nothing() {
    for source in
        [Source::Sagemaker, Source::ClusterEvents, Source::LifecycleLogs, Source::LifecycleStreams]
    {
        let mut world = scaling(None).listed("i-9", finding(Cause::AwsNetwork, "efa", false));
        let state = ReadState::Failed {
            fault: Fault::unreachable("throttled"),
            lasted: Default::default(),
        };
        *world.status_mut(source) = SourceStatus { state, read_at: None, has_worked: true };
        let verdict = super::failed(&world).unwrap();
        assert_eq!(verdict.problems[0].rule, "efa");
        assert_eq!(verdict.unsure.is_empty(), source == Source::LifecycleStreams, "{source}");
    }
}

#[test]
fn only_the_recoveries_that_slurm_does_not_show_are_told_by_instance() {
    let replacing = |id: &str| {
        scaling(None).listed(id, scripts_failed()).node("n1", "fail", "Action:Replace").with(
            |world| {
                change(&mut world.sagemaker, |watch| {
                    watch.cluster = cluster(ClusterStatus::InService, 2, 3)
                });
                change(&mut world.sagemaker_nodes, |fleet| {
                    fleet.failures.clear();
                    fleet.instances.values_mut().for_each(|it| it.status = InstanceStatus::Pending);
                });
            },
        )
    };
    let in_slurm = "info slurm.node-down hyperpod-recovery";
    check(replacing("i-1"), &[in_slurm]);
    check(replacing("i-new"), &[in_slurm]);
    check(replacing("i-2"), &[in_slurm, "info hyperpod.recovery instance-recovering"]);
}
