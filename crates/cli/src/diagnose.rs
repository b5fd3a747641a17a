//! `headwarden diagnose`: reads files, directories and standard input, with no daemon.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use headwarden_diagnose::{Inquiry, ReadError, Rules};
use headwarden_wire::{self as wire, Audience, Skipped};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use walkdir::WalkDir;

use crate::show::text::clean;
use crate::{CANNOT, Output, show};

const STDIN: &str = "-";

/// Two outrun a shared file system, and the head node's cores and memory are Slurm's.
const MAX_THREADS: usize = 2;

/// Less than this is read before a bar could be seen.
const LONG_INPUT: u64 = 32 << 20;

struct Input {
    path: PathBuf,
    /// Unknown for a pipe.
    size: Option<u64>,
}

pub fn run(paths: &[PathBuf], rules: &Rules, out: Output) -> Result<ExitCode> {
    let (inputs, mut skipped) = inputs(paths)?;
    let mut is_incomplete = !skipped.is_empty();
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let names = inputs.iter().map(|input| input.path.to_string_lossy());
    let (mut inquiry, mut files_read) = (Inquiry::new(rules).on_threads(threads).among(names), 0);
    let bar = progress_bar(inputs.iter().map(|input| input.size).sum());
    for Input { path, .. } in &inputs {
        let name = path.to_string_lossy();
        let outcome = match path == Path::new(STDIN) {
            true => inquiry.read(&name, bar.wrap_read(io::stdin())),
            false => File::open(path)
                .map_err(ReadError::Io)
                .and_then(|file| inquiry.read(&name, bar.wrap_read(file))),
        };
        match outcome {
            Ok(()) => files_read += 1,
            Err(error) => {
                is_incomplete |= !matches!(error, ReadError::Binary);
                skipped.push(Skipped { file: name.into_owned(), reason: error.to_string() });
            }
        }
    }
    bar.finish_and_clear();

    let diagnosis = wire::Diagnosis::new(&inquiry.conclusion(), Audience::Trusted);
    let has_cause = diagnosis.cause.is_some();
    if files_read == 0 && !has_cause {
        let Skipped { file, reason } =
            skipped.first().context("there are no files there to read")?;
        let others = if skipped.len() > 1 { "; nor can any of the others" } else { "" };
        bail!(
            "{} cannot be read: {reason}{others}",
            if file == STDIN { "standard input".into() } else { clean(file) }
        );
    }
    if bar.position() == 0 {
        crate::warn("the input is empty");
    }
    out.print(&wire::LogReport { diagnosis, files_read, skipped }, show::log_report)?;
    // "No cause" is not a safe answer while a part is unread.
    Ok(ExitCode::from(if has_cause {
        1
    } else if is_incomplete {
        CANNOT
    } else {
        0
    }))
}

/// A mistyped name is an error before anything is read. What is wrong inside a directory is not.
fn inputs(paths: &[PathBuf]) -> Result<(Vec<Input>, Vec<Skipped>)> {
    let (mut inputs, mut skipped) = (Vec::<Input>::new(), Vec::new());
    ensure!(
        !paths.is_empty() || !io::stdin().is_terminal(),
        "name a file or a directory, or pipe a log in"
    );
    let stdin = [PathBuf::from(STDIN)];
    for path in if paths.is_empty() { &stdin[..] } else { paths } {
        let metadata = match path == Path::new(STDIN) {
            true => Path::new("/dev/stdin").metadata().ok().filter(|metadata| metadata.is_file()),
            false => {
                Some(path.metadata().with_context(|| format!("cannot read {}", path.display()))?)
            }
        };
        if !metadata.as_ref().is_some_and(|metadata| metadata.is_dir()) {
            let size =
                metadata.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
            inputs.push(Input { path: path.clone(), size });
            continue;
        }
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown) {
            match entry {
                // A link to a file is followed. A pipe that nobody writes to would never end.
                Ok(entry) => {
                    let file = entry.path().metadata().ok().filter(|metadata| metadata.is_file());
                    inputs.extend(
                        file.map(|file| Input { path: entry.into_path(), size: Some(file.len()) }),
                    );
                }
                Err(error) => skipped.push(Skipped {
                    file: error.path().unwrap_or(path).display().to_string(),
                    reason: error.io_error().map_or_else(|| error.to_string(), ToString::to_string),
                }),
            }
        }
    }
    // A file that is named twice, or through a link, must not double the counts.
    let mut seen = std::collections::BTreeSet::new();
    inputs.retain(|input| {
        seen.insert(input.path.canonicalize().unwrap_or_else(|_| input.path.clone()))
    });
    Ok((inputs, skipped))
}

/// It is drawn only if standard error is a terminal.
fn progress_bar(total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(..LONG_INPUT) => return ProgressBar::hidden(),
        Some(_) => "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
        None => "{spinner} {bytes}, {bytes_per_sec}",
    };
    let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::stderr_with_hz(10));
    bar.with_style(
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
    )
}
