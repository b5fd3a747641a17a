//! The site's runbooks, which take effect without a restart.

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;
use headwarden_decide::runbooks::check_site_runbook;
use headwarden_model::host::Host;
use headwarden_model::run::{SiteRunbook, SiteRunbooks};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Fault, RunbookName};
use tokio::time::timeout;

use crate::sources::{Poller, Sources};

/// A program on a hung mount must not hold up the other runbooks. Each is vetted again before it runs.
const TIME_TO_VET: Duration = Duration::from_secs(3);

pub struct Files;

impl Poller for Files {
    type Value = SiteRunbooks;
    const SOURCE: Source = Source::Runbooks;
    const NEEDS: &[Source] = &[];
    const WHY_NOT_IN_ONE_PASS: Option<&str> = Some("only the daemon uses it");

    fn slot(world: &mut World) -> &mut Observation<SiteRunbooks> {
        &mut world.runbooks
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll
    }

    fn repeats(last: &SiteRunbooks, now: &SiteRunbooks) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<SiteRunbooks, Fault> {
        read_runbooks(&*sources.edges.host, &sources.settings.get().runbooks_dir).await
    }
}

pub async fn read_runbooks(host: &dyn Host, dir: &Path) -> Result<SiteRunbooks, Fault> {
    let load = async |(name, text): (String, Result<String, String>)| {
        let name = RunbookName::from(name);
        let mut runbook = parse(&name, text);
        if let Ok(parsed) = &runbook
            && let Ok(Err(why)) = timeout(TIME_TO_VET, vet(host, parsed)).await
        {
            runbook = Err(refused(&name, why.message));
        }
        (name, runbook)
    };
    let files = host.trusted_files(dir).await?;
    Ok(join_all(files.into_iter().map(load)).await.into_iter().collect())
}

async fn vet(host: &dyn Host, runbook: &SiteRunbook) -> Result<(), Fault> {
    for step in runbook.steps.iter().chain([&runbook.verify]) {
        host.vet_step(&step.run).await?;
    }
    Ok(())
}

fn refused(name: &RunbookName, why: String) -> Fault {
    Fault::unreachable(format!("{name}.toml is refused: {why}"))
}

fn parse(name: &RunbookName, text: Result<String, String>) -> Result<SiteRunbook, Fault> {
    let refused = |why| refused(name, why);
    // The error shows the line, which is not for anonymous eyes.
    let invalid = |error: toml::de::Error| {
        refused("it is not valid; \"sudo headwarden runbook list\" shows the line".to_owned())
            .quoting(error.to_string())
    };
    let runbook = toml::from_str(&text.map_err(refused)?).map_err(invalid)?;
    check_site_runbook(name, &runbook).map_err(refused).map(|()| runbook)
}
