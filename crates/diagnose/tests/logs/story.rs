//! A log is read as a story: its attempts, its steps, and what a finding can add to a line.

use headwarden_diagnose::{Inquiry, Rules};
use headwarden_model::diagnosis::{Blame, RuleFile};

use crate::ranking::{CHILD_FAILED, TIME_LIMIT, check};
use crate::{OOM, RULES};

const NO_VENV: &str = "slurm_script: line 3: /fsx/env/bin/activate: No such file or directory\n";
const PREEMPTED: &str =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-03T03:04:05 DUE TO PREEMPTION ***\n";
pub const ON_CPU: &str = "WARNING: No GPU/TPU found, falling back to CPU.\n";
const NO_FILE: &str = "FileNotFoundError: [Errno 2] No such file or directory: 'best.pt'";

pub fn steps(count: usize) -> String {
    (1..=count).map(|step| format!("step {step} loss 2.{step}\n")).collect()
}

pub fn death(script: &str, exception: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"{script}\", line 90, in <module>\n    main()\n  \
         File \"/fsx/model.py\", line 12, in forward\n    return self.fc(x)\n  \
         File \"/env/lib/python3.12/site-packages/torch/nn/linear.py\", line 125, in forward\n    go()\n{exception}\n"
    )
}

pub fn headline(log: &str) -> String {
    RULES.diagnose(log).findings.remove(0).summary.specific.reveal().to_owned()
}

fn rules_of(log: &str) -> Vec<String> {
    RULES.diagnose(log).findings.into_iter().map(|clue| clue.rule).collect()
}

#[test]
fn the_last_attempt_counts_however_long_the_log_is() {
    let (no_gpu, bug) =
        (death("a.py", "RuntimeError: No CUDA GPUs are available"), death("a.py", "KeyError: 'x'"));
    for work in [steps(60), steps(30_000)] {
        check(&[
            (&[&no_gpu, &work], None),
            (&[ON_CPU, PREEMPTED, &work], None),
            (&[&no_gpu, CHILD_FAILED, &work, &bug], Some("job.exception")),
            (&[&bug, &work, TIME_LIMIT], Some("job.time-limit")),
            (&[&work, &bug, &steps(8)], Some("job.exception")),
            (&[&work, TIME_LIMIT, &steps(8)], Some("job.time-limit")),
        ]);
        let again = [&*bug, &work, &death("a.py", "KeyError: 'y'")].concat();
        assert_eq!(headline(&again), "the program stopped on KeyError: 'y', at /fsx/model.py:12");
    }
}

#[test]
fn what_a_script_or_a_shutdown_gets_wrong_is_no_cause_of_a_job_that_worked() {
    let (bug, teardown) =
        (death("a.py", "KeyError: 'x'"), "NCCL WARN NET/OFI Unable to close the endpoint\n");
    check(&[
        (&[NO_VENV, &steps(2)], None),
        (
            &["prompt: what is an uncorrectable ECC error?\n", &steps(40), &bug],
            Some("job.exception"),
        ),
        (&[NO_VENV], Some("job.missing-path")),
        (&[NO_VENV, &bug], Some("job.exception")),
        (&[ON_CPU, &steps(9), &bug], Some("job.exception")),
        (&[ON_CPU, &steps(9), TIME_LIMIT], Some("gpu.unavailable")),
        (&[&steps(9), "Training complete\n", teardown], None),
        (&[&steps(9), "Training complete\n", teardown, CHILD_FAILED], Some("net.fabric")),
        // The script says so whatever has happened.
        (&[&bug, "Training complete\n"], Some("job.exception")),
    ]);
}

#[test]
fn the_first_failure_outranks_what_the_next_step_trips_over() {
    let bug = death("train.py", "ValueError: no");
    check(&[
        (&[&bug, &death("eval.py", NO_FILE)], Some("job.exception")),
        (&[&bug, "cp: cannot stat 'best.pt': No such file or directory\n"], Some("job.exception")),
        (
            &[
                &bug,
                "\nDuring handling of the above exception, another exception occurred:\n\n",
                &death("b.py", NO_FILE),
            ],
            Some("job.missing-path"),
        ),
    ]);
}

#[test]
fn a_time_limit_says_how_far_the_job_got_by_any_of_its_files() {
    for (progress, expected) in [
        (
            "\r 25%|#| 250/1000 [1:00:00<3:00:00, 14s/it]\r100%|#| 9/9 [00:01<00:00]",
            "at step 250 of 1000, and needed about 3 h 0 min more",
        ),
        (
            "23:59:00 step 10/110 loss 2.0\n00:01:00 step 20/110 loss 1.9\n",
            "at step 20 of 110, and needed about 18 min more",
        ),
        (
            "Epoch 2/4: 50%|#| 5/10 [05:00<05:00]",
            "at step 5 of 10 in epoch 2 of 4, and needed about 25 min more",
        ),
        ("step 77 loss 2.0\n", "at step 77"),
    ] {
        let mut inquiry = Inquiry::new(&RULES);
        inquiry.read_text("err", TIME_LIMIT);
        inquiry.read_text("out", &format!("Saving checkpoint to a\n{progress}"));
        let clue = inquiry.conclusion().findings.remove(0);
        assert_eq!(
            clue.summary.specific.reveal(),
            format!("the job reached its time limit {expected}")
        );
        assert!(clue.advice.specific.reveal().ends_with("checkpoint at line 1 of out."));
    }
}

