//! Revoked tokens. Each leaves an empty file beside the database and beside the backups.
//!
//! They are outside the database, so that no copy which takes its place brings a token back.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use headwarden_model::Fault;
use headwarden_model::host::Host;

const PREFIX: &str = "revoked-";

/// Tokens, by the hashes of their secrets.
pub(crate) type Hashes = BTreeSet<String>;

/// Those that a directory with these names records.
pub(crate) fn among(names: &[String]) -> Hashes {
    let hashes = names.iter().filter_map(|name| name.strip_prefix(PREFIX));
    hashes.filter(|hash| is_hash(hash)).map(str::to_owned).collect()
}

fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn read(state_dir: &Path) -> Result<Hashes, Fault> {
    let list = || -> io::Result<Vec<_>> {
        let entries = state_dir.read_dir()?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    };
    match list() {
        Ok(names) => Ok(among(&names)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Hashes::new()),
        Err(error) => Err(cannot("read", state_dir, &error)),
    }
}

pub(crate) fn add(state_dir: &Path, hashes: &Hashes) -> Result<(), Fault> {
    let known = read(state_dir)?;
    let write = |hash: &String| {
        File::create(state_dir.join(format!("{PREFIX}{hash}")))?;
        File::open(state_dir)?.sync_all()
    };
    let mut new = hashes.difference(&known).filter(|hash| is_hash(hash));
    new.try_for_each(write).map_err(|error| cannot("write", state_dir, &error))
}

/// Copies to the directory of backups each one that is not yet among its `names`.
pub(crate) async fn copy_out(
    host: &dyn Host,
    state_dir: &Path,
    dir: &Path,
    names: &[String],
) -> Result<(), Fault> {
    for hash in read(state_dir)?.difference(&among(names)) {
        let name = format!("{PREFIX}{hash}");
        host.store_backup(dir, &name, &state_dir.join(&name), &[]).await?;
    }
    Ok(())
}

fn cannot(verb: &str, dir: &Path, error: &io::Error) -> Fault {
    Fault::unreachable(format!("cannot {verb} the revoked tokens in {}: {error}", dir.display()))
}
