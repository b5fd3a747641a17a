//! Splits a lifecycle stream into attempts, and explains the last one that did not succeed.

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::ScriptFailure;
use headwarden_model::{Captured, Cause};

use crate::inquiry::SCRIPT_ERROR;
use crate::judge::looks_like_code;
use crate::{Inquiry, Rules, mask, pattern};

/// What every line that SageMaker itself writes begins with.
pub const MARK: &str = "[SageMaker]";

/// Shown when no rule knows why a script failed.
const LAST_LINES: usize = 8;

/// A script that hangs has got past every error but those just before the end.
const LINES_BEFORE_A_HANG: usize = 20;

pattern!(
    /// How the stock lifecycle_script.py announces each step.
    STEP = r"Execute script: (\S+)"
);
pattern!(STEP_DONE = r"Script \S+ executed success");
pattern!(
    /// The script in Python's report of a failed command, or in one of the shell's own errors.
    BLAMED = r"CalledProcessError: Command .*?'([^'\s]+\.(?:sh|py))'|(\S+\.sh): line \d+: "
);

/// A line that SageMaker itself writes around each attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Started,
    Succeeded,
    Failed,
}

pub fn marker(line: &str) -> Option<Marker> {
    let markers = [
        (" Downloading lifecycle scripts", Marker::Started),
        (" The lifecycle scripts succeeded", Marker::Succeeded),
        (" The lifecycle scripts failed", Marker::Failed),
    ];
    let (_, rest) = line.split_once(MARK).filter(|_| !looks_like_code(line.as_bytes()))?;
    markers.into_iter().find(|(text, _)| rest.starts_with(text)).map(|(_, marker)| marker)
}

#[derive(Default)]
struct Attempt<'a> {
    lines: Vec<&'a str>,
    ending: Option<Marker>,
}

fn attempts(log: &str) -> Vec<Attempt<'_>> {
    let mut attempts = Vec::<Attempt>::new();
    for line in log.lines() {
        let marker = marker(line);
        if attempts.is_empty() || marker == Some(Marker::Started) {
            attempts.push(Attempt::default());
        }
        match (attempts.last_mut(), marker) {
            (Some(attempt), None) if attempt.ending.is_none() => attempt.lines.push(line),
            (Some(attempt), Some(Marker::Failed | Marker::Succeeded)) => attempt.ending = marker,
            _ => {}
        }
    }
    attempts
}

impl Rules {
    /// Explains the last attempt that failed, or else the last if it never ended.
    pub fn script_failure(&self, log: &str) -> Option<ScriptFailure> {
        let attempts = attempts(log);
        let has_failed = |attempt: &Attempt| attempt.ending == Some(Marker::Failed);
        let unfinished = attempts.len().checked_sub(1).filter(|at| attempts[*at].ending.is_none());
        let at = attempts.iter().rposition(has_failed).or(unfinished)?;
        Some(self.explain(&attempts[at].lines, attempts[at].ending.is_none(), &attempts, at))
    }

    /// Explains an attempt that is known to have failed, from the log that leads up to that.
    pub fn failed_attempt(&self, log: &str) -> ScriptFailure {
        // The line that says so may have been cut from a long event.
        let attempts = attempts(log);
        let at = attempts.len().saturating_sub(1);
        self.explain(attempts.get(at).map_or(&[], |it| &it.lines), false, &attempts, at)
    }

    fn explain(
        &self,
        lines: &[&str],
        is_unfinished: bool,
        all: &[Attempt],
        at: usize,
    ) -> ScriptFailure {
        let step = last_step(lines);
        let suspect = if is_unfinished { tail(step, LINES_BEFORE_A_HANG) } else { step };
        let ended =
            |attempts: &[Attempt], how| attempts.iter().filter(|it| it.ending == Some(how)).count();
        ScriptFailure {
            finding: self.script_error(suspect).unwrap_or_else(|| unexplained(&last_words(step))),
            script: script(step).map(|name| Captured::new(mask(name))),
            is_unfinished,
            earlier_failures: ended(&all[..at], Marker::Failed),
            then_succeeded: ended(&all[at..], Marker::Succeeded) > 0,
        }
    }

    fn script_error(&self, lines: &[&str]) -> Option<Finding> {
        let mut inquiry = Inquiry::new(self).of_provisioning();
        inquiry.read_text("-", &lines.join("\n"));
        inquiry
            .conclusion()
            .findings
            .first()
            .map(Finding::from)
            .filter(|it| !it.symptom && it.rule != SCRIPT_ERROR)
    }
}

/// The end of a log. Of a traceback that only says that a command failed, it has just the last line.
fn last_words<'a>(lines: &'a [&'a str]) -> Vec<&'a str> {
    let start = lines.iter().rposition(|line| line.starts_with("Traceback"));
    let blame =
        start.and_then(|at| lines[at..].iter().find(|line| line.contains("CalledProcessError: ")));
    match start.zip(blame) {
        Some((at, blame)) => [tail(&lines[..at], LAST_LINES - 1), &[blame]].concat(),
        None => tail(lines, LAST_LINES).to_vec(),
    }
}

fn unexplained(last_lines: &[&str]) -> Finding {
    Finding {
        cause: Cause::LifecycleScript,
        rule: "lifecycle-failed".to_owned(),
        symptom: true,
        summary: "the lifecycle script failed".to_owned(),
        advice: "No rule knows this failure, so the evidence is the end of the script's log."
            .to_owned(),
        specific_advice: None,
        evidence: Captured::new(mask(&last_lines.join("\n"))),
    }
}

/// The lines since the last step began or ended. An error in an earlier one was survived.
fn last_step<'a>(lines: &'a [&'a str]) -> &'a [&'a str] {
    let is_border = |line: &&str| STEP.is_match(*line) || STEP_DONE.is_match(*line);
    let Some(start) = lines.iter().rposition(is_border) else { return lines };
    // Python that buffers its output announces all the steps at the end, just before its traceback.
    let is_announced_late = start > 0
        && lines[..start].iter().rev().take(2).filter(|line| is_border(line)).count() == 2
        && lines.get(start + 1).is_some_and(|line| line.starts_with("Traceback"));
    if is_announced_late { lines } else { &lines[start..] }
}

fn script<'a>(step: &[&'a str]) -> Option<&'a str> {
    let named = |pattern: &regex_automata::meta::Regex| {
        step.iter().rev().find_map(|line| {
            let groups = pattern.captures_iter(*line).next()?;
            line.get(groups.iter().skip(1).flatten().next()?.range())
        })
    };
    named(&BLAMED).or_else(|| named(&STEP))
}

