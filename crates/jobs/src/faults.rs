//! What a job's nodes have to say of its death.

use std::collections::BTreeSet;

use headwarden_diagnose::{Inquiry, Rules, mask};
use headwarden_model::job::{JobRecord, NodeFault};
use headwarden_model::{Captured, Cause};
use jiff::{SignedDuration, Timestamp};

use crate::read::STATE;

/// An epilog or a health check finds a node's fault a little after the job has died of it.
pub const AFTERMATH: SignedDuration = SignedDuration::from_mins(5);

/// A collective waits up to 30 minutes for a rank whose node has gone.
const LEAD_UP: SignedDuration = SignedDuration::from_mins(35);

/// When more nodes than this fail at once, it is for one reason.
const MAX_WEIGHED: usize = 64;

/// Adds the faults that its nodes had while it ran. Where its own output shows no more than a
/// symptom, one that came near its end is the cause.
pub fn weigh_node_faults(record: &mut JobRecord, faults: &[NodeFault], rules: &Rules) {
    let status = record.job.status;
    let Some(start) = status.start else { return };
    let end = status.end.filter(|_| status.state.has_ended()).unwrap_or_else(Timestamp::now);
    let nodes: BTreeSet<_> = record.job.node_names().into_iter().collect();
    let key = |fault: &NodeFault| {
        (fault.node.clone(), fault.reason.as_ref().map(|reason| reason.reveal().to_owned()))
    };
    let (known, mut listed) =
        (record.node_faults.len(), BTreeSet::from_iter(record.node_faults.iter().map(key)));
    let its = faults.iter().filter(|fault| {
        nodes.contains(&fault.node) && (start..=end + AFTERMATH).contains(&fault.at)
    });
    let masked = its.map(|fault| NodeFault {
        reason: fault.reason.as_ref().map(|reason| Captured::new(mask(reason.reveal()))),
        ..fault.clone()
    });
    record.node_faults.extend(masked.filter(|fault| listed.insert(key(fault))));

    let findings = &mut record.diagnosis.findings;
    let is_open = findings
        .first()
        .is_none_or(|top| top.read_next.is_some() || top.cause == Cause::SlurmNodeDown);
    if !(is_open && status.state.is_failure()) || record.node_faults.len() == known {
        return;
    }
    let mut inquiry = Inquiry::new(rules);
    for fault in
        record.node_faults.iter().filter(|fault| fault.at >= end - LEAD_UP).take(MAX_WEIGHED)
    {
        let reason = fault.reason.as_ref().map_or("", Captured::reveal);
        // Draining a node harms no job, so there only the reason counts.
        let failure =
            fault.state.contains("down").then(|| format!("Node failure on {} ", fault.node));
        inquiry.read_text(
            STATE,
            &format!("{}: {}({reason})", fault.node, failure.unwrap_or_default()),
        );
    }
    if let Some(mut clue) =
        inquiry.conclusion().findings.into_iter().find(|clue| clue.read_next.is_none())
    {
        clue.evidence.iter_mut().for_each(|quote| quote.line = None);
        findings.retain(|other| other.rule != clue.rule);
        findings.insert(0, clue);
    }
}

#[cfg(test)]
mod tests {
    use headwarden_model::job::{JobDetails, JobState};

    use super::*;

    #[test]
    fn a_nodes_fault_explains_a_symptom_and_never_overrules_a_cause() {
        const HANG: &str = "Watchdog caught collective operation timeout";
        let rules = Rules::built_in();
        for (log, node, minutes_before_end, state, reason, listed, cause) in [
            (HANG, "n1", 3, "down", "Not responding", 1, "slurm.node-down"),
            (HANG, "n1", -1, "drain", "NVRM: Xid (PCI:0:0): 79", 1, "gpu.hardware"),
            (HANG, "n1", 3, "drain", "new image", 1, "net.collective"),
            (HANG, "n1", 50, "down", "Not responding", 1, "net.collective"),
            (HANG, "n1", -9, "down", "Not responding", 0, "net.collective"),
            (HANG, "n9", 3, "down", "Not responding", 0, "net.collective"),
            ("CUDA out of memory", "n1", 3, "down", "Not responding", 1, "gpu.oom"),
        ] {
            let mut job = JobDetails::example(1, "/".as_ref());
            let end = Timestamp::now();
            (job.status.state, job.status.start, job.status.end) =
                (JobState::Failed, Some(end - SignedDuration::from_hours(1)), Some(end));
            let mut record = JobRecord { diagnosis: rules.diagnose(log), ..job.into() };
            let at = end - SignedDuration::from_mins(minutes_before_end);
            let fault = NodeFault {
                node: node.into(),
                at,
                state: state.into(),
                reason: Some(Captured::new(reason)),
            };
            weigh_node_faults(&mut record, &[fault.clone(), fault], &rules);
            assert_eq!(record.node_faults.len(), listed, "{reason} {minutes_before_end}");
            assert_eq!(record.diagnosis.cause().map(<&str>::from), Some(cause), "{reason}");
        }
    }
}
