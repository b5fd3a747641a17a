//! What torchrun's own lines add: the rank that ended first, and the restarts that it does not announce.

use headwarden_diagnose::Inquiry;

use crate::RULES;
use crate::ranking::CHILD_FAILED;
use crate::story::{death, headline, steps};

const LOST: &str =
    "[rank0]: RuntimeError: [gloo/pair.cc:5] Connection closed by peer [10.0.0.2]:9\n";
const PEER_GONE: &str = "a collective failed, usually because another rank had died";

fn entry(number: u32, rank: u32, code: i32) -> String {
    format!(
        "[{number}]:\n  time      : 2026-01-02_03:04:05\n  host      : n{rank}\n  \
         rank      : {rank} (local_rank: 0)\n  exitcode  : {code} (pid: 4{rank})\n"
    )
}

fn summary(rank: u32, code: i32) -> String {
    format!("{CHILD_FAILED}Root Cause (first observed failure):\n{}", entry(0, rank, code))
}

fn failed(pid: u32) -> String {
    format!(
        "E0102 03:04:05.678000 {pid} torch/distributed/api.py:869] failed (exitcode: 1) local_rank: 1 (pid: 41) of binary: python\n"
    )
}

#[test]
fn the_rank_that_ended_first_is_named_if_only_one_did_not_just_miss_a_peer() {
    let closed = "W0102 03:04:05.678000 7 api.py:897] Sending process 43 closing signal SIGTERM\n";
    for (summaries, end) in [
        (summary(8, -15), "; rank 8 on n8 ended first, with signal 15"),
        (summary(0, 1) + &summary(8, 3), "; rank 8 on n8 ended first, with exit code 3"),
        (summary(0, 1), ""),
        (summary(8, 1) + &steps(9) + LOST, ""),
        (summary(8, 1) + &summary(16, 1), ""),
        (entry(1, 3, -9) + &summary(0, 1), "; rank 3 on n3 ended first, with signal 9"),
        (entry(1, 3, -9) + &summary(8, 2), "; rank 8 on n8 ended first, with exit code 2"),
        (format!("{closed}{}{}", entry(1, 3, -9), summary(0, 1)), ""),
    ] {
        let log = format!("Traceback (most recent call last):\n{LOST}{summaries}");
        let labelled = String::from_iter(log.lines().map(|line| format!("0: {line}\r\n")));
        let expected = format!("{PEER_GONE}{end}");
        assert_eq!([headline(&log), headline(&labelled)], [&*expected; 2]);
    }
}

#[test]
fn a_rank_that_exits_with_a_message_is_quoted() {
    let banner = "W0102 03:04:05.678000 7 torch/distributed/run.py:793] ****\n";
    let said = "the vocabulary does not fit, token=hunter2\n";
    for (before, end) in [
        (steps(9) + said, ", after the line: the vocabulary does not fit, token=***"),
        (format!("{banner}{said}"), ", after the line: the vocabulary does not fit, token=***"),
        (format!("{said}{}", steps(9)), ""),
        (banner.to_owned(), ""),
    ] {
        let log =
            format!("{before}[rank0]: Traceback (most recent call last):\n{LOST}{}", summary(1, 1));
        assert_eq!(
            headline(&log),
            format!("{PEER_GONE}; rank 1 on n1 ended first, with exit code 1{end}")
        );
    }
}

#[test]
fn a_torchrun_that_reports_a_second_failure_has_restarted_and_another_nodes_has_not() {
    let (first, second) = (death("a.py", "KeyError: 'x'"), death("a.py", "KeyError: 'y'"));
    let of_task = |task, pid| format!("{task}: {}", failed(pid));
    for (one, other, key) in [
        (failed(7), failed(7), 'y'),
        (failed(7), failed(8), 'x'),
        (of_task(0, 7), of_task(0, 7), 'y'),
        (of_task(0, 7), of_task(1, 7), 'x'),
        (failed(7) + CHILD_FAILED, failed(7), 'x'),
    ] {
        let log = [&*first, &one, &second, &other, CHILD_FAILED].concat();
        assert_eq!(
            headline(&log),
            format!("the program stopped on KeyError: '{key}', at /fsx/model.py:12")
        );
    }
}

#[test]
fn a_failure_that_torchrun_did_not_give_up_on_is_over_once_another_file_shows_the_end() {
    let up_to = |last| String::from_iter((1..=last).map(|n| format!("step {n}/40 loss 2.{n}\n")));
    let restarted = death("a.py", "KeyError: 'x'") + &failed(7);
    for (out, err, has_failed) in [
        (up_to(40), restarted.clone(), false),
        (steps(9) + "Training complete\n", restarted.clone(), false),
        (up_to(30), restarted.clone(), true),
        (up_to(40), restarted.clone() + CHILD_FAILED, true),
        (up_to(40), restarted.clone() + &death("a.py", "KeyError: 'y'"), true),
    ] {
        let mut inquiry = Inquiry::new(&RULES);
        inquiry.read_text("7.out", &out);
        inquiry.read_text("7.err", &err);
        assert_eq!(!inquiry.conclusion().findings.is_empty(), has_failed, "{out}{err}");
    }
}

#[test]
fn the_advice_is_about_the_rank_that_ended_first_and_not_about_nccl() {
    for (code, advice) in [(3, "rank 8, which exited by itself"), (-11, "dmesg on n8")] {
        let clue = RULES.diagnose(&format!("{LOST}{}", summary(8, code))).findings.remove(0);
        assert!(clue.advice.specific.reveal().contains(advice), "{clue:?}");
        assert_eq!(clue.read_next.unwrap().specific.reveal(), "the last lines of rank 8");
    }
}
