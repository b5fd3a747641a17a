//! Follows a log across rotation. These calls block.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use headwarden_model::host::{LogChunk, LogPosition};

use crate::text::open_log;

const CHUNK_BYTES: u64 = 1 << 20;

/// With no position, enough of the past to find the line that a dead controller ended on.
const FIRST_LOOK_BYTES: u64 = 64 << 10;

/// Long enough to hold a timestamp.
const TAIL_BYTES: u64 = 256;

pub(crate) fn read(path: &Path, from: Option<&LogPosition>) -> io::Result<LogChunk> {
    let (file, metadata) = open_log(path)?;
    let Some(from) = from else {
        let start = metadata.len().saturating_sub(FIRST_LOOK_BYTES);
        let mut chunk = lines_from(&file, start)?;
        chunk.lines.drain(..usize::from(start > 0).min(chunk.lines.len()));
        return Ok(chunk);
    };
    if continues(&file, from) {
        return lines_from(&file, from.offset);
    }

    // What was written between our last read and the rotation is now only in the copy.
    if let Ok((rotated, _)) = open_log(&path.with_added_extension("1"))
        && continues(&rotated, from)
    {
        let rest = lines_from(&rotated, from.offset)?;
        if !rest.lines.is_empty() {
            return Ok(LogChunk { more: true, ..rest });
        }
    }
    lines_from(&file, 0)
}

fn continues(file: &File, position: &LogPosition) -> bool {
    tail(file, position.offset).is_ok_and(|tail| tail == position.tail)
}

fn tail(file: &File, end: u64) -> io::Result<Vec<u8>> {
    let start = end.saturating_sub(TAIL_BYTES);
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}

fn lines_from(file: &File, start: u64) -> io::Result<LogChunk> {
    // One read gives both the lines and the new tail, so a truncation cannot come between them.
    let lead = start.min(TAIL_BYTES);
    let wanted = file.metadata()?.len().saturating_sub(start).min(CHUNK_BYTES);
    let mut bytes = vec![0; (lead + wanted) as usize];
    file.read_exact_at(&mut bytes, start - lead)?;

    let (new, more) = (&bytes[lead as usize..], wanted == CHUNK_BYTES);
    // An unfinished line waits for its end, unless it is too long ever to fit.
    let whole = new
        .iter()
        .rposition(|&byte| byte == b'\n')
        .map_or(if more { new.len() } else { 0 }, |last| last + 1);
    let end = lead as usize + whole;
    Ok(LogChunk {
        lines: String::from_utf8_lossy(&new[..whole])
            .lines()
            .map(|line| line.trim_matches('\0').to_owned())
            .collect(),
        position: LogPosition {
            offset: start + whole as u64,
            tail: bytes[end.saturating_sub(TAIL_BYTES as usize)..end].into(),
        },
        more,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn drain(path: &Path, position: &mut Option<LogPosition>) -> Vec<String> {
        let mut lines = Vec::new();
        loop {
            let chunk = read(path, position.as_ref()).unwrap();
            lines.extend(chunk.lines);
            *position = Some(chunk.position);
            if !chunk.more {
                return lines;
            }
        }
    }

    #[test]
    fn no_line_is_lost_or_doubled_by_copytruncate() {
        let dir = tempfile::tempdir().unwrap();
        let (log, mut position) = (dir.path().join("slurmctld.log"), None);
        fs::write(&log, "one\ntw").unwrap();
        assert_eq!(drain(&log, &mut position), ["one"]);

        // Rotated, and already longer than it was: the size alone would not show it.
        fs::write(dir.path().join("slurmctld.log.1"), "one\ntwo\n").unwrap();
        fs::write(&log, "three\nfour\n").unwrap();
        assert_eq!(drain(&log, &mut position), ["two", "three", "four"]);
        assert!(drain(&log, &mut position).is_empty());

        fs::write(&log, "5\n").unwrap();
        assert_eq!(drain(&log, &mut position), ["5"]);
    }

    #[test]
    fn a_line_without_end_does_not_stall_the_rest() {
        let dir = tempfile::tempdir().unwrap();
        let log = dir.path().join("log");
        fs::write(&log, "x".repeat(3 << 20) + "\nlast\n").unwrap();
        assert_eq!(
            drain(&log, &mut Some(LogPosition { offset: 0, tail: vec![] })).last().unwrap(),
            "last"
        );
        assert_eq!(drain(&log, &mut None), ["last"]);
    }
}
