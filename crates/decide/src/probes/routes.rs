//! How each node can be reached without harm. The site's Prolog must never run beside a job.

use std::collections::BTreeMap;

use headwarden_model::conf::Version;
use headwarden_model::job::{JobState, JobStatus, User};
use headwarden_model::node::{Node, ProbeFinding, State};
use headwarden_model::slurm::Access;
use headwarden_model::world::World;
use headwarden_model::{Cause, NodeName};
use headwarden_slurm_conf::Config;

use crate::facts::jobs::jobs_on;

pub struct Routes<'a> {
    world: &'a World,
    /// Each config that slurmd may be running.
    confs: Vec<&'a Version>,
    /// `None` if they cannot be listed.
    jobs: Option<BTreeMap<&'a NodeName, Vec<u64>>>,
    running: BTreeMap<u64, User>,
    /// Each partition's PriorityTier, and whether it forces jobs to share nodes.
    partitions: BTreeMap<String, (u32, bool)>,
}

fn no_route(why: &str) -> ProbeFinding {
    let summary = format!("the site has a Prolog, and {why}; see probes.prolog_is_harmless");
    ProbeFinding::unknown(Cause::SlurmProlog, "no-safe-route", summary)
}

impl<'a> Routes<'a> {
    pub fn of(world: &'a World) -> Self {
        let stored =
            [world.usable_conf(), world.history.latest.as_ref()].map(|it| it.map(|it| &**it));
        let confs = Vec::from_iter([world.running_conf()].into_iter().chain(stored).flatten());
        let jobs = jobs_on(world, |_| true).map(|all| {
            let mut by_node = BTreeMap::<_, Vec<_>>::new();
            for job in all {
                job.nodes.iter().for_each(|node| by_node.entry(node).or_default().push(job.id));
            }
            by_node
        });
        let statuses = world.job_history.last().into_iter().flatten().map(|job| job.status);
        let running =
            statuses.filter(|it| it.state == JobState::Running).map(|it| (it.attempt.id, it.user));
        let records = confs.first().map(|it| it.config.partition_records()).unwrap_or_default();
        let partitions = records.into_iter().map(|(name, record)| {
            let tier = record
                .get("PriorityTier")
                .or(record.get("Priority"))
                .and_then(|it| it.parse().ok());
            let sharing = record.get("OverSubscribe").or(record.get("Shared")).unwrap_or_default();
            (name, (tier.unwrap_or(1), sharing.to_lowercase().starts_with("force")))
        });
        Self { world, jobs, running: running.collect(), partitions: partitions.collect(), confs }
    }

    /// The jobs on a node, if they can be listed.
    pub fn jobs(&self, name: &NodeName) -> Option<&[u64]> {
        Some(self.jobs.as_ref()?.get(name).map_or(&[], Vec::as_slice))
    }

    /// The error is why the node stays unknown.
    pub fn to(&self, name: &NodeName) -> Result<Access, ProbeFinding> {
        let out_of_reach = |rule, why| Err(ProbeFinding::unknown(Cause::SlurmNodeDown, rule, why));
        let Some(node) = self.world.nodes.fresh().ok().and_then(|nodes| nodes.get(name)) else {
            return out_of_reach("not-seen", "Slurm cannot be asked about it");
        };
        if node.has(State::POWERED_DOWN | State::POWERING_DOWN | State::POWERING_UP | State::FUTURE)
        {
            return out_of_reach("powered-down", "it is not powered up");
        }
        if node.has(State::NOT_RESPONDING) {
            return out_of_reach("no-answer", "its slurmd does not answer the controller");
        }
        if !self.has_a_prolog() {
            return Ok(Access::Direct);
        }
        match self.jobs(name) {
            None => Err(no_route("the jobs cannot be listed")),
            Some([]) if node.is_out_of_service() => Ok(Access::Direct),
            Some([]) => self.by_own_job(node),
            Some(jobs) => self.through(jobs),
        }
    }

    /// The same for a look at one job, which no other job's user can take.
    pub fn to_job(&self, name: &NodeName, job: &JobStatus) -> Result<Access, ProbeFinding> {
        Ok(match self.to(name)? {
            Access::Direct => Access::Direct,
            _ => Access::InJob { job: job.attempt.id, user: job.user },
        })
    }

    fn says(&self, key: &str, word: &str) -> bool {
        self.confs
            .iter()
            .any(|it| it.config.get(key).is_some_and(|value| value.to_lowercase().contains(word)))
    }

    fn has_a_prolog(&self) -> bool {
        let may_have_one = self.says("Prolog", "/") || self.world.runs_unrecognised_conf();
        may_have_one && !self.world.policy.probes.prolog_is_harmless
    }

    /// Another job may start at this very moment, so ours must be able neither to join it nor to preempt it.
    fn by_own_job(&self, node: &Node) -> Result<Access, ProbeFinding> {
        if self.says("PreemptType", "qos") {
            return Err(no_route("a job of ours could preempt another; drain the node first"));
        }
        let preempts_by_tier = self.says("PreemptType", "partition_prio");
        let tier = |name: &String| {
            self.partitions.get(name).map(|(tier, _)| *tier).filter(|_| preempts_by_tier)
        };
        let lowest = node.partitions.keys().map(tier).min().flatten();
        let is_safe = |(name, state): &(&String, &String)| {
            let is_exclusive = self.partitions.get(*name).is_some_and(|(_, is_forced)| !is_forced);
            *state == "up" && is_exclusive && tier(name) == lowest
        };
        match node.partitions.iter().find(is_safe) {
            Some((partition, _)) => Ok(Access::OwnJob { partition: partition.clone() }),
            None => Err(no_route(
                "no partition would give a job of ours the node to itself; drain the node first",
            )),
        }
    }

    fn through(&self, jobs: &[u64]) -> Result<Access, ProbeFinding> {
        let constrains_memory = |conf: &&Version| {
            let cgroups = Config::starting_at(&conf.snapshot, "cgroup.conf");
            cgroups
                .get("ConstrainRAMSpace")
                .is_some_and(|it| ["yes", "true", "1", "up"].contains(&&*it.to_lowercase()))
        };
        let is_limited = self.says("JobAcctGatherParams", "overmemorykill")
            || (self.says("TaskPlugin", "cgroup") && self.confs.iter().any(constrains_memory));
        if is_limited {
            return Err(no_route(
                "a step of ours would count against the memory limit of the job there",
            ));
        }
        let running = jobs
            .iter()
            .find_map(|job| Some(Access::InJob { job: *job, user: *self.running.get(job)? }));
        running.ok_or_else(|| no_route("the job there is starting, suspended or ending"))
    }
}
