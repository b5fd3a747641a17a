//! Applies a new configuration to the running parts.

use std::path::Path;
use std::sync::Arc;

use headwarden_decide::words::list;
use headwarden_model::world::{LastReload, Source};
use headwarden_model::{EventKind, Fault, VariantArray};
use tokio::sync::watch;

use super::Daemon;
use crate::config::Config;
use crate::shared::Live;

type Follower = Box<dyn Fn(&Config) + Send + Sync>;

/// Keeps the settings of each part in step with the configuration.
pub(super) struct Configuration {
    at_start: Config,
    followers: Vec<Follower>,
}

impl Configuration {
    pub fn new(at_start: Config) -> Self {
        Self { at_start, followers: Vec::new() }
    }

    pub fn state_dir(&self) -> &Path {
        &self.at_start.paths.state_dir
    }

    /// The settings that `pick` takes from the configuration, now and after each reload.
    pub fn follow<T: Send + Sync + 'static>(&mut self, pick: fn(&Config) -> T) -> Live<T> {
        let (sender, receiver) = watch::channel(Arc::new(pick(&self.at_start)));
        self.followers.push(Box::new(move |config| {
            sender.send_replace(Arc::new(pick(config)));
        }));
        Live::new(receiver)
    }
}

impl Daemon {
    /// Applies all of a configuration that needs no restart. Runs and open incidents go on.
    pub async fn reload(&self, mut config: Config) {
        let awaiting_restart = config.keep_fixed_keys(&self.configuration.at_start);
        let summary = match &awaiting_restart[..] {
            [] => "the configuration is reloaded".to_owned(),
            keys => {
                format!("the configuration is reloaded, but only a restart applies {}", list(keys))
            }
        };
        self.configuration.followers.iter().for_each(|follower| follower(&config));
        self.shared.world.update(|world| {
            world.policy = config.policy().into();
            world.last_reload = LastReload { fault: None, awaiting_restart }.into();
        });
        // Each may be asleep for an interval that no longer holds.
        Source::VARIANTS.iter().for_each(|source| self.sources.wake(*source));
        self.incidents.review().await;

        tracing::info!("{summary}");
        let event = self.shared.world.own_event(EventKind::SettingsReloaded, summary);
        let _ = self.shared.recorder.record(&[event]).await;
    }

    /// The file cannot be used, so the settings stay and an incident says why.
    pub fn refuse_reload(&self, fault: Fault) {
        tracing::error!("the old settings still hold, since {}", fault.in_full());
        self.shared.world.update(|world| Arc::make_mut(&mut world.last_reload).fault = Some(fault));
    }
}
