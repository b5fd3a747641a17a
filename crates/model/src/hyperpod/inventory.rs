//! HyperPod's resource_config.json.

use jiff::Timestamp;
use serde::Deserialize;

use super::{ClusterRef, InstanceType};
use crate::{GroupName, InstanceId, NodeName, words};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inventory {
    pub cluster: ClusterRef,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub instance: InstanceId,
    pub address: String,
    pub group: GroupName,
    pub instance_type: Option<InstanceType>,
    pub role: NodeRole,
}

/// An instance's time behind a node's name. It lasts until the next one's begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenure {
    pub node: NodeName,
    pub instance: InstanceId,
    pub address: String,
    pub group: GroupName,
    /// When it was first seen there.
    pub since: Timestamp,
}

words! {
    pub enum NodeRole {
        Controller,
        /// slurm.conf may or may not have a line for it.
        Login,
        Compute,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ResourceConfig {
    cluster_config: ClusterConfig,
    instance_groups: Option<Vec<InstanceGroup>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ClusterConfig {
    cluster_arn: String,
    cluster_name: String,
    slurm_config: Option<Controllers>,
}

/// Newer clusters name their heads, whatever their groups are called.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Controllers {
    primary_controller_ip: Option<String>,
    secondary_controller_ips: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstanceGroup {
    name: String,
    instance_type: Option<String>,
    slurm_config: Option<SlurmConfig>,
    /// Null or missing in an empty group.
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SlurmConfig {
    node_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instance {
    instance_id: Option<String>,
    customer_ip_address: Option<String>,
}

/// The part of provisioning_parameters.json that gives groups their roles.
#[derive(Default, Deserialize)]
struct Roles {
    controller_group: Option<String>,
    login_group: Option<String>,
}

impl Inventory {
    /// Reads resource_config.json. The error names the field and the line.
    ///
    /// A group's role comes from the file, else from `provisioning_parameters`, else from its name.
    pub fn parse(json: &str, provisioning_parameters: Option<&str>) -> Result<Self, String> {
        let file: ResourceConfig =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
                .map_err(|error| error.to_string())?;
        let roles: Roles = provisioning_parameters
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();

        let ClusterConfig { cluster_arn, cluster_name: name, slurm_config } = file.cluster_config;
        let Controllers { primary_controller_ip: primary, secondary_controller_ips: others } =
            slurm_config.unwrap_or_default();
        let heads = Vec::from_iter(
            primary.into_iter().chain(others.into_iter().flatten()).filter(|it| !it.is_empty()),
        );
        let name = name.trim().to_owned();
        if name.is_empty() {
            return Err("ClusterConfig.ClusterName: empty".to_owned());
        }
        let cluster = ClusterRef::new(&name, &cluster_arn)
            .ok_or("ClusterConfig.ClusterArn: not the ARN of a SageMaker cluster")?;

        let mut members = Vec::new();
        for group in file.instance_groups.unwrap_or_default() {
            let mut addresses =
                group.instances.iter().flatten().filter_map(|it| it.customer_ip_address.as_ref());
            let has_a_head = addresses.any(|address| heads.contains(address));
            let role = if has_a_head { NodeRole::Controller } else { group.role(&roles) };
            let instance_type = group.instance_type.and_then(|name| name.parse().ok());
            // An instance that is still launching has no address yet, and no line in slurm.conf.
            members.extend(group.instances.into_iter().flatten().filter_map(|instance| {
                Some(Member {
                    instance: instance.instance_id?.into(),
                    address: instance.customer_ip_address.filter(|address| !address.is_empty())?,
                    group: group.name.as_str().into(),
                    instance_type: instance_type.clone(),
                    role,
                })
            }));
        }
        Ok(Self { cluster, members })
    }
}

impl InstanceGroup {
    fn role(&self, roles: &Roles) -> NodeRole {
        let (name, node_type) = (
            self.name.to_lowercase(),
            self.slurm_config.as_ref().and_then(|slurm| slurm.node_type.as_deref()),
        );
        match (node_type, &roles.controller_group) {
            (Some("Controller"), _) => NodeRole::Controller,
            (Some("Compute"), _) => NodeRole::Compute,
            (Some(_), _) => NodeRole::Login,
            (None, Some(controllers)) if self.name == *controllers => NodeRole::Controller,
            (None, Some(_)) if Some(&self.name) == roles.login_group.as_ref() => NodeRole::Login,
            // Narrower than `Group::is_controller`, which only orders advice: runs act on this.
            (None, None) if name.contains("controller") => NodeRole::Controller,
            (None, None) if name.contains("login") => NodeRole::Login,
            (None, _) => NodeRole::Compute,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"{
        "ClusterConfig": {"ClusterArn": "arn:aws:sagemaker:us-west-2:1:cluster/abcd", "ClusterName": "ml"},
        "InstanceGroups": [
            {"Name": "head", "Instances": [{"InstanceId": "i-0", "CustomerIpAddress": "10.0.0.1"}]},
            {"Name": "empty", "Instances": null},
            {"Name": "gpu", "InstanceType": "ml.g5.12xlarge",
             "Instances": [{"InstanceId": "i-1", "CustomerIpAddress": "10.0.0.2"}, {"InstanceId": null}]}
        ]}"#;

    #[test]
    fn the_cluster_and_its_compute_nodes_are_found() {
        let inventory = Inventory::parse(FILE, Some(r#"{"controller_group": "head"}"#)).unwrap();
        assert_eq!(inventory.cluster.region, "us-west-2");
        assert_eq!(inventory.cluster.log_group(), "/aws/sagemaker/Clusters/ml/abcd");
        let members: Vec<_> =
            inventory.members.iter().map(|m| (m.address.as_str(), m.role)).collect();
        assert_eq!(members, [("10.0.0.1", NodeRole::Controller), ("10.0.0.2", NodeRole::Compute)]);
    }

    #[test]
    fn a_broken_file_names_the_field() {
        let error = |from, to| Inventory::parse(&FILE.replace(from, to), None).unwrap_err();
        assert!(
            error("\"10.0.0.2\"", "7")
                .starts_with("InstanceGroups[2].Instances[0].CustomerIpAddress:")
        );
        assert!(error("cluster/abcd", "x").starts_with("ClusterConfig.ClusterArn:"));
        assert_eq!(error("\"ml\"", "\" \""), "ClusterConfig.ClusterName: empty");
        assert!(error("ClusterName", "Name").contains("missing field `ClusterName`"));
    }
}
