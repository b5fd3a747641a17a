//! Random faults, drains, acks, silences, dismissals, maintenance and restarts, against what must always hold.

use headwarden_slurm_conf::hostlist;

use super::*;

const NODES: usize = 12;
const STEP: i64 = 30;

const FAULTS: [(&str, &str); 5] = [
    ("down+not_responding", "Not responding"),
    ("idle+drain", "Kill task failed"),
    ("idle+drain", "Prolog error"),
    ("idle+drain", "NHC: check_fs_mount: /fsx is not mounted"),
    ("idle+drain", "NHC: check_hw_ib: no active port"),
];

/// What the test knows of one node, apart from the ledger.
#[derive(Default)]
struct Truth {
    /// Its fault, and since when.
    out: Option<(usize, Timestamp)>,
    is_drained: bool,
    /// Since it went out it was sent, or a person spoke of it.
    is_covered: bool,
    /// Until when a silence or a maintenance covers it.
    quiet_until: Timestamp,
}

fn run(seed: u64) -> usize {
    let (mut random, mut watch) = (fastrand::Rng::with_seed(seed), Watch::new());
    let mut truths: BTreeMap<NodeName, Truth> =
        (1..=NODES).map(|n| (format!("n{n}").into(), Truth::default())).collect();
    let (mut world, mut checked) = (healthy().fleet_of(NODES), 0);
    let minutes = SignedDuration::from_mins;

    for _ in 0..400 {
        let (name, now) = (NodeName::from(format!("n{}", random.usize(1..=NODES))), watch.now);
        let incident = random.choice(watch.ledger.open());
        let spoken_of =
            incident.iter().filter(|it| it.check == "nodes").flat_map(|it| it.node_names(now));
        let spoken_of: Vec<_> = spoken_of.collect();
        let truth = truths.get_mut(&name).unwrap();
        match (random.u32(..40), incident) {
            (0..4, _) if truth.out.is_none() && !truth.is_drained => {
                let fault = random.usize(..FAULTS.len());
                // An incident that stays open because this node flaps has been sent, or will be.
                let flaps = |it: &Incident| {
                    it.affected_node(&name, now).is_some_and(|it| it.recurrence.flaps())
                };
                let holding = watch.ledger.holding();
                let mut same = holding
                    .iter()
                    .filter(|it| it.problem.evidence.contains(&Captured::new(FAULTS[fault].1)));
                truth.is_covered &= same.any(|it| flaps(it));
                truth.out = Some((fault, now));
                world = world.node(name.as_ref(), FAULTS[fault].0, FAULTS[fault].1);
            }
            (4..12, _) => {
                (truth.out, truth.is_drained) = (None, false);
                world = world.node(name.as_ref(), "idle", "");
            }
            (12, _) => {
                (truth.out, truth.is_drained) = (None, true);
                world = world.node(name.as_ref(), "idle+drain", "a new fan");
            }
            (13, _) => {
                truth.quiet_until = truth.quiet_until.max(now + minutes(60));
                world = World { now, ..world }.maintenance(&[name.as_ref()]);
            }
            (word @ (14 | 15), Some(incident)) => {
                watch.amend(
                    incident.id.0,
                    if word == 14 { Incident::acknowledge } else { Incident::dismiss },
                );
                spoken_of.iter().for_each(|name| truths.get_mut(name).unwrap().is_covered = true);
            }
            (16, Some(incident)) => {
                watch.amend(incident.id.0, |it, by| it.silence(by, now + minutes(20)));
                for name in &spoken_of {
                    let truth = truths.get_mut(name).unwrap();
                    truth.quiet_until = truth.quiet_until.max(now + minutes(20));
                }
            }
            (17, _) => watch.restart(),
            _ => {}
        }

        for notice in watch.step(STEP, &world) {
            let is_news =
                [NoticeKind::IncidentOpened, NoticeKind::IncidentGrew].contains(&notice.kind);
            let is_of_a_reason = notice.cause != Some(Cause::SlurmNodesOut);
            for name in hostlist::expand(&notice.nodes)
                .unwrap()
                .into_iter()
                .filter(|_| is_news && is_of_a_reason)
            {
                truths.get_mut(&name.into()).unwrap().is_covered = true;
            }
        }
        for (name, truth) in &truths {
            // A ticket that becomes a page meanwhile waits out a second hold-down.
            let due = truth.out.map(|(_, since)| since.max(truth.quiet_until) + HOLD_DOWN * 2);
            if due.is_some_and(|due| now > due) {
                assert!(truth.is_covered, "seed {seed}: {name} was never sent; {:?}", watch.open());
                checked += 1;
            }
        }
        let out = truths.iter().filter(|(name, it)| {
            (it.out.is_some() || it.is_drained)
                && world.controls.maintenance_of(Some(name), now).is_none()
        });
        let health = Watch { now, ..watch };
        assert!(
            out.count() * 4 < NODES || health.health(world.clone()) != Health::Ok,
            "seed {seed}"
        );
        watch = Watch { now: now + SignedDuration::from_secs(STEP), ..health };
    }
    checked
}

#[test]
fn every_node_that_goes_out_for_a_fault_is_sent_unless_somebody_spoke_of_that_very_node() {
    let checked: usize = (0..24).map(run).sum();
    assert!(checked > 2000, "only {checked} outages lasted long enough to be checked");
}
