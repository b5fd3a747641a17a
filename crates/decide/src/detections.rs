//! Reads the reports of HyperPod's health monitoring agent and deep health checks.
//!
//! Their formats are only shown by example, so nothing here depends on their JSON.

use headwarden_model::{
    Captured, Cause, Detection, Finding, InstanceId, LogEvent, Remedy, Streams,
};
use jiff::{SignedDuration, Timestamp};

/// The streams, each with what its reports of a fault contain.
pub const REPORTS: [(Streams, &str); 2] = [
    (Streams::HealthAgent, "HealthMonitoringAgentDetectionEvent"),
    (Streams::DeepHealthChecks, "Encountered FaultyInstance"),
];

/// How far back a first reading goes.
pub const MEMORY: SignedDuration = SignedDuration::from_hours(24);

const MAX_KEPT: usize = 4096;

/// The instance that a report is about. The agent's names none, and its stream does.
pub fn instance(report: &LogEvent) -> Option<InstanceId> {
    (Streams::HealthAgent.writer(&report.stream).map(|(_, instance)| instance))
        .or_else(|| InstanceId::named_in(&report.message))
        .or_else(|| InstanceId::named_in(&report.stream))
}

/// Takes in a report, which may repeat an earlier one. Each instance keeps its gravest and latest.
pub fn follow(known: &mut Vec<Detection>, report: &LogEvent, finding: Finding) {
    let (instance, text) = (instance(report), &report.message);
    if text.contains("is now: False") {
        return known.retain(|it| it.instance != instance || it.at > report.time);
    }
    let remedy = if text.contains("UserAppError") {
        return;
    } else if text.contains("ErrorTerminate") || text.contains("Replace the Instance") {
        Remedy::Replace
    } else if text.contains("Reboot") || finding.cause != Cause::GpuProgram {
        Remedy::Reboot
    } else {
        return;
    };
    let stream = Captured::new(&report.stream);
    let new = Detection { instance, stream, at: report.time, remedy, finding };
    match known.iter_mut().find(|it| it.instance == new.instance) {
        // A fault that awaits replacement is as old as its first report, however often it recurs.
        Some(it) if it.remedy == Remedy::Replace && it.instance.is_some() => {}
        Some(it) if (it.remedy, it.at) < (new.remedy, new.at) => *it = new,
        Some(_) => {}
        None => known.push(new),
    }
    known.drain(..known.len().saturating_sub(MAX_KEPT));
}

/// Forgets the old ones, but not one whose instance `is_listed` and was to be replaced.
pub fn forget(known: &mut Vec<Detection>, now: Timestamp, is_listed: impl Fn(&InstanceId) -> bool) {
    known.retain(|it| {
        now.duration_since(it.at) < MEMORY
            || (it.remedy == Remedy::Replace && it.instance.as_ref().is_some_and(&is_listed))
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::finding;

    fn after(reports: &[&str]) -> Vec<(Remedy, i64)> {
        let mut known = Vec::new();
        for (second, message) in (0..).zip(reports) {
            let report = LogEvent {
                id: String::new(),
                stream: "SagemakerHealthMonitoringAgent/gpu/i-1".into(),
                time: Timestamp::from_second(second).unwrap(),
                message: (*message).into(),
            };
            follow(&mut known, &report, finding(Cause::GpuHardware, "xid", false));
        }
        known.iter().map(|it| (it.remedy, it.at.as_second())).collect()
    }

    #[test]
    fn an_instance_keeps_its_gravest_fault_until_the_agent_withdraws_it() {
        let (reboot, replace) =
            ("NvidiaErrorReboot is now: True", "NvidiaErrorTerminate is now: True");
        assert_eq!(after(&[reboot, reboot]), [(Remedy::Reboot, 1)]);
        assert_eq!(after(&[reboot, replace, reboot, replace]), [(Remedy::Replace, 1)]);
        assert_eq!(after(&[reboot, "NvidiaErrorReboot is now: False"]), []);
    }

    #[test]
    fn a_programs_own_fault_is_no_fault_of_the_node() {
        assert_eq!(after(&["reason: XidUserAppError"]), []);
    }
}
