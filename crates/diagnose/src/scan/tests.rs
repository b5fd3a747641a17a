//! The fast path against a matcher that has no sieve, no blocks and no threads.

#[path = "../../examples/training-log/lines.rs"]
mod lines;

use std::io;
use std::mem::take;
use std::sync::LazyLock;

use headwarden_model::diagnosis::RuleFile;
use lines::Training;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::judge::ALL_OVER;

static RULES: LazyLock<Rules> = LazyLock::new(Rules::built_in);

/// Every pattern over the whole text.
fn naive(text: &str) -> Tally {
    let mut block = Block { text: text.into(), own: 0..text.len(), ..Block::default() };
    blank_escapes(&mut block.text);
    let patterns = 0..RULES.places.len();
    let patterns =
        patterns.filter(|it| !RULES.at_end.contains(it)).map(|it| (it, ALL_OVER)).collect();
    let mut judge = Judge::new(&RULES);
    judge.judge(&block, 0..text.len(), block.start, patterns);
    judge.tally
}

fn fast(text: &str, threads: usize) -> Tally {
    scan(&RULES, &mut Blocks::new(Box::new(text.as_bytes())), threads).tally
}

fn healthy(seed: u64, bytes: usize) -> String {
    let (mut training, mut text) = (Training::new(seed), String::new());
    while text.len() < bytes {
        text += &training.line();
    }
    text
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn it_sees_what_the_naive_matcher_sees(seed: u64, one_in in 1..200u64, threads in 1..4usize) {
        let examples: Vec<_> = RULES.all.iter().flat_map(|rule| rule.matches.iter().chain(&rule.misses)).collect();
        let (mut training, mut text) = (Training::new(seed), String::new());
        while text.len() < 420_000 {
            text += &training.line();
            if training.below(one_in) == 0 {
                let example = examples[training.below(examples.len() as u64) as usize];
                text += &match training.below(4) {
                    0 => example.replacen(' ', "\r\n", 1),
                    1 => example.replace(' ', "\x1b[0m \x1b[31m"),
                    2 => format!("[rank{}]: {example}", training.below(256)),
                    _ => example.to_uppercase(),
                };
                text.push('\n');
            }
        }
        // Some patterns are tried only at the end.
        text += &healthy(seed, 3 * OVERLAP);
        let (fast, naive) = (fast(&text, threads).0, naive(&text).0);
        prop_assert!(!naive.is_empty());
        prop_assert_eq!(fast.keys().collect::<Vec<_>>(), naive.keys().collect::<Vec<_>>());
        for (rule, seen) in naive {
            prop_assert_eq!(&fast[&rule], &seen, "{}", RULES.all[rule].id);
        }
    }
}

/// The sieve has found the patterns either way. What is compared is how far from its needle each one reads.
#[test]
fn every_example_is_judged_whole_wherever_a_line_break_falls() {
    let (mut near, mut whole) = (Judge::new(&RULES), Judge::new(&RULES));
    let mut block = Block::default();
    for example in RULES.all.iter().flat_map(|rule| &rule.matches) {
        for (at, _) in example.match_indices(' ') {
            let text = format!("{}\n{}\n", &example[..at], &example[at + 1..]);
            Blocks::new(Box::new(text.as_bytes())).next_into(&mut block);
            let hits = RULES.sieve.sift(&block.text, &mut Letters::default());
            near.near_hits(&block, &hits);
            let all_over = hits.iter().map(|hit| (hit.pattern, ALL_OVER)).collect();
            whole.judge(&block, 0..text.len(), block.start, all_over);
            assert_eq!(take(&mut near.tally).0, take(&mut whole.tally).0, "{text}");
        }
    }
}

