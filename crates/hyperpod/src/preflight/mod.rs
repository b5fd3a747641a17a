//! Finds what would fail in a request to create or update a cluster, before it is made.

mod combinations;
mod groups;
mod model;
mod network;
mod request;
mod scripts;

use std::path::Path;

use futures::join;
use headwarden_model::hyperpod::{
    Cloud, Cluster, ClusterRef, Errand, Flaw, Fleet, Group, InstanceType, Preflight, VpcConfig,
};
use headwarden_model::{Cause, Fault, FaultKind};

pub use self::request::BadFile;
use self::request::{Parameters, Request};
use self::scripts::Folder;
use crate::survey;

/// What the user gave.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub request: &'a Path,
    pub vpc_config: Option<&'a Path>,
    pub parameters: Option<&'a Path>,
    pub lifecycle_dir: Option<&'a Path>,
    /// The cluster's name, for a file that holds only its groups.
    pub cluster: Option<&'a str>,
    pub region: Option<&'a str>,
}

/// A request set against the cluster that it would change.
struct Change {
    request: Request,
    existing: Option<Cluster>,
    /// Without it, a request with no VpcConfig could be an update or a creation.
    is_existence_known: bool,
}

impl Change {
    /// UpdateCluster takes no VpcConfig, so a request that has one creates.
    fn updated(&self) -> Option<&Cluster> {
        self.existing.as_ref().filter(|_| self.request.vpc.is_none())
    }

    fn is_creation(&self) -> bool {
        self.request.vpc.is_some() || (self.is_existence_known && self.existing.is_none())
    }

    fn is_eks(&self) -> bool {
        self.request.is_eks || self.updated().is_some_and(|cluster| cluster.setup.is_eks)
    }

    fn is_continuous(&self) -> bool {
        self.request.whole["NodeProvisioningMode"] == "Continuous"
            || self.updated().is_some_and(|cluster| cluster.setup.is_continuous)
    }

    /// Where it could be either operation, it is taken for the one that it fits better.
    fn against_the_model(&self, instance_types: &[&str]) -> Vec<Flaw> {
        let operations =
            [(model::CREATE, self.updated().is_none()), (model::UPDATE, !self.is_creation())];
        let possible = operations.into_iter().filter(|(_, is_possible)| *is_possible);
        let flaws = possible.map(|(it, _)| model::flaws(&self.request.whole, it, instance_types));
        flaws.min_by_key(Vec::len).unwrap_or_default()
    }

    fn old(&self, group: &Group) -> Option<&Group> {
        self.updated()?.group(&group.name)
    }

    fn vpc(&self) -> Option<&VpcConfig> {
        self.request.vpc.as_ref().or_else(|| self.updated()?.setup.vpc.as_ref())
    }

    fn vpc_of<'a>(&'a self, group: &'a Group) -> Option<&'a VpcConfig> {
        let kept = self.old(group).and_then(|old| old.setup.vpc.as_ref());
        kept.or(group.setup.vpc.as_ref()).or(self.vpc())
    }

    /// How many instances would be launched for it.
    fn growth(&self, group: &Group) -> u32 {
        let kept = self.old(group).filter(|old| old.instance_type == group.instance_type);
        group.target.saturating_sub(kept.map_or(0, |old| old.current))
    }

    fn growing(&self) -> impl Iterator<Item = &Group> {
        self.request.groups.iter().filter(|group| self.growth(group) > 0)
    }

    /// The groups that the cluster would have.
    fn all_groups(&self) -> impl Iterator<Item = &Group> {
        let Request { groups, deleted, .. } = &self.request;
        let is_untouched = |old: &&Group| {
            !deleted.contains(&old.name) && groups.iter().all(|new| new.name != old.name)
        };
        groups
            .iter()
            .chain(self.updated().into_iter().flat_map(|it| &it.groups).filter(is_untouched))
    }
}

