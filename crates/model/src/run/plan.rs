use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use headwarden_slurm_conf::hostlist;

use super::{Action, Target};
use super::{Effect, Lane, Search, Strategy, TestLimits};
use crate::{Captured, NodeName, RunbookName, words};

words! {
    /// The built-in ones.
    pub enum Runbook {
        RestoreSlurmConf,
        RestoreAccounting,
        RestartController,
        SuggestZones,
        RollbackSlurmConf,
        StartService,
        ProtectHead,
        DrainNode,
        ResumeNode,
        RebootNode,
        ReplaceNode,
        TestNodes,
        RestartJob,
    }
}

impl From<Runbook> for String {
    fn from(runbook: Runbook) -> Self {
        runbook.to_string()
    }
}

impl RunbookName {
    pub fn built_in(&self) -> Option<Runbook> {
        self.as_ref().parse().ok()
    }
}

impl Runbook {
    pub fn with(self, key: &str, value: impl ToString) -> Request {
        Request { runbook: self.into(), params: [(key.to_owned(), value.to_string())].into() }
    }

    pub fn on<'a>(self, nodes: impl IntoIterator<Item = &'a NodeName>) -> Request {
        self.with("node", hostlist::compress(nodes))
    }
}

words! {
    pub enum Mode {
        /// Refuses everyone.
        Off,
        /// The daemon prepares the run and waits for approval.
        Ask,
        Auto,
    }
}

pub type Params = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub runbook: RunbookName,
    pub params: Params,
}

impl From<Runbook> for Request {
    fn from(runbook: Runbook) -> Self {
        Self { runbook: runbook.into(), params: Params::new() }
    }
}

impl Request {
    pub fn is(&self, runbook: Runbook) -> bool {
        self.runbook.built_in() == Some(runbook)
    }
}

words! {
    pub enum GuardVerdict {
        Pass,
        Fail,
        Unknown,
    }
}

/// One condition of a plan, and how it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    pub name: String,
    pub verdict: GuardVerdict,
    pub detail: String,
    pub evidence: Option<Captured>,
    /// Each runbook says which unknown guards do. One that fails and does not block asks for approval.
    pub blocks: bool,
    pub forceable: bool,
}

impl Guard {
    pub fn stops(&self, forced: &[String]) -> bool {
        self.blocks && !(self.forceable && forced.contains(&self.name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub title: String,
    pub action: Action,
}

/// What a runbook would do in the present world. With no steps, there is nothing to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub request: Request,
    pub summary: String,
    pub guards: Vec<Guard>,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub diff: Option<Captured>,
    /// It is too uncertain to run unattended, whatever the runbook's mode.
    pub needs_approval: bool,
    /// Follows as a run of its own, with its own guards, for the person who asked for this one.
    pub then: Option<Runbook>,
    /// The nodes that it acts on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Target>,
    /// Set if the run may add tests to its steps as it goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<TestLimits>,
}

impl Plan {
    /// Identifies what would be changed, so that an approval binds to what was shown.
    ///
    /// Steps that only look are left out: they vary with who answers at the moment. So are those
    /// that a search chooses, which its limits bind.
    pub fn digest(&self) -> String {
        let changes: Vec<_> = self
            .steps
            .iter()
            .map(|step| &step.action)
            .filter(|action| action.changes_something() && !action.is_of_a_search())
            .collect();
        let Self { request, diff, needs_approval, then, targets, limits, .. } = self;
        let what =
            serde_json::json!([request, changes, diff, needs_approval, then, targets, limits]);
        hex::encode(&Sha256::digest(what.to_string())[..8])
    }

    /// Whether it makes the changes that `shown` does, on the same nodes or on some of them.
    pub fn is_within(&self, shown: &Self) -> bool {
        self.targets.iter().all(|target| shown.targets.contains(target))
            && Self { targets: shown.targets.clone(), ..self.clone() }.digest() == shown.digest()
    }

    /// The first guard that stops it, given the ones that an operator forces.
    pub fn blocker(&self, forced: &[String]) -> Option<&Guard> {
        self.guards.iter().find(|guard| guard.stops(forced))
    }

    /// Whether it may start with nobody's approval, where its runbook's mode allows that.
    pub fn is_routine(&self) -> bool {
        !self.needs_approval && self.guards.iter().all(|guard| guard.verdict != GuardVerdict::Fail)
    }

    pub fn changes_something(&self) -> bool {
        self.steps.iter().any(|step| step.action.changes_something())
    }

    pub fn changes(&self, lane: Lane) -> bool {
        let mut specs = self.steps.iter().map(|step| step.action.spec());
        specs.any(|spec| spec.effect == Effect::Changes && spec.lane == lane)
    }

    pub fn search(&self) -> Option<&Search> {
        match &self.limits.as_ref()?.strategy {
            Strategy::Search(search) => Some(search),
            Strategy::Bisect => None,
        }
    }

    /// Whether it takes all its nodes out of service.
    pub fn holds_nodes(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.action, Action::Hold { .. }))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeName> {
        self.targets.iter().map(|target| &target.node)
    }

    /// The targets are in the order of their names.
    pub fn has(&self, node: &NodeName) -> bool {
        self.targets.binary_search_by(|target| target.node.cmp(node)).is_ok()
    }
}

/// Of one run.
pub const MAX_NODES: usize = 1024;
