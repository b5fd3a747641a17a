//! Plans, the runs that carry them out, and what holds runs back.

mod action;
mod controls;
mod plan;
mod rounds;
mod site_runbook;
mod spec;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::action::{Action, CommandKind, Edit, Route, Target};
pub use self::controls::{Breaker, Budgets, Controls, MEMORY, Maintenance, Policy, ProbePolicy};
pub use self::plan::{Guard, GuardVerdict, MAX_NODES, Mode, Params, Plan, Request, Runbook, Step};
pub use self::rounds::{NodeTest, Score, Search, StepResult, Strategy, Test, TestLimits};
pub use self::site_runbook::{Param, SiteRunbook, SiteRunbooks, SiteStep, fill};
pub use self::spec::{Effect, Lane, Repeat, StepSpec};
use crate::node::hold_reason;
use crate::{Asker, Captured, IncidentId, NodeName, RunId, words};

/// Who asked, for a run that an incident proposed.
pub const POLICY: &str = "policy";

words! {
    pub enum RunState {
        WaitingApproval,
        Running,
        Succeeded,
        Failed,
        /// Stopped before it changed anything.
        Refused,
        Cancelled,
        Expired,
        NeedsOperator,
    }
}

impl RunState {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::WaitingApproval | Self::Running)
    }
}

words! {
    pub enum StepState {
        Pending,
        Running,
        Succeeded,
        Failed,
    }
}

/// The journal's entry for a step that has begun.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRecord {
    pub state: StepState,
    pub started_at: Timestamp,
    pub deadline: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub output: Option<Captured>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<StepResult>,
    /// One for each group of a round, or for each node that was to be given back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Score>,
}

impl StepRecord {
    pub fn begun(now: Timestamp, step: &Step) -> Self {
        Self {
            state: StepState::Running,
            started_at: now,
            deadline: now + step.action.spec().time_limit,
            finished_at: None,
            output: None,
            result: None,
            scores: Vec::new(),
        }
    }
}

/// One execution of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub plan: Plan,
    pub state: RunState,
    pub incident: Option<IncidentId>,
    pub requested_by: String,
    pub approved_by: Option<String>,
    pub forced: Vec<String>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// One entry for each of the plan's steps that has begun, in order.
    pub journal: Vec<StepRecord>,
    pub result: Option<String>,
    pub followed_by: Option<RunId>,
    /// An alert or a trigger token asked for it.
    #[serde(default)]
    pub triggered: bool,
    /// It expired as it was approved, since the world had come to call for other steps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_outdated: bool,
    /// The plan's nodes that it has given up, and why. It goes on with the others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<NodeName, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_reason: Option<Captured>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancellation_reason: Option<Captured>,
}

impl RunId {
    /// The id of a run until the store gives it one.
    pub const UNSTORED: Self = Self(0);
}

impl Run {
    /// A run that waits for approval.
    pub fn new(
        plan: Plan,
        requested_by: &str,
        incident: Option<IncidentId>,
        now: Timestamp,
    ) -> Self {
        Self {
            id: RunId::UNSTORED,
            plan,
            state: RunState::WaitingApproval,
            incident,
            requested_by: requested_by.to_owned(),
            approved_by: None,
            forced: Vec::new(),
            created_at: now,
            finished_at: None,
            journal: Vec::new(),
            result: None,
            followed_by: None,
            triggered: false,
            was_outdated: false,
            left_out: BTreeMap::new(),
            approval_reason: None,
            cancellation_reason: None,
        }
    }

    pub fn asker(&self) -> Asker {
        if self.triggered || self.requested_by == POLICY { Asker::Machine } else { Asker::Person }
    }

    /// The reason that it gives the nodes which it holds.
    pub fn reason(&self, note: &str) -> String {
        let person = (self.asker() == Asker::Person).then_some(&*self.requested_by);
        hold_reason(self.id, person, note)
    }

    pub fn has_begun(&self) -> bool {
        !self.journal.is_empty()
    }

    /// Every step is done, for the nodes that it has not left out.
    pub fn has_done_its_work(&self) -> bool {
        let done = self.journal.iter().filter(|step| step.state == StepState::Succeeded);
        self.has_begun() && done.count() == self.plan.steps.len()
    }

    /// When it began to ask HyperPod for a reboot or replacement, and how.
    pub fn handover(&self) -> Option<(Route, Timestamp)> {
        self.plan.steps.iter().zip(&self.journal).find_map(|(step, record)| match step.action {
            Action::Recover { route, .. } => Some((route, record.started_at)),
            _ => None,
        })
    }

    /// The nodes that it still acts on.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.plan.targets.iter().filter(|target| !self.left_out.contains_key(&target.node))
    }

    /// The person behind it, if there is one.
    pub fn operator(&self) -> Option<&str> {
        self.approved_by
            .as_deref()
            .or((self.asker() == Asker::Person).then_some(&self.requested_by))
    }

    pub fn finish(&mut self, state: RunState, result: impl Into<String>, now: Timestamp) {
        self.state = state;
        self.result = Some(result.into());
        self.finished_at = Some(now);
    }
}