#[test]
fn a_timeout_tells_the_ranks_that_waited_from_those_that_never_came() {
    let waits = |rank| {
        format!("[rank{rank}]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n")
    };
    let is_told = |rank, enqueued| {
        format!(
            "[rank{rank}]: Received a dump signal due to a collective timeout from rank 1. Last enqueued NCCL work: {enqueued}, last completed NCCL work: 8.\n"
        )
    };
    let log = [waits(1), waits(2), is_told(0, 8), "srun: error: n1: task 0: Killed\n".to_owned()]
        .concat();
    assert_eq!(headline(&log), "ranks 1-2 timed out in a collective, and rank 0 never joined it");
    assert_eq!(rules_of(&log), ["collective-timeout"]);
    assert_eq!(
        headline(&[0, 1, 3].map(waits).concat()),
        "ranks 0-1,3 timed out in a collective, and rank 2 did not"
    );
    assert_eq!(
        headline(&[waits(0), is_told(1, 9)].concat()),
        "ranks 0-1 timed out in a collective"
    );
}

#[test]
fn a_loss_that_stays_nan_gives_its_first_step() {
    let nan = String::from_iter((41..900).map(|step| format!("step {step} loss nan\n")));
    assert_eq!(
        headline(&(steps(40) + &nan)),
        "the loss stopped being a number at step 41, and stayed so"
    );
    assert!(headline(&(steps(40) + &nan + TIME_LIMIT)).ends_with("at step 899"));
    check(&[(&["step 1 loss nan\n", &steps(40)], None)]);
}

#[test]
fn an_unknown_error_is_quoted_if_the_log_ends_with_it() {
    let error = "ERROR: the recipe has no model\n";
    assert!(headline(&[error, CHILD_FAILED].concat()).ends_with(error.trim()));
    assert_eq!(RULES.diagnose("slurmd: fatal: something new").blame(), Blame::Unknown);
    check(&[(&[error, &steps(2)], None), (&["slurmd: fatal: something new"], Some("unknown"))]);
    let script = RULES
        .diagnose("groupadd: cannot lock /etc/group\n[SageMaker] The lifecycle scripts failed.");
    assert!(
        !script.is_symptom()
            && script.findings[0].evidence[0].text.reveal().starts_with("groupadd")
    );
}

#[test]
fn a_failure_is_the_users_the_clusters_or_unknown() {
    for (line, blame) in [
        (NO_FILE, Blame::User),
        ("OSError: [Errno 122] Disk quota exceeded", Blame::User),
        ("OSError: [Errno 28] No space left on device", Blame::Cluster),
        (PREEMPTED, Blame::Cluster),
        (CHILD_FAILED, Blame::Unknown),
    ] {
        assert_eq!(RULES.diagnose(line).blame(), blame, "{line}");
    }
}

#[test]
fn a_site_adds_its_own_format_of_progress() {
    let text = r"progress = ['frame (?<step>\d+) of (?<total>\d+) rendered']".to_owned();
    let rules = Rules::with_site(vec![RuleFile { name: "a.toml".into(), text }]).unwrap();
    let log = format!("{NO_VENV}frame 3 of 9 rendered\n");
    assert!(rules.diagnose(&log).cause().is_none() && RULES.diagnose(&log).cause().is_some());
    let clue = rules.diagnose(&(log + TIME_LIMIT)).findings.remove(0);
    assert!(clue.summary.specific.reveal().ends_with("at step 3 of 9"));
}

#[test]
fn one_ranks_fault_is_found_in_the_middle_of_a_flood_of_errors() {
    let wall = "srun: error: n1: task 7: Exited with exit code 1\n".repeat(110_000);
    let log = [&wall, "[rank9]: CUDA error: uncorrectable ECC error encountered\n", &wall].concat();
    let clue = RULES.diagnose(&log).findings.remove(0);
    assert_eq!((&*clue.rule, clue.evidence[0].line), ("uncorrectable-ecc", Some(110_001)));
    assert_eq!((clue.count, clue.sampled), (1, false));
    assert!(RULES.diagnose(&wall.repeat(2)).findings[0].sampled);
}

#[test]
fn the_sites_summary_of_a_job_is_no_sign_that_its_script_went_on() {
    let chatter = "some figure: 1\n".repeat(20);
    let bad_option = "a.py: error: unrecognized arguments: -x\nsrun: error: n1: task 0: Exited with exit code 2\n";
    check(&[
        (&[NO_VENV, &chatter], None),
        (&[NO_VENV, "JOB STATISTICS\n", &chatter], Some("job.missing-path")),
        (
            &[
                "a.py: error: unrecognized arguments: -x\nrun.sh: line 9: report: command not found\n",
            ],
            Some("job.exception"),
        ),
        (&[bad_option, &death("b.py", NO_FILE)], Some("job.exception")),
    ]);
    assert_eq!(
        headline(&format!("100%|#| 92/92 [01:00<00:00]\n{TIME_LIMIT}")),
        "the job reached its time limit"
    );
}

