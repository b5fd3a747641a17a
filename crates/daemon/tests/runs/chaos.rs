//! Random faults, requests, restarts and outside edits, with every runbook automatic.
//!
//! Slurm cannot change a node only if it is as we last saw it, so an outside change that falls between a step's look and its
//! command would win or lose by chance. They are therefore made while the daemon rests, or is dead in the middle of a run.

use std::io::ErrorKind;
use std::time::Duration;

use headwarden_daemon::{Caller, Error};
use headwarden_model::run::Runbook::*;
use headwarden_model::run::{Request, RunState, Runbook};
use headwarden_model::{RunId, VariantArray};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::rig::{Rig, on, until};

const NODES: usize = 6;
const MOST_HELD: usize = 2;
const MOVES: usize = 40;

#[derive(Clone, Debug)]
enum Outside {
    Hold(usize, &'static str, &'static str),
    Resume(usize),
    StartJob(usize),
    EndJob(usize),
    Recover,
    Stop(&'static str),
    DeleteConf,
    Edit(&'static str, &'static str),
    /// The next start of the controller would end the node's job.
    DropNodeAndStop(usize),
}

#[derive(Clone, Debug)]
enum Move {
    Outside(Outside),
    Ask(Request, bool),
    ApproveAll,
    /// The daemon dies so many milliseconds into a request, and something happens before it is back.
    Crash(Request, u64, Outside),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    use prop::sample::select;
    let node = || 1..=NODES;
    let holds = [
        ("idle+drain", "person: a fan"),
        ("idle+fail", "Action:Replace"),
        ("idle+drain", "Kill task failed"),
        ("down", "Node unexpectedly rebooted"),
    ];
    let edits = [
        ("PartitionName=debug", "#"),
        ("Include accounting.conf", ""),
        ("SlurmUser", "NoSuchKey"),
        ("NodeName=ip-10-1-1-12", "#"),
    ];
    let outside = prop_oneof![
        4 => (node(), select(holds.to_vec())).prop_map(|(node, (state, reason))| Outside::Hold(node, state, reason)),
        2 => node().prop_map(Outside::Resume),
        2 => node().prop_map(Outside::StartJob),
        2 => node().prop_map(Outside::EndJob),
        3 => Just(Outside::Recover),
        2 => select(vec!["slurmctld", "slurmdbd", "munge", "sagemaker-cluster-agent"]).prop_map(Outside::Stop),
        1 => Just(Outside::DeleteConf),
        1 => node().prop_map(Outside::DropNodeAndStop),
        2 => select(edits.to_vec()).prop_map(|(from, to)| Outside::Edit(from, to)),
    ];
    let request = prop_oneof![
        3 => (select(vec![DrainNode, ResumeNode, RebootNode, ReplaceNode]), prop::collection::vec(node(), 1..3)).prop_map(|(runbook, nodes)| on(runbook, &nodes)),
        1 => select(vec![RestartController, RollbackSlurmConf, RestoreAccounting, RestoreSlurmConf]).prop_map(Request::from),
    ];
    let one = prop_oneof![
        4 => outside.clone().prop_map(Move::Outside),
        4 => (request.clone(), any::<bool>()).prop_map(|(request, by_person)| Move::Ask(request, by_person)),
        2 => Just(Move::ApproveAll),
        1 => (request, 0..400u64, outside).prop_map(|(request, after, then)| Move::Crash(request, after, then)),
    ];
    prop::collection::vec(one, MOVES)
}

fn happen(rig: &Rig, what: Outside) {
    let head = &rig.head;
    let job = |node| node as u64;
    let edit = |from: &str, to: &str| match head.edit_conf(|text| text.replace(from, to)) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        outcome => outcome.expect("slurm.conf, if it is there"),
    };
    match what {
        // Nobody else takes a node from HyperPod, and Slurm keeps an earlier reason.
        Outside::Hold(node, _, reason)
            if head
                .reason(node)
                .is_some_and(|old| old.starts_with("Action:") || !reason.contains(':')) => {}
        Outside::Hold(node, state, reason) => head.hold_node(node, state, reason),
        Outside::Resume(node) => head.resume_node(node),
        Outside::StartJob(node)
            if head.reason(node).is_some()
                || head.jobs().contains(&job(node))
                || !head.is_active("slurmctld") => {}
        Outside::StartJob(node) => head.start_job(job(node), node),
        Outside::EndJob(node) => head.end_job(job(node), "COMPLETED", 0, "").expect("the output"),
        Outside::Recover => head.recover_nodes().expect("the inventory"),
        Outside::Stop(unit) => head.stop(unit),
        Outside::DropNodeAndStop(node) => {
            edit(&format!("NodeName={}", headwarden_sim::node_name(node)), "#");
            head.stop("slurmctld");
        }
        Outside::DeleteConf => head.start("slurmd").expect("an armed unit"),
        Outside::Edit(from, to) => edit(from, to),
    }
}

/// A request is valid whatever has happened, so its answer is a stored run of that runbook.
fn ask(rig: &Rig, request: Request, by_person: bool) {
    let caller = if by_person { Caller::person("ann") } else { Caller::machine("token a") };
    let nodes = request.params.contains_key("node");
    match rig.ask(&caller, request.clone()) {
        Ok(run) => {
            assert_eq!(run.plan.request.runbook, request.runbook);
            assert!(rig.runs().iter().any(|stored| stored.id == run.id), "{run:?}");
        }
        // An edit may have taken the node out of Slurm.
        Err(Error::Invalid(why)) if nodes && why.contains("Slurm has no node") => {}
        Err(error) => panic!("{request:?}: {error}"),
    }
}

