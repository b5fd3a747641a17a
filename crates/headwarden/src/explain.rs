//! The commands that explain a log or a job, and need no daemon.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use headwarden_cli::{Global, Output};
use headwarden_daemon::Config;
use headwarden_diagnose::Rules;
use headwarden_host::{Processes, read_rule_files};
use headwarden_jobs::{Explainer, Helper, InProcess};
use headwarden_model::job::{JobRef, Outputs};
use headwarden_slurm::{Install, SlurmClient};

use crate::{config, discover};

pub fn diagnose(files: &[PathBuf], rules_dir: Option<&Path>, global: &Global) -> Result<ExitCode> {
    let rules = usable_rules(rules_dir, &config::if_readable())?;
    headwarden_cli::diagnose(files, &rules, Output::new(global.json))
}

pub async fn job(
    id: Option<&JobRef>,
    rules_dir: Option<&Path>,
    global: &Global,
) -> Result<ExitCode> {
    let config = config::if_readable();
    let rules = usable_rules(rules_dir, &config)?;
    let install = Install {
        prefix: discover::slurm_prefix(&config),
        slurm_conf: discover::layout(&config)?.slurm_conf,
        hostname: discover::hostname(),
        scratch_dir: std::env::temp_dir(),
    };
    let slurm = SlurmClient::new(install, Arc::new(Processes));
    // Root must not open what a job's user names. Anyone else has only their own rights to lend.
    let outputs: &dyn Outputs =
        if rustix::process::geteuid().is_root() { &Helper::default() } else { &InProcess };
    let explainer =
        Explainer { slurm: &slurm, outputs, rules: &rules, limits: config.jobs.limits() };
    match id {
        Some(id) => headwarden_cli::job(id, global, explainer.explain(id)).await,
        None => {
            headwarden_cli::recent_jobs(
                global,
                explainer.recent(rustix::process::getuid().as_raw()),
            )
            .await
        }
    }
}

/// A researcher cannot mend the site's rules, and should still get an answer.
fn usable_rules(given: Option<&Path>, config: &Config) -> Result<Rules> {
    match rules(given, config) {
        Err(error) if given.is_none() => {
            headwarden_cli::warn(&format!(
                "the site's rules are left out, and the built-in ones are used\n{error:#}"
            ));
            Ok(Rules::built_in())
        }
        rules => rules,
    }
}

pub fn rules(given: Option<&Path>, config: &Config) -> Result<Rules> {
    let dir = given.unwrap_or(&config.paths.rules_dir);
    ensure!(given.is_none() || dir.is_dir(), "{} is not a directory of rules", dir.display());
    let files = match read_rule_files(dir) {
        Err(error) if given.is_none() && error.kind() == std::io::ErrorKind::PermissionDenied => {
            headwarden_cli::warn(&format!(
                "the site's rules in {} are left out: {error}",
                dir.display()
            ));
            Vec::new()
        }
        files => files.with_context(|| format!("cannot read {}", dir.display()))?,
    };
    Ok(Rules::with_site(files)?)
}