#[test]
fn a_retry_that_dies_at_its_start_is_the_attempt_that_counts() {
    let (oom, bug) = (death("a.py", OOM.trim()), death("a.py", "KeyError: 'x'"));
    let banner = "Job 7 starts on node n1\n";
    for again in [
        "=== Attempt 2/3 ===\n",
        "Restarting the job in 10 s\n",
        "JOB STATISTICS\n",
        "[default] Worker group FAILED. 2/3 attempts left; will restart worker group\n",
        &format!("{PREEMPTED}Job 7 starts on node n24\n"),
    ] {
        check(&[
            (&[banner, &oom, CHILD_FAILED, again, &bug], Some("job.exception")),
            (&[banner, &oom, again, &bug, "Restarting the job\n"], Some("job.exception")),
        ]);
        let log = [banner, &bug, again, &death("a.py", "KeyError: 'y'")].concat();
        assert_eq!(headline(&log), "the program stopped on KeyError: 'y', at /fsx/model.py:12");
    }
    check(&[
        (&[&oom, "Restarting the job\n"], Some("gpu.oom")),
        (&[&oom, "Restarting the job\n", CHILD_FAILED, PREEMPTED], Some("gpu.oom")),
        // Each step of a script may start with the same warning.
        (&[banner, &oom, banner, &bug], Some("gpu.oom")),
    ]);
}

#[test]
fn an_import_that_the_program_did_without_is_not_what_it_died_of() {
    let no_module = "ModuleNotFoundError: No module named 'apex'";
    let (import, bug) = (death("a.py", no_module), death("a.py", "KeyError: 'x'"));
    let handled = "\nDuring handling of the above exception, another exception occurred:\n\n";
    let caused = "\nThe above exception was the direct cause of the following exception:\n\n";
    check(&[
        (&[&import, handled, &bug], Some("job.exception")),
        (&[no_module, "\n", &bug], Some("job.exception")),
        (
            &[&import, handled, &death("a.py", "NameError: name 'amp' is not defined")],
            Some("job.environment"),
        ),
        (&[&import, "Falling back\n", &bug], Some("job.exception")),
        (&[&import, caused, &bug], Some("job.environment")),
        (
            &[&import, handled, &death("a.py", "ValueError: apex is required")],
            Some("job.environment"),
        ),
        (&[&import, &death("b.py", "KeyError: 'x'")], Some("job.environment")),
    ]);
}

#[test]
fn an_error_from_long_ago_does_not_explain_a_hang() {
    let timeout = "[rank1]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n";
    check(&[
        (&[OOM, &steps(300), timeout], Some("gpu.oom")),
        (&[OOM, &steps(5000), timeout], Some("net.collective")),
        (&[OOM, &steps(50_000), timeout], Some("net.collective")),
    ]);
}

fn cause_of_files(files: &[(&str, &str)]) -> Option<&'static str> {
    let mut inquiry = Inquiry::new(&RULES).among(files.iter().map(|(name, _)| name));
    files.iter().for_each(|(name, text)| inquiry.read_text(name, text));
    inquiry.conclusion().cause().map(Into::into)
}

#[test]
fn work_in_one_file_bears_on_the_shells_errors_in_another() {
    let (work, missing) = (steps(40), Some("job.missing-path"));
    assert_eq!(cause_of_files(&[("err", NO_VENV), ("out", &work)]), None);
    assert_eq!(cause_of_files(&[("err", NO_VENV), ("out", "starting\n")]), missing);
    assert_eq!(
        cause_of_files(&[("err", &[NO_VENV, CHILD_FAILED].concat()), ("out", &work)]),
        missing
    );
    assert_eq!(cause_of_files(&[("err", &[&work, NO_VENV].concat()), ("out", &work)]), missing);
    assert_eq!(cause_of_files(&[("err", OOM), ("out", &work)]), Some("gpu.oom"));
}

#[test]
fn of_torchruns_directories_the_last_attempts_count() {
    let (first, bug) = (("run/attempt_2/0/stderr.log", OOM), death("a.py", "KeyError: 'x'"));
    let last = "run/attempt_10/1/stderr.log";
    assert_eq!(cause_of_files(&[(last, &bug), first]), Some("job.exception"));
    assert_eq!(cause_of_files(&[first, (last, &steps(9))]), None);
    assert_eq!(cause_of_files(&[first]), Some("gpu.oom"));
}

#[test]
fn the_network_is_not_blamed_for_missing_a_rank_that_died() {
    let (bug, efa) = (
        death("a.py", "KeyError: 'x'"),
        "NCCL WARN NET/OFI Request completed with error. Unreachable remote\n",
    );
    check(&[(&[&bug, efa], Some("job.exception")), (&[efa, &bug], Some("net.fabric"))]);
}

#[test]
fn broken_hardware_explains_a_retry_that_dies_and_not_one_that_works() {
    let ecc = death("a.py", "RuntimeError: CUDA error: uncorrectable ECC error encountered");
    let (no_gpu, hardware) =
        (death("a.py", "RuntimeError: No CUDA GPUs are available"), Some("gpu.hardware"));
    check(&[(&[&steps(30), &ecc, "Attempt 2\n", &no_gpu], hardware)]);
    let [first, last] = ["attempt_0/0/stderr.log", "attempt_1/0/stderr.log"];
    assert_eq!(cause_of_files(&[(first, &ecc), (last, &no_gpu)]), hardware);
    assert_eq!(cause_of_files(&[(first, &ecc), (last, &steps(30))]), None);
}

