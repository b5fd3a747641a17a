use std::collections::BTreeSet;

use bytesize::ByteSize;
use headwarden_model::host::{Disk, DiskRole, Space};
use headwarden_model::incident::Severity;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Captured, Cause, SubjectKind};
use jiff::SignedDuration;

use super::{Check, Evidence, Report, Scope, Verdict};
use crate::facts::controller::is_full;
use crate::words::shell_word;

/// Lustre stalls for up to a few minutes while one of its servers fails over.
const STALL: SignedDuration = SignedDuration::from_mins(5);

/// Under 5%, but at most 5 GiB: a twentieth of a large volume is still plenty.
fn low_mark(space: Space) -> u64 {
    (5 << 30).min(space.total_bytes / 20)
}

/// A file system that Slurm or the head node needs is nearly full.
pub const FILLING: Check = Check::new("disks", Evidence::Trusted, filling).scope(Scope::ThisHead);

fn filling(world: &World) -> Result<Verdict, Blind> {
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
    let summary = what_is_left(place, space);
    Report::new(Cause::StorageFull, "disk-filling", SubjectKind::Disk.called(role), summary)
        .severity(if is_full(space) { Severity::Page } else { Severity::Ticket })
        .try_this(
            "Make room, but delete none of Slurm's state, and do not restart slurmctld until then.",
            "df -h; df -i",
        )
}

fn what_is_left(place: &str, space: Space) -> String {
    match space.free_inodes {
        Some(free @ ..100) => format!("{place} has {free} inodes left"),
        _ => format!(
            "{place} has {} free of {}",
            ByteSize(space.free_bytes),
            ByteSize(space.total_bytes)
        ),
    }
}

/// A file system that users work on is nearly full, or does not answer.
pub const SHARED: Check = Check::new("shared-disks", Evidence::Trusted, shared);

fn shared(world: &World) -> Result<Verdict, Blind> {
    if world.shared_disks.status.is_off() {
        return Ok(Verdict::default());
    }
    // One that the head needs too is already reported as the head's.
    let mut seen =
        BTreeSet::from_iter(world.disks.last().into_iter().flatten().map(|it| it.space.device));
    let mut verdict = Verdict::default();
    for (mount, reading) in world.shared_disks.fresh()? {
        let mount = mount.to_string_lossy();
        let (subject, word) = (SubjectKind::Disk.called(&mount), shell_word(&mount));
        let space = match reading {
            Ok(space) if space.total_bytes == 0 || !seen.insert(space.device) => continue,
            Ok(space) => *space,
            Err(stall) if world.now.duration_since(stall.since) < STALL => {
                verdict.unsure.push(subject);
                continue;
            }
            Err(stall) => {
                let summary = format!("{mount} cannot be reached from the head node");
                let report =
                    Report::new(Cause::StorageMount, "mount-not-answering", subject, summary)
                        .evidence([&Captured::new(&stall.fault.message)])
                        .try_this(
                            "Check its servers, and whether compute nodes can reach it.",
                            "dmesg | tail",
                        );
                verdict.problems.push(report.0);
                continue;
            }
        };
        // Thousands of ranks write at once, and one of Lustre's servers fills before the whole does.
        let low = low_mark(space).max(space.total_bytes / 100);
        let is_full = is_full(space) || space.free_bytes < space.total_bytes / 1000;
        if is_full || space.free_bytes < low {
            let report = Report::new(
                Cause::StorageFull,
                "shared-disk-filling",
                subject,
                what_is_left(&mount, space),
            )
            .severity(if is_full { Severity::Page } else { Severity::Ticket })
            .try_this(
                "Make room or grow it. Once it is full, jobs lose their checkpoints and output.",
                format!("df -h {word}; df -i {word}"),
            );
            verdict.problems.push(report.0);
        } else if space.free_bytes < low * 5 / 4 {
            verdict.unsure.push(subject);
        }
    }
    Ok(verdict)
}
