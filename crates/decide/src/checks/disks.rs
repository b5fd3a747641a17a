use std::collections::BTreeSet;

use headwarden_model::{Blind, Cause, Disk, DiskRole, Severity, Space, SubjectKind, World};

use super::{Report, Verdict};
use crate::words::size;

/// Too little for slurmctld to save the state of a busy cluster, which it writes twice.
pub(crate) fn is_full(space: Space) -> bool {
    space.free_bytes < (256 << 20).min(space.total_bytes / 50)
        || space.free_inodes.is_some_and(|free| free < 100)
}

/// Under 5%, but at most 5 GiB: a twentieth of a large volume is still plenty.
fn low_mark(space: Space) -> u64 {
    (5 << 30).min(space.total_bytes / 20)
}

/// A file system that Slurm or the head node needs is nearly full.
pub fn filling(world: &World) -> Result<Verdict, Blind> {
    let mut seen = BTreeSet::new();
    let mut verdict = Verdict::default();
    for disk in world.disks.fresh()?.iter().filter(|disk| seen.insert(disk.space.device)) {
        let Disk { role, space } = *disk;
        if is_full(space) || space.free_bytes < low_mark(space) {
            verdict.problems.push(report(role, space).0);
        } else if space.free_bytes < low_mark(space) * 5 / 4 {
            // Hovering at the mark must not open and resolve an incident on every poll.
            verdict.unsure.push(SubjectKind::Disk.called(role));
        }
    }
    Ok(verdict)
}

fn report(role: DiskRole, space: Space) -> Report {
    let place = match role {
        DiskRole::Root => "the root file system",
        DiskRole::SlurmState => "the file system of StateSaveLocation",
        DiskRole::SlurmLog => "the file system of slurmctld.log",
        DiskRole::HeadwardenState => "the file system of headwarden's database",
    };
    let summary = match space.free_inodes {
        Some(free @ ..100) => format!("{place} has {free} inodes left"),
        _ => format!("{place} has {} free of {}", size(space.free_bytes), size(space.total_bytes)),
    };
    Report::new(Cause::StorageFull, "disk-filling", SubjectKind::Disk.called(role), summary)
        .severity(if is_full(space) { Severity::Page } else { Severity::Ticket })
        .try_this(
            "Make room, but delete none of Slurm's state, and do not restart slurmctld until then.",
            "df -h; df -i",
        )
}
