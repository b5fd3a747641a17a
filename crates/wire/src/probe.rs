use std::collections::BTreeMap;

use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{NodeHealth, Occasion, ProbeVerdict, Weight};
use headwarden_model::{self as model, NodeName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Audience;

/// The body of `POST /v1/probes`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeRequest {
    /// A host list, or `all`.
    pub nodes: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ProbeReport {
    /// The worst of the nodes'.
    pub verdict: ProbeVerdict,
    pub nodes: Vec<NodeProbe>,
}

impl ProbeReport {
    /// Of a probe of `asked` nodes. One that has left Slurm meanwhile has no result.
    pub fn new(nodes: Vec<NodeProbe>, asked: usize) -> Self {
        let missing = (nodes.len() < asked.max(1)).then_some(ProbeVerdict::Unknown);
        let verdict = nodes.iter().map(|it| it.verdict).chain(missing).max();
        Self { verdict: verdict.unwrap_or(ProbeVerdict::Unknown), nodes }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeProbe {
    pub node: String,
    pub instance_id: Option<String>,
    pub verdict: ProbeVerdict,
    pub time: Timestamp,
    pub occasion: Occasion,
    /// It was taken as the user of a job there, who could have forged it.
    pub as_job_user: bool,
    /// The gravest first.
    pub findings: Vec<ProbeFinding>,
    /// What root or a test found earlier, and this probe could not look at again.
    pub earlier_faults: Vec<ProbeFinding>,
    pub slurmd_errors: Option<String>,
    /// By PCI address, the serial number of each GPU that root has seen since the node booted.
    pub gpus: BTreeMap<String, String>,
    /// Such as the GPU driver's version, as root last saw them.
    pub traits: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ProbeFinding {
    pub weight: Weight,
    pub cause: String,
    pub rule: String,
    pub summary: String,
    pub evidence: Option<String>,
    pub remedy: Option<Remedy>,
}

impl NodeProbe {
    pub fn new(node: &NodeName, health: &NodeHealth, audience: Audience) -> Option<Self> {
        let (probe, hardware) = (health.latest.as_ref()?, health.hardware.as_ref());
        let finding = |it: &model::node::ProbeFinding| ProbeFinding {
            weight: it.weight,
            cause: it.cause.to_string(),
            rule: it.rule.clone(),
            summary: it.summary.clone(),
            evidence: audience.show(&it.evidence),
            remedy: it.remedy,
        };
        let of_a_test = health.tested.as_ref().and_then(|it| it.fault.as_ref());
        let is_earlier = |fault: &&model::node::ProbeFinding| {
            probe.findings.iter().all(|it| it.rule != fault.rule)
        };
        Some(Self {
            node: node.to_string(),
            instance_id: health.instance.as_ref().map(ToString::to_string),
            verdict: probe.verdict(),
            time: probe.at,
            occasion: probe.occasion,
            as_job_user: probe.as_job_user,
            findings: probe.findings.iter().map(finding).collect(),
            earlier_faults: health
                .faults
                .iter()
                .chain(of_a_test)
                .filter(is_earlier)
                .map(finding)
                .collect(),
            slurmd_errors: audience.show(&probe.slurmd_errors),
            gpus: hardware.map(|it| it.gpus.clone()).unwrap_or_default(),
            traits: hardware.map(|it| it.traits.clone()).unwrap_or_default(),
        })
    }
}

/// How a node came out of its latest `test-nodes`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeTested {
    pub run: String,
    pub time: Timestamp,
    pub passed: bool,
    /// What it failed, unless it has been rebooted or resumed since.
    pub fault: Option<String>,
}

impl From<&model::node::Tested> for NodeTested {
    fn from(tested: &model::node::Tested) -> Self {
        let fault = tested.fault.as_ref().map(|it| it.summary.clone());
        Self { run: tested.run.to_string(), time: tested.at, passed: tested.has_passed, fault }
    }
}
