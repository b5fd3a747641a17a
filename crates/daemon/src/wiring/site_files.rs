//! What `serve --check` finds in the files that a configuration leads to.

use std::path::Path;

use headwarden_diagnose::Rules;
use headwarden_model::Fault;
use headwarden_model::host::Host;
use headwarden_model::world::{Observation, World};

use crate::config::Config;
use crate::probes::read_checks;
use crate::runs::faults_in_alert_rules;
use crate::sources::read_runbooks;

/// What is wrong with the site's rules, runbooks and probe checks, the alerts that name them, and the files of secrets.
pub async fn check_site_files(config: &Config, host: &dyn Host) -> Vec<Fault> {
    let mut faults = Vec::new();
    match host.rule_files(&config.paths.rules_dir).await.map(Rules::with_site) {
        Ok(Ok(_)) => {}
        Ok(Err(error)) => {
            faults.push(Fault::failed(format!("{} is not valid", error.file)).quoting(error.reason))
        }
        Err(fault) => faults.push(fault),
    }
    match read_runbooks(host, &config.paths.runbooks_dir).await {
        Ok(runbooks) => {
            faults.extend(runbooks.values().filter_map(|runbook| runbook.clone().err()));
            for (name, runbook) in &runbooks {
                let steps = runbook.iter().flat_map(|it| it.steps.iter().chain([&it.verify]));
                for program in steps.filter_map(|step| step.run.first()) {
                    if host.changed_at(Path::new(program)).await.is_err() {
                        faults.push(Fault::missing(format!(
                            "{name}.toml runs {program}, which is not there"
                        )));
                    }
                }
            }
            let world = World { runbooks: Observation::of(runbooks), ..World::default() };
            faults.extend(
                faults_in_alert_rules(&config.alerts, &world).into_iter().map(Fault::failed),
            );
        }
        Err(fault) => faults.push(fault),
    }
    match read_checks(host, &config.paths.probes_dir).await {
        Ok(checks) => faults.extend(checks.into_values().filter_map(Result::err)),
        Err(fault) => faults.push(fault),
    }
    for secret in config.all_secrets() {
        faults.extend(secret.read().await.err());
    }
    faults
}
