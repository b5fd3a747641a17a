//! The controller's saved state, without which a restart loses every job.

use headwarden_model::Cause;
use headwarden_model::host::DiskRole;
use headwarden_model::incident::Severity;
use headwarden_model::world::{Blind, World};

use super::{CLEAR, Check, Evidence, Report, Verdict};
use crate::facts::controller::is_full;
use crate::facts::controller_log::{PAUSE, STATE_NOT_SAVED};

pub fn is_open(world: &World) -> bool {
    world.incidents.iter().any(|incident| incident.check == UNSAVED.name && incident.is_open())
}

/// The controller cannot save its state. A full disk has an incident of its own.
pub const UNSAVED: Check = Check::new("state", Evidence::Trusted, unsaved);

fn unsaved(world: &World) -> Result<Verdict, Blind> {
    if world.state_dir.status.is_off() {
        return CLEAR;
    }
    let (dir, log) = (world.state_dir.fresh()?, world.controller_log.last());
    // A controller that was found dead of this has its fatal line as the incident.
    if world.answering().is_err() && !is_open(world) {
        return CLEAR;
    }
    let error = log.and_then(|log| log.errors.get(STATE_NOT_SAVED));
    let failing =
        error.and_then(|it| it.nameless).filter(|it| dir.saved_at.is_none_or(|at| at < it.last));
    let mut disks = world.disks.last().into_iter().flatten();
    let is_full = disks.any(|disk| disk.role == DiskRole::SlurmState && is_full(disk.space));

    let (summary, severity) = match failing {
        _ if dir.is_unwritable => (
            "Slurm's user cannot write to StateSaveLocation, so sbatch fails and no state is saved",
            Severity::Page,
        ),
        Some(burst) if !is_full => {
            // It saves every five minutes, so this is more than the word of its log.
            let is_certain = world.now.duration_since(burst.first) >= PAUSE
                && dir.saved_at.is_none_or(|at| world.now.duration_since(at) >= PAUSE);
            let severity = if is_certain { Severity::Page } else { Severity::Ticket };
            (
                "slurmctld fails to write to StateSaveLocation, so a restart would lose jobs",
                severity,
            )
        }
        _ => return CLEAR,
    };
    Report::new(Cause::SlurmState, STATE_NOT_SAVED, world.head(), summary)
        .severity(severity)
        .evidence(log.and_then(|log| log.fatal.as_ref()).map(|fatal| &fatal.line))
        .evidence(error.map(|error| &error.finding.evidence))
        .try_this(
            "Do not restart or reconfigure slurmctld. Check that the directory is there, is mounted for writing, and belongs to SlurmUser with all that is in it.",
            "scontrol show config | grep -E 'StateSaveLocation|SlurmUser'",
        )
        .alone()
}
