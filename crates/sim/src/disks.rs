use std::io;
use std::path::PathBuf;

use headwarden_model::host::Space;

/// The scripted head has room, however full the machine under it is.
pub fn roomy_disk(dir: PathBuf) -> io::Result<Space> {
    let real = headwarden_host::statvfs(dir)?;
    Ok(Space { total_bytes: 100 << 30, free_bytes: 60 << 30, free_inodes: None, ..real })
}
