//! The conditions that runbooks share.

mod brakes;
pub mod breaker;
mod conf_check;
mod head;
mod nodes;

use headwarden_model::Captured;
use headwarden_model::run::{Guard, GuardVerdict};

pub(crate) use self::brakes::*;
pub use self::conf_check::check_conf;
pub(crate) use self::head::*;
pub(crate) use self::nodes::*;

/// A guard that has its name and waits for its verdict.
#[derive(Clone, Copy)]
pub(crate) struct GuardSpec {
    name: &'static str,
    forceable: bool,
}

impl GuardSpec {
    /// Nobody can override it.
    pub const fn strict(name: &'static str) -> Self {
        Self { name, forceable: false }
    }

    /// An operator who has seen the plan can override it with `--force`.
    pub const fn forceable(name: &'static str) -> Self {
        Self { name, forceable: true }
    }

    fn answer(self, verdict: GuardVerdict, blocks: bool, detail: impl Into<String>) -> Guard {
        let Self { name, forceable } = self;
        Guard {
            name: name.to_owned(),
            verdict,
            detail: detail.into(),
            evidence: None,
            blocks,
            forceable,
        }
    }

    pub fn pass(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Pass, false, detail)
    }

    pub fn fail(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Fail, true, detail)
    }

    pub fn fail_quoting(self, detail: impl Into<String>, evidence: Captured) -> Guard {
        Guard { evidence: Some(evidence), ..self.fail(detail) }
    }

    /// It fails, and a person's approval is enough to go on.
    pub fn ask(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Fail, false, detail)
    }

    pub fn unknown_blocking(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Unknown, true, detail)
    }

    /// Unknown, where the runbook can safely go on without knowing.
    pub fn unknown_advisory(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Unknown, false, detail)
    }
}

pub(crate) const JOBS: GuardSpec = GuardSpec::forceable("jobs");
pub(crate) const CONTROLLER: GuardSpec = GuardSpec::strict("controller");
pub(crate) const SLURM_CONF: GuardSpec = GuardSpec::strict("slurm-conf");
pub(crate) const HYPERPOD: GuardSpec = GuardSpec::forceable("hyperpod");
