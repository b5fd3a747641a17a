//! Chooses a run's next step from the results so far. It is pure, so a crash chooses the same again.

use std::collections::BTreeMap;

use headwarden_model::NodeName;
use headwarden_model::run::{
    Action, Plan, Run, Step, StepRecord, StepResult, Strategy, Test, TestLimits,
};
use headwarden_slurm_conf::hostlist::compress;

use super::search;
use crate::words::{count, span};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Next {
    /// A step to take before the plan's next step.
    pub test: Option<Step>,
    /// The nodes that the run is to go on without, each with the reason.
    pub leave_out: BTreeMap<NodeName, String>,
}

/// What a bisection makes of the results. It can ask for tests and for nothing else.
#[derive(Default)]
struct Findings<'a> {
    failed: BTreeMap<NodeName, String>,
    /// The most urgent first.
    wanted: Vec<(&'a Test, &'a [NodeName])>,
}

/// A test that has ended.
struct Taken<'a> {
    test: &'a Test,
    nodes: &'a [NodeName],
    record: &'a StepRecord,
}

/// For a run that is between two steps.
pub fn next(run: &Run) -> Next {
    let Run { plan, journal, left_out, .. } = run;
    match plan.limits.as_ref().map(|limits| &limits.strategy) {
        Some(Strategy::Bisect) => next_half(plan, journal),
        // Its first step is in the plan.
        Some(Strategy::Search(_)) if journal.len() == plan.steps.len() => {
            Next { test: search::next(plan, journal, left_out), ..Next::default() }
        }
        Some(Strategy::Search(_)) | None => Next::default(),
    }
}

fn next_half(plan: &Plan, journal: &[StepRecord]) -> Next {
    let taken = plan.steps.iter().zip(journal).filter_map(|(step, record)| match &step.action {
        Action::Test { test, nodes } => Some(Taken { test, nodes, record }),
        _ => None,
    });
    let taken = Vec::from_iter(taken);
    let (Some(limits), Some(first)) = (&plan.limits, taken.first()) else {
        return Next::default();
    };
    let mut findings = Findings::default();
    bisect(first.test, first.nodes, &taken, &mut findings);

    let mut leave_out = findings.failed;
    for (test, nodes) in findings.wanted {
        let action = Action::Test { test: test.clone(), nodes: nodes.to_vec() };
        let Some(limit) = limit_passed(plan, limits, &taken, &action) else {
            let step = Step { title: format!("Check {}", compress(nodes)), action };
            return Next { test: Some(step), leave_out };
        };
        let why = format!("the run reached its limit of {limit}");
        leave_out.extend(nodes.iter().map(|node| (node.clone(), why.clone())));
    }
    Next { test: None, leave_out }
}

/// The limit of the approval that taking this test would pass.
fn limit_passed(
    plan: &Plan,
    limits: &TestLimits,
    taken: &[Taken],
    action: &Action,
) -> Option<String> {
    let is_approved = matches!(action, Action::Test { test, nodes }
        if limits.tests.contains(test) && nodes.iter().all(|node| plan.has(node)));
    let began = taken.first()?.record.started_at;
    let spent = taken.last()?.record.finished_at?.duration_since(began).unsigned_abs();
    if !is_approved {
        Some("the tests and nodes of the plan".to_owned())
    } else if taken.len() >= limits.rounds {
        Some(count(limits.rounds, "check"))
    } else if spent + action.spec().time_limit > limits.time {
        Some(span(limits.time.try_into().unwrap_or_default()))
    } else {
        None
    }
}

