//! Prints a log for tests/bench-diagnose: `training-log MEGABYTES SEED [errors | mixed]`.
//!
//! It is healthy training output with one out-of-memory error at an offset that the seed picks,
//! and the number of that line goes to standard error. With `errors`, every line is an error.
//! With `mixed`, it also has the bars, warnings and survived tracebacks of real logs.

mod lines;

use std::error::Error;
use std::io::{self, BufWriter, Write};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [megabytes, seed, rest @ ..] = &args[..] else {
        return Err("usage: training-log MEGABYTES SEED [errors]".into());
    };
    let size = megabytes.parse::<u64>()? * 1_000_000;
    let mut training = lines::Training::new(seed.parse()?);
    let mut cause_at = Some(training.below(size)).filter(|_| rest != ["errors"]);
    let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
    let (mut written, mut lines) = (0, 0);
    while written < size {
        let line = if rest == ["errors"] {
            error(training.below(1 << 30))
        } else if rest == ["mixed"] && training.below(4) == 0 {
            noise(training.below(1 << 30))
        } else if cause_at.take_if(|at| *at <= written).is_some() {
            eprintln!("{}", lines + 2);
            "\n[rank77]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB\n"
                .to_owned()
        } else {
            training.line()
        };
        out.write_all(line.as_bytes())?;
        written += line.len() as u64;
        lines += line.matches('\n').count();
    }
    Ok(out.flush()?)
}

/// No two are alike, in rank, host or what a rule captures.
fn error(n: u64) -> String {
    match n % 4 {
        0 => format!(
            "[rank{n}]:[E ProcessGroupNCCL.cpp:607] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={n}, OpType=ALLREDUCE)\n"
        ),
        1 => format!(
            "[rank{n}]: FileNotFoundError: [Errno 2] No such file or directory: '/fsx/data/shard-{n}.tar'\n"
        ),
        2 => format!(
            "node{n}: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {n} MiB. GPU 3 has a total capacity of 79.11 GiB\n"
        ),
        _ => format!("srun: error: node{n}: task {n}: Exited with exit code 1\n"),
    }
}

/// About as often as public Slurm logs have them.
fn noise(n: u64) -> String {
    let frame = |depth| {
        format!(
            "  File \"/env/site-packages/lib/part{depth}.py\", line {n}, in call\n    return next_part(*args)\n"
        )
    };
    match n % 1000 {
        0 => format!(
            "Traceback (most recent call last):\n{}OSError: sample {n} is damaged\n",
            String::from_iter((0..20).map(frame))
        ),
        1..16 => format!(
            "[W socket.cpp:{n}] [c10d] The client socket cannot be initialized to connect to [n1]:29500 (errno: 97 - Address family not supported by protocol).\n"
        ),
        16..24 => format!("NCCL INFO Failed to open libplugin{n}.so: No such file or directory\n"),
        24..200 => format!(
            "/env/site-packages/lib/io.py:{n}: FutureWarning: this argument is deprecated, and will be removed\n  warnings.warn(\n"
        ),
        _ => format!("\r{:3}%|████▌     | {n}/2000000000 [12:04<48:11,  1.78it/s]", n % 100),
    }
}
