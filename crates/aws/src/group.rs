//! An instance group's definition.

use aws_sdk_sagemaker::types::{self, ClusterInstanceGroupDetails, ClusterInstanceStorageConfig};
use headwarden_model::hyperpod::{Group, GroupSetup, GroupState, Scripts, VpcConfig};
use serde_json::{Map, Value, json};

use crate::sagemaker::time;
use crate::{count, filled};

pub fn group(group: &ClusterInstanceGroupDetails) -> Option<Group> {
    let owned = |text| filled(text).map(str::to_owned);
    let is_active = group.active_operations().is_some_and(|counts| counts.values().any(|n| *n > 0));
    let state = match group.status().map(|status| status.as_str()) {
        Some("Degraded" | "Failed") => GroupState::Unwell,
        None | Some("InService") if !is_active => GroupState::Steady,
        _ => GroupState::Changing,
    };
    let interface = group.network_interface().and_then(|interface| interface.interface_type());
    let patching = group.software_update_status().map(|status| status.as_str());
    Some(Group {
        name: group.instance_group_name()?.into(),
        instance_type: group.instance_type().and_then(|name| name.as_str().parse().ok()),
        current: count(group.current_count()).unwrap_or(0),
        target: count(group.target_count()).unwrap_or(0),
        state,
        setup: GroupSetup {
            least: count(group.min_count()).unwrap_or(0),
            node_type: group.slurm_config().map(|slurm| slurm.node_type().as_str().to_owned()),
            flexible_types: (group.instance_requirements().into_iter())
                .flat_map(|requirements| requirements.desired_instance_types())
                .filter_map(|name| name.as_str().parse().ok())
                .collect(),
            role: owned(group.execution_role()),
            scripts: group.life_cycle_config().map(|scripts| Scripts {
                source_s3_uri: owned(scripts.source_s3_uri()).unwrap_or_default(),
                on_create: owned(scripts.on_create()),
                on_init_complete: owned(scripts.on_init_complete()),
            }),
            training_plan: owned(group.training_plan_arn()),
            training_plan_status: owned(group.training_plan_status()),
            plan_ends_at: None,
            partitions: group
                .slurm_config()
                .map(|it| it.partition_names().to_vec())
                .unwrap_or_default(),
            is_being_patched: matches!(
                patching,
                Some("Pending" | "InProgress" | "RollbackInProgress")
            ) || group
                .status()
                .is_some_and(|status| status.as_str() == "SystemUpdating"),
            patch_date: time(
                group
                    .auto_patch_config()
                    .and_then(|it| it.current_patch_schedule()?.next_patch_date()),
            ),
            patch_schedule: owned(
                group.scheduled_update_config().and_then(|it| it.schedule_expression()),
            ),
            image_status: group.image_version_status().map(|status| status.as_str().to_owned()),
            vpc: group.override_vpc_config().and_then(vpc),
            is_efa_only: interface.is_some_and(|kind| kind.as_str() == "efa-only"),
            failed_patching: owned(
                patching
                    .filter(|it| ["Failed", "RollbackComplete", "PartiallySucceeded"].contains(it)),
            ),
            rest: rest(group),
        },
    })
}

pub fn vpc(config: &types::VpcConfig) -> Option<VpcConfig> {
    (!config.subnets().is_empty()).then(|| VpcConfig {
        security_group_ids: config.security_group_ids().iter().map(Into::into).collect(),
        subnets: config.subnets().iter().map(Into::into).collect(),
    })
}

fn rest(group: &ClusterInstanceGroupDetails) -> Map<String, Value> {
    let storage: Vec<_> = group.instance_storage_configs().iter().filter_map(storage).collect();
    let checks = group.on_start_deep_health_checks().iter().map(|check| check.as_str());
    let interface = group.network_interface().and_then(|interface| interface.interface_type());
    let slurm = group.slurm_config().map(|slurm| {
        given(json!({ "NodeType": slurm.node_type().as_str(), "PartitionNames": slurm.partition_names() }))
    });
    given(json!({
        "ThreadsPerCore": group.threads_per_core(),
        "InstanceStorageConfigs": storage,
        "OnStartDeepHealthChecks": checks.collect::<Vec<_>>(),
        "SlurmConfig": slurm,
        "ImageId": group.desired_image_id().filter(|image| image.starts_with("ami-")),
        "NetworkInterface": interface.map(|kind| json!({ "InterfaceType": kind.as_str() })),
    }))
}

fn storage(config: &ClusterInstanceStorageConfig) -> Option<Value> {
    use ClusterInstanceStorageConfig::{EbsVolumeConfig, FsxLustreConfig, FsxOpenZfsConfig};
    let (kind, fields) = match config {
        EbsVolumeConfig(ebs) => (
            "EbsVolumeConfig",
            json!({ "VolumeSizeInGB": ebs.volume_size_in_gb(), "VolumeKmsKeyId": ebs.volume_kms_key_id(), "RootVolume": ebs.root_volume() }),
        ),
        FsxLustreConfig(fsx) => (
            "FsxLustreConfig",
            json!({ "DnsName": fsx.dns_name(), "MountName": fsx.mount_name(), "MountPath": fsx.mount_path() }),
        ),
        FsxOpenZfsConfig(fsx) => (
            "FsxOpenZfsConfig",
            json!({ "DnsName": fsx.dns_name(), "MountPath": fsx.mount_path() }),
        ),
        _ => return None,
    };
    Some(json!({ kind: given(fields) }))
}

/// The fields of an object that have a value. The API refuses a null or an empty list.
fn given(object: Value) -> Map<String, Value> {
    let Value::Object(mut fields) = object else { return Map::new() };
    fields.retain(|_, value| !value.is_null() && *value != json!([]));
    fields
}
