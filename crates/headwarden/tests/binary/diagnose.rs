//! `headwarden diagnose`, as a person or a script runs it.

use std::fs::{self, File};
use std::path::Path;

use headwarden_sim::story::failed_training;
use serde_json::{Value, json};

use crate::rig::{headwarden, items, text, words};

/// The exit status, standard output and standard error, with the file `stdin` piped in if there is one.
async fn diagnose(dir: &Path, args: &[&str]) -> (i32, String, String) {
    let mut command = headwarden(dir, "http://127.0.0.1:9");
    if let Ok(stdin) = File::open(dir.join("stdin")) {
        command.stdin(stdin);
    }
    let output =
        command.current_dir(dir).arg("diagnose").args(args).output().await.expect("the binary");
    (output.status.code().unwrap_or(-1), text(&output.stdout), text(&output.stderr))
}

fn files(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().expect("a directory");
    for (name, bytes) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(path, bytes))
            .expect(name);
    }
    dir
}

const BINARY: &[u8] = b"\x80\x02\x03\x04\x05\0\0\x01";

#[tokio::test]
async fn the_answer_is_the_cause_with_its_place_and_the_exit_status_says_whether_there_is_one() {
    let dir = files(&[("stdin", failed_training().as_bytes()), ("fine", b"error_rate=0.1\n")]);
    for args in [&["--json"][..], &["--json", "-"]] {
        let (status, stdout, _) = diagnose(dir.path(), args).await;
        let answer: Value = serde_json::from_str(&stdout).unwrap();
        let found: Vec<_> = items(&answer["findings"])
            .map(|finding| words(finding, ["cause", "role", "count"]))
            .collect();
        assert_eq!(found, ["gpu.oom root 1", "net.collective consequence 7"]);
        assert_eq!(
            (status, words(&answer["findings"][0]["evidence"][0], ["file", "line"])),
            (1, "- 9".into())
        );
    }
    let (_, stdout, _) = diagnose(dir.path(), &[]).await;
    assert!(
        stdout.starts_with("CAUSE a GPU ran out of memory\n  gpu.oom, rule gpu-memory; rank 5\n"),
        "{stdout}"
    );

    let (status, stdout, _) = diagnose(dir.path(), &["--json", "fine"]).await;
    let answer: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!((status, &answer["cause"], &answer["findings"]), (0, &Value::Null, &json!([])));
}

#[tokio::test]
async fn a_directory_is_one_failure_and_what_is_no_log_in_it_is_passed_over() {
    let timeout = b"Watchdog caught collective operation timeout\n";
    let ecc = b"ok\nCUDA error: uncorrectable ECC error encountered \x1b]0;title\x07\xc2\x9b\n";
    let dir = files(&[
        ("run/0/err", timeout),
        ("run/1/err", ecc),
        ("run/2/err", timeout),
        ("run/model.pt", BINARY),
    ]);
    rustix::fs::mkfifoat(rustix::fs::CWD, dir.path().join("run/pipe"), rustix::fs::Mode::RWXU)
        .unwrap();
    std::os::unix::fs::symlink(".", dir.path().join("run/loop")).unwrap();

    let (status, stdout, _) = diagnose(dir.path(), &["run", "run/0/err"]).await;
    assert_eq!(status, 1);
    for expected in
        ["gpu.hardware", "run/1/err:2\n", "2 lines, run/0/err:1", "run/model.pt: it is binary data"]
    {
        assert!(stdout.contains(expected), "{expected}: {stdout}");
    }
    assert!(!stdout.contains(['\x1b', '\x07', '\u{9b}']));
    let (_, stdout, _) = diagnose(dir.path(), &["run/0"]).await;
    assert!(stdout.starts_with("ONLY A SYMPTOM") && stdout.contains("Read next: "), "{stdout}");
}

#[tokio::test]
async fn what_cannot_be_read_is_never_called_healthy() {
    let dir = files(&[
        ("stdin", BINARY),
        ("model.pt", BINARY),
        ("cut.gz", b"\x1f\x8b\x08"),
        ("fine", b"ok"),
        ("empty/.hidden", b""),
    ]);
    for (args, expected) in [
        (&["-"][..], "standard input cannot be read: it is binary data"),
        (&["model.pt"], "model.pt cannot be read: it is binary data"),
        (&["fine", "typo"], "cannot read typo: No such file"),
        (&["fine", "cut.gz"], "Not read\n  cut.gz: "),
        (&["empty"], "no files"),
        (&["fine", "--rules", "typo"], "typo is not a directory of rules"),
    ] {
        let (status, stdout, stderr) = diagnose(dir.path(), args).await;
        assert!(
            status == 2 && (stdout + &stderr).contains(expected),
            "{args:?}: {status} {stderr}"
        );
    }
}

#[tokio::test]
async fn a_sites_rules_work_however_they_were_saved_and_a_broken_one_is_named() {
    let rule = "\u{feff}disable = ['disk-full']\r\n[[rule]]\r\nid = 'seat'\r\ncause = 'job.environment'\r\n\
        patterns = ['no seat for (?<tool>\\w+)']\r\nsummary = 'no licence for {tool}'\r\nadvice = 'Wait.'\r\n";
    let utf16: Vec<_> = rule.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let dir = files(&[
        ("log", b"No space left on device\nno seat for solver\n"),
        ("good/site.toml", &utf16),
        ("good/site.toml.bak", b"]"),
        ("bad/site.toml", b"\n[[rules]]"),
    ]);
    let (status, stdout, _) = diagnose(dir.path(), &["log", "--rules", "good"]).await;
    assert!(
        status == 1
            && stdout.starts_with("CAUSE no licence for solver")
            && !stdout.contains("disk"),
        "{stdout}"
    );
    let (status, _, stderr) = diagnose(dir.path(), &["log", "--rules", "bad"]).await;
    assert!(
        status == 2 && stderr.contains("bad/site.toml") && stderr.contains("line 2"),
        "{stderr}"
    );
}
