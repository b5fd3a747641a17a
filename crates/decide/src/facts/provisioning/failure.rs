//! Gathers the suspects under their root causes.

use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::diagnosis::Finding;
use headwarden_model::hyperpod::{ClusterFailure, Group, ScriptFailure, StreamReading, Topic};
use headwarden_model::world::World;
use headwarden_model::{Captured, GroupName, InstanceId};

use super::suspects::{Suspect, When, is_the_script, suspects};

/// One reason that provisioning failed, from however many sources.
pub struct Failure<'a> {
    pub finding: &'a Finding,
    /// The first is the one that `finding` is about.
    pub members: Vec<Member<'a>>,
    /// Set if this is why the cluster's last operation failed.
    pub of_cluster: Option<&'a ClusterFailure>,
    pub groups: BTreeSet<GroupName>,
    /// The rules of what SageMaker said of its members.
    said_as: BTreeSet<&'a str>,
    /// How many of their logs show it.
    logs: usize,
    /// Where a group's logs show several causes: how many of its instances failed, and how many
    /// of those were not read, and so are in no failure.
    pub shared: Option<(usize, usize)>,
}

/// A suspect with what its log shows.
pub struct Member<'a> {
    pub instance: Option<InstanceId>,
    pub group: Option<GroupName>,
    pub topic: Option<Topic>,
    pub log: Log<'a>,
    said: Option<&'a Finding>,
    of_cluster: Option<&'a ClusterFailure>,
    finding: &'a Finding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Log<'a> {
    Unread,
    Missing,
    Clean,
    Failed(&'a ScriptFailure),
}

/// The controller's come first, since the other nodes wait for it.
pub fn failures(world: &World, when: When) -> Vec<Failure<'_>> {
    let mut members: Vec<_> =
        suspects(world, when).into_iter().filter_map(|it| Member::new(world, it)).collect();
    // Those that say most go first, so that the vaguer ones find them.
    members.sort_by_key(|it| {
        let vagueness = (it.is_vague(), it.script().is_none(), !is_the_script(it.finding));
        (vagueness, !is_controller(world, it.group.as_ref()))
    });

    let mut failures = Vec::<Failure>::new();
    let (mut failed, mut unassigned) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
    for member in members {
        *failed.entry(member.group.clone()).or_default() += usize::from(member.instance.is_some());
        let is_rival = |it: &&Failure| {
            it.logs > 0 && member.group.as_ref().is_some_and(|group| it.groups.contains(group))
        };
        if member.could_share_any_cause() && failures.iter().filter(is_rival).count() > 1 {
            *unassigned.entry(member.group).or_default() += 1;
            continue;
        }
        // Reversed, so that the first of equals wins.
        let fitting = failures.iter_mut().rev().filter_map(|it| Some((it.likeness(&member)?, it)));
        match fitting.max_by_key(|(likeness, _)| *likeness) {
            Some((_, failure)) => failure.add(member),
            None => failures.push(Failure::of(member)),
        }
    }
    for failure in failures.iter_mut().filter(|it| it.logs > 0) {
        let sum = |counts: &BTreeMap<_, usize>| {
            failure.groups.iter().filter_map(|it| counts.get(&Some(it.clone()))).sum()
        };
        failure.shared = Some((sum(&failed), sum(&unassigned))).filter(|(_, unread)| *unread > 0);
    }
    failures.sort_by_key(|it| !it.groups.iter().any(|group| is_controller(world, Some(group))));
    failures
}

pub fn is_controller(world: &World, group: Option<&GroupName>) -> bool {
    group
        .and_then(|name| world.sagemaker.last()?.cluster.group(name))
        .is_some_and(Group::is_controller)
}