pub async fn run(cloud: &dyn Cloud, inputs: Inputs<'_>) -> Result<Preflight, BadFile> {
    let mut request = Request::read(inputs.request, inputs.vpc_config)?;
    request.name = inputs.cluster.map(str::to_owned).or(request.name);
    if let Some(why) = request.unreadable.take() {
        let change = Change { request, existing: None, is_existence_known: false };
        let flaws = change.against_the_model(cloud.instance_types());
        let skipped = vec!["all but the API's model, until the request fits that".to_owned()];
        let cluster = change.request.whole["ClusterName"].as_str().map(str::to_owned);
        return if flaws.is_empty() {
            Err(why)
        } else {
            Ok(Preflight { cluster, flaws, skipped, ..Preflight::default() })
        };
    }
    let folder = inputs.lifecycle_dir.map(Folder::open).transpose()?;
    let in_folder = folder.as_ref().and_then(Folder::parameters);
    let parameters =
        inputs.parameters.or(in_folder.as_deref()).map(Parameters::read).transpose()?;

    let mut found = Preflight { cluster: request.name.clone(), ..Preflight::default() };
    let of_arn = request.name.as_deref().and_then(|name| ClusterRef::new(name, name));
    let region = cloud.region(of_arn.as_ref().map(|it| it.region.as_str()).or(inputs.region)).await;
    let existing = match (&region, &request.name) {
        (Ok(region), Some(name)) => match cloud.cluster(region, name).await {
            Err(fault) if fault.kind == FaultKind::Missing => Ok(None),
            described => described.map(Some),
        },
        (Err(fault), _) => Err(fault.clone()),
        (_, None) => Ok(None),
    };
    let is_existence_known = existing.is_ok() && request.name.is_some();
    // A creation needs the answer only to warn of a name that is taken.
    found
        .faults
        .extend(existing.clone().err().filter(|_| request.vpc.is_none() || region.is_err()));
    let (reference, existing) = existing.ok().flatten().unzip();
    let change = Change { request, existing, is_existence_known };
    found.is_update = change.updated().is_some();

    found.flaws.extend(change.against_the_model(cloud.instance_types()));
    found.flaws.extend(change.request.has_byte_order_mark.then(|| {
        let summary =
            "the file begins with a byte order mark, which the AWS CLI may refuse".to_owned();
        Flaw::fatal(
            Cause::HyperpodProvisioning,
            "wrong-encoding",
            summary,
            "Save it as UTF-8 without one.",
        )
        .fatal_if(false)
    }));
    found.flaws.extend(combinations::flaws(&change, parameters.as_ref()));
    found.flaws.extend(groups::flaws(&change, parameters.as_ref(), folder.is_some()));
    match &folder {
        Some(folder) => found.flaws.extend(folder.flaws(&change)?),
        None => found.skipped.push("the lifecycle scripts: pass --lifecycle-dir".to_owned()),
    }
    if parameters.is_none() && folder.is_none() && groups::needs_parameters(&change) {
        found.skipped.push("the group names: pass --provisioning-parameters".to_owned());
    }
    if change.request.whole.get("RestrictedInstanceGroups").is_some() {
        found.skipped.push("the zones and the network of the restricted groups".to_owned());
    }
    if change.vpc().is_none() {
        found.skipped.push("the zones and the network: there is no VpcConfig; pass --vpc-config, or --cluster for an update".to_owned());
    }
    if let Ok(region) = region {
        let reference = reference.filter(|_| found.is_update);
        check_network(cloud, &region, reference.as_ref(), &change, &mut found).await;
    }
    Ok(found)
}

async fn check_network(
    cloud: &dyn Cloud,
    region: &str,
    reference: Option<&ClusterRef>,
    change: &Change,
    found: &mut Preflight,
) {
    let instances = match reference {
        Some(cluster) => cloud.instances(cluster, false).await.unwrap_or_default(),
        None => Vec::new(),
    };
    let fleet = Fleet::of(instances);
    let mut errand = Errand::default();
    let mut group_ids = Vec::new();
    for group in change.growing() {
        let is_known = |it: &&InstanceType| cloud.instance_types().contains(&&*format!("ml.{it}"));
        errand.types.extend(group.types().filter(is_known).cloned());
        errand.plans.extend(group.setup.training_plan.clone());
        errand.subnets.extend(change.vpc_of(group).into_iter().flat_map(|vpc| vpc.subnets.clone()));
        group_ids.extend(
            change.vpc_of(group).into_iter().flat_map(|vpc| vpc.security_group_ids.clone()),
        );
        let witness =
            change.updated().and_then(|it| fleet.witness(it, change.old(group).unwrap_or(group)));
        errand.witnesses.extend(witness.map(|instance| (group.name.clone(), instance.clone())));
    }
    group_ids.sort();
    group_ids.dedup();

    let read_groups = async {
        if group_ids.is_empty() {
            Ok(Vec::new())
        } else {
            cloud.security_groups(region, &group_ids).await
        }
    };
    let (survey, security_groups) = join!(survey(cloud, region, reference, &errand), read_groups);
    found.flaws.extend(network::flaws(change, &survey, security_groups.as_deref().ok()));

    // What does not exist is a flaw of the request, and has been reported as one.
    let is_new = |known: &[Fault], fault: &Fault| {
        fault.kind != FaultKind::Missing && known.iter().all(|it| it.message != fault.message)
    };
    for fault in survey.faults().into_iter().chain(security_groups.as_ref().err()) {
        if is_new(&found.faults, fault) {
            found.faults.push(fault.clone());
        }
    }
}
