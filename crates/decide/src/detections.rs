//! Reads the reports of HyperPod's health monitoring agent and deep health checks.
//!
//! Their formats are only shown by example, so nothing here depends on their JSON.

use std::collections::BTreeMap;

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

const WITHDRAWN: &str = "is now: False";

/// The instance that a report is about. The agent's names none, and its stream does.
pub fn instance(report: &LogEvent) -> Option<InstanceId> {
    (Streams::HealthAgent.writer(&report.stream).map(|(_, instance)| instance))
        .or_else(|| InstanceId::named_in(&report.message))
        .or_else(|| InstanceId::named_in(&report.stream))
}

/// The remedy that a report's condition calls for.
fn remedy(text: &str) -> Option<Remedy> {
    if text.contains("ErrorTerminate") || text.contains("Replace the Instance") {
        Some(Remedy::Replace)
    } else {
        text.contains("Reboot").then_some(Remedy::Reboot)
    }
}

/// Whether a report blames the instance, and not a program on it.
pub fn tells_of_a_fault(text: &str, finding: &Finding) -> bool {
    let is_the_programs = text.contains("UserAppError")
        || (remedy(text).is_none() && finding.cause == Cause::GpuProgram);
    !is_the_programs && !text.contains(WITHDRAWN)
}

/// Takes in a report, which may repeat an earlier one. Each instance keeps its gravest fault.
///
/// `is_watched` says that its node has been watched since before the report.
pub fn follow(known: &mut Vec<Detection>, report: &LogEvent, finding: Finding, is_watched: bool) {
    let (instance, text) = (instance(report), &report.message);
    let named = remedy(text);
    if text.contains(WITHDRAWN) {
        return known.retain(|it| {
            it.instance != instance || Some(it.remedy) != named || it.at > report.time
        });
    }
    if !tells_of_a_fault(text, &finding) {
        return;
    }
    let new = Detection {
        instance,
        stream: Captured::new(&report.stream),
        at: report.time,
        remedy: named.unwrap_or(Remedy::Reboot),
        is_followed: is_watched && named.is_some(),
        finding,
    };
    match known.iter_mut().find(|it| it.instance == new.instance) {
        Some(it) if it.remedy < new.remedy => *it = new,
        // One whose end we will see is as old as its first report, however often it recurs.
        Some(it) if it.remedy > new.remedy || has_visible_end(it) || it.at > new.at => {}
        Some(it) => *it = new,
        None => known.push(new),
    }
    known.drain(..known.len().saturating_sub(MAX_KEPT));
}

pub fn has_visible_end(detection: &Detection) -> bool {
    detection.instance.is_some() && (detection.is_followed || detection.remedy == Remedy::Replace)
}

/// Forgets those that a node's return to service has ended, and the old ones whose end we cannot see.
pub fn forget(
    known: &mut Vec<Detection>,
    now: Timestamp,
    returns: &BTreeMap<InstanceId, Timestamp>,
    is_listed: impl Fn(&InstanceId) -> bool,
) {
    known.retain(|it| {
        let returned = it.instance.as_ref().and_then(|id| returns.get(id));
        let is_mended = it.remedy == Remedy::Reboot && returned.is_some_and(|at| *at > it.at);
        let is_awaited = has_visible_end(it) && it.instance.as_ref().is_some_and(&is_listed);
        !is_mended && (is_awaited || now.duration_since(it.at) < MEMORY)
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::finding;

    fn report(second: i64, message: &str) -> LogEvent {
        LogEvent {
            id: String::new(),
            stream: "SagemakerHealthMonitoringAgent/gpu/i-1".into(),
            time: Timestamp::from_second(second).unwrap(),
            message: message.into(),
        }
    }

    fn after(reports: &[&str]) -> Vec<(Remedy, i64)> {
        let mut known = Vec::new();
        for (second, message) in (0..).zip(reports) {
            follow(
                &mut known,
                &report(second, message),
                finding(Cause::GpuHardware, "xid", false),
                false,
            );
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
        assert_eq!(after(&[replace, "NvidiaErrorReboot is now: False"]), [(Remedy::Replace, 0)]);
    }

    #[test]
    fn a_followed_reboot_ends_with_its_nodes_return_and_not_with_age() {
        let (mut known, days_later) = (Vec::new(), Timestamp::UNIX_EPOCH + MEMORY * 3);
        for second in [10, 20] {
            follow(
                &mut known,
                &report(second, "ErrorReboot"),
                finding(Cause::GpuHardware, "xid", false),
                true,
            );
        }
        for (returned, left) in [(5, 1), (15, 0)] {
            let returns = [("i-1".into(), Timestamp::from_second(returned).unwrap())].into();
            forget(&mut known, days_later, &returns, |_| true);
            assert_eq!(known.len(), left);
        }
    }

    #[test]
    fn a_programs_own_fault_is_no_fault_of_the_node() {
        assert_eq!(after(&["reason: XidUserAppError"]), []);
    }
}
