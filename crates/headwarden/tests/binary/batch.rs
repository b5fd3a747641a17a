//! The runs that call AWS: the daemon in process on the simulated head, with the real SDK.

#[path = "../../../daemon/tests/runs/killing.rs"]
mod killing;
#[expect(dead_code, reason = "the daemon's own tests use the rest")]
#[path = "../../../daemon/tests/runs/rig.rs"]
mod rig;

use std::sync::Arc;

use headwarden_aws::{Access, Aws};
use headwarden_model::run::Request;
use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook::{self, *};
use headwarden_sim::{Account, Mischief, instance_id};
use headwarden_wire::{Source, SourceState};
use killing::{Scenario, kill_at_every_point};
use rig::{Rig, on, until};
use tokio::runtime::Runtime;

const REBOOT: &str = "BatchRebootClusterNodes";

struct Cloudy {
    rig: Rig,
    account: Account,
    /// How many of the accepted instances have come back.
    recovered: usize,
    _runtime: Runtime,
}

impl Cloudy {
    fn new(nodes: usize) -> Self {
        let runtime = Runtime::new().expect("a runtime");
        let account = runtime.block_on(Account::start(nodes)).expect("a loopback port");
        account.state().transcript = Some(Default::default());
        let mut rig = Rig::unstarted(nodes, "budgets.held_percent = 100");
        rig.cloud =
            Some(Arc::new(Aws::new(Access::Isolated { endpoint: account.endpoint().to_owned() })));
        rig.start();
        // A replacement is refused while any of AWS is still to be read.
        let is_read = |source: &Source| source.state != SourceState::Stale;
        until("SageMaker", || {
            Some(rig.status()).filter(|it| it.sources.iter().all(is_read))?.hyperpod
        });
        Self { rig, account, recovered: 0, _runtime: runtime }
    }

    fn finish(&mut self, request: Request) -> headwarden_model::run::Run {
        let id = self.rig.run(request).id;
        until("the end", || {
            self.tick();
            self.rig.runs().into_iter().find(|run| run.id == id && run.state.is_final())
        })
    }
}

impl Scenario for Cloudy {
    fn rig(&mut self) -> &mut Rig {
        &mut self.rig
    }

    fn tick(&mut self) {
        let accepted = self.account.state().recovering.clone();
        let is_replaced = self.account.state().count("BatchReplaceClusterNodes") > 0;
        for id in &accepted[std::mem::replace(&mut self.recovered, accepted.len())..] {
            let node = (1..).find(|node| instance_id(*node) == *id).expect("a node");
            self.rig.head.boot_node(node, is_replaced).expect("the inventory");
        }
    }
}

impl Drop for Cloudy {
    fn drop(&mut self) {
        crate::rig::leave_transcript(
            &self.account,
            self.rig.state_dir().parent().unwrap_or("".as_ref()),
        );
    }
}

fn by_api(runbook: Runbook, nodes: &[usize]) -> Request {
    let mut request = on(runbook, nodes);
    request.params.insert("via".into(), "api".into());
    request
}

#[test]
fn no_crash_sends_a_reboot_or_a_replacement_twice() {
    for runbook in [RebootNode, ReplaceNode] {
        kill_at_every_point(
            5,
            || (Cloudy::new(3), by_api(runbook, &[3])),
            |cloudy, run| {
                let sent = cloudy.account.state().recovering.len();
                assert!(sent <= 1);
                assert!(run.state != Succeeded || (sent, cloudy.rig.head.reason(3)) == (1, None));
            },
        );
    }
}

#[test]
fn a_look_up_of_zones_survives_a_crash_too() {
    let arrange = || (Cloudy::new(3), SuggestZones.with("type", "g5.12xlarge"));
    kill_at_every_point(1, arrange, |_, run| {
        assert!(
            run.journal.iter().all(|step| step
                .output
                .as_ref()
                .unwrap()
                .reveal()
                .contains("usw2-az1"))
        )
    });
}

#[test]
fn thirty_nodes_go_in_two_batches_and_one_that_is_turned_down_stays_drained() {
    let mut cloudy = Cloudy::new(32);
    cloudy.account.state().refusals.insert(instance_id(7), "InstanceIdInUse");
    let run = cloudy.finish(by_api(RebootNode, &Vec::from_iter(3..=32)));
    assert_eq!(
        run.result.unwrap(),
        "it is done for the others, but ip-10-1-1-17 is left out, since SageMaker answered InstanceIdInUse; ip-10-1-1-17 stays drained until resume-node"
    );
    assert_eq!((cloudy.account.state().count(REBOOT), cloudy.recovered), (2, 29));
    // A run's end is stored a moment before the status has it.
    until("one held node", || (cloudy.rig.status().held_nodes == ["ip-10-1-1-17"]).then_some(()));
}

#[test]
fn the_sdk_retries_neither_a_throttled_request_nor_one_that_gets_no_answer() {
    for (mischief, state) in [
        (Mischief::Deny, Failed),
        (Mischief::Throttle, NeedsOperator),
        (Mischief::Hang, NeedsOperator),
        (Mischief::Nothing, NeedsOperator),
    ] {
        let mut cloudy = Cloudy::new(3);
        cloudy.account.state().mischief.insert(REBOOT, mischief);
        assert_eq!(
            (cloudy.finish(by_api(RebootNode, &[3])).state, cloudy.account.state().count(REBOOT)),
            (state, 1),
            "{mischief:?}"
        );
    }
}

#[test]
fn nothing_runs_by_itself_while_hyperpod_patches_even_just_after_a_start() {
    let mut cloudy = Cloudy::new(3);
    cloudy.rig.crash();
    cloudy.account.state().status = "SystemUpdating";
    cloudy.account.state().latency = std::time::Duration::from_secs(2);
    cloudy.rig.head.start("slurmd").unwrap();
    cloudy.rig.start();
    until("the reason", || {
        cloudy
            .rig
            .incidents()
            .into_iter()
            .find_map(|it| it.held_back.filter(|why| why.contains("patching")))
    });
    assert_eq!(cloudy.rig.conf(), None);
    cloudy.account.state().status = "InService";
    until("the restore", || cloudy.rig.conf());
}
