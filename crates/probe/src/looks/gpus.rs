//! NVIDIA's GPUs, by nvidia-smi. It exits with 0 over most faults, which show only in its cells.

use headwarden_model::Cause::{GpuDriver, GpuHardware};
use headwarden_model::hyperpod::Remedy::{Reboot, Replace};
use headwarden_model::node::ProbeFinding;

use super::{Reading, Seen};
use crate::sections::{Section, Status, plain};

/// The bits of the reasons for a lowered clock: the hardware's own slowdown, its thermal one and its power brake.
const HARDWARE_SLOWDOWN: u64 = 0x8 | 0x40 | 0x80;
const SOFTWARE_THERMAL: u64 = 0x20;

/// As the kernel writes it, such as `0000:9b:00`. nvidia-smi has `00000000:9B:00.0`.
pub(super) fn address(text: &str) -> Option<String> {
    let parts = text.trim().split('.').next()?.split(':').map(|part| u32::from_str_radix(part, 16));
    match parts.collect::<Result<Vec<_>, _>>().ok()?[..] {
        [domain, bus, device] => Some(format!("{domain:04x}:{bus:02x}:{device:02x}")),
        _ => None,
    }
}

fn expected(seen: &Seen) -> usize {
    // NVSwitches are NVIDIA's too, in the class of bridges.
    let is_gpu = |device: &&str| device.starts_with("10DE") && device.ends_with(" 30200");
    let on_the_bus = seen.values("pci").filter(is_gpu).count();
    let is_gpu_type = seen.value("product_name").is_some_and(|name| {
        matches!(name.as_bytes(), [b'p' | b'g', b'3'..=b'9', ..]) && !name.starts_with("g4ad")
    });
    let known = seen.context.expected.gpus.max(seen.had(|it| it.gpus.len()));
    known.max(on_the_bus).max(is_gpu_type.into())
}

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    let (section, expected) = (seen.sections.get("gpus"), expected(seen));
    match section.status {
        Status::Absent if expected == 0 => {}
        Status::Absent => {
            let summary = "it should have GPUs, and nvidia-smi is not installed";
            reading.add(ProbeFinding::fail(GpuDriver, "no-gpu-driver", summary));
        }
        Status::Hung => {
            let finding =
                ProbeFinding::fail(GpuHardware, "nvidia-smi-hangs", "nvidia-smi hangs").hang();
            reading.add(finding.mended_by(Reboot));
        }
        Status::Exit(code) => judge_query(seen, section, code, expected, reading),
        Status::CutShort | Status::NotRun | Status::Untrusted => {
            reading.cannot_tell(section, GpuHardware, "nvidia-smi");
        }
    }
    if seen.value("fabric-manager").is_some_and(|state| state != "active") {
        let summary = "it has NVSwitches, and Fabric Manager is not running";
        reading.add(ProbeFinding::fail(GpuDriver, "fabric-not-ready", summary).mended_by(Reboot));
    }
}

fn judge_query(seen: &Seen, section: &Section, code: u8, expected: usize, reading: &mut Reading) {
    let Some((header, lines)) = section.lines.split_first() else {
        return reading.cannot_tell(section, GpuHardware, "nvidia-smi");
    };
    let (fields, text) = (Vec::from_iter(header.split(',')), lines.join("\n"));
    if let Some(finding) = driver_fault(&text) {
        let findings =
            if expected > 0 { &mut reading.findings } else { &mut reading.if_gpus_are_usual };
        return findings.push(finding.quoting(text).mended_by(Reboot));
    }

    let before = reading.findings.len();
    let mut is_understood = true;
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        is_understood &= judge_line(&fields, line, reading).is_some();
    }
    if code == 0 && !fields.contains(&"remapped_rows.failure") {
        let rows = seen.sections.get("rows");
        let fields = ["pci.bus_id", "remapped_rows.pending", "remapped_rows.failure"];
        is_understood &= rows.status == Status::Exit(0)
            && rows.lines.iter().all(|line| judge_line(&fields, line, reading).is_some());
    }

    let (found, is_explained) = (reading.hardware.gpus.len(), reading.findings.len() > before);
    if code == 15 && !is_explained {
        reading.add(lost("a GPU").quoting(text));
    } else if !is_understood || (!is_explained && (code != 0 || found == 0)) {
        reading.cannot_tell(section, GpuHardware, "nvidia-smi");
    } else if code == 0 && found < expected && !seen.context.as_job_user {
        let summary = format!("it has {found} GPUs of {expected}");
        let mut finding = ProbeFinding::fail(GpuHardware, "gpu-missing", summary).mended_by(Reboot);
        let mut earlier = seen.earlier().into_iter().flat_map(|it| it.gpus.keys());
        finding.gpu = earlier.find(|it| !reading.hardware.gpus.contains_key(*it)).cloned();
        reading.add(finding);
    }
}

fn driver_fault(text: &str) -> Option<ProbeFinding> {
    let (cause, rule, summary) = if text.contains("couldn't communicate with the NVIDIA driver") {
        (GpuDriver, "no-gpu-driver", "the GPU driver is not loaded")
    } else if text.contains("Driver/library version mismatch") {
        (
            GpuDriver,
            "gpu-driver-mismatch",
            "the GPU driver was upgraded, and the old one is still loaded",
        )
    } else if text.starts_with("No devices were found") {
        (GpuHardware, "gpu-missing", "the driver finds no GPU")
    } else {
        return None;
    };
    Some(ProbeFinding::fail(cause, rule, summary))
}

pub(super) fn lost(gpu: &str) -> ProbeFinding {
    ProbeFinding::fail(GpuHardware, "gpu-lost", format!("{gpu} has fallen off the bus"))
        .mended_by(Reboot)
}

