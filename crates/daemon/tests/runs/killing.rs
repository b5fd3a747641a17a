//! Ends the daemon at every point of a run: before each step, between its intent and its effect, and between its effect and its outcome.

use headwarden_daemon::Caller;
use headwarden_model::run::{Action, CommandKind, Request, Route, Run, RunState};
use headwarden_wire::SourceState;

use super::rig::{Rig, until};

/// One run, and the world that it is tried in afresh for each point.
pub trait Scenario: Sized {
    fn rig(&mut self) -> &mut Rig;

    /// The outside world's next move, such as HyperPod's.
    fn tick(&mut self) {
        self.rig().head.recover_nodes().expect("the inventory");
    }
}

impl Scenario for Rig {
    fn rig(&mut self) -> &mut Rig {
        self
    }
}

/// `judge` is given the ended run, after what holds for every runbook has been checked.
pub fn kill_at_every_point<S: Scenario>(
    steps: usize,
    arrange: impl Fn() -> (S, Request) + Sync,
    judge: impl Fn(&mut S, &Run) + Sync,
) {
    // The journal's writes, counted from 1: each step's intent, its outcome, and last the run's end.
    let points: Vec<_> = (1..=2 * steps + 1)
        .map(|write| (write, false))
        .chain((0..steps).map(|step| (2 * step + 1, true)))
        .collect();
    for some in points.chunks(4) {
        std::thread::scope(|scope| {
            for &(write, is_stored) in some {
                let (arrange, judge) = (&arrange, &judge);
                let thread =
                    std::thread::Builder::new().name(format!("write {write}, stored {is_stored}"));
                let work = move || {
                    let (mut scenario, request) = arrange();
                    let run = kill_at(&mut scenario, request, write, is_stored);
                    // A search adds its steps as it goes.
                    if run.plan.search().is_none() || !run.journal.is_empty() {
                        assert_eq!(run.plan.steps.len(), steps);
                    }
                    judge(&mut scenario, &run);
                };
                thread.spawn_scoped(scope, work).expect("a thread");
            }
        });
    }
}

/// The daemon gets as far as this write and no further. `is_stored` then makes the write for it.
fn kill_at(scenario: &mut impl Scenario, request: Request, write: usize, is_stored: bool) -> Run {
    let (rig, name) = (scenario.rig(), request.runbook.clone());
    let jobs = rig.head.jobs();
    rig.sql(&format!(
        "CREATE TRIGGER kill BEFORE UPDATE ON runs
         WHEN NEW.runbook = '{name}' AND NEW.body ->> 'requested_by' = 'victim' AND (NEW.finished
           OR 2 * json_array_length(NEW.body, '$.journal') - coalesce(NEW.body ->> '$.journal[#-1].state' = 'running', 0) >= {write})
         BEGIN SELECT RAISE(ABORT, 'killed'); END"
    ));
    let id = rig.ask(&Caller::person("victim"), request).expect("a run").id;
    until("the write", || {
        scenario.tick();
        scenario
            .rig()
            .status()
            .sources
            .into_iter()
            .find(|source| source.name == "store" && source.state != SourceState::Ok)
    });

    let rig = scenario.rig();
    let stored = rig.runs().into_iter().find(|run| run.id == id).expect("the run");
    rig.crash();
    rig.sql("DROP TRIGGER kill");
    if is_stored {
        // A step that the run chooses is stored with its intent.
        if let Some(step) = headwarden_decide::runbooks::next(&stored).test {
            let step = serde_json::json!(step).to_string().replace('\'', "''");
            rig.sql(&format!("UPDATE runs SET body = json_insert(body, '$.plan.steps[#]', json('{step}')) WHERE id = {}", id.0));
        }
        let now = jiff::Timestamp::now();
        let intent = serde_json::json!({ "state": "running", "started_at": now, "deadline": now + jiff::SignedDuration::from_mins(2) });
        rig.sql(&format!("UPDATE runs SET body = json_insert(body, '$.journal[#]', json('{intent}')) WHERE id = {}", id.0));
    }
    rig.start();
    let run = until("the end", || {
        scenario.tick();
        let runs = scenario.rig().runs();
        runs.iter()
            .find(|run| {
                run.id == id
                    && run.state.is_final()
                    && runs.iter().all(|it| it.state != RunState::Running)
            })
            .cloned()
    });

    let is_unknown = is_stored || write.is_multiple_of(2);
    let expected = match run.plan.steps.get((write - 1) / 2).map(|step| &step.action) {
        _ if write == 1 && !is_stored => RunState::Refused,
        Some(
            Action::Command { kind: CommandKind::Once, .. }
            | Action::Recover { route: Route::Api, .. },
        ) if is_unknown => RunState::NeedsOperator,
        // These can see that they took effect, and not that they never will.
        Some(Action::Reconfigure { .. } | Action::RestartController { .. }) if is_stored => {
            RunState::NeedsOperator
        }
        Some(Action::Requeue { .. }) if is_stored => RunState::Failed,
        _ => RunState::Succeeded,
    };
    let head = &scenario.rig().head;
    assert_eq!(run.state, expected, "{:?}", run.result);
    assert_eq!((head.harm(), head.jobs()), (Vec::new(), jobs));
    run
}
