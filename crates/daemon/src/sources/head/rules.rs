//! The site's rules, which take effect without a restart.

use std::sync::Arc;
use std::time::Duration;

use headwarden_diagnose::Rules;
use headwarden_model::Fault;
use headwarden_model::diagnosis::RuleFile;
use headwarden_model::world::{Observation, Source, World};

use crate::sources::{Poller, Sources};

/// The files as they were last read, and what was wrong with them.
#[derive(Default)]
pub struct SiteRules {
    files: Vec<RuleFile>,
    fault: Option<Fault>,
}

impl Poller for SiteRules {
    type Value = ();
    const SOURCE: Source = Source::Rules;
    const NEEDS: &[Source] = &[];

    fn needs_the_head() -> bool {
        false
    }

    fn slot(world: &mut World) -> &mut Observation<()> {
        &mut world.rules
    }

    fn interval(&self, sources: &Sources) -> Duration {
        // Undoes most of the backoff: someone is editing the file, and waits to see it pass.
        sources.settings.get().slurm_poll / if self.fault.is_some() { 8 } else { 1 }
    }

    fn repeats((): &(), (): &()) -> bool {
        true
    }

    async fn poll(&mut self, sources: &Sources) -> Result<(), Fault> {
        let files = sources.edges.host.rule_files(&sources.settings.get().rules_dir).await?;
        if files != self.files {
            let loaded = Rules::with_site(files.clone()).map_err(|error| {
                let message =
                    format!("{} is not valid, so the rules stay as they were", error.file);
                Fault::unreachable(message).quoting(error.reason)
            });
            self.fault = loaded.map(|rules| sources.rules.send_replace(Arc::new(rules))).err();
            self.files = files;
        }
        self.fault.clone().map_or(Ok(()), Err)
    }
}
