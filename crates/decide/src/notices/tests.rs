use std::sync::Arc;

use headwarden_model::*;

use super::*;
use crate::ledger::Ledger;
use crate::scene::*;

const HOLD_DOWN: SignedDuration = SignedDuration::from_mins(2);

/// The checks, the ledger and the notices, on a clock of their own.
struct Watch {
    ledger: Ledger,
    told: Told,
    now: Timestamp,
}

impl Watch {
    fn new() -> Self {
        Self {
            ledger: Ledger::new(Vec::new(), IncidentId(0), HOLD_DOWN),
            told: Told::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    /// What is sent while the world stays so, as `severity kind`.
    fn live(&mut self, minutes: i64, mut world: World) -> Vec<String> {
        let mut notices = Vec::new();
        for _ in 0..minutes * 2 {
            world.now = self.now;
            let (changes, open) = (self.ledger.review(&world), self.ledger.open());
            for id in self.told.ended(&open) {
                let ended = changes.iter().map(|(_, incident)| incident).find(|it| it.id == id);
                notices.extend(self.told.resolved(id, ended, self.now));
            }
            notices.extend(self.told.news(&world, &open, &[], HOLD_DOWN));
            self.now += SignedDuration::from_secs(30);
        }
        notices.iter().map(|notice| format!("{} {}", notice.severity, notice.kind)).collect()
    }

    /// A healthy world at the present time.
    fn world(&self) -> World {
        healthy().with(|world| world.now = self.now).sagemaker(ClusterStatus::InService).hazard()
    }

    fn care(&mut self) -> &mut Care {
        &mut self.ledger.get_mut(IncidentId(1)).unwrap().care
    }
}

fn down(nodes: usize) -> World {
    let fleet = (4..=100).fold(healthy(), |world, n| world.node(&format!("n{n}"), "idle", ""));
    (1..=nodes).fold(fleet, |world, n| world.node(&format!("n{n}"), "down", "Not responding"))
}

const NOTHING: [&str; 0] = [];

#[test]
fn what_mends_within_the_hold_down_is_never_told_and_the_rest_is_told_once() {
    let mut watch = Watch::new();
    assert_eq!(
        [watch.live(1, healthy().controller_dead()), watch.live(5, healthy())].concat(),
        NOTHING
    );
    assert_eq!(watch.live(60, healthy().controller_dead()), ["page incident-opened"]);
    assert_eq!(watch.live(5, healthy()), ["page incident-resolved"]);
}

#[test]
fn a_storm_is_told_again_when_it_has_grown_by_half_or_become_a_page() {
    let mut watch = Watch::new();
    let told = [10, 14, 15, 22, 50].map(|nodes| watch.live(5, down(nodes)).concat());
    assert_eq!(
        told,
        ["ticket incident-opened", "", "ticket incident-grew", "", "page incident-grew"]
    );
}

#[test]
fn an_acknowledgement_covers_growth_and_not_a_new_page() {
    let mut watch = Watch::new();
    watch.live(5, down(2));
    watch.care().ack =
        Some((Remark { by: "ann".into(), at: watch.now, text: None }, Severity::Ticket));
    assert_eq!(watch.live(5, down(20)), ["ticket incident-acknowledged"]);
    assert_eq!(watch.live(5, down(60)), ["page incident-grew"]);
}

#[test]
fn a_silence_and_a_maintenance_only_put_off_what_is_still_true_when_they_end() {
    let mut watch = Watch::new();
    watch.live(1, healthy().controller_dead());
    watch.care().silenced_until = Some(watch.now + SignedDuration::from_mins(30));
    assert_eq!(watch.live(30, healthy().controller_dead()), NOTHING);
    assert_eq!(watch.live(1, healthy().controller_dead()), ["page incident-opened"]);

    let (mut watch, world) = (Watch::new(), healthy().controller_dead().maintenance(&[]));
    assert_eq!(watch.live(60, world.clone()), NOTHING);
    assert_eq!(watch.ledger.open()[0].severity(), Severity::Ticket);
    assert_eq!(watch.live(2, world.clone()), NOTHING);
    assert_eq!(watch.live(1, world), ["page incident-opened"]);
}

#[test]
fn a_maintenance_of_some_nodes_excuses_no_others() {
    assert_eq!(Watch::new().live(5, down(2).maintenance(&["n1", "n2"])), NOTHING);
    assert_eq!(
        Watch::new().live(5, down(3).maintenance(&["n1", "n2"])),
        ["ticket incident-opened"]
    );
}

#[test]
fn an_ordinary_week_sends_no_page() {
    let (mut watch, mut sent) = (Watch::new(), Vec::new());
    for _day in 0..7 {
        let (launched, mut day) = (Some(watch.now), Vec::new());
        let scaling = |status| {
            move |world: &mut World| {
                change(&mut world.cluster, |it| it.cluster = cluster(status, 3, 4));
                world.fleet =
                    Observation::of(Fleet::of([instance(4, InstanceStatus::Pending, launched)]));
            }
        };
        day.extend(watch.live(25, watch.world().with(scaling(ClusterStatus::Updating))));
        // A new node is in slurm.conf some minutes before its slurmd registers.
        let joined = format!("{CONF}\nNodeName=n4 NodeAddr=10.0.0.4");
        day.extend(watch.live(
            5,
            watch.world().grown().saved(&joined, FILLED).reconfigured().node(
                "n4",
                "down+not_responding",
                "Not responding",
            ),
        ));

        // HyperPod's own replacement of two nodes of the three.
        let replacing = watch.world().node("n2", "fail+not_responding", "Action:Replace").node(
            "n3",
            "fail",
            "Action:Replace",
        );
        let since = Some(watch.now);
        let dated = |node: &mut Arc<Node>| {
            Arc::make_mut(node).reason.iter_mut().for_each(|reason| reason.at = since)
        };
        day.extend(
            watch.live(
                30,
                replacing.with(|world| {
                    change(&mut world.nodes, |nodes| nodes.values_mut().for_each(dated))
                }),
            ),
        );

        // A planned restart, and a longer one that was announced.
        day.extend(watch.live(1, watch.world().controller_dead()));
        day.extend(watch.live(10, watch.world()));
        day.extend(
            watch
                .live(40, watch.world().controller_dead().stopped(Service::Agent).maintenance(&[])),
        );

        // A user's job stalls, is killed, is slow to complete, and leaves its node drained.
        let stalling = watch.world().with(|world| {
            let mut job = JobDetails::example(7, "/".as_ref());
            job.status.start = launched;
            let progress = Progress {
                seen_at: Some(world.now),
                grew_at: launched,
                growths: Progress::FLOWING,
                ..Progress::default()
            };
            world.job_output = Observation::of([(job.status.attempt, progress)].into());
            world.running_jobs = Observation::of(vec![job.into()]);
        });
        day.extend(watch.live(60, stalling));
        day.extend(watch.live(3, watch.world().completing_for(0)));
        day.extend(watch.live(60, watch.world().node("n1", "idle+drain", "Kill task failed")));
        day.extend(watch.live(24 * 60 - 234, watch.world()));
        assert!(
            day.iter().filter(|it| it.ends_with("opened")).count() >= 4,
            "the day was not noticed: {day:?}"
        );
        sent.extend(day);
    }
    sent.retain(|it| it.starts_with("page"));
    assert_eq!(sent, NOTHING);
    assert_eq!(watch.live(3, watch.world().controller_dead()), ["page incident-opened"]);
}
