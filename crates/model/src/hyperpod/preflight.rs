use crate::{Advice, Cause, Fault};

/// What would go wrong with a request to create or update a cluster.
#[derive(Clone, Debug, Default)]
pub struct Preflight {
    pub cluster: Option<String>,
    pub is_update: bool,
    pub flaws: Vec<Flaw>,
    /// What AWS would not tell us, and some checks needed.
    pub faults: Vec<Fault>,
    /// The checks that were given nothing to look at.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub cause: Cause,
    pub rule: &'static str,
    /// It will fail, as opposed to may.
    pub is_fatal: bool,
    pub summary: String,
    pub advice: Advice,
}

impl Flaw {
    pub fn fatal(
        cause: Cause,
        rule: &'static str,
        summary: String,
        advice: impl Into<String>,
    ) -> Self {
        Self { cause, rule, is_fatal: true, summary, advice: Advice::say(advice) }
    }

    #[must_use]
    pub fn fatal_if(self, is_fatal: bool) -> Self {
        Self { is_fatal, ..self }
    }
}