impl<'a> Member<'a> {
    fn new(world: &'a World, suspect: Suspect<'a>) -> Option<Self> {
        let Suspect { instance, mut group, said, attempt, topic, of_cluster } = suspect;
        let is_skimmed = world.lifecycle_logs.last().is_some_and(|it| it.is_skimmed);
        let streams = world.lifecycle_streams.last_if_on();
        let reading = instance.as_ref().and_then(|id| streams?.get(id));
        let log = match (attempt, reading) {
            (Some(attempt), _) if !is_skimmed => Log::Failed(&attempt.failure),
            // A failure that was got over is not why an instance is in trouble now.
            (_, Some(StreamReading::Failed(_, it)))
                if it.then_succeeded && !said.is_some_and(|said| said.symptom) =>
            {
                Log::Clean
            }
            (_, Some(StreamReading::Failed(found_in, failure))) => {
                group = Some(found_in.clone());
                Log::Failed(failure)
            }
            (_, Some(StreamReading::Missing)) => Log::Missing,
            (_, Some(StreamReading::Clean)) => Log::Clean,
            (_, None) => Log::Unread,
        };
        let logged = match log {
            Log::Failed(failure) => Some(&failure.finding),
            _ => attempt.map(|attempt| &attempt.failure.finding),
        };
        // A log says more than a status message, unless all that it says is that it failed.
        let is_telling = |finding: &&Finding| !finding.is_vague();
        let is_cut_off = matches!(log, Log::Failed(failure) if failure.is_unfinished);
        let finding = (logged.filter(is_telling).or(said.filter(is_telling)))
            .or(logged.filter(|_| !is_cut_off || said.is_none_or(is_the_script)))
            .or(said)?;
        Some(Self { instance, group, topic, log, said, of_cluster, finding })
    }

    pub fn script(&self) -> Option<&'a ScriptFailure> {
        match self.log {
            Log::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    fn could_share_any_cause(&self) -> bool {
        self.log == Log::Unread
            && self.instance.is_some()
            && self.of_cluster.is_none()
            && self.finding.symptom
            && is_the_script(self.finding)
    }

    /// Another's log or message may say what is behind it.
    fn is_vague(&self) -> bool {
        self.finding.symptom || (is_the_script(self.finding) && self.script().is_none())
    }
}

impl<'a> Failure<'a> {
    fn of(member: Member<'a>) -> Self {
        let (members, groups, said_as) = Default::default();
        let mut failure = Self {
            finding: member.finding,
            members,
            of_cluster: None,
            groups,
            said_as,
            logs: 0,
            shared: None,
        };
        failure.add(member);
        failure
    }

    fn add(&mut self, member: Member<'a>) {
        self.of_cluster = self.of_cluster.or(member.of_cluster);
        self.groups.extend(member.group.clone());
        self.said_as.extend(member.said.map(|said| said.rule.as_str()));
        self.logs += usize::from(member.script().is_some());
        self.members.push(member);
    }

    /// How well a member fits here, if it does.
    fn likeness(&self, member: &Member) -> Option<(bool, bool, usize)> {
        let is_same = self.finding.rule == member.finding.rule;
        let first = self.members.first()?;
        let in_group = member.group.as_ref().is_none_or(|group| self.groups.contains(group));
        let fits = match (member.script(), first.script()) {
            _ if is_same => true,
            _ if !member.is_vague() => false,
            _ if !is_the_script(member.finding) => {
                // "It failed" is told again by each level: the instance, the group, the cluster.
                let is_of_launch = |it: &Member| it.topic.is_none_or(Topic::brings_instances_up);
                (in_group || first.group.is_none()) && is_of_launch(first)
            }
            (Some(own), Some(theirs)) => {
                in_group && (own.script.is_none() || own.script == theirs.script)
            }
            // A timeout is put down to a cause only if that made others time out.
            (None, Some(_)) if !member.finding.symptom && member.instance.is_some() => {
                self.said_as.contains(member.finding.rule.as_str())
            }
            (None, Some(_)) => in_group || member.log == Log::Unread,
            (_, None) => false,
        };
        // A vague one goes where most logs point, even if others are as vague as it is.
        fits.then_some((is_same && !member.is_vague(), in_group, self.logs))
    }

    pub fn instances(&self) -> impl Iterator<Item = &InstanceId> {
        self.members.iter().filter_map(|member| member.instance.as_ref())
    }

    pub fn wanted(&self) -> &'a [Group] {
        self.of_cluster.map_or(&[], |failure| &failure.wanted)
    }

    /// Whether it accounts for that group's being short.
    pub fn concerns(&self, group: &GroupName) -> bool {
        self.of_cluster.is_some() || self.groups.contains(group)
    }

    /// The cluster's message, or else the first instance's.
    pub fn what_sagemaker_said(&self) -> Option<&'a Captured> {
        let of_cluster = self.of_cluster.map(|failure| &failure.finding);
        of_cluster.or(self.members.first()?.said).map(|finding| &finding.evidence)
    }
}
