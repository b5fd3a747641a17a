use std::collections::BTreeSet;

use headwarden_model::run::*;
use headwarden_model::{Asker, NodeName};
use jiff::Timestamp;

use super::{Outcome, conclusion, next, outcomes};
use crate::scene::*;

const SOUND: Score = Score::Bandwidth(48_000);

/// For the nodes from n2 on, since n1 has a job.
fn plan(nodes: usize, batch: &str) -> Plan {
    let mut request = Runbook::TestNodes.with("node", format!("n[2-{}]", nodes + 1));
    request.params.insert("batch".into(), batch.into());
    crate::runbooks::plan(&healthy().fleet_of(nodes + 1), &request, Asker::Person).unwrap()
}

fn number(node: &NodeName) -> usize {
    node.as_ref()[1..].parse().unwrap()
}

/// Takes every step, and checks that no node is loaded unless it is held, or twice at once.
fn search(plan: Plan, mut score: impl FnMut(&[usize]) -> Score) -> Run {
    let (now, batch) = (Timestamp::UNIX_EPOCH, plan.search().unwrap().batch);
    let (mut run, mut held) = (Run::new(plan, "ann", None, now), BTreeSet::new());
    while let Some(step) = run.plan.steps.get(run.journal.len()).cloned() {
        let mut scores = Vec::new();
        match &step.action {
            Action::Borrow { nodes } => held.extend(nodes.clone()),
            Action::GiveBack { nodes } => {
                assert!(nodes.iter().all(|node| held.remove(node)));
                scores = vec![Score::Passed; nodes.len()];
            }
            Action::Round { groups, .. } => {
                let mut free = held.clone();
                assert!(groups.iter().flatten().all(|node| free.remove(node)), "{groups:?}");
                scores
                    .extend(groups.iter().map(|it| score(&Vec::from_iter(it.iter().map(number)))));
            }
            other => panic!("{other:?}"),
        }
        assert!(held.len() <= batch);
        let begun = StepRecord::begun(now, &step);
        run.journal.push(StepRecord { state: StepState::Succeeded, scores, ..begun });
        run.plan.steps.extend(next(&run.plan, &run.journal, &run.left_out));
    }
    assert_eq!(
        BTreeSet::from_iter(held.iter().map(number)),
        blamed(&run),
        "only the bad stay held"
    );
    run
}

fn blamed(run: &Run) -> BTreeSet<usize> {
    let bad = outcomes(run).into_iter().filter(|(_, it)| matches!(it, Outcome::Bad(_)));
    bad.map(|(node, _)| number(&node)).collect()
}

fn slow(bad: &[usize]) -> impl Fn(&[usize]) -> Score {
    move |group| match group {
        [_] => Score::Passed,
        _ if group.iter().any(|node| bad.contains(node)) => Score::Bandwidth(43_200),
        _ => SOUND,
    }
}

fn failure() -> Score {
    Score::Failed("it failed".into())
}

#[test]
fn one_slow_node_is_found_wherever_it_stands_in_any_batches() {
    for (nodes, batch) in (3..=13).flat_map(|nodes| ["4", "5", "all"].map(|batch| (nodes, batch))) {
        for bad in 2..nodes + 2 {
            let run = search(plan(nodes, batch), slow(&[bad]));
            let (state, result) = conclusion(&run);
            assert_eq!(
                (blamed(&run), state),
                ([bad].into(), RunState::Succeeded),
                "{nodes} by {batch}: {result}"
            );
        }
    }
}

#[test]
fn whichever_two_or_three_nodes_are_slow_no_other_is_blamed_and_none_of_them_is_cleared() {
    for batch in ["4", "6", "all"] {
        for bad in (0u32..1 << 9).filter(|set| matches!(set.count_ones(), 2 | 3)) {
            let bad = Vec::from_iter((2..11).filter(|node| bad & 1 << (node - 2) != 0));
            let run = search(plan(9, batch), slow(&bad));
            let result = format!("{bad:?} by {batch}: {}", conclusion(&run).1);
            assert!(blamed(&run).iter().all(|node| bad.contains(node)), "{result}");
            if batch == "all" {
                assert_eq!(Vec::from_iter(blamed(&run)), bad, "{result}");
            }
            let is_cleared =
                |(node, outcome)| outcome == Outcome::Sound && bad.contains(&number(&node));
            assert!(!outcomes(&run).into_iter().any(is_cleared), "{result}");
        }
    }
}

#[test]
fn a_node_that_fails_alone_is_bad_and_is_given_no_partner() {
    let run = search(plan(5, "all"), |group| match group {
        [4] => failure(),
        [_] => Score::Passed,
        _ if group.contains(&4) => panic!("{group:?}"),
        _ => SOUND,
    });
    assert_eq!(conclusion(&run).1, "bad (it failed): n4; sound: n[2-3,5-6]");
}

#[test]
fn a_pair_that_fails_once_blames_nobody() {
    let run = search(plan(8, "all"), |group| match group {
        [2, 3] => failure(),
        _ => slow(&[])(group),
    });
    assert_eq!(conclusion(&run), (RunState::Succeeded, "sound: n[2-9]".to_owned()));
}

