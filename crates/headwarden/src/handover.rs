//! Keeps one daemon's [`Handover`] for the next in the runtime directory, which is not on the disk that may be full.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use headwarden_daemon::Handover;
use tempfile::NamedTempFile;

fn path(runtime_dir: &Path) -> PathBuf {
    runtime_dir.join("handover.json")
}

/// After a boot or a crash there is none, and the database is all there is.
pub fn read(runtime_dir: &Path) -> Handover {
    let Ok(bytes) = fs::read(path(runtime_dir)) else { return Handover::default() };
    serde_json::from_slice(&bytes).unwrap_or_else(|error| {
        tracing::warn!("cannot read what the last daemon left: {error}");
        Handover::default()
    })
}

pub fn remove(runtime_dir: &Path) {
    let _ = fs::remove_file(path(runtime_dir));
}

/// Whole or not at all, and only for our own user, since it holds captured text.
pub fn write(runtime_dir: &Path, handover: &Handover) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(runtime_dir)?;
    file.write_all(&serde_json::to_vec(handover)?)?;
    Ok(file.persist(path(runtime_dir)).map(drop)?)
}