/// The run no longer waits afterwards, unless a guard cannot tell.
fn approve(rig: &Rig, id: RunId) {
    let outcome = rig.approve(id);
    let waits = rig.runs().iter().any(|run| run.id == id && run.state == RunState::WaitingApproval);
    match outcome {
        Ok(_) | Err(Error::Conflict(_)) => assert!(!waits, "{outcome:?}"),
        Err(Error::Unavailable(why)) => assert!(why.starts_with("guard "), "{why}"),
        Err(Error::Invalid(why)) => assert!(why.contains("Slurm has no node"), "{why}"),
        Err(error) => panic!("{id}: {error}"),
    }
}

/// Waits until the daemon has had its say, and every run that is left is waiting for the outside.
fn rest(rig: &Rig) {
    let mut before = None;
    until("a rest", || {
        let polls = rig.head.count("sacctmgr --noheader") + rig.head.count("systemctl show");
        until("more polls", || {
            (rig.head.count("sacctmgr --noheader") + rig.head.count("systemctl show") > polls + 8)
                .then_some(())
        });
        let runs = rig.runs();
        let is_waiting = |run: &headwarden_model::run::Run| {
            let step = run.plan.steps.get(run.journal.len().wrapping_sub(1));
            let is_blind = run.journal.last().and_then(|it| it.output.as_ref()).is_some_and(|it| {
                it.reveal().contains("cannot be") || it.reveal().contains("guard")
            });
            run.state != RunState::Running
                || is_blind
                || step.is_some_and(|step| step.action.is_long_wait())
        };
        let is_quiet = runs.iter().all(is_waiting) && before.as_ref() == Some(&runs);
        before = Some(runs);
        is_quiet.then_some(())
    });
}

/// Returns how many runs changed something.
fn play(seed: u64) -> usize {
    let modes: String = Runbook::VARIANTS
        .iter()
        .filter(|it| **it != ProtectHead)
        .map(|it| format!("runbooks.{it}.mode = 'auto'\n"))
        .collect();
    let mut rig = Rig::configured(
        NODES,
        &format!("{modes}budgets = {{ held = {MOST_HELD}, held_percent = 100, replacements = 1 }}"),
    );
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(seed),
        ..ProptestConfig::default()
    });
    let mut story = Vec::new();
    for next in moves().new_tree(&mut runner).expect("the moves").current() {
        story.push(format!("{next:?}"));
        match next {
            Move::Outside(what) => happen(&rig, what),
            Move::Ask(request, by_person) => ask(&rig, request, by_person),
            Move::ApproveAll => rig
                .runs()
                .iter()
                .filter(|run| run.state == RunState::WaitingApproval)
                .for_each(|run| approve(&rig, run.id)),
            Move::Crash(request, after, then) => {
                ask(&rig, request, true);
                std::thread::sleep(Duration::from_millis(after));
                rig.crash();
                happen(&rig, then);
                rig.start();
            }
        }
        rest(&rig);

        let (story, runs) = (format!("seed {seed}:\n{}", story.join("\n")), rig.runs());
        let reasons: Vec<_> = (1..=NODES).filter_map(|node| rig.head.reason(node)).collect();
        let replacing = runs
            .iter()
            .filter(|run| run.state == RunState::Running && run.plan.request.is(ReplaceNode));
        assert_eq!(rig.head.harm(), [""; 0], "{story}");
        assert!(
            reasons
                .iter()
                .filter(|it| it.starts_with("headwarden:") || *it == "Action:Reboot")
                .count()
                <= MOST_HELD,
            "{reasons:?} {story}"
        );
        assert!(replacing.flat_map(|run| run.targets()).count() <= 1, "{story}");
        for node in 1..=NODES {
            let asked = |runbook| {
                runs.iter()
                    .filter(move |run| run.plan.request.is(runbook) && run.handover().is_some())
                    .filter(|run| {
                        run.plan.nodes().any(|it| it.as_ref() == headwarden_sim::node_name(node))
                    })
                    .count()
            };
            let (reboots, replacements) = (asked(RebootNode), asked(ReplaceNode));
            assert!(
                reboots <= 2
                    && replacements <= 2
                    && rig.head.handovers(node) <= reboots + replacements,
                "{story}"
            );
        }
    }
    rig.runs().iter().filter(|run| run.has_begun()).count()
}

/// `CHAOS_SEEDS=100..200` tries others.
#[test]
fn no_job_is_ended_no_one_elses_hold_is_released_and_no_budget_is_exceeded() {
    let range = std::env::var("CHAOS_SEEDS").unwrap_or("0..8".into());
    let (first, end) = range.split_once("..").unwrap();
    let seeds = Vec::from_iter(first.parse::<u64>().unwrap()..end.parse().unwrap());
    let mut runs = 0;
    for some in seeds.chunks(8) {
        runs += std::thread::scope(|scope| {
            let threads: Vec<_> = some.iter().map(|seed| scope.spawn(|| play(*seed))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>()
        });
    }
    println!("{runs} runs took a step");
    assert!(runs >= 3 * seeds.len(), "only {runs} runs took a step, which proves little");
}
