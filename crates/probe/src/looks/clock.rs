//! The node's clock, against the head's.

use headwarden_model::Cause::SlurmAuth;
use headwarden_model::node::{ProbeFinding, Weight};

use super::{Reading, Seen};

/// NTP keeps clocks within milliseconds.
const ODD_SECONDS: i64 = 5;
/// munge refuses a credential that is 300 s off, and a clock that has drifted this far goes on drifting.
const WRONG_SECONDS: i64 = 60;

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    if !seen.has_system() {
        return;
    }
    let Some(clock) = seen.number("clock").and_then(|it| i64::try_from(it).ok()) else {
        return reading.cannot_tell(
            seen.sections.get("system"),
            SlurmAuth,
            "the look at its clock",
        );
    };
    let (from, to) =
        (seen.context.during.start().as_second(), seen.context.during.end().as_second());
    let (off, way) = if clock > to { (clock - to, "ahead of") } else { (from - clock, "behind") };
    if off >= ODD_SECONDS {
        let weight = if off >= WRONG_SECONDS { Weight::Fail } else { Weight::Note };
        let summary = format!("its clock is at least {off} s {way} the head's");
        reading.add(ProbeFinding::new(weight, SlurmAuth, "clock-off", summary));
    }
}
