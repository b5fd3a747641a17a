//! Loads config.toml, as strictly as each command needs it.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use headwarden_cli::warn;
use headwarden_daemon::Config;
use headwarden_host::read_text;
use headwarden_wire::SYSTEM_RUNTIME_DIR;

const DEFAULT_CONFIG: &str = "/etc/headwarden/config.toml";

/// The name, in the runtime directory, of the copy that has no secrets.
const PUBLIC_COPY: &str = "config.toml";

/// A mistake in the file is the daemon's to complain of.
pub fn if_readable() -> Config {
    load_as_any_user(None).unwrap_or_default()
}

pub fn load(given: Option<&Path>) -> Result<Config> {
    let path = given.unwrap_or(Path::new(DEFAULT_CONFIG));
    match read_text(path) {
        Err(error) if given.is_none() && error.kind() == ErrorKind::NotFound => {
            Ok(Config::default())
        }
        text => {
            let text = text.with_context(|| format!("cannot read {}", path.display()))?;
            let config = Config::parse(&text);
            let config = config.with_context(|| format!("{} is not valid", path.display()))?;
            Ok(Config { file: Some(std::path::absolute(path)?), ..config })
        }
    }
}

pub fn or_defaults(given: Option<&Path>) -> Config {
    load_as_any_user(given).unwrap_or_else(|error| {
        warn(&format!("using the defaults, since {error}"));
        Config::default()
    })
}

/// A user who may not read the default file goes by the daemon's public copy of it.
fn load_as_any_user(given: Option<&Path>) -> Result<Config> {
    load(given).or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::PermissionDenied) if given.is_none() => {
            load(Some(&Path::new(SYSTEM_RUNTIME_DIR).join(PUBLIC_COPY))).or(Err(error))
        }
        _ => Err(error),
    })
}

/// Leaves a copy of the default file without its secrets, so that the file itself can be root's alone.
pub fn publish(config: &Config, runtime_dir: &Path) {
    let (file, copy) = (Path::new(DEFAULT_CONFIG), runtime_dir.join(PUBLIC_COPY));
    let write = || -> Result<()> {
        fs::write(&copy, Config::public_part(&read_text(file)?)?)?;
        Ok(fs::set_permissions(&copy, Permissions::from_mode(0o644))?)
    };
    if config.file.as_deref() == Some(file)
        && let Err(error) = write()
    {
        tracing::warn!("other users' commands may not see the configuration: {error}");
    }
}