fn bisect<'a>(test: &'a Test, nodes: &'a [NodeName], taken: &[Taken], findings: &mut Findings<'a>) {
    let result_of = |nodes: &[NodeName]| taken.iter().find(|it| it.nodes == nodes)?.record.result;
    let has_passed = |nodes| result_of(nodes) == Some(StepResult::Passed);
    let mut blame = |why: &str| {
        findings.failed.extend(nodes.iter().map(|node| (node.clone(), why.to_owned())));
    };
    let (left, right) = nodes.split_at(nodes.len() / 2);
    match result_of(nodes) {
        None => findings.wanted.push((test, nodes)),
        Some(StepResult::Passed) => {}
        Some(_) if nodes.len() == 1 => blame("it fails by itself"),
        Some(_) if has_passed(left) && has_passed(right) => {
            blame("they fail together, though each half passes")
        }
        Some(_) => {
            bisect(test, left, taken, findings);
            bisect(test, right, taken, findings);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use headwarden_model::run::{Params, Request, Target};
    use jiff::Timestamp;

    use super::*;

    fn names(numbers: impl IntoIterator<Item = usize>) -> Vec<NodeName> {
        numbers.into_iter().map(|number| format!("n{number}").into()).collect()
    }

    /// A plan to check n1 to n8, in so many rounds and minutes.
    fn plan(rounds: usize, minutes: u64) -> Plan {
        let test = Test::Command { words: Vec::new(), timeout: Duration::from_secs(30) };
        let nodes = names(1..=8);
        let target = |node: &NodeName| Target { node: node.clone(), instance: None, hold: None };
        let time = Duration::from_secs(minutes * 60);
        Plan {
            request: Request { runbook: "own".into(), params: Params::new() },
            summary: String::new(),
            guards: Vec::new(),
            notes: Vec::new(),
            diff: None,
            needs_approval: false,
            then: None,
            targets: nodes.iter().map(target).collect(),
            limits: Some(TestLimits {
                strategy: Strategy::Bisect,
                tests: vec![test.clone()],
                rounds,
                time,
            }),
            steps: vec![Step { title: String::new(), action: Action::Test { test, nodes } }],
        }
    }

    /// Takes the run to its end, each test in a minute. Returns the tests, and who is left out why.
    fn play(mut plan: Plan, fails: impl Fn(&[NodeName]) -> bool) -> (String, String) {
        let (digest, mut journal, mut tested) = (plan.digest(), Vec::new(), Vec::new());
        loop {
            let step = &plan.steps[journal.len()];
            let Action::Test { nodes, .. } = &step.action else { panic!("{step:?}") };
            tested.push(compress(nodes));
            let began = Timestamp::UNIX_EPOCH + Duration::from_secs(60 * journal.len() as u64);
            journal.push(StepRecord {
                finished_at: Some(began + Duration::from_secs(60)),
                result: Some(if fails(nodes) { StepResult::Failed } else { StepResult::Passed }),
                ..StepRecord::begun(began, step)
            });
            match next_half(&plan, &journal) {
                Next { test: Some(step), .. } => plan.steps.push(step),
                Next { test: None, leave_out } => {
                    assert_eq!(plan.digest(), digest, "the approval still holds");
                    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
                    for (node, why) in &leave_out {
                        by_reason.entry(why).or_default().push(node);
                    }
                    let lines =
                        by_reason.iter().map(|(why, all)| format!("{}: {why}", compress(all)));
                    return (tested.join(" "), Vec::from_iter(lines).join("; "));
                }
            }
        }
    }

    fn any_of(bad: &[usize]) -> impl Fn(&[NodeName]) -> bool {
        let bad = names(bad.iter().copied());
        move |nodes| bad.iter().any(|node| nodes.contains(node))
    }

    #[test]
    fn halving_finds_each_node_that_fails_and_no_other() {
        assert_eq!(play(plan(15, 60), any_of(&[])), ("n[1-8]".into(), String::new()));
        let (tested, left_out) = play(plan(15, 60), any_of(&[6]));
        assert_eq!(tested, "n[1-8] n[1-4] n[5-8] n[5-6] n5 n6 n[7-8]");
        assert_eq!(left_out, "n6: it fails by itself");
        assert_eq!(play(plan(15, 60), any_of(&[1, 8])).1, "n[1,8]: it fails by itself");
    }

    #[test]
    fn nodes_that_fail_only_together_are_not_taken_for_sound() {
        assert_eq!(
            play(plan(15, 60), |nodes| nodes.len() > 4).1,
            "n[1-8]: they fail together, though each half passes"
        );
    }

    #[test]
    fn a_run_stops_at_its_limits_and_clears_no_node_that_it_did_not_reach() {
        for (plan, limit) in [(plan(3, 60), "3 checks"), (plan(15, 3), "3m")] {
            let expected = format!("n[5-8]: the run reached its limit of {limit}");
            assert_eq!(play(plan, any_of(&[6])), ("n[1-8] n[1-4] n[5-8]".into(), expected));
        }
    }

    #[test]
    fn no_test_is_taken_of_another_kind_or_on_another_node() {
        let (mut no_test, mut no_node) = (plan(15, 60), plan(15, 60));
        no_test.limits.as_mut().unwrap().tests.clear();
        no_node.targets.clear();
        for plan in [no_test, no_node] {
            assert_eq!(play(plan, any_of(&[6])).0, "n[1-8]");
        }
    }

    #[test]
    fn an_approval_binds_to_the_limits() {
        assert!(plan(3, 60).is_within(&plan(3, 60)));
        assert!(!plan(4, 60).is_within(&plan(3, 60)) && !plan(3, 61).is_within(&plan(3, 60)));
    }
}
