use headwarden_model as model;
use headwarden_model::incident::Health;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Advice, Audience};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Preflight {
    pub cluster: Option<String>,
    /// The cluster exists, and the request changes it.
    pub update: bool,
    /// That of the first finding.
    pub cause: Option<String>,
    /// What will fail.
    pub findings: Vec<Flaw>,
    /// What may.
    pub warnings: Vec<Flaw>,
    /// What AWS would not tell, so that some checks were not made.
    pub unread: Vec<String>,
    /// The checks that were given nothing to look at.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Flaw {
    pub cause: String,
    pub rule: String,
    pub summary: String,
    pub advice: Vec<Advice>,
}

impl Preflight {
    pub fn health(&self) -> Health {
        match (self.findings.is_empty(), self.unread.is_empty()) {
            (false, _) => Health::Failing,
            (true, false) => Health::Unknown,
            (true, true) => Health::Ok,
        }
    }
}

impl From<model::hyperpod::Preflight> for Preflight {
    fn from(found: model::hyperpod::Preflight) -> Self {
        let show = |flaw: &model::hyperpod::Flaw| Flaw {
            cause: flaw.cause.to_string(),
            rule: flaw.rule.to_owned(),
            summary: flaw.summary.clone(),
            advice: vec![Advice::new(&flaw.advice, Audience::Trusted)],
        };
        let those = |is_fatal| -> Vec<_> {
            found.flaws.iter().filter(|flaw| flaw.is_fatal == is_fatal).map(show).collect()
        };
        let (findings, warnings) = (those(true), those(false));
        Self {
            cluster: found.cluster,
            update: found.is_update,
            cause: findings.first().map(|flaw| flaw.cause.clone()),
            findings,
            warnings,
            unread: found.faults.iter().map(ToString::to_string).collect(),
            skipped: found.skipped,
        }
    }
}
