//! Prints the answers of the commands that need no daemon, and gives their exit status.

use std::process::ExitCode;

use anyhow::Result;
use headwarden_model::incident::Health;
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
        self.print(found, show::preflight).map(|()| exit_code(found.health()))
    }

    pub fn conf_check(self, check: &wire::ConfCheck) -> Result<ExitCode> {
        self.print(check, show::conf_check).map(|()| exit_code(check.health()))
    }

    pub fn backup(self, backup: &wire::Backup, verb: &str) -> Result<ExitCode> {
        self.print(backup, |backup| show::backup(backup, verb)).map(|()| ExitCode::SUCCESS)
    }

    pub fn bundle(self, bundle: &wire::Bundle) -> Result<ExitCode> {
        self.print(bundle, show::bundle).map(|()| ExitCode::SUCCESS)
    }

    /// For what is JSON whoever reads it.
    pub fn json(self, value: &impl serde::Serialize) -> Result<ExitCode> {
        Self { json: true, ..self }.print(value, |_| String::new()).map(|()| ExitCode::SUCCESS)
    }
}
