//! Finds the dumps that PyTorch's flight recorder made when a job's collective timed out.

use std::path::Path;

use headwarden_diagnose::Inquiry;
use headwarden_model::Cause;
use headwarden_model::diagnosis::Diagnosis;
use headwarden_model::job::JobDetails;
use uzers::os::unix::UserExt;

use crate::open::{open_path, search};
use crate::path::UNSURE;

/// The rule of the line in which a rank says where it has put its dump.
const DUMP_WRITTEN: &str = "flight-recorder-written";

/// Under the home directory, from PyTorch 2.9 on.
const DEFAULT_PREFIX: &str = ".cache/torch/comm_lib_trace_rank_";

const MAX_DUMPS: usize = 16_384;

/// Has the inquiry read them, if the job's output shows such a timeout. Returns whether there were any.
pub(crate) fn read(
    inquiry: &mut Inquiry,
    job: &JobDetails,
    diagnosis: &Diagnosis,
    mut budget: u64,
) -> bool {
    if diagnosis.findings.iter().all(|clue| clue.cause != Cause::NetCollective) {
        return false;
    }
    let said = diagnosis
        .harmless
        .iter()
        .find(|clue| clue.rule == DUMP_WRITTEN)
        .and_then(|clue| clue.evidence.first());
    let said = said.and_then(|quote| {
        Some(
            Path::new(job.batch.as_ref()?.work_dir.reveal())
                .join(quote.text.reveal().rsplit(' ').next()?),
        )
    });
    let by_default =
        || Some(uzers::get_user_by_uid(job.status.user.uid)?.home_dir().join(DEFAULT_PREFIX));
    let Some(path) = said.or_else(by_default) else { return false };
    let path = path.to_string_lossy();
    let prefix = path.trim_end_matches(|c: char| c.is_ascii_digit());
    let mut has_read = false;
    for path in search(&format!("{prefix}{UNSURE}"), &job.status).into_iter().take(MAX_DUMPS) {
        let Ok((file, bookmark)) = open_path(&path, &job.status) else { continue };
        // With a part of them unread, a missing rank would be blamed for nothing.
        let Some(left) = budget.checked_sub(bookmark.size) else { return false };
        budget = left;
        has_read |= inquiry.read(&path.to_string_lossy(), file).is_ok();
    }
    has_read
}
