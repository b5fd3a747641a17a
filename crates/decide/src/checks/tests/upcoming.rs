use headwarden_model::hyperpod::*;
use headwarden_model::world::*;
use headwarden_model::*;
use jiff::{SignedDuration, Timestamp};

use super::check;
use crate::guards;
use crate::scene::*;

fn with_cluster(world: World, edit: impl FnOnce(&mut Cluster)) -> World {
    world
        .sagemaker(ClusterStatus::InService)
        .with(|world| change(&mut world.sagemaker, |it| edit(&mut it.cluster)))
}

#[test]
fn a_plan_that_ends_names_the_jobs_that_will_still_be_running() {
    let hours = |hours| Some(Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours));
    for (job_end, named) in
        [(hours(4), None), (hours(5), Some("job 7 of ann")), (None, Some("job 7 of ann"))]
    {
        let world = with_cluster(healthy(), |it| it.groups[0].setup.plan_ends_at = hours(5));
        let world = world.with(|world| change(&mut world.jobs, |jobs| jobs[0].end = job_end));
        let problems = check(world, &["ticket aws.capacity plan-ending"]);
        assert_eq!(problems[0].evidence.first().map(Captured::reveal), named);
    }
}

#[test]
fn a_partition_that_hyperpod_does_not_know_is_a_ticket_unless_it_merges() {
    let drift = ["ticket slurm.config-mismatch partition-drift"];
    let only_dev = || healthy().no_history().saved(&CONF.replace("PartitionName=ops", "#"), FILLED);
    for (world, strategy, partition, expected) in [
        (healthy(), "Managed", "dev", &drift[..]),
        (healthy(), "Overwrite", "dev", &drift),
        (healthy(), "Merge", "dev", &[]),
        (only_dev(), "Managed", "dev", &[]),
        (only_dev(), "Managed", "gpu", &drift),
    ] {
        let world = with_cluster(world, |cluster| {
            cluster.setup.config_strategy = Some(strategy.into());
            cluster.groups[0].setup.node_type = Some("Compute".into());
            cluster.groups[0].setup.partitions = vec![partition.into()];
        });
        check(world, expected);
    }
}

#[test]
fn the_guards_see_scaling_and_patching_while_the_cluster_stays_in_service() {
    let objects = |edit: fn(&mut Cluster)| {
        let world = with_cluster(healthy(), edit);
        [guards::hyperpod_idle(&world), guards::patching(&world, Asker::Machine)]
            .map(|it| it.blocks)
    };
    assert_eq!(objects(|it| it.setup.is_continuous = true), [false, false]);
    assert_eq!(objects(|it| it.groups[0].setup.is_being_patched = true), [true, true]);
    assert_eq!(objects(|it| it.groups[0].state = GroupState::Changing), [true, false]);
    assert_eq!(
        objects(|it| (it.setup.is_continuous, it.groups[0].target) = (true, 9)),
        [true, false]
    );
}
