//! Reads the cluster's events, and keeps what no later one has settled.

use headwarden_model::InstanceId;
use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::{Activity, ClusterEvent, FailedStep, Happening, Phase, Topic};
use jiff::{SignedDuration, Timestamp};

/// How long SageMaker keeps an event.
pub const RETENTION: SignedDuration = SignedDuration::from_hours(14 * 24);

/// A failure that is older when we first hear of it is history, unless the cluster still shows it.
const LIVE: SignedDuration = SignedDuration::from_hours(1);

const MAX_KEPT: usize = 4096;

/// The first topic with a phrase in the description is the event's.
const TOPICS: [(Topic, &[&str]); 12] = [
    // These can fail without harm, or say "failed" of something else.
    (
        Topic::Housekeeping,
        &[
            "unused customer eni",
            "delete customer eni",
            "eni successfully deleted",
            "orchestration-ready",
            "execution status",
            "queued for node replacement",
            "munge key",
            // Only a cluster with continuous provisioning has events, and it must not have this file.
            "no provisioning_parameters",
        ],
    ),
    (
        Topic::Patching,
        &[
            "updateclustersoftware",
            "update batch",
            "root volume",
            "baking period",
            "for node replacement",
            "schedulable state",
            "pods evicted",
            "updated successfully",
            "failed to update.",
            "previous ami",
            "failedmaintenance",
        ],
    ),
    (Topic::Replacement, &["instance replacement"]),
    (Topic::Reboot, &["instance reboot", "reboot of ec2", "reboot request"]),
    (
        Topic::Termination,
        &["termination of ec2", "terminate ec2", "successfully terminated", "instance deletion"],
    ),
    (Topic::FileSystem, &["fsx creation", "fsx deletion", "fsx update", " fsx for "]),
    (Topic::Slurmdbd, &["slurm component"]),
    (Topic::AccountingDatabase, &["accounting database"]),
    (Topic::SlurmConfig, &["slurm configuration", "slurm was reconfigured"]),
    (
        Topic::Kubernetes,
        &["access entr", "kubernetes config", "autoscaling ", "customresourcedefinition"],
    ),
    (
        Topic::Launch,
        &[
            "ec2 instance",
            "ec2instanceid",
            "instance creation",
            "customer eni",
            "capacityreservation",
            "network configuration",
            "custom ami",
            "found subnet",
            "provisioning_parameters",
        ],
    ),
    (
        Topic::Operation,
        &[
            " scaling in cluster",
            " scaling started",
            " creation in cluster",
            " update in cluster",
            " deletion in cluster",
            "cluster creation",
            "cluster update",
            "cluster operation",
            "cluster deletion",
            "group creation",
            "group update",
            "group deletion",
        ],
    ),
];

/// Likewise for how far it has got.
const PHASES: [(Phase, &[&str]); 3] = [
    (Phase::Failed, &["failed to ", " failed", "is unhealthy", "drift detected"]),
    (Phase::Started, &[" started", "is starting", "in progress", " initiated", "been scheduled"]),
    (
        Phase::Succeeded,
        &[
            "success",
            "succeeded",
            " completed",
            "validation passed",
            "is healthy",
            "has recovered",
            "restored to",
        ],
    ),
];

/// With any of these, a word of success is no success.
const DOUBTS: [&str; 8] =
    ["unsuccessful", " not ", "n't", "error", "partial", "cancel", "timed out", "previous"];

pub fn classify(event: &ClusterEvent) -> (Topic, Phase) {
    fn first<T: Copy>(table: &[(T, &[&str])], text: &str) -> Option<T> {
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        table.iter().find(|(_, phrases)| has(phrases)).map(|(value, _)| *value)
    }
    let text = without_names(event.description.reveal());
    let topic = first(&TOPICS, &text).unwrap_or(Topic::Other);
    let phase = match first(&PHASES, &text) {
        // SageMaker also says this during scaling that succeeds.
        _ if topic == Topic::Housekeeping || text.contains("request to service failed") => {
            Phase::Noted
        }
        _ if event.is_error => Phase::Failed,
        Some(Phase::Succeeded) if DOUBTS.iter().any(|word| text.contains(word)) => Phase::Noted,
        phase => phase.unwrap_or(Phase::Noted),
    };
    match (topic, phase) {
        // What is not understood can be bad news, and never good.
        (Topic::Other, Phase::Failed) => (Topic::Operation, phase),
        (Topic::Other, _) => (topic, Phase::Noted),
        _ => (topic, phase),
    }
}

