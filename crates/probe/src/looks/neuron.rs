//! Trainium and Inferentia devices, by neuron-ls and the driver's counters.

use headwarden_model::Cause::{GpuDriver, GpuHardware};
use headwarden_model::hyperpod::Remedy::Reboot;
use headwarden_model::node::ProbeFinding;

use super::{Reading, Seen};
use crate::sections::{Status, plain};

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    let counters =
        Vec::from_iter(seen.system().filter(|(file, _)| file.ends_with("_ecc_uncorrected")));
    for (file, value) in counters.iter().filter(|(_, value)| *value != "0") {
        let device = plain(file.rsplit('/').nth(3).unwrap_or_default());
        let finding = match value.parse::<u64>() {
            Ok(_) => {
                let summary = format!("{device} has had uncorrectable memory errors");
                ProbeFinding::fail(GpuHardware, "neuron-ecc", summary).mended_by(Reboot)
            }
            Err(_) => ProbeFinding::unknown(
                GpuHardware,
                "not-seen",
                format!("a counter of {device} is not understood"),
            ),
        };
        reading.add(finding.quoting(format!("{file}: {value}")));
    }

    let section = seen.sections.get("neuron");
    let with_counters = counters.iter().filter(|(file, _)| file.contains("/mem_")).count();
    let expected =
        seen.context.expected.neuron.max(seen.had(|it| it.neuron_devices)).max(with_counters);
    let found = section.lines.iter().filter(|line| line.starts_with("\"neuron_device\":")).count();
    reading.hardware.neuron_devices = found;
    let finding = match section.status {
        Status::Hung => {
            ProbeFinding::fail(GpuHardware, "neuron-ls-hangs", "neuron-ls hangs").hang()
        }
        Status::Absent | Status::Exit(_) if expected == 0 => return,
        Status::Exit(0) if found >= expected || seen.context.as_job_user => return,
        Status::Exit(0) if found > 0 => {
            let summary = format!("it has {found} Neuron devices of {expected}");
            ProbeFinding::fail(GpuHardware, "neuron-missing", summary)
        }
        Status::Exit(1..) => {
            ProbeFinding::fail(GpuDriver, "no-neuron-driver", "neuron-ls finds no device")
        }
        _ => return reading.cannot_tell(section, GpuHardware, "neuron-ls"),
    };
    reading.add(finding.mended_by(Reboot));
}