fn tail<'a>(lines: &'a [&'a str], most: usize) -> &'a [&'a str] {
    &lines[lines.len().saturating_sub(most)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "[SageMaker] Downloading lifecycle scripts";
    const FAILED: &str = "[SageMaker] The lifecycle scripts failed.";
    const SUCCEEDED: &str = "[SageMaker] The lifecycle scripts succeeded.";
    const NO_PACKAGE: &str = "E: Unable to locate package x";

    fn explain(lines: &[&str]) -> ScriptFailure {
        Rules::built_in().script_failure(&lines.join("\n")).unwrap()
    }

    #[test]
    fn an_earlier_attempts_error_is_not_the_cause() {
        let failure = explain(&[NO_PACKAGE, FAILED, START, "it broke", FAILED]);
        let Finding { rule, symptom, evidence, .. } = failure.finding;
        assert_eq!(
            (rule.as_str(), symptom, evidence.reveal()),
            ("lifecycle-failed", true, "it broke")
        );
        assert_eq!(failure.earlier_failures, 1);
    }

    #[test]
    fn an_earlier_steps_error_is_not_the_cause() {
        let first = ["Execute script: ./a.sh", NO_PACKAGE, "Script ./a.sh executed successully"];
        let failure =
            explain(&[&first[..], &["Execute script: ./b.sh 10.0.0.1", "no", FAILED]].concat());
        assert_eq!(failure.finding.rule, "lifecycle-failed");
        assert_eq!(failure.script.unwrap().reveal(), "./b.sh");
    }

    #[test]
    fn steps_that_are_announced_late_do_not_hide_the_error() {
        let failure = explain(&[
            NO_PACKAGE,
            "Execute script: ./a.sh",
            "Script ./a.sh executed successully",
            "Execute script: ./b.sh",
            "Traceback (most recent call last):",
            FAILED,
        ]);
        assert_eq!(failure.finding.cause, Cause::LifecyclePackages);
    }

    #[test]
    fn the_cause_is_found_above_the_traceback_that_names_the_script() {
        let failure = explain(&[
            NO_PACKAGE,
            "failed to ping 10.1.2.3@tcp: Network is down\r",
            "Traceback (most recent call last):",
            "subprocess.CalledProcessError: Command '['sudo', 'bash', './utils/fsx.sh', 'x']' returned non-zero exit status 12.",
            FAILED,
        ]);
        assert_eq!(failure.finding.cause, Cause::StorageMount);
        assert_eq!(failure.script.unwrap().reveal(), "./utils/fsx.sh");
    }

    #[test]
    fn an_unknown_error_is_quoted_rather_than_the_traceback_under_it() {
        let (error, blame) = (
            "fatal: it is there already",
            "subprocess.CalledProcessError: Command 'x' returned 128.",
        );
        let frames = ["    raise CalledProcessError(self.returncode, self.args)"; 12];
        let failure = explain(
            &[&[error, "Traceback (most recent call last):"][..], &frames, &[blame, FAILED]]
                .concat(),
        );
        assert_eq!(failure.finding.evidence.reveal(), format!("{error}\n{blame}"));
    }

    #[test]
    fn the_success_of_a_rollback_does_not_hide_the_failure() {
        let failure = explain(&[START, NO_PACKAGE, FAILED, START, "fine", SUCCEEDED]);
        assert!(failure.then_succeeded && failure.finding.cause == Cause::LifecyclePackages);
        let clean = [START, NO_PACKAGE, SUCCEEDED, "a late line"].join("\n");
        assert_eq!(Rules::built_in().script_failure(&clean), None);
    }

    #[test]
    fn a_hang_is_blamed_on_its_last_lines() {
        let failure = explain(&[&[START, NO_PACKAGE][..], &["waiting"; 30]].concat());
        assert!(failure.is_unfinished && failure.finding.symptom);
        assert!(failure.finding.evidence.reveal().ends_with("waiting"));
    }

    #[test]
    fn a_scripts_failure_is_told_in_the_terms_of_provisioning() {
        for (line, cause, rule) in [
            (
                "on_create.sh: line 2: jq: command not found",
                "lifecycle.script",
                "command-not-found",
            ),
            (
                "tar: x: Cannot write: No space left on device",
                "storage.full",
                "lifecycle-disk-full",
            ),
            ("An error occurred (AccessDenied) when calling", "aws.permissions", "role-denied"),
        ] {
            let finding = explain(&[line, FAILED]).finding;
            assert_eq!((finding.cause.into(), finding.rule.as_str()), (cause, rule));
        }
    }
}