#[test]
fn a_task_that_died_is_not_saved_by_the_work_of_another() {
    let of_task = |task: u32, text: &str| {
        String::from_iter(text.lines().map(|line| format!("{task}: {line}\n")))
    };
    let (oom, lost) = (
        of_task(1, &death("a.py", OOM.trim_start_matches("[rank5]: "))),
        "srun: error: n2: task 1: Exited with exit code 1\n",
    );
    let start_up = "0: a line of the start\n".repeat(12);
    check(&[
        (&[&oom, lost, &of_task(0, &steps(90))], Some("gpu.oom")),
        (&[&oom, lost, &of_task(1, &steps(90))], None),
        (&[&oom, lost, &start_up, &of_task(0, &steps(90))], None),
    ]);
}

#[test]
fn more_time_is_not_advised_where_it_would_be_wasted() {
    let nan = "{'loss': 0.0, 'grad_norm': nan, 'epoch': 0.5}\n".repeat(40);
    let no_efa = "n1:7:9 [0] NCCL WARN NET/OFI aws-ofi-nccl initialization failed\n";
    for (log, reason) in [
        (steps(40) + &nan, "the loss stopped"),
        (no_efa.to_owned() + &steps(40), "does not use EFA"),
    ] {
        let advice = RULES.diagnose(&(log + TIME_LIMIT)).findings.remove(0).advice.specific;
        assert!(
            advice.reveal().starts_with("More time is not") && advice.reveal().contains(reason),
            "{advice:?}"
        );
    }
}

#[test]
fn a_trainer_that_reached_its_end_has_survived() {
    check(&[(&[OOM, "{'train_runtime': 871.2, 'epoch': 1.0}\n"], None)]);
    assert_eq!(
        cause_of_files(&[
            ("err", &format!("WARNING: skipping batch 3: {OOM}")),
            ("out", &steps(9))
        ]),
        None
    );
}

#[test]
fn a_script_that_goes_on_to_run_its_program_has_survived_its_set_up() {
    let warning = "/env/lib/io.py:7: FutureWarning: this will change\n";
    let no_conda = "conda: error: argument COMMAND: invalid choice: 'activate'\n";
    let build = "  error: subprocess-exited-with-error\n      OSError: CUDA_HOME environment variable is not set.\nerror: metadata-generation-failed\n";
    check(&[
        (&[NO_VENV, warning], None),
        (&[no_conda, warning], None),
        (&[no_conda, &death("a.py", "KeyError: 'x'")], Some("job.exception")),
        (&["MeanSlowdown: 4.1\n"], None),
        (&[NO_VENV, warning, CHILD_FAILED], Some("job.missing-path")),
        (&[warning, NO_VENV], Some("job.missing-path")),
        (&[build], Some("job.environment")),
        (&[build, "Successfully installed numpy-2.1.0\n"], None),
    ]);
}

#[test]
fn a_package_that_a_job_cannot_install_is_no_fault_of_the_clusters_scripts() {
    let pip = "ERROR: No matching distribution found for torch==9.9\n";
    let cause = |name: &str, log: &str| {
        let mut inquiry = Inquiry::new(&RULES);
        inquiry.read_text(name, log);
        inquiry.conclusion().findings[0].cause.to_string()
    };
    assert_eq!(cause("slurm-7.out", pip), "job.environment");
    assert_eq!(cause("slurm-7.out.gz", pip), "job.environment");
    assert_eq!(
        cause("-", &format!("{pip}srun: error: n1: task 0: Exited with exit code 1\n")),
        "job.environment"
    );
    assert_eq!(
        cause("a.err", &(pip.to_owned() + &death("a.py", "KeyError: 'x'"))),
        "job.exception"
    );
    let missed = death("a.py", "ModuleNotFoundError: No module named 'torch'");
    assert_eq!(cause("a.err", &(pip.to_owned() + &missed)), "job.environment");
    for sign in ["/home/a/.conda/envs/x/bin/python\n", "JOB STATISTICS\n", "SLURM_JOB_ID: 7\n"] {
        assert_eq!(cause("-", &(pip.to_owned() + sign)), "job.environment", "{sign}");
    }
    assert_eq!(cause("provisioning.log", pip), "lifecycle.packages");
}

#[test]
fn torchruns_banner_or_a_resume_starts_an_attempt_only_after_an_ending() {
    let banner = "W0103 run.py:793] Setting OMP_NUM_THREADS environment variable for each process to be 1 in default\n";
    let (full, bug) = (death("a.py", OOM), death("a.py", "KeyError: 'x'"));
    let ecc = death("a.py", "RuntimeError: CUDA error: uncorrectable ECC error encountered");
    let resumed = "Resuming from checkpoint\n";
    check(&[
        (&[&steps(19), &ecc, PREEMPTED, resumed, &steps(2), &bug], Some("job.exception")),
        (&[&steps(19), &ecc, PREEMPTED, resumed, &bug], Some("job.exception")),
        (&[banner, &full, PREEMPTED, banner, &bug], Some("job.exception")),
        (
            &["the first of its lines\n", banner, &full, PREEMPTED, banner, &bug],
            Some("job.exception"),
        ),
        (&[banner, &full, CHILD_FAILED, banner, &bug], Some("gpu.oom")),
    ]);
}