/// In lower case. The guide has "Instance creation", where a real cluster has "Instance i-1 creation".
///
/// A cluster or a group may be called anything, such as `failed-1`, so their names go too.
fn without_names(description: &str) -> String {
    let words = Vec::from_iter(description.split_whitespace());
    let is_name = |at: usize| {
        let follows_its_kind =
            ["Cluster", "IG", "InstanceGroup", "Group"].contains(&words[at.max(1) - 1]);
        let is_verb =
            ["creation", "update", "operation", "deletion", "scaling"].contains(&words[at]);
        words[at].starts_with("i-") || (at > 0 && follows_its_kind && !is_verb)
    };
    let kept = (0..words.len()).filter(|at| !is_name(*at)).map(|at| words[at]);
    Vec::from_iter(kept).join(" ").to_lowercase()
}

/// The event in our own words, since its description is not for every reader.
pub fn summary(event: &ClusterEvent) -> String {
    let (topic, phase) = classify(event);
    let of = event.instance.as_ref().map(|instance| format!(" of {instance}")).unwrap_or_default();
    let within = event.group.as_ref().map(|group| format!(" in {group}")).unwrap_or_default();
    format!("{topic}{of}{within}: {phase}")
}

/// Takes in events, which may repeat earlier ones. `explain` gives a description its finding.
pub fn follow(
    activity: &mut Activity,
    events: &[ClusterEvent],
    now: Timestamp,
    mut explain: impl FnMut(&str) -> Finding,
) {
    let mut in_order: Vec<_> = events.iter().collect();
    in_order.sort_by_key(|event| event.time);
    for event in in_order {
        note_placement(activity, event);
        let (topic, phase) = classify(event);
        let description = event.description.reveal();
        let instance = event.instance.clone().or_else(|| InstanceId::named_in(description));
        let what = Happening { topic, group: event.group.clone(), instance, at: event.time };
        match phase {
            Phase::Failed => {
                let (finding, form) =
                    (explain(description), form(description, what.instance.as_ref()));
                fail(
                    activity,
                    FailedStep {
                        what,
                        event: event.id.clone(),
                        form,
                        finding,
                        is_explained: false,
                        is_live: now.duration_since(event.time) < LIVE,
                    },
                );
            }
            _ => go_on(activity, what, phase, description),
        }
    }

    let is_kept = |what: &Happening| now.duration_since(what.at) < RETENTION;
    activity.failures.retain(|failure| is_kept(&failure.what));
    activity.under_way.retain(is_kept);
    activity.last_reboot.retain(|_, at| now.duration_since(*at) < RETENTION);
    activity.failures.drain(..activity.failures.len().saturating_sub(MAX_KEPT));
    activity.under_way.drain(..activity.under_way.len().saturating_sub(MAX_KEPT));
}

/// Enough of a description to tell it from the others.
fn form(description: &str, instance: Option<&InstanceId>) -> String {
    let words =
        description.split(' ').filter(|word| instance.is_none_or(|id| *word != id.as_ref()));
    words.take(4).collect::<Vec<_>>().join(" ")
}

fn is_same_matter(a: &Happening, b: &Happening) -> bool {
    (a.topic, &a.group, &a.instance) == (b.topic, &b.group, &b.instance)
}

fn fail(activity: &mut Activity, mut step: FailedStep) {
    activity
        .under_way
        .retain(|begun| !is_same_matter(begun, &step.what) || begun.at > step.what.at);
    // An event that no rule knows has still failed, and its FailureMessage may say why.
    step.finding.symptom |= step.finding.rule == Finding::UNRECOGNISED;
    let same = activity
        .failures
        .iter_mut()
        .find(|known| is_same_matter(&known.what, &step.what) && known.form == step.form);
    match same {
        Some(known) if known.what.at < step.what.at => *known = step,
        Some(_) => {}
        None => activity.failures.push(step),
    }
}

fn go_on(activity: &mut Activity, what: Happening, phase: Phase, description: &str) {
    if phase == Phase::Succeeded {
        activity.failures.retain(|failure| !settles(&what, &failure.what));
    }
    if matches!(what.topic, Topic::Reboot | Topic::Replacement) && phase != Phase::Noted {
        activity.under_way.retain(|begun| !is_same_matter(begun, &what) || begun.at > what.at);
        let is_known = activity.under_way.iter().any(|begun| is_same_matter(begun, &what));
        if phase == Phase::Started && !is_known {
            activity.under_way.push(what.clone());
        }
    }

    if let (Topic::Reboot, Phase::Succeeded, Some(instance)) = (what.topic, phase, &what.instance) {
        let at = activity.last_reboot.entry(instance.clone()).or_insert(what.at);
        *at = what.at.max(*at);
    }

    let Some(group) = what.group else { return };
    let latest = |at: &mut Timestamp| *at = what.at.max(*at);
    if !matches!(what.topic, Topic::Housekeeping | Topic::Other) {
        activity.last_progress.entry(group.clone()).and_modify(latest).or_insert(what.at);
    }
    // An instance that has only been provisioned has its scripts still to run.
    let is_whole_instance = what.instance.is_some()
        && phase == Phase::Succeeded
        && description.contains("completed successfully");
    if matches!(what.topic, Topic::Launch | Topic::Replacement) && is_whole_instance {
        activity.last_launch.entry(group.clone()).and_modify(latest).or_insert(what.at);
    }
}

