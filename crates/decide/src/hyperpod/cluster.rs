//! Tells a failure that stands from a FailureMessage that is left over.

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::{Cluster, ClusterFailure, ClusterStatus, ClusterWatch, Group};
use headwarden_model::{Captured, Cause};
use jiff::Timestamp;

/// The rule of a rollback that left no FailureMessage.
const ROLLED_BACK: &str = "rolled-back";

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
    let failure = (finding.clone())
        .and_then(|finding| told(before, &cluster, finding, now))
        .or_else(|| untold(before, &cluster, now));
    let leftover = finding.filter(|_| failure.as_ref().is_none_or(|failure| failure.is_presumed));
    ClusterWatch {
        resized_at: same_size.map_or(now, |before| before.resized_at),
        was_seen_resizing: same_size.map_or(before.is_some(), |before| before.was_seen_resizing),
        leftover: leftover.map(|finding| new(finding, Vec::new(), None)),
        failure,
        cluster,
        plan_fault: None,
    }
}

fn new(finding: Finding, wanted: Vec<Group>, seen_at: Option<Timestamp>) -> ClusterFailure {
    ClusterFailure { finding, wanted, retried: false, is_presumed: false, seen_at }
}

fn is_failing(cluster: &Cluster) -> bool {
    matches!(cluster.status, ClusterStatus::Failed | ClusterStatus::RollingBack)
}

/// The failure that the FailureMessage tells of, if it stands.
fn told(
    before: Option<&ClusterWatch>,
    cluster: &Cluster,
    finding: Finding,
    now: Timestamp,
) -> Option<ClusterFailure> {
    let same_message =
        before.filter(|before| before.cluster.failure_message == cluster.failure_message);
    if let Some(known) = same_message.and_then(|before| before.failure.as_ref()) {
        let finding = if known.finding.rule == ROLLED_BACK { &known.finding } else { &finding };
        return carried(known, before, cluster, now)
            .map(|it| ClusterFailure { finding: finding.clone(), ..it });
    }

    // A whole rollback can pass between two readings, and leave only a new message.
    let is_new = before.is_some() && same_message.is_none();
    let is_presumed = before.is_none()
        && cluster.status == ClusterStatus::InService
        && cluster.short_groups().next().is_some();
    let seen_at = (before.is_some() || cluster.status == ClusterStatus::RollingBack).then_some(now);
    (is_failing(cluster) || is_new || is_presumed)
        .then(|| ClusterFailure { is_presumed, ..new(finding, wanted(before, cluster), seen_at) })
}

/// A rollback that has no message: of the cluster, or of a group that missed its MinCount.
fn untold(
    before: Option<&ClusterWatch>,
    cluster: &Cluster,
    now: Timestamp,
) -> Option<ClusterFailure> {
    let known = before.and_then(|before| before.failure.as_ref());
    if let Some(known) = known.filter(|known| known.finding.rule == ROLLED_BACK) {
        return carried(known, before, cluster, now);
    }
    let was_given_up = |old: &&Group| {
        old.current < old.setup.least
            && cluster.group(&old.name).is_some_and(|new| new.target < old.setup.least)
    };
    let old_groups = before.iter().flat_map(|before| &before.cluster.groups);
    let given_up: Vec<_> = old_groups.filter(was_given_up).cloned().collect();
    let (summary, wanted) = match cluster.status {
        ClusterStatus::RollingBack => ("SageMaker rolled it back", wanted(before, cluster)),
        ClusterStatus::Deleting => return None,
        _ if given_up.is_empty() => return None,
        _ => ("its target was lowered before it reached its MinCount", given_up),
    };
    let finding = Finding {
        cause: Cause::HyperpodScaling,
        rule: ROLLED_BACK.to_owned(),
        symptom: true,
        summary: summary.to_owned(),
        advice: "SageMaker gave no reason. If you gave up on it yourself, dismiss this.".to_owned(),
        specific_advice: None,
        evidence: Captured::new(""),
    };
    Some(new(finding, wanted, Some(now)))
}

