//! What a Python traceback says, and whether the program died of it.

use headwarden_diagnose::Inquiry;

use crate::RULES;
use crate::ranking::{CHILD_FAILED, TIME_LIMIT, check};
use crate::story::{ON_CPU, death, headline, steps};

#[test]
fn the_end_of_a_chain_is_quoted_however_long_the_chain_and_whatever_it_repeats() {
    let link = |error: &str| {
        death("a.py", error).replace("<module>", "get")
            + "\nThe above exception was the direct cause of the following exception:\n\n"
    };
    for links in [link("KeyError: 0"), (0..6).map(|n| link(&format!("KeyError: {n}"))).collect()] {
        let log = [ON_CPU, &links, &death("a.py", "KeyError: 0")].concat();
        let clue = RULES.diagnose(&log).findings.remove(0);
        assert_eq!(
            (&*clue.rule, clue.evidence[0].line),
            ("uncaught-exception", Some(log.lines().count() as u64))
        );
        assert!(clue.evidence.len() <= 4);
    }
}

#[test]
fn an_exception_of_any_name_is_found_whatever_the_lengths_of_its_tracebacks_lines() {
    for exception in ["AssertionError", "StopIteration", "queue.Empty", "BadShard: no header"] {
        let lines = |width| [(width, 0, ""), (width, width, ""), (width, 0, ","), (width, 0, ":")];
        for (width, carets, end) in (1..100).flat_map(lines) {
            let log = format!(
                "Traceback (most recent call last):\n  File \"/fsx/a.py\", line 4, in <module>\n    \
                 check({} and y){end}\n    {}\n{exception}\n",
                "x".repeat(width),
                "^".repeat(carets)
            );
            assert_eq!(
                headline(&log),
                format!("the program stopped on {exception}, at /fsx/a.py:4")
            );
        }
    }
}

#[test]
fn a_message_that_ends_with_a_colon_has_its_next_line() {
    let log = death("a.py", "RuntimeError: The weights do not fit:\n\tfc.bias has 3 rows");
    assert!(headline(&log).contains("do not fit: fc.bias has 3 rows, at"));
    let log = "thread 'main' panicked at src/main.rs:4:5:\nthe index is 9\n";
    assert!(headline(log).ends_with("src/main.rs:4:5: the index is 9"));
}

#[test]
fn a_caught_failure_stands_though_the_script_then_says_that_it_completed() {
    let log = "Training failed: the loader is empty\nTraining completed!\n";
    check(&[(&[log], Some("job.exception"))]);
}

#[test]
fn output_that_python_had_held_back_is_no_work_after_its_death() {
    let runpy = "last):\n  File \"<frozen runpy>\", line 198, in _run_module_as_main";
    let died = death("a.py", "ValueError: bad batch").replace("last):", runpy);
    check(&[
        (&[&died, &steps(300)], Some("job.exception")),
        (&[&died, &steps(3000)], None),
        (&[&died, &steps(30), "Training complete\n"], None),
    ]);
}

#[test]
fn a_traceback_is_survived_if_the_program_says_that_it_skips_the_error() {
    let (skips, raised) = ("Could not plot, skipping\n", death("a.py", "ValueError: no axis"));
    check(&[
        (&[skips, &raised, "Done.\n"], None),
        (&[skips, &raised, TIME_LIMIT], Some("job.time-limit")),
        (&[skips, &raised, CHILD_FAILED], Some("job.exception")),
        (&[skips, &raised, &death("a.py", "KeyError: 'x'")], Some("job.exception")),
        (&[skips, &raised], Some("job.exception")),
        (&[skips, skips, &raised, "Done.\n"], Some("job.exception")),
        (&["Skipping the warm-up\n", &raised], Some("job.exception")),
    ]);
    let survived =
        RULES.diagnose(&[skips, &raised, "Done.\n"].concat()).harmless.remove(0).summary.specific;
    assert!(survived.reveal().starts_with("the program raised ValueError"));
}

