//! What must hold of each parser, whatever it is given. Each function panics if it does not.

mod slurm_output;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use headwarden_diagnose::{Inquiry, Rules};
use headwarden_slurm_conf::{self as conf, Config, MAIN, Snapshot, hostlist};

pub use slurm_output::slurm_output;

pub fn hostlist(input: &[u8]) {
    let Ok(names) = hostlist::expand(&String::from_utf8_lossy(input)) else { return };
    assert!(names.len() <= hostlist::MAX_HOSTS && names.iter().all(|name| name.len() <= 255));
    if names.iter().all(|name| hostlist::is_name(name)) {
        let again = hostlist::expand(&hostlist::compress(&names)).expect("what was compressed");
        assert_eq!(BTreeSet::from_iter(again), BTreeSet::from_iter(names));
    }
}

/// A NUL ends slurm.conf, and begins a file that it may include as `a`.
pub fn slurm_conf(input: &[u8]) {
    let mut files = input.splitn(2, |byte| *byte == 0);
    let (main, other) = (files.next().unwrap_or_default(), files.next().unwrap_or_default());
    let snapshot = Snapshot::from_iter([(MAIN, main), ("a", other), ("added.conf", b"")]);
    let config = Config::new(&snapshot);
    assert!(conf::losses(&config, &config).is_empty());
    let both = (&config, &snapshot);
    assert!(conf::untested(both, both, &Default::default()).is_empty());
    assert!(
        config.node_records().values().all(|node| node.cores().saturating_add(node.gpus()) > 0)
    );
    conf::accounting_fault(&config, None);
    assert_eq!(conf::diff(&snapshot, &snapshot), "");
    conf::topology_fault(&config, &snapshot);

    let client = Config::new(&Snapshot::from_iter([(MAIN, conf::client_copy(&config, &snapshot))]));
    assert!(client.nodes().is_empty());
    conf::trial_copy(&config, &snapshot, "head");

    let with = |main| Config::new(&snapshot.with(MAIN, main));
    let mended = with(conf::with_include(main, "added.conf", other));
    assert!(mended.includes_file("added.conf"));
    assert_eq!((mended.nodes(), mended.partitions()), (config.nodes(), config.partitions()));
    with(conf::with_nodes_from(&snapshot, other));
}

pub fn log_scanner(input: &[u8]) {
    static RULES: LazyLock<Rules> = LazyLock::new(Rules::built_in);
    let mut inquiry = Inquiry::new(&RULES);
    let _ = inquiry.read("log", input);
    let diagnosis = inquiry.conclusion();
    let quotes = diagnosis.findings.iter().chain(&diagnosis.harmless).flat_map(|it| &it.evidence);
    if !input.starts_with(b"\x1f\x8b") {
        let lines = input.split(|byte| *byte == b'\n').count() as u64;
        assert!(quotes.filter_map(|quote| quote.line).all(|line| (1..=lines).contains(&line)));
    }
    let text = String::from_utf8_lossy(input);
    RULES.failed_attempt(&text);
    RULES.status_message(&text);
    RULES.health_report(&text);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};

    /// Tries strings of the words in a libFuzzer dictionary, whose only escape is `\xNN`.
    fn check(property: fn(&[u8]), dictionary: &str, cases: u32) {
        let word = |line: &str| {
            let mut parts = line[1..line.len() - 1].split("\\x");
            let first = parts.next().unwrap().as_bytes().to_vec();
            parts.fold(first, |word, part| {
                [&word[..], &[u8::from_str_radix(&part[..2], 16).unwrap()], &part.as_bytes()[2..]]
                    .concat()
            })
        };
        let words = prop::sample::select(Vec::from_iter(dictionary.lines().map(word)));
        let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
        let config = ProptestConfig { cases, rng_seed, failure_persistence, ..Default::default() };
        let outcome = TestRunner::new(config).run(&prop::collection::vec(words, 0..24), |words| {
            property(&words.concat());
            Ok(())
        });
        if let Err(proptest::test_runner::TestError::Fail(why, words)) = &outcome {
            panic!("{why} on \"{}\"", words.concat().escape_ascii());
        }
        outcome.unwrap();
    }

    #[test]
    fn hostlist() {
        check(super::hostlist, include_str!("../words/hostlist"), 5000);
    }

    #[test]
    fn slurm_conf() {
        check(super::slurm_conf, include_str!("../words/slurm_conf"), 3000);
    }

    #[test]
    fn slurm_output() {
        check(super::slurm_output, include_str!("../words/slurm_output"), 2000);
    }

    #[test]
    fn log_scanner() {
        check(super::log_scanner, include_str!("../words/log_scanner"), 300);
    }
}
