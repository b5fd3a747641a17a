//! Whether the shared file systems are there, and answer.

use headwarden_model::Cause::StorageMount;
use headwarden_model::node::ProbeFinding;

use super::{Reading, Seen};
use crate::sections::{Status, plain};

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    let Some(table) = reading.whole(seen, "mounts", StorageMount, "the look at its mounts") else {
        return;
    };
    for line in &table.lines {
        match line.split_once(' ') {
            Some(("mounted", point)) => judge_mount(seen, point, reading),
            Some(("missing", point)) => reading.add(missing(&plain(point), "/etc/fstab has it")),
            _ => reading.cannot_tell(table, StorageMount, "the look at its mounts"),
        }
    }
}

pub(crate) fn missing(point: &str, although: &str) -> ProbeFinding {
    ProbeFinding::fail(
        StorageMount,
        "mount-missing",
        format!("{point} is not mounted, though {although}"),
    )
}

fn judge_mount(seen: &Seen, point: &str, reading: &mut Reading) {
    let (section, name) = (seen.sections.get(&format!("mount:{point}")), plain(point));
    let fail = |rule, what| ProbeFinding::fail(StorageMount, rule, format!("{name} {what}"));
    match section.status {
        Status::Exit(0) => {}
        // A file server may well keep root out.
        Status::Exit(_) if section.text().ends_with("Permission denied") => {}
        Status::Exit(_) => {
            reading.add(fail("mount-broken", "answers with an error").quoting(section.text()))
        }
        Status::Hung => reading.add(fail("mount-hangs", "does not answer").hang()),
        _ => reading.cannot_tell(section, StorageMount, &format!("the look at {name}")),
    }
    reading.hardware.shared_mounts.insert(name);
}
