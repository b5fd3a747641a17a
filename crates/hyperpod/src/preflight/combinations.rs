//! The developer guide's rules between the fields of a request, which the API's model cannot state.

use headwarden_model::Cause;
use headwarden_model::hyperpod::Flaw;
use serde_json::Value;

use super::{Change, Parameters};

/// Slurm cuts a longer name short in the names of its tables.
const LONGEST_NAME_IN_A_DATABASE: usize = 40;

pub fn flaws(change: &Change, parameters: Option<&Parameters>) -> Vec<Flaw> {
    let groups = change.request.whole["InstanceGroups"].as_array().into_iter().flatten();
    let of_groups = groups.flat_map(|group| of_group(change, group));
    let conflicts = of_groups.chain(of_cluster(change)).chain(several_heads(change, parameters));
    conflicts
        .map(|(summary, advice)| {
            Flaw::fatal(Cause::HyperpodProvisioning, "settings-conflict", summary, advice)
        })
        .collect()
}

/// What is wrong, and the advice.
type Conflict = (String, &'static str);

/// Each rule is whether it is broken, what to say, and the advice.
fn broken<const N: usize>(whose: &str, rules: [(bool, &str, &'static str); N]) -> Vec<Conflict> {
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    broken.map(|(_, what, advice)| (format!("{whose} {what}"), advice)).collect()
}

fn of_group(change: &Change, group: &Value) -> Vec<Conflict> {
    let has = |pointer| group.pointer(pointer).is_some();
    let scripts = ["/LifeCycleConfig/OnCreate", "/LifeCycleConfig/OnInitComplete"].map(has);
    let storage = || group["InstanceStorageConfigs"].as_array().into_iter().flatten();
    let has_fsx =
        storage().any(|it| it.get("FsxLustreConfig").or(it.get("FsxOpenZfsConfig")).is_some());
    let lacks_vpc = change.vpc().is_none() && (change.is_creation() || change.updated().is_some());
    let sizes_root = |it: &Value| {
        it["EbsVolumeConfig"]["RootVolume"] == true
            && it["EbsVolumeConfig"]["VolumeSizeInGB"].is_number()
    };
    broken(
        group["InstanceGroupName"].as_str().unwrap_or_default(),
        [
            (
                scripts == [true, true],
                "has both OnCreate and OnInitComplete",
                "OnCreate sets a node up by itself, and OnInitComplete adds to HyperPod's set-up. Keep one.",
            ),
            (
                scripts == [false, false] && has("/LifeCycleConfig"),
                "has a LifeCycleConfig with no script",
                "Give it OnCreate or OnInitComplete, or leave it out.",
            ),
            (
                has("/InstanceType") && has("/InstanceRequirements"),
                "has both InstanceType and InstanceRequirements",
                "Keep one.",
            ),
            (
                group["MinInstanceCount"].as_u64() > group["InstanceCount"].as_u64(),
                "has a MinInstanceCount above its InstanceCount",
                "Lower it.",
            ),
            (
                has_fsx && lacks_vpc,
                "mounts FSx, and the cluster has no VpcConfig",
                "FSx is reached only from your own VPC. If you give the VpcConfig by itself, pass it with --vpc-config.",
            ),
            (
                storage().any(sizes_root),
                "gives its root volume a size",
                "A root volume takes only a VolumeKmsKeyId. Add a second volume for more room.",
            ),
        ],
    )
}

fn of_cluster(change: &Change) -> Vec<Conflict> {
    let request = &change.request.whole;
    let has = |pointer| request.pointer(pointer).is_some();
    let database = request.pointer("/Orchestrator/Slurm/AccountingDatabase");
    let is_local = |it: &Value| it["Endpoint"] == "localhost" || it["Endpoint"] == "127.0.0.1";
    let new_name = change.request.name.as_ref().filter(|_| change.is_creation());
    let is_known = change.is_creation() || change.updated().is_some();
    broken(
        "the request",
        [
            (
                change.is_creation()
                    && !has("/InstanceGroups")
                    && !has("/RestrictedInstanceGroups"),
                "has no groups, which a new cluster needs",
                "For an update, leave out VpcConfig, and check the cluster's name and the region.",
            ),
            (
                has("/Orchestrator/Eks") && has("/Orchestrator/Slurm"),
                "has both Eks and Slurm",
                "Keep one.",
            ),
            (
                change.is_continuous() && has("/Orchestrator/Slurm/SlurmConfigStrategy"),
                "has a SlurmConfigStrategy, and the cluster's provisioning is Continuous",
                "Such a cluster always merges. Take SlurmConfigStrategy out.",
            ),
            (
                database.is_some() && is_known && !change.is_continuous(),
                "has an AccountingDatabase, and the cluster's provisioning is not Continuous",
                "Set NodeProvisioningMode to Continuous.",
            ),
            (
                database.is_some_and(is_local),
                "has an AccountingDatabase on the controller itself",
                "Name a host that the cluster's VPC reaches, or leave it out.",
            ),
            (
                database.is_some()
                    && new_name.is_some_and(|it| it.len() > LONGEST_NAME_IN_A_DATABASE),
                "has an AccountingDatabase, and a ClusterName of over 40 characters",
                "Shorten the name.",
            ),
        ],
    )
}

fn several_heads(change: &Change, parameters: Option<&Parameters>) -> Option<Conflict> {
    let heads = change.request.controllers(parameters).filter(|group| group.target > 1)?;
    let is_set_up = parameters.is_some_and(|it| it.slurm_configurations.is_some());
    let advice = "Several heads need slurm_configurations in provisioning_parameters.json, and no SlurmConfig in the groups.";
    (!is_set_up).then(|| {
        (
            format!(
                "{} has {} controllers, with nothing shared between them",
                heads.name, heads.target
            ),
            advice,
        )
    })
}