#[test]
fn an_exception_that_was_caught_is_survived_once_the_program_has_gone_on() {
    let error = "ValueError: the plot server is away";
    let caught = death("a.py", error).replace("in <module>", "in send_plot");
    let table = "aten::mul   0.00%   1.557ms\n".repeat(150);
    let summary = "wandb: val/score 0.5\n".repeat(60);
    check(&[
        (&[&caught, &table], None),
        (&[&caught, &summary], Some("job.exception")),
        (&[&death("a.py", error), &table], Some("job.exception")),
    ]);
}

#[test]
fn a_passed_test_or_a_models_prompt_may_quote_any_error() {
    check(&[
        (&["tests/test_retry.py::test_retries[CUDA out of memory] PASSED [ 50%]\n"], None),
        (&["PASSED tests/a.py::test_it[No space left on device]\n"], None),
        (&["[rank0]: Prompt 3: Why do I get CUDA out of memory?\n"], None),
        (&["{'question': 'What is No space left on device?'}\n"], None),
        (
            &["FAILED tests/a.py::test_it - OSError: No space left on device\n"],
            Some("storage.full"),
        ),
    ]);
}

#[test]
fn a_warning_that_goes_on_and_on_is_sampled_and_hides_no_error() {
    let warning = "[W socket.cpp:1] [c10d] The client socket cannot be initialized to connect to [n1]:29500 (errno: 97 - Address family not supported by protocol).\n";
    let wall = warning.repeat(5000);
    let xid = "NVRM: Xid (PCI:0000:10:1c): 79, GPU has fallen off the bus.\n";
    let diagnosis = RULES.diagnose(&[&wall, xid, &wall].concat());
    assert_eq!(diagnosis.findings[0].evidence[0].line, Some(5001));
    assert!(diagnosis.harmless[0].sampled);
    let few = RULES.diagnose(&warning.repeat(900)).harmless.remove(0);
    assert_eq!((few.count, few.sampled), (900, false));
}

#[test]
fn a_job_that_worked_on_the_cpu_has_not_failed() {
    let (work, done) = (steps(30), "Finished.\n");
    let gave_up = "No CUDA GPUs are available\nExiting\n\nJOB STATISTICS\n";
    check(&[
        (&[ON_CPU, &work, done], None),
        (&[ON_CPU, &steps(3), done], None),
        (&[ON_CPU, &work, "JOB STATISTICS\n"], None),
        (&[ON_CPU, &work], None),
        (&[ON_CPU, &work, TIME_LIMIT, "JOB STATISTICS\n"], Some("gpu.unavailable")),
        (&[gave_up], Some("gpu.unavailable")),
    ]);
    let mut of_slurm = Inquiry::new(&RULES).of_a_job();
    of_slurm.read_text("a.out", &[ON_CPU, &work, done].concat());
    assert_eq!(of_slurm.conclusion().findings[0].rule, "running-on-cpu");
}

#[test]
fn bad_syntax_ends_a_script_and_a_missing_command_does_not() {
    let missing = "slurm_script: line 9: import: command not found\n";
    check(&[
        (
            &[missing, "slurm_script: line 11: syntax error near unexpected token `x'\n"],
            Some("job.exception"),
        ),
        (&[missing, "slurm_script: line 11: DATA: unbound variable\n"], Some("job.missing-path")),
    ]);
}

#[test]
fn a_death_outranks_the_steps_that_cannot_start_after_it_and_the_shells_slips_before_it() {
    let bug = death("a.py", "KeyError: 'x'");
    let in_a_worker = bug.replace("<module>", "run");
    let no_script =
        "python: can't open file '/fsx/score.py': [Errno 2] No such file or directory\n";
    check(&[
        (&[&bug, no_script], Some("job.exception")),
        (&[&bug, "sbatch: error: Unable to open file next.sh\n"], Some("job.exception")),
        (
            &["slurm_script: line 2: SBATCH: command not found\n", &in_a_worker],
            Some("job.exception"),
        ),
        (&[no_script, &bug], Some("job.missing-path")),
    ]);
}

#[test]
fn a_lost_backslash_explains_the_failure_before_it() {
    let lost = "srun: error: n1: task 0: Exited with exit code 2\nslurm_script: line 14: --lr: command not found\n";
    for failure in [
        "a.py: error: the following arguments are required: --lr\n",
        &death("a.py", "KeyError: 'lr'"),
    ] {
        assert_eq!(rules_of(&[failure, lost].concat())[0], "broken-continuation");
    }
}

#[test]
fn windows_line_endings_are_the_fault_of_whoever_wrote_the_script() {
    let crlf = "env.sh: line 2: $'\\r': command not found\n";
    check(&[
        (&[crlf], Some("lifecycle.script")),
        (&[crlf, "JOB STATISTICS\n"], Some("job.exception")),
    ]);
}

#[test]
fn a_mistyped_model_directory_is_no_lack_of_a_token_though_the_hub_answers_401() {
    let refused = death(
        "a.py",
        "HTTPError: 401 Client Error: Unauthorized for url: https://huggingface.co/ckpt/7",
    );
    let lost =
        death("a.py", "OSError: ckpt/7 is not a local folder and is not a valid model identifier");
    let handling = "\nDuring handling of the above exception, another exception occurred:\n\n";
    assert_eq!(rules_of(&[&refused, handling, &lost].concat()), ["model-not-found"]);
}

