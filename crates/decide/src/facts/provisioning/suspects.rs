//! Everything that some source says has failed, and that has not been put right since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::{
    Activity, ClusterFailure, ClusterStatus, FailedAttempt, FailedStep, Fleet, InstanceStatus,
    Lifecycle, Streams, Topic,
};
use headwarden_model::world::World;
use headwarden_model::{Captured, Cause, GroupName, InstanceId};
use jiff::{SignedDuration, Timestamp};

use crate::facts::launches::{STALLED, is_launching};

/// Attempts that fail within this of each other belong to one operation.
const ONE_OPERATION: SignedDuration = SignedDuration::from_hours(1);

/// An operation is rolled back within this of a script that fails or hangs in it.
const LONGEST_OPERATION: SignedDuration = SignedDuration::from_hours(6);

/// A whole launch takes 15 to 30 minutes, and a script that builds software somewhat longer.
const HUNG: SignedDuration = SignedDuration::from_mins(75);

/// How far back the events of a failure that is over are worth telling.
const LATELY: SignedDuration = SignedDuration::from_hours(24);

static HANGS: LazyLock<Finding> = LazyLock::new(|| Finding {
    cause: Cause::LifecycleTimeout,
    rule: "lifecycle-hung".to_owned(),
    symptom: false,
    summary: "the lifecycle script has run for over an hour".to_owned(),
    advice: "The last line of its log is the step that hangs; give it a timeout.".to_owned(),
    specific_advice: None,
    evidence: Captured::new(""),
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Now,
    /// That, and what is over but may be why someone asks.
    Lately,
}

impl When {
    /// What is worth looking into. The daemon has stored what is over as events.
    pub fn in_question(world: &World) -> Self {
        if world.site.is_one_pass { Self::Lately } else { Self::Now }
    }

    fn cluster_failure(self, world: &World) -> Option<&ClusterFailure> {
        let watch = world.sagemaker.last_if_on()?;
        // Groups that are growing are not short because of a message of unknown age.
        let is_growing = || watch.cluster.short_groups().all(|group| is_launching(world, group));
        let standing = watch.failure.as_ref().filter(|it| !it.is_presumed || !is_growing());
        standing.or(watch.leftover.as_ref().filter(|_| self == Self::Lately))
    }
}

/// An instance that failed, or a failure that names none.
#[derive(Clone, Default)]
pub struct Suspect<'a> {
    pub instance: Option<InstanceId>,
    pub group: Option<GroupName>,
    /// SageMaker's word on it.
    pub said: Option<&'a Finding>,
    /// Its script's.
    pub attempt: Option<&'a FailedAttempt>,
    /// Set if only an event tells of it.
    pub topic: Option<Topic>,
    pub of_cluster: Option<&'a ClusterFailure>,
}

impl<'a> Suspect<'a> {
    fn said_of(instance: &InstanceId, group: &GroupName, said: &'a Finding) -> Self {
        Self {
            instance: Some(instance.clone()),
            group: Some(group.clone()),
            said: Some(said),
            ..Self::default()
        }
    }

    pub fn may_be_the_script(&self) -> bool {
        self.attempt.is_some() || self.said.is_some_and(may_be_the_script)
    }
}

/// It says that a script failed or hung, and leaves it to the log to say why.
pub fn is_the_script(finding: &Finding) -> bool {
    finding.cause == Cause::LifecycleTimeout
        || (finding.cause == Cause::LifecycleScript && finding.symptom)
}

fn may_be_the_script(finding: &Finding) -> bool {
    is_the_script(finding) || finding.is_vague()
}

struct Sources<'a> {
    world: &'a World,
    when: When,
    of_cluster: Option<&'a ClusterFailure>,
    /// The instance that the cluster's message blames. It names one, however many failed.
    named: Option<InstanceId>,
    fleet: Option<&'a Fleet>,
    /// The groups that lack instances, or did before a rollback hid it.
    lacking: BTreeSet<&'a GroupName>,
}