/// A pattern's space also matches a line end, so one that may start with a space can reach back.
#[test]
fn no_example_is_blamed_on_the_line_before_it() {
    let mut faults = std::collections::BTreeSet::new();
    for (n, rule) in RULES.all.iter().enumerate() {
        for example in &rule.matches {
            let line = |text: &str| fast(text, 1).0.get(&n).map(|seen| seen.first.line);
            for before in ["ready", "[ready]", "it is ready"] {
                if line(&format!("{before}\n{example}")) != line(example).map(|it| it + 1) {
                    faults.insert((&rule.id, before, example));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_example_is_found_under_the_labels_of_a_rank() {
    let mut faults = Vec::new();
    for (n, rule) in RULES.all.iter().enumerate() {
        for example in &rule.matches {
            for label in [" 3: ", "[rank3]:", "0: [default3]:[rank3]: "] {
                let text =
                    String::from_iter(example.lines().map(|it| format!("{label}{it}\n{label}\n")));
                if !fast(&text, 1).0.contains_key(&n) {
                    faults.push((&rule.id, text));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_line_is_counted_once_wherever_a_block_ends_in_it() {
    const ERROR: &str = "cp: error writing 'a': No space left on device";
    let mut block = Block::default();
    Blocks::new(Box::new(io::repeat(b'.'))).next_into(&mut block);
    for filler in [". ", ".\n"] {
        for edge in [block.own.end, block.text.len()] {
            for shift in (0..ERROR.len() + 4).step_by(2) {
                let before = filler.repeat((edge - shift) / 2);
                let text = format!("{before}{ERROR}{}", filler.repeat(9000));
                let seen: Vec<_> = fast(&text, 2)
                    .0
                    .into_values()
                    .map(|seen| (seen.lines, seen.first.line))
                    .collect();
                assert_eq!(
                    seen,
                    [(1, before.matches('\n').count() as u64)],
                    "{filler:?} {edge} {shift}"
                );
            }
        }
    }
}

fn needle_at(text: &[u8], hit: &Hit) -> String {
    let (rule, pattern) = (RULES.places[hit.pattern].rule, RULES.alternative(hit.pattern));
    let letters = text[hit.at..].iter().take(300).filter(|c| c.is_ascii_alphabetic());
    let letters: String = letters.map(|c| char::from(c.to_ascii_lowercase())).collect();
    let mut needles = pattern.needles();
    format!(
        "{}: {}",
        RULES.all[rule].id,
        needles.find(|needle| letters.contains(&needle.replace('_', ""))).unwrap_or_default()
    )
}

/// A needle that ordinary output is full of would send all of it down the slow path.
#[test]
fn healthy_training_output_has_no_needle_in_it() {
    let mut text = healthy(7, 1 << 20).into_bytes();
    blank_escapes(&mut text);
    let hits = RULES.sieve.sift(&text, &mut Letters::default());
    let culprits: std::collections::BTreeSet<_> =
        hits.iter().map(|hit| needle_at(&text, hit)).collect();
    assert!(culprits.is_empty(), "{culprits:#?}");
}

/// Three blocks of `usual`, then `rare` once, and then three more.
fn among_repeats(usual: &str, rare: &str) -> String {
    let many = format!("{usual}\nstep 1\n").repeat(3 * BLOCK_BYTES / (usual.len() + 8));
    format!("{many}{rare}\n{many}")
}

#[test]
fn a_line_that_repeats_in_vain_is_no_longer_judged() {
    let text = among_repeats("optional plugin 7: No such file or directory", "");
    let (mut blocks, mut block) = (Blocks::new(Box::new(text.as_bytes())), Block::default());
    let mut scanner = Scanner::new(&RULES);
    blocks.next_into(&mut block);
    scanner.scan(&block);
    let mut hits = RULES.sieve.sift(&block.text, &mut Letters::default());
    hits.retain(|hit| hit.at > 100 && hit.at < block.own.end);
    assert!(hits.len() > 1000);
    scanner.repeats.thin(&mut hits, &block);
    assert_eq!(hits, []);
}

#[test]
fn a_line_that_differs_from_its_repeats_in_anything_that_a_pattern_reads_is_found() {
    for (pattern, usual, rare) in [
        ("widget ended with [1-9]", "widget ended with 0", "widget ended with 3"),
        ("widget answered E503", "widget answered E200", "widget answered E503"),
        (r"widget waited \d{4} ms", "widget waited 12 ms", "widget waited 1234 ms"),
        ("widget is stuck!", "widget is stuck?", "widget is stuck!"),
        ("(?-i:widget is STUCK)", "widget is stuck", "widget is STUCK"),
        (r"widget is busy\sagain", "widget is busy", "widget is busy\nagain"),
        (r"widget is busy\nagain", "widget is busy", "widget is busy\nagain"),
    ] {
        let text = format!(
            "[[rule]]\nid = 'a'\ncause = 'job.exception'\nsummary = 'a'\nadvice = 'a'\npatterns = ['{pattern}']"
        );
        let rules = Rules::with_site(vec![RuleFile { name: "a.toml".into(), text }]).unwrap();
        let text = among_repeats(usual, rare);
        let tally = scan(&rules, &mut Blocks::new(Box::new(text.as_bytes())), 1).tally;
        assert_eq!(tally.0.get(&0).map(|seen| seen.lines), Some(1), "{pattern}");
    }
}
