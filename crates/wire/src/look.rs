use headwarden_model::job::{self, Condition};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Audience;

/// Where the ranks of a job stood.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Look {
    pub time: Timestamp,
    /// Its last step, or for a job that shows none its last output.
    pub quiet_since: Option<Timestamp>,
    pub condition: Condition,
    pub summary: String,
    /// The node that the others keep waiting for, in a job that moves.
    pub straggler: Option<String>,
    /// Those of the culprits first, and then the largest.
    pub groups: Vec<RankGroup>,
    /// What could not be seen, and what would allow it.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RankGroup {
    pub count: usize,
    /// Such as `0-1,3`.
    pub ranks: String,
    /// A host list.
    pub nodes: String,
    pub state: String,
    /// The innermost frames, one to a line.
    pub stack: Option<String>,
}

impl Look {
    pub fn new(look: &job::Look, audience: Audience) -> Self {
        let group = |job::RankGroup { count, ranks, nodes, state, stack }| RankGroup {
            count,
            ranks,
            nodes,
            state,
            stack: audience.show(&stack),
        };
        Self {
            time: look.at,
            quiet_since: look.quiet_since,
            condition: look.condition,
            summary: audience
                .show(&look.summary.specific)
                .unwrap_or_else(|| look.summary.general.clone()),
            straggler: look.straggler.as_ref().map(ToString::to_string),
            groups: look.groups.iter().cloned().map(group).collect(),
            notes: look.notes.clone(),
        }
    }
}
