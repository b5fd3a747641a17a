//! Text in, findings out. The rules are data, in `rules/*.toml`.

mod mask;
mod rules;

use headwarden_model::{Captured, Cause, Finding};

pub use mask::mask;
use rules::{CONTROLLER, LIFECYCLE, STATUS_MESSAGES};

/// A failing script stops soon after the cause. An error further up was probably survived.
const LIFECYCLE_LINES: usize = 60;

/// Shown when no rule knows why a script failed.
const LAST_LINES: usize = 8;

/// Explains a cluster's FailureMessage or a failed instance's status message.
pub fn status_message(message: &str) -> Finding {
    STATUS_MESSAGES.find(message).unwrap_or_else(|| Finding {
        cause: Cause::HyperpodProvisioning,
        rule: "unrecognised-message".to_owned(),
        symptom: false,
        summary: "SageMaker gave a reason that no rule knows".to_owned(),
        advice: "Read SageMaker's message in the evidence.".to_owned(),
        evidence: Captured::new(mask(message)),
    })
}

/// Explains a failed lifecycle attempt from the log that leads up to its failure.
pub fn lifecycle_failure(log: &str) -> Finding {
    // A stream can hold several attempts, and only the last one failed just now.
    let attempt = log.lines().rev().take_while(|line| marker(line) != Some(Marker::Started));
    let mut last: Vec<_> =
        attempt.filter(|line| marker(line).is_none()).take(LIFECYCLE_LINES).collect();
    last.iter().find_map(|line| LIFECYCLE.find(line)).unwrap_or_else(|| {
        last.truncate(LAST_LINES);
        last.reverse();
        last.push(FAILED);
        Finding { evidence: Captured::new(mask(&last.join("\n"))), ..status_message(FAILED) }
    })
}

/// Explains the line that slurmctld died with.
pub fn controller_fatal(line: &str) -> Option<Finding> {
    CONTROLLER.find(line)
}

const FAILED: &str = "[SageMaker] The lifecycle scripts failed.";

/// A line that SageMaker itself writes around each attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Started,
    Succeeded,
    Failed,
}

pub fn marker(line: &str) -> Option<Marker> {
    let markers = [
        ("[SageMaker] Downloading lifecycle scripts", Marker::Started),
        ("[SageMaker] The lifecycle scripts succeeded", Marker::Succeeded),
        (FAILED.trim_end_matches('.'), Marker::Failed),
    ];
    markers
        .into_iter()
        .find(|(text, _)| !is_trace(line) && line.contains(text))
        .map(|(_, marker)| marker)
}

/// `set -x` prints commands, which may mention any error without having had it.
fn is_trace(line: &str) -> bool {
    line.starts_with('+') && line.trim_start_matches('+').starts_with(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_attempts_error_is_not_the_cause() {
        let log = format!(
            "E: Unable to locate package x\n{FAILED}\n[SageMaker] Downloading lifecycle scripts\nKeyError: 'gpu'\n{FAILED}"
        );
        let finding = lifecycle_failure(&log);
        assert_eq!((finding.rule.as_str(), finding.symptom), ("lifecycle-failed", true));
        assert_eq!(finding.evidence.reveal(), format!("KeyError: 'gpu'\n{FAILED}"));
    }

    #[test]
    fn the_cause_is_found_above_the_traceback() {
        let log = "E: Unable to locate package x\nfailed to ping 10.1.2.3@tcp: Network is down\r\n\
            Traceback (most recent call last):\nsubprocess.CalledProcessError: exit status 12";
        assert_eq!(lifecycle_failure(log).cause, Cause::StorageMount);
    }

    #[test]
    fn an_unknown_message_is_still_a_finding() {
        assert_eq!(status_message("Something new").evidence.reveal(), "Something new");
    }
}
