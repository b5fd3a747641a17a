//! The conditions that runbooks share.

mod brakes;
mod head;
mod nodes;

use headwarden_model::{Captured, Guard, GuardVerdict};

pub use brakes::*;
pub use head::*;
pub use nodes::*;

/// A guard that has its name and waits for its verdict.
#[derive(Clone, Copy)]
pub struct Ask {
    name: &'static str,
    forceable: bool,
}

impl Ask {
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

    pub fn unknown(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Unknown, true, detail)
    }

    /// Unknown, where the runbook can safely go on without knowing.
    pub fn unsure(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Unknown, false, detail)
    }
}

pub const JOBS: Ask = Ask::forceable("jobs");
pub const CONTROLLER: Ask = Ask::strict("controller");
pub const SLURM_CONF: Ask = Ask::strict("slurm-conf");
pub const HYPERPOD: Ask = Ask::forceable("hyperpod");