#[test]
fn what_slurmstepd_says_as_it_tidies_up_is_no_failure_and_hides_none() {
    let tidying = "slurmstepd: error: Cannot write to cgroup.procs for (null)\n";
    let figures = "[2026-01-02T03:04:05.678] error: send data failed\n";
    let touched = "slurmstepd: error: Exceeded step memory limit at some point.\n";
    check(&[
        (&[tidying, figures, touched], None),
        (&[&death("a.py", "KeyError: 'x'"), tidying, figures], Some("job.exception")),
        (&[touched, "srun: error: n1: task 0: Killed\n"], Some("job.oom")),
    ]);
}

#[test]
fn a_failed_cd_explains_the_script_that_is_then_not_found_unless_a_program_has_run() {
    let cd = "slurm_script: line 9: cd: /fsx/code: No such file or directory\n";
    let lost = "python: can't open file '/home/u/a.py': [Errno 2] No such file or directory\n";
    assert_eq!(rules_of(&[cd, lost].concat())[0], "directory-not-entered");
    let started = "2026-01-02 03:04:05.6: I tensorflow/core/gpu_device.cc:15] Loaded cuDNN\n";
    check(&[(&[cd, started], None)]);
}

#[test]
fn a_requeue_starts_an_attempt_unless_the_exception_after_it_comes_of_being_killed() {
    let requeued = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-03T03:04:05 DUE TO JOB REQUEUE ***\n";
    let (bug, throes) = (death("a.py", "KeyError: 'x'"), death("a.py", "EOFError: no more data"));
    for ending in [requeued, PREEMPTED] {
        check(&[
            (&[&steps(9), OOM, ending, &bug], Some("job.exception")),
            (&[&steps(9), OOM, ending, &throes], Some("gpu.oom")),
        ]);
    }
}

#[test]
fn a_scripts_first_failure_outranks_the_file_that_it_misses_when_it_is_run_again() {
    let lost = death("a.py", "FileNotFoundError: [Errno 2] No such file or directory: 'out.pt'");
    check(&[(&[&death("a.py", "KeyError: 'x'"), &lost], Some("job.exception"))]);
}

#[test]
fn a_time_limit_after_a_long_silence_is_no_lack_of_time() {
    let steps = (1..=9).map(|n| format!("2026-01-03 08:0{n}:00 step {n}/500 loss 2.1\n"));
    let steps = String::from_iter(steps);
    // The last two are in other time zones.
    for (end, is_silent) in [("12:00", true), ("08:10", false), ("10:10", false), ("02:39", false)]
    {
        let log = format!(
            "{steps}slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-03T{end}:00 DUE TO TIME LIMIT ***\n"
        );
        let advice = RULES.diagnose(&log).findings.remove(0).advice.specific;
        assert_eq!(advice.reveal().contains("no step in its last 3 h 51 min"), is_silent, "{end}");
        assert_eq!(headline(&log).contains("needed about"), !is_silent, "{end}");
        let busy = log.replace("slurmstepd", "Scoring the test set\nslurmstepd");
        assert!(headline(&busy).contains("needed about"), "{end}");
    }
}

#[test]
fn a_job_that_failed_for_no_known_reason_has_its_last_line_quoted_without_its_secrets() {
    let of_failure = |log: &str| {
        let mut inquiry = Inquiry::new(&RULES);
        inquiry.read_text("a.out", log);
        inquiry.read_failure("state", "JobState=FAILED ExitCode=1:0");
        inquiry.conclusion().findings.pop().map(|clue| clue.summary)
    };
    for end in
        ["", "srun: error: n1: task 0: Exited with exit code 1\n", "JOB STATISTICS\nCores: 4\n"]
    {
        let summary =
            of_failure(&format!("no optimizer is set for token=abcd1234\n{end}")).unwrap();
        assert!(summary.specific.reveal().ends_with("is: no optimizer is set for token=***"));
        assert!(!summary.general.contains("optimizer"));
    }
    assert_eq!(of_failure(""), None);
}

#[test]
fn the_advice_for_an_exception_starts_at_a_loss_that_had_turned_nan() {
    let log = steps(9) + "step 10 loss nan\n" + &death("a.py", "ValueError: the input has NaN");
    let advice = RULES.diagnose(&log).findings.remove(0).advice.specific;
    assert!(advice.reveal().contains("stopped being a number at step 10"), "{}", advice.reveal());
}

#[test]
fn a_missing_command_before_a_programs_output_is_a_cause_only_if_the_job_then_fails() {
    let (missing, output) =
        ("slurm_script: line 4: pips: command not found\n", "a row\n".repeat(20));
    check(&[
        (&[missing, &output], None),
        (&[missing, "a row\n"], Some("job.missing-path")),
        (&[missing, &output, CHILD_FAILED], Some("job.missing-path")),
    ]);
}

#[test]
fn a_program_that_could_not_start_outranks_the_files_that_later_steps_miss() {
    let first = "./sim: /lib64/libm.so.6: version `GLIBC_2.38' not found (required by ./sim)\n";
    let later = "python: can't open file 'plot.py': [Errno 2] No such file or directory\n";
    check(&[(&[first, later], Some("job.environment")), (&[later], Some("job.missing-path"))]);
}

