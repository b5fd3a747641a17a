//! Dumps of the flight recorder, pickled here as PyTorch pickles them.

use headwarden_diagnose::Inquiry;
use headwarden_model::diagnosis::Diagnosis;

use crate::{OOM, RULES};

fn text(text: &str) -> Vec<u8> {
    [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}

fn dict<const N: usize>(pairs: [(&str, Vec<u8>); N]) -> Vec<u8> {
    [&b"}("[..], &pairs.map(|(key, value)| [text(key), value].concat()).concat(), b"u"].concat()
}

/// A collective: its group, its number there, its operation, and whether it has finished.
type Entry = (&'static str, u8, &'static str, bool);

/// The group `all` has ranks 0 to 3, and `pair` ranks 2 and 3.
fn dump(entries: &[Entry]) -> Vec<u8> {
    let entry = |&(group, number, operation, is_done): &Entry| {
        dict([
            ("process_group", [text(group), text("default"), vec![0x86]].concat()),
            ("collective_seq_id", vec![b'K', number]),
            ("profiling_name", text(operation)),
            ("state", text(if is_done { "completed" } else { "scheduled" })),
            ("is_p2p", vec![0x89]),
        ])
    };
    let entries = [&b"]("[..], &Vec::from_iter(entries.iter().flat_map(entry)), b"e"].concat();
    let groups = [("all", "[0, 1, 2, 3]"), ("pair", "[2, 3]")]
        .map(|(name, ranks)| (name, dict([("ranks", text(ranks))])));
    [&[0x80, 2][..], &dict([("entries", entries), ("pg_config", dict(groups))]), b"."].concat()
}

fn diagnose(ranks: &[&[Entry]], log: &str) -> Diagnosis {
    let mut inquiry = Inquiry::new(&RULES);
    for (rank, entries) in ranks.iter().enumerate() {
        inquiry.read(&format!("trace_{rank}"), &dump(entries)[..]).expect("a dump");
    }
    inquiry.read_text("out", log);
    inquiry.conclusion()
}

fn culprits(ranks: &[&[Entry]]) -> (String, Vec<u32>) {
    let Diagnosis { mut findings, culprits, .. } = diagnose(ranks, "");
    (findings.remove(0).rule, culprits.iter().map(|it| it.rank).collect())
}

const DONE: Entry = ("all", 7, "nccl:all_reduce", true);
const WAITS: &[Entry] = &[DONE, ("all", 8, "nccl:all_reduce", false)];

#[test]
fn the_rank_that_never_joined_is_named_and_not_one_that_waits_for_it_elsewhere() {
    let absent = |rank| ("rank-did-not-join".to_owned(), vec![rank]);
    assert_eq!(culprits(&[WAITS, &[DONE], WAITS, WAITS]), absent(1));
    assert_eq!(culprits(&[WAITS, &[], WAITS, WAITS]), absent(1));
    assert_eq!(culprits(&[WAITS, WAITS, WAITS]), absent(3));
    assert_eq!(culprits(&[WAITS, &[DONE], WAITS]), absent(1));
    let lagging = [("all", 7, "nccl:all_reduce", false), ("all", 8, "nccl:all_reduce", false)];
    assert_eq!(culprits(&[&lagging, WAITS, WAITS, WAITS]), absent(0));
    let in_the_pair = [DONE, ("pair", 1, "nccl:broadcast", false)];
    assert_eq!(culprits(&[WAITS, WAITS, &in_the_pair, &[DONE]]), absent(3));
}

#[test]
fn a_mismatch_and_a_collective_that_all_have_joined_are_told_apart() {
    let other = [DONE, ("all", 8, "nccl:broadcast", false)];
    assert_eq!(
        culprits(&[WAITS, WAITS, &other, WAITS]),
        ("collectives-differ".to_owned(), vec![2])
    );
    for dumps in [&[WAITS; 4][..], &[WAITS]] {
        assert_eq!(culprits(dumps), ("collective-never-finished".to_owned(), vec![]));
    }
    assert_eq!(diagnose(&[&[DONE], &[DONE]], "").cause(), None);
}

#[test]
fn an_error_in_the_log_outranks_the_dumps() {
    let diagnosis = diagnose(&[WAITS, &[DONE], WAITS, WAITS], OOM);
    assert_eq!((&*diagnosis.findings[0].rule, diagnosis.culprits.len()), ("gpu-memory", 1));
}

#[test]
fn a_dump_that_is_cut_short_or_hostile_is_refused_with_the_reason() {
    let whole = dump(WAITS);
    let refusal = |bytes: &[u8]| {
        Inquiry::new(&RULES).read("trace_0", bytes).expect_err("a refusal").to_string()
    };
    for length in 3..whole.len() {
        assert!(refusal(&whole[..length]).ends_with("it is cut short"), "{length}");
    }
    assert!(refusal(b"\x80\x02cos\nsystem\n(X\x02\0\0\0idtR.").contains("nothing in it was run"));
    assert!(refusal(b"\x80\x02}X\xff\xff\xff\xff").ends_with("it is cut short"));
    assert!(refusal(b"\x80\x02h\x01.").ends_with("it is malformed"));
    assert!(
        refusal(&[&b"\x80\x02]"[..], &vec![0x85; 5 << 20]].concat())
            .ends_with("larger than any dump")
    );
}
