//! Loads config.toml, as strictly as each command needs it.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use headwarden_cli::warn;
use headwarden_daemon::Config;
use headwarden_host::read_text;

const DEFAULT_CONFIG: &str = "/etc/headwarden/config.toml";

/// The file may be unreadable to this user, and is the daemon's to complain of.
pub fn if_readable() -> Config {
    load(None).unwrap_or_default()
}

pub fn load(given: Option<&Path>) -> Result<Config> {
    let path = given.unwrap_or(Path::new(DEFAULT_CONFIG));
    match read_text(path) {
        Err(error) if given.is_none() && error.kind() == ErrorKind::NotFound => {
            Ok(Config::default())
        }
        text => {
            let text = text.with_context(|| format!("cannot read {}", path.display()))?;
            Config::parse(&text).with_context(|| format!("{} is not valid", path.display()))
        }
    }
}

pub fn or_defaults(given: Option<&Path>) -> Config {
    load(given).unwrap_or_else(|error| {
        warn(&format!("using the defaults, since {error}"));
        Config::default()
    })
}
