//! A report that there was no error is none.

use crate::ranking::check;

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
        "Unable to determine the device handle for GPU 0000:53:00.0: Unknown Error",
        "Unable to determine the device handle for GPU: 0000:53:00.0",
    ] {
        check(&[(&[line, "\n"], Some("gpu.hardware"))]);
    }
}