pub fn suspects(world: &World, when: When) -> Vec<Suspect<'_>> {
    let of_cluster = when.cluster_failure(world);
    let (fleet, lifecycle) =
        (world.sagemaker_nodes.last_if_on(), world.lifecycle_logs.last_if_on());
    let activity = world.cluster_events.last_if_on();
    let message = of_cluster.map(|it| &it.finding).filter(|finding| may_be_the_script(finding));
    let named = message.and_then(|finding| InstanceId::named_in(finding.evidence.reveal()));
    let sources =
        Sources { world, when, of_cluster, named, fleet, lacking: lacking(world, of_cluster) };

    let mut all = Vec::from_iter(of_cluster.map(|failure| sources.of_message(failure)));
    all.extend(fleet.into_iter().flat_map(of_fleet));
    all.extend(lifecycle.into_iter().flat_map(|lifecycle| sources.of_logs(lifecycle)));
    all.extend(lifecycle.into_iter().flat_map(|lifecycle| sources.of_hung(lifecycle)));
    all.extend(activity.into_iter().flat_map(|activity| sources.of_events(activity)));

    // Scripts that are merely slow, or were cut off by another's failure, are the last to be suspected.
    let blames_scripts = all.iter().filter_map(|it| it.said).find(|said| is_the_script(said));
    let has_lead = all.iter().any(|it| it.instance.is_some() && it.may_be_the_script());
    if let Some((said, lifecycle)) = blames_scripts.zip(lifecycle).filter(|_| !has_lead) {
        all.extend(sources.of_unfinished(lifecycle, said));
    }
    merged(all)
}

fn lacking<'a>(
    world: &'a World,
    of_cluster: Option<&'a ClusterFailure>,
) -> BTreeSet<&'a GroupName> {
    let short = world.sagemaker.last().into_iter().flat_map(|watch| watch.cluster.short_groups());
    let wanted = of_cluster.into_iter().flat_map(|failure| &failure.wanted);
    let instances =
        world.sagemaker_nodes.last().into_iter().flat_map(|fleet| fleet.instances.values());
    let not_up = instances
        .filter(|it| matches!(it.status, InstanceStatus::Failure | InstanceStatus::Pending));
    short.chain(wanted).map(|group| &group.name).chain(not_up.map(|it| &it.group)).collect()
}

/// One for each instance, however many sources name it.
fn merged(all: Vec<Suspect>) -> Vec<Suspect> {
    let (mut nameless, mut by_instance) = (Vec::new(), BTreeMap::<InstanceId, Suspect>::new());
    for new in all {
        let Some(id) = new.instance.clone() else {
            nameless.push(new);
            continue;
        };
        let known = by_instance.entry(id).or_insert_with(|| new.clone());
        let worth = |said: &&Finding| (!said.is_vague(), is_the_script(said));
        known.said = new.said.into_iter().chain(known.said).max_by_key(worth);
        known.group = known.group.take().or(new.group);
        known.attempt = known.attempt.or(new.attempt);
    }
    by_instance.into_values().chain(nameless).collect()
}

fn of_fleet(fleet: &Fleet) -> impl Iterator<Item = Suspect<'_>> {
    fleet.failures.iter().map(|(id, finding)| Suspect {
        instance: Some(id.clone()),
        group: fleet.instances.get(id).map(|instance| instance.group.clone()),
        said: Some(finding),
        ..Suspect::default()
    })
}

