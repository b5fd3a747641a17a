//! The cause comes above its fallout, and what was survived is no cause.

use headwarden_diagnose::Inquiry;
use headwarden_model::Cause;
use headwarden_model::diagnosis::Role;

use crate::{NO_LIBCUDA, OOM, RAY, RULES, TENSORFLOW, YARN, steps};

pub const TIME_LIMIT: &str =
    "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-03T03:04:05 DUE TO TIME LIMIT ***\n";
pub const CHILD_FAILED: &str =
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n";
const BUG: &str = "[rank2]: ValueError: expected 4 dimensions, got 3\n";
const NO_S3: &str = "Could not connect to the endpoint URL: \"https://b.s3.amazonaws.com/x\"\n";

fn timeouts(ranks: usize) -> String {
    (0..ranks)
        .map(|rank| {
            format!(
                "[rank{rank}]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n"
            )
        })
        .collect()
}

/// Each log is its parts in a row, with the cause that it must be given.
#[track_caller]
pub fn check(logs: &[(&[&str], Option<&str>)]) {
    for (parts, expected) in logs {
        let log = parts.concat();
        assert_eq!(RULES.diagnose(&log).cause().map(<&str>::from), *expected, "{log:.600}");
    }
}

#[test]
fn one_ranks_fault_outranks_every_other_ranks_timeout_wherever_it_is() {
    let (wall, ecc) = (timeouts(255), "[rank9]: CUDA error: uncorrectable ECC error encountered\n");
    check(&[
        (&[&wall, CHILD_FAILED, OOM], Some("gpu.oom")),
        (&[OOM, &wall, CHILD_FAILED, TIME_LIMIT], Some("gpu.oom")),
        (&[OOM, &steps(1000), &wall, CHILD_FAILED, TIME_LIMIT], Some("gpu.oom")),
        (&[OOM, &wall, ecc], Some("gpu.hardware")),
        (&[&wall, BUG, CHILD_FAILED], Some("job.exception")),
        (&[&wall, CHILD_FAILED, TIME_LIMIT], Some("net.collective")),
        (&["RuntimeError: job 7 ended in state: TIMEOUT\n"], Some("job.time-limit")),
    ]);
}

#[test]
fn the_same_line_on_256_ranks_is_one_finding_and_only_a_symptom() {
    let diagnosis = RULES.diagnose(&timeouts(256));
    let [found] = &diagnosis.findings[..] else { panic!("{diagnosis:?}") };
    assert_eq!((found.count, found.ranks.len(), found.evidence.len()), (256, 256, 1));
    assert!(found.read_next.as_ref().unwrap().general.contains("the rank that did not report"));
}

#[test]
fn what_a_job_went_on_past_yields_to_what_ended_it() {
    let (long, no_file) = (steps(300), "cat: notes.txt: No such file or directory\n");
    check(&[
        (&[OOM, &long, BUG], Some("job.exception")),
        (&[OOM, &long, TIME_LIMIT], Some("job.time-limit")),
        (&[no_file, TIME_LIMIT], Some("job.time-limit")),
        (&[no_file, &long, BUG], Some("job.exception")),
        (&[TIME_LIMIT, BUG], Some("job.time-limit")),
        (&[no_file, "Training completed successfully\n"], None),
        (&[OOM, "Training completed successfully\n"], Some("gpu.oom")),
        (&[OOM, &long], None),
        (&[OOM, &long, CHILD_FAILED], Some("gpu.oom")),
    ]);
    assert!(RULES.diagnose(&[OOM, &long].concat()).harmless[0].outlived);
}

#[test]
fn an_ending_in_one_file_bears_on_the_errors_in_another() {
    let mut inquiry = Inquiry::new(&RULES);
    inquiry.read_text("out", "cat: notes.txt: No such file or directory");
    inquiry.read_text("err", TIME_LIMIT);
    let top = inquiry.conclusion().findings.remove(0);
    assert_eq!((top.cause, top.evidence[0].file.reveal()), (Cause::JobTimeLimit, "err"));
}