#[test]
fn a_traceback_that_a_library_only_prints_as_it_loads_ends_nothing() {
    let numpy = "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.2.0\n"
        .to_owned()
        + &death("a.py", "AttributeError: _ARRAY_API not found").replace("last):\n", "last):");
    let bitsandbytes = "Could not load bitsandbytes native library: no version\n".to_owned()
        + &death("cextension.py", "ValueError: no version")
        + "\nCUDA Setup failed despite CUDA being available. Please run it by hand.\n";
    for printed in [&numpy, &bitsandbytes] {
        check(&[
            (&[printed], Some("job.environment")),
            (&[printed, "Device set to use cuda:0\n"], None),
            (&[printed, TIME_LIMIT], Some("job.time-limit")),
            (&[printed, &death("a.py", "KeyError: 'x'")], Some("job.exception")),
            (
                &[printed, &death("a.py", "RuntimeError: Numpy is not available")],
                Some("job.environment"),
            ),
        ]);
    }
}

/// As a program prints it that has caught it in `file`.
fn caught(file: &str, exception: &str) -> String {
    death(file, exception).replace("<module>", "handle")
}

#[test]
fn an_exception_long_before_the_fatal_one_is_not_the_headline_however_many_there_are() {
    let (chatter, died) = ("it goes on\n".repeat(250), death("a.py", "KeyError: 'last'"));
    for count in [1, 4, 9] {
        let earlier = (0..count).map(|n| caught("a.py", &format!("ValueError: sample {n}")));
        let log = [&*String::from_iter(earlier), &chatter, &died].concat();
        assert!(headline(&log).contains("KeyError: 'last'"), "{count}");
    }
    let of_a_thread = caught("/usr/lib/python3.12/threading.py", "ValueError: the reason");
    assert!(headline(&[&*of_a_thread, &chatter, &died].concat()).contains("'last'"));
    assert!(headline(&(of_a_thread + &died)).contains("the reason"));
}

#[test]
fn a_server_survives_the_exceptions_of_its_requests() {
    for server in ["uvicorn/protocols/http/h11_impl.py", "tornado/web.py", "flask/app.py"] {
        let server = format!("/env/site-packages/{server}");
        let broken =
            caught(&server, "RuntimeError: CUDA error: uncorrectable ECC error encountered");
        check(&[(&[&broken], Some("gpu.hardware"))]);
        for error in ["KeyError: 'id'", "FileNotFoundError: no such model"] {
            let (request, died) = (caught(&server, error), death("a.py", "KeyError: 'last'"));
            check(&[
                (&[&request], None),
                (&[&request, TIME_LIMIT], Some("job.time-limit")),
                (&[&request.repeat(6), &died], Some("job.exception")),
            ]);
            assert!(headline(&(request.repeat(6) + &died)).contains("'last'"));
        }
    }
}

#[test]
fn a_traceback_that_cuts_a_line_comes_before_the_rest_of_the_buffer() {
    let (died, rest) = (death("a.py", "ValueError: bad batch"), "added a layer\n".repeat(2000));
    check(&[
        (&["added a la", &died, &rest], Some("job.exception")),
        (&["added a layer\n", &died, &rest], None),
        (&["added a la", &died, &rest.repeat(4)], None),
    ]);
}

#[test]
fn the_summary_of_a_tracker_is_no_work_after_a_death() {
    let summary = "wandb:   train/loss 0.71\n".repeat(40);
    for raised in [death("a.py", "ValueError: bad"), caught("a.py", "ValueError: bad")] {
        check(&[(&[&steps(9), &raised, &summary], Some("job.exception"))]);
    }
}

#[test]
fn a_missing_file_that_was_handled_yields_to_a_known_cause_and_not_to_a_bare_exception() {
    let handled = caught("a.py", "FileNotFoundError: [Errno 2] No such file or directory: 'a.bin'")
        + "\nDuring handling of the above exception, another exception occurred:\n\n";
    let offline = death("a.py", "URLError: <urlopen error [Errno 101] Network is unreachable>");
    check(&[
        (&[&handled, &offline], Some("job.environment")),
        (&[&handled, &death("a.py", "ValueError: no model")], Some("job.missing-path")),
    ]);
}

#[test]
fn a_headline_that_names_no_file_or_package_has_the_exceptions_message() {
    for (exception, expected) in [
        ("FileNotFoundError: no shard 3", "a file cannot be found: no shard 3"),
        ("ImportError: it needs b>=2.", "the installed packages do not go together: it needs b>=2"),
        ("ModuleNotFoundError: No module named 'b'", "Python cannot find b"),
    ] {
        let log = death("a.py", exception);
        assert_eq!(headline(&log), format!("{expected}, at /fsx/model.py:12"));
        assert!(!RULES.diagnose(&log).findings[0].summary.general.contains(':'));
    }
}