impl<'a> Sources<'a> {
    fn of_message(&self, failure: &'a ClusterFailure) -> Suspect<'a> {
        let is_apart = |c: char| !c.is_ascii_alphanumeric() && !"-_/".contains(c);
        let mut words = failure.finding.evidence.reveal().split(is_apart);
        let in_stream = words.find_map(|word| Streams::Lifecycle.writer(word));
        let listed = self.named.as_ref().and_then(|id| self.fleet?.instances.get(id));
        Suspect {
            instance: self.named.clone(),
            group: in_stream.map(|(group, _)| group).or(listed.map(|it| it.group.clone())),
            said: Some(&failure.finding),
            of_cluster: Some(failure),
            ..Suspect::default()
        }
    }

    fn of_logs(&self, lifecycle: &'a Lifecycle) -> impl Iterator<Item = Suspect<'a>> {
        let failed = lifecycle.failed.iter();
        failed.filter(|(id, attempt)| self.attempt_stands(id, attempt, lifecycle)).map(
            |(id, attempt)| Suspect {
                instance: Some(id.clone()),
                group: Some(attempt.group.clone()),
                attempt: Some(attempt),
                ..Suspect::default()
            },
        )
    }

    /// Whether a failed attempt still matters. Its stream outlives the instance.
    fn attempt_stands(
        &self,
        id: &InstanceId,
        attempt: &FailedAttempt,
        lifecycle: &Lifecycle,
    ) -> bool {
        let has_recovered = lifecycle.has_succeeded_since(&attempt.group, attempt.at);
        let blamed = self.named.as_ref().and_then(|named| lifecycle.failed.get(named));
        let is_of_operation = match blamed {
            Some(blamed) => attempt.at.duration_since(blamed.at).abs() < ONE_OPERATION,
            None => !has_recovered && self.may_be_of_operation(attempt.at),
        };
        let was_never_up = self
            .world
            .sagemaker
            .last()
            .is_some_and(|it| it.cluster.status == ClusterStatus::Failed);
        let blames_scripts = |it: &ClusterFailure| it.finding.symptom || is_the_script(&it.finding);
        let failed_the_cluster = self.of_cluster.is_some_and(blames_scripts) && is_of_operation;
        was_never_up
            || failed_the_cluster
            || match self.fleet.map(|fleet| fleet.instances.get(id)) {
                Some(Some(instance)) => instance.status != InstanceStatus::Running,
                // The instance has gone, and the script that failed on it is still the group's.
                Some(None) => {
                    !has_recovered && self.world.now.duration_since(attempt.at) < LONGEST_OPERATION
                }
                None => !has_recovered,
            }
    }

    fn of_unfinished(
        &self,
        lifecycle: &'a Lifecycle,
        said: &'a Finding,
    ) -> impl Iterator<Item = Suspect<'a>> {
        let latest = lifecycle.unfinished.values().map(|(_, at)| *at).max().unwrap_or_default();
        let unfinished = lifecycle.unfinished.iter().filter(move |(id, (_, at))| {
            !self.is_running(id)
                && latest.duration_since(*at) < ONE_OPERATION
                && self.may_be_of_operation(*at)
        });
        unfinished.map(move |(id, (group, _))| Suspect::said_of(id, group, said))
    }

    fn of_hung(&self, lifecycle: &'a Lifecycle) -> impl Iterator<Item = Suspect<'a>> {
        let hung = lifecycle.unfinished.iter().filter(|(id, (_, at))| {
            let instance = self.fleet.and_then(|fleet| fleet.instances.get(*id));
            instance.is_some_and(|it| it.status == InstanceStatus::Pending)
                && self.world.now.duration_since(*at) > HUNG
        });
        hung.map(|(id, (group, _))| Suspect::said_of(id, group, &HANGS))
    }

    fn of_events(&self, activity: &'a Activity) -> impl Iterator<Item = Suspect<'a>> {
        activity.failures.iter().filter(|step| self.step_stands(step, activity)).map(|step| {
            Suspect {
                instance: step.what.instance.clone(),
                group: step.what.group.clone(),
                said: Some(&step.finding),
                topic: Some(step.what.topic),
                ..Suspect::default()
            }
        })
    }

    fn step_stands(&self, step: &FailedStep, activity: &Activity) -> bool {
        let (instance, group) = (step.what.instance.as_ref(), step.what.group.as_ref());
        let is_told =
            self.when == When::Lately && self.world.now.duration_since(step.what.at) < LATELY;
        let is_live = step.is_live || is_told;
        let lacks_instances = is_told
            || match group {
                Some(group) => self.lacking.contains(group),
                None => self.of_cluster.is_some_and(|it| !it.wanted.is_empty()),
            };
        let is_gone =
            instance.zip(self.fleet).is_some_and(|(id, fleet)| !fleet.instances.contains_key(id));
        match step.what.topic {
            Topic::Launch | Topic::Replacement => {
                let launched = group.and_then(|group| activity.last_launch.get(group));
                let is_overtaken =
                    launched.is_some_and(|at| *at > step.what.at) && !self.is_recent(step.what.at);
                // An instance that HyperPod could not even begin to replace runs on.
                let is_up = instance.is_some_and(|id| self.is_running(id));
                match is_up {
                    true => step.what.topic == Topic::Replacement && is_live,
                    false => lacks_instances && !is_overtaken,
                }
            }
            Topic::Operation => lacks_instances || (is_live && !step.finding.symptom),
            // The head node knows better.
            Topic::Slurmdbd => self.world.slurmdbd.fresh().is_err(),
            _ => is_live && !is_gone,
        }
    }

    fn is_running(&self, id: &InstanceId) -> bool {
        let instance = self.fleet.and_then(|fleet| fleet.instances.get(id));
        instance.is_some_and(|instance| instance.status == InstanceStatus::Running)
    }

    fn is_recent(&self, time: Timestamp) -> bool {
        self.world.now.duration_since(time) < STALLED * 2
    }

    /// Whether what happened then can be behind the failure that is being explained.
    fn may_be_of_operation(&self, time: Timestamp) -> bool {
        match self.of_cluster.map(|failure| failure.seen_at) {
            Some(None) => true,
            seen_at => {
                seen_at.flatten().unwrap_or(self.world.now).duration_since(time) < LONGEST_OPERATION
            }
        }
    }
}
