//! The files that users give to `aws sagemaker create-cluster` and `update-cluster`.

use std::fmt;
use std::path::{Path, PathBuf};

use headwarden_host::read_text;
use headwarden_model::GroupName;
use headwarden_model::hyperpod::{Group, GroupSetup, GroupState, InstanceType, Scripts, VpcConfig};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::model::is_a_request;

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
    /// As the CLI would send it.
    pub whole: Value,
    pub vpc: Option<VpcConfig>,
    pub is_eks: bool,
    /// Why only `whole` could be read.
    pub unreadable: Option<BadFile>,
    /// The CLI refuses one before JSON.
    pub has_byte_order_mark: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct File {
    cluster_name: Option<String>,
    instance_groups: Option<Vec<Spec>>,
    instance_groups_to_delete: Option<Vec<GroupName>>,
    vpc_config: Option<VpcConfig>,
    orchestrator: Option<Orchestrator>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Orchestrator {
    eks: Option<Value>,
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
        let (node_type, partitions) =
            spec.slurm_config.map(|it| (it.node_type, it.partition_names)).unzip();
        let interface = spec.network_interface.and_then(|it| it.interface_type);
        Self {
            name: spec.instance_group_name,
            instance_type: spec.instance_type.map(|it| it.0),
            current: 0,
            target: spec.instance_count,
            state: GroupState::Steady,
            setup: GroupSetup {
                node_type,
                partitions: partitions.flatten().unwrap_or_default(),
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
    /// Takes the whole request of `--cli-input-json` or `--cli-input-yaml`, or the list of `--instance-groups`.
    pub fn read(path: &Path, vpc_config: Option<&Path>) -> Result<Self, BadFile> {
        let mut whole = match json_or_yaml(path)? {
            groups @ Value::Array(_) => json!({ "InstanceGroups": groups }),
            whole => whole,
        };
        if !whole.as_object().is_some_and(is_a_request) {
            let why = "it has no InstanceGroups, nor anything else that create-cluster or update-cluster takes";
            return Err(BadFile::new(path, why));
        }
        if let Some(path) = vpc_config {
            whole["VpcConfig"] = json_or_yaml(path)?;
            typed::<VpcConfig>(path, &whole["VpcConfig"])?;
        }
        let file: File = match typed(path, &whole) {
            Ok(file) => file,
            Err(why) => return Ok(Self { whole, unreadable: Some(why), ..Self::default() }),
        };
        Ok(Self {
            unreadable: None,
            has_byte_order_mark: has_byte_order_mark(path)?,
            name: file.cluster_name,
            groups: file.instance_groups.into_iter().flatten().map(Group::from).collect(),
            deleted: file.instance_groups_to_delete.unwrap_or_default(),
            vpc: file.vpc_config,
            is_eks: file.orchestrator.is_some_and(|it| it.eks.is_some()),
            whole,
        })
    }

    pub fn controllers(&self, parameters: Option<&Parameters>) -> Option<&Group> {
        self.groups.iter().find(|group| match parameters {
            Some(parameters) => parameters.controller_group == group.name.as_ref(),
            None => group.setup.node_type.as_deref() == Some("Controller"),
        })
    }
}

/// provisioning_parameters.json.
#[derive(Debug, Default, Deserialize)]
pub struct Parameters {
    pub controller_group: String,
    login_group: Option<String>,
    worker_groups: Option<Vec<WorkerGroup>>,
    /// What several heads share.
    pub slurm_configurations: Option<Value>,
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
        let parameters = typed(path, &json(path, &text(path)?)?)?;
        Ok(Self { has_byte_order_mark: has_byte_order_mark(path)?, ..parameters })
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

fn has_byte_order_mark(path: &Path) -> Result<bool, BadFile> {
    let (bytes, _) =
        headwarden_host::read_bytes(path).map_err(|error| BadFile::new(path, error))?;
    Ok(encoding_rs::Encoding::for_bom(&bytes).is_some())
}

fn text(path: &Path) -> Result<String, BadFile> {
    let text = read_text(path).map_err(|error| BadFile::new(path, error))?;
    if text.trim().is_empty() { Err(BadFile::new(path, "it is empty")) } else { Ok(text) }
}

fn json(path: &Path, text: &str) -> Result<Value, BadFile> {
    serde_json::from_str(text).map_err(|error| BadFile::new(path, error))
}

/// YAML would also read JSON, and let through mistakes in it that the CLI refuses.
fn json_or_yaml(path: &Path) -> Result<Value, BadFile> {
    let text = text(path)?;
    if text.trim_start().starts_with(['{', '[']) {
        return json(path, &text);
    }
    let read = || {
        let mut yaml: yaml_serde::Value = yaml_serde::from_str(&text)?;
        yaml.apply_merge()?;
        yaml_serde::from_value(yaml)
    };
    read().map_err(|error| {
        BadFile::new(path, format!("it does not begin as JSON does, and as YAML: {error}"))
    })
}

/// The error names the field.
fn typed<T: DeserializeOwned>(path: &Path, value: &Value) -> Result<T, BadFile> {
    serde_path_to_error::deserialize(value).map_err(|error| BadFile::new(path, error))
}
