//! Faults that HyperPod's own health checks have found.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::hyperpod::{Detection, Remedy, Streams};
use headwarden_model::incident::{Owner, Severity};
use headwarden_model::node::Node;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Advice, NodeName};

use super::{CLEAR, Check, Evidence, Report, Verdict, probes, proposals};
use crate::facts::faults::standing_detections;
use crate::facts::recoveries::{allowance, in_flight};
use crate::words::count;

struct Faulty<'a> {
    detection: &'a Detection,
    node: Option<NodeName>,
    /// HyperPod is not going to see to it, or should have by now.
    is_neglected: bool,
}

/// Instances with a fault that no reboot or replacement has dealt with yet, one problem for each rule.
pub const FAULTY: Check = Check::new("hardware", Evidence::Logs, faulty);

pub(super) fn faulty(world: &World) -> Result<Verdict, Blind> {
    let detections = standing_detections(world)?;
    if detections.is_empty() {
        return CLEAR;
    }
    let recovering = in_flight(world).into_iter().map(|it| it.instance);
    let (names, recovering) = (world.node_names(), BTreeSet::from_iter(recovering));
    let mut by_rule = BTreeMap::<&str, Vec<Faulty>>::new();
    for detection in detections {
        let instance = detection.instance.as_ref();
        let name = instance.and_then(|id| names.get(id));
        let node = name.and_then(|name| world.node(name));
        // A recovery that has begun is watched as one.
        let has_begun =
            node.is_some_and(Node::belongs_to_hyperpod) || recovering.contains(&instance);
        let is_neglected = !has_begun && (recovery_is_off(world) || is_overdue(world, detection));
        let faulty = Faulty { detection, node: name.cloned(), is_neglected };
        by_rule.entry(&detection.finding.rule).or_default().push(faulty);
    }
    Ok(by_rule
        .values()
        .filter_map(|members| report(world, members))
        .map(|it| probes::add_results(world, it))
        .collect())
}

fn recovery_is_off(world: &World) -> bool {
    world.sagemaker.last().is_some_and(|watch| watch.cluster.setup.recovery_is_off)
}

fn is_overdue(world: &World, detection: &Detection) -> bool {
    world.now.duration_since(detection.at) >= allowance(detection.remedy)
}

fn report(world: &World, members: &[Faulty]) -> Option<Report> {
    let Faulty { detection, is_neglected, .. } = members.iter().max_by_key(|it| it.is_neglected)?;
    let finding = &detection.finding;
    let summary = format!("on {}, {}", count(members.len(), "instance"), finding.summary);
    let mut report = Report::of(finding, world.whole_cluster(), summary);
    report.0.instances = members.iter().filter_map(|it| it.detection.instance.clone()).collect();
    report.0.nodes = members.iter().filter_map(|it| it.node.clone()).collect();

    let remedy = detection.remedy;
    let text = match is_neglected {
        true if recovery_is_off(world) => format!(
            "HyperPod would {remedy} it, but the cluster's NodeRecovery is None, so that is left to you."
        ),
        // No API shows a reboot, unless the cluster has events.
        true if remedy == Remedy::Reboot && world.nodes.last().is_none() => {
            "HyperPod was to reboot it, and nothing that can be read from here shows that it has."
                .to_owned()
        }
        true => format!("HyperPod was to {remedy} it, and has not."),
        false => {
            // The rule's advice is to do what HyperPod is already doing.
            report.0.advice.clear();
            report = report.severity(Severity::Info).owner(Owner::Hyperpod);
            format!("HyperPod is to {remedy} it. Asking for that as well can race it.")
        }
    };
    let stream = Streams::HealthAgent.writer(detection.stream.reveal());
    let link = stream.zip(world.hyperpod()).map(|((group, instance), cluster)| {
        cluster.console_link(&Streams::HealthAgent.of(&group, &instance))
    });
    report.0.advice.insert(0, Advice { link, ..Advice::say(text) });
    if !is_neglected {
        return Some(report);
    }
    // Of the others, HyperPod may yet see to some, and some need less.
    let due = members.iter().filter(|it| it.is_neglected && it.detection.remedy == remedy);
    let all =
        std::mem::replace(&mut report.0.nodes, due.filter_map(|it| it.node.clone()).collect());
    let mut report = proposals::for_fault(world, report, remedy);
    report.0.nodes = all;
    Some(report)
}
