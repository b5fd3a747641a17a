//! The node's memory.

use headwarden_model::Cause::{JobOom, SlurmNodeRegistration};
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{ProbeFinding, Weight};

use super::{Reading, Seen};

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    if !seen.has_system() {
        return;
    }
    let Some((total, available)) = seen.number("MemTotal").zip(seen.number("MemAvailable")) else {
        return reading.cannot_tell(seen.sections.get("system"), JobOom, "the look at its memory");
    };
    // Like nodes differ by a few pages, which two figures hide.
    let gigabytes = total >> 20;
    let step = 10u64.pow(gigabytes.max(10).ilog10() - 1);
    reading.hardware.traits.insert("memory".to_owned(), format!("{} GiB", gigabytes / step * step));

    if available < total / 20 {
        let (weight, though) = match seen.is_idle() {
            true => (Weight::Fail, ", though it has no job"),
            false => (Weight::Note, ""),
        };
        let summary = format!("only {} MiB of its memory is free{though}", available >> 10);
        let remedy = seen.is_idle().then_some(Remedy::Reboot);
        reading.add(ProbeFinding {
            remedy,
            ..ProbeFinding::new(weight, JobOom, "memory-used-up", summary)
        });
    }
    if let Some(kilobytes @ 1..) = seen.number("HardwareCorrupted") {
        let summary = format!("the kernel has taken {kilobytes} kB of bad memory out of use");
        reading.add(ProbeFinding::note(SlurmNodeRegistration, "memory-corrupted", summary));
    }
}