#[test]
fn a_fallback_to_the_cpu_yields_to_any_exception_and_to_signs_that_the_program_went_on() {
    let no_cuda = "E tensorflow/cuda_driver.cc:3] failed call to cuInit: UNKNOWN ERROR (303)\n\
        03:04: I tensorflow/cuda_diagnostics.cc:176] hostname: n1\n";
    let went_on = "03:05: I tensorflow/service.cc:168] XLA service initialized for platform Host\n";
    let in_a_worker = death("a.py", "AssertionError: no features").replace("<module>", "fetch");
    check(&[
        (&[no_cuda], Some("gpu.unavailable")),
        (&[no_cuda, went_on], None),
        (&[ON_CPU, &in_a_worker], Some("job.exception")),
    ]);
}

#[test]
fn an_unknown_error_counts_only_as_the_last_line_and_is_otherwise_not_mentioned() {
    let error = "2026-01-02 03:04:05 - root - ERROR - the shapes do not match\n";
    check(&[(&[error], Some("job.exception")), (&[error, "one\ntwo\n"], None)]);
    let mut inquiry = Inquiry::new(&RULES);
    inquiry.read_text("a.out", &[error, "one\ntwo\n"].concat());
    assert!(inquiry.conclusion().harmless.is_empty());
    assert!(RULES.diagnose(&[error, "Training complete\n"].concat()).harmless.is_empty());
}

#[test]
fn a_failed_install_before_a_users_own_program_is_the_jobs() {
    let pip = "ERROR: No matching distribution found for ipython==99\n";
    let import = death("/home/a/run.py", "ModuleNotFoundError: No module named 'IPython'");
    check(&[(&[pip, &import], Some("job.environment"))]);
}

#[test]
fn a_command_that_was_killed_or_did_not_build_outranks_the_file_that_it_never_made() {
    let killed = "slurm_script: line 2: 68 Killed python train.py\n";
    check(&[(&[killed, &death("eval.py", NO_FILE)], Some("job.oom"))]);
    let build =
        "make: *** [Makefile:2: a] Error 1\nslurm_script: line 2: ./a: No such file or directory\n";
    assert_eq!(rules_of(build), ["last-report", "path-not-found"]);
}

#[test]
fn a_failed_install_is_no_cause_once_the_program_has_run_without_it() {
    let runs =
        "/env/lib/python3.12/site-packages/torch/optim.py:9: UserWarning: it is deprecated\n";
    let bug = death("a.py", "KeyError: 'x'");
    for (pip, cause) in [
        ("ERROR: No matching distribution found for tool==9\n", "lifecycle.packages"),
        ("ERROR: ResolutionImpossible: for help see the manual\n", "lifecycle.packages"),
        ("error: externally-managed-environment\n", "lifecycle.packages"),
        ("ERROR: Package 'tool' requires a different Python: 3.8.1\n", "job.environment"),
        (
            "ERROR: Could not open requirements file: [Errno 2] No such file: 'r'\n",
            "job.missing-path",
        ),
    ] {
        check(&[
            (&[pip], Some(cause)),
            (&[pip, runs], None),
            (&[pip, &steps(2)], None),
            (&[pip, &bug], Some("job.exception")),
        ]);
    }
}

#[test]
fn a_job_that_was_at_work_until_its_time_limit_did_not_fail_of_being_slow_to_die() {
    let stuck = "error: *** JOB 7 STEPD TERMINATED ON n1 AT 2026-01-03T03:07:05 DUE TO JOB NOT ENDING WITH SIGNALS ***\n";
    assert_eq!(
        rules_of(&[&steps(9), TIME_LIMIT, stuck].concat()),
        ["time-limit", "unkillable-step"]
    );
    assert_eq!(rules_of(&[TIME_LIMIT, stuck].concat()), ["unkillable-step", "time-limit"]);
}

#[test]
fn a_step_that_waits_is_named_only_if_it_never_starts() {
    let waits = "srun: Job 7 step creation still disabled, retrying (Requested nodes are busy)\n";
    assert_eq!(rules_of(&[waits, TIME_LIMIT].concat()), ["time-limit", "step-waits"]);
    check(&[(&[waits, "srun: Step created for StepId=7.1\n"], None)]);
}

#[test]
fn what_stopped_an_earlier_start_of_the_controller_is_not_why_the_last_one_failed() {
    let earlier = "[03:04:05] fatal: mkdir(/var/spool/slurm): No such file or directory\n";
    let last = "[04:04:05] slurmctld version 24.11.5 started on cluster ml\n\
        [04:04:05] error: cannot find cred plugin for cred/munge\n";
    assert_eq!(rules_of(earlier), ["state-unusable"]);
    assert_eq!(rules_of(&[earlier, last].concat()), ["munge-plugin-missing"]);
}

#[test]
fn a_rank_under_torchrun_is_not_named_by_the_label_of_its_task() {
    let waits = |task, rank| {
        format!("{task:2}: [rank{rank}]: Watchdog caught collective operation timeout\n")
    };
    let log = [waits(0, 0), waits(0, 1), waits(1, 3)].concat();
    assert_eq!(headline(&log), "ranks 0-1,3 timed out in a collective, and rank 2 did not");

    let origins = |log: &str| {
        let clue = RULES.diagnose(log).findings.remove(0);
        (clue.ranks, clue.tasks)
    };
    let unnumbered = "1: torch.OutOfMemoryError: CUDA out of memory\n";
    assert_eq!(origins(&format!("0: {OOM}{unnumbered}")), (vec![5], vec![0, 1]));
    assert_eq!(origins(&format!("5: {OOM}{unnumbered}")), (vec![1, 5], vec![]));
}

