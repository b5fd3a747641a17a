//! What a look finds of a job that torchrun has started.

use serde_json::json;

use crate::jobs::Job;

const RANKS_ON_A_NODE: usize = 4;

const FRAMES: [(&str, &str, u32); 5] = [
    ("main", "/fsx/train.py", 131),
    ("next_batch", "/fsx/train.py", 88),
    ("_try_get_data", "/env/site-packages/torch/utils/data/dataloader.py", 1251),
    ("train_step", "/fsx/train.py", 104),
    ("all_reduce", "/env/site-packages/torch/distributed/distributed_c10d.py", 2811),
];

const STACKS: [[usize; 3]; 2] = [[2, 1, 0], [4, 3, 0]];
const LOADING: usize = 0;
const WAITING: usize = 1;

pub(crate) fn on_node(job: &Job, node: &str) -> String {
    let frames = FRAMES.map(|(function, file, line)| json!({ "frame": { "function": function, "file": file, "line": line } }));
    let first = job.nodes.iter().position(|it| it == node).unwrap_or(0) * RANKS_ON_A_NODE;
    let process = |rank: usize| {
        let stacks = match job.stuck_rank {
            None => [WAITING, LOADING, WAITING],
            Some(stuck) => [if stuck == rank { LOADING } else { WAITING }; 3],
        };
        let claim = json!({ "rank": rank, "local_rank": rank - first, "world": job.nodes.len() * RANKS_ON_A_NODE });
        json!({ "process": {
            "pid": 4000 + rank, "parent": 3999, "name": "python", "step": "0", "claim": claim,
            "cpu": 0, "io": 0, "states": "SSS", "stacks": stacks, "holds_gil": false,
        } })
    };
    let lines = [json!({ "sent": 0 })]
        .into_iter()
        .chain(frames)
        .chain(STACKS.map(|it| json!({ "stack": it })));
    lines
        .chain((first..first + RANKS_ON_A_NODE).map(process))
        .map(|line| format!("{line}\n"))
        .collect()
}