/// `None` if the line or one of its cells is not understood.
fn judge_line(fields: &[&str], line: &str, reading: &mut Reading) -> Option<()> {
    if let Some(rest) = line.strip_prefix("Unable to determine the device handle for GPU") {
        let gpu = rest.split(' ').find_map(|word| address(word.trim_end_matches(':')));
        let finding = lost(&gpu.as_ref().map_or("a GPU".to_owned(), |it| format!("GPU {it}")));
        reading.add(ProbeFinding { gpu, ..finding.quoting(line) });
        return Some(());
    }
    if line.starts_with("WARNING: infoROM is corrupted") {
        let finding = ProbeFinding::note(GpuHardware, "gpu-inforom", "a GPU's infoROM is corrupt");
        reading.add(finding.quoting(line));
        return Some(());
    }
    let cells = Some(Vec::from_iter(line.split(',').map(str::trim)))
        .filter(|it| it.len() == fields.len())?;
    let gpu = address(cells.first()?)?;
    let cell = |field| {
        fields.iter().position(|it| *it == field).map(|at| cells[at]).filter(|it| is_given(it))
    };

    // Some clouds show a serial number of zeros.
    let serial = cell("serial").filter(|it| it.contains(|c: char| c.is_ascii_digit() && c != '0'));
    let serial = serial.or(cell("uuid")).map(plain).unwrap_or_default();
    reading.hardware.gpus.entry(gpu.clone()).or_insert(serial);
    for (name, field) in [("GPU driver", "driver_version"), ("GPU model", "name")] {
        reading.hardware.traits.extend(cell(field).map(|it| (name.to_owned(), plain(it))));
    }

    let mut is_understood = true;
    let mut found = Vec::<ProbeFinding>::new();
    for (field, value) in fields.iter().zip(&cells).filter(|(_, value)| is_given(value)) {
        match judge_cell(field, value) {
            Ok(Some(finding)) if found.iter().all(|it| it.rule != finding.rule) => {
                let summary = format!("GPU {gpu} {}", finding.summary);
                let finding = ProbeFinding { summary, ..finding };
                found.push(finding.of_gpu(&gpu).quoting(format!("{field}: {value}")));
            }
            Ok(_) => {}
            Err(NotUnderstood) => is_understood = false,
        }
    }
    reading.findings.extend(found);
    is_understood.then_some(())
}

fn is_given(cell: &str) -> bool {
    !["", "N/A", "[N/A]", "[Not Supported]"].contains(&cell)
}

struct NotUnderstood;

/// A finding's summary is to follow the GPU's name.
fn judge_cell(field: &str, value: &str) -> Result<Option<ProbeFinding>, NotUnderstood> {
    let fail = |rule, summary: &str, remedy| {
        ProbeFinding::fail(GpuHardware, rule, summary).mended_by(remedy)
    };
    let needs_reset = || fail("gpu-needs-reset", "needs a reset, says its driver", Reboot);
    let if_set = |finding| match value {
        "Yes" | "1" => Ok(Some(finding)),
        "No" | "0" => Ok(None),
        _ => Err(NotUnderstood),
    };
    match field {
        _ if value.contains("requires reset") => Ok(Some(needs_reset())),
        _ if value.contains("GPU is lost") => {
            Ok(Some(fail("gpu-lost", "has fallen off the bus", Reboot)))
        }
        _ if value.contains("Unknown Error") || value == "ERR!" => {
            Ok(Some(fail("gpu-unreadable", "cannot be read by its driver", Reboot)))
        }
        "ecc.errors.uncorrected.volatile.total" => {
            let errors: u64 = value.parse().map_err(|_| NotUnderstood)?;
            let summary = "has had uncorrectable memory errors since its driver was loaded";
            Ok((errors > 0).then(|| fail("gpu-ecc", summary, Reboot)))
        }
        "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded" => {
            if_set(fail("gpu-sram-worn", "is past its limit of SRAM errors", Replace))
        }
        "remapped_rows.pending" | "retired_pages.pending" => if_set(fail(
            "gpu-remap-pending",
            "has bad memory that only a reset takes out of use",
            Reboot,
        )),
        "remapped_rows.failure" => {
            if_set(fail("gpu-remap-failed", "has bad memory that it could not remap", Replace))
        }
        "reset_status.reset_required" => if_set(needs_reset()),
        "gpu_recovery_action" => match value {
            "None" => Ok(None),
            _ if ["Reset", "Reboot", "Drain"].iter().any(|it| value.contains(it)) => {
                Ok(Some(needs_reset()))
            }
            _ => Err(NotUnderstood),
        },
        "clocks_event_reasons.active" | "clocks_throttle_reasons.active" => {
            let bits = value.strip_prefix("0x").and_then(|it| u64::from_str_radix(it, 16).ok());
            Ok(match bits.ok_or(NotUnderstood)? {
                bits if bits & HARDWARE_SLOWDOWN != 0 => Some(fail(
                    "gpu-slowdown",
                    "is slowed by its hardware, for heat or power",
                    Reboot,
                )),
                bits if bits & SOFTWARE_THERMAL != 0 => Some(ProbeFinding::note(
                    GpuHardware,
                    "gpu-hot",
                    "is slowed by its driver, for heat",
                )),
                _ => None,
            })
        }
        "fabric.state" | "fabric.status" => {
            let finding = ProbeFinding::fail(
                GpuDriver,
                "fabric-not-ready",
                "has not joined the NVLink fabric",
            );
            Ok((!["Completed", "Success", "Not Supported"].contains(&value))
                .then(|| finding.mended_by(Reboot)))
        }
        _ => Ok(None),
    }
}
