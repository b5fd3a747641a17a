use std::collections::BTreeMap;

use headwarden_model as model;
use headwarden_model::run::{GuardVerdict, Mode, Params, RunState, StepResult, StepState};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Audience;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Runbook {
    pub name: String,
    pub about: String,
    pub mode: Mode,
    pub params: Vec<String>,
    /// Those of them that have no default.
    #[serde(default)]
    pub required: Vec<String>,
    /// Why the site's file is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
}

/// The body of `POST /v1/runbooks/{name}/runs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunRequest {
    #[schema(value_type = BTreeMap<String, String>)]
    pub params: Params,
    pub dry_run: bool,
    pub force: Vec<String>,
    pub plan_digest: Option<String>,
}

/// The body of `POST /v1/runs/{id}/approve`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    pub reason: Option<String>,

    pub plan_digest: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    /// A dry run is not stored, and has none.
    pub id: Option<String>,
    pub runbook: String,
    #[schema(value_type = BTreeMap<String, String>)]
    pub params: Params,
    pub state: RunState,
    pub summary: String,
    pub result: Option<String>,
    pub incident: Option<String>,
    pub requested_by: String,
    pub approved_by: Option<String>,
    #[serde(default)]
    pub approval_reason: Option<String>,
    #[serde(default)]
    pub cancellation_reason: Option<String>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub plan_digest: String,
    pub guards: Vec<Guard>,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub diff: Option<String>,
    /// The runbook that follows this one, and its run once there is one.
    pub then: Option<String>,
    pub followed_by: Option<String>,
    #[serde(default)]
    pub nodes: Vec<String>,
    /// The nodes that it gave up, and why.
    #[serde(default)]
    pub left_out: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Guard {
    pub name: String,
    pub verdict: GuardVerdict,
    pub detail: String,
    pub evidence: Option<String>,
    pub blocks: bool,
    pub forceable: bool,
    pub forced: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub title: String,
    /// The program and arguments of a site's step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    pub state: StepState,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    pub output: Option<String>,
}

impl Guard {
    pub fn new(guard: &model::run::Guard, forced: &[String], audience: Audience) -> Self {
        Self {
            name: guard.name.clone(),
            verdict: guard.verdict,
            detail: guard.detail.clone(),
            evidence: audience.show(&guard.evidence),
            blocks: guard.blocks,
            forceable: guard.forceable,
            forced: guard.blocks && !guard.stops(forced),
        }
    }
}

impl Run {
    pub fn new(run: &model::run::Run, audience: Audience) -> Self {
        let plan = &run.plan;
        let step = |(index, step): (usize, &model::run::Step)| {
            let record = run.journal.get(index);
            Step {
                title: step.title.clone(),
                command: match &step.action {
                    model::run::Action::Command { argv, .. } if audience == Audience::Trusted => {
                        Some(argv.clone())
                    }
                    model::run::Action::Test { test, nodes } if audience == Audience::Trusted => {
                        Some(test.argv(nodes))
                    }
                    _ => None,
                },
                state: match record {
                    None => StepState::Pending,
                    Some(record) if record.result == Some(StepResult::Failed) => StepState::Failed,
                    Some(record) => record.state,
                },
                started_at: record.map(|record| record.started_at),
                finished_at: record.and_then(|record| record.finished_at),
                output: record.and_then(|record| audience.show(&record.output)),
            }
        };
        Self {
            id: (run.id != model::RunId::UNSTORED).then(|| run.id.to_string()),
            runbook: plan.request.runbook.to_string(),
            params: plan.request.params.clone(),
            state: run.state,
            summary: plan.summary.clone(),
            result: run.result.clone(),
            incident: run.incident.map(|id| id.to_string()),
            requested_by: run.requested_by.clone(),
            approved_by: run.approved_by.clone(),
            approval_reason: audience.show(&run.approval_reason),
            cancellation_reason: audience.show(&run.cancellation_reason),
            created_at: run.created_at,
            finished_at: run.finished_at,
            plan_digest: plan.digest(),
            guards: plan
                .guards
                .iter()
                .map(|guard| Guard::new(guard, &run.forced, audience))
                .collect(),
            steps: plan.steps.iter().enumerate().map(step).collect(),
            notes: plan.notes.clone(),
            diff: audience.show(&plan.diff),
            then: plan.then.map(|runbook| runbook.to_string()),
            followed_by: run.followed_by.map(|id| id.to_string()),
            nodes: plan.nodes().map(ToString::to_string).collect(),
            left_out: run
                .left_out
                .iter()
                .map(|(node, why)| (node.to_string(), why.clone()))
                .collect(),
        }
    }
}