#[test]
fn an_error_is_no_cause_once_its_retry_has_worked() {
    let (retry, lock) =
        ("Retrying in 2 s (attempt 1/5)\n", "E: Could not get lock /var/lib/dpkg/lock-frontend\n");
    check(&[
        (&[NO_S3, retry, "Uploaded the checkpoint\n"], None),
        (&[NO_S3, retry, NO_S3, "the upload succeeded\n"], None),
        (&[NO_S3, retry, &steps(30)], None),
        (&[NO_S3, retry, "step 7 loss 2.1\n", BUG], Some("job.exception")),
        (&[NO_S3, retry], Some("storage.s3")),
        (&[NO_S3, retry, NO_S3, "Giving up.\nCleanup done\n"], Some("storage.s3")),
        (&[NO_S3, retry, "the upload was not successful\n"], Some("storage.s3")),
        (&[NO_S3, "Cleanup done\n"], Some("storage.s3")),
        (&[lock, "Setting up jq (1.6-2) ...\n"], None),
        (
            &[
                lock,
                "[SageMaker] The lifecycle scripts failed.\n",
                "[SageMaker] The lifecycle scripts succeeded.\n",
            ],
            None,
        ),
        (&["[SageMaker] The lifecycle scripts succeeded.\n", lock], Some("lifecycle.packages")),
    ]);
}

#[test]
fn code_that_names_an_error_has_not_had_it() {
    let frame = "  File \"/fsx/train.py\", line 9, in main\n";
    check(&[
        (&["+ grep -q 'CUDA out of memory' train.log\n"], None),
        (&["Jan  2 03:04:05 n1 bash[7]: ++ echo No space left on device\n"], None),
        (&["3: + test 'Disk quota exceeded' = ''\n"], None),
        (
            &[frame, "    check(log, 'CUDA out of memory')\n", "KeyError: 'lr'\n"],
            Some("job.exception"),
        ),
        (&["[rank1]: ", frame, "[rank1]:     check(log, 'CUDA out of memory')\n"], None),
        (&["raise RuntimeError(\"No CUDA GPUs are available\")\n"], None),
        (&["│ ❱ 12 │   │   stop(\"No space left on device\")   │\n"], None),
        (&[frame, "OSError: [Errno 28] No space left on device\n"], Some("storage.full")),
    ]);
}

#[test]
fn a_traceback_is_cited_at_its_exception_and_named_by_what_that_says() {
    let traceback =
        |last: &str| format!("  File \"/fsx/train.py\", line 9, in main\n    go()\n{last}\n");
    let top = RULES.diagnose(&traceback("app.ConfigError: no lr")).findings.remove(0);
    assert_eq!(
        (top.evidence[0].line, top.evidence[0].text.reveal()),
        (Some(3), "app.ConfigError: no lr")
    );
    let findings = RULES.diagnose(&traceback("jaxlib.XlaError: Barrier timed out")).findings;
    assert_eq!(findings.iter().map(|clue| clue.cause).collect::<Vec<_>>(), [Cause::NetRendezvous]);
}

#[test]
fn the_first_incidents_get_an_experts_advice() {
    for (log, cause, advice) in [
        (
            TENSORFLOW,
            Cause::StorageS3,
            ["route, endpoint or region", "S3_REQUEST_TIMEOUT_MSEC does not help"],
        ),
        (RAY, Cause::StorageS3, ["Upgrade Ray", "Do not configure S3"]),
        (NO_LIBCUDA, Cause::GpuUnavailable, ["--nv", "\"RUN export\" does not persist"]),
        (
            YARN,
            Cause::JobMissingPath,
            ["/opt/hadoop-3.3.6/bin/hadoop and /workspace/examples/resnet", "in the image"],
        ),
    ] {
        let top = RULES.diagnose(log).findings.remove(0);
        assert_eq!(top.cause, cause);
        assert!(advice.iter().all(|words| top.advice.specific.reveal().contains(words)), "{top:?}");
    }
    let fallout = RULES.diagnose(NO_LIBCUDA).findings.remove(1);
    assert_eq!((fallout.cause, fallout.role), (Cause::JobTimeLimit, Role::Consequence));
    let notice = RULES.diagnose(NO_LIBCUDA.lines().next().unwrap());
    assert_eq!((notice.cause(), notice.harmless.len()), (None, 1));
}

#[test]
fn a_secret_is_in_no_part_of_a_finding_even_where_the_quotation_cuts_it() {
    let secret = "s3cr3t".repeat(120);
    for log in [
        format!(
            "FileNotFoundError: [Errno 2] No such file or directory: 'https://b/x?X-Amz-Signature={secret}'"
        ),
        format!("PASSWORD={secret} run: No space left on device"),
    ] {
        let diagnosis = RULES.diagnose(&log);
        let all = serde_json::to_string(&diagnosis).unwrap();
        assert!(
            diagnosis.cause().is_some() && all.contains("***") && !all.contains("cr3t"),
            "{all}"
        );
    }
}
