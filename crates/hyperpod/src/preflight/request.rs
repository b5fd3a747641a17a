//! The files that users give to `aws sagemaker create-cluster` and `update-cluster`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use headwarden_host::read_text;
use headwarden_model::{
    Group, GroupName, GroupSetup, GroupState, InstanceType, Scripts, VpcConfig,
};
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};

/// The keys of a request or a group that no check needs.
const OTHER_KEYS: &str = "AutoPatchConfig AutoScaling CapacityRequirements ClusterRole ImageId ImageReleaseVersion \
    InstanceStorageConfigs KubernetesConfig MinInstanceCount NodeProvisioningMode NodeRecovery OnStartDeepHealthChecks \
    RestrictedInstanceGroups RestrictedInstanceGroupsConfig ScheduledUpdateConfig Tags ThreadsPerCore TieredStorageConfig";

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {reason}", path.display())]
pub struct BadFile {
    path: PathBuf,
    reason: String,
}

impl BadFile {
    pub(super) fn new(path: &Path, reason: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string() }
    }
}

#[derive(Debug, Default)]
pub struct Request {
    pub name: Option<String>,
    /// Each with its `InstanceCount` as its target.
    pub groups: Vec<Group>,
    pub deleted: Vec<GroupName>,
    /// The groups that name partitions.
    pub partitioned: Vec<GroupName>,
    /// The keys that SageMaker is not known to take.
    pub unknown_keys: BTreeSet<String>,
    pub vpc: Option<VpcConfig>,
    pub is_eks: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct File {
    cluster_name: Option<String>,
    instance_groups: Option<Vec<Spec>>,
    instance_groups_to_delete: Option<Vec<GroupName>>,
    vpc_config: Option<VpcConfig>,
    orchestrator: Option<Orchestrator>,
    #[serde(flatten)]
    rest: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Orchestrator {
    eks: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Spec {
    instance_group_name: GroupName,
    instance_count: u32,
    instance_type: Option<MlType>,
    instance_requirements: Option<Requirements>,
    execution_role: Option<String>,
    life_cycle_config: Option<Scripts>,
    training_plan_arn: Option<String>,
    override_vpc_config: Option<VpcConfig>,
    slurm_config: Option<SlurmConfig>,
    network_interface: Option<NetworkInterface>,
    #[serde(flatten)]
    rest: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Requirements {
    instance_types: Vec<MlType>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SlurmConfig {
    node_type: String,
    partition_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct NetworkInterface {
    interface_type: Option<String>,
}

/// A type as SageMaker alone takes it.
struct MlType(InstanceType);

impl<'de> Deserialize<'de> for MlType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = String::deserialize(deserializer)?;
        let parsed: InstanceType = given.parse().map_err(D::Error::custom)?;
        match format!("ml.{parsed}") {
            exact if exact == given => Ok(Self(parsed)),
            exact => Err(D::Error::custom(format!("SageMaker takes {exact:?} and not {given:?}"))),
        }
    }
}

impl From<Spec> for Group {
    fn from(spec: Spec) -> Self {
        let flexible = spec.instance_requirements.into_iter().flat_map(|it| it.instance_types);
        let interface = spec.network_interface.and_then(|it| it.interface_type);
        Self {
            name: spec.instance_group_name,
            instance_type: spec.instance_type.map(|it| it.0),
            current: 0,
            target: spec.instance_count,
            state: GroupState::Steady,
            setup: GroupSetup {
                node_type: spec.slurm_config.map(|slurm| slurm.node_type),
                flexible_types: flexible.map(|it| it.0).collect(),
                role: spec.execution_role,
                scripts: spec.life_cycle_config,
                training_plan: spec.training_plan_arn.filter(|arn| !arn.is_empty()),
                vpc: spec.override_vpc_config,
                is_efa_only: interface.as_deref() == Some("efa-only"),
                ..GroupSetup::default()
            },
        }
    }
}

impl Request {
    /// Takes the whole request of `--cli-input-json`, or the list of `--instance-groups`.
    pub fn read(path: &Path, vpc_config: Option<&Path>) -> Result<Self, BadFile> {
        let text = text(path)?;
        let file = match text.trim_start().starts_with('[') {
            true => File { instance_groups: Some(parse(path, &text)?), ..File::default() },
            false => parse(path, &text)?,
        };
        let specs = file.instance_groups.unwrap_or_default();
        let deleted = file.instance_groups_to_delete.unwrap_or_default();
        if specs.is_empty() && deleted.is_empty() {
            return Err(BadFile::new(
                path,
                "it has no InstanceGroups, so it is no request for create-cluster or update-cluster",
            ));
        }
        let has_partitions = |spec: &&Spec| {
            spec.slurm_config
                .iter()
                .flat_map(|it| &it.partition_names)
                .any(|names| !names.is_empty())
        };
        let given = vpc_config.map(|path| parse(path, &self::text(path)?)).transpose()?;
        let keys = file.rest.keys().chain(specs.iter().flat_map(|spec| spec.rest.keys()));
        Ok(Self {
            unknown_keys: keys
                .filter(|key| OTHER_KEYS.split(' ').all(|known| known != *key))
                .cloned()
                .collect(),
            name: file.cluster_name,
            partitioned: specs
                .iter()
                .filter(has_partitions)
                .map(|it| it.instance_group_name.clone())
                .collect(),
            groups: specs.into_iter().map(Group::from).collect(),
            deleted,
            vpc: given.or(file.vpc_config),
            is_eks: file.orchestrator.is_some_and(|it| it.eks.is_some()),
        })
    }
}

/// provisioning_parameters.json.
#[derive(Debug, Default, Deserialize)]
pub struct Parameters {
    pub controller_group: String,
    login_group: Option<String>,
    worker_groups: Option<Vec<WorkerGroup>>,
    /// Python's `json` refuses one.
    #[serde(skip)]
    pub has_byte_order_mark: bool,
}

#[derive(Debug, Deserialize)]
struct WorkerGroup {
    instance_group_name: String,
}

impl Parameters {
    pub fn read(path: &Path) -> Result<Self, BadFile> {
        let parameters = parse(path, &text(path)?)?;
        let (bytes, _) =
            headwarden_host::read_bytes(path).map_err(|error| BadFile::new(path, error))?;
        Ok(Self {
            has_byte_order_mark: encoding_rs::Encoding::for_bom(&bytes).is_some(),
            ..parameters
        })
    }

    /// Each group that it names, with the key that does.
    pub fn groups(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let workers = self
            .worker_groups
            .iter()
            .flatten()
            .map(|it| ("worker_groups", it.instance_group_name.as_str()));
        let login = self
            .login_group
            .as_deref()
            .filter(|name| !name.is_empty())
            .map(|name| ("login_group", name));
        [("controller_group", self.controller_group.as_str())]
            .into_iter()
            .chain(login)
            .chain(workers)
    }
}

fn text(path: &Path) -> Result<String, BadFile> {
    let text = read_text(path).map_err(|error| BadFile::new(path, error))?;
    match text.trim_start().chars().next() {
        Some('{' | '[') => Ok(text),
        Some(_) => Err(BadFile::new(path, "it is not JSON, which begins with { or [")),
        None => Err(BadFile::new(path, "it is empty")),
    }
}

/// The error names the field and the line.
fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, BadFile> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value =
        serde_path_to_error::deserialize(&mut json).map_err(|error| BadFile::new(path, error))?;
    json.end().map(|()| value).map_err(|error| BadFile::new(path, error))
}
