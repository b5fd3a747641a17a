use headwarden_model::ZoneId;
use headwarden_model::hyperpod::{
    Activity, Capacity, Cluster, ClusterStatus, Errand, Fleet, Group, GroupOutlook, InstanceType,
    Standing, Survey,
};

use super::moving::candidates;
use crate::hyperpod::network::addresses_each;

/// A group that wants instances of a type.
#[derive(Clone, Copy, Debug)]
pub struct Need<'a> {
    pub region: &'a str,
    pub cluster: &'a Cluster,
    /// With the target that it had before any rollback.
    pub group: &'a Group,
    pub instance_type: &'a InstanceType,
    pub activity: Option<&'a Activity>,
    /// It asked and got none, as opposed to someone wondering.
    pub has_failed: bool,
    /// The failure speaks of reserved capacity, which no API shows.
    pub is_said_to_be_reserved: bool,
}

impl<'a> Need<'a> {
    /// The groups of that type; or else the largest that computes, as the pattern for a new one.
    pub fn of_type(
        region: &'a str,
        cluster: &'a Cluster,
        instance_type: &'a InstanceType,
        activity: Option<&'a Activity>,
    ) -> Vec<Self> {
        let groups = || cluster.groups.iter();
        let mut found: Vec<_> =
            groups().filter(|group| group.types().any(|it| it == instance_type)).collect();
        if found.is_empty() {
            found.extend(groups().max_by_key(|group| (!group.is_controller(), group.target)));
        }
        let need = |group| Self {
            region,
            cluster,
            group,
            instance_type,
            activity,
            has_failed: false,
            is_said_to_be_reserved: false,
        };
        found.into_iter().map(need).collect()
    }

    /// Otherwise the group is only the pattern for a new one.
    fn is_its_type(&self) -> bool {
        self.group.types().any(|it| it == self.instance_type)
    }

    /// What its last launch found, if its events tell.
    pub(super) fn found_reservation(&self) -> Option<bool> {
        self.activity?.reserved.get(&self.group.name).copied().filter(|_| self.is_its_type())
    }

    pub fn is_reserved(&self) -> bool {
        (self.is_its_type() && self.group.setup.training_plan.is_some())
            || self.is_said_to_be_reserved
            || self.found_reservation() == Some(true)
    }

    /// Why another zone takes a new cluster, and not just a new group.
    pub(super) fn why_recreate(&self) -> Option<&'static str> {
        match self.cluster.status {
            _ if self.cluster.setup.vpc.is_none() => Some("it has no VpcConfig to override"),
            ClusterStatus::Failed | ClusterStatus::Creating => Some("it was never in service"),
            _ => (self.group.is_controller() && self.is_its_type())
                .then_some("its controller cannot move"),
        }
    }

    /// The types that a zone must offer for it to move there.
    pub(super) fn types_that_move(&self) -> impl Iterator<Item = &InstanceType> {
        let groups = self
            .cluster
            .groups
            .iter()
            .filter(|it| self.why_recreate().is_some() && it.setup.vpc.is_none());
        groups.filter_map(|group| group.instance_type.as_ref()).chain([self.instance_type])
    }

    /// Where it launches. HyperPod picks one of its subnets, and there are several while nothing shows which.
    pub fn zones(&self, survey: &Survey) -> Vec<ZoneId> {
        if let Some(Ok(zone)) = survey.placements.get(&self.group.name) {
            return vec![zone.clone()];
        }
        let chosen = self.activity.and_then(|activity| activity.subnets.get(&self.group.name));
        let given = self.cluster.vpc_of(self.group).map_or(&[][..], |vpc| &vpc.subnets);
        let subnets = chosen.map_or(given, std::slice::from_ref).iter();
        let mut zones: Vec<_> =
            subnets.filter_map(|id| Some(survey.subnet(id)?.zone.clone())).collect();
        zones.sort();
        zones.dedup();
        zones
    }

    pub fn outlook(
        &self,
        survey: &Survey,
        capacity: &Capacity,
        standing: Standing,
    ) -> GroupOutlook {
        let candidates =
            if self.is_reserved() { Vec::new() } else { candidates(self, survey, capacity) };
        GroupOutlook {
            group: self.group.name.clone(),
            standing,
            zones: self.zones(survey),
            candidates,
        }
    }

    pub(super) fn missing(&self) -> u32 {
        self.group.target.saturating_sub(self.group.current)
    }

    /// The size of a group that would take its place. A job cannot use EFA across both.
    pub(super) fn size(&self) -> u32 {
        self.group.target.max(1)
    }

    pub(super) fn addresses(&self, survey: &Survey) -> u32 {
        let (is_efa_only, is_eks) = (self.group.setup.is_efa_only, self.cluster.setup.is_eks);
        self.size() * addresses_each(survey, self.instance_type, is_efa_only, is_eks)
    }
}

/// What must be looked up to advise on these needs.
pub fn errand(needs: &[Need], fleet: Option<&Fleet>) -> Errand {
    let mut errand = Errand::default();
    for need @ Need { cluster, group, .. } in needs {
        errand.types.extend(need.types_that_move().cloned());
        errand
            .subnets
            .extend(cluster.vpc_of(group).into_iter().flat_map(|vpc| vpc.subnets.clone()));
        errand.plans.extend(group.setup.training_plan.clone());
        let witness = fleet.and_then(|fleet| fleet.witness(cluster, group));
        errand.witnesses.extend(witness.map(|instance| (group.name.clone(), instance.clone())));
    }
    errand
}
