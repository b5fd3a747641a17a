//! Prints the answers of the commands that need no daemon, and gives their exit status.

use std::process::ExitCode;

use anyhow::Result;
use headwarden_model::{GuardVerdict, Health};
use headwarden_wire as wire;

use crate::{CANNOT, Output, show};

pub(crate) fn exit_code(health: Health) -> ExitCode {
    ExitCode::from(match health {
        Health::Ok => 0,
        Health::Degraded | Health::Failing => 1,
        Health::Unknown => CANNOT,
    })
}

impl Output {
    pub fn check(self, status: &wire::Status) -> Result<ExitCode> {
        self.print(status, show::check).map(|()| exit_code(status.health))
    }

    pub fn clusters(self, clusters: &wire::Clusters) -> Result<ExitCode> {
        self.print(clusters, show::clusters).map(|()| ExitCode::SUCCESS)
    }

    pub fn capacity(self, capacity: &wire::Capacity) -> Result<ExitCode> {
        self.print(capacity, show::capacity).map(|()| ExitCode::SUCCESS)
    }

    pub fn preflight(self, found: &wire::Preflight) -> Result<ExitCode> {
        self.print(found, show::preflight)?;
        Ok(exit_code(match (found.findings.is_empty(), found.unread.is_empty()) {
            (false, _) => Health::Failing,
            (true, false) => Health::Unknown,
            (true, true) => Health::Ok,
        }))
    }

    pub fn conf_check(self, check: &wire::ConfCheck) -> Result<ExitCode> {
        self.print(check, show::conf_check)?;
        let has =
            |verdict| check.guards.iter().any(|guard| guard.blocks && guard.verdict == verdict);
        Ok(exit_code(match (has(GuardVerdict::Fail), has(GuardVerdict::Unknown)) {
            (true, _) => Health::Failing,
            (false, true) => Health::Unknown,
            (false, false) => Health::Ok,
        }))
    }

    pub fn backup(self, backup: &wire::Backup, verb: &str) -> Result<ExitCode> {
        let kept = backup
            .replaced
            .as_ref()
            .map(|path| format!("\nThe history from before is kept as {}.", path.display()));
        let text = format!(
            "{verb} {}: the history of {} as of {:.0}.{}",
            backup.file.display(),
            backup.cluster,
            backup.made_at,
            kept.unwrap_or_default()
        );
        self.print(backup, |_| show::text::block("", &text)).map(|()| ExitCode::SUCCESS)
    }

    pub fn bundle(self, bundle: &wire::Bundle) -> Result<ExitCode> {
        let mut text =
            format!("Wrote {}, with {} files.\n", bundle.file.display(), bundle.files.len());
        text.extend((!bundle.left_out.is_empty()).then_some("Left out:\n"));
        text.extend(bundle.left_out.iter().map(|(name, why)| format!("  {name}: {why}\n")));
        text +=
            "Secrets are hidden as far as they can be told. Look through it before you send it.";
        self.print(bundle, |_| show::text::block("", &text)).map(|()| ExitCode::SUCCESS)
    }

    /// For what is JSON whoever reads it.
    pub fn json(self, value: &impl serde::Serialize) -> Result<ExitCode> {
        Self { json: true, ..self }.print(value, |_| String::new()).map(|()| ExitCode::SUCCESS)
    }
}