#[test]
fn if_most_nodes_fail_none_is_blamed_and_no_more_are_borrowed() {
    for size in [1, 2] {
        let run =
            search(
                plan(12, "6"),
                |group| if group.len() == size { failure() } else { Score::Passed },
            );
        let (state, result) = conclusion(&run);
        assert_eq!((state, blamed(&run)), (RunState::Failed, [].into()));
        assert!(result.contains("the test or the fabric is at fault"), "{result}");
        assert!(result.ends_with("not tested: n[4-9]"), "{result}");
    }
}

#[test]
fn a_test_that_cannot_run_clears_nobody_and_two_nodes_cannot_be_told_apart() {
    let absent = search(plan(4, "all"), |_| Score::Unknown("it is not installed".into()));
    assert_eq!(
        conclusion(&absent),
        (RunState::Failed, "not cleared (it is not installed): n[2-5]".into())
    );
    let two =
        search(plan(2, "all"), |group| if group.len() == 2 { failure() } else { Score::Passed });
    assert_eq!((conclusion(&two).0, blamed(&two)), (RunState::Failed, [].into()));
}

/// 256 nodes, of which 1 to 3 fail or are 10% slow. Each run's bandwidth has a standard deviation of 1%.
struct Fabric {
    random: fastrand::Rng,
    /// Each with whether it fails outright.
    planted: Vec<(usize, bool)>,
    tests: usize,
}

impl Fabric {
    const NODES: usize = 256;

    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..=3);
        let nodes = random.choose_multiple(2..Self::NODES + 2, count);
        Self {
            planted: nodes.into_iter().map(|node| (node, random.bool())).collect(),
            random,
            tests: 0,
        }
    }

    /// DCGM finds nothing, so the pairs must find it all.
    fn score(&mut self, group: &[usize]) -> Score {
        if group.len() == 1 {
            return Score::Passed;
        }
        self.tests += 1;
        let noise = (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0;
        let bandwidth = |usual: f64| Score::Bandwidth((usual * (1.0 + noise / 100.0)) as u32);
        match self.planted.iter().filter(|(node, _)| group.contains(node)).map(|it| it.1).max() {
            Some(true) => failure(),
            Some(false) => bandwidth(43_200.0),
            None => bandwidth(48_000.0),
        }
    }

    fn by_search(&mut self, plan: &Plan) -> (BTreeSet<usize>, usize) {
        let run = search(plan.clone(), |group| self.score(group));
        let rounds = run.plan.steps.iter().filter(|it| matches!(it.action, Action::Round { .. }));
        (blamed(&run), rounds.count())
    }

    /// At its best: it is told the usual bandwidth and a sound partner, and tests all halves side by side.
    fn by_bisection(&mut self) -> (BTreeSet<usize>, usize) {
        let (mut suspects, mut rounds) = (vec![Vec::from_iter(2..Self::NODES + 2)], 0);
        while suspects.first().is_some_and(|group| group.len() > 1) {
            let halves = suspects.iter().flat_map(|group| group.chunks(group.len() / 2));
            let is_bad = |half: &&[usize]| {
                !matches!(self.score(&[half, &[0][..]].concat()), Score::Bandwidth(45_600..))
            };
            (suspects, rounds) = (halves.filter(is_bad).map(<[_]>::to_vec).collect(), rounds + 1);
        }
        (suspects.into_iter().flatten().collect(), rounds)
    }
}

/// Returns the trials in which all were found within 4 rounds, and the sound nodes that were blamed.
fn simulate(name: &str, find: impl Fn(&mut Fabric) -> (BTreeSet<usize>, usize)) -> (usize, usize) {
    let (mut found, mut in_time, mut wronged, mut most_rounds, mut tests) = (0, 0, 0, 0, 0);
    for mut fabric in (0..200).map(Fabric::new) {
        let (blamed, rounds) = find(&mut fabric);
        let planted = BTreeSet::from_iter(fabric.planted.iter().map(|it| it.0));
        found += usize::from(planted.is_subset(&blamed));
        in_time += usize::from(planted.is_subset(&blamed) && rounds <= 4);
        wronged += blamed.difference(&planted).count();
        (most_rounds, tests) = (most_rounds.max(rounds), tests + fabric.tests);
    }
    println!(
        "{name}: all found in {found} of 200, within 4 rounds in {in_time}; {wronged} sound nodes blamed; \
         at most {most_rounds} rounds; {} network tests a trial",
        tests / 200
    );
    (in_time, wronged)
}

#[test]
fn in_a_simulation_the_search_finds_the_planted_nodes_sooner_than_bisection() {
    let plan = plan(Fabric::NODES, "all");
    let (in_time, wronged) = simulate("test-nodes", |fabric| fabric.by_search(&plan));
    assert!(in_time >= 198 && wronged == 0);
    assert!(simulate("bisection", Fabric::by_bisection).0 < in_time);
}
