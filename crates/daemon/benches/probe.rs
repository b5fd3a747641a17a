//! The head's own work for a probe of 4,096 nodes, each with 8 GPUs and 32 EFA devices.
//!
//! The simulator prints what the nodes would, in this process, so both figures are upper bounds.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/runs/rig.rs"]
mod rig;

use std::time::{Duration, Instant};

use headwarden_model::node::ProbeVerdict;
use headwarden_wire::Audience;

const NODES: usize = 4096;

fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1024 / 1_000_000)
}

fn main() {
    let mut rig = rig::Rig::unstarted(NODES, "");
    rig.config.slurm.poll = Duration::from_secs(10);
    rig.head.enlarge_machines();
    rig.start();
    rig::until("the nodes", || rig.status().nodes);
    let probe_all = |_| {
        let start = Instant::now();
        let probes = rig.call(async |daemon| {
            daemon.probes.request("all").await.expect("a probe");
            daemon.queries.probes(|_, _| true, NODES, Audience::Trusted)
        });
        assert_eq!(probes.iter().filter(|it| it.verdict == ProbeVerdict::Pass).count(), NODES);
        start.elapsed()
    };
    let (slowest, peak) =
        ((0..5).map(probe_all).max().expect("a time"), peak_megabytes().expect("a peak"));
    let verdict = if slowest.as_secs() < 10 && peak < 128 { "met" } else { "MISSED" };
    println!(
        "{NODES} nodes, the slowest of 5: {slowest:.2?}, peak {peak} MB; target 10 s and 128 MB {verdict}"
    );
}