#[test]
fn a_failed_validation_has_its_field_and_its_fault() {
    for (lines, end) in [
        ("lr\n  Field required\n    See the manual", "for Config lr Field required, at"),
        (
            "  Value error, it is too long\n    See the manual",
            "for Config Value error, it is too long, at",
        ),
    ] {
        let error =
            format!("pydantic_core.ValidationError: 1 validation error for Config\n{lines}");
        let headline = headline(&death("a.py", &error));
        assert!(headline.contains(end), "{headline}");
    }
}

#[test]
fn a_traceback_reads_the_same_under_the_labels_of_its_rank() {
    let log = death("a.py", "sqlite3.OperationalError: it is locked:\n\nby another rank");
    for label in [" 3: ", "[rank3]:", "0: [default3]:[rank3]: "] {
        let log = String::from_iter(log.lines().map(|line| format!("{label}{line}\n")));
        let message = "sqlite3.OperationalError: it is locked: by another rank";
        assert_eq!(
            headline(&log),
            format!("the program stopped on {message}, at /fsx/model.py:12")
        );
    }
}

/// Each line from every rank in turn.
fn from_ranks(count: u32, log: &str) -> String {
    log.lines().flat_map(|line| (0..count).map(move |rank| format!("{rank}: {line}\n"))).collect()
}

#[test]
fn many_ranks_that_print_at_once_are_read_as_one_is() {
    let ignored = "Exception ignored in: <function Loader.__del__ at 0x7f00>\n".to_owned()
        + &caught("a.py", "AssertionError: can only test a child process");
    let died = death("a.py", "RuntimeError: The weights do not fit:\n\tfc.bias has 3 rows")
        + &"\tanother has 4 rows\n".repeat(30);
    for count in [1, 8, 64] {
        check(&[(&[&from_ranks(count, &ignored)], None)]);
        let headline = headline(&from_ranks(count, &died));
        assert_eq!(headline.matches("do not fit").count(), 1, "{headline}");
        assert!(headline.ends_with("at /fsx/model.py:12"), "{headline}");
    }
}

const SIGKILLED: &str =
    "E0102 03:04:05.6 41 api.py:9] failed (exitcode: -9) local_rank: 1 (pid: 42)\n";

#[test]
fn a_rank_that_was_killed_outranks_the_peers_that_miss_it_and_what_was_caught_before() {
    let peer = death("a.py", "RuntimeError: [gloo/pair.cc:5] Read error: Connection reset by peer");
    let loader = "RuntimeError: DataLoader worker (pid 42) is killed by signal: Killed.\n";
    let earlier = caught("a.py", "ValueError: bad sample") + &steps(9);
    let swept_up = "  exitcode  : -9 (pid: 43)\n";
    check(&[
        (&[&peer, SIGKILLED, CHILD_FAILED], Some("job.oom")),
        (&[loader, &peer, CHILD_FAILED], Some("job.oom")),
        (&[&earlier, &peer, SIGKILLED, CHILD_FAILED], Some("job.oom")),
        (&[&peer, CHILD_FAILED, swept_up], Some("net.collective")),
        (&[TIME_LIMIT, SIGKILLED], Some("job.time-limit")),
    ]);
}

#[test]
fn an_exception_that_the_users_code_caught_is_not_the_headline_however_near() {
    let log = caught("a.py", "ValueError: bad sample") + &death("a.py", "KeyError: 'last'");
    assert!(headline(&log).contains("'last'"));
}

#[test]
fn a_caught_exception_in_the_error_file_is_survived_if_the_other_shows_the_end_of_training() {
    let cause = |out: &str, err: &str| {
        let mut inquiry = Inquiry::new(&RULES);
        inquiry.read_text("a.out", out);
        inquiry.read_text("a.err", err);
        inquiry.conclusion().cause().map(<&str>::from)
    };
    let (finished, error) = (steps(9) + "Training complete\n", caught("a.py", "ValueError: bad"));
    assert_eq!(cause(&finished, &error), None);
    assert_eq!(cause(&steps(9), &format!("03:04:05,6 WARNING train: no apex\n{error}")), None);
    for (out, err) in [
        (&steps(9), error.clone()),
        (&finished, error.clone() + CHILD_FAILED),
        (&finished, death("a.py", "ValueError: bad")),
        (&finished, format!("Error executing job with overrides: []\n{error}")),
    ] {
        assert_eq!(cause(out, &err), Some("job.exception"), "{err}");
    }
}

