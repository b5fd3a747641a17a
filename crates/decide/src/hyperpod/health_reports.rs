//! Reads the reports of HyperPod's health monitoring agent and deep health checks.
//!
//! Their formats are only shown by example, so nothing here depends on their JSON.

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::{Detection, InstanceStatus, LogEvent, Remedy, Streams};
use headwarden_model::world::World;
use headwarden_model::{Captured, Cause, InstanceId};
use jiff::{SignedDuration, Timestamp};

/// The streams, each with what its reports of a fault contain.
pub const REPORTS: [(Streams, &[&str]); 2] = [
    (Streams::HealthAgent, &["HealthMonitoringAgentDetectionEvent"]),
    (Streams::DeepHealthChecks, &["Encountered FaultyInstance"]),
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

/// The remedy that a report names, as in `NvidiaErrorTerminate` or `"Action":"replace"`.
fn remedy(text: &str) -> Option<Remedy> {
    let letters = text.to_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    let replace = ["errorterminate", "replacetheinstance", "actionreplace", "pendingreplacement"];
    let reboot = ["errorreboot", "reboottheinstance", "actionreboot", "pendingreboot"];
    let names = |words: [&str; 4]| words.iter().any(|word| letters.contains(word));
    (names(replace).then_some(Remedy::Replace)).or(names(reboot).then_some(Remedy::Reboot))
}

/// Whether a report blames the instance, and not a program on it.
pub fn tells_of_a_fault(text: &str, finding: &Finding) -> bool {
    let is_the_programs = text.contains("UserAppError")
        || (remedy(text).is_none() && finding.cause == Cause::GpuProgram);
    !is_the_programs && !text.contains(WITHDRAWN)
}

/// Takes in a report, which may repeat an earlier one. Each instance keeps its gravest fault.
pub fn follow(known: &mut Vec<Detection>, report: &LogEvent, finding: Finding) {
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
        // On Slurm the agent names none, and AWS takes such a fault to need a replacement.
        remedy: named.unwrap_or(Remedy::Replace),
        finding,
    };
    match known.iter_mut().find(|it| it.instance == new.instance) {
        Some(it) if it.remedy < new.remedy => *it = new,
        // A fault is as old as its first report, however often it recurs.
        Some(_) => {}
        None => known.push(new),
    }
    known.drain(..known.len().saturating_sub(MAX_KEPT));
}

/// Whether something shows that a fault has ended. Its age never does.
///
/// `revived` is when its node last booted or returned to service, if Slurm knows.
pub fn is_over(world: &World, detection: &Detection, revived: Option<Timestamp>) -> bool {
    let Some(instance) = &detection.instance else {
        let mut instances =
            world.sagemaker_nodes.last().into_iter().flat_map(|it| it.instances.values());
        let is_short =
            world.sagemaker.last().is_some_and(|it| it.cluster.short_groups().next().is_some());
        return !is_short && instances.all(|it| it.status == InstanceStatus::Running);
    };
    let rebooted = world.cluster_events.last().and_then(|it| it.last_reboot.get(instance)).copied();
    let is_mended =
        detection.remedy == Remedy::Reboot && revived.max(rebooted) > Some(detection.at);
    is_mended || is_listed(world, instance) == Some(false)
}

/// Whether the instance is still one of the cluster's, if anything tells.
pub fn is_listed(world: &World, instance: &InstanceId) -> Option<bool> {
    let in_fleet = world.sagemaker_nodes.last().map(|fleet| fleet.instances.contains_key(instance));
    in_fleet
        .or_else(|| Some(world.inventory.last()?.members.iter().any(|it| it.instance == *instance)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::{finding, healthy};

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
            follow(&mut known, &report(second, message), finding(Cause::GpuHardware, "xid", false));
        }
        known.iter().map(|it| (it.remedy, it.at.as_second())).collect()
    }

    #[test]
    fn an_instance_keeps_its_gravest_fault_until_the_agent_withdraws_it() {
        let (reboot, replace) =
            ("NvidiaErrorReboot is now: True", "NvidiaErrorTerminate is now: True");
        assert_eq!(after(&[reboot, reboot]), [(Remedy::Reboot, 0)]);
        assert_eq!(after(&[reboot, replace, reboot, replace]), [(Remedy::Replace, 1)]);
        assert_eq!(after(&[reboot, "NvidiaErrorReboot is now: False"]), []);
        assert_eq!(after(&[replace, "NvidiaErrorReboot is now: False"]), [(Remedy::Replace, 0)]);
    }

    #[test]
    fn a_report_calls_for_a_replacement_unless_it_names_a_reboot() {
        for (report, remedy) in [
            (r#""msg":"DCGM Policy Violation found ","data: ":{"ErrNum":79}"#, Remedy::Replace),
            (r#""Action":"replace","Message":"GPU needs a reboot""#, Remedy::Replace),
            (r#""Action": "reboot""#, Remedy::Reboot),
        ] {
            assert_eq!(after(&[report]), [(remedy, 0)], "{report}");
        }
    }

    #[test]
    fn a_fault_ends_with_a_reboot_that_mends_it_or_with_its_instance_and_not_with_age() {
        let mut known = Vec::new();
        follow(&mut known, &report(10, "ErrorReboot"), finding(Cause::GpuHardware, "xid", false));
        let world = World { now: Timestamp::UNIX_EPOCH + MEMORY * 9, ..healthy() };
        let is_over =
            |fault: &Detection, second| is_over(&world, fault, Timestamp::from_second(second).ok());
        assert_eq!([is_over(&known[0], 5), is_over(&known[0], 15)], [false, true]);
        assert!(!is_over(&Detection { remedy: Remedy::Replace, ..known[0].clone() }, 15));
        assert!(is_over(&Detection { instance: Some("i-9".into()), ..known[0].clone() }, 5));
    }

    #[test]
    fn a_programs_own_fault_is_no_fault_of_the_node() {
        assert_eq!(after(&["reason: XidUserAppError"]), []);
    }
}