/// Notes which subnet and which pool of capacity each group launches into. The events are in order.
pub fn note_placement(activity: &mut Activity, event: &ClusterEvent) {
    let (Some(group), description) = (event.group.clone(), event.description.reveal()) else {
        return;
    };
    let subnet = description.strip_prefix("Found Subnet ").and_then(|rest| rest.split(' ').next());
    if let Some(subnet) = subnet {
        activity.subnets.insert(group, subnet.into());
    } else if description.starts_with("Found CapacityReservation") {
        activity.reserved.insert(group, true);
    } else if description.starts_with("No CapacityReservation") {
        activity.reserved.insert(group, false);
    }
}

/// Whether a success puts an end to an earlier failure.
fn settles(success: &Happening, failure: &Happening) -> bool {
    let covers_group = success.group.is_none() || success.group == failure.group;
    let covers = match (success.topic, failure.topic) {
        // A group's scaling "completes" within seconds, before any launch. It only ends an earlier effort.
        (Topic::Operation, Topic::Launch | Topic::Replacement) => {
            success.group.is_some() && covers_group && success.at.duration_since(failure.at) >= LIVE
        }
        (Topic::Reboot | Topic::Replacement | Topic::Termination, _) => {
            is_same_matter(success, failure)
        }
        // A launch has many steps, and one that works says nothing of another.
        (Topic::Launch, _) => false,
        (a, b) => {
            a == b
                && covers_group
                && (success.instance.is_none() || success.instance == failure.instance)
        }
    };
    covers && success.at > failure.at
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::finding;
    use headwarden_model::{Captured, Cause};

    /// A description in each of the documented and captured forms, behind its topic and phase.
    const FORMS: &str = "\
operation started Cluster ml update started successfully
operation failed Failed to start Cluster ml update
operation succeeded Instance Group gpu scaling in Cluster ml completed successfully
operation failed Instance Group gpu scaling in Cluster ml failed
operation failed Cluster creation failed: controller and login nodes did not become ready within the expected time
other noted Request to service failed. If failure persists after retry, contact customer support.
launch noted Found Subnet subnet-1 in AZ usw2-az4 with SecurityGroupIds sg-1 for IG gpu in Cluster ml
launch noted No CapacityReservation found for Cluster ml and IG gpu, using on-demand pool
launch failed Failed to create Customer ENI for instance in Cluster ml and IG gpu
launch failed Failed to provision EC2 Instance in Cluster ml and IG gpu
launch failed Instance creation in Cluster ml and InstanceGroup gpu failed
launch started Instance lifecycle script execution for EC2InstanceId i-1 has Started
launch succeeded Instance lifecycle script execution for EC2 Instance i-1 has Succeeded
launch failed Instance lifecycle script execution for EC2 Instance i-1 has Failed. To view lifecycle script logs, visit log group
housekeeping noted No provisioning_parameters.json found in LifeCycleScript S3 Path for controller group head
replacement started Instance i-1 is starting as part of instance replacement in Cluster ml and IG gpu
replacement succeeded Instance i-1 creation completed successfully as part of instance replacement in Cluster ml and IG gpu
replacement failed Instance i-1 failed to start as part of instance replacement in Cluster ml and IG gpu
reboot started Reboot of EC2 Instance i-1 is currently in progress on Cluster ml and IG gpu
reboot succeeded Instance reboot i-1 in Cluster ml and IG gpu completed successfully
reboot failed Failed to submit reboot request for EC2 Instance i-1 in Cluster ml and IG gpu
termination failed Failed to terminate EC2 Instance i-1 in Cluster ml and IG gpu
patching started UpdateClusterSoftware initiated for IG gpu in Cluster ml using rolling strategy.
patching started Root volume replacement started for Instance i-1 in IG gpu.
patching failed Failed to complete UpdateClusterSoftware for IG gpu in Cluster ml.
patching failed Instance i-1 in IG gpu failed to update. Rollback initiated.
patching succeeded Instance i-1 in IG gpu updated successfully.
file-system failed Failed to create FSx for IG gpu in Cluster ml
slurm-config failed Slurm configuration drift detected: partition ops
slurm-config succeeded Slurm configuration drift validation passed
slurm-config succeeded Slurm was reconfigured successfully. Slurm config updated to match desired state
slurmdbd succeeded Slurm component slurmdbd has recovered.
slurmdbd failed Slurm component slurmdbd is unhealthy. slurmdbd is not running.
kubernetes failed EKS Access Entries creation failed for Cluster ml
housekeeping noted 3 node(s) lost orchestration-ready status.
housekeeping noted Failed to delete unused Customer ENIs for EC2 Instance i-1 in Cluster ml and IG gpu
housekeeping noted Failed instances in IG gpu in Cluster ml queued for node replacement.
housekeeping noted Successfully created and stored munge key
launch succeeded Instance i-1 creation in Cluster ml and InstanceGroup gpu completed successfully
launch succeeded EC2 Instance i-1 successfully provisioned in Cluster failed-1 and InstanceGroup gpu
termination succeeded Instance i-1 deletion in Cluster ml and InstanceGroup gpu completed successfully
termination succeeded EC2 Instance  successfully terminated in Cluster ml and InstanceGroup gpu
reboot succeeded Instance i-1 reboot in Cluster ml and InstanceGroup gpu completed successfully
operation started InstanceGroup gpu scaling started successfully in Cluster ml
operation succeeded Cluster ml creation completed successfully
operation succeeded Instance Group gpu creation in Cluster ml completed successfully
operation noted Cluster ml update was unsuccessful
operation noted Instance Group gpu scaling in Cluster ml completed with errors
operation failed Novel step of InstanceGroup gpu failed
other noted Novel step of InstanceGroup gpu completed successfully";

    fn event(second: i64, description: &str) -> ClusterEvent {
        ClusterEvent {
            id: second.to_string(),
            time: Timestamp::from_second(second).unwrap(),
            group: Some("gpu".into()),
            instance: description.contains("i-1").then(|| "i-1".into()),
            is_error: false,
            description: Captured::new(description),
        }
    }

    /// What is left, which must not depend on their order or on hearing them twice.
    fn after(descriptions: &[&str]) -> (usize, usize) {
        let events: Vec<_> = (0..).zip(descriptions).map(|(at, text)| event(at, text)).collect();
        let explain = |text: &str| finding(Cause::HyperpodProvisioning, text, true);
        let mut activity = Activity::default();
        follow(&mut activity, &events, Timestamp::UNIX_EPOCH, explain);
        let (once, newest_first) = (activity.clone(), Vec::from_iter(events.into_iter().rev()));
        follow(&mut activity, &newest_first, Timestamp::UNIX_EPOCH, explain);
        assert_eq!(activity, once);
        (activity.failures.len(), activity.under_way.len())
    }

    #[test]
    fn every_documented_form_has_its_topic_and_phase() {
        for line in FORMS.lines() {
            let description = line.splitn(3, ' ').last().unwrap();
            let (topic, phase) = classify(&event(0, description));
            assert_eq!(format!("{topic} {phase} {description}"), line);
        }
    }

    #[test]
    fn a_group_is_reserved_only_until_it_falls_back_on_the_pool() {
        let mut activity = Activity::default();
        for (description, is_reserved) in
            [("Found CapacityReservation ID cr-1", true), ("No CapacityReservation found", false)]
        {
            note_placement(&mut activity, &event(0, description));
            assert_eq!(activity.reserved[&"gpu".into()], is_reserved);
        }
    }

    #[test]
    fn a_recovery_is_under_way_until_it_ends() {
        let begun = "Reboot of EC2 Instance i-1 is currently in progress";
        assert_eq!(after(&[begun, begun]), (0, 1));
        assert_eq!(after(&[begun, "Instance reboot i-1 completed successfully"]), (0, 0));
        assert_eq!(after(&[begun, "Instance reboot i-1 failed"]), (1, 0));
    }

    #[test]
    fn a_failed_launch_outlasts_what_says_nothing_of_launches() {
        let failed = "Failed to provision EC2 Instance";
        for later in [
            "Successfully created Customer ENI",
            "Instance i-1 deletion in Cluster ml and InstanceGroup gpu completed successfully",
            "Instance Group gpu scaling in Cluster ml completed successfully",
            "Novel step of InstanceGroup gpu completed successfully",
        ] {
            assert_eq!(after(&[failed, later]), (1, 0), "{later}");
        }
    }

    #[test]
    fn a_failed_launch_is_not_held_against_a_scaling_of_hours_later() {
        let scaled = "Instance Group gpu scaling in Cluster ml completed successfully";
        let events = [event(0, "Failed to provision EC2 Instance"), event(7200, scaled)];
        let (mut activity, explain) =
            (Activity::default(), |text: &str| finding(Cause::AwsCapacity, text, true));
        follow(&mut activity, &events, events[1].time, explain);
        assert_eq!(activity.failures, []);
    }
}
