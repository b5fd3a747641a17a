//! Groups 16,384 ranks on 2,048 nodes. Each has 4 loader workers, and stacks of 60 frames in 16 pipeline stages.
//!
//! The nodes' answers are made in this process, so both figures are upper bounds.

use std::time::Instant;

use headwarden_model::NodeName;
use headwarden_probe::{Circumstances, Survey};
use serde_json::json;

const NODES: usize = 2048;
const DEPTH: usize = 60;
const CULPRIT: usize = 9001;

fn printed_by(node: usize) -> String {
    let frame = |function: &str, file: &str, line| json!({ "frame": { "function": function, "file": file, "line": line } });
    let shared =
        (0..DEPTH).map(|depth| frame(&format!("layer_{depth}"), "/fsx/model.py", node % 16));
    let innermost = [
        frame("all_reduce", "/env/site-packages/torch/distributed/distributed_c10d.py", 2811),
        frame("tokenize", "/fsx/train.py", 88),
    ];
    let stacks = [DEPTH, DEPTH + 1]
        .map(|top| json!({ "stack": Vec::from_iter([top].into_iter().chain(0..DEPTH)) }));
    let processes = (0..8 * 5).map(|index| {
        let (rank, worker) = (node * 8 + index / 5, index % 5);
        let stack = usize::from(rank == CULPRIT || worker > 0);
        json!({ "process": {
            "pid": 100 + index, "parent": if worker == 0 { 9 } else { 100 + index - worker }, "name": "python", "step": "0",
            "claim": { "rank": rank, "local_rank": index / 5, "world": NODES * 8 },
            "cpu": 0, "io": 0, "states": "SSS", "stacks": [stack, stack, stack], "holds_gil": false,
        } })
    });
    let lines =
        shared.chain(innermost).chain(stacks).chain(processes).chain([json!({ "sent": 0 })]);
    String::from_iter(lines.map(|line| format!("ranks> {line}\n"))) + "ranks= 0\n"
}

fn main() {
    let nodes = Vec::from_iter((0..NODES).map(|node| NodeName::from(&*format!("gpu-{node}"))));
    let start = Instant::now();
    let mut survey = Survey::default();
    nodes.iter().enumerate().for_each(|(index, node)| survey.add(node, &printed_by(index)));
    let look = survey.conclude(
        &Circumstances { nodes, ..Circumstances::default() },
        jiff::Timestamp::UNIX_EPOCH,
    );
    let took = start.elapsed();
    assert_eq!(
        look.summary.specific.reveal(),
        "rank 9001 on gpu-1125 is stuck in tokenize (train.py:88); the other 16383 wait for it"
    );

    let status = std::fs::read_to_string("/proc/self/status").expect("the process's status");
    let peak = status
        .split_once("VmHWM:")
        .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
    let peak = peak.expect("a peak") * 1024 / 1_000_000;
    let verdict = if took.as_secs() < 2 && peak < 128 { "met" } else { "MISSED" };
    println!("{} ranks: {took:.2?}, peak {peak} MB; target 2 s and 128 MB {verdict}", NODES * 8);
}
