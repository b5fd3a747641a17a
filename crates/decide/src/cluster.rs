//! Tells a failure that stands from a FailureMessage that is left over.

use headwarden_model::{Cluster, ClusterFailure, ClusterStatus, ClusterWatch, Finding, Group};
use jiff::Timestamp;

/// Follows the cluster by one reading. `finding` explains its FailureMessage, if it has one.
///
/// A failure stands from when it is seen until its message goes or a later operation ends well.
pub fn follow(
    before: Option<&ClusterWatch>,
    cluster: Cluster,
    finding: Option<Finding>,
    now: Timestamp,
) -> ClusterWatch {
    let sizes = |cluster: &Cluster| {
        cluster.groups.iter().map(|g| (g.current, g.target)).collect::<Vec<_>>()
    };
    let same_size = before.filter(|before| sizes(&before.cluster) == sizes(&cluster));
    ClusterWatch {
        resized_at: same_size.map_or(now, |before| before.resized_at),
        failure: finding.and_then(|finding| standing(before, &cluster, finding)),
        cluster,
    }
}

fn standing(
    before: Option<&ClusterWatch>,
    cluster: &Cluster,
    finding: Finding,
) -> Option<ClusterFailure> {
    let short = |cluster: &Cluster| -> Vec<Group> {
        cluster.groups.iter().filter(|g| g.is_short()).cloned().collect()
    };
    let same_message =
        before.filter(|before| before.cluster.failure_message == cluster.failure_message);
    let failing = matches!(cluster.status, ClusterStatus::Failed | ClusterStatus::RollingBack);
    let in_service = cluster.status == ClusterStatus::InService;

    if let Some(known) = same_message.and_then(|before| before.failure.as_ref()) {
        if known.retried && in_service && short(cluster).is_empty() {
            return None;
        }
        let retried = !failing && (known.retried || !in_service || !short(cluster).is_empty());
        return Some(ClusterFailure { finding, wanted: known.wanted.clone(), retried });
    }

    // A whole rollback can pass between two readings, and leave only a new message.
    let is_new = before.is_some() && same_message.is_none();
    let found_short = before.is_none() && in_service && !short(cluster).is_empty();
    let wanted =
        [Some(cluster), before.map(|before| &before.cluster)].into_iter().flatten().map(short);
    (failing || is_new || found_short).then(|| ClusterFailure {
        finding,
        wanted: wanted.into_iter().find(|groups| !groups.is_empty()).unwrap_or_default(),
        retried: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::{cluster, finding};
    use ClusterStatus::{InService, RollingBack, Updating};
    use headwarden_model::Cause;

    /// After each reading, the target that the standing failure remembers.
    fn story(readings: &[(ClusterStatus, u32, u32, bool)]) -> Vec<Option<u32>> {
        let mut watch = None;
        let mut step =
            |(status, current, target, has_message): &(ClusterStatus, u32, u32, bool)| {
                let finding =
                    has_message.then(|| finding(Cause::AwsCapacity, "no-capacity", false));
                let mut cluster = cluster(status.clone(), *current, *target);
                cluster.failure_message = finding.as_ref().map(|finding| finding.evidence.clone());
                let next = follow(watch.as_ref(), cluster, finding, Timestamp::UNIX_EPOCH);
                watch.insert(next).failure.as_ref().map(|failure| failure.wanted[0].target)
            };
        readings.iter().map(&mut step).collect()
    }

    #[test]
    fn a_rollback_stands_until_a_later_update_succeeds() {
        let readings = [
            (Updating, 2, 8, false),
            (RollingBack, 2, 2, true),
            (InService, 2, 2, true),
            (Updating, 2, 8, true),
            (InService, 8, 8, true),
        ];
        assert_eq!(story(&readings), [None, Some(8), Some(8), Some(8), None]);
    }

    #[test]
    fn a_rollback_between_two_readings_is_not_missed() {
        assert_eq!(story(&[(Updating, 2, 8, false), (InService, 2, 2, true)]), [None, Some(8)]);
    }

    #[test]
    fn a_message_from_before_we_watched_is_history() {
        assert_eq!(story(&[(InService, 2, 2, true), (Updating, 2, 8, true)]), [None, None]);
    }
}
