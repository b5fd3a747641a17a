//! A report that there was no error is none.

use crate::ranking::check;
use crate::story::death;

#[test]
fn a_count_of_zero_or_a_search_for_a_fault_is_no_fault() {
    for line in [
        "health check: uncorrectable ECC errors: 0",
        "uncorrectable ECC error count = 0, temperature 41 C",
        "uncorrectable ECC errors (volatile): 0",
        "uncorrectable ECC errors on GPU 3: none",
        "gpu=3 ecc_uncorrectable=0 temp=41",
        "{'ecc_uncorrectable': 0, 'temp': 41}",
        "GPU 0: 0 uncorrectable ECC errors",
        "found 0 uncorrectable NVLink errors",
        "No uncorrectable ECC errors were found",
        "Checking for uncorrectable ECC errors...",
        "Row remapping failure: false",
        "GPU requires reset : No",
        "Segmentation faults: 0",
        "[ OK ] No Xid 79 (GPU has fallen off the bus) in dmesg",
        "[PASS] Stale file handle check on /fsx",
        "GPU has fallen off the bus ... OK",
        "Checking dmesg for \"GPU has fallen off the bus\"",
        "  \"name\": \"GPU has fallen off the bus\",",
        "# HELP edac_uncorrectable_errors_total Total uncorrectable memory errors.",
        "gpu_xid_total{xid=\"79\",text=\"GPU has fallen off the bus\"} 0",
        "RESTART_ON=ncclSystemError|uncorrectable ECC error",
        "# this died of CUDA out of memory last week",
        "generated: Segmentation fault means a bad pointer",
    ] {
        check(&[(&[line, "\n"], None)]);
    }
}

#[test]
fn any_other_count_is_one_and_a_zero_may_be_the_number_of_a_gpu() {
    for line in [
        "health check: uncorrectable ECC errors: 2",
        "uncorrectable ECC errors: 10",
        "gpu=0 ecc_uncorrectable=1",
        "GPU 0 uncorrectable ECC errors: 3",
        "GPU 0: uncorrectable ECC error encountered",
        "GPU 1: 20 uncorrectable ECC errors",
        "GPU requires reset : Yes",
        "[FAIL] Xid 79 (GPU has fallen off the bus) in dmesg",
        "Checking for GPUs: Unable to determine the device handle for GPU0: Unknown Error",
        "gpu_xid_total{xid=\"79\",text=\"GPU has fallen off the bus\"} 1",
        "Unable to determine the device handle for GPU 0000:53:00.0: Unknown Error",
        "Unable to determine the device handle for GPU: 0000:53:00.0",
    ] {
        check(&[(&[line, "\n"], Some("gpu.hardware"))]);
    }
}

#[test]
fn what_a_script_reports_of_the_hardware_does_not_explain_a_plain_mistake() {
    let report = "Known trouble: GPU has fallen off the bus\n";
    let met = "[rank3]: CUDA error: uncorrectable ECC error encountered\n";
    let history = "39    train    OUT_OF_ME+    0:125\n";
    let mistake = death("a.py", "KeyError: 'lr'");
    check(&[
        (&[report, &mistake], Some("job.exception")),
        (&[&mistake, report], Some("job.exception")),
        (&[history, &mistake], Some("job.exception")),
        (&[met, &mistake], Some("gpu.hardware")),
        (&[report, &death("a.py", "AssertionError: 7 != 8")], Some("gpu.hardware")),
    ]);
}
