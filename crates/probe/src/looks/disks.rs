//! The node's own disks.

use headwarden_model::Cause::{StorageFull, StorageMount};
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{ProbeFinding, Weight};

use super::{Reading, Seen};
use crate::sections::plain;

/// Less than either would not hold a container's image, or a job's own temporary files.
const LEAST_BYTES: u64 = 1 << 30;
const LEAST_INODES: u64 = 100;

const WHAT: &str = "the look at its disks";

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    let Some(section) = reading.whole(seen, "disks", StorageFull, WHAT) else { return };
    let judged = section.lines.iter().map(|line| judge_disk(seen, line, reading));
    if Vec::from_iter(judged).contains(&None) || section.lines.is_empty() {
        reading.cannot_tell(section, StorageFull, WHAT);
    }
}

fn judge_disk(seen: &Seen, line: &str, reading: &mut Reading) -> Option<()> {
    let mut words = line.split(' ');
    let (point, mode) = (plain(words.next()?), words.next()?);
    let figures: Vec<u64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let [free, total, block, free_inodes, inodes] = figures.try_into().ok()?;
    let is_short_of_space = free < total / 50 && free.saturating_mul(block) < LEAST_BYTES;
    let is_short_of_inodes = inodes > 0 && free_inodes < LEAST_INODES.min(inodes / 50 + 1);
    if mode == "ro" {
        let finding =
            ProbeFinding::fail(StorageMount, "disk-read-only", format!("{point} is read-only"));
        reading.add(finding.mended_by(Remedy::Reboot));
    } else if is_short_of_space || is_short_of_inodes {
        // A running job may fill its scratch space, and give it back as it ends.
        let weight = if seen.is_idle() || point == "/" { Weight::Fail } else { Weight::Note };
        let what = if is_short_of_space { "is full" } else { "has run out of inodes" };
        reading.add(ProbeFinding::new(weight, StorageFull, "disk-full", format!("{point} {what}")));
    }
    Some(())
}
