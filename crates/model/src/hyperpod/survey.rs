use std::collections::{BTreeMap, BTreeSet};

use super::{Adapters, Capacity, InstanceType, RouteTable, S3Endpoint, Subnet};
use crate::{Fault, GroupName, InstanceId, SubnetId, ZoneId, words};

/// What a [`Survey`] is to cover.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Errand {
    pub types: BTreeSet<InstanceType>,
    pub subnets: BTreeSet<SubnetId>,
    pub plans: BTreeSet<String>,
    /// For each group, an instance that is in its zone.
    pub witnesses: BTreeMap<GroupName, InstanceId>,
}

/// What AWS says of the places where some groups run or could run.
///
/// Each part has its own fault, so that a denied call costs only that part.
#[derive(Clone, Debug)]
pub struct Survey {
    pub offerings: BTreeMap<InstanceType, Result<Capacity, Fault>>,
    pub adapters: BTreeMap<InstanceType, Result<Option<Adapters>, Fault>>,
    /// Every subnet of the VPCs in question.
    pub subnets: Result<Vec<Subnet>, Fault>,
    pub route_tables: Result<Vec<RouteTable>, Fault>,
    pub s3_endpoints: Result<Vec<S3Endpoint>, Fault>,
    /// By ARN.
    pub plans: BTreeMap<String, Result<TrainingPlan, Fault>>,
    /// Where a running instance shows each group to be.
    pub placements: BTreeMap<GroupName, Result<ZoneId, Fault>>,
}

impl Default for Survey {
    fn default() -> Self {
        Self {
            offerings: BTreeMap::new(),
            adapters: BTreeMap::new(),
            subnets: Ok(Vec::new()),
            route_tables: Ok(Vec::new()),
            s3_endpoints: Ok(Vec::new()),
            plans: BTreeMap::new(),
            placements: BTreeMap::new(),
        }
    }
}

impl Survey {
    pub fn subnet(&self, id: &SubnetId) -> Option<&Subnet> {
        self.subnets.iter().flatten().find(|subnet| subnet.id == *id)
    }

    /// What could not be read, each reason once.
    pub fn faults(&self) -> Vec<&Fault> {
        let mut faults = Vec::<&Fault>::new();
        let all = (self.offerings.values().map(|part| part.as_ref().err()))
            .chain([self.subnets.as_ref().err()])
            .chain([self.route_tables.as_ref().err(), self.s3_endpoints.as_ref().err()])
            .chain(self.adapters.values().map(|part| part.as_ref().err()))
            .chain(self.plans.values().map(|part| part.as_ref().err()))
            .chain(self.placements.values().map(|part| part.as_ref().err()));
        for fault in all.flatten() {
            if faults.iter().all(|known| known.message != fault.message) {
                faults.push(fault);
            }
        }
        faults
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrainingPlan {
    /// Such as `Active`, `Scheduled` or `Expired`.
    pub status: String,
    pub zones: Vec<ZoneId>,
    /// SageMaker may give these without the ids.
    pub zone_names: Vec<String>,
    pub instance_types: Vec<InstanceType>,
    /// When its instances are next taken away.
    pub ends_at: Option<jiff::Timestamp>,
    /// What it can be used for, such as `hyperpod-cluster`.
    pub targets: Vec<String>,
    pub total: Option<u32>,
    pub unused: Option<u32>,
}

words! {
    /// How a group stands to an instance type.
    pub enum Standing {
        NotOffered,
        /// The zone offers it, and a launch there found none.
        NoneFree,
        /// The zone offers it, which is all that can be known without launching.
        Offered,
        /// The group has a training plan or a reservation.
        Reserved,
        Unknown,
    }
}

/// A group's prospects of getting an instance type.
#[derive(Clone, Debug)]
pub struct GroupOutlook {
    pub group: GroupName,
    pub standing: Standing,
    /// Where it launches, or may.
    pub zones: Vec<ZoneId>,
    /// The best first.
    pub candidates: Vec<Candidate>,
}

/// Another zone that offers the type.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub zone: ZoneId,
    /// The subnets of the group's VPC that could hold it, the roomiest first.
    pub usable: Vec<Subnet>,
    /// Those that are too small or cannot reach S3.
    pub unusable: Vec<Subnet>,
}

impl Candidate {
    pub fn free_addresses(&self) -> u32 {
        self.usable.iter().map(|subnet| subnet.free_addresses).sum()
    }
}