#[test]
fn a_thread_that_dies_after_the_training_has_not_ended_it() {
    let thread = caught("/usr/lib/python3.12/threading.py", "ValueError: it is closed");
    check(&[
        (&[&steps(9), "Training complete\n", &thread], None),
        (&[&steps(9), &thread], Some("job.exception")),
    ]);
}

#[test]
fn steps_that_were_held_back_do_not_hide_a_collectives_timeout() {
    let timeout = "[rank0]: Rank 1 failed to pass monitoredBarrier in 3000 ms\n";
    check(&[(&[timeout, &steps(19), CHILD_FAILED], Some("net.collective"))]);
}

#[test]
fn the_place_of_a_file_that_a_data_loader_misses_is_in_the_worker() {
    let log = death("a.py", "FileNotFoundError: Caught FileNotFoundError in DataLoader worker 0.")
        + "Original Traceback (most recent call last):\n  File \"/env/site-packages/worker.py\", line 9, in run\n"
        + "    get()\n  File \"/fsx/data.py\", line 14, in get\n    open(path)\n"
        + "FileNotFoundError: [Errno 2] No such file or directory: 'a.jpg'\n";
    assert_eq!(headline(&log), "a.jpg cannot be found, at /fsx/data.py:14");
}

#[test]
fn a_slip_in_a_handler_does_not_hide_the_exception_that_it_was_handling() {
    let chain = |first, last| {
        let handling = "\nDuring handling of the above exception, another exception occurred:\n\n";
        headline(&[&*death("a.py", first), handling, &death("a.py", last)].concat())
    };
    assert_eq!(
        chain("ValueError: too long", "NameError: no writer"),
        "the program stopped on NameError: no writer, at /fsx/model.py:12, \
         while it handled ValueError: too long, at /fsx/model.py:12"
    );
    assert_eq!(
        chain("KeyError: 'lr'", "ValueError: no rate"),
        "the program stopped on ValueError: no rate, at /fsx/model.py:12"
    );
}

#[test]
fn an_error_that_the_program_caught_yields_to_a_later_death_that_does_not_follow_from_it() {
    let caught = "Traceback (most recent call last):\n  File \"a.py\", line 4, in step\n    go()\n\
                  RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n";
    check(&[
        (&[caught, &death("a.py", "IndexError: list index out of range")], Some("job.exception")),
        (&[caught, &death("a.py", "UnboundLocalError: 'loss' has no value")], Some("gpu.oom")),
    ]);
}

#[test]
fn a_traceback_that_is_said_to_be_skipped_is_survived_however_deep_and_however_often() {
    let frames = "  File \"/usr/lib/python3.13/json/decoder.py\", line 345, in decode\n    go()\n";
    let shallow = death("a.py", "ValueError: no rows");
    let deep = shallow.replace("    go()\n", &format!("    go()\n{}", frames.repeat(40)));
    let elsewhere = death("b.py", "KeyError: 'x'").replace("line 12", "line 13");
    let (skip, end) = ("ERROR:root:skipping bad shard 2\n", "wrote 4 shards\n");
    let fallback = "Falling back to the local cache\n";
    for bug in [&shallow, &deep] {
        check(&[
            (&[skip, bug, end, skip, bug, end], None),
            (&[bug, fallback, end], None),
            (&[skip, bug, end, bug, end], Some("job.exception")),
            (&[&elsewhere, skip, bug, end], Some("job.exception")),
            (&[bug, "Done.\n"], Some("job.exception")),
        ]);
    }
}

#[test]
fn a_module_that_python_itself_could_not_run_outranks_what_then_misses_it() {
    let server = "/usr/bin/python3: Error while finding module specification for 'serve.api' (ModuleNotFoundError: No module named 'serve')\n";
    let client = death("a.py", "ValueError: the reply is empty");
    assert_eq!(headline(&format!("{server}{client}")), "Python cannot find serve");
}

#[test]
fn a_line_of_nccls_does_not_take_the_place_of_the_traceback_before_it() {
    let warning = "n2:4:5 [0] NCCL WARN NET/OFI Request 0x7f completed with error. RC: 103. Error: 15 (Unreachable remote)\n";
    let findings = RULES.diagnose(&(death("a.py", "KeyError: 'x'") + warning)).findings;
    let placed = findings.iter().map(|it| it.summary.specific.reveal().contains("model.py"));
    assert_eq!(Vec::from_iter(placed), [true, false]);
}
