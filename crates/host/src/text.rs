use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use headwarden_model::diagnosis::RuleFile;
use rustix::fs::OFlags;

/// Eight times a slurm.conf of 10,000 nodes.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Opens a regular file. Opening a pipe in its place would otherwise wait for ever.
pub(crate) fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let file = File::options()
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
        .open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata))
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

pub fn read_bytes(path: &Path) -> io::Result<(Vec<u8>, Metadata)> {
    let (file, metadata) = open(path)?;
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok((bytes, metadata))
}

/// Reads a file that a person wrote: UTF-8, or whatever its byte order mark says.
pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path)?.0).0.into_owned())
}

/// Slurm's user owns its logs, and must not get root to publish another file in their place.
pub(crate) fn open_log(path: &Path) -> io::Result<(File, Metadata)> {
    let link = path.symlink_metadata()?;
    let (file, metadata) = open(path)?;
    if link.uid() != 0 && link.uid() != metadata.uid() {
        return Err(io::Error::other("it is a link to someone else's file"));
    }
    Ok((file, metadata))
}

/// The whole lines among the last `most` bytes.
pub(crate) fn read_tail(path: &Path, most: u64) -> io::Result<String> {
    let (mut file, metadata) = open_log(path)?;
    let start = file.seek(SeekFrom::Start(metadata.len().saturating_sub(most)))?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if start == 0 { &text } else { text.split_once('\n').unwrap_or_default().1 }.to_owned())
}

/// The `*.toml` files of a directory, by name. An editor's hidden lock and backup files are not.
pub(crate) fn toml_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in optional(dir.read_dir())?.into_iter().flatten() {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        let is_toml =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        if is_toml && !name.as_encoded_bytes().starts_with(b".") {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

pub fn read_rule_files(dir: &Path) -> io::Result<Vec<RuleFile>> {
    let read = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().display();
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{name}: {error}"));
        Ok(RuleFile { text: read_text(&path).map_err(named)?, name: path.display().to_string() })
    };
    toml_files(dir)?.into_iter().map(read).collect()
}

/// Treats a file that is not there as an answer rather than an error.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
