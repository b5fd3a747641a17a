//! Whole logs in, diagnoses out.

mod denials;
mod flight;
mod forms;
mod ranking;
mod story;
mod torchrun;
mod tracebacks;

use std::sync::LazyLock;

use headwarden_diagnose::Rules;

static RULES: LazyLock<Rules> = LazyLock::new(Rules::built_in);

/// Lines that say nothing.
fn steps(count: usize) -> String {
    (0..count).map(|step| format!("tick {step}\n")).collect()
}

const NO_LIBCUDA: &str = "\
INFO:    Could not find any nv binaries on this host!
2026-01-02 03:04:05.678901: W tensorflow/stream_executor/platform/default/dso_loader.cc:59] Could not load dynamic library 'libcuda.so.1'; dlerror: libcuda.so.1: cannot open shared object file: No such file or directory
Epoch 1/90
slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-03T03:04:05 DUE TO TIME LIMIT ***
";
const RAY: &str = "\
  File \"/env/lib/python3.9/site-packages/ray/tune/cloud.py\", line 86, in __init__
OSError: When resolving region for bucket 'placeholder': AWS Error [code 99]: curlCode: 28, Timeout was reached
";
const TENSORFLOW: &str = "\
INFO:tensorflow:Saving checkpoints for 500 into s3://example-runs/7/model.ckpt.
tensorflow.python.framework.errors_impl.UnknownError: : Unable to connect to endpoint
";
const YARN: &str = "\
[2026-01-02 03:04:05.678]Container exited with a non-zero exit code 1. Error file: prelaunch.err.
./run-WORKER.sh: line 8: /opt/hadoop-3.3.6/bin/hadoop: No such file or directory
./run-WORKER.sh: line 15: cd: /workspace/examples/resnet: No such file or directory
";
const OOM: &str =
    "[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB\n";
