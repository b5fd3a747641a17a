//! Small pieces of the sentences that people read.

use headwarden_model::Captured;
use headwarden_slurm_conf::Loss;

/// `1 node`, `2 nodes`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    match bytes >> 20 {
        mib @ 0..1024 => format!("{mib} MiB"),
        mib => format!("{:.1} GiB", mib as f64 / 1024.0),
    }
}

/// One line for each. The names come from slurm.conf, so they are evidence and not our words.
pub fn list_losses(lost: &[Loss]) -> Captured {
    Captured::new(lost.iter().map(|loss| format!("lost: {loss}")).collect::<Vec<_>>().join("\n"))
}
