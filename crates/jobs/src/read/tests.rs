use std::fs;
use std::io::Write;
use std::path::Path;

use headwarden_model::Cause;
use headwarden_model::job::JobState;

use super::*;

const OOM: &str = "torch.OutOfMemoryError: CUDA out of memory.\n";
const WHOLE: Extent = Extent::Whole { max_bytes: 1 << 20 };

fn job(dir: &Path, stdout: &str, state: JobState) -> JobDetails {
    let mut job = JobDetails::example(17, dir);
    job.status.user.uid = rustix::process::geteuid().as_raw();
    (job.status.state, job.exit_code) = (state, 1);
    job.batch.iter_mut().for_each(|batch| batch.stdout = Some(Captured::whole(stdout)));
    job
}

fn reading(job: &JobDetails, extent: Extent) -> Readout {
    read_each(Vec::new(), &[Reading { job: job.clone().into(), extent }])
        .next()
        .expect("one answer")
}

fn first_line(readout: &Readout) -> Option<(Cause, Option<u64>)> {
    readout.diagnosis.findings.first().map(|clue| (clue.cause, clue.evidence[0].line))
}

#[test]
fn only_a_regular_file_of_this_run_is_read_and_the_state_still_speaks() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name);
    for name in ["real", "old", "new"] {
        fs::write(path(name), OOM).unwrap();
    }
    std::os::unix::fs::symlink("real", path("link")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, path("fifo"), rustix::fs::Mode::RWXU).unwrap();
    let (now, day) = (std::time::SystemTime::now(), std::time::Duration::from_secs(86_400));
    File::open(path("old")).unwrap().set_modified(now - day).unwrap();
    File::open(path("new")).unwrap().set_modified(now + day).unwrap();

    for (name, unread) in [
        ("link", Unread::NotRegular),
        ("fifo", Unread::NotRegular),
        ("/dev/zero", Unread::NotRegular),
        (".", Unread::NotRegular),
        ("none", Unread::Missing),
        ("old", Unread::Older),
        ("new", Unread::Newer),
    ] {
        let readout = reading(&job(dir.path(), name, JobState::Timeout), WHOLE);
        assert_eq!(readout.files[0].state, Err(unread), "{name}");
        assert_eq!(first_line(&readout), Some((Cause::JobTimeLimit, None)), "{name}");
    }
    let readout = reading(&job(dir.path(), "real", JobState::Timeout), WHOLE);
    assert_eq!(first_line(&readout), Some((Cause::GpuOom, Some(1))));
}

#[test]
fn a_guess_that_is_wrong_is_mended_only_if_one_file_fits() {
    let dir = tempfile::tempdir().unwrap();
    let job = job(dir.path(), "%N/%x-%j.log", JobState::Failed);
    let write = |folder: &str, name: &str| {
        fs::create_dir_all(dir.path().join(folder)).unwrap();
        fs::write(dir.path().join(folder).join(name), OOM).unwrap();
    };
    write("host", "renamed-17.log");
    write("host", "renamed-18.log");
    assert!(reading(&job, WHOLE).files[0].path.reveal().ends_with("/host/renamed-17.log"));
    write("other", "train-17.log");
    assert_eq!(reading(&job, WHOLE).files[0].state, Err(Unread::Missing));
}

#[test]
fn of_a_long_file_both_ends_are_read_and_only_the_start_has_line_numbers() {
    let dir = tempfile::tempdir().unwrap();
    let filler = "step\n".repeat(300_000);
    let text = format!(
        "\nNo GPU/TPU found, falling back to CPU.\n{filler}No space left on device\n{filler}{OOM}"
    );
    fs::write(dir.path().join("o"), text).unwrap();
    let findings = reading(&job(dir.path(), "o", JobState::Vanished), WHOLE).diagnosis.findings;
    let found: Vec<_> = findings.iter().map(|clue| (clue.cause, clue.evidence[0].line)).collect();
    assert_eq!(found, [(Cause::GpuOom, None), (Cause::GpuUnavailable, Some(2))]);
}

#[test]
fn following_reads_each_line_once_and_whole() {
    let dir = tempfile::tempdir().unwrap();
    let job = job(dir.path(), "o", JobState::Running);
    let mut file = File::options().create(true).append(true).open(dir.path().join("o")).unwrap();
    let mut known = Vec::new();
    let mut follow = || {
        let readout = reading(&job, Extent::Since { known: known.clone(), max_bytes: 1000 });
        known.clone_from(&readout.files);
        first_line(&readout)
    };
    let (first_half, second_half) = OOM.split_at(10);
    write!(file, "a\nb\n{first_half}").unwrap();
    assert_eq!(follow(), None);
    write!(file, "{second_half}").unwrap();
    assert_eq!(follow(), Some((Cause::GpuOom, Some(3))));
    assert_eq!(follow(), None);

    file.set_len(0).unwrap();
    write!(file, "CUDA out of memory").unwrap();
    assert_eq!(follow(), None);
    assert_eq!(follow(), Some((Cause::GpuOom, Some(1))));
}

#[test]
fn each_way_to_end_has_a_cause_from_the_state_alone() {
    for (state, exit, cause) in [
        (JobState::OutOfMemory, (0, 125), Some(Cause::JobOom)),
        (JobState::Preempted, (0, 0), Some(Cause::JobCancelled)),
        (JobState::Cancelled, (0, 15), Some(Cause::JobCancelled)),
        (JobState::Deadline, (0, 0), Some(Cause::JobTimeLimit)),
        (JobState::NodeFail, (0, 0), Some(Cause::SlurmNodeDown)),
        (JobState::BootFail, (0, 0), Some(Cause::SlurmNodeDown)),
        (JobState::Failed, (0, 9), Some(Cause::JobOom)),
        (JobState::Failed, (127, 0), Some(Cause::JobMissingPath)),
        (JobState::Failed, (1, 0), None),
        (JobState::Completed, (0, 0), None),
    ] {
        let mut job = job("/nowhere".as_ref(), "o", state);
        (job.exit_code, job.signal) = exit;
        assert_eq!(reading(&job, WHOLE).diagnosis.cause(), cause, "{state} {exit:?}");
    }
}

#[test]
fn the_one_rank_that_failed_is_found_among_more_files_than_are_read() {
    let dir = tempfile::tempdir().unwrap();
    let mut job = job(dir.path(), "out", JobState::Failed);
    job.batch.as_mut().unwrap().of_steps = vec![Captured::whole("rank-%J-%t.log")];
    fs::write(dir.path().join("out"), "srun: error: n1: task 3: Exited with exit code 1\n")
        .unwrap();
    fs::write(dir.path().join("rank-18.0-1.log"), "uncorrectable ECC error in another job")
        .unwrap();
    for rank in 0..STEP_FILES + 50 {
        let text = if rank == 99 {
            OOM
        } else {
            "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n"
        };
        fs::write(dir.path().join(format!("rank-17.0-{rank}.log")), text).unwrap();
    }
    let readout = reading(&job, WHOLE);
    assert_eq!(first_line(&readout), Some((Cause::GpuOom, Some(1))));
    assert!(readout.diagnosis.findings[0].evidence[0].file.reveal().ends_with("-99.log"));
    assert!(readout.files.len() < 12);
    assert_eq!(reading(&job, Extent::Size(Vec::new())).files.len(), 1 + FOLLOWED_FILES);
}
