//! Probes of the simulator's nodes: when they are taken, and what follows from them.

use headwarden_daemon::Caller;
use headwarden_model::node::{Occasion, ProbeVerdict};
use headwarden_model::run::RunState::*;
use headwarden_model::run::Runbook::*;
use headwarden_sim::{Ailment, node_name};
use headwarden_store::Window;
use headwarden_wire::{Audience, NodeInFull, RunRequest};

use crate::rig::{Rig, on, until};

const PROBE: &str = "srun probe";
const XID: &str = "RuntimeError: CUDA error: uncorrectable ECC error encountered";

impl Rig {
    pub fn node(&self, node: usize) -> NodeInFull {
        self.call(async |daemon| daemon.queries.node(&node_name(node), Audience::Trusted).await)
            .expect("an answer")
    }

    fn probe(&self, nodes: &str) {
        self.call(async |daemon| daemon.probes.request(nodes).await).expect("an answer");
    }

    #[track_caller]
    fn until_probed(&self, node: usize, occasion: Occasion) -> ProbeVerdict {
        until("a probe", || self.node(node).probe.filter(|it| it.occasion == occasion)).verdict
    }

    fn rules(&self) -> Vec<String> {
        self.incidents().into_iter().map(|it| it.rule).collect()
    }
}

#[test]
fn a_jobs_death_has_its_node_probed_and_the_reboot_that_follows_keeps_the_evidence() {
    let mut rig = Rig::configured(12, "");
    rig.let_it_poll();
    assert_eq!(rig.head.count(PROBE), 0, "a healthy cluster is left alone");
    rig.head.afflict(2, Some(Ailment::LostGpu));
    rig.head.end_job(2, "FAILED", 1, XID).unwrap();
    assert_eq!(rig.until_probed(2, Occasion::JobFailed), ProbeVerdict::Fail);
    until("one incident", || (rig.rules() == ["gpu-lost"]).then_some(()));

    rig.restart();
    for step in ["Drain", "Action:Reboot"] {
        let run = until("the approval", || rig.approve(rig.waiting(step)).ok());
        assert_eq!(rig.finish(run.id).state, Succeeded);
    }
    until("its end", || rig.rules().is_empty().then_some(()));
    let story =
        rig.call(async |daemon| daemon.queries.timeline(&node_name(2), Window::newest(100)).await);
    let story = serde_json::to_string(&story.unwrap()).unwrap();
    assert!(
        story.contains("before a reboot or replacement: fail") && story.contains("Xid"),
        "{story}"
    );
    assert_eq!((rig.head.reason(2), rig.head.harm()), (None, Vec::new()));
}

#[test]
fn nothing_is_probed_unasked_when_that_is_off_or_the_daemon_only_observes() {
    for only_observes in [false, true] {
        let mut rig = Rig::unstarted(3, "probes.sweep_every = '1h'");
        (rig.config.observe_only, rig.config.probes.automatic) = (only_observes, only_observes);
        rig.start();
        rig.let_it_poll();
        rig.head.end_job(2, "FAILED", 1, XID).unwrap();
        rig.head.hold_node(3, "idle+drain", "Kill task failed");
        rig.incident("job-reports-gpu-fault");
        rig.head.resume_node(3);
        rig.let_it_poll();
        assert_eq!(rig.head.count("srun"), 0, "{only_observes}");
        rig.probe(&node_name(3));
        assert_eq!(rig.until_probed(3, Occasion::Request), ProbeVerdict::Pass);
    }
}

#[test]
fn a_node_that_fails_is_resumed_only_by_force() {
    let rig = Rig::new();
    rig.head.afflict(3, Some(Ailment::LostGpu));
    rig.head.hold_node(3, "down", "Node unexpectedly rebooted");
    let refused = rig.run(on(ResumeNode, &[3]));
    assert_eq!(
        (refused.state, refused.plan.blocker(&[]).map(|it| &*it.name)),
        (Refused, Some("probe"))
    );
    assert!(rig.head.reason(3).is_some());

    let request = RunRequest {
        params: on(ResumeNode, &[3]).params,
        force: vec!["probe".into()],
        ..RunRequest::default()
    };
    let forced = rig.call(async |daemon| {
        daemon.runs.request(ResumeNode, request, &Caller::person("ann"), None).await
    });
    assert_eq!((rig.finish(forced.unwrap().id).state, rig.head.reason(3)), (Succeeded, None));
}

#[test]
fn a_node_that_cannot_be_proven_is_resumed_only_once_a_person_has_been_told() {
    for automatic in [true, false] {
        let rig = Rig::configured(
            3,
            &format!("runbooks.resume-node.mode = 'auto'\nprobes.automatic = {automatic}"),
        );
        rig.head.afflict(3, Some(Ailment::Deaf));
        rig.head.hold_node(3, "down", "Node unexpectedly rebooted");
        let asking = rig.waiting("Resume");
        assert!(rig.head.reason(3).is_some());
        rig.approve(asking).unwrap();
        assert_eq!((rig.finish(asking).state, rig.head.reason(3)), (Succeeded, None));
    }
}

#[test]
fn a_probe_that_gets_no_answer_does_not_hold_up_a_replacement() {
    let rig = Rig::new();
    rig.head.afflict(3, Some(Ailment::Deaf));
    assert_eq!(rig.finish(rig.run(on(ReplaceNode, &[3])).id).state, Succeeded);
}

#[test]
fn a_node_that_hyperpod_resumes_is_probed_and_hardware_that_failed_is_known_again() {
    let mut rig = Rig::configured(12, "");
    rig.head.afflict(3, Some(Ailment::FailedRemap));
    rig.head.hold_node(3, "idle+fail", "Action:Replace");
    assert_eq!(rig.until_probed(3, Occasion::Drained), ProbeVerdict::Fail);
    rig.crash();
    rig.head.recover_nodes().unwrap();
    rig.head.reuse_hardware(3);
    rig.start();
    assert_eq!(rig.until_probed(3, Occasion::Returned), ProbeVerdict::Pass);
    let summary = rig.incident("failed-hardware-is-back").summary;
    assert!(summary.contains(&headwarden_sim::instance_id(3)), "{summary}");
}
