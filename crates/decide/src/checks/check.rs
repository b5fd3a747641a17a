//! What a check declares about itself.

use headwarden_model::incident::{Incident, Resolution};
use headwarden_model::job::PrivateData;
use headwarden_model::world::{Blind, World};

use super::{Verdict, Verdicts};

pub struct Check {
    /// Stored with each incident, so it must not change.
    pub name: &'static str,
    pub evidence: Evidence,
    pub scope: Scope,
    /// What its incidents tell that Slurm may hide, beyond their own nodes and subject.
    pub reveals: PrivateData,
    /// How an incident has ended that the check no longer finds, if its subject is still there.
    pub ending: fn(&Incident, &World) -> Resolution,
    find: Find,
}

/// Who could have written what a check goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Only root, Slurm or AWS. Only such a check can start a change unasked.
    Trusted,
    /// A job can get a line into slurmctld.log, and through its node's role into CloudWatch.
    Logs,
    /// A job wrote it, and it may hold its user's secrets.
    JobOutput,
}

/// Whose fault it is, on a cluster with several heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every head sees it, and the primary tells of it.
    Cluster,
    /// It is the cluster's, but a standby may be the only one to see it.
    SeenByEachHead,
    ThisHead,
}

#[derive(Clone, Copy)]
enum Find {
    Alone(fn(&World) -> Result<Verdict, Blind>),
    After(fn(&World, &Verdicts) -> Result<Verdict, Blind>),
}

/// Stands in for a check that this release does not have, and is trusted with nothing.
pub(super) const UNKNOWN: Check =
    Check::new("", Evidence::JobOutput, |_| Err(Blind)).reveals(PrivateData::ALL);

impl Check {
    pub(super) const fn new(
        name: &'static str,
        evidence: Evidence,
        find: fn(&World) -> Result<Verdict, Blind>,
    ) -> Self {
        Self::finding(name, evidence, Find::Alone(find))
    }

    /// One that leaves out what the checks before it have reported.
    pub(super) const fn after(
        name: &'static str,
        evidence: Evidence,
        find: fn(&World, &Verdicts) -> Result<Verdict, Blind>,
    ) -> Self {
        Self::finding(name, evidence, Find::After(find))
    }

    const fn finding(name: &'static str, evidence: Evidence, find: Find) -> Self {
        let ending = |_: &Incident, _: &World| Resolution::Repaired;
        Self { name, evidence, scope: Scope::Cluster, reveals: PrivateData::NONE, ending, find }
    }

    pub(super) const fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub(super) const fn reveals(self, reveals: PrivateData) -> Self {
        Self { reveals, ..self }
    }

    pub(super) const fn ending(self, ending: fn(&Incident, &World) -> Resolution) -> Self {
        Self { ending, ..self }
    }

    pub(super) fn run(&self, world: &World, earlier: &Verdicts) -> Result<Verdict, Blind> {
        match self.find {
            Find::Alone(find) => find(world),
            Find::After(find) => find(world, earlier),
        }
    }
}