/// A known failure after one more reading, unless a later operation has now ended well.
fn carried(
    known: &ClusterFailure,
    before: Option<&ClusterWatch>,
    cluster: &Cluster,
    now: Timestamp,
) -> Option<ClusterFailure> {
    let is_settled =
        cluster.status == ClusterStatus::InService && cluster.short_groups().next().is_none();
    let has_grown =
        |old: &Group| cluster.group(&old.name).is_some_and(|new| new.current >= old.target);
    let has_all_it_wanted = !known.wanted.is_empty() && known.wanted.iter().all(has_grown);
    if is_settled && (known.retried || has_all_it_wanted) {
        return None;
    }
    // The same message after a new attempt is a new failure, perhaps with another target.
    if is_failing(cluster) && known.retried {
        return Some(new(known.finding.clone(), wanted(before, cluster), Some(now)));
    }
    // Only the sizes are of the past. A training plan, for one, may have become active since.
    let refreshed = |old: &Group| Group {
        current: old.current,
        target: old.target,
        ..cluster.group(&old.name).unwrap_or(old).clone()
    };
    Some(ClusterFailure {
        retried: !is_failing(cluster) && !is_settled,
        wanted: known.wanted.iter().map(refreshed).collect(),
        ..known.clone()
    })
}

/// The groups that are short, with the higher of their old and new targets.
fn wanted(before: Option<&ClusterWatch>, cluster: &Cluster) -> Vec<Group> {
    let mut wanted: Vec<_> = cluster.short_groups().cloned().collect();
    // The message can come a reading after the rollback that it is about.
    let untold = before
        .and_then(|it| it.failure.as_ref())
        .filter(|it| it.finding.rule == ROLLED_BACK && !it.retried);
    let were_short = before.iter().flat_map(|before| before.cluster.short_groups());
    for old in were_short.chain(untold.iter().flat_map(|it| &it.wanted)) {
        let is_lowered = cluster.group(&old.name).is_none_or(|new| new.target < old.target);
        if is_lowered {
            wanted.retain(|group| group.name != old.name);
            wanted.push(old.clone());
        }
    }
    wanted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::{cluster, finding};
    use ClusterStatus::{InService, RollingBack, Updating};

    /// After each reading, the target that the standing failure remembers.
    fn story(least: u32, readings: &[(ClusterStatus, u32, u32, bool)]) -> Vec<Option<u32>> {
        let mut watch = None;
        let mut step =
            |(status, current, target, has_message): &(ClusterStatus, u32, u32, bool)| {
                let finding =
                    has_message.then(|| finding(Cause::AwsCapacity, "no-capacity", false));
                let mut cluster = cluster(status.clone(), *current, *target);
                cluster.groups[0].setup.least = least.min(*target);
                cluster.failure_message = finding.as_ref().map(|finding| finding.evidence.clone());
                let next = follow(watch.as_ref(), cluster, finding, Timestamp::UNIX_EPOCH);
                watch.insert(next).failure.as_ref().map(|failure| failure.wanted[0].target)
            };
        readings.iter().map(&mut step).collect()
    }

    #[test]
    fn a_rollback_stands_until_a_later_update_succeeds() {
        for has_message in [true, false] {
            let readings = [
                (Updating, 2, 8, false),
                (RollingBack, 2, 2, has_message),
                (InService, 2, 2, has_message),
                (Updating, 2, 8, has_message),
                (InService, 8, 8, has_message),
            ];
            assert_eq!(story(0, &readings), [None, Some(8), Some(8), Some(8), None]);
        }
    }

    #[test]
    fn a_second_rollback_remembers_its_own_target() {
        let readings = [
            (RollingBack, 2, 8, true),
            (Updating, 2, 4, true),
            (RollingBack, 2, 2, true),
            (InService, 2, 2, true),
        ];
        assert_eq!(story(0, &readings), [Some(8), Some(8), Some(4), Some(4)]);
    }

    #[test]
    fn a_message_that_comes_after_its_rollback_keeps_the_target() {
        let readings =
            [(Updating, 2, 8, false), (RollingBack, 2, 2, false), (InService, 2, 2, true)];
        assert_eq!(story(0, &readings), [None, Some(8), Some(8)]);
    }

    #[test]
    fn a_rollback_between_two_readings_is_not_missed() {
        assert_eq!(story(0, &[(Updating, 2, 8, false), (InService, 2, 2, true)]), [None, Some(8)]);
    }

    #[test]
    fn a_group_that_missed_its_min_count_is_remembered_and_a_scale_down_is_not() {
        let readings =
            [(InService, 1, 8, false), (InService, 1, 0, false), (InService, 0, 0, false)];
        assert_eq!(story(4, &readings), [None, Some(8), Some(8)]);
        assert_eq!(story(0, &readings), [None, None, None]);
    }

    #[test]
    fn a_message_from_before_we_watched_is_history() {
        assert_eq!(story(0, &[(InService, 2, 2, true), (Updating, 2, 8, true)]), [None, None]);
    }
}
