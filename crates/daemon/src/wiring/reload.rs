//! Applies a new configuration to the running parts.

use std::path::Path;
use std::sync::Arc;

use headwarden_decide::words::list;
use headwarden_model::world::{LastReload, Source};
use headwarden_model::{EventKind, Fault, VariantArray};
use tokio::sync::{Mutex, watch};

use super::Daemon;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::shared::Live;

/// Reads the configuration again.
pub type Loader = Box<dyn FnMut() -> std::result::Result<Config, Fault> + Send>;

type Follower = Box<dyn Fn(&Config) + Send + Sync>;

/// Keeps the settings of each part in step with the configuration.
pub(super) struct Configuration {
    at_start: Config,
    followers: Vec<Follower>,
    /// Held throughout a reload.
    loader: Mutex<Option<Loader>>,
}

impl Configuration {
    pub fn new(at_start: Config) -> Self {
        Self { at_start, followers: Vec::new(), loader: Mutex::default() }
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
    pub async fn reload_from(&self, loader: Loader) {
        *self.configuration.loader.lock().await = Some(loader);
    }

    /// Reads the configuration again and applies it. Returns the changed keys that only a restart applies.
    ///
    /// If the file cannot be used, the settings stay and an incident says why.
    pub async fn reload(&self) -> Result<Vec<&'static str>> {
        let mut loader = self.configuration.loader.lock().await;
        let no_file = || Error::Conflict("this daemon reads no configuration file".into());
        let outcome = match loader.as_mut().ok_or_else(no_file)?() {
            Ok(config) => Ok(self.apply(config).await),
            Err(fault) => {
                let why = format!("the old settings still hold, since {}", fault.in_full());
                tracing::error!("{why}");
                self.shared
                    .world
                    .update(|world| Arc::make_mut(&mut world.last_reload).fault = Some(fault));
                Err(Error::Invalid(why))
            }
        };
        self.incidents.review().await;
        outcome
    }

    async fn apply(&self, mut config: Config) -> Vec<&'static str> {
        let awaiting_restart = config.keep_fixed_keys(&self.configuration.at_start);
        self.configuration.followers.iter().for_each(|follower| follower(&config));
        self.shared.world.update(|world| {
            world.policy = config.policy().into();
            world.last_reload =
                LastReload { fault: None, awaiting_restart: awaiting_restart.clone() }.into();
        });
        // Each may be asleep for an interval that no longer holds.
        Source::VARIANTS.iter().for_each(|source| self.sources.wake(*source));

        let summary = match &awaiting_restart[..] {
            [] => "the configuration is reloaded".to_owned(),
            keys => {
                format!("the configuration is reloaded, but only a restart applies {}", list(keys))
            }
        };
        tracing::info!("{summary}");
        let event = self.shared.world.own_event(EventKind::SettingsReloaded, summary);
        let _ = self.shared.recorder.record(&[event]).await;
        awaiting_restart
    }
}
