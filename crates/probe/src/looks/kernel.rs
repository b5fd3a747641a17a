//! The kernel's log of this boot. A process's name can be in a line, so only a line's start decides.

use headwarden_model::Cause::{self, GpuHardware, GpuProgram, JobOom, StorageMount};
use headwarden_model::hyperpod::Remedy::{Reboot, Replace};
use headwarden_model::node::{ProbeFinding, Weight};

use super::gpus::{address, lost};
use super::{Reading, Seen};

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    let Some(log) = reading.whole(seen, "kernel", GpuHardware, "the look at the kernel's log")
    else {
        return;
    };
    // Loading the driver again resets every GPU.
    let loaded = log.lines.iter().rposition(|line| line.starts_with("NVRM: loading"));
    for (index, line) in log.lines.iter().enumerate() {
        let of_gpus = || xid(line).or_else(|| sxid(line)).filter(|_| Some(index) > loaded);
        let Some(finding) = of_gpus().or_else(|| other(line)) else { continue };
        let is_same = |it: &&mut ProbeFinding| (&it.rule, &it.gpu) == (&finding.rule, &finding.gpu);
        let Some(known) = reading.findings.iter_mut().find(is_same) else {
            reading.add(finding.quoting(line));
            continue;
        };
        // A support case needs every line.
        let lines = format!("{}\n{line}", known.evidence.as_ref().map_or("", |it| it.reveal()));
        *known =
            if known.remedy >= finding.remedy { known.clone() } else { finding }.quoting(lines);
    }
}

/// Goes by the action that NVIDIA's catalogue gives each Xid.
fn xid(line: &str) -> Option<ProbeFinding> {
    if let Some(rest) =
        line.strip_prefix("NVRM: GPU ").filter(|it| it.contains("fallen off the bus"))
    {
        let gpu = address(rest.split(' ').next()?)?;
        return Some(lost(&format!("GPU {gpu}")).of_gpu(&gpu));
    }
    let (gpu, rest) = line.strip_prefix("NVRM: Xid (")?.split_once("): ")?;
    let gpu = address(gpu.trim_start_matches("PCI:").split(' ').next()?)?;
    let number: u32 = rest.split(',').next()?.trim().parse().ok()?;
    let summary = format!("GPU {gpu} has logged Xid {number}");
    let fail = || ProbeFinding::fail(GpuHardware, "gpu-xid", &summary);
    let finding = match number {
        79 => lost(&format!("GPU {gpu}")),
        54 | 142 => fail().mended_by(Replace),
        46 | 48 | 62 | 64 | 74 | 95 | 109 | 110 | 119 | 120 | 136 | 140 | 143 | 151 | 155 | 156
        | 158 => fail().mended_by(Reboot),
        144..=150 if rest.contains(" Fatal ") => fail().mended_by(Reboot),
        154 if !rest.trim_end().ends_with("(None)") => fail().mended_by(Reboot),
        // The driver has dealt with it, or nvidia-smi shows what is left to do.
        63 | 92 | 94 | 144..=150 | 154 => {
            ProbeFinding::note(GpuHardware, "gpu-xid-handled", summary)
        }
        _ => {
            let summary = format!("{summary}, which most often comes of a program's own error");
            ProbeFinding::note(GpuProgram, "gpu-xid-of-a-program", summary)
        }
    };
    Some(finding.of_gpu(&gpu))
}

fn sxid(line: &str) -> Option<ProbeFinding> {
    let (_, rest) = line.strip_prefix("nvidia-nvswitch")?.split_once(": SXid (")?;
    let mut parts = rest.split_once("): ")?.1.split(", ");
    let number: u32 = parts.next()?.parse().ok()?;
    let summary = format!("an NVSwitch has logged SXid {number}");
    let is_always_fatal = matches!(number, 10003 | 12020 | 22003 | 22011 | 23001..=23017);
    Some(match is_always_fatal || parts.next() == Some("Fatal") {
        true => ProbeFinding::fail(GpuHardware, "nvswitch-fatal", summary).mended_by(Reboot),
        false => ProbeFinding::note(GpuHardware, "nvswitch-error", summary),
    })
}

/// A line's start, a word in it, and what it means.
const OTHERS: [(&str, &str, Weight, Cause, &str, &str); 12] = {
    use Weight::{Fail, Note};
    const OOM: &str = "the kernel has killed a process for lack of memory";
    const BROKEN: &str = "a local file system is damaged";
    const DROPPED: &str = "it has lost touch with a file server since it booted";
    const DISK: &str = "a disk has reported an I/O error";
    [
        (
            "neuron",
            "NEURON_HW_ERR=",
            Fail,
            GpuHardware,
            "neuron-error",
            "a Neuron device has logged a hardware error",
        ),
        ("Out of memory: Kill", "", Note, JobOom, "oom-kill", OOM),
        ("Memory cgroup out of memory: Kill", "", Note, JobOom, "oom-kill", OOM),
        ("EXT4-fs error (device ", "", Fail, StorageMount, "file-system-damaged", BROKEN),
        (
            "EXT4-fs (",
            "Remounting filesystem read-only",
            Fail,
            StorageMount,
            "file-system-damaged",
            BROKEN,
        ),
        ("XFS (", "hutting down filesystem", Fail, StorageMount, "file-system-damaged", BROKEN),
        ("XFS (", "orruption detected", Fail, StorageMount, "file-system-damaged", BROKEN),
        (
            "LustreError: ",
            ") LBUG",
            Fail,
            StorageMount,
            "lustre-crashed",
            "its Lustre client has crashed",
        ),
        ("Lustre", "This client was evicted", Note, StorageMount, "file-server-lost", DROPPED),
        ("Lustre", "was lost; in progress", Note, StorageMount, "file-server-lost", DROPPED),
        ("nfs: server ", " not responding", Note, StorageMount, "file-server-lost", DROPPED),
        ("", "I/O error, dev ", Note, StorageMount, "disk-error", DISK),
    ]
};

fn other(line: &str) -> Option<ProbeFinding> {
    // A user can mount a broken image of their own.
    if line.contains("(loop") || line.contains(" loop") {
        return None;
    }
    let fits = |(start, word, ..): &&(&str, &str, _, _, _, _)| {
        line.starts_with(start) && line.contains(word)
    };
    let (_, _, weight, cause, rule, summary) = *OTHERS.iter().find(fits)?;
    let remedy = (weight == Weight::Fail).then_some(Reboot);
    Some(ProbeFinding { remedy, ..ProbeFinding::new(weight, cause, rule, summary) })
}
