//! The links between a node's GPUs, by `nvidia-smi nvlink -s`.

use headwarden_model::Cause::GpuHardware;
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::ProbeFinding;

use super::{Reading, Seen};
use crate::sections::Status;

#[derive(Default)]
struct Links {
    live: usize,
    dead: usize,
}

pub(super) fn judge(seen: &Seen, reading: &mut Reading) {
    if seen.sections.get("gpus").status != Status::Exit(0) {
        return;
    }
    let section = seen.sections.get("nvlink");
    let expected = seen.context.expected.nvlinks.max(seen.had(|it| it.nvlinks));
    // 3 is "not available on this device".
    let is_whole = matches!(section.status, Status::Exit(0 | 3));
    let Some(gpus) =
        links(&section.lines).filter(|it| is_whole && (expected == 0 || !it.is_empty()))
    else {
        return reading.cannot_tell(section, GpuHardware, "nvidia-smi nvlink");
    };

    reading.hardware.nvlinks = gpus.iter().map(|it| it.live).max().unwrap_or(0);
    let most = expected.max(reading.hardware.nvlinks);
    let addresses = Vec::from_iter(reading.hardware.gpus.keys().cloned());
    for (index, Links { live, dead }) in gpus.iter().enumerate() {
        // A GPU that has no peer lists all its links as dead.
        let all = most.max(if *live > 0 { live + dead } else { 0 });
        if *live < all {
            // nvidia-smi lists GPUs in the order of their addresses.
            let gpu = addresses.get(index).filter(|_| addresses.len() == gpus.len()).cloned();
            let name = gpu.clone().unwrap_or(index.to_string());
            let summary = format!("GPU {name} has {live} live NVLinks of {all}");
            let finding = ProbeFinding::fail(GpuHardware, "nvlink-down", summary);
            reading.add(ProbeFinding { gpu, ..finding.mended_by(Remedy::Reboot) });
        }
    }
}

fn links(lines: &[&str]) -> Option<Vec<Links>> {
    let mut gpus = Vec::new();
    for line in lines.iter().map(|line| line.trim().to_lowercase()) {
        let has_none = line.contains("all links are inactive") || line.contains("not support");
        if line.starts_with("gpu ") {
            gpus.push(Links::default());
        } else if line.starts_with("link ") && line.ends_with("gb/s") {
            gpus.last_mut()?.live += 1;
        } else if line.starts_with("link ") && line.ends_with("<inactive>") {
            gpus.last_mut()?.dead += 1;
        } else if !(has_none || line.is_empty()) {
            return None;
        }
    }
    Some(gpus)
}
