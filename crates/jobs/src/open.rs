//! Opens a job's output, if it is a regular file and is that job's.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use headwarden_model::job::{Bookmark, JobStatus, Unread};
use jiff::{SignedDuration, Timestamp};
use rustix::fs::OFlags;

use crate::path::{Place, UNSURE};

/// Allows for the file server's clock, and for a step that is slow to die.
const SLACK: SignedDuration = SignedDuration::from_mins(10);

/// Bounds the search of a directory that holds every job's output.
const MAX_ENTRIES: usize = 100_000;

pub(crate) fn open(place: &Place, job: &JobStatus) -> (PathBuf, Result<(File, Bookmark), Unread>) {
    let likely = PathBuf::from(&place.likely);
    match open_path(&likely, job) {
        Err(Unread::Missing) if place.shape.contains(UNSURE) => {
            match &search(&place.shape, job)[..] {
                [only] => (only.clone(), open_path(only, job)),
                _ => (likely, Err(Unread::Missing)),
            }
        }
        opened => (likely, opened),
    }
}

/// Up to `most` of the files that a step's pattern stands for.
///
/// With a file for each rank, the culprit's is unlike the rest, so `odd_first` takes those whose size is furthest from the usual.
pub(crate) fn files_of_step(
    place: &Place,
    job: &JobStatus,
    most: usize,
    odd_first: bool,
) -> Vec<PathBuf> {
    let mut found = search(&place.shape, job);
    found.sort();
    if odd_first && found.len() > most {
        let size = |path: &PathBuf| path.symlink_metadata().map_or(0, |it| it.len());
        let mut sized = Vec::from_iter(found.into_iter().map(|path| (size(&path), path)));
        sized.sort();
        let usual = sized[sized.len() / 2].0;
        sized.sort_by_key(|(size, _)| std::cmp::Reverse(size.abs_diff(usual)));
        found = sized.into_iter().map(|(_, path)| path).collect();
    }
    found.truncate(most);
    if found.is_empty() { vec![PathBuf::from(&place.likely)] } else { found }
}

pub(crate) fn open_path(path: &Path, job: &JobStatus) -> Result<(File, Bookmark), Unread> {
    // Merely opening a FIFO would wake its writer, and a device may do anything.
    if !path.symlink_metadata().map_err(why)?.is_file() {
        return Err(Unread::NotRegular);
    }
    // It may have been swapped since.
    let flags = OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY;
    let file = File::options()
        .read(true)
        .custom_flags(flags.bits().cast_signed())
        .open(path)
        .map_err(why)?;
    let metadata = file.metadata().map_err(why)?;
    if !metadata.is_file() {
        return Err(Unread::NotRegular);
    }
    let modified = written_during(&metadata, job)?;
    Ok((
        file,
        Bookmark {
            inode: metadata.ino(),
            size: metadata.len(),
            modified,
            read_to: 0,
            lines: Some(0),
        },
    ))
}

/// Another run's errors must not be taken for this one's.
fn written_during(file: &Metadata, job: &JobStatus) -> Result<Timestamp, Unread> {
    let modified = Timestamp::from_second(file.mtime()).map_err(|_| Unread::Failed)?;
    let end = job.end.filter(|_| job.state.has_ended());
    if job.start.is_some_and(|start| start.duration_since(modified) > SLACK) {
        Err(Unread::Older)
    } else if end.is_some_and(|end| modified.duration_since(end) > SLACK) {
        Err(Unread::Newer)
    } else {
        Ok(modified)
    }
}

pub(crate) fn why(error: io::Error) -> Unread {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Unread::Missing,
        io::ErrorKind::PermissionDenied => Unread::Denied,
        _ => Unread::Failed,
    }
}

/// The files of this shape that the job's user wrote while it ran.
pub(crate) fn search(shape: &str, job: &JobStatus) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::from("/")];
    for part in shape.split('/').filter(|part| !part.is_empty()) {
        if !part.contains(UNSURE) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let entries = found
            .iter()
            .filter_map(|dir| dir.read_dir().ok())
            .flatten()
            .take(MAX_ENTRIES)
            .flatten();
        let fitting = entries.filter(|entry| fits(part, &entry.file_name().to_string_lossy()));
        found = fitting.map(|entry| entry.path()).collect();
    }
    let is_its = |file: Metadata| file.uid() == job.user.uid && written_during(&file, job).is_ok();
    found.retain(|path| path.symlink_metadata().is_ok_and(is_its));
    found
}

fn fits(shape: &str, name: &str) -> bool {
    let parts: Vec<_> = shape.split(UNSURE).collect();
    let [first, middle @ .., last] = &parts[..] else { return shape == name };
    let inside = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inside
        .and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