#[test]
fn a_script_that_finds_nothing_to_put_away_has_failed_only_if_no_program_ran() {
    let nothing = "mv: cannot stat '*.pt': No such file or directory\n";
    let exited = "JobState=FAILED ExitCode=1:0\nsrun: error: n1: task 0: Exited with exit code 1\n";
    check(&[
        (&[nothing], Some("job.missing-path")),
        (&[&steps(9), nothing], None),
        (&["a.py:9: UserWarning: it is deprecated\n", nothing], None),
        (&[&steps(9), nothing, exited], Some("job.missing-path")),
    ]);
}

#[test]
fn a_step_that_srun_ends_for_a_failed_task_was_not_cancelled_by_anyone() {
    let ended =
        "error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TASK FAILURE ***\n";
    assert_eq!(rules_of(ended), ["launcher-failed"]);
}

#[test]
fn a_loss_that_turns_nan_gives_its_epoch_where_there_are_no_steps() {
    let log = "Epoch 3, loss: 0.5\nEpoch 4, loss: nan\nEpoch 5, loss: nan\n";
    assert_eq!(headline(log), "the loss stopped being a number at epoch 4, and stayed so");
}

#[test]
fn a_missing_file_comes_with_the_complaint_of_the_step_before() {
    let (refusal, missing) = ("ERROR: the vocabulary has the wrong size\n", death("b.py", NO_FILE));
    assert_eq!(
        headline(&[refusal, &missing].concat()),
        format!(
            "best.pt cannot be found, at /fsx/model.py:12; before that it printed: {}",
            refusal.trim()
        )
    );
    let short = format!(
        "Traceback (most recent call last):\n  File \"b.py\", line 1, in <module>\n{NO_FILE}\n"
    );
    assert_eq!(rules_of(&[refusal, &short].concat()), ["unknown-error", "file-not-found"]);
    assert_eq!(rules_of(&["ERROR: no weights to load\n", &short].concat()), ["file-not-found"]);
}

#[test]
fn a_job_that_is_known_to_have_failed_is_explained_by_an_error_that_more_lines_followed() {
    let rule_of = |log: &[&str]| {
        let mut inquiry = Inquiry::new(&RULES).of_a_job();
        inquiry.read_text("7.out", &log.concat());
        inquiry.read_failure("sacct", "State=FAILED ExitCode=1:0");
        inquiry.conclusion().findings.remove(0).rule
    };
    let (error, said) = ("ERROR: 13 atoms have left the box\n", "copying the results\n");
    assert_eq!(rule_of(&[error, &said.repeat(7)]), "unknown-error");
    assert_eq!(rule_of(&[error, &steps(6), said]), "last-line");
    assert_eq!(
        rule_of(&[&death("a.py", "KeyError: 'x'"), &said.repeat(900)]),
        "uncaught-exception"
    );
}

#[test]
fn a_loss_that_turns_nan_within_an_epoch_says_how_far_into_it() {
    let log =
        "{'loss': 2.1, 'epoch': 0.3}\n{'loss': nan, 'epoch': 0.4}\n{'loss': nan, 'epoch': 0.5}\n";
    assert_eq!(headline(log), "the loss stopped being a number at epoch 0.4, and stayed so");
}

#[test]
fn warnings_do_not_show_that_a_program_has_survived_its_exception() {
    let bug = death("a.py", "KeyError: 'x'");
    for noise in [
        "[rank3]:[W102 03:04:05.678 socket.cpp:697] [c10d] the peer is slow to answer\n",
        "/env/lib/python3.12/site-packages/a.py:7: UserWarning: it will go\n  return f(x)\n",
        "n1:7:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P\n",
    ] {
        for noise in [noise.repeat(900), noise.repeat(20_000)] {
            check(&[
                (&[&noise, &bug, &noise], Some("job.exception")),
                (&[&bug, &steps(60), &noise[..noise.len().min(90_000)]], None),
            ]);
        }
    }
    check(&[(&[&bug, &"converted one more file\n".repeat(900)], None)]);
}

#[test]
fn several_missing_commands_are_one_sentence() {
    let log =
        "job.sh: line 3: jq: command not found\njob.sh: line 4: torchrun: command not found\n";
    assert_eq!(headline(log), "jq and torchrun are not on the PATH");
}

#[test]
fn a_module_that_is_missing_after_a_failed_activation_names_that() {
    let log = [NO_VENV, &death("a.py", "ModuleNotFoundError: No module named 'datasets'")].concat();
    assert!(headline(&log).ends_with("before that, the script cannot find /fsx/env/bin/activate"));
    assert!(RULES.diagnose(&log).findings[0].advice.specific.reveal().contains("never activated"));
}

#[test]
fn a_job_that_fails_without_a_word_is_quoted_at_its_last_step() {
    for (err, last) in [("", "step 9 loss 2.9"), ("no more data\n", "no more data")] {
        let mut inquiry = Inquiry::new(&RULES).of_a_job();
        inquiry.read_text("7.err", err);
        inquiry.read_text("7.out", &steps(9));
        inquiry.read_failure("sacct", "State=FAILED ExitCode=1:0");
        assert_eq!(inquiry.conclusion().findings[0].evidence[0].text.reveal(), last);
    }
}
