#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| headwarden_fuzz::slurm_conf(input));
