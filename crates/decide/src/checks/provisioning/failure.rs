//! Gathers the suspects under their root causes.

use std::collections::BTreeSet;

use headwarden_model::{
    Blind, Captured, ClusterFailure, Finding, Group, GroupName, InstanceId, ScriptFailure,
    StreamReading, Topic, World,
};

use super::suspects::{Suspect, is_the_script, suspects};

/// One reason that provisioning failed, from however many sources.
pub struct Failure<'a> {
    pub finding: &'a Finding,
    /// The first is the one that `finding` is about.
    pub members: Vec<Member<'a>>,
    /// Set if this is why the cluster's last operation failed.
    pub of_cluster: Option<&'a ClusterFailure>,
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
pub fn failures<'a>(
    world: &'a World,
    of_cluster: Option<&'a ClusterFailure>,
) -> Result<Vec<Failure<'a>>, Blind> {
    let mut members: Vec<_> =
        suspects(world, of_cluster)?.into_iter().filter_map(|it| Member::new(world, it)).collect();
    // Those that say most go first, so that the vaguer ones find them.
    members.sort_by_key(|it| {
        let vagueness = (it.is_vague(), it.script().is_none(), !is_the_script(it.finding));
        (vagueness, !is_controller(world, it.group.as_ref()))
    });

    let mut failures = Vec::<Failure>::new();
    for member in members {
        let likeness = |at: &usize| failures[*at].likeness(&member);
        let best =
            (0..failures.len()).rev().filter(|at| likeness(at).is_some()).max_by_key(likeness);
        let at = best.unwrap_or_else(|| {
            failures.push(Failure {
                finding: member.finding,
                members: Vec::new(),
                of_cluster: None,
            });
            failures.len() - 1
        });
        failures[at].of_cluster = failures[at].of_cluster.or(member.of_cluster);
        failures[at].members.push(member);
    }
    failures
        .sort_by_key(|it| !it.groups().into_iter().any(|group| is_controller(world, Some(group))));
    Ok(failures)
}

pub fn is_controller(world: &World, group: Option<&GroupName>) -> bool {
    group
        .and_then(|name| world.cluster.last()?.cluster.group(name))
        .is_some_and(Group::is_controller)
}

impl<'a> Member<'a> {
    fn new(world: &'a World, suspect: Suspect<'a>) -> Option<Self> {
        let Suspect { instance, mut group, said, attempt, topic, of_cluster } = suspect;
        let is_skimmed = world.lifecycle.last().is_some_and(|it| it.is_skimmed);
        let streams = world.streams.if_granted().ok().flatten();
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

    /// Another's log or message may say what is behind it.
    fn is_vague(&self) -> bool {
        self.finding.symptom || (is_the_script(self.finding) && self.script().is_none())
    }
}

impl<'a> Failure<'a> {
    /// How well a member fits here, if it does.
    fn likeness(&self, member: &Member) -> Option<(bool, bool, usize)> {
        let is_same = self.finding.rule == member.finding.rule;
        let first = self.members.first()?;
        let in_group =
            member.group.is_none() || self.members.iter().any(|it| it.group == member.group);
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
            (None, Some(_)) if !member.finding.symptom && member.instance.is_some() => self
                .members
                .iter()
                .any(|it| it.said.is_some_and(|said| said.rule == member.finding.rule)),
            (None, Some(_)) => in_group || member.log == Log::Unread,
            (_, None) => false,
        };
        // One that was not read is likelier to share a known cause than an unknown one.
        let read = self.members.iter().take_while(|it| it.script().is_some()).count();
        fits.then_some((is_same && !member.is_vague(), in_group, read))
    }

    pub fn instances(&self) -> impl Iterator<Item = &InstanceId> {
        self.members.iter().filter_map(|member| member.instance.as_ref())
    }

    pub fn groups(&self) -> BTreeSet<&GroupName> {
        self.members.iter().filter_map(|member| member.group.as_ref()).collect()
    }

    pub fn wanted(&self) -> &'a [Group] {
        self.of_cluster.map_or(&[], |failure| &failure.wanted)
    }

    /// Whether it accounts for that group's being short.
    pub fn concerns(&self, group: &GroupName) -> bool {
        self.of_cluster.is_some() || self.groups().contains(group)
    }

    /// The cluster's message, or else the first instance's.
    pub fn what_sagemaker_said(&self) -> Option<&'a Captured> {
        let of_cluster = self.of_cluster.map(|failure| &failure.finding);
        of_cluster.or(self.members.first()?.said).map(|finding| &finding.evidence)
    }
}
