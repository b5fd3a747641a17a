//! The site's runbooks, which take effect without a restart.

use std::time::Duration;

use headwarden_decide::runbooks::check_site_runbook;
use headwarden_model::{Fault, Observation, RunbookName, SiteRunbook, SiteRunbooks, Source, World};

use crate::Daemon;
use crate::poll::Poller;

pub struct Files;

impl Poller for Files {
    type Value = SiteRunbooks;
    const SOURCE: Source = Source::Runbooks;

    fn slot(world: &mut World) -> &mut Observation<SiteRunbooks> {
        &mut world.runbooks
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    fn repeats(last: &SiteRunbooks, now: &SiteRunbooks) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<SiteRunbooks, Fault> {
        let files = daemon.edges.host.runbook_files(&daemon.config.paths.runbooks_dir).await?;
        let load = |(name, text): (String, Result<String, String>)| {
            let name = RunbookName::from(name);
            let runbook = parse(&name, text);
            (name, runbook)
        };
        Ok(files.into_iter().map(load).collect())
    }
}

fn parse(name: &RunbookName, text: Result<String, String>) -> Result<SiteRunbook, Fault> {
    let refused = |why: String| Fault::unreachable(format!("{name}.toml is refused: {why}"));
    // The error shows the line, which is not for anonymous eyes.
    let invalid = |error: toml::de::Error| {
        refused("it is not valid; \"sudo headwarden runbook list\" shows the line".to_owned())
            .quoting(error.to_string())
    };
    let runbook = toml::from_str(&text.map_err(refused)?).map_err(invalid)?;
    check_site_runbook(name, &runbook).map_err(refused).map(|()| runbook)
}
