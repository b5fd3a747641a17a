//! A log gives the same answer however it was saved, copied or sent.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use headwarden_diagnose::{Inquiry, ReadError};
use headwarden_model::Cause;
use headwarden_model::diagnosis::Diagnosis;
use serde_json::json;

use crate::{NO_LIBCUDA, OOM, RAY, RULES, TENSORFLOW, YARN, steps};

fn read(stream: impl Read + Send) -> (Result<(), ReadError>, Diagnosis) {
    let mut inquiry = Inquiry::new(&RULES).on_threads(2);
    (inquiry.read("log", stream), inquiry.conclusion())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory")
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> Vec<u8> {
    text.lines().flat_map(|line| (change(line) + "\n").into_bytes()).collect()
}

fn wrapped(text: &str, width: usize, quote: &str) -> Vec<u8> {
    each_line(text, |line| {
        let mut rows: Vec<String> = Vec::new();
        for word in line.split(' ') {
            match rows.last_mut().filter(|row| row.len() + word.len() < width) {
                Some(row) => row.extend([" ", word]),
                None => rows.push(format!("{quote}{word}")),
            }
        }
        rows.join("\r\n")
    })
}

fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let events: Vec<_> = text
        .lines()
        .map(|line| json!({ "timestamp": 1, "message": line, "ingestionTime": 2 }))
        .collect();
    let events = json!({ "events": events, "nextForwardToken": "f/1" });
    let marked = format!("\u{feff}{text}");
    vec![
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("UTF-8 with a BOM", marked.clone().into()),
        ("UTF-16LE", utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes)),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
        ("UTF-16 with no BOM", utf16(text, u16::to_le_bytes)),
        (
            "invalid UTF-8",
            text.split('\n').flat_map(|line| [line.as_bytes(), b" \xff\xc3\n"].concat()).collect(),
        ),
        ("a hole", [vec![0; 10_000], text.into()].concat()),
        ("colour", text.replace(' ', "\x1b[0m \x1b[1;31m").into()),
        ("progress bars", each_line(text, |line| format!(" 10%|█   |\r 20%|██  |\r{line}"))),
        ("ranks", each_line(text, |line| format!("12: [default4]:[rank100]: {line}"))),
        ("syslog", each_line(text, |line| format!("Jan  2 03:04:05 n1 bash[77]: {line}"))),
        (
            "the journal",
            each_line(text, |line| format!("2026-01-02T03:04:05+0000 n1 bash[77]: {line}")),
        ),
        ("curly quotes", text.replace('\'', "’").replace('"', "”").into()),
        ("mail", wrapped(text, 72, "")),
        ("narrow mail", wrapped(text, 60, "")),
        ("quoted mail", wrapped(text, 76, "> ")),
        ("aws logs", format!("{events:#}").into()),
        ("aws logs on one line", events.to_string().into()),
        ("describe-cluster", format!("{:#}", json!({ "FailureMessage": text })).into()),
        ("gzip", gzip(text.as_bytes())),
        (
            "gzip in two members",
            [gzip(&text.as_bytes()[..70]), gzip(&text.as_bytes()[70..])].concat(),
        ),
        ("gzip of UTF-16", gzip(&utf16(&marked, u16::to_le_bytes))),
    ]
}

#[test]
fn every_form_of_a_log_gets_the_same_cause_and_the_same_words() {
    let gist = |diagnosis: Diagnosis| {
        let top = diagnosis.findings.into_iter().next();
        top.map(|clue| (clue.rule, clue.summary.specific, clue.advice.specific))
    };
    let trace = "+ grep -q 'CUDA out of memory' /fsx/runs/7/train.log\n+ echo 'No space left on device' || true\n";
    let optional = "n1:4012:4012 [0] NCCL INFO NET/Plugin : Plugin load (libnccl-net.so) returned 2 : libnccl-net.so: cannot open shared object file: No such file or directory\n";
    for text in [NO_LIBCUDA, RAY, TENSORFLOW, YARN, OOM, trace, optional] {
        let expected = gist(RULES.diagnose(text));
        assert_eq!(expected.is_none(), [trace, optional].contains(&text));
        for (form, bytes) in forms(text) {
            let (outcome, diagnosis) = read(&bytes[..]);
            assert!(outcome.is_ok(), "{form}: {outcome:?}");
            assert_eq!(gist(diagnosis), expected, "{form}: {}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn the_line_that_is_cited_is_the_one_that_an_editor_shows() {
    let text = format!("{} 10%\r 20%\r\\n escaped\r\n{OOM}", steps(40_000));
    for bytes in [
        text.clone().into_bytes(),
        gzip(text.as_bytes()),
        utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
    ] {
        let quote = read(&bytes[..]).1.findings.remove(0).evidence.remove(0);
        assert_eq!((quote.line, quote.text.reveal()), (Some(40_002), OOM.trim()));
    }
}

#[test]
fn an_error_inside_a_line_of_100_megabytes_is_found_and_quoted_briefly() {
    let half = || io::repeat(b'=').take(50_000_000);
    let found = read(half().chain(OOM.trim().as_bytes()).chain(half())).1.findings.remove(0);
    let quote = found.evidence[0].text.reveal();
    assert_eq!((found.cause, found.count, found.evidence[0].line), (Cause::GpuOom, 1, Some(1)));
    assert!(quote.contains("CUDA out of memory") && quote.len() < 450, "{quote}");
}

#[test]
fn what_is_no_log_is_called_what_it_is() {
    let noise: Vec<u8> =
        (0..5000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    for (bytes, expected) in [
        (noise.clone(), "binary data"),
        (gzip(&noise), "binary data"),
        (vec![0; 5000], "binary data"),
        (b"\x7fELF\x02\x01\x01\0\0\0".to_vec(), "binary data"),
        (b"BZh91AY&SY".to_vec(), "bzcat FILE"),
    ] {
        assert!(read(&bytes[..]).0.unwrap_err().to_string().contains(expected), "{expected}");
    }
    assert!(read(io::empty()).0.is_ok());
}

#[test]
fn an_archive_that_was_cut_short_gives_up_what_it_has() {
    let whole = gzip([OOM, &steps(20_000)].concat().as_bytes());
    let (outcome, diagnosis) = read(&whole[..whole.len() / 2]);
    assert!(outcome.is_err());
    assert_eq!(diagnosis.harmless[0].cause, Cause::GpuOom);
}
